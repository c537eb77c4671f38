//! Arrays that another library keeps on a GPU.

use std::sync::Arc;

use boskage::bindings::ForeignMatrix;
use boskage_data::DeviceLayout;
use pyo3::prelude::*;

use crate::arrays;
use crate::errors::OrRaise;

/// A matrix as `owner.__cuda_array_interface__` describes it.
#[derive(FromPyObject)]
pub(crate) struct DeviceArray<'py> {
    owner: Bound<'py, PyAny>,
    address: u64,
    /// NumPy's `kind` and `itemsize`.
    dtype: (char, usize),
    shape: (usize, usize),
    /// In bytes.
    strides: (i64, i64),
}

impl DeviceArray<'_> {
    pub(crate) fn into_matrix(self) -> PyResult<ForeignMatrix> {
        let Self { owner, address, dtype, shape, strides } = self;
        let dtype = arrays::dtype(dtype.0, dtype.1)?;
        let ((rows, columns), (row_stride, column_stride)) = (shape, strides);
        let layout =
            DeviceLayout { device: 0, address, dtype, rows, columns, row_stride, column_stride };
        let (py, owner) = (owner.py(), Arc::new(owner.unbind()));
        // SAFETY: the interface guarantees the layout while its owner lives. The documentation
        // requires the caller not to write to the array in the meantime.
        py.detach(|| unsafe { ForeignMatrix::new(layout, owner) }).or_raise()
    }
}
