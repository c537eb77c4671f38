//! Finds hipRTC, AMD's run-time compiler.

use boskage_runtime::{Result, error};
use boskage_train::Vendor;

use super::{Compiler, Target};
use crate::driver::api::{load, rocm_folders};

const OPTIONS: [&str; 9] = [
    "-std=c++17",
    "-O3",
    // As for NVRTC, the arithmetic must be IEEE 754 exactly as written. `scripts/check-hip` checks that it is.
    "-fno-fast-math",
    "-ffp-contract=off",
    "-fno-gpu-flush-denormals-to-zero",
    "-fhip-fp32-correctly-rounded-divide-sqrt",
    // The kernels read shared memory as several types, and narrow integers within braces.
    "-fno-strict-aliasing",
    "-Wno-c++11-narrowing",
    "-w",
];

/// The one of the driver's own release of ROCm.
pub(super) fn find(Target { architecture, driver_version, .. }: &Target) -> Result<Compiler> {
    let name = format!("libhiprtc.so.{}", driver_version.0);
    let options =
        [OPTIONS.map(String::from).to_vec(), vec![format!("--offload-arch={architecture}")]]
            .concat();
    let open =
        |path: std::path::PathBuf| Compiler::new(Vendor::Amd, load(&path)?, path, options.clone());
    let compiler = rocm_folders().find_map(|folder| open(folder.join(&name))).ok_or_else(|| {
        error!(Device, "device \"hip\" needs ROCm's {name}, which was not found; install ROCm's HIP runtime, or set ROCM_PATH")
    })?;
    // The version that it reports is that of its interface, which does not change between releases.
    Ok(Compiler { version: *driver_version, ..compiler })
}
