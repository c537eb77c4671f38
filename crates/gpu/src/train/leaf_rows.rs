//! What the kernels that fit quantile leaves and linear leaves read of a leaf's rows.

use boskage_train::backend::NodeId;

use super::gradients::{self, Gradients, RoundedPairs};
use super::row_partition::RowPartition;
use super::row_span::{self, RowList};
use super::sort;
use crate::device_data::margins::Margins;
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

shared_structs! {
    /// One output's values, by row.
    struct OutputRows { labels: Ptr<f64>, margins: Ptr<f64>, pairs: RoundedPairs }
}

/// The training rows, once the trees are grown and their [`RowPartition`] is consolidated.
#[derive(Clone, Copy)]
pub(super) struct LeafRows<'a> {
    pub partition: &'a RowPartition,
    pub gradients: &'a Gradients,
    pub margins: Margins,
}

impl LeafRows<'_> {
    pub(super) fn selected(self, node: NodeId) -> RowList {
        self.partition.selected(node)
    }

    pub(super) fn of_output(self, output: usize) -> OutputRows {
        OutputRows {
            labels: self.gradients.targets.labels_of(output).first,
            margins: self.margins.of_output(output),
            pairs: self.gradients.pairs(output),
        }
    }
}

/// Defines `order_key`, and adds the headers of [`row_span`] and [`gradients`].
pub(super) fn write_header(source: &mut Source) {
    row_span::write_header(source);
    gradients::write_header(source);
    declare_structs(source);
    sort::write_order_keys(source);
}
