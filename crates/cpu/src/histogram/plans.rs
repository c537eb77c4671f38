//! What the histograms of each growing tree are built from, given its sample of columns.

use std::sync::Arc;

use boskage_runtime::Result;
use boskage_train::backend::{NodeId, Root};

use super::passes::{self, Pass};
use crate::bin_matrix::{
    BinMatrix, ByteTiles, Field, FieldSource, FilledTile, Group, RawTable, Storage,
};

#[derive(Default)]
pub(crate) struct TreePlans {
    plans: Vec<TreePlan>,
    /// By [`NodeId`], an index into `plans`.
    tree_of_node: Vec<usize>,
}

pub(super) struct TreePlan {
    pub first_output: usize,
    byte_tiles: Arc<ByteTiles>,
    /// By tile. `None` if column sampling has left the tree none of the tile's columns.
    pub tiles: Vec<Option<TilePlan>>,
}

pub(super) struct TilePlan {
    /// For a dense tile.
    pub passes: Vec<Pass>,
    /// For a tile of [`Storage::ManyBins`], the fields that the tree may split on.
    pub fields: Vec<Field>,
}

impl TreePlans {
    /// Replaces the plans of the last trees. If `copies_samples`, a tree that has a sample of the columns
    /// gets tiles of just those.
    pub(crate) fn begin_trees(
        &mut self,
        bin_matrix: &BinMatrix,
        table: RawTable<'_>,
        roots: &[Root],
        copies_samples: bool,
    ) -> Result<()> {
        // The last trees' tiles are let go first if they will not do, so that their memory can be reused.
        let previous = self.plans.drain(..).next().filter(|_| !copies_samples);
        for root in roots {
            let byte_tiles = match &previous {
                Some(previous) => Arc::clone(&previous.byte_tiles),
                None => bin_matrix
                    .byte_tiles(table, root.columns.as_ref().filter(|_| copies_samples))?,
            };
            self.plans.push(TreePlan::new(bin_matrix, byte_tiles, root));
        }
        self.tree_of_node = (0..roots.len()).collect();
        Ok(())
    }

    /// Records that the next two node numbers are the children of `parent`.
    pub(crate) fn add_children(&mut self, parent: NodeId) {
        self.tree_of_node.extend([self.tree_of_node[parent.0]; 2]);
    }

    /// One of the tiles of the node's tree, unless that may split on none of its columns.
    pub(crate) fn tile<'a>(
        &'a self,
        bin_matrix: &'a BinMatrix,
        node: NodeId,
        index: usize,
    ) -> Option<&'a FilledTile> {
        let plan = self.of_node(node);
        plan.tiles[index].as_ref().and(bin_matrix.tile(&plan.byte_tiles, index))
    }

    pub(super) fn of_node(&self, node: NodeId) -> &TreePlan {
        &self.plans[self.tree_of_node[node.0]]
    }
}

impl TreePlan {
    fn new(bin_matrix: &BinMatrix, byte_tiles: Arc<ByteTiles>, root: &Root) -> Self {
        let allows = |id| root.columns.as_ref().is_none_or(|allowed| allowed.contains(id));
        let is_wanted = |field: &Field| match field.source {
            FieldSource::Bundle(index) => {
                bin_matrix.columns.bundles[index].columns.iter().any(|column| allows(column.id))
            }
            FieldSource::Wide(index) => allows(bin_matrix.columns.wide[index].id),
            FieldSource::Uncopied(id) => allows(id),
        };
        let plan = |index| {
            let tile = &bin_matrix.tile(&byte_tiles, index)?.layout;
            let mut columns = tile.groups.iter().flat_map(Group::columns);
            let fields = if tile.storage == Storage::ManyBins { &tile.fields[..] } else { &[] };
            columns.any(|column| allows(column.id)).then(|| TilePlan {
                passes: passes::plan(tile, is_wanted),
                fields: fields.iter().copied().filter(is_wanted).collect(),
            })
        };
        let tiles = (0..bin_matrix.shapes.len()).map(plan).collect();
        Self { first_output: root.output, byte_tiles, tiles }
    }
}
