//! The invariants of a [`Tree`]. A model from a file is checked once, and prediction then relies on
//! them, in places without bounds checks.

use boskage_data::ColumnKind;
use boskage_runtime::{Result, ensure};

use super::{LinearModel, Split, SplitTest, Tree, is_summable};
use crate::FeatureId;

impl Tree {
    /// `kinds` has the kind of each feature of a model with this many `outputs`.
    pub(crate) fn check(&self, kinds: &[&ColumnKind], outputs: usize) -> Result<()> {
        let (width, rate) = (self.width(), self.rate);
        ensure!(
            self.output + width <= outputs,
            ModelFile,
            "it adds to more than {outputs} outputs"
        );
        ensure!(rate.is_finite() && rate >= 0.0, ModelFile, "it has the rate {rate}");
        // The root, and the children of the splits so far.
        let mut reached = 1;
        for (index, node) in self.nodes.iter().enumerate() {
            ensure!(index < reached, ModelFile, "node {index} has no parent");
            ensure!(
                self.values_of(index).iter().copied().all(is_summable)
                    && (0.0..f64::INFINITY).contains(&node.cover),
                ModelFile,
                "node {index} has a value or a cover that is out of range"
            );
            if let Some(linear) = &node.linear {
                ensure!(
                    width == 1 && node.split.is_none() && linear_fits(linear, kinds),
                    ModelFile,
                    "node {index} has a malformed linear model"
                );
            }
            if let Some(split) = &node.split {
                ensure!(
                    split_fits(split, kinds),
                    ModelFile,
                    "node {index} has a test that does not fit its column"
                );
                ensure!(split.left == reached, ModelFile, "node {index} has the wrong children");
                reached += 2;
            }
        }
        ensure!(reached == self.nodes.len(), ModelFile, "it lacks some of its nodes");
        Ok(())
    }
}

fn split_fits(split: &Split, kinds: &[&ColumnKind]) -> bool {
    match (&split.test, kinds.get(split.feature)) {
        (SplitTest::AtMost(threshold), _) => {
            is_ordered(split.feature, kinds) && !threshold.is_nan()
        }
        (SplitTest::OneOf(codes), Some(ColumnKind::Category(levels))) => {
            codes.is_sorted_by(|a, b| a < b)
                && codes.last().is_none_or(|&code| (code as usize) < levels.len())
        }
        (SplitTest::OneOf(_), _) => false,
    }
}

fn linear_fits(linear: &LinearModel, kinds: &[&ColumnKind]) -> bool {
    !linear.terms.is_empty()
        && linear.terms.is_sorted_by(|a, b| a.feature < b.feature)
        && linear.terms.iter().all(|term| is_ordered(term.feature, kinds))
        && linear.is_summable()
}

/// Whether the feature exists, and is not categorical.
fn is_ordered(feature: FeatureId, kinds: &[&ColumnKind]) -> bool {
    !matches!(kinds.get(feature), None | Some(ColumnKind::Category(_)))
}
