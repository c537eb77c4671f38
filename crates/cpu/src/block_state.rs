//! What changes during training, for one block of the training rows.

use boskage_math::{prefetch_all, scatter_each};
use boskage_train::backend::{GrownTree, Leaf};

use crate::linear_leaves::LeafFeatures;
use crate::margins::Margins;
use crate::row_partition::RowPartition;
use crate::sampling::BlockSample;

pub(crate) struct BlockState {
    pub margins: Margins,
    pub sample: BlockSample,
    pub partition: RowPartition,
    pub leaf_features: LeafFeatures,
}

impl BlockState {
    pub(crate) fn new(margins: Margins) -> Self {
        Self {
            margins,
            sample: BlockSample::default(),
            partition: RowPartition::default(),
            leaf_features: LeafFeatures::default(),
        }
    }

    /// Adds the trees that were just grown to the margins. No tree is walked, because the partition
    /// still knows each leaf's rows.
    #[inline(always)]
    pub(crate) fn add_leaves(&mut self, grown_trees: &[GrownTree]) {
        for grown in grown_trees {
            let tree = &grown.tree;
            for output in tree.output..tree.output + tree.width() {
                prefetch_all(self.margins.of_output(output));
            }
            for Leaf { node, output, value_index } in grown.leaves() {
                let margins = self.margins.of_output_mut(output);
                let value = tree.values[value_index];
                if let Some(linear) = &tree.nodes[value_index / tree.width()].linear {
                    self.leaf_features.add_leaf(node, linear, value, &self.partition, margins);
                    continue;
                }
                for rows in [self.partition.selected(node), self.partition.idle(node)] {
                    scatter_each(rows, |row| margins[usize::from(row)] += value);
                }
            }
        }
    }
}
