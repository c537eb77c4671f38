//! Trees laid out flat for walking. The CPU and the GPU walk the same arrays.

mod row;
mod walk;

use bytemuck::{Pod, Zeroable};

use crate::{LinearTerm, Side, Split, SplitTest, Tree};

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FlatNode {
    /// A threshold's bits; or a bit for each category that goes left; or, in its lower and upper
    /// half, the start and the length of a list of such categories.
    pub test: u64,
    /// The feature's slot, above three flag bits.
    pub slot_and_flags: u32,
    /// The left child's index. A leaf names itself, and sends every row left.
    pub left: u32,
}

impl FlatNode {
    pub const CATEGORY_BITS: u32 = 1;
    pub const CATEGORY_LIST: u32 = 2;
    pub const MISSING_GOES_RIGHT: u32 = 4;
    pub const FLAG_BITS: u32 = 3;
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FlatTree {
    pub root: u32,
    pub output: u32,
    pub width: u32,
    /// Where its nodes' values start, `width` for each.
    pub first_value: u32,
    pub depth: u32,
    pub category_splits: u32,
}

/// A node's linear model. With no terms, it is the node's constant.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FlatLinear {
    pub intercept: f64,
    pub first_term: u32,
    pub terms: u32,
}

/// A [`LinearTerm`] that reads a slot.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FlatTerm {
    pub slope: f64,
    pub centre: f64,
    pub lower: f64,
    pub upper: f64,
    pub slot: u64,
}

/// Walks rely, unchecked, on every root and child being among the nodes, and every slot among the
/// features or else 0.
#[derive(Clone, Debug, Default)]
pub struct FlatEnsemble {
    trees: Vec<FlatTree>,
    nodes: Vec<FlatNode>,
    pub values: Vec<f64>,
    /// One for each node; or none, if every leaf is constant.
    pub linears: Vec<FlatLinear>,
    pub terms: Vec<FlatTerm>,
    pub category_lists: Vec<u32>,
    features: Vec<usize>,
}

impl FlatEnsemble {
    pub fn new(trees: &[Tree]) -> Self {
        let mut forest = Self { features: Self::features_of(trees), ..Self::default() };
        trees.iter().for_each(|tree| forest.push(tree));
        if trees.iter().flat_map(Tree::linears).next().is_some() {
            trees.iter().for_each(|tree| forest.push_linears(tree));
        }
        forest
    }

    pub fn trees(&self) -> &[FlatTree] {
        &self.trees
    }

    pub fn nodes(&self) -> &[FlatNode] {
        &self.nodes
    }

    /// The feature in each slot: those that any tree reads, in rising order.
    pub fn features(&self) -> &[usize] {
        &self.features
    }

    /// Those that any of the `trees` reads, in rising order.
    pub(crate) fn features_of(trees: &[Tree]) -> Vec<usize> {
        let terms = trees.iter().flat_map(Tree::linears).flat_map(|linear| &linear.terms);
        let split_on = trees.iter().flat_map(Tree::splits).map(|split| split.feature);
        let mut features = Vec::from_iter(split_on.chain(terms.map(|term| term.feature)));
        features.sort_unstable();
        features.dedup();
        features
    }

    fn slot(&self, feature: usize) -> usize {
        self.features.partition_point(|&other| other < feature)
    }

    fn push(&mut self, tree: &Tree) {
        let (root, count) = (self.nodes.len(), tree.nodes.len());
        assert!(
            count > 0
                && root + count <= u32::MAX as usize
                && tree.splits().all(|it| it.left < count - 1)
        );
        self.trees.push(FlatTree {
            root: root as u32,
            output: tree.output as u32,
            width: tree.width() as u32,
            first_value: self.values.len() as u32,
            depth: tree.depths().pop().unwrap_or(0) as u32,
            category_splits: tree.splits().filter(|s| matches!(s.test, SplitTest::OneOf(_))).count()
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
            for &LinearTerm { feature, slope, centre, lower, upper } in terms {
                let slot = self.slot(feature) as u64;
                self.terms.push(FlatTerm { slope, centre, lower, upper, slot });
            }
        }
    }

    fn flatten(&mut self, split: &Split, root: usize) -> FlatNode {
        let (test, kind) = match &split.test {
            SplitTest::AtMost(threshold) => (threshold.to_bits(), 0),
            SplitTest::OneOf(codes) if codes.iter().all(|&code| code < u64::BITS) => {
                (codes.iter().map(|code| 1 << code).sum(), FlatNode::CATEGORY_BITS)
            }
            SplitTest::OneOf(codes) => {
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
}
