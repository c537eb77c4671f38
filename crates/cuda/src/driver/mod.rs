//! Safe wrappers of the CUDA driver API, whose failures become errors that say what to do.
//!
//! Only this module calls NVIDIA's libraries. It knows nothing of trees: the layers above hand it a
//! [`Program`], which is a cache key that can write its source text.

mod event;
mod freed_memory;
mod mailbox;
mod memory;
mod nvrtc;
mod program;
mod readback;
mod stream;
pub(crate) mod transfer;

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex};

use boskage_runtime::{Error, Result, ensure, error};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{DriverError, result as cuda};

pub(crate) use self::event::Event;
use self::freed_memory::FreedMemory;
pub(crate) use self::mailbox::Mailbox;
pub(crate) use self::memory::Buffer;
pub use self::nvrtc::search_for_nvrtc_in;
use self::nvrtc::{Compiler, Target};
use self::program::AnyKeyMap;
pub(crate) use self::program::Program;
#[cfg(test)]
pub(crate) use self::program::assert_compiles;
pub(crate) use self::readback::Readback;
pub(crate) use self::stream::{Grid, Stream};

/// Earlier GPUs have too little shared memory for a block's histograms.
const MIN_CAPABILITY: i32 = 70;

/// `None` until the driver has started. GPUs stay open, because creating a context takes longer than
/// many fits.
static OPEN_GPUS: Mutex<Option<OpenGpus>> = Mutex::new(None);

struct OpenGpus {
    /// The process that started the driver. A forked child inherits the handles, but cannot use them.
    process_id: u32,
    gpus: Vec<Arc<Gpu>>,
}

pub(crate) struct Gpu {
    /// The `N` of `cuda:N`.
    pub number: usize,
    pub multiprocessors: usize,
    /// The most shared memory that a block may ask for.
    pub max_shared_bytes: usize,
    /// Whether it takes [cooperative launches](Stream::launch_cooperative), which some drivers do not allow.
    pub is_cooperative: bool,
    target: Target,
    context: Handle<sys::CUcontext>,
    /// By [`Program`]. It stays locked while one is compiled, so that none is compiled twice.
    modules: Mutex<AnyKeyMap<Handle<sys::CUmodule>>>,
    /// By program and kernel name.
    kernels: Mutex<AnyKeyMap<Handle<sys::CUfunction>>>,
    /// By kernel, the shared memory that it has been allowed beyond the default.
    shared_limits: Mutex<HashMap<usize, usize>>,
    free_pinned: Mutex<Vec<memory::PinnedPages>>,
    freed_memory: Mutex<FreedMemory>,
    /// Creating a stream is slow too. These have no work queued.
    free_streams: Mutex<Vec<Handle<sys::CUstream>>>,
}

/// A pointer that the driver gave out, which any thread may hold.
#[derive(Clone, Copy)]
struct Handle<T>(T);

// SAFETY: the driver's objects may be used from any thread.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<*mut T> {}

impl Gpu {
    pub(crate) fn open(number: usize) -> Result<Arc<Self>> {
        let mut open = OPEN_GPUS.lock().unwrap();
        let OpenGpus { process_id, gpus } = match &mut *open {
            Some(open) => open,
            None => {
                start_driver()?;
                open.insert(OpenGpus { process_id: std::process::id(), gpus: Vec::new() })
            }
        };
        ensure!(
            *process_id == std::process::id(),
            Device,
            "CUDA does not work in a process that was forked after using it; start processes with \
             the \"spawn\" method, or use device \"cpu\" here"
        );
        if let Some(gpu) = gpus.iter().find(|gpu| gpu.number == number) {
            return Ok(Arc::clone(gpu));
        }
        let count = cuda::device::get_count().map_err(explain_failure)? as usize;
        ensure!(
            number < count,
            Device,
            "there is no device cuda:{number}; this process sees {count} GPU(s), numbered from 0"
        );
        let gpu = Arc::new(Self::create(number).map_err(explain_failure)?);
        let capability = gpu.target.capability;
        ensure!(
            capability >= MIN_CAPABILITY,
            Device,
            "cuda:{number} is too old: it is an sm_{capability}, and the kernels need sm_{MIN_CAPABILITY} \
             (Volta) or later; use device \"cpu\""
        );
        gpus.push(Arc::clone(&gpu));
        Ok(gpu)
    }

    /// Opens the GPU whose memory has this `address`.
    pub(crate) fn of_address(address: u64) -> Result<Arc<Self>> {
        let mut number = 0i32;
        let ordinal = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
        if OPEN_GPUS.lock().unwrap().is_none() {
            start_driver()?;
        }
        // SAFETY: the attribute is an `int`, and any address may be asked about.
        unsafe { sys::cuPointerGetAttribute((&raw mut number).cast(), ordinal, address) }
            .result()
            .map_err(|_| {
                error!(Data, "the array claims to be on a GPU, but its memory is on none")
            })?;
        Self::open(number as usize)
    }

