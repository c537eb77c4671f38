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
//! let chances = restored.predict(&Table::from_rows([2.5, 9.0], 1)?)?;
//! assert!(chances.values()[0] < 0.5 && chances.values()[1] > 0.5);
//! # Ok::<(), boskage::Error>(())
//! ```
//!
//! A service that only predicts can leave out the trainer and the GPU with
//! `default-features = false`. [`RowPredictor`] answers one row at a time.
//!
//! What these pages show is stable. The crates that this one is made of, and any item that the
//! pages leave out, may change in any release.
#![warn(missing_debug_implementations, missing_docs)]

mod booster;
#[cfg(feature = "train")]
mod checkpoint;
#[cfg(feature = "train")]
mod evaluation;
mod execution;
mod explainer;
mod files;
mod intervals;
#[cfg(feature = "train")]
mod placement;
mod predictor;
#[cfg(feature = "train")]
mod refitter;
mod row_predictor;
#[cfg(feature = "train")]
mod trainer;
#[cfg(feature = "train")]
mod training;

pub use booster::Booster;
pub use boskage_data::{Cell, Column, ColumnKey, Element, Level, Table};
pub use boskage_model::{Importance, Output, Value};
pub use boskage_runtime::{Error, ErrorKind, Result};
pub use explainer::{Explainer, Explanations};
pub use files::Format;
pub use predictor::{Predictions, Predictor};
pub use row_predictor::RowPredictor;
#[cfg(feature = "train")]
pub use {
    boskage_train::{
        Batches, Dataset, Device, Evaluation, Folds, GrowPolicy, Metric, Objective, Params, Scored,
    },
    checkpoint::{Checkpoint, CheckpointNotice},
    evaluation::Evaluator,
    refitter::Refitter,
    trainer::{Better, Trainer},
    training::Training,
};
