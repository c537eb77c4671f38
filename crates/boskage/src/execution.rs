//! The options that all jobs on a trained model share: the device, the threads and the stop check.

use std::fmt;

#[cfg(feature = "train")]
use boskage_gpu::{ForeignRoom, Prediction};
use boskage_model::PredictRequest;
use boskage_model::shap::ShapRequest;
use boskage_runtime::{StopCheck, ThreadPool, ensure};
#[cfg(feature = "train")]
use boskage_train::GpuId;

use crate::{Booster, Result, Table};
#[cfg(feature = "train")]
use crate::{Device, devices};

#[derive(Clone, Default)]
pub(crate) struct Execution {
    #[cfg(feature = "train")]
    pub device: Option<Device>,
    pub n_jobs: usize,
    pub stop_check: Option<StopCheck>,
}

/// Defines the setters of a builder that has a field `execution`.
macro_rules! execution_setters {
    () => {
        /// Sets the device to run on. By default it is the one that holds the table. The results are
        /// the same on every device.
        #[cfg(feature = "train")]
        pub fn device(mut self, device: crate::Device) -> Self {
            self.execution.device = Some(device);
            self
        }

        /// Sets the number of threads, up to 1024. The default, 0, uses as many as are available and
        /// useful for the size of the job.
        pub fn n_jobs(mut self, n_jobs: usize) -> Self {
            self.execution.n_jobs = n_jobs;
            self
        }

        /// Calls `should_stop` several times a second, on the calling thread. Once it returns `true`,
        /// the job fails with [`ErrorKind::Interrupted`](crate::ErrorKind::Interrupted).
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
    /// The threads for a job that costs about as much as reading this many `cells` of a table.
    pub(crate) fn thread_pool(&self, cells: usize) -> Result<ThreadPool> {
        let (n_jobs, limit) = (self.n_jobs, ThreadPool::MAX_THREADS);
        ensure!(
            n_jobs <= limit,
            Parameter,
            "{n_jobs} threads are more than the limit of {limit}; ask for 0 to choose automatically"
        );
        Ok(ThreadPool::for_job(n_jobs, cells).with_stop_check(self.stop_check.clone()))
    }

    /// Only training is divided among several GPUs, so this takes the first.
    #[cfg(feature = "train")]
    fn gpu_for(&self, table: &Table<'_>) -> Result<Option<GpuId>> {
        let requested =
            devices::gpus_of(devices::choose(self.device, [])?).first().map(|&gpu| gpu.into());
        let device = devices::choose(requested.or(self.device), [table])?;
        devices::ensure_available(device)?;
        Ok(devices::gpus_of(device).pop())
    }

    /// The executor for a job that reads `table` and does work worth `extra_cells` besides.
    pub(crate) fn executor(&self, table: &Table<'_>, extra_cells: usize) -> Result<Executor> {
        Ok(Executor {
            #[cfg(feature = "train")]
            gpu: self.gpu_for(table)?,
            thread_pool: self.thread_pool(table.stored_cells().saturating_add(extra_cells))?,
        })
    }
}

impl fmt::Debug for Execution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Execution").field("n_jobs", &self.n_jobs).finish_non_exhaustive()
    }
}

/// Runs a request on a GPU if it has one, and otherwise on the CPU.
pub(crate) struct Executor {
    #[cfg(feature = "train")]
    gpu: Option<GpuId>,
    pub(crate) thread_pool: ThreadPool,
}

impl Executor {
    pub(crate) fn predict(
        &self,
        request: &PredictRequest<'_>,
        booster: &Booster,
    ) -> Result<Vec<f64>> {
        #[cfg(feature = "train")]
        if let Some(gpu) = self.gpu {
            return gpu_prediction(gpu, request, booster)?.run(&self.thread_pool);
        }
        request.run(&booster.cache, &self.thread_pool)
    }

    #[cfg(feature = "train")]
    pub(crate) fn predict_into(
        &self,
        request: &PredictRequest<'_>,
        booster: &Booster,
        out: &mut ForeignRoom,
    ) -> Result<()> {
        let Some(gpu) = self.gpu else {
            boskage_runtime::bail!(Device, "out is on cuda:{}, but the device is cpu", out.device())
        };
        gpu_prediction(gpu, request, booster)?.run_into(out, &self.thread_pool)
    }

    pub(crate) fn explain(&self, request: &ShapRequest<'_>) -> Result<Vec<f64>> {
        #[cfg(feature = "train")]
        if let Some(gpu) = self.gpu {
            return boskage_gpu::explain(request, gpu, &self.thread_pool);
        }
        request.run(&self.thread_pool)
    }
}

#[cfg(feature = "train")]
fn gpu_prediction<'a>(
    gpu: GpuId,
    request: &'a PredictRequest<'a>,
    booster: &'a Booster,
) -> Result<Prediction<'a>> {
    boskage_runtime::ensure!(
        request.early_stop.is_none(),
        Parameter,
        "a GPU predicts without early stopping; drop it, or use the CPU"
    );
    Prediction::new(request, &booster.cache, &booster.replicas, gpu)
}
