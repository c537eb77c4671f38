//! One decision tree.

mod linear;

use boskage_data::ColumnKind;
use boskage_runtime::{Result, ensure};

pub use self::linear::{LinearModel, LinearTerm};

/// Whether `value` may be a part of a margin: no model has enough such parts to overflow.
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
    /// The first of the margins that its leaves add to.
    pub output: usize,
    /// The learning rate, and any other factor, that its values already include.
    pub rate: f64,
    /// In breadth-first order, so the children of the k-th split are nodes 2k + 1 and 2k + 2.
    pub nodes: Vec<Node>,
    /// What each node adds to the margins if it is a leaf, or would if it were. Node after node.
    pub values: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// The sum of its training rows' weighted hessians; for several outputs, the mean of those.
    pub cover: f64,
    pub split: Option<Split>,
    /// Only on a leaf of a tree with one output.
    pub linear: Option<Box<LinearModel>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    pub feature: usize,
    pub test: SplitTest,
    pub missing: Side,
    pub gain: f64,
    /// The index of the left child. The right one follows it.
    pub left: usize,
}

/// Which values go left.
#[derive(Clone, Debug, PartialEq)]
pub enum SplitTest {
    AtMost(f64),
    /// Category codes, in rising order.
    OneOf(Vec<u32>),
}

impl Split {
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
    /// that [`FlatEnsemble`](crate::FlatEnsemble) is held equal to.
    pub fn leaf_for(&self, value_of: impl Fn(usize) -> f64) -> usize {
        let mut index = 0;
        while let Some(split) = &self.nodes[index].split {
            index = split.left + split.side(value_of(split.feature)) as usize;
        }
        index
    }

    /// How many consecutive margins it adds to.
    pub fn width(&self) -> usize {
        self.values.len() / self.nodes.len()
    }

    pub fn values_of(&self, node: usize) -> &[f64] {
        &self.values[node * self.width()..][..self.width()]
    }

    /// Adds its part to the `margins` of the row whose features `value_of` gives.
    pub fn add_to(&self, margins: &mut [f64], value_of: impl Fn(usize) -> f64) {
        let leaf = self.leaf_for(&value_of);
        let linear = self.nodes[leaf].linear.as_ref().and_then(|linear| linear.at(&value_of));
        for (margin, &constant) in margins[self.output..].iter_mut().zip(self.values_of(leaf)) {
            *margin += linear.unwrap_or(constant);
        }
    }

    /// Multiplies all that it adds by `factor`.
    pub fn scale(&mut self, factor: f64) {
        self.rate *= factor;
        self.values.iter_mut().for_each(|value| *value *= factor);
        for linear in self.nodes.iter_mut().filter_map(|node| node.linear.as_mut()) {
            linear.intercept *= factor;
            linear.terms.iter_mut().for_each(|term| term.slope *= factor);
        }
    }

    /// Adds `amount` to all that it adds.
    pub fn shift(&mut self, amount: f64) {
        self.values.iter_mut().for_each(|value| *value += amount);
        for linear in self.nodes.iter_mut().filter_map(|node| node.linear.as_mut()) {
            linear.intercept += amount;
        }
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
    pub(crate) fn check(&self, kinds: &[ColumnKind], outputs: usize) -> Result<()> {
        let (width, rate) = (self.width(), self.rate);
        ensure!(
            self.output + width <= outputs,
            ModelFile,
            "it adds to more than {outputs} outputs"
        );
        ensure!(rate.is_finite() && rate >= 0.0, ModelFile, "it has the rate {rate}");
        let is_numeric =
            |feature| !matches!(kinds.get(feature), None | Some(ColumnKind::Category(_)));
        let mut reached = 1;
        for (index, node) in self.nodes.iter().enumerate() {
            ensure!(index < reached, ModelFile, "node {index} has no parent");
            ensure!(
                self.values_of(index).iter().copied().all(is_summable)
                    && (0.0..f64::INFINITY).contains(&node.cover),
                ModelFile,
                "node {index} has a value or a cover that is out of range"
            );
            let is_sound = |linear: &LinearModel| {
                (width == 1 && node.split.is_none() && !linear.terms.is_empty())
                    && linear.terms.is_sorted_by(|a, b| a.feature < b.feature)
                    && linear.terms.iter().all(|term| is_numeric(term.feature))
                    && linear.is_summable()
            };
            ensure!(
                node.linear.as_deref().is_none_or(is_sound),
                ModelFile,
                "node {index} has a malformed linear model"
            );
            let Some(split) = &node.split else { continue };
            let fits = match (&split.test, kinds.get(split.feature)) {
                (SplitTest::OneOf(codes), Some(ColumnKind::Category(levels))) => {
                    codes.is_sorted_by(|a, b| a < b)
                        && codes.last().is_none_or(|&code| (code as usize) < levels.len())
                }
                (SplitTest::OneOf(_), _) | (_, None | Some(ColumnKind::Category(_))) => false,
                (SplitTest::AtMost(threshold), _) => !threshold.is_nan(),
            };
            ensure!(fits, ModelFile, "node {index} has a test that does not fit its column");
            ensure!(split.left == reached, ModelFile, "node {index} has the wrong children");
            reached += 2;
        }
        ensure!(reached == self.nodes.len(), ModelFile, "it lacks some of its nodes");
        Ok(())
    }
}
