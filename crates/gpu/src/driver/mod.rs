//! Safe wrappers of the GPU's driver, whose failures become errors that say what to do.
//!
//! Only this module calls NVIDIA's and AMD's libraries. It knows nothing of trees: the layers above hand it a
//! [`Program`], which is a cache key that can write its source text.

mod api;
mod compiler;
mod discovery;
mod event;
mod freed_memory;
mod mailbox;
mod memory;
mod program;
mod readback;
mod stream;
pub(crate) mod transfer;

use std::collections::HashMap;
use std::ffi::{CString, c_int};
use std::sync::{Arc, Mutex};

use boskage_runtime::Result;
use boskage_train::GpuId;

use self::api::{
    Context, Driver, Functions, Kernel, Module, Status, StreamHandle, result_of, text_of,
};
use self::compiler::{Compiler, Target};
pub use self::compiler::{cache_path, search_for_nvrtc_in};
pub use self::discovery::{GpuKind, gpu_count};
pub(crate) use self::event::Event;
use self::freed_memory::FreedMemory;
pub(crate) use self::mailbox::Mailbox;
pub(crate) use self::memory::Buffer;
use self::program::AnyKeyMap;
pub(crate) use self::program::Program;
#[cfg(test)]
pub(crate) use self::program::assert_compiles;
pub(crate) use self::readback::Readback;
pub(crate) use self::stream::{Grid, Stream};

pub(crate) struct Gpu {
    pub id: GpuId,
    pub multiprocessors: usize,
    /// The most shared memory that a block may ask for.
    pub max_shared_bytes: usize,
    /// Whether it takes [cooperative launches](Stream::launch_cooperative), which some drivers do not allow.
    pub is_cooperative: bool,
    /// The highest frequency of the multiprocessors' clock.
    pub clock_hertz: f64,
    name: String,
    target: Target,
    driver: Arc<Driver>,
    context: Context,
    /// By [`Program`]. It stays locked while one is compiled, so that none is compiled twice.
    modules: Mutex<AnyKeyMap<Module>>,
    /// By program and kernel name.
    kernels: Mutex<AnyKeyMap<Kernel>>,
    /// The shared memory that each has been allowed beyond the default.
    shared_limits: Mutex<HashMap<Kernel, usize>>,
    free_pinned: Mutex<Vec<memory::PinnedPages>>,
    freed_memory: Mutex<FreedMemory>,
    /// Creating a stream is slow. These have no work queued.
    free_streams: Mutex<Vec<StreamHandle>>,
}

impl Gpu {
    fn create(driver: &Arc<Driver>, id: GpuId) -> Result<Self, Status> {
        let Driver { functions, platform, .. } = &**driver;
        let mut name = [0; 256];
        // SAFETY: each pointer is to what the function writes, and the name's last byte stays NUL.
        let (device, version) = unsafe {
            let device = result_of(|device| (functions.device)(device, id.number as c_int))?;
            (functions.device_name)(name.as_mut_ptr().cast(), name.len() as c_int - 1, device)
                .check()?;
            (device, result_of(|version| (functions.driver_version)(version))?)
        };
        // SAFETY: the pointer is to an integer.
        let attribute =
            |number| result_of(|value| unsafe { (functions.attribute)(value, number, device) });
        let attributes = platform.attributes();
        Ok(Self {
            id,
            multiprocessors: attribute(attributes.multiprocessors)? as usize,
            max_shared_bytes: attribute(attributes.max_shared_bytes)? as usize,
            is_cooperative: attribute(attributes.is_cooperative)? != 0,
            clock_hertz: 1e3 * f64::from(attribute(attributes.kilohertz)?),
            name: text_of(&name),
            target: Target {
                vendor: id.vendor,
                architecture: platform.architecture(functions, device)?,
                driver_version: platform.split_version(version),
            },
            driver: Arc::clone(driver),
            context: platform.context(device)?,
            modules: Mutex::new(AnyKeyMap::new()),
            kernels: Mutex::new(AnyKeyMap::new()),
            shared_limits: Mutex::default(),
            free_pinned: Mutex::default(),
            freed_memory: Mutex::default(),
            free_streams: Mutex::default(),
        })
    }

    /// Makes a driver call in this GPU's context.
    fn call(&self, mut call: impl FnMut(&Functions) -> Status) -> Result<()> {
        let Driver { functions, platform, .. } = &*self.driver;
        let status = platform.in_context(self.context, &mut || call(functions));
        status.check().map_err(|status| self.driver.explain(status))
    }

    /// The same for a call that writes its result through a pointer.
    fn ask<T: Default>(&self, call: impl Fn(&Functions, *mut T) -> Status) -> Result<T> {
        let mut result = T::default();
        self.call(|driver| call(driver, &raw mut result))?;
        Ok(result)
    }

    /// Waits for all work on the GPU, other libraries' too.
    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: it takes no arguments.
        self.call(|driver| unsafe { (driver.synchronize)() })
    }

    pub(crate) fn free_bytes(&self) -> Result<usize> {
        // SAFETY: both pointers are to sizes.
        self.ask(|driver, free| unsafe { (driver.free_and_total_bytes)(free, &mut 0) })
    }

    /// A kernel that may be launched with this much dynamic shared memory.
    fn kernel(
        &self,
        program: impl Program,
        name: &'static str,
        shared_bytes: usize,
    ) -> Result<Kernel> {
        let kernel = self.load_kernel(program, name)?;
        if shared_bytes <= Grid::DEFAULT_SHARED_BYTES {
            return Ok(kernel);
        }
        // A limit only grows, since another thread may be about to use it.
        let mut limits = self.shared_limits.lock().unwrap();
        let limit = limits.entry(kernel).or_default();
        if shared_bytes > *limit {
            self.call(|_| self.driver.platform.allow_shared_bytes(kernel, shared_bytes))?;
            *limit = shared_bytes;
        }
        Ok(kernel)
    }

    /// Compiles and loads the kernel's program if this is its first use.
    fn load_kernel(&self, program: impl Program, name: &'static str) -> Result<Kernel> {
        if let Some(kernel) = self.kernels.lock().unwrap().get(&(program, name)) {
            return Ok(kernel);
        }
        let module = self.module(program)?;
        let c_name = CString::new(name).expect("an identifier has no NUL");
        // SAFETY: modules are never unloaded.
        let kernel =
            self.ask(|driver, kernel| unsafe { (driver.kernel)(kernel, module, c_name.as_ptr()) })?;
        self.kernels.lock().unwrap().insert((program, name), kernel);
        Ok(kernel)
    }

    fn module(&self, program: impl Program) -> Result<Module> {
        let mut modules = self.modules.lock().unwrap();
        if let Some(module) = modules.get(&program) {
            return Ok(module);
        }
        // HIP may read the code as late as a kernel's first launch, so it is kept as long as the module.
        let code =
            Compiler::find(&self.target)?.compile_cached(&program::source_text(program))?.leak();
        // SAFETY: the vendor's compiler made the code, and the cache has checked that it is whole.
        let module = self
            .ask(|driver, module| unsafe { (driver.load_module)(module, code.as_ptr().cast()) })?;
        modules.insert(program, module);
        Ok(module)
    }
}
