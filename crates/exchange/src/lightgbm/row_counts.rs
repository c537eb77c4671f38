//! Converts covers to row counts. Our SHAP values weight branches by cover, and LightGBM's by count.

use boskage_model::Tree;

/// The root's count, if covers are not whole numbers. It is half of `i32::MAX`, to allow for rounding up.
const ROOT_COUNT: f64 = (1 << 30) as f64;

/// A count for each node, in proportion to its cover. No count is 0, since LightGBM divides by them.
pub(super) fn from_covers(tree: &Tree) -> Vec<u32> {
    let leaf_covers =
        || tree.nodes.iter().filter(|node| node.split.is_none()).map(|node| node.cover);
    let total: f64 = leaf_covers().sum();
    let are_counts = total <= ROOT_COUNT && leaf_covers().all(|cover| cover.fract() == 0.0);
    let mut counts = vec![0; tree.nodes.len()];
    for (index, node) in tree.nodes.iter().enumerate().rev() {
        counts[index] = match &node.split {
            Some(split) => counts[split.left] + counts[split.left + 1],
            None if are_counts => (node.cover as u32).max(1),
            None => ((node.cover / total * ROOT_COUNT).round() as u32).max(1),
        };
    }
    counts
}
