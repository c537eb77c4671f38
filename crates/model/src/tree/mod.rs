//! One decision tree.

mod check;
mod linear;

pub use self::linear::{LinearModel, LinearTerm};
use crate::FeatureId;

/// Whether `value` is small enough to be a term of a margin. No model has enough such terms to
/// overflow.
pub fn is_summable(value: f64) -> bool {
    value.abs() <= 1e280
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Left,
    Right,
}

impl Side {
    #[must_use]
    pub fn opposite(self) -> Self {
        if self == Self::Left { Self::Right } else { Self::Left }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    /// The first of the outputs that it adds to.
    pub output: usize,
    /// The learning rate, times any other factor that its values already include.
    pub rate: f64,
    /// In breadth-first order, so the children of the k-th split are nodes 2k + 1 and 2k + 2.
    pub nodes: Vec<Node>,
    /// What each node adds to the margins if it is a leaf, or would add if it were. Each node has
    /// [`width`](Self::width) values.
    pub values: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// The sum of its training rows' weighted hessians. For several outputs, it is the mean of
    /// those sums.
    pub cover: f64,
    pub split: Option<Split>,
    /// Only a leaf of a tree with one output can have one.
    pub linear: Option<Box<LinearModel>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    pub feature: FeatureId,
    pub test: SplitTest,
    /// Where missing values go: XGBoost's "default direction".
    pub missing: Side,
    pub gain: f64,
    /// The index of the left child. The right one follows it.
    pub left: usize,
}

/// Which values go left.
#[derive(Clone, Debug, PartialEq)]
pub enum SplitTest {
    AtMost(f64),
    /// Category codes, in increasing order.
    OneOf(Vec<u32>),
}

impl Split {
    /// The indices of the left and the right child.
    pub fn children(&self) -> [usize; 2] {
        [self.left, self.left + 1]
    }

    /// The side that a row with this `value` of the feature goes to.
    pub fn side(&self, value: f64) -> Side {
        let goes_left = match &self.test {
            _ if value.is_nan() => return self.missing,
            SplitTest::AtMost(threshold) => value <= *threshold,
            SplitTest::OneOf(codes) => codes.binary_search(&(value as u32)).is_ok(),
        };
        if goes_left { Side::Left } else { Side::Right }
    }
}

impl Tree {
    /// The index of the leaf for the row whose features `value_of` gives. This is the plain walk
    /// that tests compare the fast predictors with.
    pub fn leaf_for(&self, value_of: impl Fn(FeatureId) -> f64) -> usize {
        let mut index = 0;
        while let Some(split) = &self.nodes[index].split {
            index = split.left + split.side(value_of(split.feature)) as usize;
        }
        index
    }

    /// How many consecutive outputs it adds to.
    pub fn width(&self) -> usize {
        self.values.len() / self.nodes.len()
    }

    pub fn values_of(&self, node: usize) -> &[f64] {
        &self.values[node * self.width()..][..self.width()]
    }

    /// Adds its leaf's values to the `margins` of the row whose features `value_of` gives.
    pub fn add_to(&self, margins: &mut [f64], value_of: impl Fn(FeatureId) -> f64) {
        let leaf = self.leaf_for(&value_of);
        let linear = self.nodes[leaf].linear.as_ref().and_then(|linear| linear.at(&value_of));
        for (margin, &constant) in margins[self.output..].iter_mut().zip(self.values_of(leaf)) {
            *margin += linear.unwrap_or(constant);
        }
    }

    /// Multiplies every leaf by `factor`.
    pub fn scale(&mut self, factor: f64) {
        self.rate *= factor;
        self.values.iter_mut().for_each(|value| *value *= factor);
        for linear in self.nodes.iter_mut().filter_map(|node| node.linear.as_mut()) {
            linear.intercept *= factor;
            linear.terms.iter_mut().for_each(|term| term.slope *= factor);
        }
    }

    /// Adds `amount` to every leaf.
    pub fn shift(&mut self, amount: f64) {
        self.values.iter_mut().for_each(|value| *value += amount);
        for linear in self.nodes.iter_mut().filter_map(|node| node.linear.as_mut()) {
            linear.intercept += amount;
        }
    }

    /// Replaces each feature that it reads.
    pub(crate) fn map_features(&mut self, renumber: impl Fn(FeatureId) -> FeatureId) {
        for node in &mut self.nodes {
            if let Some(split) = &mut node.split {
                split.feature = renumber(split.feature);
            }
            if let Some(linear) = &mut node.linear {
                linear.terms.iter_mut().for_each(|term| term.feature = renumber(term.feature));
                linear.terms.sort_by_key(|term| term.feature);
            }
        }
    }

    /// The features that any of the `trees` reads, in increasing order.
    pub(crate) fn features_of(trees: &[Self]) -> Vec<FeatureId> {
        let split_on = trees.iter().flat_map(Self::splits).map(|split| split.feature);
        let terms = trees.iter().flat_map(Self::linears).flat_map(|linear| &linear.terms);
        let mut features = Vec::from_iter(split_on.chain(terms.map(|term| term.feature)));
        features.sort_unstable();
        features.dedup();
        features
    }

    pub fn splits_mut(&mut self) -> impl Iterator<Item = &mut Split> {
        self.nodes.iter_mut().filter_map(|node| node.split.as_mut())
    }

    pub fn linears(&self) -> impl Iterator<Item = &LinearModel> {
        self.nodes.iter().filter_map(|node| node.linear.as_deref())
    }

    pub fn splits(&self) -> impl Iterator<Item = &Split> {
        self.nodes.iter().filter_map(|node| node.split.as_ref())
    }

    /// The number of leaves.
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
}
