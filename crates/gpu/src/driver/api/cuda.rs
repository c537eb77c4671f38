//! What is particular to NVIDIA's driver.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::path::Path;
use std::ptr::null_mut;

use boskage_train::Vendor;

use super::{
    Address, Attribute, Attributes, Context, Functions, Kernel, Library, Platform, Status,
    functions, load, result_of,
};

const CAPABILITY_MAJOR: Attribute = 75;
const CAPABILITY_MINOR: Attribute = 76;
/// An attribute of a kernel.
const MAX_DYNAMIC_SHARED_BYTES: c_int = 8;
/// An attribute of a pointer.
const DEVICE_NUMBER: c_int = 9;
const MAPPED: c_uint = 2;

functions! {
    struct Cuda {
        primary_context(*mut Context, c_int) -> Status = cuda "cuDevicePrimaryCtxRetain";
        push_context(Context) -> Status = cuda "cuCtxPushCurrent_v2";
        pop_context(*mut Context) -> Status = cuda "cuCtxPopCurrent_v2";
        set_kernel_attribute(Kernel, c_int, c_int) -> Status = cuda "cuFuncSetAttribute";
        pointer_attribute(*mut c_int, c_int, Address) -> Status = cuda "cuPointerGetAttribute";
        error_name(Status, *mut *const c_char) -> Status = cuda "cuGetErrorName";
    }
}

pub(super) fn find() -> Option<(Library, Box<dyn Platform>)> {
    let library = load(Path::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" }))?;
    Some((library, Box::new(Cuda::of(library, Vendor::Nvidia)?)))
}

impl Platform for Cuda {
    fn attributes(&self) -> Attributes {
        Attributes { multiprocessors: 16, max_shared_bytes: 97, is_cooperative: 95, kilohertz: 13 }
    }

    fn pinned_flags(&self) -> c_uint {
        MAPPED
    }

    fn split_version(&self, version: c_int) -> (c_int, c_int) {
        (version / 1000, version % 1000 / 10)
    }

    fn architecture(&self, functions: &Functions, device: c_int) -> Result<String, Status> {
        // SAFETY: the pointer is to an integer.
        let attribute =
            |name| result_of(|value| unsafe { (functions.attribute)(value, name, device) });
        Ok(format!("sm_{}{}", attribute(CAPABILITY_MAJOR)?, attribute(CAPABILITY_MINOR)?))
    }

    fn context(&self, device: c_int) -> Result<Context, Status> {
        // SAFETY: the pointer is to a handle.
        result_of(|context| unsafe { (self.primary_context)(context, device) })
    }

    fn in_context(&self, context: Context, calls: &mut dyn FnMut() -> Status) -> Status {
        // SAFETY: the context lives as long as the process.
        if let Err(failure) = unsafe { (self.push_context)(context) }.check() {
            return failure;
        }
        let status = calls();
        // SAFETY: this pops what was pushed above; the driver accepts null for its result.
        let _ = unsafe { (self.pop_context)(null_mut()) };
        status
    }

    fn allow_shared_bytes(&self, kernel: Kernel, bytes: usize) -> Status {
        // SAFETY: modules are never unloaded.
        unsafe { (self.set_kernel_attribute)(kernel, MAX_DYNAMIC_SHARED_BYTES, bytes as c_int) }
    }

    fn holder_of(&self, address: Address) -> Option<usize> {
        // SAFETY: the attribute is an `int`, and any address may be asked about.
        let number =
            result_of(|number| unsafe { (self.pointer_attribute)(number, DEVICE_NUMBER, address) });
        number.ok().map(|number| number as usize)
    }

    fn status_name(&self, status: Status) -> Option<String> {
        // SAFETY: on success, the driver has pointed to a static C string.
        unsafe {
            let name = result_of(|name| (self.error_name)(status, name)).ok()?;
            Some(CStr::from_ptr(name).to_string_lossy().into())
        }
    }
}
