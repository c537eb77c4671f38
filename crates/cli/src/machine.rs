//! The flags that say what to run on. For `train`, they are parameters.

use boskage::Device;
use boskage_runtime::ThreadPool;
use clap::Args;

#[derive(Args)]
pub(crate) struct MachineFlags {
    /// Where to work: cpu, cuda, or cuda:N for GPU number N
    #[arg(long, default_value_t = Device::Cpu)]
    pub(crate) device: Device,
    /// The number of threads; 0 is as many as help
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    #[arg(value_parser = clap::value_parser!(u16).range(..=ThreadPool::MAX_THREADS as i64))]
    pub(crate) n_jobs: u16,
}
