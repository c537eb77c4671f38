//! One decision tree.

use boskage_data::Kind;
use boskage_runtime::{Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Left,
    Right,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    /// The margin that its leaves add to.
    pub output: usize,
    /// In breadth-first order, so the children of the k-th split are nodes 2k + 1 and 2k + 2.
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// What the node adds to the margin if it is a leaf, or would if it were.
    pub value: f64,
    /// The sum of its training rows' weighted hessians.
    pub cover: f64,
    pub split: Option<Split>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    pub feature: usize,
    pub test: Test,
    pub missing: Side,
    pub gain: f64,
    /// The index of the left child. The right one follows it.
    pub left: usize,
}

/// Which values go left.
#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    AtMost(f64),
    /// Category codes, in rising order.
    OneOf(Vec<u32>),
}

impl Split {
    pub fn side(&self, value: f64) -> Side {
        let goes_left = match &self.test {
            _ if value.is_nan() => return self.missing,
            Test::AtMost(threshold) => value <= *threshold,
            Test::OneOf(codes) => codes.binary_search(&(value as u32)).is_ok(),
        };
        if goes_left { Side::Left } else { Side::Right }
    }
}

impl Tree {
    /// The index of the leaf for the row whose features `value_of` gives. This is the plain walk
    /// that [`Forest`](crate::Forest) is held equal to.
    pub fn leaf_for(&self, value_of: impl Fn(usize) -> f64) -> usize {
        let mut index = 0;
        while let Some(split) = &self.nodes[index].split {
            index = split.left + split.side(value_of(split.feature)) as usize;
        }
        index
    }

    pub fn splits(&self) -> impl Iterator<Item = &Split> {
        self.nodes.iter().filter_map(|node| node.split.as_ref())
    }

    pub fn leaves(&self) -> usize {
        self.nodes.len().div_ceil(2)
    }

    /// Each node's distance from the root.
    pub fn depths(&self) -> Vec<usize> {
        let mut depths = vec![0; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            if let Some(split) = &node.split {
                let below = depths[index] + 1;
                depths[split.left..=split.left + 1].fill(below);
            }
        }
        depths
    }

    /// Checks everything that prediction relies on.
    pub(crate) fn check(&self, kinds: &[Kind], outputs: usize) -> Result<()> {
        ensure!(self.output < outputs, ModelFile, "it adds to output {} of {outputs}", self.output);
        let mut reached = 1;
        for (index, node) in self.nodes.iter().enumerate() {
            ensure!(index < reached, ModelFile, "node {index} has no parent");
            ensure!(node.value.is_finite(), ModelFile, "node {index} has the value {}", node.value);
            let Some(split) = &node.split else { continue };
            let fits = match (&split.test, kinds.get(split.feature)) {
                (Test::OneOf(codes), Some(Kind::Category(levels))) => {
                    codes.is_sorted_by(|a, b| a < b)
                        && codes.last().is_none_or(|&code| (code as usize) < levels.len())
                }
                (Test::OneOf(_), _) | (_, None | Some(Kind::Category(_))) => false,
                (Test::AtMost(threshold), _) => !threshold.is_nan(),
            };
            ensure!(fits, ModelFile, "node {index} has a test that does not fit its column");
            ensure!(split.left == reached, ModelFile, "node {index} has the wrong children");
            reached += 2;
        }
        ensure!(reached == self.nodes.len(), ModelFile, "it lacks some of its nodes");
        Ok(())
    }
}
