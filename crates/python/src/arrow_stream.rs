//! Arrow's C stream interface. The arrow crate's own reader takes only streams of record batches,
//! and a column is a stream of plain arrays.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use boskage_runtime::{Result, bail};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::{OrRaise, raise};

type Getter<T> = unsafe extern "C" fn(*mut Stream, *mut T) -> i32;

/// `struct ArrowArrayStream`.
#[repr(C)]
struct Stream {
    get_schema: Option<Getter<FFI_ArrowSchema>>,
    get_next: Option<Getter<FFI_ArrowArray>>,
    get_last_error: Option<unsafe extern "C" fn(*mut Self) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

// SAFETY: the interface lets any thread call a stream, one call at a time.
unsafe impl Send for Stream {}

impl Stream {
    const RELEASED: Self = Self {
        get_schema: None,
        get_next: None,
        get_last_error: None,
        release: None,
        private_data: null_mut(),
    };

    /// Calls one of the stream's getters, which fills in the `empty` schema or array.
    fn get<T>(&mut self, getter: Option<Getter<T>>, mut empty: T) -> Result<T> {
        let Some(getter) = getter else { bail!(Data, "the Arrow stream lacks a callback") };
        // SAFETY: the stream is live, and the getter is its own.
        let status = unsafe { getter(self, &raw mut empty) };
        if status == 0 {
            return Ok(empty);
        }
        // SAFETY: after a failure, the stream returns null or a C string that lives until its next call.
        let cause = unsafe {
            let text = self.get_last_error.map(|get| get(self)).filter(|text| !text.is_null());
            text.map(|text| CStr::from_ptr(text).to_string_lossy().into_owned())
        };
        bail!(Data, "the Arrow stream failed: {}", cause.unwrap_or(format!("error {status}")))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: the stream is live, and is not used again.
            unsafe { release(self) }
        }
    }
}

/// The schema and the arrays of an object that has `__arrow_c_stream__`.
///
/// The stream is called and released without the GIL, because it may wait for threads that need it.
pub(crate) fn read_stream(
    source: &Bound<'_, PyAny>,
) -> PyResult<(FFI_ArrowSchema, Vec<FFI_ArrowArray>)> {
    // No schema is requested. Older releases of Polars need to be told so.
    let capsule = source
        .call_method1("__arrow_c_stream__", (source.py().None(),))?
        .cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast::<Stream>();
    // SAFETY: a capsule of this name holds a stream, which a consumer may move out.
    let mut stream = unsafe { pointer.replace(Stream::RELEASED) };
    if stream.release.is_none() {
        raise!(Data, "the Arrow stream has been read already");
    }
    let py = source.py();
    let outcome = read_all(py, &mut stream);
    py.detach(|| drop(stream));
    outcome
}

fn read_all(
    py: Python<'_>,
    stream: &mut Stream,
) -> PyResult<(FFI_ArrowSchema, Vec<FFI_ArrowArray>)> {
    let schema =
        py.detach(|| stream.get(stream.get_schema, FFI_ArrowSchema::empty())).or_raise()?;
    let mut arrays = Vec::new();
    loop {
        let array =
            py.detach(|| stream.get(stream.get_next, FFI_ArrowArray::empty())).or_raise()?;
        if array.is_released() {
            return Ok((schema, arrays));
        }
        arrays.push(array);
        py.check_signals()?;
    }
}
