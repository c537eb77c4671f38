//! `forced_splits`, resolved against the bins of a table.

use boskage_runtime::{Result, bail, ensure};

use super::constraints::{Interactions, is_categorical};
use crate::binning::{Bin, Binning, ColumnId};
use crate::params::ForcedSplit;

/// One split of a tree of them, whose root is at index 0.
#[derive(Clone)]
pub(crate) struct ForcedNode {
    /// The column and the last bin that goes left. `None` if the column is constant or ignored, which leaves
    /// the node and those below it to the search.
    pub rule: Option<(ColumnId, Bin)>,
    /// The indices of the forced splits on its left and on its right.
    pub children: [Option<usize>; 2],
}

pub(crate) fn resolve(
    splits: &[ForcedSplit],
    binning: &Binning,
    interactions: Option<&Interactions>,
) -> Result<Vec<ForcedNode>> {
    let mut by_depth = Vec::from_iter(splits);
    by_depth.sort_by_key(|split| split.path.len());
    let mut nodes: Vec<ForcedNode> = Vec::new();
    for ForcedSplit { column: key, threshold, path } in by_depth {
        let feature = binning.schema.position(key)?;
        ensure!(
            !is_categorical(&binning.schema, feature),
            Parameter,
            "{key} holds categories, which have no threshold; add a column of 0 and 1 to split on"
        );
        let column = binning.ids().find(|&id| binning.column(id).feature == feature);

        // Follow the path to the empty place where this split belongs.
        let (mut next, mut parent) = ((!nodes.is_empty()).then_some(0), None);
        let mut columns_on_path = Vec::from_iter(column);
        for &side in path {
            let Some(node) = next else {
                bail!(Parameter, "the split on {key} lies below a node that has no forced split")
            };
            columns_on_path.extend(nodes[node].rule.map(|(column, _)| column));
            (next, parent) = (nodes[node].children[side as usize], Some((node, side)));
        }
        ensure!(
            next.is_none(),
            Parameter,
            "the split on {key} has the same path as another; keep one"
        );
        ensure!(
            interactions.is_none_or(|Interactions(groups)| {
                groups.iter().any(|group| columns_on_path.iter().all(|&id| group.contains(id)))
            }),
            Parameter,
            "the split on {key} and those above it are in no one group of interaction_constraints"
        );

        if let Some((parent, side)) = parent {
            nodes[parent].children[side as usize] = Some(nodes.len());
        }
        let rule = column.map(|id| (id, binning.column(id).bin(*threshold)));
        nodes.push(ForcedNode { rule, children: [None; 2] });
    }
    Ok(nodes)
}
