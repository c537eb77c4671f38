//! The vendors' driver libraries.
//!
//! AMD's HIP copies most of NVIDIA's CUDA driver under other names. So one table of [`Functions`] serves both,
//! and the rest of the crate makes the same calls on either. A [`Platform`] holds what differs.

mod binding;
mod cuda;
#[cfg(test)]
mod header_check;
mod hip;

use std::ffi::{c_char, c_int, c_uint, c_void};

use boskage_runtime::{Error, Result, error};
use boskage_train::Vendor;

use self::binding::hip_constants;
pub(super) use self::binding::{Library, Status, functions, load, result_of};
pub(super) use self::hip::rocm_folders;

macro_rules! handles {
    ($($name:ident),+) => {$(
        /// A pointer that the driver gave out, which any thread may use.
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub(super) struct $name(usize);
    )+};
}

handles!(Context, EventHandle, Kernel, Module, StreamHandle);

/// An address on the device.
pub(super) type Address = u64;

// These are the same in CUDA.
hip_constants! {
    pub(super) NON_BLOCKING_STREAM: c_uint = 1 as "hipStreamNonBlocking";
    pub(super) EVENT_WITHOUT_TIMING: c_uint = 2 as "hipEventDisableTiming";
    OUT_OF_MEMORY: c_int = 2 as "hipErrorOutOfMemory";
    NOT_INITIALIZED: c_int = 3 as "hipErrorNotInitialized";
    NO_DEVICE: c_int = 100 as "hipErrorNoDevice";
    INVALID_IMAGE: c_int = 200 as "hipErrorInvalidImage";
    NO_BINARY_FOR_GPU: c_int = 209 as "hipErrorNoBinaryForGpu";
}

functions! {
    pub(super) struct Functions {
        init(c_uint) -> Status = cuda "cuInit" hip "hipInit";
        driver_version(*mut c_int) -> Status = cuda "cuDriverGetVersion" hip "hipRuntimeGetVersion";
        device_count(*mut c_int) -> Status = cuda "cuDeviceGetCount" hip "hipGetDeviceCount";
        device(*mut c_int, c_int) -> Status = cuda "cuDeviceGet" hip "hipDeviceGet";
        device_name(*mut c_char, c_int, c_int) -> Status = cuda "cuDeviceGetName" hip "hipDeviceGetName";
        attribute(*mut c_int, Attribute, c_int) -> Status = cuda "cuDeviceGetAttribute" hip "hipDeviceGetAttribute";
        synchronize() -> Status = cuda "cuCtxSynchronize" hip "hipDeviceSynchronize";

        free_and_total_bytes(*mut usize, *mut usize) -> Status = cuda "cuMemGetInfo_v2" hip "hipMemGetInfo";
        allocate(*mut Address, usize) -> Status = cuda "cuMemAlloc_v2" hip "hipMalloc";
        free(Address) -> Status = cuda "cuMemFree_v2" hip "hipFree";
        allocate_pinned(*mut *mut c_void, usize, c_uint) -> Status = cuda "cuMemHostAlloc" hip "hipHostMalloc";
        address_of_pinned(*mut Address, *mut c_void, c_uint) -> Status =
            cuda "cuMemHostGetDevicePointer_v2" hip "hipHostGetDevicePointer";
        upload(Address, *mut c_void, usize, StreamHandle) -> Status =
            cuda "cuMemcpyHtoDAsync_v2" hip "hipMemcpyHtoDAsync";
        download(*mut c_void, Address, usize, StreamHandle) -> Status =
            cuda "cuMemcpyDtoHAsync_v2" hip "hipMemcpyDtoHAsync";
        fill(Address, u8, usize, StreamHandle) -> Status = cuda "cuMemsetD8Async" hip "hipMemsetD8Async";

        create_stream(*mut StreamHandle, c_uint) -> Status = cuda "cuStreamCreate" hip "hipStreamCreateWithFlags";
        synchronize_stream(StreamHandle) -> Status = cuda "cuStreamSynchronize" hip "hipStreamSynchronize";
        create_event(*mut EventHandle, c_uint) -> Status = cuda "cuEventCreate" hip "hipEventCreateWithFlags";
        record_event(EventHandle, StreamHandle) -> Status = cuda "cuEventRecord" hip "hipEventRecord";
        synchronize_event(EventHandle) -> Status = cuda "cuEventSynchronize" hip "hipEventSynchronize";
        destroy_event(EventHandle) -> Status = cuda "cuEventDestroy_v2" hip "hipEventDestroy";

        load_module(*mut Module, *const c_void) -> Status = cuda "cuModuleLoadData" hip "hipModuleLoadData";
        kernel(*mut Kernel, Module, *const c_char) -> Status = cuda "cuModuleGetFunction" hip "hipModuleGetFunction";
        // After the kernel: the blocks and their threads in three dimensions, and their dynamic shared memory.
        launch(
            Kernel, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, StreamHandle, *mut *mut c_void, *mut *mut c_void
        ) -> Status = cuda "cuLaunchKernel" hip "hipModuleLaunchKernel";
        launch_cooperative(
            Kernel, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, StreamHandle, *mut *mut c_void
        ) -> Status = cuda "cuLaunchCooperativeKernel" hip "hipModuleLaunchCooperativeKernel";
    }
}

