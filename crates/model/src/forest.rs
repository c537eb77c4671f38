//! Trees laid out flat for walking. The CPU and the GPU walk the same arrays.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::{Side, Split, Term, Test, Tree};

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
    pub width: u32,
    /// Where its nodes' values start, `width` for each.
    first_value: u32,
    depth: u32,
    category_splits: u32,
}

/// A node's linear model. With no terms, it is the node's constant.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FlatLinear {
    intercept: f64,
    first_term: u32,
    terms: u32,
}

/// A [`Term`] that reads a slot.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FlatTerm {
    slope: f64,
    centre: f64,
    lower: f64,
    upper: f64,
    slot: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Forest {
    pub trees: Vec<FlatTree>,
    pub nodes: Vec<FlatNode>,
    pub values: Vec<f64>,
    /// One for each node; or none, if every leaf is constant.
    pub linears: Vec<FlatLinear>,
    pub terms: Vec<FlatTerm>,
    pub category_lists: Vec<u32>,
    /// The feature in each slot: those that any tree reads, in rising order.
    pub features: Vec<usize>,
}

impl Forest {
    pub fn new(trees: &[Tree]) -> Self {
        let terms = || trees.iter().flat_map(Tree::linears).flat_map(|linear| &linear.terms);
        let split_on = trees.iter().flat_map(Tree::splits).map(|split| split.feature);
        let mut features = Vec::from_iter(split_on.chain(terms().map(|term| term.feature)));
        features.sort_unstable();
        features.dedup();
        let mut forest = Self { features, ..Self::default() };
        trees.iter().for_each(|tree| forest.push(tree));
        if terms().next().is_some() {
            trees.iter().for_each(|tree| forest.push_linears(tree));
        }
        forest
    }

    fn slot(&self, feature: usize) -> usize {
        self.features.partition_point(|&other| other < feature)
    }

    fn push(&mut self, tree: &Tree) {
        let root = self.nodes.len();
        self.trees.push(FlatTree {
            root: root as u32,
            output: tree.output as u32,
            width: tree.width() as u32,
            first_value: self.values.len() as u32,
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
        }
        self.values.extend(&tree.values);
    }

    fn push_linears(&mut self, tree: &Tree) {
        for (node, &constant) in tree.nodes.iter().zip(&tree.values) {
            let (intercept, terms) =
                node.linear.as_ref().map_or((constant, &[][..]), |it| (it.intercept, &it.terms));
            let (first_term, count) = (self.terms.len() as u32, terms.len() as u32);
            self.linears.push(FlatLinear { intercept, first_term, terms: count });
            for &Term { feature, slope, centre, lower, upper } in terms {
                let slot = self.slot(feature) as u64;
                self.terms.push(FlatTerm { slope, centre, lower, upper, slot });
            }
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
        let slot = self.slot(split.feature) as u32;
        let missing = if split.missing == Side::Right { FlatNode::MISSING_GOES_RIGHT } else { 0 };
        FlatNode {
            test,
            slot_and_flags: slot << FlatNode::FLAG_BITS | kind | missing,
            left: (root + split.left) as u32,
        }
    }

    /// Calls `add(i, output, value)` with all that `trees` add to the margins of `rows` rows, tree
    /// after tree. The `cells` lie as for [`walk`](Self::walk).
    #[inline(always)]
    pub fn add(
        &self,
        trees: Range<usize>,
        (cells, stride): (&[f64], usize),
        rows: usize,
        mut add: impl FnMut(usize, usize, f64),
    ) {
        for index in trees {
            let FlatTree { root, output, width, first_value, .. } = self.trees[index];
            let (output, width) = (output as usize, width as usize);
            let (alone, values) = (index..index + 1, &self.values[first_value as usize..]);
            let place = |node: usize| (node - root as usize) * width;
            if width > 1 {
                self.walk(alone, (cells, stride), rows, |_, i, node| {
                    (0..width).for_each(|k| add(i, output + k, values[place(node) + k]));
                });
            } else if self.linears.is_empty() {
                self.walk(alone, (cells, stride), rows, |_, i, node| {
                    add(i, output, values[node - root as usize]);
                });
            } else {
                self.walk(alone, (cells, stride), rows, |_, i, node| {
                    let value = self.linear_at(node, |slot| cells[slot * stride + i]);
                    add(i, output, if value.is_nan() { values[place(node)] } else { value });
                });
            }
        }
    }

    #[inline(always)]
    fn linear_at(&self, node: usize, value_in: impl Fn(usize) -> f64) -> f64 {
        let FlatLinear { intercept, first_term, terms } = self.linears[node];
        let add = |sum: f64, &FlatTerm { slope, centre, lower, upper, slot }| {
            let term = Term { feature: slot as usize, slope, centre, lower, upper };
            sum + term.at(value_in(term.feature))
        };
        self.terms[first_term as usize..][..terms as usize].iter().fold(intercept, add)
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
