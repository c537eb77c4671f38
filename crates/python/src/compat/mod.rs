//! The bindings of [`boskage::compat`], which only `boskage.xgboost` and `boskage.lightgbm` call.

mod model;
mod session;

pub(crate) use model::{
    PyModelSpec, json_to_ubjson, round_to_f32, score_predictions, select_rounds,
    send_missing_with_zeros, set_node_value, to_lightgbm_text, to_xgboost_json, ubjson_to_json,
};
pub(crate) use session::{PySession, find_intercepts, find_penalty_scale};
