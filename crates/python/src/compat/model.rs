//! Editing, exporting and scoring a model.

use boskage::Output;
use boskage::compat::{self, ModelSpec, PredictionMetric, edits};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::booster::PyBooster;
use crate::dataset::PyDataset;
use crate::errors::OrRaise;
use crate::objects;
use crate::table::PyTable;

#[pyclass(name = "ModelSpec", module = "boskage._native", frozen)]
pub(crate) struct PyModelSpec(pub ModelSpec);

#[pymethods]
impl PyModelSpec {
    #[new]
    #[pyo3(signature = (params, *, outputs, link, absent_is_missing))]
    fn new(
        params: &Bound<'_, PyDict>,
        outputs: usize,
        link: &str,
        absent_is_missing: bool,
    ) -> PyResult<Self> {
        let mut recorded = Vec::new();
        for (name, value) in params {
            let name: String = name.extract()?;
            let value = objects::value(&value, &name)?;
            recorded.push((name, value));
        }
        ModelSpec::new(recorded, outputs, link, absent_is_missing).or_raise().map(Self)
    }

    #[pyo3(signature = (booster, *, needs_offset=false))]
    fn apply_to(&self, booster: &PyBooster, needs_offset: bool) -> PyResult<PyBooster> {
        self.0.apply_to(&booster.0, needs_offset).or_raise().map(PyBooster::from)
    }

    fn untrained(&self, table: &PyTable, intercepts: Vec<f64>) -> PyResult<PyBooster> {
        self.0.untrained(&table.0, intercepts).or_raise().map(PyBooster::from)
    }

    /// `output` is `"margin"` or `"value"`.
    fn transform<'py>(
        &self,
        margins: PyReadonlyArray1<'py, f64>,
        output: &str,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let output = if output == "margin" { Output::Margin } else { Output::Value };
        let (py, margins) = (margins.py(), margins.as_slice()?.to_vec());
        Ok(py.detach(|| self.0.transform(margins, output)).into_pyarray(py))
    }

    fn score(&self, py: Python<'_>, data: &PyDataset, metrics: Vec<String>) -> PyResult<Vec<f64>> {
        let metrics: boskage::Result<Vec<_>> = metrics.iter().map(|name| name.parse()).collect();
        py.detach(|| self.0.score(&data.0, &metrics?)).or_raise()
    }
}

#[pyfunction]
pub(crate) fn score_predictions(
    metric: &str,
    rows: usize,
    labels: PyReadonlyArray1<'_, f64>,
    predictions: PyReadonlyArray1<'_, f64>,
    weights: Option<PyReadonlyArray1<'_, f64>>,
) -> PyResult<f64> {
    let metric: PredictionMetric = metric.parse().or_raise()?;
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    metric.score(rows, labels.as_slice()?, predictions.as_slice()?, weights).or_raise()
}

#[pyfunction]
pub(crate) fn select_rounds(
    booster: &PyBooster,
    rounds: Vec<usize>,
    intercepts: Vec<f64>,
) -> PyResult<PyBooster> {
    edits::select_rounds(&booster.0, &rounds, intercepts).or_raise().map(PyBooster::from)
}

#[pyfunction]
pub(crate) fn set_node_value(
    booster: &PyBooster,
    tree: usize,
    node: usize,
    value: f64,
) -> PyResult<PyBooster> {
    edits::set_node_value(&booster.0, tree, node, value).or_raise().map(PyBooster::from)
}

#[pyfunction]
pub(crate) fn rescale_trees(
    booster: &PyBooster,
    factor: f64,
    shifts: Vec<f64>,
) -> PyResult<PyBooster> {
    edits::rescale_trees(&booster.0, factor, &shifts).or_raise().map(PyBooster::from)
}

#[pyfunction]
pub(crate) fn prune(booster: &PyBooster, min_gain: f64, max_depth: usize) -> PyResult<PyBooster> {
    edits::prune(&booster.0, min_gain, max_depth).or_raise().map(PyBooster::from)
}

#[pyfunction]
pub(crate) fn approximate_contributions<'py>(
    py: Python<'py>,
    booster: &PyBooster,
    table: &PyTable,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    Ok(py
        .detach(|| compat::approximate_contributions(&booster.0, &table.0))
        .or_raise()?
        .into_pyarray(py))
}

#[pyfunction]
pub(crate) fn round_to_f32(booster: &PyBooster) -> PyResult<PyBooster> {
    edits::round_to_f32(&booster.0).or_raise().map(PyBooster::from)
}

#[pyfunction]
pub(crate) fn send_missing_with_zeros(booster: &PyBooster) -> PyResult<PyBooster> {
    edits::send_missing_with_zeros(&booster.0).or_raise().map(PyBooster::from)
}

#[pyfunction]
pub(crate) fn to_xgboost_json(py: Python<'_>, booster: &PyBooster) -> PyResult<Vec<u8>> {
    py.detach(|| compat::to_xgboost_json(&booster.0)).or_raise()
}

#[pyfunction]
pub(crate) fn to_lightgbm_text(py: Python<'_>, booster: &PyBooster) -> PyResult<Vec<u8>> {
    py.detach(|| compat::to_lightgbm_text(&booster.0)).or_raise()
}

#[pyfunction]
pub(crate) fn json_to_ubjson(py: Python<'_>, bytes: &[u8]) -> PyResult<Vec<u8>> {
    py.detach(|| compat::json_to_ubjson(bytes)).or_raise()
}

#[pyfunction]
pub(crate) fn ubjson_to_json(py: Python<'_>, bytes: &[u8]) -> PyResult<Vec<u8>> {
    py.detach(|| compat::ubjson_to_json(bytes)).or_raise()
}
