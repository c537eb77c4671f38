//! Restores monotone constraints after leaf values have changed.
//!
//! The rule is the grower's: at a split on a constrained feature, each subtree stays on its own side of
//! the midpoint of the two children's values. A linear leaf must stay there over its whole range, so
//! the constraints hold exactly for linear leaves too.

use boskage_model::{LinearModel, Tree};

use crate::tree::formulas::Bounds;

/// Clamps each value and linear model, from the root down, and returns the bounds of each value.
/// `constraints` has -1, 0 or 1 for each feature.
pub(crate) fn enforce_monotone(tree: &mut Tree, constraints: &[i8]) -> Vec<Bounds> {
    let width = tree.width();
    let mut bounds = vec![Bounds::UNBOUNDED; tree.values.len()];
    for (index, node) in tree.nodes.iter_mut().enumerate() {
        if let Some(linear) = node.linear.take() {
            // A tree with linear leaves has one output, so one value for each node.
            node.linear = shrink_into(*linear, bounds[index]).map(Box::new);
        }
        let Some(split) = &node.split else { continue };
        for output in 0..width {
            let children = [split.left, split.left + 1].map(|child| child * width + output);
            let child_values = children.map(|child| tree.values[child]);
            let child_bounds = bounds[index * width + output]
                .of_children(child_values, constraints[split.feature].into());
            for (child, child_bounds) in children.into_iter().zip(child_bounds) {
                bounds[child] = child_bounds;
                tree.values[child] = child_bounds.clamp(tree.values[child]);
            }
        }
    }
    bounds
}

/// Scales the slopes down just enough for all of the model's values to lie within `bounds`. Returns
/// `None` if no slope is left.
pub(super) fn shrink_into(mut linear: LinearModel, bounds: Bounds) -> Option<LinearModel> {
    let Bounds { lower, upper } = bounds;
    let intercept = linear.intercept.max(lower).min(upper);
    linear.intercept = intercept;
    // Rounding can leave the range just outside the bounds, so each further attempt shrinks it more.
    for safety_factor in [1.0, 1.0 - 1e-9, 0.5, 0.0] {
        linear.terms.retain(|term| term.slope != 0.0);
        if linear.terms.is_empty() || !linear.is_summable() {
            break;
        }
        let (min, max) = linear.range();
        if lower <= min && max <= upper {
            return Some(linear);
        }
        let to_fit_lower = if lower <= min { 1.0 } else { (lower - intercept) / (min - intercept) };
        let to_fit_upper = if max <= upper { 1.0 } else { (upper - intercept) / (max - intercept) };
        let factor = to_fit_lower.min(to_fit_upper).clamp(0.0, 1.0) * safety_factor;
        linear.terms.iter_mut().for_each(|term| term.slope *= factor);
    }
    None
}
