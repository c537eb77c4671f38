//! Reads columns and tables from any library that offers the Arrow PyCapsule interface.

use std::collections::HashSet;
use std::ffi::c_void;

use arrow_array::ffi::{FFI_ArrowArray, from_ffi_and_data_type};
use arrow_array::{ArrayRef, make_array, new_null_array};
use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{ArrowError, DataType, Field};
use boskage_read::arrow::BinaryType;
use boskage_runtime::error;
use pyo3::prelude::*;

use crate::arrow_stream::read_stream;
use crate::errors::{raise, to_python};

/// The format string of a struct, which is how the C interface describes a record batch.
const STRUCT_FORMAT: &str = "+s";

/// A column's name and type, and its chunks.
pub(crate) type ChunkedColumn = (Field, Vec<ArrayRef>);

pub(crate) fn read_column(source: &Bound<'_, PyAny>) -> PyResult<ChunkedColumn> {
    let (schema, arrays) = read_stream(source)?;
    let field = to_field(&schema).map_err(unreadable)?;
    let chunks = arrays.into_iter().map(|array| import(array, field.data_type()));
    let chunks = chunks.collect::<PyResult<_>>()?;
    Ok((field, chunks))
}

/// The columns of a table. If it has all the `wanted` ones, the others are ignored.
pub(crate) fn read_table(
    source: &Bound<'_, PyAny>,
    wanted: Option<HashSet<String>>,
) -> PyResult<Vec<ChunkedColumn>> {
    let (schema, batches) = read_stream(source)?;
    if schema.format() != STRUCT_FORMAT {
        raise!(Data, "a table is needed, but this is a single row or column; make a frame of it");
    }
    let names = Vec::from_iter(schema.children().map(|child| child.name().unwrap_or_default()));
    if batches.iter().any(|batch| batch.num_children() != names.len() || has_null_rows(batch)) {
        raise!(Data, "a batch of the Arrow stream lacks columns, or has whole rows that are null");
    }
    let wanted = wanted.filter(|wanted| {
        names.iter().filter(|&&name| wanted.contains(name)).count() >= wanted.len()
    });

    let mut columns = Vec::new();
    for (position, (name, child_schema)) in names.into_iter().zip(schema.children()).enumerate() {
        if wanted.as_ref().is_some_and(|wanted| !wanted.contains(name)) {
            continue;
        }
        let Ok(field) = to_field(child_schema) else {
            let format = child_schema.format();
            let error = error!(Data, "its Arrow type {format:?} cannot be read; cast it");
            return Err(to_python(error.in_column(name)));
        };
        let mut chunks = Vec::new();
        for batch in &batches {
            // SAFETY: every batch has this child, as was checked above. Each position is taken once,
            // and the batches are only dropped afterwards.
            let child = unsafe { take_child(batch, position) };
            chunks.push(import(child, field.data_type())?.slice(batch.offset(), batch.len()));
        }
        columns.push((field, chunks));
    }
    Ok(columns)
}

/// Moves a child out of `batch`. The `arrow` crate only lends children, so this reads the C struct.
///
/// # Safety
///
/// The child must exist and not have been taken, and `batch` must be released without using it.
unsafe fn take_child(batch: &FFI_ArrowArray, position: usize) -> FFI_ArrowArray {
    /// The first fields of `struct ArrowArray`.
    #[repr(C)]
    struct Header {
        counts: [i64; 5],
        buffers: *const *const c_void,
        children: *const *mut FFI_ArrowArray,
    }
    // SAFETY: an `FFI_ArrowArray` starts with a `Header`, and the interface allows moving a child.
    unsafe {
        let header = &*std::ptr::from_ref(batch).cast::<Header>();
        FFI_ArrowArray::from_raw(*header.children.add(position))
    }
}

fn to_field(schema: &FFI_ArrowSchema) -> Result<Field, ArrowError> {
    let name = schema.name().unwrap_or_default();
    match (schema.format(), schema.dictionary()) {
        // Arrow has no 128-bit integers, so Polars has formats of its own for them.
        ("_pli128", _) => Ok(BinaryType::Int128.field(name)),
        ("_plu128", _) => Ok(BinaryType::UInt128.field(name)),
        // The plain conversion would lose the extension type of a dictionary's values.
        (_, Some(values)) => Ok(Field::try_from(schema)?.with_metadata(values.metadata()?)),
        _ => Field::try_from(schema),
    }
}

fn has_null_rows(batch: &FFI_ArrowArray) -> bool {
    if let Some(count) = batch.null_count_opt() {
        return count > 0;
    }
    // The producer has not counted them.
    let validity = if batch.num_buffers() > 0 { batch.buffer(0) } else { std::ptr::null() };
    // SAFETY: a struct's one buffer is null, or has a bit for each row and for those before its offset.
    let is_null = |row: usize| unsafe { *validity.add(row / 8) } >> (row % 8) & 1 == 0;
    !validity.is_null() && (batch.offset()..batch.offset() + batch.len()).any(is_null)
}

fn import(array: FFI_ArrowArray, data_type: &DataType) -> PyResult<ArrayRef> {
    // Polars gives this type a buffer, which the `arrow` crate refuses.
    if *data_type == DataType::Null {
        return Ok(new_null_array(data_type, array.len()));
    }
    // SAFETY: the array's stream declared this type for it.
    unsafe { from_ffi_and_data_type(array, data_type.clone()) }.map(make_array).map_err(unreadable)
}

fn unreadable(cause: ArrowError) -> PyErr {
    to_python(error!(Data, "the Arrow data cannot be read: {cause}"))
}
