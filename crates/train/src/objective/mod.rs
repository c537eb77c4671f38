//! What a model learns: objectives, their losses, and the labels that they read.
//!
//! An [`ObjectiveSpec`] describes an objective. A [`Task`] applies that description to the labels at
//! hand, which [`Targets`] holds as numbers. Gradients come from one of four places:
//!
//! - `losses`: a formula for each row, which every back end evaluates itself;
//! - [`ranking`] and `cox`, which compare rows with each other;
//! - `custom`, which calls the user's function.
//!
//! `docs/adding-a-loss.md` shows how to add an objective.

pub mod cox;
pub mod custom;
mod line_search;
pub mod losses;
pub mod precomputed;
pub mod ranking;
pub(crate) mod scored;
mod spec;
pub(crate) mod targets;
mod task;
mod weighted_rows;

pub(crate) use self::cox::RiskSets;
pub use self::custom::{CustomLoss, GpuLoss};
pub use self::losses::{Loss, RowScores};
pub use self::precomputed::PrecomputedLoss;
pub use self::scored::{GpuScored, Scored};
pub use self::spec::{ForestSupport, ObjectiveSpec, TaskKind};
pub(crate) use self::spec::{GradientSource, Labels, Outputs};
pub(crate) use self::targets::LabelRange;
pub use self::targets::Targets;
pub use self::task::Task;
pub(crate) use self::weighted_rows::{Row, WeightedRows};
