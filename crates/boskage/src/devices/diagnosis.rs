//! What `boskage doctor` reports: the hardware and drivers that are present, and whether each device works.

use std::env::consts::{ARCH, OS};

use boskage_gpu::{GpuKind, gpu_count};
use boskage_math::Simd;
use boskage_runtime::thread_limit;
use boskage_train::{GpuId, Vendor};

use super::{choose, gpus_of, self_test};
use crate::{Device, Result};

/// Describes and tests the `requested` device, or else every device, and hands each line to `print` as it is known.
/// Returns how many have failed.
pub fn diagnose(
    requested: Option<Device>,
    mut print: impl FnMut(String) -> Result<()>,
) -> Result<usize> {
    print(format!("Boskage {} on {OS}, {ARCH}", env!("CARGO_PKG_VERSION")))?;
    print(format!("cpu: {} instructions, {} thread(s)", Simd::best().name(), thread_limit()))?;
    let mut failures = 0;
    let mut verdict = |outcome: Result<()>, success: &str| match outcome {
        Ok(()) => format!("  works: {success}"),
        Err(cause) => {
            failures += 1;
            format!("  FAILS: {cause}")
        }
    };
    print(verdict(self_test::test_cpu(), "it trains the same bytes as the tested CPUs"))?;

    let mut gpus = gpus_of(choose(requested, [])?);
    for vendor in Vendor::ALL.into_iter().filter(|_| requested.is_none()) {
        match gpu_count(vendor) {
            Ok(0) => print(format!("{}: the driver sees no GPU", vendor.device_name()))?,
            Ok(count) => gpus.extend((0..count).map(|number| GpuId { vendor, number })),
            Err(cause) => print(format!("{}: {cause}", vendor.device_name()))?,
        }
    }
    for gpu in gpus {
        let kind = GpuKind::of(gpu);
        print(kind.as_ref().map_or_else(|_| gpu.to_string(), |kind| format!("{gpu}: {kind}")))?;
        let outcome = kind.and_then(|kind| self_test::test_gpu(gpu, &kind));
        print(verdict(
            outcome,
            "its models, metrics, predictions and SHAP values equal the CPU's",
        ))?;
    }
    Ok(failures)
}
