//! Decides where each tree's top, which bitsets evaluate, ends.

use std::collections::BinaryHeap;

use boskage_math::to_order_key;

use super::exit_indices::BYTE_EXITS;
use super::tree_top::MAX_EXITS;
use crate::{RankedEnsemble, Split, Tree};

// Roughly how many cycles each kind of work takes for a block of rows.
/// A split in the top of a large tree, whose outcome is seldom in a near cache.
const SPLIT_CYCLES: usize = 8;
/// Starting and ending a walk on ranks.
const WALK_CYCLES: usize = 1500;
/// One step of such a walk.
const STEP_CYCLES: usize = 800;
/// Walking the rest of a very large tree on the values themselves.
const FLAT_WALK_CYCLES: usize = 10_000;
/// Finding the ranks in one slot.
const SLOT_CYCLES: usize = 2000;

pub(super) struct TreeCut<'t> {
    /// The splits of the top with their nodes, parents first.
    pub top: Vec<(usize, &'t Split)>,
    /// How many levels are left for a [`TreeBottom`](super::tree_bottom::TreeBottom), if any.
    pub ranked_steps: usize,
}

/// The cut of each tree, and the trees with [`ranked_steps`](TreeCut::ranked_steps) in their order.
pub(super) fn cut_trees(trees: &[Tree]) -> (Vec<TreeCut<'_>>, Option<RankedEnsemble>) {
    let mut walks = Vec::from_iter(trees.iter().map(best_walk));
    let walked = Vec::from_iter((0..trees.len()).filter(|&tree| walks[tree].is_some()));
    let saved_cycles: usize = walks.iter().flatten().map(|walk| walk.saved_cycles).sum();
    let ensemble = RankedEnsemble::new(trees, &walked)
        .filter(|ensemble| ensemble.slots().len() * SLOT_CYCLES < saved_cycles);
    if ensemble.is_none() {
        walks.fill(None);
    }
    let cuts = trees.iter().zip(walks).map(|(tree, walk)| match walk {
        Some(Walk { steps, .. }) => TreeCut { top: higher_than(steps, tree), ranked_steps: steps },
        None => TreeCut { top: most_visited(tree), ranked_steps: 0 },
    });
    (cuts.collect(), ensemble)
}

#[derive(Clone, Copy)]
struct Walk {
    steps: usize,
    saved_cycles: usize,
}

/// The number of steps on ranks that saves the most time, if any does.
fn best_walk(tree: &Tree) -> Option<Walk> {
    let mut top_splits = tree.leaves() - 1;
    let cycles_without = match top_splits {
        ..MAX_EXITS => top_splits * SPLIT_CYCLES,
        _ => MAX_EXITS * SPLIT_CYCLES + FLAT_WALK_CYCLES,
    };
    if cycles_without <= WALK_CYCLES + STEP_CYCLES || !RankedEnsemble::can_hold(tree) {
        return None;
    }
    let heights = heights(tree);
    let mut nodes_of_height = vec![0; heights[0] + 1];
    heights.iter().for_each(|&height| nodes_of_height[height] += 1);
    let walks = (1..=heights[0]).filter_map(|steps| {
        top_splits -= nodes_of_height[steps];
        let cycles = top_splits * SPLIT_CYCLES + WALK_CYCLES + steps * STEP_CYCLES;
        let saved_cycles = cycles_without.checked_sub(cycles)?;
        (top_splits < BYTE_EXITS).then_some(Walk { steps, saved_cycles })
    });
    walks.max_by_key(|walk| walk.saved_cycles)
}

/// Each node's distance from the deepest leaf below it.
fn heights(tree: &Tree) -> Vec<usize> {
    let mut heights = vec![0; tree.nodes.len()];
    for (node, split) in splits_of(tree).rev() {
        heights[node] = 1 + heights[split.left].max(heights[split.left + 1]);
    }
    heights
}

fn splits_of(tree: &Tree) -> impl DoubleEndedIterator<Item = (usize, &Split)> {
    tree.nodes.iter().enumerate().filter_map(|(index, node)| Some((index, node.split.as_ref()?)))
}

fn higher_than(height: usize, tree: &Tree) -> Vec<(usize, &Split)> {
    let heights = heights(tree);
    splits_of(tree).filter(|&(node, _)| heights[node] > height).collect()
}

/// All the splits or, in a very large tree, those with the largest covers.
fn most_visited(tree: &Tree) -> Vec<(usize, &Split)> {
    if tree.leaves() <= MAX_EXITS {
        return splits_of(tree).collect();
    }
    let (mut chosen, mut frontier) = (Vec::new(), BinaryHeap::from([(0, 0)]));
    while chosen.len() + 1 < MAX_EXITS
        && let Some((_, node)) = frontier.pop()
    {
        let Some(split) = &tree.nodes[node].split else { continue };
        chosen.push((node, split));
        let by_cover = |child: usize| (to_order_key(tree.nodes[child].cover), child);
        frontier.extend(split.children().map(by_cover));
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Node, Side, SplitTest};

    fn full_tree(depth: u32, features: usize) -> Tree {
        let splits = (1 << depth) - 1;
        let node = |index: usize| {
            let (feature, test) = (index % features, SplitTest::AtMost((index % 100) as f64));
            let split =
                Split { feature, test, missing: Side::Left, gain: 1.0, left: 2 * index + 1 };
            Node { cover: 1.0, split: (index < splits).then_some(split), linear: None }
        };
        let nodes = Vec::from_iter((0..=2 * splits).map(node));
        Tree { output: 0, rate: 1.0, values: vec![0.0; nodes.len()], nodes }
    }

    #[test]
    fn only_large_trees_on_few_features_are_walked_on_ranks() {
        let cuts_of = |trees: &[Tree]| {
            Vec::from_iter(cut_trees(trees).0.iter().map(|cut| (cut.top.len(), cut.ranked_steps)))
        };
        assert_eq!(cuts_of(&[full_tree(8, 3), full_tree(12, 3)]), [(255, 0), (127, 5)]);
        assert_eq!(cuts_of(&[full_tree(12, 300)]), [(4095, 0)]);
    }
}
