//! Trees that compare one-byte [ranks](RankSlot) in place of values, so that a node fits in 32 bits
//! and a block of rows in the fastest memory. The CPU and the GPU walk the same arrays.
//!
//! From its lowest bit up, a node holds:
//!
//! | Bits | Field |
//! |---|---|
//! | 8 | `255 - i`, for threshold `i` of its slot |
//! | `child_bits` | The index of its left child in the tree. The right one follows it |
//! | 1 | Whether missing values go left |
//! | The rest | Its slot |
//!
//! Adding a rank to a node carries into the child's index exactly if the rank is above `i`, so one
//! addition takes a step. That sends [`RankSlot::MISSING`] right, and 0 in its place sends it left.
//! A leaf is its own child and never carries, so a walk may take more steps than it needs.

mod slots;

use bytemuck::{Pod, Zeroable};

pub use self::slots::RankSlot;
pub(crate) use self::slots::SlotLayout;
use crate::{Side, Split, SplitTest, Tree};

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct RankedTree {
    pub first_node: u32,
    /// Node `i` has the value `first_value + i - valueless_nodes`.
    pub first_value: u32,
    /// Its first nodes are all splits, and so need no values.
    pub valueless_nodes: u32,
    pub depth: u32,
    /// The ends of its nodes and of its values, with their padding.
    pub end_node: u32,
    pub end_value: u32,
    pub output: u32,
    /// Its position among the model's trees.
    pub number: u32,
}

/// Unchecked indexing relies on two invariants: every child is among its tree's nodes, and every
/// node's slot is among the slots or is 0.
#[derive(Clone, Debug)]
pub struct RankedEnsemble {
    trees: Vec<RankedTree>,
    nodes: Vec<u32>,
    values: Vec<f64>,
    slots: Vec<RankSlot>,
    child_bits: u32,
}

impl RankedEnsemble {
    /// Each tree's nodes and values start at a multiple of this many bytes.
    pub const TREE_ALIGNMENT: usize = 16;

    /// Whether the tree has only thresholds, and one constant in each leaf.
    pub(crate) fn can_hold(tree: &Tree) -> bool {
        tree.width() == 1
            && tree.linears().next().is_none()
            && tree.splits().all(|split| threshold_of(split).is_some())
    }

    /// All the `trees`, sorted by output. Each margin still gets its own in their order.
    pub(crate) fn of_all(trees: &[Tree]) -> Option<Self> {
        let mut numbers = Vec::from_iter(0..trees.len());
        numbers.sort_by_key(|&number| trees[number].output);
        Self::new(trees, &numbers)
    }

    /// The `trees` with these `numbers`. `None` if it [cannot hold](Self::can_hold) one of them, or
    /// if a child and a slot do not fit in a node together.
    pub(crate) fn new(trees: &[Tree], numbers: &[usize]) -> Option<Self> {
        let chosen = || numbers.iter().map(|&number| &trees[number]);
        if !chosen().all(Self::can_hold) {
            return None;
        }
        let splits = chosen().flat_map(Tree::splits);
        let layout =
            SlotLayout::new(splits.filter_map(|split| Some((split.feature, threshold_of(split)?))));
        let bits_for = |count: usize| count.next_power_of_two().ilog2();
        let child_bits = bits_for(chosen().map(|tree| tree.nodes.len()).max().unwrap_or(0));
        if u8::BITS + child_bits + 1 + bits_for(layout.slots.len()).max(1) > u32::BITS {
            return None;
        }
        let (nodes, values, slots) = Default::default();
        let mut ensemble = Self { trees: Vec::new(), nodes, values, slots, child_bits };
        numbers.iter().for_each(|&number| ensemble.push(&trees[number], number, &layout));
        Some(Self { slots: layout.slots, ..ensemble })
    }

    pub fn trees(&self) -> &[RankedTree] {
        &self.trees
    }

