//! Data from any library that speaks the Arrow PyCapsule interface.

use std::collections::HashSet;
use std::ffi::CStr;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::{ArrayRef, make_array, new_null_array};
use arrow_schema::{ArrowError, DataType};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::{raise, to_python};

/// `struct ArrowArrayStream` of the C stream interface. The arrow crate's own reader takes only
/// streams of record batches, and a column is a stream of plain arrays.
#[repr(C)]
struct Stream {
    get_schema: Option<unsafe extern "C" fn(*mut Self, *mut FFI_ArrowSchema) -> i32>,
    get_next: Option<unsafe extern "C" fn(*mut Self, *mut FFI_ArrowArray) -> i32>,
    get_last_error: Option<unsafe extern "C" fn(*mut Self) -> *const std::ffi::c_char>,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut std::ffi::c_void,
}

/// The start of `struct ArrowArray`, whose children the arrow crate lends but does not give up.
#[repr(C)]
struct Header {
    counts: [i64; 5],
    buffers: *const *const std::ffi::c_void,
    children: *const *mut FFI_ArrowArray,
}

fn unreadable(cause: ArrowError) -> PyErr {
    to_python(boskage_runtime::error!(Data, "the Arrow data cannot be read: {cause}"))
}

/// A column's type and chunks.
pub(crate) type Chunked = (DataType, Vec<ArrayRef>);

pub(crate) fn column(source: &Bound<'_, PyAny>) -> PyResult<Chunked> {
    let (schema, arrays) = read_stream(source)?;
    let data_type = DataType::try_from(&schema).map_err(unreadable)?;
    let chunks =
        arrays.into_iter().map(|array| import(array, &data_type)).collect::<PyResult<_>>()?;
    Ok((data_type, chunks))
}

/// A frame's columns with their names. If it has all the `wanted` ones, the others are passed over.
pub(crate) fn frame(
    source: &Bound<'_, PyAny>,
    wanted: Option<HashSet<String>>,
) -> PyResult<Vec<(String, Chunked)>> {
    let (schema, batches) = read_stream(source)?;
    if schema.format() != "+s" {
        raise!(Data, "a table is needed, but this is a single row or column; make a frame of it");
    }
    let fields =
        Vec::from_iter(schema.children().map(|field| (field.name().unwrap_or_default(), field)));
    if batches
        .iter()
        .any(|batch| batch.num_children() != fields.len() || batch.null_count_opt() > Some(0))
    {
        raise!(Data, "a batch of the Arrow stream lacks columns, or has whole rows that are null");
    }
    let wanted = wanted
        .filter(|names| fields.iter().filter(|it| names.contains(it.0)).count() >= names.len());
    let mut columns = Vec::new();
    for (at, &(name, field)) in fields.iter().enumerate() {
        if wanted.as_ref().is_none_or(|names| names.contains(name)) {
            let Ok(data_type) = DataType::try_from(field) else {
                raise!(
                    Data,
                    "column {name:?}: its Arrow type {:?} cannot be read; cast it",
                    field.format()
                );
            };
            let chunk = |batch: &FFI_ArrowArray| {
                // SAFETY: the batch starts with a `Header` and has this child, which is moved out
                // once, as the interface allows when the parent is released next.
                let child = unsafe {
                    let header = &*std::ptr::from_ref(batch).cast::<Header>();
                    FFI_ArrowArray::from_raw(*header.children.add(at))
                };
                import(child, &data_type).map(|array| array.slice(batch.offset(), batch.len()))
            };
            let chunks = batches.iter().map(chunk).collect::<PyResult<_>>()?;
            columns.push((name.to_owned(), (data_type, chunks)));
        }
    }
    Ok(columns)
}

fn import(array: FFI_ArrowArray, data_type: &DataType) -> PyResult<ArrayRef> {
    // Polars gives this type a buffer, which the arrow crate refuses.
    if *data_type == DataType::Null {
        return Ok(new_null_array(data_type, array.len()));
    }
    // SAFETY: the array's stream declared this type for it.
    unsafe { from_ffi_and_data_type(array, data_type.clone()) }.map(make_array).map_err(unreadable)
}

/// The schema and the arrays of an object that has `__arrow_c_stream__`.
fn read_stream(source: &Bound<'_, PyAny>) -> PyResult<(FFI_ArrowSchema, Vec<FFI_ArrowArray>)> {
    let capsule = source.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast::<Stream>().as_ptr();
    // SAFETY: a capsule of this name holds a stream, which it releases when it is dropped.
    let &Stream {
        get_schema: Some(get_schema),
        get_next: Some(get_next),
        get_last_error,
        release: Some(_),
        ..
    } = (unsafe { &*stream })
    else {
        raise!(Data, "the Arrow stream has been read already");
    };
    let check = |status: i32| {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: after a failure, the stream gives null or a C string that lasts until its next call.
        let cause = unsafe {
            let text = get_last_error.map(|get| get(stream)).filter(|text| !text.is_null());
            text.map(|text| CStr::from_ptr(text).to_string_lossy().into_owned())
        };
        raise!(
            Data,
            "the Arrow stream failed: {}",
            cause.unwrap_or_else(|| format!("error {status}"))
        )
    };

    let mut schema = FFI_ArrowSchema::empty();
    // SAFETY: the stream is live, and fills in the schema.
    check(unsafe { get_schema(stream, &raw mut schema) })?;
    let mut chunks = Vec::new();
    loop {
        let mut array = FFI_ArrowArray::empty();
        // SAFETY: the stream is live, and fills in the array.
        check(unsafe { get_next(stream, &raw mut array) })?;
        if array.is_released() {
            return Ok((schema, chunks));
        }
        chunks.push(array);
        source.py().check_signals()?;
    }
}
