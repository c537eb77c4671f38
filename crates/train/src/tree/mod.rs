//! One tree: `grower` chooses its splits, and `leaves` then sets the values that it adds.

pub mod formulas;
mod grower;
mod leaves;

pub(crate) use self::grower::{Grower, RootStats, finish_device_trees, root_output};
pub(crate) use self::leaves::{LeafFitter, enforce_monotone};
