//! Monotone constraints, for values that the grower did not set.

use boskage_model::{LinearModel, Tree};

/// The least and the greatest of something.
pub(super) type Bounds = (f64, f64);

pub(super) const FREE: Bounds = (f64::NEG_INFINITY, f64::INFINITY);

/// Keeps each node within bounds as the grower does: whatever lies below either child of a
/// constrained split stays on its side of their midpoint. `monotone_constraints` has each feature's constraint.
/// Returns the bounds of each value.
pub(crate) fn enforce_monotone(tree: &mut Tree, monotone_constraints: &[i8]) -> Vec<Bounds> {
    let (width, mut bounds) = (tree.width(), vec![FREE; tree.values.len()]);
    for (index, node) in tree.nodes.iter_mut().enumerate() {
        node.linear =
            node.linear.take().and_then(|linear| shrunk(*linear, bounds[index])).map(Box::new);
        let Some(split) = &node.split else { continue };
        for output in 0..width {
            let (lower, upper) = bounds[index * width + output];
            let children = [split.left, split.left + 1].map(|child| child * width + output);
            let [left, right] = children.map(|at| tree.values[at].clamp(lower, upper));
            let (below, above) = ((lower, left.midpoint(right)), (left.midpoint(right), upper));
            let limits = match monotone_constraints[split.feature] {
                1 => [below, above],
                -1 => [above, below],
                _ => [(lower, upper); 2],
            };
            for (at, (lower, upper)) in children.into_iter().zip(limits) {
                (bounds[at], tree.values[at]) =
                    ((lower, upper), tree.values[at].clamp(lower, upper));
            }
        }
    }
    bounds
}

/// With its slopes shrunk as little as keeps its whole range within bounds. `None` if none is left.
pub(super) fn shrunk(mut linear: LinearModel, (lower, upper): Bounds) -> Option<LinearModel> {
    linear.intercept = linear.intercept.max(lower).min(upper);
    // The first factor may miss by a rounding.
    for caution in [1.0, 1.0 - 1e-9, 0.5, 0.0] {
        linear.terms.retain(|term| term.slope != 0.0);
        if linear.terms.is_empty() || !linear.is_summable() {
            break;
        }
        let ((least, most), middle) = (linear.range(), linear.intercept);
        if lower <= least && most <= upper {
            return Some(linear);
        }
        let share = |end: f64, bound: f64, is_within| {
            if is_within { 1.0 } else { (bound - middle) / (end - middle) }
        };
        let factor = share(least, lower, lower <= least).min(share(most, upper, most <= upper));
        linear.terms.iter_mut().for_each(|term| term.slope *= factor.clamp(0.0, 1.0) * caution);
    }
    None
}
