//! What the command and the language bindings need beyond the stable interface. None of it is stable.
//!
//! A binding only converts values. It reaches models, training and devices through this crate
//! alone, so that every interface follows the same rules. If a binding needs to decide something,
//! add the rule here or in `boskage_train::auto`.

mod booster;
mod outputs;
#[cfg(feature = "train")]
mod training;

pub use boskage_model::{
    Condition, Fingerprint, LinearModel, LinearTerm, Side, Split, SplitTest, Tree, best_class,
};
pub use outputs::PredictionKind;
#[cfg(feature = "train")]
pub use {
    crate::checkpoint::SavePoint,
    crate::devices::diagnosis::diagnose,
    boskage_gpu::{ForeignMatrix, ForeignRoom, search_for_nvrtc_in},
    boskage_train::metric::GpuMetric,
    boskage_train::objective::{GpuLoss, GpuScored},
    boskage_train::{Parameter, SavedCheckpoint, Settings, auto},
};

pub use crate::files::{encode, encode_sql, ensure_writable, is_stream};
