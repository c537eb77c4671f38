//! The linear model that a leaf may hold, as in LightGBM's linear trees (Shi et al. 2019). Ours
//! clamps each feature to a range, so that it cannot extrapolate without bound.

use boskage_math::Real;

use crate::{FeatureId, Node, Tree, is_summable};

/// `intercept + Σ slope · (clamp(x, lower, upper) - centre)`, added in the order of the terms.
#[derive(Clone, Debug, PartialEq)]
pub struct LinearModel {
    pub intercept: f64,
    /// By increasing feature. There is at least one.
    pub terms: Vec<LinearTerm>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LinearTerm {
    pub feature: FeatureId,
    pub slope: f64,
    pub centre: f64,
    pub lower: f64,
    pub upper: f64,
}

impl LinearTerm {
    /// `slope * (clamp(value, lower, upper) - centre)`, which is NaN if `value` is.
    #[inline(always)]
    pub fn at(&self, value: f64) -> f64 {
        self.slope * (value.clamp_min(self.lower).clamp_max(self.upper) - self.centre)
    }
}

impl LinearModel {
    /// Its value for the row whose features `value_of` gives. `None` if any of them is missing;
    /// such a row gets its leaf's constant instead.
    #[inline(always)]
    pub fn at(&self, mut value_of: impl FnMut(FeatureId) -> f64) -> Option<f64> {
        let add = |sum: f64, term: &LinearTerm| sum + term.at(value_of(term.feature));
        Some(self.terms.iter().fold(self.intercept, add)).filter(|sum| !sum.is_nan())
    }

    /// The minimum and the maximum of [`at`](Self::at). Rounding is monotonic, so they hold to the
    /// last bit.
    pub fn range(&self) -> (f64, f64) {
        self.terms.iter().fold((self.intercept, self.intercept), |(min, max), term| {
            let ends = [term.at(term.lower), term.at(term.upper)];
            (min + ends[0].min(ends[1]), max + ends[0].max(ends[1]))
        })
    }

    /// Whether every value of [`at`](Self::at) [`is_summable`].
    pub fn is_summable(&self) -> bool {
        let is_finite = |term: &LinearTerm| {
            term.lower <= term.upper && (term.at(term.lower) - term.at(term.upper)).is_finite()
        };
        let (min, max) = self.range();
        self.terms.iter().all(is_finite) && is_summable(min) && is_summable(max)
    }
}

impl Tree {
    /// The limit on the size of a weight of a linear model, and of a value that it weighs.
    pub const MAX_WEIGHED_VALUE: f64 = 1e100;

    /// A linear model of these `features`, as one round. Each output has a weight for every feature, and then
    /// its bias.
    ///
    /// Each weight is a tree of one leaf, so that a missing value takes away only its own term.
    pub fn of_linear_model(
        weights: &[Vec<f64>],
        features: impl Iterator<Item = FeatureId>,
    ) -> Vec<Self> {
        let leaf = |output, value, linear| Self {
            output,
            rate: 1.0,
            nodes: vec![Node { cover: 1.0, split: None, linear }],
            values: vec![value],
        };
        let mut trees = Vec::new();
        for feature in features {
            for (output, slope) in weights.iter().map(|weights| weights[feature]).enumerate() {
                let (lower, upper) = (-Self::MAX_WEIGHED_VALUE, Self::MAX_WEIGHED_VALUE);
                let terms = vec![LinearTerm { feature, slope, centre: 0.0, lower, upper }];
                let linear =
                    (slope != 0.0).then(|| Box::new(LinearModel { intercept: 0.0, terms }));
                trees.push(leaf(output, 0.0, linear));
            }
        }
        let biases = weights.iter().filter_map(|weights| weights.last());
        trees.extend(biases.enumerate().map(|(output, &bias)| leaf(output, bias, None)));
        trees
    }
}