/// The number of a device's property, which differs between the vendors.
type Attribute = c_int;

/// The numbers of the properties that both vendors have.
pub(super) struct Attributes {
    pub multiprocessors: Attribute,
    pub max_shared_bytes: Attribute,
    pub is_cooperative: Attribute,
    pub kilohertz: Attribute,
}

/// What one vendor's driver does in its own way. A `device` is what [`Functions::device`] gave.
pub(super) trait Platform: Send + Sync {
    fn attributes(&self) -> Attributes;

    /// For pinned memory that kernels can write and the host can then read.
    fn pinned_flags(&self) -> c_uint;

    /// Major and minor, from what [`Functions::driver_version`] gave.
    fn split_version(&self, version: c_int) -> (c_int, c_int);

    /// As the compiler names it, such as `sm_90` or `gfx942`.
    fn architecture(&self, functions: &Functions, device: c_int) -> Result<String, Status>;

    /// The context that other libraries on the device share. It is never released.
    fn context(&self, device: c_int) -> Result<Context, Status>;

    /// Makes the `calls` in the `context`, and then restores the thread's own.
    fn in_context(&self, context: Context, calls: &mut dyn FnMut() -> Status) -> Status;

    /// Lets a `kernel` of the current context use more than the default of dynamic shared memory.
    fn allow_shared_bytes(&self, kernel: Kernel, bytes: usize) -> Status;

    /// The number of the GPU whose memory has this `address`, if it can be told.
    fn holder_of(&self, address: Address) -> Option<usize>;

    fn status_name(&self, status: Status) -> Option<String>;
}

/// One vendor's driver, loaded and started.
pub(super) struct Driver {
    pub vendor: Vendor,
    pub functions: Functions,
    pub platform: Box<dyn Platform>,
}

impl Driver {
    pub(super) fn start(vendor: Vendor) -> Result<Self> {
        let (found, needs) = match vendor {
            Vendor::Nvidia => {
                (cuda::find(), "an NVIDIA driver, and none is installed; install one")
            }
            Vendor::Amd => (
                hip::find(),
                "AMD's ROCm 6 or 7 on Linux, and its libamdhip64 was not found; install it, set ROCM_PATH to it",
            ),
        };
        let driver = found.and_then(|(library, platform)| {
            Some(Self { vendor, functions: Functions::of(library, vendor)?, platform })
        });
        let name = vendor.device_name();
        let driver = driver.ok_or_else(|| {
            error!(Device, "device \"{name}\" needs {needs}, or use device \"cpu\"")
        })?;
        // SAFETY: the flags must be 0.
        unsafe { (driver.functions.init)(0) }.check().map_err(|status| driver.explain(status))?;
        Ok(driver)
    }

    pub(super) fn device_count(&self) -> Result<usize> {
        // SAFETY: the pointer is to an integer.
        let count = result_of(|count| unsafe { (self.functions.device_count)(count) });
        count.map(|count| count as usize).map_err(|status| self.explain(status))
    }

    /// An error that says what to do.
    pub(super) fn explain(&self, status: Status) -> Error {
        let is_nvidia = self.vendor == Vendor::Nvidia;
        let advice = match status.0 {
            OUT_OF_MEMORY => {
                "the GPU has too little free memory; free some, lower max_bin, train on less data, or \
                 use device \"cpu\""
            }
            NO_DEVICE if is_nvidia => {
                "this process sees no GPU; check CUDA_VISIBLE_DEVICES, or use device \"cpu\""
            }
            NO_DEVICE => {
                "this process sees no GPU; check HIP_VISIBLE_DEVICES and your access to /dev/kfd, or use \
                 device \"cpu\""
            }
            NOT_INITIALIZED => {
                "the GPU's driver cannot start; if this process was forked after using it, start processes \
                 with the \"spawn\" method"
            }
            INVALID_IMAGE | NO_BINARY_FOR_GPU if is_nvidia => {
                "the driver rejects what NVRTC compiled; install an NVRTC of the CUDA version that \
                 nvidia-smi shows, or update the driver"
            }
            _ => "the GPU failed; device \"cpu\" gives the same results",
        };
        let name = self.platform.status_name(status);
        error!(Device, "{advice} ({})", name.unwrap_or_else(|| format!("error {}", status.0)))
    }
}

/// The text in a buffer that a driver has filled, up to its first NUL.
pub(super) fn text_of(buffer: &[u8]) -> String {
    std::ffi::CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().into()
}
