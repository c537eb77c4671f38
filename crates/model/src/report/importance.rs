//! Feature importances: totals over the splits on each column.

use boskage_math::exp;

use crate::{Family, InputColumn, Model};

/// What to add up over the splits on a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Importance {
    /// The reduction in the loss. XGBoost calls it `total_gain`.
    Gain,
    /// The weighted hessians of the splits' training rows. XGBoost calls it `total_cover`.
    Cover,
    /// The number of splits. XGBoost calls it `weight`, and LightGBM `split`.
    Count,
}

impl Model {
    /// The total for each feature.
    pub fn feature_importance(&self, kind: Importance) -> Vec<f64> {
        let mut totals = vec![0.0; self.feature_count()];
        for tree in self.trees_in_use() {
            for node in &tree.nodes {
                let Some(split) = &node.split else { continue };
                totals[split.feature] += match kind {
                    Importance::Gain => split.gain * self.gain_factor(tree.output),
                    Importance::Cover => node.cover,
                    Importance::Count => 1.0,
                };
            }
        }
        totals
    }

    /// What puts an `output`'s gains on one scale with the others'. Those of a location are in the square of
    /// its unit, and those of its spread have no unit.
    pub(crate) fn gain_factor(&self, output: usize) -> f64 {
        match self.link.family() {
            None | Some(Family::NegativeBinomial) => 1.0,
            Some(_) if output == 0 => exp(-2.0 * self.intercepts[1]),
            Some(_) => 1.0,
        }
    }

    /// The total for each input column. A derived feature's sources get equal parts of its total.
    pub fn importance(&self, kind: Importance) -> Vec<f64> {
        let mut totals = self.feature_importance(kind);
        let derived_totals = totals.split_off(self.schema.kinds().len());
        for (feature, total) in self.transform.derived.iter().zip(derived_totals) {
            for &InputColumn(column) in feature.sources() {
                totals[column] += total / feature.sources().len() as f64;
            }
        }
        totals
    }
}
