//! Finds NVIDIA's run-time compiler, compiles with it, and caches the results on disk.

use std::ffi::{CStr, CString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs};

use boskage_runtime::{OutputFile, Result, bail, ensure, error};
use cudarc::nvrtc::{result as nvrtc, sys};

/// With these, a kernel's arithmetic is IEEE 754 exactly as written.
const OPTIONS: [&str; 6] = [
    "--std=c++17",
    "--fmad=false",
    "--ftz=false",
    "--prec-div=true",
    "--prec-sqrt=true",
    "--disable-warnings",
];

static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Names folders to look for NVRTC in, if the system's library path does not have it.
pub fn search_for_nvrtc_in(folders: Vec<PathBuf>) {
    *FOLDERS.lock().unwrap() = folders;
}

/// Machine code for a GPU of this compute capability (90 for 9.0).
pub(crate) fn compile_cached(source: &str, capability: u32) -> Result<Vec<u8>> {
    let mut hasher = DefaultHasher::new();
    (source, OPTIONS, capability, version()?).hash(&mut hasher);
    let folder = env::var_os("BOSKAGE_CACHE_DIR").map(PathBuf::from);
    let folder = folder.or_else(|| Some(dirs::cache_dir()?.join("boskage")));
    let path = folder.map(|folder| folder.join(format!("{:016x}.cubin", hasher.finish())));
    if let Some(image) = path.as_deref().and_then(read_cached) {
        return Ok(image);
    }
    let image = compile(source, capability)?;
    // A cache that cannot be written only costs the next process some seconds.
    path.and_then(|path| write_cached(&path, &image));
    Ok(image)
}

fn read_cached(path: &Path) -> Option<Vec<u8>> {
    let bytes = fs::read(path).ok()?;
    let (image, checksum) = bytes.split_last_chunk()?;
    (crc32fast::hash(image).to_le_bytes() == *checksum).then(|| image.to_vec())
}

fn write_cached(path: &Path, image: &[u8]) -> Option<()> {
    fs::create_dir_all(path.parent()?).ok()?;
    let bytes = [image, &crc32fast::hash(image).to_le_bytes()].concat();
    OutputFile::create(path).and_then(|file| file.finish_with(&bytes)).ok()
}

pub(crate) fn compile(source: &str, capability: u32) -> Result<Vec<u8>> {
    let (major, minor) = version()?;
    let failed =
        |cause: nvrtc::NvrtcError| error!(Device, "NVRTC {major}.{minor} failed: {:?}", cause.0);
    let source = CString::new(source).unwrap_or_default();
    let program = nvrtc::create_program(&source, Some(c"boskage.cu")).map_err(failed)?;
    let options: Vec<String> =
        OPTIONS.map(String::from).into_iter().chain([format!("-arch=sm_{capability}")]).collect();

    // SAFETY: `program` is live until the last call, and `image` has the size that NVRTC asks for.
    let (image, log) = unsafe {
        let image = nvrtc::compile_program(program, &options).and_then(|()| {
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program, &raw mut size).result()?;
            let mut image = vec![0u8; size];
            sys::nvrtcGetCUBIN(program, image.as_mut_ptr().cast()).result().map(|()| image)
        });
        let log = nvrtc::get_program_log(program);
        let _ = nvrtc::destroy_program(program);
        (image, log.unwrap_or_default())
    };
    match image {
        Err(nvrtc::NvrtcError(sys::nvrtcResult::NVRTC_ERROR_INVALID_OPTION)) => bail!(
            Device,
            "NVRTC {major}.{minor} does not know this GPU (sm_{capability}); install the NVRTC of a \
             CUDA release that does"
        ),
        other => other.map_err(|cause| {
            let log = CStr::from_bytes_until_nul(bytemuck::cast_slice(&log)).unwrap_or_default();
            error!(Device, "{}\n{}", failed(cause), log.to_string_lossy())
        }),
    }
}

/// Loads the library, if that has not been done.
fn version() -> Result<(i32, i32)> {
    // SAFETY: loading NVIDIA's library runs only its own initialisers.
    let is_loadable = || unsafe { sys::is_culib_present() };
    let toolkits =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let toolkits = toolkits
        .chain(["/usr/local/cuda".into()])
        .flat_map(|root| ["lib64", "bin"].map(|sub| root.join(sub)));
    let mut folders = FOLDERS.lock().unwrap().clone().into_iter().chain(toolkits);
    ensure!(
        is_loadable() || folders.any(|folder| preload_from(&folder) && is_loadable()),
        Device,
        "device \"cuda\" needs NVIDIA's NVRTC library, which was not found; run \
         pip install \"boskage[cuda]\", or set CUDA_HOME to a CUDA toolkit"
    );
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the library is present, and both pointers are to integers.
    let _ = unsafe { sys::nvrtcVersion(&raw mut major, &raw mut minor) };
    Ok((major, minor))
}

/// Loads NVRTC and its built-ins by path, after which the loader finds them by name.
fn preload_from(folder: &Path) -> bool {
    let is_part = |path: &PathBuf| {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        name.trim_start_matches("lib").starts_with("nvrtc") && !name.contains(".alt")
    };
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    // SAFETY: as in `version`. The libraries are never unloaded.
    let libraries =
        paths.filter(is_part).filter_map(|path| unsafe { libloading::Library::new(&path) }.ok());
    libraries.map(std::mem::forget).count() > 0
}
