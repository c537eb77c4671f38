//! The flags that say where to run a trained model. In `train`, they are ordinary parameters.

use boskage::Device;
use boskage_runtime::ThreadPool;
use clap::Args;

#[derive(Args)]
pub(crate) struct DeviceFlags {
    /// The device to run on: cpu, cuda (NVIDIA), hip (AMD) or gpu (either), or as in cuda:1 for one of several
    #[arg(long, default_value_t = Device::Cpu)]
    pub(crate) device: Device,
    /// The number of threads; 0 chooses it from the size of the job
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    #[arg(value_parser = clap::value_parser!(u16).range(..=ThreadPool::MAX_THREADS as i64))]
    pub(crate) n_jobs: u16,
}
