//! Gradient-boosted decision trees that come out the same, byte for byte, on any number of threads
//! and on CPU or GPU.
//!
//! ```
//! use boskage::{Booster, Dataset, Objective, Params, Table, Trainer};
//!
//! let hours = Table::from_rows([1.0, 2.0, 3.0, 7.0, 8.0, f64::NAN], 1)?;
//! let passed = Dataset::new(hours, [0, 0, 0, 1, 1, 0])?;
//! let params = Params::new().objective(Objective::Logistic).n_estimators(50);
//! let booster = Trainer::new(&params, &passed).run()?;
//!
//! let restored = Booster::from_bytes(&booster.to_bytes())?;
//! let probabilities = restored.predict(&Table::from_rows([2.5, 9.0], 1)?)?;
//! assert!(probabilities.values()[0] < 0.5 && probabilities.values()[1] > 0.5);
//! # Ok::<(), boskage::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Hold data | [`Table`] for the features, and [`Dataset`] to add labels |
//! | Train or cross-validate | [`Trainer`] with [`Params`], and [`Training`] to go round by round |
//! | Survive an interruption | [`Checkpoint`] |
//! | Predict | [`Booster::predict`], [`Predictor`] for options, [`RowPredictor`] for single rows |
//! | Say how sure it is | [`Predictor::intervals`], [`Predictor::quantiles`], [`Predictor::sets`] |
//! | Explain | [`Explainer`] for SHAP values, [`Booster::reasons`], [`Booster::shape_functions`] |
//! | Review and monitor | [`Booster::report`], [`Booster::compare`], [`Booster::drift`] |
//! | Measure or update a model | [`Evaluator`], [`Refitter`] |
//! | Save, load or export | [`Booster::save_as`], [`Booster::to_sql`], [`Booster::load`] |
//!
//! A service that only predicts can leave out the trainer and the GPU with
//! `default-features = false`.
//!
//! Everything on these pages is stable. Hidden items, and the crates that this one is built from,
//! may change in any release.
#![warn(missing_debug_implementations, missing_docs)]

#[doc(hidden)]
pub mod bindings;
mod booster;
#[cfg(feature = "train")]
mod checkpoint;
#[cfg(feature = "train")]
mod choices;
#[cfg(feature = "train")]
mod comparison;
#[cfg(feature = "train")]
#[doc(hidden)]
pub mod compat;
#[cfg(feature = "train")]
mod devices;
mod drift;
#[cfg(feature = "train")]
mod evaluator;
mod execution;
mod explainer;
mod files;
#[cfg(feature = "train")]
mod members;
#[cfg(feature = "train")]
mod out_of_fold;
mod predictor;
mod probe;
mod reasons;
#[cfg(feature = "train")]
mod refitter;
#[cfg(feature = "train")]
mod report;
mod row_predictor;
#[cfg(feature = "train")]
mod trainer;
#[cfg(feature = "train")]
mod training;
mod uncertainty;

pub use booster::Booster;
pub use boskage_data::{Cell, Column, ColumnKey, Element, Level, Table};
pub use boskage_exchange::SqlDialect;
pub use boskage_model::{
    Axis, Bin, Family, Importance, Output, ShapeFunction, ShapeFunctions, Value,
};
pub use boskage_runtime::{Error, ErrorKind, Result};
pub use drift::{ColumnDrift, Drift, PredictionDrift};
pub use explainer::{Explainer, Explanations};
pub use files::Format;
pub use predictor::{Predictions, Predictor};
pub use reasons::{Direction, Reason};
pub use row_predictor::RowPredictor;
pub use uncertainty::Distributions;
#[cfg(feature = "train")]
pub use {
    boskage_train::{
        Batches, Dataset, Device, Evaluation, Folds, GrowPolicy, Metric, Objective, Params, Scored,
        auto::{CvScore, PilotRound},
    },
    checkpoint::{Checkpoint, CheckpointNotice},
    choices::Choices,
    comparison::Comparison,
    evaluator::Evaluator,
    refitter::Refitter,
    trainer::{Better, Trainer},
    training::Training,
    uncertainty::IntervalWidth,
};

/// Runs the examples of the manual as doctests.
#[cfg(all(doctest, feature = "train"))]
#[doc = include_str!("../../../docs/rust.md")]
struct ManualExamples;
