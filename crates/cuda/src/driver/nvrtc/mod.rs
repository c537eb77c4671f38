//! Finds NVRTC, NVIDIA's run-time compiler, and caches the machine code (cubins) that it makes on disk.

mod library;

use std::ffi::CString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs};

use boskage_runtime::{OutputFile, Result, bail, ensure, error};

use self::library::Library;

/// These make a kernel's arithmetic IEEE 754 exactly as written, and so the same as the CPU's: no
/// fused multiply-adds of the compiler's own, no flushing of subnormals, no approximate division.
const OPTIONS: [&str; 6] = [
    "--std=c++17",
    "--fmad=false",
    "--ftz=false",
    "--prec-div=true",
    "--prec-sqrt=true",
    "--disable-warnings",
];

/// The library's names in CUDA 13 and 12.
const FILE_NAMES: [&str; 2] = if cfg!(windows) {
    ["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    ["libnvrtc.so.13", "libnvrtc.so.12"]
};

static EXTRA_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Names folders to look for NVRTC in, after the system's library path.
pub fn search_for_nvrtc_in(folders: Vec<PathBuf>) {
    *EXTRA_FOLDERS.lock().unwrap() = folders;
}

/// What machine code is wanted for.
#[derive(Clone, Copy)]
pub(super) struct Target {
    /// 90 for compute capability 9.0.
    pub capability: i32,
    /// The newest major version of CUDA whose code the driver runs.
    pub driver_version: i32,
}

pub(super) struct Compiler {
    library: Library,
    capability: i32,
}

impl Compiler {
    /// The first NVRTC that suits both the GPU and its driver.
    pub(super) fn find(Target { capability, driver_version }: Target) -> Result<Self> {
        let mut rejections = Vec::new();
        for library in candidates().filter_map(Library::open) {
            if library.version.0 > driver_version {
                rejections.push(format!(
                    "{library} is too new for the driver, which has CUDA {driver_version}"
                ));
            } else if !library.capabilities.contains(&capability) {
                rejections.push(format!("{library} does not know this GPU (sm_{capability})"));
            } else {
                return Ok(Self { library, capability });
            }
        }
        // CUDA 13 dropped support for the GPUs before Turing.
        let package = if driver_version < 13 || capability < 75 {
            "nvidia-cuda-nvrtc-cu12"
        } else {
            "nvidia-cuda-nvrtc"
        };
        let advice =
            format!("run pip install --upgrade {package}, or set CUDA_HOME to a CUDA toolkit");
        ensure!(
            !rejections.is_empty(),
            Device,
            "device \"cuda\" needs NVIDIA's NVRTC library, which was not found; {advice}"
        );
        bail!(Device, "{}; {advice}", rejections.join("; "))
    }

    pub(super) fn compile_cached(&self, source: &str) -> Result<Vec<u8>> {
        let mut hasher = DefaultHasher::new();
        (source, OPTIONS, self.capability, self.library.version).hash(&mut hasher);
        let folder = env::var_os("BOSKAGE_CACHE_DIR").map(PathBuf::from);
        let folder = folder.or_else(|| Some(dirs::cache_dir()?.join("boskage")));
        let path = folder.map(|folder| folder.join(format!("{:016x}.cubin", hasher.finish())));
        if let Some(cubin) = path.as_deref().and_then(read_cached) {
            return Ok(cubin);
        }
        let cubin = self.compile(source)?;
        // A cache that cannot be written only costs the next process some seconds.
        if let Some(path) = path {
            write_cached(&path, &cubin);
        }
        Ok(cubin)
    }

    pub(super) fn compile(&self, source: &str) -> Result<Vec<u8>> {
        let c_string = |text: &str| CString::new(text).expect("source text has no NUL");
        let architecture = c_string(&format!("-arch=sm_{}", self.capability));
        let options = Vec::from_iter(OPTIONS.map(c_string).into_iter().chain([architecture]));
        let cubin = self.library.compile(&c_string(source), &options);
        cubin.map_err(|cause| error!(Device, "{} failed: {cause}", self.library))
    }
}

/// Where NVRTC may be, in order of preference.
fn candidates() -> impl Iterator<Item = PathBuf> {
    let variables = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os);
    let toolkits = variables.map(PathBuf::from).chain(["/usr/local/cuda".into()]);
    let in_toolkits =
        toolkits.flat_map(|root| ["lib64", "bin", "bin/x64"].map(|bin| root.join(bin)));
    // An empty folder leaves a bare name, which is looked for on the system's library path.
    let system = PathBuf::new();
    let folders =
        [system].into_iter().chain(EXTRA_FOLDERS.lock().unwrap().clone()).chain(in_toolkits);
    folders.flat_map(|folder| FILE_NAMES.map(|name| folder.join(name)))
}

/// A cached file is the cubin and then its CRC-32, because the driver does not check what it loads.
fn read_cached(path: &Path) -> Option<Vec<u8>> {
    let bytes = fs::read(path).ok()?;
    let (cubin, checksum) = bytes.split_last_chunk()?;
    (crc32fast::hash(cubin).to_le_bytes() == *checksum).then(|| cubin.to_vec())
}

fn write_cached(path: &Path, cubin: &[u8]) -> Option<()> {
    fs::create_dir_all(path.parent()?).ok()?;
    let bytes = [cubin, &crc32fast::hash(cubin).to_le_bytes()].concat();
    OutputFile::create(path).and_then(|file| file.finish_with(&bytes)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC, but no GPU"]
    fn an_nvrtc_that_does_not_suit_is_named_with_the_reason() {
        let refusal = |capability, driver_version| {
            Compiler::find(Target { capability, driver_version }).err().unwrap().to_string()
        };
        let (old_driver, new_gpu) = (refusal(90, 11), refusal(999, 99));
        assert!(
            old_driver.contains("too new for the driver") && old_driver.contains("nvrtc-cu12,")
        );
        assert!(new_gpu.contains("does not know this GPU (sm_999)") && new_gpu.contains("nvrtc,"));
    }

    #[test]
    #[ignore = "needs NVRTC, but no GPU"]
    fn a_failure_gives_the_log() {
        let compiler = Compiler::find(Target { capability: 90, driver_version: 99 }).unwrap();
        assert!(
            compiler.compile("int x = unheard_of;").unwrap_err().to_string().contains("unheard_of")
        );
    }
}