    pub fn nodes(&self) -> &[u32] {
        &self.nodes
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// By increasing feature.
    pub fn slots(&self) -> &[RankSlot] {
        &self.slots
    }

    pub fn child_bits(&self) -> u32 {
        self.child_bits
    }

    /// The nodes and the values of the tree at this `index`.
    #[inline]
    pub(crate) fn arrays_of(&self, index: usize) -> (&[u32], &[f64]) {
        let RankedTree { first_node, end_node, first_value, end_value, .. } = self.trees[index];
        let nodes = &self.nodes[first_node as usize..end_node as usize];
        (nodes, &self.values[first_value as usize..end_value as usize])
    }

    /// Some `nodes` of the tree at this `index`, which was made from `tree`.
    pub(crate) fn packed_nodes(&self, index: usize, tree: &Tree, nodes: &[u32]) -> Vec<u32> {
        let (positions, _) = arrange(tree);
        let (packed, _) = self.arrays_of(index);
        nodes.iter().map(|&node| packed[positions[node as usize]]).collect()
    }

    fn push(&mut self, tree: &Tree, number: usize, layout: &SlotLayout) {
        let (first_node, first_value) = (self.nodes.len(), self.values.len());
        let (positions, valueless_nodes) = arrange(tree);
        let count = positions.len();
        assert!(first_node + count < u32::MAX as usize - Self::TREE_ALIGNMENT);
        let padded = |len: usize, size: usize| len.next_multiple_of(Self::TREE_ALIGNMENT / size);
        self.nodes.resize(padded(first_node + count, size_of::<u32>()), 0);
        self.values.resize(padded(first_value + count - valueless_nodes, size_of::<f64>()), 0.0);
        for ((node, &value), &position) in tree.nodes.iter().zip(&tree.values).zip(&positions) {
            self.nodes[first_node + position] = match &node.split {
                Some(split) => self.pack(split, positions[split.left], layout),
                None => {
                    self.values[first_value + position - valueless_nodes] = value;
                    (position as u32) << u8::BITS
                }
            };
        }
        self.trees.push(RankedTree {
            first_node: first_node as u32,
            first_value: first_value as u32,
            valueless_nodes: valueless_nodes as u32,
            // In breadth-first order, the last node is a deepest one.
            depth: tree.depths().pop().unwrap_or(0) as u32,
            end_node: self.nodes.len() as u32,
            end_value: self.values.len() as u32,
            output: tree.output as u32,
            number: number as u32,
        });
    }

    fn pack(&self, split: &Split, left: usize, layout: &SlotLayout) -> u32 {
        let threshold = threshold_of(split).expect("the tree has been checked");
        let (slot, index) = layout.locate(split.feature, threshold);
        let slot_and_side = (slot as u32) << 1 | u32::from(split.missing == Side::Left);
        (slot_and_side << self.child_bits | left as u32) << u8::BITS | u32::from(u8::MAX - index)
    }
}

fn threshold_of(split: &Split) -> Option<f64> {
    match split.test {
        SplitTest::AtMost(threshold) => Some(threshold),
        SplitTest::OneOf(_) => None,
    }
}

/// Each node's position in the ranked tree, and how many positions come before those of all the
/// leaves. The root is first, then the siblings that are both splits, and then the other siblings.
fn arrange(tree: &Tree) -> (Vec<usize>, usize) {
    let are_splits =
        |parent: &Split| parent.children().map(|child| tree.nodes[child].split.is_some());
    let has_no_leaf = |parent: &&Split| are_splits(parent) == [true; 2];
    let valueless_nodes = match tree.nodes[0].split {
        Some(_) => 1 + 2 * tree.splits().filter(has_no_leaf).count(),
        None => 0,
    };
    let mut positions = vec![0; tree.nodes.len()];
    let (mut next_valueless, mut next_other) = (1, valueless_nodes);
    for parent in tree.splits() {
        let next = if has_no_leaf(&parent) { &mut next_valueless } else { &mut next_other };
        positions[parent.left..][..2].copy_from_slice(&[*next, *next + 1]);
        *next += 2;
    }
    (positions, valueless_nodes)
}
