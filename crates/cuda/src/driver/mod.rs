//! Safe handles on the CUDA driver, whose failures become errors that say what to do.

mod mailbox;
mod memory;
mod stream;

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex};

use boskage_runtime::{Error, Result, ensure, error};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{DriverError, result as cuda};

pub(crate) use self::mailbox::Mailbox;
pub(crate) use self::memory::{Buffer, Staging};
pub(crate) use self::stream::{Grid, Stream};
use crate::nvrtc::{Compiler, Target};
use crate::program::Program;

/// Earlier GPUs have too little shared memory for a block's histograms.
const MIN_CAPABILITY: i32 = 70;

/// The GPUs opened so far, and the process that opened them. They stay open, because starting a
/// context takes longer than many a fit.
static OPEN: Mutex<Option<(u32, Vec<Arc<Gpu>>)>> = Mutex::new(None);

pub(crate) struct Gpu {
    pub number: usize,
    pub multiprocessors: usize,
    target: Target,
    context: Handle<sys::CUcontext>,
    modules: Mutex<HashMap<Program, Handle<sys::CUmodule>>>,
    kernels: Mutex<HashMap<(Program, &'static str), Handle<sys::CUfunction>>>,
    spare_pinned: Mutex<Vec<memory::Pages>>,
}

/// A driver object's address.
#[derive(Clone, Copy)]
struct Handle<T>(T);

// SAFETY: the driver's objects may be used from any thread.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<*mut T> {}

impl Gpu {
    pub(crate) fn open(number: usize) -> Result<Arc<Self>> {
        let mut open = OPEN.lock().unwrap();
        let (process, gpus) = match &mut *open {
            Some(opened) => opened,
            None => open.insert(start_driver().map(|()| (std::process::id(), Vec::new()))?),
        };
        ensure!(
            *process == std::process::id(),
            Device,
            "CUDA does not work in a process that was forked after using it; start processes with \
             the \"spawn\" method, or use device \"cpu\" here"
        );
        if let Some(gpu) = gpus.iter().find(|gpu| gpu.number == number) {
            return Ok(Arc::clone(gpu));
        }
        let count = cuda::device::get_count().map_err(failure)? as usize;
        ensure!(
            number < count,
            Device,
            "there is no device cuda:{number}; this process sees {count} GPU(s), numbered from 0"
        );
        let gpu = Arc::new(Self::retain(number).map_err(failure)?);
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

    /// Opens the GPU that holds `address`.
    pub(crate) fn holding(address: u64) -> Result<Arc<Self>> {
        let mut number = 0i32;
        let ordinal = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
        start_driver()?;
        // SAFETY: the attribute is an `int`, and any address may be asked about.
        unsafe { sys::cuPointerGetAttribute((&raw mut number).cast(), ordinal, address) }
            .result()
            .map_err(|_| {
                error!(Data, "the array claims to be on a GPU, but its memory is on none")
            })?;
        Self::open(number as usize)
    }

    fn retain(number: usize) -> Result<Self, DriverError> {
        let device = cuda::device::get(number as i32)?;
        // SAFETY: the driver has just given out `device`.
        let attribute = |name| unsafe { cuda::device::get_attribute(device, name) };
        let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let mut version = 0;
        // SAFETY: the pointer is to an integer.
        unsafe { sys::cuDriverGetVersion(&raw mut version) }.result()?;
        Ok(Self {
            number,
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?
                as usize,
            target: Target { capability: 10 * major + minor, driver: version / 1000 },
            // SAFETY: as above. It is the context that CuPy and PyTorch use, and is never released.
            context: Handle(unsafe { cuda::primary_ctx::retain(device) }?),
            modules: Mutex::default(),
            kernels: Mutex::default(),
            spare_pinned: Mutex::default(),
        })
    }

    /// Makes driver calls on this GPU, and leaves the thread's current one as it was.
    fn call<T>(&self, calls: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        // SAFETY: the context lives as long as the process.
        unsafe { sys::cuCtxPushCurrent_v2(self.context.0) }.result().map_err(failure)?;
        let outcome = calls();
        // SAFETY: this pops what was pushed above; the driver accepts a null place for it.
        let _ = unsafe { sys::cuCtxPopCurrent_v2(std::ptr::null_mut()) };
        outcome.map_err(failure)
    }

    /// Waits for all work on the GPU, other libraries' too.
    pub(crate) fn synchronize(&self) -> Result<()> {
        self.call(cuda::ctx::synchronize)
    }

    pub(crate) fn free_bytes(&self) -> Result<usize> {
        self.call(cuda::mem_get_info).map(|(free, _)| free)
    }

    fn kernel(
        &self,
        program: Program,
        name: &'static str,
        shared_bytes: usize,
    ) -> Result<sys::CUfunction> {
        if let Some(kernel) = self.kernels.lock().unwrap().get(&(program, name)) {
            return Ok(kernel.0);
        }
        let (module, c_name) = (self.module(program)?, CString::new(name).unwrap_or_default());
        let room = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: modules are never unloaded.
        let kernel = self.call(|| unsafe {
            let kernel = cuda::module::get_function(module, c_name)?;
            if shared_bytes > Grid::USUAL_SHARED_BYTES {
                cuda::function::set_function_attribute(kernel, room, shared_bytes as i32)?;
            }
            Ok(kernel)
        })?;
        self.kernels.lock().unwrap().insert((program, name), Handle(kernel));
        Ok(kernel)
    }

    fn module(&self, program: Program) -> Result<sys::CUmodule> {
        let mut modules = self.modules.lock().unwrap();
        if let Some(module) = modules.get(&program) {
            return Ok(module.0);
        }
        let image = Compiler::find(self.target)?.compile_cached(&program.source())?;
        // SAFETY: the image is a whole cubin from NVRTC.
        let module = self.call(|| unsafe { cuda::module::load_data(image.as_ptr().cast()) })?;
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
    cuda::init().map_err(failure)
}

fn failure(cause: DriverError) -> Error {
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
