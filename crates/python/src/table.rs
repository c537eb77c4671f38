//! Builds tables from Python's containers. Arrays of numbers are borrowed and not copied.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::Array as _;
use boskage::{Column, ColumnKey, Table};
use boskage_data::{CompressedMatrix, Major};
use numpy::PyUntypedArray;
use pyo3::prelude::*;

use crate::column::PyColumn;
use crate::device_array::DeviceArray;
use crate::errors::OrRaise;
use crate::signals::abandonable;
use crate::{arrays, arrow};

#[pyclass(name = "Table", module = "boskage._native", frozen)]
pub(crate) struct PyTable(pub Table<'static>);

#[derive(FromPyObject)]
enum PyColumnKey {
    Name(String),
    Position(usize),
}

#[pymethods]
impl PyTable {
    #[staticmethod]
    fn from_matrix(values: &Bound<'_, PyUntypedArray>) -> PyResult<Self> {
        Table::from_columns(arrays::matrix(values)?.columns().map(Column::from))
            .or_raise()
            .map(Self)
    }

    #[staticmethod]
    fn from_columns(columns: Vec<Bound<'_, PyColumn>>) -> PyResult<Self> {
        Table::from_columns(columns.iter().map(|column| column.get().0.clone()))
            .or_raise()
            .map(Self)
    }

    /// From the arrays of a CSR matrix (`by_rows`) or a CSC matrix. `line_length` is the number of
    /// columns of the former, or of rows of the latter.
    #[staticmethod]
    #[pyo3(signature = (offsets, indices, values, line_length, *, by_rows))]
    fn from_compressed(
        offsets: &Bound<'_, PyUntypedArray>,
        indices: &Bound<'_, PyUntypedArray>,
        values: &Bound<'_, PyUntypedArray>,
        line_length: usize,
        by_rows: bool,
    ) -> PyResult<Self> {
        let matrix = CompressedMatrix {
            major: if by_rows { Major::Rows } else { Major::Columns },
            line_length,
            offsets: arrays::vector(offsets)?,
            indices: arrays::vector(indices)?,
            values: arrays::vector(values)?,
        };
        abandonable(values.py(), matrix.values.len(), || Table::from_compressed(matrix)).map(Self)
    }

    #[staticmethod]
    fn from_device(array: DeviceArray<'_>) -> PyResult<Self> {
        Table::from_device(Arc::new(array.into_matrix()?)).or_raise().map(Self)
    }

    #[staticmethod]
    fn from_arrow(source: &Bound<'_, PyAny>, wanted: Option<HashSet<String>>) -> PyResult<Self> {
        let columns = arrow::read_table(source, wanted)?;
        let cells = columns.iter().flat_map(|(_, chunks)| chunks).map(|chunk| chunk.len()).sum();
        let convert = move || boskage_read::arrow::table_of_columns(&columns);
        abandonable(source.py(), cells, convert).map(Self)
    }

    fn with_names(&self, names: Vec<String>) -> PyResult<Self> {
        self.0.clone().with_names(names).or_raise().map(Self)
    }

    fn with_categorical(&self, py: Python<'_>, columns: Vec<PyColumnKey>) -> PyResult<Self> {
        let (table, cells) = (self.0.clone(), self.0.rows() * columns.len());
        let keys = columns.into_iter().map(|key| match key {
            PyColumnKey::Name(name) => ColumnKey::Name(name),
            PyColumnKey::Position(position) => ColumnKey::Position(position),
        });
        abandonable(py, cells, || table.with_categorical(keys)).map(Self)
    }

    fn columns(&self) -> Vec<PyColumn> {
        (0..self.0.columns()).map(|position| PyColumn(self.0.column(position))).collect()
    }

    fn names(&self) -> Option<&[String]> {
        self.0.names()
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.0.rows(), self.0.columns())
    }
}
