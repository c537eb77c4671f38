//! Distributions, quantiles, intervals and sets. `params` has `n_jobs`.

use boskage::{Family, IntervalWidth};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::booster::{Floats, Options, PyBooster, configured, values_and_width};
use crate::dataset::PyDataset;
use crate::params;
use crate::signals::Signals;
use crate::table::PyTable;

#[pyfunction]
#[pyo3(signature = (booster, data, params, *, is_adaptive))]
pub(crate) fn calibrate_interval(
    booster: &PyBooster,
    data: &PyDataset,
    params: &Bound<'_, PyDict>,
    is_adaptive: bool,
) -> PyResult<PyBooster> {
    let (settings, signals) = (params::settings(params)?, Signals::default());
    let evaluator = configured!(booster.0.evaluator(), settings, signals);
    let width = if is_adaptive { IntervalWidth::Adaptive } else { IntervalWidth::Constant };
    signals
        .settle(params.py().detach(|| evaluator.calibrate_interval(&data.0, width)))
        .map(Into::into)
}

#[pyfunction]
pub(crate) fn calibrate_set(
    booster: &PyBooster,
    data: &PyDataset,
    params: &Bound<'_, PyDict>,
) -> PyResult<PyBooster> {
    let (settings, signals) = (params::settings(params)?, Signals::default());
    let evaluator = configured!(booster.0.evaluator(), settings, signals);
    signals.settle(params.py().detach(|| evaluator.calibrate_set(&data.0))).map(Into::into)
}

#[pyfunction]
pub(crate) fn predict_intervals<'py>(
    py: Python<'py>,
    booster: &PyBooster,
    table: &PyTable,
    coverage: f64,
    options: Options<'py>,
) -> PyResult<(Floats<'py>, usize)> {
    let signals = Signals::default();
    let predictor = options.predictor(&booster.0, "value", &signals)?;
    Ok(values_and_width(py, signals.settle(py.detach(|| predictor.intervals(&table.0, coverage)))?))
}

#[pyfunction]
pub(crate) fn predict_sets<'py>(
    py: Python<'py>,
    booster: &PyBooster,
    table: &PyTable,
    coverage: f64,
    options: Options<'py>,
) -> PyResult<Bound<'py, PyArray1<bool>>> {
    let signals = Signals::default();
    let predictor = options.predictor(&booster.0, "value", &signals)?;
    Ok(signals.settle(py.detach(|| predictor.sets(&table.0, coverage)))?.into_pyarray(py))
}

#[pyfunction]
pub(crate) fn predict_quantiles<'py>(
    py: Python<'py>,
    booster: &PyBooster,
    table: &PyTable,
    levels: Vec<f64>,
    options: Options<'py>,
) -> PyResult<(Floats<'py>, usize)> {
    let signals = Signals::default();
    let predictor = options.predictor(&booster.0, "value", &signals)?;
    Ok(values_and_width(py, signals.settle(py.detach(|| predictor.quantiles(&table.0, &levels)))?))
}

/// The name of the distribution in `scipy.stats`, and its arguments there.
#[pyfunction]
pub(crate) fn predict_distribution<'py>(
    py: Python<'py>,
    booster: &PyBooster,
    table: &PyTable,
    options: Options<'py>,
) -> PyResult<(&'static str, Bound<'py, PyDict>)> {
    let signals = Signals::default();
    let predictor = options.predictor(&booster.0, "value", &signals)?;
    let rows = signals.settle(py.detach(|| predictor.distributions(&table.0)))?;
    let arguments = PyDict::new(py);
    let set = |name: &str, value: fn([f64; 2]) -> f64| {
        arguments.set_item(name, Vec::from_iter(rows.parameters().map(value)).into_pyarray(py))
    };
    let name = match rows.family() {
        Family::Normal | Family::StudentT => {
            set("loc", |[location, _]| location)?;
            set("scale", |[_, spread]| spread)?;
            rows.df().map_or(Ok("norm"), |df| arguments.set_item("df", df).map(|()| "t"))?
        }
        Family::LogNormal => {
            set("s", |[_, spread]| spread)?;
            set("scale", |[location, _]| boskage_math::exp(location))?;
            "lognorm"
        }
        Family::NegativeBinomial => {
            set("n", |[_, spread]| 1.0 / (spread * spread))?;
            set("p", |[mean, spread]| 1.0 / (1.0 + mean * spread * spread))?;
            "nbinom"
        }
    };
    Ok((name, arguments))
}
