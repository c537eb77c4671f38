//! What gives a row its weight for one tree.

use crate::repr::{Ptr, shared_structs};

shared_structs! {
    /// Rows from `first_row` on have consecutive numbers in the whole table.
    struct Run { first_row: u64, first_number: u64 }

    /// A row whose draw is above `limit` has no weight. `weights` is null if all are 1.
    struct Selection { weights: Ptr<f64>, runs: Ptr<Run>, run_count: u64, key: u64, limit: u64 }
}
