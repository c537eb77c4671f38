//! Data from any library that speaks the Arrow PyCapsule interface.

use std::collections::HashSet;

use arrow_array::ffi::{FFI_ArrowArray, from_ffi_and_data_type};
use arrow_array::{ArrayRef, make_array, new_null_array};
use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{ArrowError, DataType, Field};
use boskage_read::arrow::BinaryType;
use pyo3::prelude::*;

use crate::arrow_stream::read_stream;
use crate::errors::{raise, to_python};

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

/// A column's name and type, and its chunks.
pub(crate) type Chunked = (Field, Vec<ArrayRef>);

fn field_of(schema: &FFI_ArrowSchema) -> Result<Field, ArrowError> {
    let name = schema.name().unwrap_or_default();
    match (schema.format(), schema.dictionary()) {
        // Arrow has no 128-bit integers, so Polars has formats of its own for them.
        ("_pli128", _) => Ok(BinaryType::Int128.field(name)),
        ("_plu128", _) => Ok(BinaryType::UInt128.field(name)),
        // The extension type of a dictionary's values would be lost.
        (_, Some(values)) => Ok(Field::try_from(schema)?.with_metadata(values.metadata()?)),
        _ => Field::try_from(schema),
    }
}

pub(crate) fn column(source: &Bound<'_, PyAny>) -> PyResult<Chunked> {
    let (schema, arrays) = read_stream(source)?;
    let field = field_of(&schema).map_err(unreadable)?;
    let chunks = arrays.into_iter().map(|array| import(array, field.data_type()));
    let chunks = chunks.collect::<PyResult<_>>()?;
    Ok((field, chunks))
}

/// A frame's columns. If it has all the `wanted` ones, the others are passed over.
pub(crate) fn frame(
    source: &Bound<'_, PyAny>,
    wanted: Option<HashSet<String>>,
) -> PyResult<Vec<Chunked>> {
    let (schema, batches) = read_stream(source)?;
    if schema.format() != "+s" {
        raise!(Data, "a table is needed, but this is a single row or column; make a frame of it");
    }
    let fields =
        Vec::from_iter(schema.children().map(|field| (field.name().unwrap_or_default(), field)));
    if batches.iter().any(|batch| batch.num_children() != fields.len() || has_null_rows(batch)) {
        raise!(Data, "a batch of the Arrow stream lacks columns, or has whole rows that are null");
    }
    let wanted = wanted
        .filter(|names| fields.iter().filter(|it| names.contains(it.0)).count() >= names.len());
    let mut columns = Vec::new();
    for (at, &(name, schema)) in fields.iter().enumerate() {
        if wanted.as_ref().is_none_or(|names| names.contains(name)) {
            let Ok(field) = field_of(schema) else {
                raise!(
                    Data,
                    "column {name:?}: its Arrow type {:?} cannot be read; cast it",
                    schema.format()
                );
            };
            let chunk = |batch: &FFI_ArrowArray| {
                // SAFETY: the batch starts with a `Header` and has this child, which is moved out
                // once, as the interface allows when the parent is released next.
                let child = unsafe {
                    let header = &*std::ptr::from_ref(batch).cast::<Header>();
                    FFI_ArrowArray::from_raw(*header.children.add(at))
                };
                import(child, field.data_type())
                    .map(|array| array.slice(batch.offset(), batch.len()))
            };
            let chunks = batches.iter().map(chunk).collect::<PyResult<_>>()?;
            columns.push((field, chunks));
        }
    }
    Ok(columns)
}

/// A producer may leave them uncounted.
fn has_null_rows(batch: &FFI_ArrowArray) -> bool {
    if let Some(count) = batch.null_count_opt() {
        return count > 0;
    }
    let validity = if batch.num_buffers() > 0 { batch.buffer(0) } else { std::ptr::null() };
    // SAFETY: a struct's one buffer is null, or has a bit for each row and for those before its offset.
    let is_null = |row: usize| unsafe { *validity.add(row / 8) } >> (row % 8) & 1 == 0;
    !validity.is_null() && (batch.offset()..batch.offset() + batch.len()).any(is_null)
}

fn import(array: FFI_ArrowArray, data_type: &DataType) -> PyResult<ArrayRef> {
    // Polars gives this type a buffer, which the arrow crate refuses.
    if *data_type == DataType::Null {
        return Ok(new_null_array(data_type, array.len()));
    }
    // SAFETY: the array's stream declared this type for it.
    unsafe { from_ffi_and_data_type(array, data_type.clone()) }.map(make_array).map_err(unreadable)
}
