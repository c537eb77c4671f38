//! Trees flattened into arrays, for branch-free walks. The CPU and the GPU walk the same arrays.
//!
//! A leaf is its own child, so a walk can take a fixed number of steps without asking whether it
//! has arrived. Nodes refer to features by *slot*: the index among the features that any tree
//! reads.

mod row;
mod walk;

use bytemuck::{Pod, Zeroable};

pub use self::walk::ColumnBlock;
use crate::{FeatureId, LinearTerm, Side, Split, SplitTest, Tree};

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FlatNode {
    /// The bits of the threshold, unless a flag says otherwise.
    pub test: u64,
    /// `slot << FLAG_BITS | flags`.
    pub slot_and_flags: u32,
    /// The left child's index. A leaf has its own index here, and a test that sends every row left.
    pub left: u32,
}

impl FlatNode {
    /// `test` has a bit for each category that goes left.
    pub const CATEGORY_BITS: u32 = 1;
    /// The categories that go left are in [`FlatEnsemble::category_lists`]. The lower half of
    /// `test` is their start, and the upper half their count.
    pub const CATEGORY_LIST: u32 = 2;
    pub const MISSING_GOES_RIGHT: u32 = 4;
    pub const FLAG_BITS: u32 = 3;
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FlatTree {
    pub root: u32,
    pub output: u32,
    /// How many consecutive outputs it adds to.
    pub width: u32,
    /// Where its nodes' values start. Each node has `width` of them.
    pub first_value: u32,
    pub depth: u32,
    /// How many of its splits are categorical.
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

/// Unchecked indexing relies on two invariants: every root and child is among the nodes, and every
/// slot is among the features or is 0.
#[derive(Clone, Debug, Default)]
pub struct FlatEnsemble {
    trees: Vec<FlatTree>,
    nodes: Vec<FlatNode>,
    pub values: Vec<f64>,
    /// One for each node, or none if every leaf is constant.
    pub linears: Vec<FlatLinear>,
    pub terms: Vec<FlatTerm>,
    pub category_lists: Vec<u32>,
    features: Vec<FeatureId>,
}

impl FlatEnsemble {
    pub fn new(trees: &[Tree]) -> Self {
        let mut ensemble = Self { features: Tree::features_of(trees), ..Self::default() };
        trees.iter().for_each(|tree| ensemble.push(tree));
        if trees.iter().flat_map(Tree::linears).next().is_some() {
            trees.iter().for_each(|tree| ensemble.push_linears(tree));
        }
        ensemble
    }

    pub fn trees(&self) -> &[FlatTree] {
        &self.trees
    }

    pub fn nodes(&self) -> &[FlatNode] {
        &self.nodes
    }

    /// The feature in each slot, in increasing order.
    pub fn features(&self) -> &[FeatureId] {
        &self.features
    }

    fn slot(&self, feature: FeatureId) -> usize {
        self.features.partition_point(|&other| other < feature)
    }

    fn push(&mut self, tree: &Tree) {
        let (root, count) = (self.nodes.len(), tree.nodes.len());
        assert!(count > 0 && root + count <= u32::MAX as usize);
        assert!(tree.splits().all(|split| split.left < count - 1));
        let is_categorical = |split: &&Split| matches!(split.test, SplitTest::OneOf(_));
        self.trees.push(FlatTree {
            root: root as u32,
            output: tree.output as u32,
            width: tree.width() as u32,
            first_value: self.values.len() as u32,
            // In breadth-first order, the last node is a deepest one.
            depth: tree.depths().pop().unwrap_or(0) as u32,
            category_splits: tree.splits().filter(is_categorical).count() as u32,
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
            let (intercept, terms) = match &node.linear {
                Some(linear) => (linear.intercept, &linear.terms[..]),
                None => (constant, &[][..]),
            };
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