    fn create(number: usize) -> Result<Self, DriverError> {
        let device = cuda::device::get(number as i32)?;
        // SAFETY: the driver has just given out `device`.
        let attribute = |name| unsafe { cuda::device::get_attribute(device, name) };
        let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let multiprocessors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let max_shared_bytes =
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        // As 1000 × major + 10 × minor.
        let mut version = 0;
        // SAFETY: the pointer is to an integer.
        unsafe { sys::cuDriverGetVersion(&raw mut version) }.result()?;
        Ok(Self {
            number,
            multiprocessors: multiprocessors as usize,
            max_shared_bytes: max_shared_bytes as usize,
            is_cooperative: attribute(Attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0,
            target: Target { capability: 10 * major + minor, driver_version: version / 1000 },
            // SAFETY: `device` is valid. CuPy and PyTorch share this context, and we never release it.
            context: Handle(unsafe { cuda::primary_ctx::retain(device) }?),
            modules: Mutex::new(AnyKeyMap::new()),
            kernels: Mutex::new(AnyKeyMap::new()),
            shared_limits: Mutex::default(),
            free_pinned: Mutex::default(),
            freed_memory: Mutex::default(),
            free_streams: Mutex::default(),
        })
    }

    /// Makes driver calls in this GPU's context, and then restores the thread's own.
    fn call<T>(&self, calls: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        // SAFETY: the context lives as long as the process.
        unsafe { sys::cuCtxPushCurrent_v2(self.context.0) }.result().map_err(explain_failure)?;
        let outcome = calls();
        // SAFETY: this pops what was pushed above; the driver accepts null for its result.
        let _ = unsafe { sys::cuCtxPopCurrent_v2(std::ptr::null_mut()) };
        outcome.map_err(explain_failure)
    }

    /// Waits for all work on the GPU, other libraries' too.
    pub(crate) fn synchronize(&self) -> Result<()> {
        self.call(cuda::ctx::synchronize)
    }

    /// The highest frequency of the multiprocessors' clock.
    pub(crate) fn clock_hertz(&self) -> Result<f64> {
        let kilohertz = self.call(|| {
            let device = cuda::device::get(self.number as i32)?;
            // SAFETY: the driver has just given out `device`.
            unsafe {
                cuda::device::get_attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)
            }
        })?;
        Ok(1e3 * f64::from(kilohertz))
    }

    pub(crate) fn free_bytes(&self) -> Result<usize> {
        self.call(cuda::mem_get_info).map(|(free, _)| free)
    }

    /// A kernel that may be launched with this much dynamic shared memory.
    fn kernel(
        &self,
        program: impl Program,
        name: &'static str,
        shared_bytes: usize,
    ) -> Result<sys::CUfunction> {
        let kernel = self.load_kernel(program, name)?;
        if shared_bytes <= Grid::DEFAULT_SHARED_BYTES {
            return Ok(kernel);
        }
        // A limit only grows, since another thread may be about to use it.
        let mut limits = self.shared_limits.lock().unwrap();
        let limit = limits.entry(kernel.addr()).or_default();
        if shared_bytes > *limit {
            let name = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: modules are never unloaded.
            self.call(|| unsafe {
                cuda::function::set_function_attribute(kernel, name, shared_bytes as i32)
            })?;
            *limit = shared_bytes;
        }
        Ok(kernel)
    }

    /// Compiles and loads the kernel's program if this is its first use.
    fn load_kernel(&self, program: impl Program, name: &'static str) -> Result<sys::CUfunction> {
        if let Some(Handle(kernel)) = self.kernels.lock().unwrap().get(&(program, name)) {
            return Ok(kernel);
        }
        let module = self.module(program)?;
        let c_name = CString::new(name).expect("an identifier has no NUL");
        // SAFETY: modules are never unloaded.
        let kernel = self.call(|| unsafe { cuda::module::get_function(module, c_name) })?;
        self.kernels.lock().unwrap().insert((program, name), Handle(kernel));
        Ok(kernel)
    }

    fn module(&self, program: impl Program) -> Result<sys::CUmodule> {
        let mut modules = self.modules.lock().unwrap();
        if let Some(Handle(module)) = modules.get(&program) {
            return Ok(module);
        }
        let cubin = Compiler::find(self.target)?.compile_cached(&program::source_text(program))?;
        // SAFETY: NVRTC made the cubin, and the cache has checked that it is whole.
        let module = self.call(|| unsafe { cuda::module::load_data(cubin.as_ptr().cast()) })?;
        modules.insert(program, Handle(module));
        Ok(module)
    }
}

fn start_driver() -> Result<()> {
    // SAFETY: loading NVIDIA's library runs only its own initialisers.
    let is_installed = unsafe { sys::is_culib_present() };
    ensure!(
        is_installed,
        Device,
        "device \"cuda\" needs an NVIDIA driver, and none is installed; install one, or use device \"cpu\""
    );
    cuda::init().map_err(explain_failure)
}

fn explain_failure(cause: DriverError) -> Error {
    let advice = match cause.0 {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
            "the GPU has too little free memory; free some, lower max_bin, train on less data, or \
             use device \"cpu\""
        }
        CUresult::CUDA_ERROR_NO_DEVICE => {
            "this process sees no GPU; check CUDA_VISIBLE_DEVICES, or use device \"cpu\""
        }
        CUresult::CUDA_ERROR_NOT_INITIALIZED => {
            "CUDA cannot start; if this process was forked after using it, start processes with \
             the \"spawn\" method"
        }
        CUresult::CUDA_ERROR_INVALID_IMAGE | CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU => {
            "the driver rejects what NVRTC compiled; install an NVRTC of the CUDA version that \
             nvidia-smi shows, or update the driver"
        }
        _ => "the GPU failed; device \"cpu\" gives the same results",
    };
    error!(Device, "{advice} ({:?})", cause.0)
}
