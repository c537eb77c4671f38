//! Chooses the device for a job, and builds the training back end for it.
//!
//! A GPU that takes the kernels' C++ needs only a `Platform` and a compiler in `boskage_gpu`'s driver, and a
//! [`Vendor`]. To add any other kind of device:
//!
//! 1. Implement the four traits of [`Backend`] in a new crate. `boskage_cpu` is the plainer example.
//!    The formulas need `f64` with IEEE 754 rounding, and `crates/math/src/trace.rs` prints them
//!    only as C++.
//! 2. Add a variant of [`Device`] in `crates/train/src/params/device.rs`, with its parsing and
//!    display, and list it in the error in `params/parser/names.rs`.
//! 3. Add a case for it in [`ensure_available`] and [`backend`], and in `execution.rs` for
//!    prediction and SHAP.
//! 4. Compare its models with the CPU's, as `tests/same_bytes/gpu.rs` does.

pub(crate) mod diagnosis;
mod self_test;

use std::sync::Arc;

use boskage_cpu::{CpuBackend, Tuning};
use boskage_gpu::{GpuBackend, Tuning as GpuTuning, gpu_count};
use boskage_runtime::{bail, ensure};
use boskage_train::objective::GpuLoss;
use boskage_train::objective::custom::InterceptSearch;
use boskage_train::{Backend, GpuId, Problem, Vendor};

use crate::{Device, Result, Table};

/// The `requested` device, or else the GPU that holds the tables, or else the CPU. A table that is
/// on another GPU is an error. The vendor of any GPUs is settled.
pub(crate) fn choose<'t, 'a: 't>(
    requested: Option<Device>,
    tables: impl IntoIterator<Item = &'t Table<'a>>,
) -> Result<Device> {
    let mut chosen = requested.map(with_present_vendor).transpose()?;
    for holder in tables.into_iter().filter_map(Table::device).map(Device::Cuda) {
        let device = *chosen.get_or_insert(holder);
        ensure!(
            device == holder,
            Device,
            "a table is on {holder}, but the device is {device}; move the table, or use device \"{holder}\""
        );
    }
    Ok(chosen.unwrap_or_default())
}

fn with_present_vendor(device: Device) -> Result<Device> {
    if device == Device::Cpu || device.vendor().is_some() {
        return Ok(device);
    }
    let mut causes = Vec::new();
    for vendor in Vendor::ALL {
        match gpu_count(vendor) {
            Ok(1..) => return Ok(device.with_vendor(vendor)),
            Ok(0) => causes.push(format!("device \"{}\" sees none", vendor.device_name())),
            Err(cause) => causes.push(cause.to_string()),
        }
    }
    bail!(Device, "device \"gpu\" found no GPU:\n  {}", causes.join("\n  "))
}

/// The GPUs of a device that has been [chosen](choose).
pub(crate) fn gpus_of(device: Device) -> Vec<GpuId> {
    let identify = |number| GpuId { vendor: device.vendor().expect("it is settled"), number };
    device.gpus().into_iter().map(identify).collect()
}

/// Fails if `device` cannot be used. Call it before binning, so that no work is wasted.
pub(crate) fn ensure_available(device: Device) -> Result<()> {
    gpus_of(device).into_iter().try_for_each(self_test::ensure_trusted)
}

/// For one of so many `concurrent_fits`, which share a GPU if they run on one.
pub(crate) fn backend<'a>(
    problem: &Arc<Problem<'a>>,
    device: Device,
    concurrent_fits: usize,
) -> Result<Box<dyn Backend + 'a>> {
    let gpu_tuning = GpuTuning { concurrent_fits, ..GpuTuning::default() };
    Ok(match gpus_of(device)[..] {
        [] => {
            let tuning = Tuning { concurrent_fits, ..Tuning::default() };
            Box::new(CpuBackend::new(Arc::clone(problem), tuning)?)
        }
        [gpu] => Box::new(GpuBackend::new(Arc::clone(problem), gpu, gpu_tuning)?),
        ref gpus => Box::new(problem.on_several_devices(gpus.len(), |rank, shard| {
            Ok(Box::new(GpuBackend::new(shard, gpus[rank], gpu_tuning)?))
        })?),
    })
}

/// What finds the intercepts of a custom `loss` for arrays on a GPU. `None` if they are found on the host.
pub(crate) fn intercept_search(
    device: Device,
    loss: Option<&GpuLoss<'_>>,
) -> Option<impl Fn(&InterceptSearch<'_>) -> Result<Vec<f64>> + Sync> {
    let (Device::Cuda(gpu), Some(loss)) = (device, loss) else { return None };
    Some(move |search: &InterceptSearch<'_>| {
        boskage_gpu::search_intercepts(GpuId::cuda(gpu), loss, search)
    })
}
