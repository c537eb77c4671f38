//! Trees laid out flat for walking. The CPU and the GPU walk the same arrays.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::{Side, Split, Test, Tree};

/// Rows that go down a tree together, so that their loads overlap.
const ROWS_IN_STEP: usize = 16;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FlatNode {
    /// A threshold's bits; or a bit for each category that goes left; or, in its lower and upper
    /// half, the start and the length of a list of such categories.
    test: u64,
    /// The feature's slot, above three flag bits.
    slot_and_flags: u32,
    /// The left child's index. A leaf names itself, and sends every row left.
    left: u32,
}

impl FlatNode {
    pub const MISSING_GOES_RIGHT: u32 = 1;
    pub const CATEGORY_BITS: u32 = 2;
    pub const CATEGORY_LIST: u32 = 4;
    pub const FLAG_BITS: u32 = 3;
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FlatTree {
    pub root: u32,
    pub output: u32,
    depth: u32,
    category_splits: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Forest {
    pub trees: Vec<FlatTree>,
    pub nodes: Vec<FlatNode>,
    /// Each node's value.
    pub values: Vec<f64>,
    pub category_lists: Vec<u32>,
    /// The feature in each slot: those that any tree reads, in rising order.
    pub features: Vec<usize>,
}

impl Forest {
    pub fn new(trees: &[Tree]) -> Self {
        let mut features: Vec<usize> =
            trees.iter().flat_map(Tree::splits).map(|split| split.feature).collect();
        features.sort_unstable();
        features.dedup();
        let mut forest = Self { features, ..Self::default() };
        trees.iter().for_each(|tree| forest.push(tree));
        forest
    }

    fn push(&mut self, tree: &Tree) {
        let root = self.nodes.len();
        self.trees.push(FlatTree {
            root: root as u32,
            output: tree.output as u32,
            depth: tree.depths().pop().unwrap_or(0) as u32,
            category_splits: tree.splits().filter(|s| matches!(s.test, Test::OneOf(_))).count()
                as u32,
        });
        for node in &tree.nodes {
            let flat = match &node.split {
                Some(split) => self.flatten(split, root),
                None => FlatNode {
                    test: f64::INFINITY.to_bits(),
                    slot_and_flags: 0,
                    left: self.nodes.len() as u32,
                },
            };
            self.nodes.push(flat);
            self.values.push(node.value);
        }
    }

    fn flatten(&mut self, split: &Split, root: usize) -> FlatNode {
        let (test, kind) = match &split.test {
            Test::AtMost(threshold) => (threshold.to_bits(), 0),
            Test::OneOf(codes) if codes.iter().all(|&code| code < u64::BITS) => {
                (codes.iter().map(|code| 1 << code).sum(), FlatNode::CATEGORY_BITS)
            }
            Test::OneOf(codes) => {
                let start = self.category_lists.len() as u64;
                self.category_lists.extend(codes);
                (start | (codes.len() as u64) << 32, FlatNode::CATEGORY_LIST)
            }
        };
        let slot = self.features.partition_point(|&feature| feature < split.feature) as u32;
        let missing = if split.missing == Side::Right { FlatNode::MISSING_GOES_RIGHT } else { 0 };
        FlatNode {
            test,
            slot_and_flags: slot << FlatNode::FLAG_BITS | kind | missing,
            left: (root + split.left) as u32,
        }
    }

    /// Calls `arrive(tree, i, node)` with the leaf of each of `rows` rows in each of `trees`, tree
    /// after tree. Slot `s` of row `i` is `cells[s * stride + i]`; `stride` is a multiple of 16.
    #[inline(always)]
    pub fn walk(
        &self,
        trees: Range<usize>,
        (cells, stride): (&[f64], usize),
        rows: usize,
        mut arrive: impl FnMut(usize, usize, usize),
    ) {
        for index in trees {
            let tree = self.trees[index];
            for first in (0..rows).step_by(ROWS_IN_STEP) {
                let cells = cells.get(first..).unwrap_or_default();
                let count = ROWS_IN_STEP.min(rows - first);
                let leaves = match tree.category_splits {
                    0 => self.descend::<false>(tree, cells, stride, count),
                    _ => self.descend::<true>(tree, cells, stride, count),
                };
                (0..count).for_each(|i| arrive(index, first + i, leaves[i] as usize));
            }
        }
    }

    fn descend<const CATEGORIES: bool>(
        &self,
        tree: FlatTree,
        cells: &[f64],
        stride: usize,
        count: usize,
    ) -> [u32; ROWS_IN_STEP] {
        let mut at = [tree.root; ROWS_IN_STEP];
        for _ in 0..tree.depth {
            let mut moved = 0;
            for (i, at) in at[..count].iter_mut().enumerate() {
                let node = self.nodes[*at as usize];
                let value =
                    cells[(node.slot_and_flags >> FlatNode::FLAG_BITS) as usize * stride + i];
                let right = if CATEGORIES {
                    !value.is_nan() & self.fails_test(node, value)
                } else {
                    value > f64::from_bits(node.test)
                };
                let missing_right = u32::from(value.is_nan()) & node.slot_and_flags;
                moved |= node.left ^ *at;
                *at = node.left + (u32::from(right) | missing_right);
            }
            if moved == 0 {
                break;
            }
        }
        at
    }

    #[inline(always)]
    fn fails_test(&self, node: FlatNode, value: f64) -> bool {
        if node.slot_and_flags & FlatNode::CATEGORY_LIST != 0 {
            let (start, length) = (node.test as u32 as usize, (node.test >> 32) as usize);
            return !self.category_lists[start..][..length].contains(&(value as u32));
        }
        let unlisted = node.test.checked_shr(value as u32).unwrap_or(0) & 1 == 0;
        let above = value > f64::from_bits(node.test);
        std::hint::select_unpredictable(
            node.slot_and_flags & FlatNode::CATEGORY_BITS != 0,
            unlisted,
            above,
        )
    }
}
