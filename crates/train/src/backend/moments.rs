//! What back ends are asked about the rows of a linear leaf, and what they answer.
//!
//! Only selected rows whose values in all the leaf's features are finite take part. Each feature is
//! mapped to `u` in [-1, 1] over those rows, so that neither its origin nor its unit matters.

use boskage_math::Real;
use serde::{Deserialize, Serialize};

use super::NodeId;
use crate::fixed_point::GradientPair;

/// The most features in a linear leaf.
pub const MAX_LINEAR_FEATURES: usize = 32;

pub struct LinearLeafSpec {
    pub node: NodeId,
    pub output: usize,
    /// In rising order.
    pub features: Vec<usize>,
}

/// What the rows of a [`LinearLeafSpec`] span.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LeafRanges {
    pub rows: u64,
    pub sums: GradientPair,
    /// The sum of the sizes of their gradients.
    pub abs_gradient_sum: i64,
    /// The least and the greatest value of each feature.
    pub ranges: Vec<(f64, f64)>,
    /// Whether any row was left out for an infinite value.
    pub has_infinity: bool,
}

impl LeafRanges {
    pub fn empty(features: usize) -> Self {
        let ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); features];
        Self {
            rows: 0,
            sums: GradientPair::default(),
            abs_gradient_sum: 0,
            ranges,
            has_infinity: false,
        }
    }

    /// Of each patch, over all the parts.
    pub fn merge_all(linear_leaves: &[LinearLeafSpec], parts: Vec<Vec<Self>>) -> Vec<Self> {
        let mut merged =
            Vec::from_iter(linear_leaves.iter().map(|spec| Self::empty(spec.features.len())));
        for (all, part) in parts.iter().flat_map(|part| part.iter().enumerate()) {
            let all = &mut merged[all];
            (all.rows, all.sums) = (all.rows + part.rows, all.sums + part.sums);
            all.abs_gradient_sum += part.abs_gradient_sum;
            all.has_infinity |= part.has_infinity;
            for (range, more) in all.ranges.iter_mut().zip(&part.ranges) {
                *range = (range.0.min(more.0) + 0.0, range.1.max(more.1) + 0.0);
            }
        }
        merged
    }
}

/// How a patch's rows become the terms of its moments.
///
/// With `u[0] = 1`, a row adds `(hessian * u[i]) * u[j]` for each `j <= i`, row after row of that
/// triangle, and then each `gradient * u[j]`. Each is rounded to a whole number first. The factors
/// keep all sums below 2^53, so they are exact as `f64`s too.
pub struct LeafScaling {
    pub gradient_factor: f64,
    pub hessian_factor: f64,
    /// `u = (x - middle) * factor`.
    pub axes: Vec<(f64, f64)>,
    pub surrogate: Option<QuantileSurrogate>,
}

/// For a loss with no curvature, derivatives are taken afresh about the leaf's own quantile. They are
/// those of the parabola that touches the loss from above, which fits points on a line exactly.
#[derive(Clone, Copy)]
pub struct QuantileSurrogate<R = f64> {
    pub quantile: R,
    pub alpha: R,
    /// Smaller errors count as this. The resulting step is in its unit.
    pub min_error: R,
}

impl<R: Real> QuantileSurrogate<R> {
    /// `weight` is the row's rounded hessian, which neither result exceeds.
    #[inline(always)]
    pub fn derivatives(self, label: R, margin: R, weight: R) -> (R, R) {
        let (error, zero) = (self.quantile - (label - margin), R::from(0.0));
        let size = weight * R::select(error.below(zero), self.alpha, R::from(1.0) - self.alpha);
        let gradient = R::select(error.below(zero), -size, size * R::indicator(zero.below(error)));
        (gradient, size * (self.min_error / error.abs().clamp_min(self.min_error)))
    }
}

impl LeafScaling {
    pub(crate) fn new(leaf_ranges: &LeafRanges, surrogate: Option<QuantileSurrogate>) -> Self {
        let filling = |total: i64| (50.0 - (total.max(1) as f64).exponent()).power_of_two();
        let axis = |&(least, most): &(f64, f64)| match 1.0 / (most / 2.0 - least / 2.0) {
            factor if factor.is_finite() && factor > 0.0 => (least.midpoint(most), factor),
            _ => (0.0, 0.0),
        };
        Self {
            gradient_factor: filling(if surrogate.is_some() {
                leaf_ranges.sums.hessian
            } else {
                leaf_ranges.abs_gradient_sum
            }),
            surrogate,
            hessian_factor: filling(leaf_ranges.sums.hessian),
            axes: leaf_ranges.ranges.iter().map(axis).collect(),
        }
    }

    /// How many sums it has.
    #[inline]
    pub fn moments(&self) -> usize {
        (self.axes.len() + 1) * (self.axes.len() + 4) / 2
    }
}
