//! Wraps Python functions as custom losses and metrics. `boskage._training.custom` has already
//! adapted the user's functions to the one signature that is called here.

use boskage::{Result, Scored};
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::signals::Signals;

/// `function` returns flat arrays of gradients and hessians, each with a value for every margin.
pub(crate) fn loss(
    function: Py<PyAny>,
    signals: Signals,
) -> impl Fn(Scored<'_>, &mut [f64], &mut [f64]) -> Result<()> + Send + Sync {
    move |scored, gradients, hessians| {
        signals.run(|py| {
            let (py_gradients, py_hessians): (PyReadonlyArray1<f64>, PyReadonlyArray1<f64>) =
                call(function.bind(py), scored)?.extract()?;
            gradients.copy_from_slice(py_gradients.as_slice()?);
            hessians.copy_from_slice(py_hessians.as_slice()?);
            Ok(())
        })
    }
}

pub(crate) fn metric(
    function: Py<PyAny>,
    signals: Signals,
) -> impl Fn(Scored<'_>) -> Result<f64> + Send + Sync {
    move |scored| signals.run(|py| call(function.bind(py), scored)?.extract())
}

/// Calls `function(labels, scores, weights)`. The arrays are copies, since the function may keep
/// them or write to them.
fn call<'py>(function: &Bound<'py, PyAny>, scored: Scored<'_>) -> PyResult<Bound<'py, PyAny>> {
    let (py, rows) = (function.py(), scored.rows());
    let labels = to_matrix(py, scored.labels(), rows)?;
    let scores = to_matrix(py, scored.scores(), rows)?;
    let weights = scored.weights().map(|weights| PyArray1::from_slice(py, weights));
    function.call1((labels, scores, weights))
}

fn to_matrix<'py>(
    py: Python<'py>,
    values: &[f64],
    rows: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    PyArray1::from_slice(py, values).reshape([rows, values.len() / rows.max(1)])
}
