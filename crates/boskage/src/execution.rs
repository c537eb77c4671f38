//! Where a job on a trained model runs: its device, its threads, and when it stops.

use std::fmt;

#[cfg(feature = "train")]
use boskage_cuda::{ForeignRoom, Prediction};
use boskage_model::PredictRequest;
use boskage_model::shap::ShapRequest;
use boskage_runtime::{StopCheck, ThreadPool, ensure};

use crate::{Booster, Result, Table};
#[cfg(feature = "train")]
use crate::{Device, placement};

#[derive(Clone, Default)]
pub(crate) struct Execution {
    #[cfg(feature = "train")]
    pub device: Option<Device>,
    pub n_jobs: usize,
    pub stop_check: Option<StopCheck>,
}

/// The setters of a builder that has the field `execution`.
macro_rules! execution_setters {
    () => {
        /// Where to work. The results are the same. Unset, it is where the table is.
        #[cfg(feature = "train")]
        pub fn device(mut self, device: crate::Device) -> Self {
            self.execution.device = Some(device);
            self
        }

        /// The number of threads, up to 1024. With 0, which is the default, it is as many as the
        /// process may use and the work repays.
        pub fn n_jobs(mut self, n_jobs: usize) -> Self {
            self.execution.n_jobs = n_jobs;
            self
        }

        /// Asks `should_stop` several times a second, on the calling thread. If it says yes, the
        /// work fails with [`ErrorKind::Interrupted`](crate::ErrorKind::Interrupted).
        pub fn interrupt_when(
            mut self,
            should_stop: impl Fn() -> bool + Send + Sync + 'static,
        ) -> Self {
            self.execution.stop_check = Some(std::sync::Arc::new(should_stop));
            self
        }
    };
}

pub(crate) use execution_setters;

impl Execution {
    /// The threads for a job that is worth so many `cells` of a table.
    pub(crate) fn thread_pool(&self, cells: usize) -> Result<ThreadPool> {
        let (n_jobs, most) = (self.n_jobs, ThreadPool::MAX_THREADS);
        ensure!(
            n_jobs <= most,
            Parameter,
            "{n_jobs} threads are more than the limit of {most}; ask for 0, to get as many as help"
        );
        Ok(ThreadPool::for_job(n_jobs, cells).with_stop_check(self.stop_check.clone()))
    }

    /// For a pass over `table`, and other `work` that is worth so many cells.
    pub(crate) fn start(&self, table: &Table<'_>, work: usize) -> Result<Run> {
        Ok(Run {
            #[cfg(feature = "train")]
            gpu: placement::choose(self.device.map(first), [table])?.gpus().pop(),
            thread_pool: self.thread_pool(table.stored_cells().saturating_add(work))?,
        })
    }
}

impl fmt::Debug for Execution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Execution").field("n_jobs", &self.n_jobs).finish_non_exhaustive()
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
    thread_pool: ThreadPool,
}

impl Run {
    pub(crate) fn predict(
        &self,
        request: &PredictRequest<'_>,
        booster: &Booster,
    ) -> Result<Vec<f64>> {
        #[cfg(feature = "train")]
        if let Some(number) = self.gpu {
            return on_gpu(number, request, booster)?.run(&self.thread_pool);
        }
        request.run(booster.cache(), &self.thread_pool)
    }

    #[cfg(feature = "train")]
    pub(crate) fn predict_into(
        &self,
        request: &PredictRequest<'_>,
        booster: &Booster,
        room: &mut ForeignRoom,
    ) -> Result<()> {
        let Some(number) = self.gpu else {
            boskage_runtime::bail!(
                Device,
                "out is on cuda:{}, but the device is cpu",
                room.device()
            )
        };
        on_gpu(number, request, booster)?.run_into(room, &self.thread_pool)
    }

    pub(crate) fn explain(&self, explanation: &ShapRequest<'_>) -> Result<Vec<f64>> {
        #[cfg(feature = "train")]
        if let Some(number) = self.gpu {
            return boskage_cuda::explain(explanation, number, &self.thread_pool);
        }
        explanation.run(&self.thread_pool)
    }
}

#[cfg(feature = "train")]
fn on_gpu<'a>(
    number: usize,
    request: &'a PredictRequest<'a>,
    booster: &'a Booster,
) -> Result<Prediction<'a>> {
    Prediction::new(
        request,
        booster.cache().flat_ensemble(booster.model()),
        &booster.replicas,
        number,
    )
}
