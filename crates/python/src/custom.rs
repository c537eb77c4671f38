//! Python functions as the losses and metrics of a trainer.

use boskage::{Result, Scored};
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::signals::Signals;

/// A copy, since the function may keep it or write to it.
fn by_rows<'py>(
    py: Python<'py>,
    values: &[f64],
    rows: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    PyArray1::from_slice(py, values).reshape([rows, values.len() / rows.max(1)])
}

/// Calls `function(labels, scores, weights)`. The first two have two dimensions.
fn call<'py>(function: &Bound<'py, PyAny>, scored: Scored<'_>) -> PyResult<Bound<'py, PyAny>> {
    let (py, rows) = (function.py(), scored.rows());
    let weights = scored.weights().map(|weights| PyArray1::from_slice(py, weights));
    function.call1((
        by_rows(py, scored.labels(), rows)?,
        by_rows(py, scored.scores(), rows)?,
        weights,
    ))
}

/// `function` returns the gradients and the hessians, row after row, as many of each as there are
/// scores.
pub(crate) fn loss(
    function: Py<PyAny>,
    signals: Signals,
) -> impl Fn(Scored<'_>, &mut [f64], &mut [f64]) -> Result<()> + Send + Sync {
    move |scored, gradients, hessians| {
        signals.run(|py| {
            let (first, second): (PyReadonlyArray1<f64>, PyReadonlyArray1<f64>) =
                call(function.bind(py), scored)?.extract()?;
            gradients.copy_from_slice(first.as_slice()?);
            hessians.copy_from_slice(second.as_slice()?);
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
