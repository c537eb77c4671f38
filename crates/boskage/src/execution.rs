//! Where a prediction or an explanation runs.

use boskage_model::explain::Explanation;
use boskage_model::{Layouts, Request};
use boskage_runtime::{StopCheck, Workers};

#[cfg(feature = "train")]
use crate::{Device, placement};
use crate::{Result, Table};

#[derive(Clone, Default)]
pub(crate) struct Execution {
    #[cfg(feature = "train")]
    pub device: Option<Device>,
    pub n_jobs: usize,
    pub stop_check: Option<StopCheck>,
}

impl Execution {
    /// For `work` that is worth so many cells of a table.
    pub(crate) fn start(&self, table: &Table<'_>, work: usize) -> Result<Run> {
        Ok(Run {
            #[cfg(feature = "train")]
            gpu: placement::choose(self.device.map(first), [table])?.gpus().pop(),
            workers: Workers::for_job(self.n_jobs, table.stored_cells().saturating_add(work))
                .stopping_on(self.stop_check.clone()),
        })
    }
}

/// Of several GPUs, the first does all the work.
#[cfg(feature = "train")]
fn first(device: Device) -> Device {
    device.gpus().first().map_or(device, |&number| Device::Cuda(number))
}

pub(crate) struct Run {
    #[cfg(feature = "train")]
    gpu: Option<usize>,
    workers: Workers,
}

impl Run {
    pub(crate) fn predict(&self, request: &Request<'_>, layouts: &Layouts) -> Result<Vec<f64>> {
        #[cfg(feature = "train")]
        if let Some(number) = self.gpu {
            boskage_runtime::ensure!(
                request.query.link() != boskage_model::Link::Stacked,
                Device,
                "only the CPU stacks XGBoost's expectiles; predict there, or ask for margins"
            );
            let forest = layouts.forest(request.query.model);
            return boskage_cuda::predict(request, forest, number, &self.workers);
        }
        request.run(layouts, &self.workers)
    }

    pub(crate) fn explain(&self, explanation: &Explanation<'_>) -> Result<Vec<f64>> {
        #[cfg(feature = "train")]
        if let Some(number) = self.gpu {
            return boskage_cuda::explain(explanation, number, &self.workers);
        }
        explanation.run(&self.workers)
    }
}
