//! Leaves for losses with no curvature, where Newton's step says nothing of how far to go.

use boskage_runtime::Result;

use crate::backend::{Draft, Ranks};
use crate::{Backend, Problem, quantiles};

/// Sets each leaf to the quantile of its rows' residuals that the loss asks for, if it asks.
pub(super) fn set_quantiles(
    drafts: &mut [Draft],
    problem: &Problem<'_>,
    backend: &mut dyn Backend,
) -> Result<()> {
    let mut wanted = Vec::new();
    for draft in drafts.iter().filter(|draft| draft.sums[0].hessian > 0) {
        for leaf in draft.leaves() {
            let Some(alpha) = problem.task.losses[leaf.output].leaf_quantile() else {
                return Ok(());
            };
            let ranks = quantiles::ranks(alpha, draft.sums[leaf.place].hessian).to_vec();
            wanted.push(Ranks { node: leaf.node, output: leaf.output, ranks });
        }
    }
    let found = backend.find_residuals(&wanted)?;
    let mut found = found.chunks(2).map(|pair| pair[0].midpoint(pair[1]));
    for draft in drafts.iter_mut().filter(|draft| draft.sums[0].hessian > 0) {
        let places = Vec::from_iter(draft.leaves().map(|leaf| leaf.place));
        places
            .into_iter()
            .zip(&mut found)
            .for_each(|(place, value)| draft.tree.values[place] = value);
        spread_upwards(draft);
        smooth_downwards(draft);
        super::bounds::confine(&mut draft.tree, &problem.signs);
    }
    Ok(())
}

/// The places of each split node's values and of its children's, from the root down.
fn families(draft: &Draft) -> Vec<(usize, [usize; 2])> {
    let width = draft.tree.width();
    let splits = draft
        .tree
        .nodes
        .iter()
        .enumerate()
        .filter_map(|(index, node)| Some((index, node.split.as_ref()?.left)));
    let of_split = |(index, left): (usize, usize)| {
        (0..width).map(move |k| (index * width + k, [left * width + k, (left + 1) * width + k]))
    };
    splits.flat_map(of_split).collect()
}

/// Gives each split node the weighted mean of its children.
fn spread_upwards(draft: &mut Draft) {
    for (parent, [left, right]) in families(draft).into_iter().rev() {
        let share = draft.sums[right].hessian as f64 / draft.sums[parent].hessian as f64;
        let values = &mut draft.tree.values;
        values[parent] = values[left] * (1.0 - share) + values[right] * share;
    }
}

fn smooth_downwards(draft: &mut Draft) {
    for (parent, children) in families(draft) {
        let smoothing = draft.smoothing[parent % draft.smoothing.len()];
        for child in children.into_iter().filter(|_| smoothing > 0.0) {
            let share = smoothing / (draft.sums[child].hessian as f64 + smoothing);
            let values = &mut draft.tree.values;
            values[child] += share * (values[parent] - values[child]);
        }
    }
}
