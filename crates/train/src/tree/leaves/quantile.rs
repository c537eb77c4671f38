//! Leaf values for losses without curvature, such as absolute error and the quantile loss.
//!
//! A Newton step says nothing about how far to go under such a loss. So, as in LAD regression
//! (Friedman 2001), each leaf takes the weighted quantile of its rows' residuals. Ours is exact, also
//! over several shards.

use boskage_runtime::Result;

use super::{LeafFitter, NonEmptyLeaf, enforce_monotone, non_empty_leaves};
use crate::backend::{GrownTree, LeafBackend, ResidualRanks};
use crate::sort::quantiles;

/// Does nothing if the loss has curvature.
pub(super) fn set_leaves(
    trees: &mut [GrownTree],
    fitter: LeafFitter<'_>,
    backend: &mut dyn LeafBackend,
) -> Result<()> {
    if fitter.leaf_quantile(0).is_none() {
        return Ok(());
    }
    let leaves = Vec::from_iter(non_empty_leaves(trees));
    // Any value between these two residuals minimises the loss.
    let optima = find_residuals(&leaves, quantiles::ranks, fitter, backend)?;
    for (NonEmptyLeaf { tree, leaf, .. }, [low, high]) in leaves.into_iter().zip(optima) {
        trees[tree].tree.values[leaf.value_index] = low.midpoint(high);
    }
    for grown in trees {
        set_parents_to_mean_of_children(grown);
        apply_path_smoothing(grown);
        enforce_monotone(&mut grown.tree, &fitter.config.monotone_constraints);
    }
    Ok(())
}

/// The spread of each leaf's residuals around its quantile `alpha`: the distance between the quantiles
/// `alpha ± min(alpha, 1 - alpha) / 2`. For the median, that is the interquartile range.
pub(super) fn residual_spreads(
    leaves: &[NonEmptyLeaf],
    fitter: LeafFitter<'_>,
    backend: &mut dyn LeafBackend,
) -> Result<Vec<f64>> {
    let ranks_around = |alpha: f64, total_weight| {
        let half_width = 0.5 * alpha.min(1.0 - alpha);
        [alpha - half_width, alpha + half_width].map(|end| quantiles::ranks(end, total_weight)[0])
    };
    let ends = find_residuals(leaves, ranks_around, fitter, backend)?;
    Ok(ends.into_iter().map(|[low, high]| high - low).collect())
}

/// Each leaf's two residuals at `ranks_of(alpha, total weight)`, where `alpha` is its loss's quantile.
fn find_residuals(
    leaves: &[NonEmptyLeaf],
    ranks_of: impl Fn(f64, i64) -> [i64; 2],
    fitter: LeafFitter<'_>,
    backend: &mut dyn LeafBackend,
) -> Result<Vec<[f64; 2]>> {
    if leaves.is_empty() {
        return Ok(Vec::new());
    }
    let request = |&NonEmptyLeaf { leaf, hessian, .. }: &NonEmptyLeaf| {
        let alpha =
            fitter.leaf_quantile(leaf.output).expect("every output has a quantile, or none");
        let ranks = ranks_of(alpha, hessian);
        ResidualRanks { node: leaf.node, output: leaf.output, ranks, total_weight: hessian }
    };
    let residuals = backend.find_residuals(&Vec::from_iter(leaves.iter().map(request)))?;
    Ok(residuals.as_chunks().0.to_vec())
}

/// Monotone bounds and path smoothing need a value at every split node.
fn set_parents_to_mean_of_children(grown: &mut GrownTree) {
    for (parent, [left, right]) in grown.parent_child_indices().into_iter().rev() {
        let right_weight =
            grown.sums[right].hessian as f64 / grown.sums[parent].hessian.max(1) as f64;
        let values = &mut grown.tree.values;
        values[parent] = values[left] * (1.0 - right_weight) + values[right] * right_weight;
    }
}

/// `path_smooth`: from the root down, each value moves `smoothing / (H + smoothing)` of the way to its
/// parent's.
fn apply_path_smoothing(grown: &mut GrownTree) {
    let width = grown.tree.width();
    for (parent, children) in grown.parent_child_indices() {
        let smoothing = grown.smoothing[parent % width];
        if smoothing > 0.0 {
            for child in children {
                let parent_weight = smoothing / (grown.sums[child].hessian as f64 + smoothing);
                let values = &mut grown.tree.values;
                values[child] += parent_weight * (values[parent] - values[child]);
            }
        }
    }
}
