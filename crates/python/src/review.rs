//! Reports, comparisons, reasons, shape functions and drift. `params` has `n_jobs`, and any `metric`.

use boskage::{Axis, Bin, ColumnKey, Level, Value};
use boskage_data::spelling::time::format_time;
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::booster::{Floats, Options, PyBooster, configured};
use crate::dataset::PyDataset;
use crate::errors::OrRaise;
use crate::signals::Signals;
use crate::table::PyTable;
use crate::{objects, params};

#[pyfunction]
pub(crate) fn report(
    booster: &PyBooster,
    data: &PyDataset,
    params: &Bound<'_, PyDict>,
) -> PyResult<String> {
    let (settings, signals) = (params::settings(params)?, Signals::default());
    let evaluator = configured!(booster.0.evaluator(), settings, signals);
    signals.settle(params.py().detach(|| evaluator.report(&data.0)))
}

/// [`boskage::Comparison`], as a dictionary.
#[derive(IntoPyObject)]
pub(crate) struct Comparison {
    metric: String,
    baseline: f64,
    value: f64,
    difference: f64,
    interval: (f64, f64),
    is_better: Option<bool>,
}

#[pyfunction]
pub(crate) fn compare(
    baseline: &PyBooster,
    other: &PyBooster,
    data: &PyDataset,
    params: &Bound<'_, PyDict>,
) -> PyResult<Vec<Comparison>> {
    let (settings, signals) = (params::settings(params)?, Signals::default());
    let evaluator = configured!(baseline.0.evaluator(), settings, signals);
    let found =
        params.py().detach(|| evaluator.compare(&data.0, (&other.0, &data.0), &settings.metric));
    let convert = |found: boskage::Comparison| Comparison {
        metric: found.metric.to_string(),
        baseline: found.baseline,
        value: found.value,
        difference: found.difference(),
        interval: found.interval.into(),
        is_better: found.is_better(),
    };
    Ok(signals.settle(found)?.into_iter().map(convert).collect())
}

/// [`boskage::Reason`], as a dictionary.
#[derive(IntoPyObject)]
pub(crate) struct Reason<'py> {
    column: Bound<'py, PyAny>,
    value: Option<Bound<'py, PyAny>>,
    contribution: f64,
}

#[pyfunction]
pub(crate) fn reasons<'py>(
    py: Python<'py>,
    booster: &PyBooster,
    table: &PyTable,
    top: usize,
    direction: &str,
    options: Options<'py>,
) -> PyResult<Vec<Vec<Reason<'py>>>> {
    let (direction, signals) = (direction.parse().or_raise()?, Signals::default());
    let explainer = options.explainer(&booster.0, &signals)?;
    let convert = |reason: boskage::Reason| {
        let value = reason.value.map(|value| objects::to_python(py, &value.into())).transpose()?;
        Ok(Reason { column: to_key(py, reason.column)?, value, contribution: reason.contribution })
    };
    let rows = signals.settle(py.detach(|| explainer.reasons(&table.0, top, direction)))?;
    rows.into_iter().map(|row| row.into_iter().map(convert).collect()).collect()
}

/// [`boskage::ColumnDrift`], as a dictionary.
#[derive(IntoPyObject)]
pub(crate) struct ColumnDrift<'py> {
    column: Bound<'py, PyAny>,
    distance: Option<f64>,
    effect: f64,
    drifted: bool,
}

/// [`boskage::PredictionDrift`], as a dictionary.
#[derive(IntoPyObject)]
pub(crate) struct PredictionDrift {
    mean_before: f64,
    mean: f64,
    distance: f64,
    drifted: bool,
}

#[pyfunction]
pub(crate) fn drift<'py>(
    py: Python<'py>,
    booster: &PyBooster,
    table: &PyTable,
    threshold: Option<f64>,
    options: Options<'py>,
) -> PyResult<(Vec<ColumnDrift<'py>>, Vec<PredictionDrift>)> {
    let (threshold, signals) =
        (threshold.unwrap_or(boskage::Drift::DEFAULT_THRESHOLD), Signals::default());
    let predictor = options.predictor(&booster.0, "value", &signals)?;
    let drift = signals.settle(py.detach(|| predictor.drift(&table.0, threshold)))?;
    let columns = drift.columns.into_iter().map(
        |boskage::ColumnDrift { column, distance, effect, drifted, .. }| {
            Ok(ColumnDrift { column: to_key(py, column)?, distance, effect, drifted })
        },
    );
    let predictions =
        drift.predictions.into_iter().map(
            |boskage::PredictionDrift { mean_before, mean, distance, drifted, .. }| {
                PredictionDrift { mean_before, mean, distance, drifted }
            },
        );
    Ok((columns.collect::<PyResult<_>>()?, predictions.collect()))
}

/// For each axis, its feature's name and its bins; then the flat values, and the gain.
type ShapeFunction<'py> = (Vec<(String, Vec<Bound<'py, PyAny>>)>, Floats<'py>, f64);

/// The intercepts and the functions. A bin is a tuple of two ends, a list of categories, or `None` for missing
/// values. The list is empty for unknown categories.
#[pyfunction]
pub(crate) fn shape_functions<'py>(
    py: Python<'py>,
    booster: &PyBooster,
) -> PyResult<(Vec<f64>, Vec<ShapeFunction<'py>>)> {
    let (shapes, names) =
        (py.detach(|| booster.0.shape_functions()).or_raise()?, booster.0.derived_feature_names());
    let axis = |Axis { feature, bins, .. }: Axis| {
        let end = |end: f64| match format_time(booster.0.feature_kind(feature), end) {
            Some(time) => objects::to_python(py, &time.into()),
            None => objects::to_python(py, &end.into()),
        };
        let bins = bins.into_iter().map(|bin| match bin {
            Bin::Range(lower, upper) => {
                Ok((end(lower)?, end(upper)?).into_pyobject(py)?.into_any())
            }
            Bin::Categories(levels) => objects::to_python(py, &levels.into()),
            Bin::Unknown => objects::to_python(py, &Vec::<Level>::new().into()),
            Bin::Missing => Ok(py.None().into_bound(py)),
        });
        Ok((names[feature].clone(), bins.collect::<PyResult<_>>()?))
    };
    let functions = shapes.functions.into_iter().map(|function| {
        let axes = function.axes.into_iter().map(axis).collect::<PyResult<_>>()?;
        Ok((axes, function.values.into_pyarray(py), function.gain))
    });
    Ok((shapes.intercepts, functions.collect::<PyResult<_>>()?))
}

fn to_key(py: Python<'_>, key: ColumnKey) -> PyResult<Bound<'_, PyAny>> {
    objects::to_python(py, &Value::from(key))
}
