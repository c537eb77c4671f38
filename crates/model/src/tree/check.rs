//! The invariants of a [`Tree`]. A model from a file is checked once, and prediction then relies on
//! them, in places without bounds checks.

use boskage_data::ColumnKind;
use boskage_runtime::{Result, ensure};

use super::{LinearModel, Split, SplitTest, Tree, is_summable};
use crate::{FeatureId, Model};

impl Tree {
    /// Checks the tree against the features and outputs of its `model`.
    pub(crate) fn check(&self, model: &Model) -> Result<()> {
        let (width, rate, outputs) = (self.width(), self.rate, model.outputs());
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
                    width == 1 && node.split.is_none() && linear_fits(linear, model),
                    ModelFile,
                    "node {index} has a malformed linear model"
                );
            }
            if let Some(split) = &node.split {
                ensure!(
                    split_fits(split, model),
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

fn split_fits(split: &Split, model: &Model) -> bool {
    match (&split.test, kind_of(split.feature, model)) {
        (SplitTest::AtMost(threshold), _) => {
            is_ordered(split.feature, model) && !threshold.is_nan()
        }
        (SplitTest::OneOf(codes), Some(ColumnKind::Category(levels))) => {
            codes.is_sorted_by(|a, b| a < b)
                && codes.last().is_none_or(|&code| (code as usize) < levels.len())
        }
        (SplitTest::OneOf(_), _) => false,
    }
}

fn linear_fits(linear: &LinearModel, model: &Model) -> bool {
    !linear.terms.is_empty()
        && linear.terms.is_sorted_by(|a, b| a.feature < b.feature)
        && linear.terms.iter().all(|term| is_ordered(term.feature, model))
        && linear.is_summable()
}

/// Whether the feature exists, and holds numbers or times.
fn is_ordered(feature: FeatureId, model: &Model) -> bool {
    !matches!(kind_of(feature, model), None | Some(ColumnKind::Category(_) | ColumnKind::Text))
}

fn kind_of(feature: FeatureId, model: &Model) -> Option<&ColumnKind> {
    (feature < model.feature_count()).then(|| model.feature_kind(feature))
}
