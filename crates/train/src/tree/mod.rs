//! One tree: `grower` chooses its splits, and `leaves` then sets the values that it adds.

mod grower;
mod leaves;

pub(crate) use self::grower::{Grower, RootStats, root_output};
pub(crate) use self::leaves::{LeafFitter, enforce_monotone};
