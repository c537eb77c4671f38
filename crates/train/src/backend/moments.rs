//! The sums that a linear leaf is fitted from (Shi, Li and Li 2019).
//!
//! The leaf's Newton step solves the normal equations `(Σ h u uᵀ) β = -Σ g u`, where `g` and `h` are a
//! row's gradient and hessian, and `u` is 1 followed by its features. A back end makes two passes:
//!
//! 1. It finds the [`LeafRanges`]. From those the host chooses a [`LeafScaling`], which maps each
//!    feature to [-1, 1], so that neither its origin nor its unit matters.
//! 2. It sums the *moments* `h u uᵀ` and `g u` as integers, so that their order cannot matter.
//!
//! A selected row takes part only if its values of all the leaf's features are finite.

use boskage_math::Real;
use serde::{Deserialize, Serialize};

use super::NodeId;
use crate::fixed_point::GradientPair;

/// The maximum number of features in one linear leaf.
pub const MAX_LINEAR_FEATURES: usize = 32;

/// A leaf that is to get a linear model.
pub struct LinearLeafSpec {
    pub node: NodeId,
    pub output: usize,
    /// In increasing order.
    pub features: Vec<usize>,
}

/// The result of the first pass over a leaf's rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LeafRanges {
    pub rows: u64,
    pub sums: GradientPair,
    pub abs_gradient_sum: i64,
    /// The `(minimum, maximum)` of each feature.
    pub ranges: Vec<(f64, f64)>,
    /// Whether any row was left out for an infinite value.
    pub has_infinity: bool,
}

impl LeafRanges {
    pub fn empty(features: usize) -> Self {
        Self {
            rows: 0,
            sums: GradientPair::default(),
            abs_gradient_sum: 0,
            ranges: vec![(f64::INFINITY, f64::NEG_INFINITY); features],
            has_infinity: false,
        }
    }

    /// Merges the results of several `parts` of the rows, each of which has one for every leaf.
    pub fn merge_all(leaves: &[LinearLeafSpec], parts: Vec<Vec<Self>>) -> Vec<Self> {
        let mut merged = Vec::from_iter(leaves.iter().map(|leaf| Self::empty(leaf.features.len())));
        for part in &parts {
            merged.iter_mut().zip(part).for_each(|(total, other)| total.merge(other));
        }
        merged
    }

    fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        self.sums += other.sums;
        self.abs_gradient_sum += other.abs_gradient_sum;
        self.has_infinity |= other.has_infinity;
        for ((min, max), &(other_min, other_max)) in self.ranges.iter_mut().zip(&other.ranges) {
            // Adding 0 turns -0 into 0, so that the order of the parts cannot show.
            *min = min.min(other_min) + 0.0;
            *max = max.max(other_max) + 0.0;
        }
    }
}

/// How the second pass turns a leaf's rows into integers.
///
/// A row's gradient and hessian are multiplied by their factors. With `u[0] = 1`, the row then adds
/// `(hessian × u[i]) × u[j]` for each `i` and each `j <= i`, and after those `gradient × u[j]` for each
/// `j`. Each product is rounded to an integer first. The factors keep all sums below 2^53, so they are
/// exact as `f64`s too.
pub struct LeafScaling {
    pub gradient_factor: f64,
    pub hessian_factor: f64,
    /// The `(middle, factor)` of each feature: `u = (x - middle) × factor`.
    pub axes: Vec<(f64, f64)>,
    /// For a loss without curvature, what replaces the rows' stored derivatives.
    pub surrogate: Option<QuantileSurrogate>,
}

impl LeafScaling {
    pub(crate) fn new(leaf: &LeafRanges, surrogate: Option<QuantileSurrogate>) -> Self {
        // The power of two that brings `bound` to between 2^50 and 2^51.
        let factor_for = |bound: i64| (50.0 - (bound.max(1) as f64).exponent()).power_of_two();
        // A surrogate's gradient is at most the row's stored hessian in magnitude.
        let gradient_bound =
            if surrogate.is_some() { leaf.sums.hessian } else { leaf.abs_gradient_sum };
        let axis = |&(min, max): &(f64, f64)| {
            let factor = 1.0 / (max / 2.0 - min / 2.0);
            // A feature that is constant, or has no rows, becomes 0.
            if factor.is_finite() && factor > 0.0 {
                (min.midpoint(max), factor)
            } else {
                (0.0, 0.0)
            }
        };
        Self {
            gradient_factor: factor_for(gradient_bound),
            hessian_factor: factor_for(leaf.sums.hessian),
            axes: leaf.ranges.iter().map(axis).collect(),
            surrogate,
        }
    }

    /// The number of sums: the lower triangle of `h u uᵀ`, and then `g u`.
    #[inline]
    pub fn moments(&self) -> usize {
        let side = self.axes.len() + 1;
        side * (side + 1) / 2 + side
    }
}

/// The pinball loss has no curvature, and so no Newton step. Its linear leaves take one step of
/// iteratively reweighted least squares instead, from the leaf's constant value: each row's loss is
/// replaced by a parabola that has the same slope there, and its minimum at the row's label. Points on
/// a line are then fitted exactly.
#[derive(Clone, Copy)]
pub struct QuantileSurrogate<R = f64> {
    /// The leaf's constant value: the `alpha` quantile of its residuals.
    pub quantile: R,
    pub alpha: R,
    /// A smaller error counts as this one. The hessians are multiplied by it, so the step comes out in
    /// multiples of it.
    pub min_error: R,
}

impl<R: Real> QuantileSurrogate<R> {
    /// The parabola's gradient and hessian. `weight` is the row's stored hessian, which neither exceeds
    /// in magnitude.
    #[inline(always)]
    pub fn derivatives(self, label: R, margin: R, weight: R) -> (R, R) {
        let zero = R::from(0.0);
        let error = self.quantile - (label - margin);
        let slope = weight * R::select(error.below(zero), self.alpha, R::from(1.0) - self.alpha);
        let gradient =
            R::select(error.below(zero), -slope, slope * R::indicator(zero.below(error)));
        let hessian = slope * (self.min_error / error.abs().clamp_min(self.min_error));
        (gradient, hessian)
    }
}
