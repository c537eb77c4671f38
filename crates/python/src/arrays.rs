//! Views of NumPy arrays. A view keeps its array alive, and never copies it.

use std::sync::Arc;

use boskage_data::{Array, Dtype, Matrix};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::errors::raise;

/// `kind` and `size` are NumPy's `dtype.kind` and `dtype.itemsize`.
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

/// The first column of `array`, which must have this many `dimensions`.
fn first_column(array: &Bound<'_, PyUntypedArray>, dimensions: usize) -> PyResult<Array<'static>> {
    let descriptor = array.dtype();
    if array.ndim() != dimensions || descriptor.is_native_byteorder() == Some(false) {
        raise!(Data, "a {dimensions}-dimensional array in the machine's byte order is needed");
    }
    let dtype = dtype(descriptor.kind().into(), descriptor.itemsize())?;
    let owner = Arc::new(array.clone().unbind());
    let (rows, stride) = (array.shape()[0], array.strides()[0]);
    // SAFETY: NumPy guarantees its pointer, shape and strides while the array lives, and `owner` keeps
    // it alive. The documentation requires the caller not to write to it in the meantime.
    Ok(unsafe { Array::from_raw(first_element(array), rows, stride, dtype, owner) })
}

pub(crate) fn first_element(array: &Bound<'_, PyUntypedArray>) -> *const u8 {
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
