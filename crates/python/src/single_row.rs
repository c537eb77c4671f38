//! Predicts for one row straight from the containers that services use, without building a table.
//!
//! This is only a shortcut. It returns `None` for anything unusual, including whatever would cause an
//! error or a warning, and the caller then goes through a table.

use boskage::{Booster, Cell, Output};
use boskage_data::{ColumnKind, Tick};
use numpy::{PyArray1, PyArrayDescrMethods, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDate, PyDelta, PyDict, PyFloat, PyInt, PyList, PyString, PyTime};

use crate::arrays;

/// What is worked out once for a model, to keep each call short.
pub(crate) struct SingleRowReader {
    /// The keys of a row that is a dictionary.
    names: Option<Vec<Py<PyString>>>,
    /// A table refuses numbers in a column of times, whereas a `RowPredictor` takes them as seconds.
    has_times: bool,
}

impl SingleRowReader {
    pub(crate) fn new(py: Python<'_>, booster: &Booster) -> Self {
        let key = |name: &String| PyString::new(py, name).unbind();
        Self {
            names: booster.feature_names().map(|names| names.iter().map(key).collect()),
            has_times: booster.schema().kinds().iter().any(is_time),
        }
    }

    /// `row` may be a NumPy array of one row, a list of one list, or a dictionary of single values.
    pub(crate) fn predict<'py>(
        &self,
        booster: &Booster,
        row: &Bound<'py, PyAny>,
        output: Output,
    ) -> Option<Bound<'py, PyAny>> {
        if output == Output::Leaf {
            return None;
        }
        if let Ok(array) = row.cast_exact::<PyUntypedArray>() {
            return if self.has_times { None } else { predict_array(booster, array, output) };
        }
        let mut values = match row.cast_exact::<PyDict>() {
            Ok(dict) => self.values_of_dict(booster, dict)?,
            Err(_) => values_of_nested_list(row)?,
        };
        let kinds = booster.schema().kinds();
        if self.has_times {
            for (value, kind) in values.iter_mut().zip(kinds).filter(|(_, kind)| is_time(kind)) {
                *value = plain_time(value, kind)?;
            }
        }
        let cells: Vec<Cell<'_>> = values.iter().map(to_cell).collect::<Option<_>>()?;
        let needs_warning = |pair: (&Cell<'_>, &ColumnKind)| match pair {
            (Cell::Text(text), ColumnKind::Category(known)) => known.near_miss(text).is_some(),
            _ => false,
        };
        if cells.iter().zip(kinds).any(needs_warning) {
            return None;
        }
        predict_cells(row.py(), booster, cells, output)
    }

    /// The values in the model's order of columns, with `None` for those that it does not need.
    fn values_of_dict<'py>(
        &self,
        booster: &Booster,
        dict: &Bound<'py, PyDict>,
    ) -> Option<Vec<Bound<'py, PyAny>>> {
        let (py, names, needed) = (dict.py(), self.names.as_ref()?, booster.needed_features());
        // Only the needed values can show that this is one row and not a dictionary of columns.
        if needed.is_empty() {
            return None;
        }
        let mut values = vec![py.None().into_bound(py); names.len()];
        for &feature in needed {
            values[feature] = dict.get_item(&names[feature]).ok()??;
        }
        Some(values)
    }
}

fn values_of_nested_list<'py>(rows: &Bound<'py, PyAny>) -> Option<Vec<Bound<'py, PyAny>>> {
    let rows = rows.cast_exact::<PyList>().ok().filter(|rows| rows.len() == 1)?;
    Some(rows.get_item(0).ok()?.cast_exact::<PyList>().ok()?.iter().collect())
}

fn is_time(kind: &ColumnKind) -> bool {
    matches!(kind, ColumnKind::Instant | ColumnKind::LocalTime | ColumnKind::Duration)
}

/// A time in a form that [`to_cell`] takes: ISO 8601 text, or a duration's seconds.
fn plain_time<'py>(value: &Bound<'py, PyAny>, kind: &ColumnKind) -> Option<Bound<'py, PyAny>> {
    let py = value.py();
    if value.is_none() || value.is_instance_of::<PyString>() {
        Some(value.clone())
    } else if value.is_instance_of::<PyDate>() || value.is_instance_of::<PyTime>() {
        value.call_method0(intern!(py, "isoformat")).ok()
    } else if *kind == ColumnKind::Duration && value.is_instance_of::<PyDelta>() {
        let part = |name| value.getattr(name).ok()?.extract::<i64>().ok();
        let seconds = part("days")? * 86_400 + part("seconds")?;
        let microseconds = seconds.checked_mul(1_000_000)?.checked_add(part("microseconds")?)?;
        Some(PyFloat::new(py, Tick::PerSecond(1_000_000).to_seconds(microseconds)).into_any())
    } else if value.get_type().name().is_ok_and(|name| name == "datetime64") {
        value.str().ok().map(Bound::into_any)
    } else {
        None
    }
}

fn to_cell<'a>(value: &'a Bound<'_, PyAny>) -> Option<Cell<'a>> {
    if let Ok(number) = value.cast::<PyFloat>() {
        Some(Cell::Number(number.value()))
    } else if let Ok(text) = value.cast::<PyString>() {
        text.to_str().ok().map(Cell::Text)
    } else if let Ok(integer) = value.cast::<PyInt>() {
        integer.extract::<i64>().ok().map(Cell::from)
    } else {
        value.is_none().then_some(Cell::Missing)
    }
}

/// For a float32 or float64 array of shape `(1, columns)`.
fn predict_array<'py>(
    booster: &Booster,
    array: &Bound<'py, PyUntypedArray>,
    output: Output,
) -> Option<Bound<'py, PyAny>> {
    let (&[1, columns], dtype) = (array.shape(), array.dtype()) else { return None };
    if dtype.kind() != b'f' || dtype.is_native_byteorder() != Some(true) {
        return None;
    }
    let (first, stride) = (arrays::first_element(array), array.strides()[1]);
    let elements = (0..columns as isize).map(|column| first.wrapping_offset(column * stride));
    // SAFETY: NumPy guarantees its pointer, type, shape and strides, and the array outlives the call.
    unsafe {
        match dtype.itemsize() {
            4 => {
                let cells = elements.map(|element| element.cast::<f32>().read_unaligned().into());
                predict_cells(array.py(), booster, cells, output)
            }
            8 => {
                let cells = elements.map(|element| element.cast::<f64>().read_unaligned().into());
                predict_cells(array.py(), booster, cells, output)
            }
            _ => None,
        }
    }
}

/// An array of shape `(1,)` for one output, or `(1, outputs)` for several.
fn predict_cells<'py, 'c>(
    py: Python<'py>,
    booster: &Booster,
    cells: impl IntoIterator<Item = Cell<'c>, IntoIter: ExactSizeIterator>,
    output: Output,
) -> Option<Bound<'py, PyAny>> {
    let mut predictor = booster.predictor().output(output).for_rows().ok()?;
    let values = PyArray1::from_slice(py, predictor.predict(cells).ok()?);
    match values.len() {
        1 => Some(values.into_any()),
        width => values.reshape([1, width]).ok().map(Bound::into_any),
    }
}
