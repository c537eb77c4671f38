//! The content of XGBoost's and LightGBM's files, without a file.

use boskage_exchange::Target;
use pyo3::prelude::*;

use crate::booster::PyBooster;
use crate::errors::OrRaise;

#[pyfunction]
pub(crate) fn to_xgboost_json(py: Python<'_>, booster: &PyBooster) -> PyResult<Vec<u8>> {
    py.detach(|| boskage_exchange::write(booster.0.model(), Target::XgboostJson)).or_raise()
}

#[pyfunction]
pub(crate) fn to_lightgbm_text(py: Python<'_>, booster: &PyBooster) -> PyResult<Vec<u8>> {
    py.detach(|| boskage_exchange::write(booster.0.model(), Target::Lightgbm)).or_raise()
}

#[pyfunction]
pub(crate) fn json_to_ubjson(py: Python<'_>, bytes: &[u8]) -> PyResult<Vec<u8>> {
    py.detach(|| boskage_exchange::json_to_ubjson(bytes)).or_raise()
}

#[pyfunction]
pub(crate) fn ubjson_to_json(py: Python<'_>, bytes: &[u8]) -> PyResult<Vec<u8>> {
    py.detach(|| boskage_exchange::ubjson_to_json(bytes)).or_raise()
}
