//! How kernels learn a row's weight in the current sample.
//!
//! A uniform sample is never stored: a kernel repeats the row's random draw, which is cheaper than a
//! load.

use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

shared_structs! {
    /// The shard's rows from `first_row` on have consecutive numbers in the whole table.
    struct RowNumberRun { first_row: u64, first_number: u64 }

    /// A row has weight 0 if its draw exceeds `limit`. Otherwise it has `weights[row]`, or 1 if that
    /// is null.
    struct Selection { weights: Ptr<f64>, runs: Ptr<RowNumberRun>, run_count: u64, key: u64, limit: u64 }
}

/// Defines `random_draw`, `child_key`, `draw_of_row` and `weight_of`.
pub(super) fn write_header(source: &mut Source) {
    declare_structs(source);
    source.code(include_str!("selection.cuh"));
}
