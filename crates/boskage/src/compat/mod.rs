//! What the Python compatibility layers, `boskage.xgboost` and `boskage.lightgbm`, need beyond the
//! stable interface. Nothing here is stable.
//!
//! Both libraries let a script add rounds one at a time, choose the intercept, pair an objective
//! with a link of their own, and edit a trained model.
//!
//! - A [`ModelSpec`] says what a model's trees mean in the other library.
//! - A [`Session`] trains round by round, from a given intercept. A [`LinearSession`] does so for a linear model.
//! - [`ModelSpec::transform`], [`ModelSpec::score`] and [`PredictionMetric`] work on margins or predictions
//!   that the caller already has.
//! - The functions of [`edits`] make changed copies of a model.

pub mod edits;
mod linear;
mod prediction_metrics;
mod saabas;
mod session;
mod spec;

pub use boskage_exchange::{json_to_ubjson, ubjson_to_json};
pub use linear::LinearSession;
pub use prediction_metrics::PredictionMetric;
pub use saabas::approximate_contributions;
pub use session::{Session, SessionInputs, find_bin_edges, find_intercepts, find_penalty_scale};
pub use spec::ModelSpec;

use boskage_exchange::Target;

use crate::{Booster, Result};

/// The content of XGBoost's JSON model file.
pub fn to_xgboost_json(booster: &Booster) -> Result<Vec<u8>> {
    boskage_exchange::write(booster.model(), Target::XgboostJson)
}

/// The content of LightGBM's text model file.
pub fn to_lightgbm_text(booster: &Booster) -> Result<Vec<u8>> {
    boskage_exchange::write(booster.model(), Target::Lightgbm)
}
