//! Penalties on the gains of particular columns, as LightGBM has them.
//!
//! The columns of a node compete by `gain × factor - cost`. The factor comes from `feature_contri` and
//! `monotone_penalty`, and the cost from cost-efficient gradient boosting (Peter et al. 2017).
//!
//! The paper records which rows have paid for each column. Here a column is free below a split on it.
//! Elsewhere the rows pay but for the largest share of them that the column has split in the tree of any
//! earlier round. So no cost depends on the order in which a tree's nodes are split.

use std::f64::consts::LN_2;

use boskage_math::{Real, exp};
use boskage_model::Tree;
use boskage_runtime::Result;

use super::constraints::by_binned_column;
use crate::binning::{Binning, ColumnId};
use crate::params::Settings;

/// What one column's penalties do to the score of its best split at one node.
#[derive(Clone, Copy, Debug)]
pub struct ScorePenalty<R = f64> {
    pub factor: R,
    pub shift: R,
}

impl ScorePenalty {
    /// The gain is the score minus the `node_score`.
    pub(crate) fn on_gain(factor: f64, cost: f64, node_score: f64) -> Self {
        Self { factor, shift: node_score * (1.0 - factor) - cost }
    }
}

impl<R: Real> ScorePenalty<R> {
    #[inline]
    pub fn apply(self, score: R) -> R {
        score * self.factor + self.shift
    }
}

/// The parameters, resolved for each column. The costs include `cegb_tradeoff`.
#[derive(Clone)]
pub(crate) struct ColumnPenalties {
    factors: Vec<f64>,
    monotone_penalty: f64,
    cost_per_split_row: f64,
    coupled_costs: Vec<f64>,
    lazy_costs: Vec<f64>,
}

impl ColumnPenalties {
    /// `None` if no column has any.
    pub(crate) fn new(settings: &Settings, binning: &Binning) -> Result<Option<Self>> {
        if !settings.penalizes_columns() {
            return Ok(None);
        }
        let costs = |parameter, given| {
            let costs = by_binned_column(parameter, given, 0.0, binning)?;
            Result::Ok(costs.into_iter().map(|cost| cost * settings.cegb_tradeoff).collect())
        };
        Ok(Some(Self {
            factors: by_binned_column(
                "feature_contri",
                settings.feature_contri.as_ref(),
                1.0,
                binning,
            )?,
            monotone_penalty: settings.monotone_penalty,
            cost_per_split_row: settings.cegb_penalty_split * settings.cegb_tradeoff,
            coupled_costs: costs(
                "cegb_penalty_feature_coupled",
                settings.cegb_penalty_feature_coupled.as_ref(),
            )?,
            lazy_costs: costs(
                "cegb_penalty_feature_lazy",
                settings.cegb_penalty_feature_lazy.as_ref(),
            )?,
        }))
    }

    pub(crate) fn factor(&self, column: ColumnId, is_monotone: bool, depth: usize) -> f64 {
        let penalty = if is_monotone { self.monotone_penalty } else { 0.0 };
        if penalty == 0.0 {
            return self.factors[column.index()];
        }
        let lost_fraction = penalty.min(1.0) * exp((penalty.max(1.0) - 1.0 - depth as f64) * LN_2);
        self.factors[column.index()] * (1.0 - lost_fraction).max(0.0)
    }

    /// At a node of this many `rows`, of which the share `paid` has needed the column before.
    pub(crate) fn cost(&self, column: ColumnId, rows: u64, paid: f64) -> f64 {
        let cost_per_row = self.cost_per_split_row + self.lazy_costs[column.index()] * (1.0 - paid);
        cost_per_row * rows as f64
            + if paid > 0.0 { 0.0 } else { self.coupled_costs[column.index()] }
    }
}

/// For each feature, the largest share of a tree's cover that has passed a split on it.
#[derive(Default)]
pub(crate) struct FeatureUsage {
    shares: Vec<f64>,
    trees_seen: usize,
}

impl FeatureUsage {
    /// Takes in those of the `trees` that were added since the last call.
    pub(crate) fn update(&mut self, trees: &[Tree], features: usize) {
        self.shares.resize(features, 0.0);
        for tree in &trees[self.trees_seen..] {
            let mut in_tree = vec![0.0; features];
            // Each node, with the features on the path to it.
            let mut pending = vec![(0, Vec::new())];
            while let Some((index, mut path)) = pending.pop() {
                let Some(split) = &tree.nodes[index].split else { continue };
                if !path.contains(&split.feature) {
                    in_tree[split.feature] += tree.nodes[index].cover / tree.nodes[0].cover;
                    path.push(split.feature);
                }
                pending.extend([(split.left, path.clone()), (split.left + 1, path)]);
            }
            for (share, own) in self.shares.iter_mut().zip(in_tree) {
                *share = share.max(own).min(1.0);
            }
        }
        self.trees_seen = trees.len();
    }

    pub(crate) fn share(&self, feature: usize) -> f64 {
        self.shares.get(feature).copied().unwrap_or(0.0)
    }
}
