//! The boundary between C and Rust: checks on the pointers that come in, and errors that go out.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use boskage::{Error, ErrorKind, Result};

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

pub(crate) fn last_error() -> *const c_char {
    LAST_ERROR.with_borrow(|message| message.as_ptr())
}

/// The result of `call`. On an error or a panic, it stores the message for [`last_error`] and
/// returns `failure`, so no panic unwinds into C.
pub(crate) fn catch_errors<T>(failure: T, call: impl FnOnce() -> Result<T>) -> T {
    let message = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(result)) => return result,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "Boskage hit an internal error; standard error has the details".to_owned(),
    };
    LAST_ERROR.set(CString::new(message.replace('\0', "\\0")).unwrap_or_default());
    failure
}

pub(crate) fn invalid_argument(message: String) -> Error {
    Error::new(ErrorKind::Parameter, message)
}

/// # Safety
///
/// `first` is null, or points to `length` items that nothing changes during `'a`.
pub(crate) unsafe fn slice_from_c<'a, T>(
    name: &str,
    first: *const T,
    length: usize,
) -> Result<&'a [T]> {
    match length {
        0 => Ok(&[]),
        _ if first.is_null() => Err(invalid_argument(format!("{name} is NULL"))),
        _ if length > isize::MAX as usize / size_of::<T>() => {
            Err(invalid_argument(format!("{name} cannot have {length} items")))
        }
        // SAFETY: the caller vouches for all but what was just checked.
        _ => Ok(unsafe { std::slice::from_raw_parts(first, length) }),
    }
}

/// # Safety
///
/// `first` is null, or points to text that ends with a zero byte and lasts for `'a`.
pub(crate) unsafe fn str_from_c<'a>(name: &str, first: *const c_char) -> Result<&'a str> {
    if first.is_null() {
        return Err(invalid_argument(format!("{name} is NULL")));
    }
    // SAFETY: the caller vouches for it.
    let bytes = unsafe { CStr::from_ptr(first) };
    bytes.to_str().map_err(|_| invalid_argument(format!("{name} is {bytes:?}, which is not UTF-8")))
}

/// # Safety
///
/// `out` is null, or has room for `capacity` numbers.
pub(crate) unsafe fn copy_to_c(values: &[f64], out: *mut f64, capacity: usize) -> Result<()> {
    if values.len() > capacity || (out.is_null() && !values.is_empty()) {
        let capacity = if out.is_null() { 0 } else { capacity };
        return Err(invalid_argument(format!(
            "out has room for {capacity} numbers, but {} are needed",
            values.len()
        )));
    }
    // SAFETY: there is room, and `values` is memory of our own.
    unsafe { out.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
    Ok(())
}
