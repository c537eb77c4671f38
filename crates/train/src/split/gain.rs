//! The second-order split gain of XGBoost (Chen and Guestrin 2016).
//!
//! A leaf whose rows have the gradient sum `G` and the hessian sum `H` changes the loss by about
//! `G × w + (H + λ) × w² / 2 + α × |w|` when it takes the value `w`. Its *score* is minus twice that,
//! which is `G² / (H + λ)` at the best `w` if only `λ` is set. The gain of a split is the sum of its
//! children's scores, less the score of its parent.
//!
//! Sums are passed as `(G, H)`. They and the penalties are in the units of a tree's fixed-point
//! gradients. The formulas are written over [`Real`], so every back end gets the same bits.

use boskage_math::Real;

/// The formula that scores a fit's splits. Where both apply, they differ only by rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GainFormula {
    /// For a fit with no L1 penalty, path smoothing or bounds on leaf values. It needs one division.
    L2Only,
    General,
}

/// The penalties and limits on the children of one node.
#[derive(Clone, Copy, Debug)]
pub struct GainParams<R = f64> {
    /// The L2 penalty, `reg_lambda`.
    pub lambda: R,
    /// The L1 penalty, `reg_alpha`.
    pub alpha: R,
    /// The minimum hessian sum of a child. It is at least 1, so no child is empty.
    pub min_hessian: R,
    /// The bounds on a child's value, from `max_delta_step` and monotone constraints.
    pub lower: R,
    pub upper: R,
    /// The value that the node itself would have as a leaf.
    pub node_value: R,
    /// `path_smooth`, as a hessian: the weight with which `node_value` enters each child's value.
    pub smoothing: R,
}

impl<R: Copy> GainParams<R> {
    /// The same parameters with each one converted, in the order of their declaration.
    #[inline(always)]
    pub fn map<S>(self, mut convert: impl FnMut(R) -> S) -> GainParams<S> {
        GainParams {
            lambda: convert(self.lambda),
            alpha: convert(self.alpha),
            min_hessian: convert(self.min_hessian),
            lower: convert(self.lower),
            upper: convert(self.upper),
            node_value: convert(self.node_value),
            smoothing: convert(self.smoothing),
        }
    }
}

impl<R: Real> GainParams<R> {
    /// The value of a child with these sums.
    ///
    /// Its Newton step is `step = -soft_threshold(G, α) / (H + λ)`. Path smoothing makes that
    /// `(step × H + node_value × smoothing) / (H + smoothing)`, which is then clamped to the bounds.
    #[inline(always)]
    pub fn leaf_value(self, (gradient, hessian): (R, R)) -> R {
        let step_numerator = gradient.clamp_min(-self.alpha).clamp_max(self.alpha) - gradient;
        let step_denominator = hessian + self.lambda;
        let prior = self.node_value * self.smoothing;
        // Over a common denominator, to save a division.
        let smoothed = (step_numerator * hessian + prior * step_denominator)
            / (step_denominator * (hessian + self.smoothing));
        smoothed.clamp_min(self.lower).clamp_max(self.upper)
    }

    /// The score of a leaf that has these sums and takes `value`.
    #[inline(always)]
    pub fn leaf_score(self, (gradient, hessian): (R, R), value: R) -> R {
        -((gradient * value + self.alpha * value.abs()) * 2.0
            + (hessian + self.lambda) * (value * value))
    }

    /// The sum of the two children's scores, or minus infinity if the split is not allowed. With a
    /// monotone `direction` of 1 the left value may not exceed the right one, and with -1 the reverse.
    #[inline(always)]
    pub fn split_score(self, formula: GainFormula, left: (R, R), right: (R, R), direction: R) -> R {
        let ((left_gradient, left_hessian), (right_gradient, right_hessian)) = (left, right);
        let is_heavy_enough =
            self.min_hessian.at_most(left_hessian) & self.min_hessian.at_most(right_hessian);
        let (is_allowed, score) = match formula {
            // `G² / (H + λ)` of each child, over a common denominator.
            GainFormula::L2Only => {
                let left_divisor = left_hessian + self.lambda;
                let right_divisor = right_hessian + self.lambda;
                let numerator = left_gradient * left_gradient * right_divisor
                    + right_gradient * right_gradient * left_divisor;
                (is_heavy_enough, numerator / (left_divisor * right_divisor))
            }
            GainFormula::General => {
                let (left_value, right_value) = (self.leaf_value(left), self.leaf_value(right));
                let is_monotone = ((left_value - right_value) * direction).at_most(R::from(0.0));
                let score = self.leaf_score(left, left_value) + self.leaf_score(right, right_value);
                (is_heavy_enough & is_monotone, score)
            }
        };
        R::select(is_allowed, score, R::from(f64::NEG_INFINITY))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const L2_ONLY: GainParams = GainParams {
        lambda: 2.0,
        alpha: 0.0,
        min_hessian: 3.0,
        lower: -1e300,
        upper: 1e300,
        node_value: 0.0,
        smoothing: 0.0,
    };
    /// Its value is `-12 / (6 + 2) = -1.5`, and its score `12² / (6 + 2) = 18`.
    const LEFT: (f64, f64) = (12.0, 6.0);
    /// Its value is `8 / (14 + 2) = 0.5`, and its score `8² / (14 + 2) = 4`.
    const RIGHT: (f64, f64) = (-8.0, 14.0);

    #[test]
    fn both_formulas_give_the_textbook_score() {
        for formula in [GainFormula::L2Only, GainFormula::General] {
            assert_eq!(L2_ONLY.split_score(formula, LEFT, RIGHT, 0.0), 18.0 + 4.0);
            let too_light = (12.0, 2.0);
            assert_eq!(L2_ONLY.split_score(formula, too_light, RIGHT, 0.0), f64::NEG_INFINITY);
        }
    }

    #[test]
    fn the_leaf_value_is_the_best_that_the_penalty_and_the_bounds_allow() {
        let params = GainParams { alpha: 4.0, lower: -1.5, upper: 0.25, ..L2_ONLY };
        for (gradient, expected) in [(3.0, 0.0), (12.0, -1.0), (40.0, -1.5), (-12.0, 0.25)] {
            assert_eq!(params.leaf_value((gradient, 6.0)), expected);
            let score = |value| params.leaf_score((gradient, 6.0), value);
            let mut allowed_values = (-150..=25).map(|hundredths| f64::from(hundredths) / 100.0);
            assert!(allowed_values.all(|value| score(value) <= score(expected)));
        }
    }

    #[test]
    fn path_smoothing_draws_a_child_towards_its_parent() {
        let params = GainParams { node_value: 2.5, smoothing: 2.0, ..L2_ONLY };
        assert_eq!(params.leaf_value(LEFT), 0.75 * -1.5 + 0.25 * 2.5);
    }

    #[test]
    fn a_monotone_constraint_forbids_children_in_the_other_order() {
        let score = |direction| L2_ONLY.split_score(GainFormula::General, LEFT, RIGHT, direction);
        assert_eq!(score(1.0), 22.0);
        assert_eq!(score(-1.0), f64::NEG_INFINITY);
    }
}
