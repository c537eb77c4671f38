//! What crosses between C and Rust: pointers coming in, and failures going out.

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

/// The result of `call`, or else `failure`, with the cause kept. No panic unwinds into C.
pub(crate) fn guard<T>(failure: T, call: impl FnOnce() -> Result<T>) -> T {
    let message = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(result)) => return result,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "Boskage has a fault of its own; standard error has the details".to_owned(),
    };
    LAST_ERROR.set(CString::new(message.replace('\0', "\\0")).unwrap_or_default());
    failure
}

pub(crate) fn misuse(message: String) -> Error {
    Error::new(ErrorKind::Parameter, message)
}

/// # Safety
///
/// `first` is null, or points to `length` items that nothing changes during `'a`.
pub(crate) unsafe fn items<'a, T>(name: &str, first: *const T, length: usize) -> Result<&'a [T]> {
    match length {
        0 => Ok(&[]),
        _ if first.is_null() => Err(misuse(format!("{name} is NULL"))),
        _ if length > isize::MAX as usize / size_of::<T>() => {
            Err(misuse(format!("{name} cannot have {length} items")))
        }
        // SAFETY: the caller vouches for all but what was just checked.
        _ => Ok(unsafe { std::slice::from_raw_parts(first, length) }),
    }
}

/// # Safety
///
/// `first` is null, or points to text that ends with a zero byte and lasts for `'a`.
pub(crate) unsafe fn text<'a>(name: &str, first: *const c_char) -> Result<&'a str> {
    if first.is_null() {
        return Err(misuse(format!("{name} is NULL")));
    }
    // SAFETY: the caller vouches for it.
    let bytes = unsafe { CStr::from_ptr(first) };
    bytes.to_str().map_err(|_| misuse(format!("{name} is {bytes:?}, which is not UTF-8")))
}

/// # Safety
///
/// `out` is null, or has room for `room` numbers.
pub(crate) unsafe fn deliver(values: &[f64], out: *mut f64, room: usize) -> Result<()> {
    if values.len() > room || (out.is_null() && !values.is_empty()) {
        let room = if out.is_null() { 0 } else { room };
        return Err(misuse(format!(
            "out has room for {room} numbers, but {} are due",
            values.len()
        )));
    }
    // SAFETY: there is room, and `values` is memory of our own.
    unsafe { out.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
    Ok(())
}
