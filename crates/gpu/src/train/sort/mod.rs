//! Sorting on the device, for the losses and metrics that depend on the order of the rows.
//!
//! An array is cut into [`segments`], such as queries, and every launch works on all of them at once.

pub(super) mod merge_sort;
pub(super) mod ordered_pairs;
pub(super) mod segments;

use crate::source::Source;

/// Defines `order_key`, `from_order_key` and `descending_key`.
pub(super) fn write_order_keys(source: &mut Source) {
    source.code(include_str!("order_key.cuh"));
}
