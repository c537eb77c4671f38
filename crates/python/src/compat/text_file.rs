//! Reads a LibSVM or CSV file of numbers into arrays.

use std::path::{Path, PathBuf};

use boskage::{Column, Result};
use boskage_data::{DecimalMark, Levels, Schema, UnknownCategory};
use boskage_read::file::{ColumnSelection, DataFile, Dialect};
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::files::file_size;
use crate::signals::abandonable;

#[derive(Default)]
struct Arrays {
    shape: (usize, usize),
    names: Option<Vec<String>>,
    /// Of a CSV file, column after column. Of a LibSVM file, those of its entries.
    values: Vec<f64>,
    /// The row and the column of each entry.
    coordinates: Option<(Vec<u32>, Vec<u32>)>,
    /// Only a LibSVM file tells which they are.
    labels: Option<Vec<f64>>,
    weights: Option<Vec<f64>>,
    query_ids: Option<Vec<f64>>,
}

/// Returns the fields of [`Arrays`], by their names.
#[pyfunction]
pub(crate) fn read_text_file(
    py: Python<'_>,
    path: PathBuf,
    has_header: bool,
) -> PyResult<Bound<'_, PyDict>> {
    let arrays = abandonable(py, file_size(&path), move || read(&path, has_header))?;
    let fields = PyDict::new(py);
    fields.set_item("shape", arrays.shape)?;
    fields.set_item("names", arrays.names)?;
    fields.set_item("values", arrays.values.into_pyarray(py))?;
    let coordinates =
        arrays.coordinates.map(|(rows, columns)| (rows.into_pyarray(py), columns.into_pyarray(py)));
    fields.set_item("coordinates", coordinates)?;
    for (name, numbers) in
        [("labels", arrays.labels), ("weights", arrays.weights), ("query_ids", arrays.query_ids)]
    {
        fields.set_item(name, numbers.map(|numbers| numbers.into_pyarray(py)))?;
    }
    Ok(fields)
}

fn read(path: &Path, has_header: bool) -> Result<Arrays> {
    let dialect = Dialect {
        header_line: has_header.then_some(1),
        has_no_header: !has_header,
        decimal_mark: Some(DecimalMark::Point),
        ..Dialect::default()
    };
    let file = DataFile::open(path, &dialect, |_| ())?;
    let (name, is_libsvm) = (file.name().to_owned(), file.is_libsvm());
    let selection = ColumnSelection {
        needs_labels: is_libsvm,
        needs_side_files: true,
        ..ColumnSelection::default()
    };
    let batch = file.read(&selection)?;
    let (table, locate) = (&batch.table, |error| batch.locations.locate(error).within(&name));
    let numbers =
        |column: Option<&Column<'_>>| column.map(Column::to_numbers).transpose().map_err(locate);
    let mut arrays = Arrays {
        shape: (table.rows(), table.columns()),
        names: table.names().map(<[String]>::to_vec),
        labels: numbers(batch.labels.first())?,
        weights: numbers(batch.weights.as_ref())?,
        query_ids: numbers(batch.groups.as_ref())?,
        ..Arrays::default()
    };
    if is_libsvm {
        let features =
            Schema::of(table, |_| Ok(Levels::default()))?.align(table, UnknownCategory::Missing)?;
        let (rows, columns) = arrays.coordinates.insert(Default::default());
        features.reader(0..table.columns()).entries(0..table.rows(), |row, column, value| {
            rows.push(row as u32);
            columns.push(column as u32);
            arrays.values.push(value);
        });
    } else {
        for position in 0..table.columns() {
            let values = table.column(position).to_numbers();
            arrays
                .values
                .extend(values.map_err(|error| locate(error.in_column(table.key(position))))?);
        }
    }
    Ok(arrays)
}
