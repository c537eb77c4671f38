//! Covers as the whole numbers of rows that LightGBM's SHAP values weigh branches by.

use boskage_model::Tree;

/// Half of what a count can hold, which leaves room for rounding up.
const ROOT_COUNT: f64 = (1 << 30) as f64;

/// One for each node, in proportion to its cover. None is 0, which LightGBM would divide by.
pub(super) fn of(tree: &Tree) -> Vec<u32> {
    let leaves = || tree.nodes.iter().filter(|node| node.split.is_none()).map(|node| node.cover);
    let total: f64 = leaves().sum();
    let are_counts = total <= ROOT_COUNT && leaves().all(|cover| cover.fract() == 0.0);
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
