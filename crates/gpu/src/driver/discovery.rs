//! Finds the drivers and the GPUs, and keeps them open, because creating a context takes longer than many fits.

use std::fmt;
use std::sync::{Arc, Mutex};

use boskage_runtime::{Result, ensure, error};
use boskage_train::{GpuId, Vendor};

use super::Gpu;
use super::api::Driver;
use super::compiler::Compiler;

static STARTED: Mutex<Vec<Started>> = Mutex::new(Vec::new());

struct Started {
    driver: Arc<Driver>,
    /// The process that started the driver. A forked child inherits the handles, but cannot use them.
    process_id: u32,
    gpus: Vec<Arc<Gpu>>,
}

/// Starts the driver if this is its first use.
fn with_driver<T>(vendor: Vendor, work: impl FnOnce(&mut Started) -> Result<T>) -> Result<T> {
    let (mut all, process_id) = (STARTED.lock().unwrap(), std::process::id());
    let index = all.iter().position(|started| started.driver.vendor == vendor).unwrap_or(all.len());
    if index == all.len() {
        all.push(Started {
            driver: Arc::new(Driver::start(vendor)?),
            process_id,
            gpus: Vec::new(),
        });
    }
    ensure!(
        all[index].process_id == process_id,
        Device,
        "a GPU does not work in a process that was forked after using it; start processes with the \"spawn\" \
         method, or use device \"cpu\" here"
    );
    work(&mut all[index])
}

/// How many of the `vendor`'s GPUs this process sees. Without a driver, the error says what to install.
pub fn gpu_count(vendor: Vendor) -> Result<usize> {
    with_driver(vendor, |started| started.driver.device_count())
}

impl Gpu {
    pub(crate) fn open(id: GpuId) -> Result<Arc<Self>> {
        with_driver(id.vendor, |Started { driver, gpus, .. }| {
            if let Some(gpu) = gpus.iter().find(|gpu| gpu.id == id) {
                return Ok(Arc::clone(gpu));
            }
            let count = driver.device_count()?;
            ensure!(
                id.number < count,
                Device,
                "there is no device {id}; this process sees {count} GPU(s), numbered from 0"
            );
            let gpu = Arc::new(Self::create(driver, id).map_err(|status| driver.explain(status))?);
            gpus.push(Arc::clone(&gpu));
            Ok(gpu)
        })
    }

    /// Opens the GPU whose memory has this `address`.
    pub(crate) fn of_address(address: u64) -> Result<Arc<Self>> {
        let holder =
            with_driver(Vendor::Nvidia, |started| Ok(started.driver.platform.holder_of(address)))
                .map_err(|cause| {
                cause.within(
                    "an array on a GPU must be on one of NVIDIA's, or else be copied to the host",
                )
            })?;
        let number = holder.ok_or_else(|| {
            error!(Data, "the array claims to be on a GPU, but its memory is on none")
        })?;
        Self::open(GpuId::cuda(number))
    }
}

/// A kind of GPU and the software that drives it, which together decide what its kernels compute.
#[derive(Clone, Debug, Hash)]
pub struct GpuKind {
    pub name: String,
    /// Such as `sm_90` or `gfx942`.
    pub architecture: String,
    driver: String,
    compiler: String,
}

impl GpuKind {
    /// Fails if the GPU cannot be used, such as for want of a compiler.
    pub fn of(id: GpuId) -> Result<Self> {
        let gpu = Gpu::open(id)?;
        let (major, minor) = gpu.target.driver_version;
        let platform = if id.vendor == Vendor::Nvidia { "CUDA" } else { "ROCm" };
        Ok(Self {
            name: gpu.name.clone(),
            architecture: gpu.target.architecture.clone(),
            driver: format!("{platform} {major}.{minor}"),
            compiler: Compiler::find(&gpu.target)?.to_string(),
        })
    }
}

impl fmt::Display for GpuKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, architecture, driver, compiler } = self;
        write!(f, "{name} ({architecture}), with {driver} and {compiler}")
    }
}
