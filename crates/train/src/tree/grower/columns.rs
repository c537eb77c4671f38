//! Which columns a node may split on: column sampling, and interaction constraints.

use std::sync::Arc;

use boskage_math::RandomKey;

use super::node::Node;
use crate::binning::{Binning, ColumnId, ColumnSet};
use crate::params::Settings;
use crate::split::constraints::Interactions;

/// The labels of the streams that derive from a tree's key. 0 and 1 lead to the root's children.
const TREE_STREAM: u64 = 2;
const LEVEL_STREAM: u64 = 3;

/// The choice of columns for one tree's nodes.
pub(super) struct ColumnChoice<'a> {
    settings: &'a Settings,
    interactions: Option<&'a Interactions>,
    key: RandomKey,
    columns: usize,
    /// `None` if there is no sampling and no constraint.
    for_tree: Option<Vec<ColumnId>>,
    for_levels: Vec<(Vec<ColumnId>, Arc<ColumnSet>)>,
}

impl<'a> ColumnChoice<'a> {
    pub(super) fn new(
        settings: &'a Settings,
        binning: &Binning,
        interactions: Option<&'a Interactions>,
        key: RandomKey,
    ) -> Self {
        let shares =
            [settings.colsample_bytree, settings.colsample_bylevel, settings.colsample_bynode];
        let for_tree = (shares != [1.0; 3] || interactions.is_some())
            .then(|| sample(binning.ids().collect(), shares[0], key.child(TREE_STREAM)));
        let columns = binning.columns.len();
        Self { settings, interactions, key, columns, for_tree, for_levels: Vec::new() }
    }

    pub(super) fn for_tree(&self) -> Option<ColumnSet> {
        Some(ColumnSet::new(self.columns, self.for_tree.as_ref()?.iter().copied()))
    }

    pub(super) fn for_node(&mut self, node: &Node) -> Option<Arc<ColumnSet>> {
        let for_tree = self.for_tree.as_ref()?;
        let level = if self.settings.colsample_bylevel < 1.0 { node.depth } else { 0 };
        for depth in self.for_levels.len()..=level {
            let key = self.key.child(LEVEL_STREAM).child(depth as u64);
            let ids = sample(for_tree.clone(), self.settings.colsample_bylevel, key);
            let set = ColumnSet::new(self.columns, ids.iter().copied());
            self.for_levels.push((ids, Arc::new(set)));
        }
        let (ids, set) = &self.for_levels[level];
        if node.groups.is_none() && self.settings.colsample_bynode == 1.0 {
            return Some(Arc::clone(set));
        }
        let mut ids = ids.clone();
        if let Some((groups, Interactions(sets))) = node.groups.as_ref().zip(self.interactions) {
            ids.retain(|&id| groups.iter().any(|&group| sets[group].contains(id)));
        }
        let ids = sample(ids, self.settings.colsample_bynode, node.key.child(u64::MAX));
        Some(Arc::new(ColumnSet::new(self.columns, ids)))
    }

    /// The groups that remain open below a split of `parent` on `column`.
    pub(super) fn groups_below(&self, parent: &Node, column: ColumnId) -> Option<Vec<usize>> {
        let Interactions(sets) = self.interactions?;
        let open = parent.groups.clone().unwrap_or_else(|| (0..sets.len()).collect());
        Some(open.into_iter().filter(|&group| sets[group].contains(column)).collect())
    }
}

/// The `share` of the columns that have the lowest draws, and at least one.
fn sample(columns: Vec<ColumnId>, share: f64, key: RandomKey) -> Vec<ColumnId> {
    let count = ((columns.len() as f64 * share).round() as usize).max(1);
    if count >= columns.len() {
        return columns;
    }
    let mut drawn: Vec<_> = columns.into_iter().map(|id| (key.draw(id.0.into()), id)).collect();
    drawn.select_nth_unstable(count).0.iter().map(|&(_, id)| id).collect()
}
