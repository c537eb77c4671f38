//! Leaves for losses with no curvature, where Newton's step says nothing of how far to go.

use boskage_runtime::Result;

use super::LeafFitter;
use crate::backend::{GrownTree, Leaf, LeafBackend, ResidualRanks};
use crate::sort::quantiles;

/// Sets each leaf to the quantile of its rows' residuals that the loss asks for, if it asks.
pub(super) fn set_quantiles(
    grown_trees: &mut [GrownTree],
    fitter: LeafFitter<'_>,
    backend: &mut dyn LeafBackend,
) -> Result<()> {
    if fitter.objective.task.losses[0].leaf_quantile().is_none() {
        return Ok(());
    }
    let occupied = |grown: &GrownTree| {
        let leaves = grown.leaves().map(|leaf| (leaf, grown.sums[leaf.value_index].hessian));
        Vec::from_iter(leaves.filter(|&(_, weight)| weight > 0))
    };
    let found = find(grown_trees.iter().flat_map(occupied), quantiles::ranks, fitter, backend)?;
    let mut found = found.chunks(2).map(|pair| pair[0].midpoint(pair[1]));
    for grown in grown_trees {
        occupied(grown)
            .into_iter()
            .zip(&mut found)
            .for_each(|((leaf, _), value)| grown.tree.values[leaf.value_index] = value);
        spread_upwards(grown);
        smooth_downwards(grown);
        super::enforce_monotone(&mut grown.tree, &fitter.config.monotone_constraints);
    }
    Ok(())
}

/// For each leaf, with its weight, how far apart the residuals lie that are near its quantile. Empty
/// if the loss has curvature.
pub(super) fn spreads(
    leaves: impl Iterator<Item = (Leaf, i64)>,
    fitter: LeafFitter<'_>,
    backend: &mut dyn LeafBackend,
) -> Result<Vec<f64>> {
    let around = |alpha: f64, weight| {
        [-0.5, 0.5].map(|side| quantiles::ranks(alpha + side * alpha.min(1.0 - alpha), weight)[0])
    };
    Ok(find(leaves, around, fitter, backend)?.chunks(2).map(|ends| ends[1] - ends[0]).collect())
}

/// Two residuals of each leaf, at the `ranks` for its loss's quantile and its weight.
fn find(
    leaves: impl Iterator<Item = (Leaf, i64)>,
    ranks: impl Fn(f64, i64) -> [i64; 2],
    fitter: LeafFitter<'_>,
    backend: &mut dyn LeafBackend,
) -> Result<Vec<f64>> {
    let request = |(Leaf { node, output, .. }, weight)| {
        Some(ResidualRanks {
            node,
            output,
            ranks: ranks(fitter.objective.task.losses[output].leaf_quantile()?, weight),
        })
    };
    match Vec::from_iter(leaves.filter_map(request)) {
        requests if requests.is_empty() => Ok(Vec::new()),
        requests => backend.find_residuals(&requests),
    }
}

/// Gives each split node the weighted mean of its children.
fn spread_upwards(grown: &mut GrownTree) {
    for (parent, [left, right]) in grown.parent_child_indices().into_iter().rev() {
        let share = grown.sums[right].hessian as f64 / grown.sums[parent].hessian.max(1) as f64;
        let values = &mut grown.tree.values;
        values[parent] = values[left] * (1.0 - share) + values[right] * share;
    }
}

fn smooth_downwards(grown: &mut GrownTree) {
    for (parent, children) in grown.parent_child_indices() {
        let smoothing = grown.smoothing[parent % grown.smoothing.len()];
        for child in children.into_iter().filter(|_| smoothing > 0.0) {
            let share = smoothing / (grown.sums[child].hessian as f64 + smoothing);
            let values = &mut grown.tree.values;
            values[child] += share * (values[parent] - values[child]);
        }
    }
}
