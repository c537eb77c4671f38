//! The functions that threadpoolctl looks up in this library and calls through `ctypes`.
//! `boskage._threads` registers them.

use std::ffi::c_int;

#[unsafe(no_mangle)]
extern "C" fn boskage_thread_limit() -> c_int {
    boskage_runtime::thread_limit().try_into().unwrap_or(c_int::MAX)
}

#[unsafe(no_mangle)]
extern "C" fn boskage_set_thread_limit(threads: c_int) {
    boskage_runtime::set_thread_limit(threads.try_into().unwrap_or(0));
}
