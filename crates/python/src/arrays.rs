//! Views of NumPy arrays, which keep them alive and never copy them.

use std::sync::Arc;

use boskage_data::{Array, Dtype, Matrix};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::errors::raise;

/// From NumPy's letter for a kind of number, and its size in bytes.
pub(crate) fn dtype(kind: char, size: usize) -> PyResult<Dtype> {
    Ok(match (kind, size) {
        ('b', 1) => Dtype::Bool,
        ('u', 1) => Dtype::U8,
        ('u', 2) => Dtype::U16,
        ('u', 4) => Dtype::U32,
        ('u', 8) => Dtype::U64,
        ('i', 1) => Dtype::I8,
        ('i', 2) => Dtype::I16,
        ('i', 4) => Dtype::I32,
        ('i', 8) => Dtype::I64,
        ('f', 4) => Dtype::F32,
        ('f', 8) => Dtype::F64,
        _ => raise!(
            Data,
            "numbers of type {kind}{size} are not supported; convert them to float32 or float64"
        ),
    })
}

/// The first column of an array with this many dimensions.
fn first_column(array: &Bound<'_, PyUntypedArray>, dimensions: usize) -> PyResult<Array<'static>> {
    let descriptor = array.dtype();
    if array.ndim() != dimensions || descriptor.is_native_byteorder() == Some(false) {
        raise!(Data, "a {dimensions}-dimensional array in the machine's byte order is needed");
    }
    let dtype = dtype(descriptor.kind().into(), descriptor.itemsize())?;
    let owner = Arc::new(array.clone().unbind());
    // SAFETY: NumPy vouches for its pointer, shape and strides while the array lives, and `owner`
    // holds it. That it is not written to meanwhile is the documented duty of the caller.
    Ok(unsafe { Array::from_raw(data(array), array.shape()[0], array.strides()[0], dtype, owner) })
}

/// The address of the first element.
pub(crate) fn data(array: &Bound<'_, PyUntypedArray>) -> *const u8 {
    // SAFETY: the object is an array, and is alive.
    unsafe { (*numpy::npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.cast() }
}

pub(crate) fn vector(array: &Bound<'_, PyUntypedArray>) -> PyResult<Array<'static>> {
    first_column(array, 1)
}

pub(crate) fn matrix(array: &Bound<'_, PyUntypedArray>) -> PyResult<Matrix<'static>> {
    let first = first_column(array, 2)?;
    // SAFETY: as in `first_column`.
    Ok(unsafe { Matrix::from_raw(first, array.shape()[1], array.strides()[1]) })
}
