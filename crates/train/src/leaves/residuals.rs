//! Leaves for losses with no curvature, where Newton's step says nothing of how far to go.

use boskage_runtime::Result;

use crate::backend::{Draft, Leaf, Ranks};
use crate::{Backend, Problem, quantiles};

/// Sets each leaf to the quantile of its rows' residuals that the loss asks for, if it asks.
pub(super) fn set_quantiles(
    drafts: &mut [Draft],
    problem: &Problem<'_>,
    backend: &mut dyn Backend,
) -> Result<()> {
    if problem.task.losses[0].leaf_quantile().is_none() {
        return Ok(());
    }
    let occupied = |draft: &Draft| {
        let leaves = draft.leaves().map(|leaf| (leaf, draft.sums[leaf.place].hessian));
        Vec::from_iter(leaves.filter(|&(_, weight)| weight > 0))
    };
    let found = find(drafts.iter().flat_map(occupied), quantiles::ranks, problem, backend)?;
    let mut found = found.chunks(2).map(|pair| pair[0].midpoint(pair[1]));
    for draft in drafts {
        occupied(draft)
            .into_iter()
            .zip(&mut found)
            .for_each(|((leaf, _), value)| draft.tree.values[leaf.place] = value);
        spread_upwards(draft);
        smooth_downwards(draft);
        super::confine(&mut draft.tree, &problem.signs);
    }
    Ok(())
}

/// For each leaf, with its weight, how far apart the residuals lie that are near its quantile. Empty
/// if the loss has curvature.
pub(super) fn spreads(
    leaves: impl Iterator<Item = (Leaf, i64)>,
    problem: &Problem<'_>,
    backend: &mut dyn Backend,
) -> Result<Vec<f64>> {
    let around = |alpha: f64, weight| {
        [-0.5, 0.5].map(|side| quantiles::ranks(alpha + side * alpha.min(1.0 - alpha), weight)[0])
    };
    Ok(find(leaves, around, problem, backend)?.chunks(2).map(|ends| ends[1] - ends[0]).collect())
}

/// Two residuals of each leaf, at the `ranks` for its loss's quantile and its weight.
fn find(
    leaves: impl Iterator<Item = (Leaf, i64)>,
    ranks: impl Fn(f64, i64) -> [i64; 2],
    problem: &Problem<'_>,
    backend: &mut dyn Backend,
) -> Result<Vec<f64>> {
    let request = |(Leaf { node, output, .. }, weight)| {
        Some(Ranks {
            node,
            output,
            ranks: ranks(problem.task.losses[output].leaf_quantile()?, weight),
        })
    };
    match Vec::from_iter(leaves.filter_map(request)) {
        requests if requests.is_empty() => Ok(Vec::new()),
        requests => backend.find_residuals(&requests),
    }
}

/// Gives each split node the weighted mean of its children.
fn spread_upwards(draft: &mut Draft) {
    for (parent, [left, right]) in draft.families().into_iter().rev() {
        let share = draft.sums[right].hessian as f64 / draft.sums[parent].hessian.max(1) as f64;
        let values = &mut draft.tree.values;
        values[parent] = values[left] * (1.0 - share) + values[right] * share;
    }
}

fn smooth_downwards(draft: &mut Draft) {
    for (parent, children) in draft.families() {
        let smoothing = draft.smoothing[parent % draft.smoothing.len()];
        for child in children.into_iter().filter(|_| smoothing > 0.0) {
            let share = smoothing / (draft.sums[child].hessian as f64 + smoothing);
            let values = &mut draft.tree.values;
            values[child] += share * (values[parent] - values[child]);
        }
    }
}
