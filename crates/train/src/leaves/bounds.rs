//! Monotone constraints, for values that the grower did not set.

use boskage_model::Tree;

/// Clamps each node's values as the grower does: whatever lies below either child of a constrained
/// split stays on its side of their midpoint. `signs` has each feature's constraint.
pub(super) fn confine(tree: &mut Tree, signs: &[i8]) {
    if tree.splits().all(|split| signs[split.feature] == 0) {
        return;
    }
    let width = tree.width();
    let mut bounds = vec![(f64::NEG_INFINITY, f64::INFINITY); tree.values.len()];
    for (index, node) in tree.nodes.iter().enumerate() {
        let Some(split) = &node.split else { continue };
        for output in 0..width {
            let (lower, upper) = bounds[index * width + output];
            let children = [split.left, split.left + 1].map(|child| child * width + output);
            let middle = children.map(|at| tree.values[at].clamp(lower, upper));
            let middle = middle[0].midpoint(middle[1]);
            let limits = match signs[split.feature] {
                1 => [(lower, middle), (middle, upper)],
                -1 => [(middle, upper), (lower, middle)],
                _ => [(lower, upper); 2],
            };
            for (at, (lower, upper)) in children.into_iter().zip(limits) {
                (bounds[at], tree.values[at]) =
                    ((lower, upper), tree.values[at].clamp(lower, upper));
            }
        }
    }
}
