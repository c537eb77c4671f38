//! What is particular to AMD's driver. `scripts/check-hip` compares it with the real headers.

use std::env;
use std::ffi::{CStr, c_char, c_int, c_uint};
use std::path::PathBuf;

use boskage_train::Vendor;

use super::binding::hip_constants;
use super::{
    Address, Attribute, Attributes, Context, Functions, Kernel, Library, Platform, Status,
    functions, load, result_of, text_of,
};

hip_constants! {
    MULTIPROCESSORS: Attribute = 63 as "hipDeviceAttributeMultiprocessorCount";
    MAX_SHARED_BYTES: Attribute = 74 as "hipDeviceAttributeMaxSharedMemoryPerBlock";
    IS_COOPERATIVE: Attribute = 10 as "hipDeviceAttributeCooperativeLaunch";
    KILOHERTZ: Attribute = 5 as "hipDeviceAttributeClockRate";
    MAPPED_AND_COHERENT: c_uint = 0x4000_0002 as "(hipHostMallocMapped | hipHostMallocCoherent)";
    PROPERTIES_BYTES: usize = 1472 as "sizeof(hipDeviceProp_tR0600)";
    ARCHITECTURE_OFFSET: usize = 1160 as "offsetof(hipDeviceProp_tR0600, gcnArchName)";
}

/// Only the architecture's name is read from it, which no attribute gives.
#[repr(C, align(8))]
pub(super) struct Properties([u8; PROPERTIES_BYTES]);

functions! {
    pub(super) struct Hip {
        current_device(*mut c_int) -> Status = hip "hipGetDevice";
        set_device(c_int) -> Status = hip "hipSetDevice";
        properties(*mut Properties, c_int) -> Status = hip "hipGetDevicePropertiesR0600";
        error_name(Status) -> *const c_char = hip "hipGetErrorName";
    }
}

/// Where ROCm's libraries may be, in order of preference. The empty path stands for the system's library path.
pub(crate) fn rocm_folders() -> impl Iterator<Item = PathBuf> {
    let chosen = env::var_os("ROCM_PATH").map(|root| PathBuf::from(root).join("lib"));
    chosen.into_iter().chain([PathBuf::new(), "/opt/rocm/lib".into()])
}

pub(super) fn find() -> Option<(Library, Box<dyn Platform>)> {
    let names = ["libamdhip64.so.7", "libamdhip64.so.6"];
    let mut paths = rocm_folders().flat_map(|folder| names.map(|name| folder.join(name)));
    let library = paths.find_map(|path| load(&path))?;
    Some((library, Box::new(Hip::of(library, Vendor::Amd)?)))
}

impl Platform for Hip {
    fn attributes(&self) -> Attributes {
        Attributes {
            multiprocessors: MULTIPROCESSORS,
            max_shared_bytes: MAX_SHARED_BYTES,
            is_cooperative: IS_COOPERATIVE,
            kilohertz: KILOHERTZ,
        }
    }

    fn pinned_flags(&self) -> c_uint {
        MAPPED_AND_COHERENT
    }

    fn split_version(&self, version: c_int) -> (c_int, c_int) {
        (version / 10_000_000, version / 100_000 % 100)
    }

    fn architecture(&self, _: &Functions, device: c_int) -> Result<String, Status> {
        let mut properties = Box::new(Properties([0; PROPERTIES_BYTES]));
        // SAFETY: the function's name fixes the size of what it writes.
        unsafe { (self.properties)(&raw mut *properties, device) }.check()?;
        Ok(text_of(&properties.0[ARCHITECTURE_OFFSET..]))
    }

    /// HIP has a current device in place of a context.
    fn context(&self, device: c_int) -> Result<Context, Status> {
        Ok(Context(device as usize))
    }

    fn in_context(&self, Context(device): Context, calls: &mut dyn FnMut() -> Status) -> Status {
        // SAFETY: the driver checks the devices' numbers.
        let outcome = unsafe {
            result_of(|own| (self.current_device)(own)).and_then(|own| {
                (self.set_device)(device as c_int).check()?;
                let status = calls();
                let _ = (self.set_device)(own);
                Ok(status)
            })
        };
        outcome.unwrap_or_else(|failure| failure)
    }

    /// A kernel may use all of it without asking.
    fn allow_shared_bytes(&self, _: Kernel, _: usize) -> Status {
        Status::SUCCESS
    }

    /// Other libraries' arrays are taken only on NVIDIA's GPUs.
    fn holder_of(&self, _: Address) -> Option<usize> {
        None
    }

    fn status_name(&self, status: Status) -> Option<String> {
        // SAFETY: it gives a static C string, even for an unknown status.
        Some(unsafe { CStr::from_ptr((self.error_name)(status)) }.to_string_lossy().into())
    }
}
