//! Which device does a job.

use std::sync::Arc;

use boskage_cpu::{CpuBackend, Tuning};
use boskage_cuda::CudaBackend;
use boskage_runtime::bail;
use boskage_train::{Backend, Problem};

use crate::{Device, Result, Table};

/// The device that was asked for, or else the one that holds the tables.
pub(crate) fn choose<'t, 'a: 't>(
    asked: Option<Device>,
    tables: impl IntoIterator<Item = &'t Table<'a>>,
) -> Result<Device> {
    let mut chosen = asked;
    for holder in tables.into_iter().filter_map(Table::device).map(Device::Cuda) {
        let device = *chosen.get_or_insert(holder);
        if device != holder {
            bail!(
                Device,
                "a table is on {holder}, but the device is {device}; move the table, or use device \"{holder}\""
            );
        }
    }
    Ok(chosen.unwrap_or_default())
}

/// Fails before any work is done, if the device cannot be used.
pub(crate) fn check(device: Device) -> Result<()> {
    device.gpus().into_iter().try_for_each(CudaBackend::check_device)
}

pub(crate) fn backend<'a>(
    problem: &Arc<Problem<'a>>,
    device: Device,
) -> Result<Box<dyn Backend + 'a>> {
    Ok(match &device.gpus()[..] {
        [] => Box::new(CpuBackend::new(Arc::clone(problem), Tuning::default())?),
        [number] => Box::new(CudaBackend::new(Arc::clone(problem), *number)?),
        numbers => Box::new(problem.on_several_devices(numbers.len(), |rank, part| {
            Ok(Box::new(CudaBackend::new(part, numbers[rank])?))
        })?),
    })
}
