//! Prediction intervals.

use boskage::Predictions;
use boskage_model::Calibration;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::booster::PyBooster;
use crate::errors::OrRaise;

type Floats<'py> = PyReadonlyArray1<'py, f64>;

fn predictions(booster: &PyBooster, values: &Floats<'_>) -> PyResult<Predictions> {
    let (values, width) = (values.as_slice()?.to_vec(), booster.0.model().outputs());
    let rows = values.len() / width;
    Ok(Predictions::new(values, rows, width))
}

/// A copy that is calibrated on these `labels` and what was `predicted` for them, row after row.
#[pyfunction]
pub(crate) fn calibrate_interval(
    booster: &PyBooster,
    predicted: Floats<'_>,
    labels: Floats<'_>,
) -> PyResult<PyBooster> {
    let predicted = predictions(booster, &predicted)?;
    booster.0.calibrate_interval(&predicted, labels.as_slice()?).or_raise().map(PyBooster::from)
}

/// The same from the `residuals`, which pickles of release 0.1 hold beside their model.
#[pyfunction]
pub(crate) fn with_residuals(booster: &PyBooster, residuals: Floats<'_>) -> PyResult<PyBooster> {
    let calibration =
        Calibration::from_residuals(residuals.as_slice()?, booster.0.model().outputs());
    Ok(booster.0.with_calibration(calibration).into())
}

/// The ends row after row, and how many each row has.
#[pyfunction]
pub(crate) fn intervals<'py>(
    booster: &PyBooster,
    predicted: Floats<'py>,
    coverage: f64,
) -> PyResult<(Bound<'py, PyArray1<f64>>, usize)> {
    let ends = booster.0.intervals(&predictions(booster, &predicted)?, coverage).or_raise()?;
    let width = ends.width();
    Ok((ends.into_values().into_pyarray(predicted.py()), width))
}
