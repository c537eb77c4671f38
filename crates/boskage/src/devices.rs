//! Chooses the device for a job, and builds the training back end for it.
//!
//! To add a kind of device:
//!
//! 1. Implement the four traits of [`Backend`] in a new crate. `boskage_cpu` is the plainer example.
//!    The formulas need `f64` with IEEE 754 rounding, and `crates/math/src/trace.rs` prints them
//!    only as CUDA.
//! 2. Add a variant of [`Device`] in `crates/train/src/params/device.rs`, with its parsing and
//!    display, and list it in the error in `params/parser/names.rs`.
//! 3. Add an arm for it in [`ensure_available`] and [`backend`], and in `execution.rs` for
//!    prediction and SHAP. Until then, each of them refuses it as [`unsupported`].
//! 4. Compare its models with the CPU's, as `tests/same_bytes/gpu.rs` does.

use std::sync::Arc;

use boskage_cpu::{CpuBackend, Tuning};
use boskage_cuda::{CudaBackend, Tuning as GpuTuning};
use boskage_runtime::{ensure, error};
use boskage_train::objective::GpuLoss;
use boskage_train::objective::custom::InterceptSearch;
use boskage_train::{Backend, Problem};

use crate::{Device, Error, Result, Table};

/// The `requested` device, or else the GPU that holds the tables, or else the CPU. A table that is
/// on another GPU is an error.
pub(crate) fn choose<'t, 'a: 't>(
    requested: Option<Device>,
    tables: impl IntoIterator<Item = &'t Table<'a>>,
) -> Result<Device> {
    let mut chosen = requested;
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

/// Fails if `device` cannot be used. Call it before binning, so that no work is wasted.
pub(crate) fn ensure_available(device: Device) -> Result<()> {
    match device {
        Device::Cpu => Ok(()),
        Device::Cuda(_) | Device::Spread { .. } => {
            device.gpus().into_iter().try_for_each(CudaBackend::check_device)
        }
        other => Err(unsupported(other)),
    }
}

/// For one of so many `concurrent_fits`, which share a GPU if they run on one.
pub(crate) fn backend<'a>(
    problem: &Arc<Problem<'a>>,
    device: Device,
    concurrent_fits: usize,
) -> Result<Box<dyn Backend + 'a>> {
    let gpu_tuning = GpuTuning { concurrent_fits, ..GpuTuning::default() };
    Ok(match device {
        Device::Cpu => {
            let tuning = Tuning { concurrent_fits, ..Tuning::default() };
            Box::new(CpuBackend::new(Arc::clone(problem), tuning)?)
        }
        Device::Cuda(gpu) => Box::new(CudaBackend::new(Arc::clone(problem), gpu, gpu_tuning)?),
        Device::Spread { .. } => {
            let gpus = device.gpus();
            Box::new(problem.on_several_devices(gpus.len(), |rank, shard| {
                Ok(Box::new(CudaBackend::new(shard, gpus[rank], gpu_tuning)?))
            })?)
        }
        other => return Err(unsupported(other)),
    })
}

/// What finds the intercepts of a custom `loss` for arrays on a GPU. `None` if they are found on the host.
pub(crate) fn intercept_search(
    device: Device,
    loss: Option<&GpuLoss<'_>>,
) -> Option<impl Fn(&InterceptSearch<'_>) -> Result<Vec<f64>> + Sync> {
    let (Device::Cuda(gpu), Some(loss)) = (device, loss) else { return None };
    Some(move |search: &InterceptSearch<'_>| boskage_cuda::search_intercepts(gpu, loss, search))
}

/// The error for a kind of device that a job has no code for. [`Device`] is non-exhaustive, so the
/// compiler cannot report a missing arm in this crate.
pub(crate) fn unsupported(device: Device) -> Error {
    error!(Device, "this job cannot run on {device}; use cpu or cuda")
}
