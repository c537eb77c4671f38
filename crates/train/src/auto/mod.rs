//! What the estimators and the command choose where the user has not. Each rule lives here once, so
//! that every interface follows it. `docs/defaults.md` has the rules in words.

mod additive_start;
mod blend;
mod category_lists;
mod category_order;
mod columns;
mod estimator;
mod group_depth;
mod hold_out;
mod label_stats;
mod objective;
mod outliers;
mod pair_splits;
mod params;
mod pilot_cv;
mod recalibration;
mod schedule;
mod time_features;
mod tree_params;
mod uneven_hessians;
mod units;
mod validation_note;

pub use self::columns::{AUTO_COLUMN_PARAMETERS, resolve_auto_columns};
pub use self::estimator::{EstimatorKind, ObjectiveFacts, objective_facts};
pub use self::hold_out::{DEFAULT_VALIDATION_FRACTION, hold_out_fraction};
pub use self::objective::{InferredObjective, LabelHint, infer_objective, with_binary_classes};
pub use self::params::choose_params;
pub use self::pilot_cv::{CvScore, PilotHooks, PilotOutcome, PilotRound};
pub use self::units::rescale_defaults;
pub use self::validation_note::ValidationNote;
