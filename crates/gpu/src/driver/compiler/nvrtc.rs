//! Finds NVRTC, NVIDIA's run-time compiler.
//!
//! A machine may have several copies, such as the one that pip has installed. Any that is too new for the driver,
//! or too old for the GPU, is passed over.

use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs};

use boskage_runtime::{Result, bail, ensure};
use boskage_train::Vendor;

use super::{Compiler, Target};
use crate::driver::api::{Library, Status, functions, load, result_of};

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

/// The barriers of the kernels need Volta's memory model, and their histograms its shared memory.
const MIN_CAPABILITY: c_int = 70;

static EXTRA_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Names folders to look for NVRTC in, after the system's library path.
pub fn search_for_nvrtc_in(folders: Vec<PathBuf>) {
    *EXTRA_FOLDERS.lock().unwrap() = folders;
}

functions! {
    struct Capabilities {
        count(*mut c_int) -> Status = cuda "nvrtcGetNumSupportedArchs";
        list(*mut c_int) -> Status = cuda "nvrtcGetSupportedArchs";
    }
}

pub(super) fn find(Target { architecture, driver_version, .. }: &Target) -> Result<Compiler> {
    let capability: c_int =
        architecture.trim_start_matches("sm_").parse().expect("it is sm_ and a number");
    ensure!(
        capability >= MIN_CAPABILITY,
        Device,
        "the GPU is too old: it is an {architecture}, and the kernels need sm_{MIN_CAPABILITY} (Volta) or \
         later; use device \"cpu\""
    );
    let options =
        [OPTIONS.map(String::from).to_vec(), vec![format!("-arch={architecture}")]].concat();
    let open = |path: PathBuf| {
        let library = load(&path)?;
        load_builtins(path.parent()?);
        Some((
            Compiler::new(Vendor::Nvidia, library, path, options.clone())?,
            capabilities(library)?,
        ))
    };
    let (newest, mut rejections) = (driver_version.0, Vec::new());
    for (compiler, capabilities) in candidates().filter_map(open) {
        if compiler.version.0 > newest {
            rejections
                .push(format!("{compiler} is too new for the driver, which has CUDA {newest}"));
        } else if !capabilities.contains(&capability) {
            rejections.push(format!("{compiler} does not know this GPU ({architecture})"));
        } else {
            return Ok(compiler);
        }
    }
    // CUDA 13 dropped support for the GPUs before Turing.
    let package =
        if newest < 13 || capability < 75 { "nvidia-cuda-nvrtc-cu12" } else { "nvidia-cuda-nvrtc" };
    let advice = format!("run pip install --upgrade {package}, or set CUDA_HOME to a CUDA toolkit");
    ensure!(
        !rejections.is_empty(),
        Device,
        "device \"cuda\" needs NVIDIA's NVRTC library, which was not found; {advice}"
    );
    bail!(Device, "{}; {advice}", rejections.join("; "))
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

/// The compute capabilities that it compiles for, with 90 for 9.0.
fn capabilities(library: Library) -> Option<Vec<c_int>> {
    let Capabilities { count, list } = Capabilities::of(library, Vendor::Nvidia)?;
    // SAFETY: the list has as much room as NVRTC asks for.
    unsafe {
        let mut capabilities = vec![0; result_of(|result| count(result)).ok()? as usize];
        list(capabilities.as_mut_ptr()).check().ok().map(|()| capabilities)
    }
}

/// NVRTC loads its library of built-ins by bare name. Outside the system's library path, that succeeds
/// only if the library is loaded already.
fn load_builtins(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.contains("nvrtc-builtins") && !name.contains(".alt") {
            load(&entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_for(architecture: &str, driver: c_int) -> Result<Compiler> {
        find(&Target {
            vendor: Vendor::Nvidia,
            architecture: architecture.into(),
            driver_version: (driver, 0),
        })
    }

    #[test]
    #[ignore = "needs NVRTC, but no GPU"]
    fn an_nvrtc_that_does_not_suit_is_named_with_the_reason() {
        let refusal =
            |architecture, driver| find_for(architecture, driver).err().unwrap().to_string();
        let (old_driver, new_gpu) = (refusal("sm_90", 11), refusal("sm_999", 99));
        assert!(
            old_driver.contains("too new for the driver") && old_driver.contains("nvrtc-cu12,")
        );
        assert!(new_gpu.contains("does not know this GPU (sm_999)") && new_gpu.contains("nvrtc,"));
        assert!(refusal("sm_61", 12).contains("too old"));
    }

    #[test]
    #[ignore = "needs NVRTC, but no GPU"]
    fn a_failure_gives_the_log() {
        let failure = find_for("sm_90", 99).unwrap().compile("int x = unheard_of;").unwrap_err();
        assert!(failure.to_string().contains("unheard_of"));
    }
}
