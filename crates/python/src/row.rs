//! One row, read straight from the containers that services hold it in.
//!
//! This is only a short cut. Whatever it does not answer, errors and warnings included, goes the way of a table.

use boskage::{Booster, Cell, Output};
use boskage_data::{ColumnKind, Tick};
use numpy::{PyArray1, PyArrayDescrMethods, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDate, PyDelta, PyDict, PyFloat, PyInt, PyList, PyString, PyTime};

use crate::arrays;

pub(crate) struct Rows {
    /// The keys of a row that is a dictionary.
    names: Option<Vec<Py<PyString>>>,
    /// A table's numbers are never times, though a row's may be.
    has_times: bool,
}

impl Rows {
    pub(crate) fn new(py: Python<'_>, booster: &Booster) -> Self {
        let key = |name: &String| PyString::new(py, name).unbind();
        Self {
            names: booster.feature_names().map(|names| names.iter().map(key).collect()),
            has_times: booster.model().schema.kinds().iter().any(is_time),
        }
    }

    /// For a NumPy array of one row, a list of one list, or a dictionary of single values.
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
            return if self.has_times { None } else { of_array(booster, array, output) };
        }
        let kinds = booster.model().schema.kinds();
        let mut values: Vec<Bound<'py, PyAny>> = if let Ok(named) = row.cast_exact::<PyDict>() {
            let (names, needed) = (self.names.as_ref()?, booster.needed_features());
            // Only the needed values can show that this is one row, and no dictionary of columns.
            needed.first()?;
            let mut values = vec![row.py().None().into_bound(row.py()); names.len()];
            for &feature in needed {
                values[feature] = named.get_item(&names[feature]).ok()??;
            }
            values
        } else {
            let rows = row.cast_exact::<PyList>().ok().filter(|rows| rows.len() == 1)?;
            rows.get_item(0).ok()?.cast_exact::<PyList>().ok()?.iter().collect()
        };
        if self.has_times {
            for (value, kind) in values.iter_mut().zip(kinds).filter(|(_, kind)| is_time(kind)) {
                *value = plain_time(value, kind)?;
            }
        }
        let cells: Vec<Cell<'_>> = values.iter().map(cell).collect::<Option<_>>()?;
        let is_near_miss = |pair: (&Cell<'_>, &ColumnKind)| match pair {
            (Cell::Text(text), ColumnKind::Category(known)) => known.near_miss(text).is_some(),
            _ => false,
        };
        if cells.iter().zip(kinds).any(is_near_miss) {
            return None;
        }
        answer(row.py(), booster, cells, output)
    }
}

fn is_time(kind: &ColumnKind) -> bool {
    matches!(kind, ColumnKind::Instant | ColumnKind::LocalTime | ColumnKind::Duration)
}

/// The value of a column of times as a [`cell`] takes it: ISO 8601 text, or a duration's seconds.
fn plain_time<'py>(value: &Bound<'py, PyAny>, kind: &ColumnKind) -> Option<Bound<'py, PyAny>> {
    let py = value.py();
    if value.is_none() || value.is_instance_of::<PyString>() {
        Some(value.clone())
    } else if value.is_instance_of::<PyDate>() || value.is_instance_of::<PyTime>() {
        value.call_method0(intern!(py, "isoformat")).ok()
    } else if *kind == ColumnKind::Duration && value.is_instance_of::<PyDelta>() {
        let part = |name| value.getattr(name).ok()?.extract::<i64>().ok();
        let seconds = part("days")? * 86_400 + part("seconds")?;
        let count = seconds.checked_mul(1_000_000)?.checked_add(part("microseconds")?)?;
        Some(PyFloat::new(py, Tick::PerSecond(1_000_000).to_seconds(count)).into_any())
    } else if value.get_type().name().is_ok_and(|name| name == "datetime64") {
        value.str().ok().map(Bound::into_any)
    } else {
        None
    }
}

fn of_array<'py>(
    booster: &Booster,
    array: &Bound<'py, PyUntypedArray>,
    output: Output,
) -> Option<Bound<'py, PyAny>> {
    let (&[1, columns], descriptor) = (array.shape(), array.dtype()) else { return None };
    let is_float = descriptor.kind() == b'f' && descriptor.is_native_byteorder() == Some(true);
    let (first, stride) = (arrays::data(array), array.strides()[1]);
    let places = (0..columns as isize).map(|at| first.wrapping_offset(at * stride));
    // SAFETY: NumPy vouches for its pointer, type, shape and strides, and the array outlives the call.
    unsafe {
        match is_float.then(|| descriptor.itemsize())? {
            4 => answer(
                array.py(),
                booster,
                places.map(|it| it.cast::<f32>().read_unaligned().into()),
                output,
            ),
            8 => answer(
                array.py(),
                booster,
                places.map(|it| it.cast::<f64>().read_unaligned().into()),
                output,
            ),
            _ => None,
        }
    }
}

fn cell<'a>(value: &'a Bound<'_, PyAny>) -> Option<Cell<'a>> {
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

fn answer<'py, 'c>(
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
