//! The columns that a node may split on: column subsampling (Chen and Guestrin 2016), and interaction
//! constraints.
//!
//! The samples are nested. Each tree draws from all columns, each level from its tree's, and each node
//! from those of its level that the interaction constraints allow. Every draw is keyed by the tree, the
//! depth or the node's path, so no sample depends on the order in which nodes are split. A path that
//! has reached `max_interaction` keeps to its own columns, and samples none.

use std::collections::BTreeSet;
use std::sync::Arc;

use boskage_math::{RandomKey, ln_1p};

use super::node::{Node, Nodes};
use crate::binning::{ColumnId, ColumnSet};
use crate::params::Settings;
use crate::setup::TreeConfig;
use crate::split::constraints::Interactions;
use crate::tree::formulas::{LEVEL_STREAM, NODE_STREAM, TREE_STREAM};

pub(super) struct ColumnSampler<'a> {
    config: &'a TreeConfig,
    tree_key: RandomKey,
    column_count: usize,
    /// `None` if every node may use every column.
    tree_sample: Option<Vec<ColumnId>>,
    /// Indexed by depth, and drawn when first needed.
    level_samples: Vec<LevelSample>,
}

struct LevelSample {
    ids: Vec<ColumnId>,
    /// The same columns, shared by the nodes that need no sample of their own.
    set: Arc<ColumnSet>,
}

impl<'a> ColumnSampler<'a> {
    pub(super) fn new(config: &'a TreeConfig, tree_key: RandomKey) -> Self {
        let TreeConfig { settings, binning, interactions, .. } = config;
        let is_constrained = interactions.is_some() || settings.max_interaction > 0;
        let tree_sample = (settings.samples_columns() || is_constrained).then(|| {
            sample(
                config,
                binning.ids().collect(),
                settings.colsample_bytree,
                tree_key.child(TREE_STREAM),
            )
        });
        Self {
            config,
            tree_key,
            column_count: binning.columns.len(),
            tree_sample,
            level_samples: Vec::new(),
        }
    }

    /// The tree's sample, and the columns of any forced splits. `None` means all columns.
    pub(super) fn for_tree(&self) -> Option<ColumnSet> {
        let ids = self.tree_sample.as_ref()?;
        let forced = self.config.forced_splits.iter().filter_map(|split| Some(split.rule?.0));
        Some(ColumnSet::new(self.column_count, ids.iter().copied().chain(forced)))
    }

    /// `None` means all columns.
    pub(super) fn for_node(&mut self, node: &Node, nodes: &Nodes) -> Option<Arc<ColumnSet>> {
        let Settings { colsample_bylevel, colsample_bynode, max_interaction, .. } =
            *self.config.settings;
        if max_interaction > 0 {
            let on_path = BTreeSet::from_iter(nodes.path(node).map(|(rule, ..)| rule.column));
            if on_path.len() == max_interaction {
                return Some(Arc::new(ColumnSet::new(self.column_count, on_path)));
            }
        }
        let tree_sample = self.tree_sample.as_ref()?;

        // Without sampling by level, every level can share the root's.
        let depth = if colsample_bylevel < 1.0 { node.depth } else { 0 };
        for new_depth in self.level_samples.len()..=depth {
            let key = self.tree_key.child(LEVEL_STREAM).child(new_depth as u64);
            let ids = sample(self.config, tree_sample.clone(), colsample_bylevel, key);
            let set = Arc::new(ColumnSet::new(self.column_count, ids.iter().copied()));
            self.level_samples.push(LevelSample { ids, set });
        }
        let level = &self.level_samples[depth];
        if node.interaction_groups.is_none() && colsample_bynode == 1.0 {
            return Some(Arc::clone(&level.set));
        }

        let mut ids = level.ids.clone();
        if let Some(groups) = &node.interaction_groups
            && let Some(Interactions(columns_by_group)) = &self.config.interactions
        {
            ids.retain(|&id| groups.iter().any(|&group| columns_by_group[group].contains(id)));
        }
        let ids = sample(self.config, ids, colsample_bynode, node.key.child(NODE_STREAM));
        Some(Arc::new(ColumnSet::new(self.column_count, ids)))
    }

    /// The interaction groups of the children of `parent`: those of its own that contain `column`.
    pub(super) fn groups_after_split(&self, parent: &Node, column: ColumnId) -> Option<Vec<usize>> {
        let Interactions(columns_by_group) = self.config.interactions.as_ref()?;
        let all_groups = || (0..columns_by_group.len()).collect();
        let mut groups = parent.interaction_groups.clone().unwrap_or_else(all_groups);
        groups.retain(|&group| columns_by_group[group].contains(column));
        Some(groups)
    }
}

/// Samples a `fraction` of the columns, and at least one, by taking those with the lowest random draws.
///
/// Under `feature_weights`, a draw is exponential with its column's weight as the rate (Efraimidis and
/// Spirakis 2006).
fn sample(
    config: &TreeConfig,
    columns: Vec<ColumnId>,
    fraction: f64,
    key: RandomKey,
) -> Vec<ColumnId> {
    let count = ((columns.len() as f64 * fraction).round() as usize).max(1);
    if count >= columns.len() {
        return columns;
    }
    let draw = |id: ColumnId| match &config.sampling_weights {
        None => key.draw(id.0.into()),
        // Positive floats sort as their bits do. Columns of weight 0 come last, in random order.
        Some(weights) => {
            (ln_1p(-key.fraction(id.0.into())).abs() / (weights[id.index()] + 1e-200)).to_bits()
        }
    };
    let mut draws = Vec::from_iter(columns.into_iter().map(|id| (draw(id), id)));
    let (lowest, ..) = draws.select_nth_unstable(count);
    lowest.iter().map(|&(_, id)| id).collect()
}
