//! What a leaf is worth, and so what a split is worth. All in the units of a tree's rounded sums.

use boskage_math::Real;

/// Which of two equivalent formulas scores a fit's splits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GainFormula {
    /// For fits with no L1 penalty, no smoothing and no bounds. It needs one division.
    L2Only,
    General,
}

/// The penalties and limits at one node.
#[derive(Clone, Copy, Debug)]
pub struct GainParams<R = f64> {
    pub lambda: R,
    pub alpha: R,
    /// The least hessian of a child. At least 1, so no child is empty.
    pub min_hessian: R,
    /// The bounds on leaf values.
    pub lower: R,
    pub upper: R,
    /// The value of the node itself, and the hessian with which it draws its children's to it.
    pub node_value: R,
    pub smoothing: R,
}

impl<R: Copy> GainParams<R> {
    /// The same rules with each number converted, in the order of the fields.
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
    /// The value for a child with these sums.
    #[inline(always)]
    pub fn leaf_value(self, (gradient, hessian): (R, R)) -> R {
        let descent = gradient.clamp_min(-self.alpha).clamp_max(self.alpha) - gradient;
        let (damped, pull) = (hessian + self.lambda, self.node_value * self.smoothing);
        let blend = (descent * hessian + pull * damped) / (damped * (hessian + self.smoothing));
        blend.clamp_min(self.lower).clamp_max(self.upper)
    }

    /// Twice the fall in the penalised second-order loss when a leaf takes `value`.
    #[inline(always)]
    pub fn leaf_score(self, (gradient, hessian): (R, R), value: R) -> R {
        -((gradient * value + self.alpha * value.abs()) * 2.0
            + (hessian + self.lambda) * (value * value))
    }

    /// The two children's scores together, or minus infinity if the split is not allowed. With a
    /// `direction` of 1 the left value may not exceed the right one, and with -1 the reverse.
    #[inline(always)]
    pub fn split_score(self, form: GainFormula, left: (R, R), right: (R, R), direction: R) -> R {
        let allowed = self.min_hessian.at_most(left.1) & self.min_hessian.at_most(right.1);
        let (allowed, score) = match form {
            GainFormula::L2Only => {
                let (l, r) = (left.1 + self.lambda, right.1 + self.lambda);
                (allowed, (left.0 * left.0 * r + right.0 * right.0 * l) / (l * r))
            }
            GainFormula::General => {
                let (l, r) = (self.leaf_value(left), self.leaf_value(right));
                let in_order = ((l - r) * direction).at_most(R::from(0.0));
                (allowed & in_order, self.leaf_score(left, l) + self.leaf_score(right, r))
            }
        };
        R::select(allowed, score, R::from(f64::NEG_INFINITY))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FREE: GainParams = GainParams {
        lambda: 2.0,
        alpha: 0.0,
        min_hessian: 3.0,
        lower: -1e300,
        upper: 1e300,
        node_value: 0.0,
        smoothing: 0.0,
    };

    #[test]
    fn both_forms_give_the_textbook_score() {
        for form in [GainFormula::L2Only, GainFormula::General] {
            assert_eq!(FREE.split_score(form, (12.0, 6.0), (-8.0, 14.0), 0.0), 18.0 + 4.0);
            assert_eq!(FREE.split_score(form, (12.0, 2.0), (-8.0, 14.0), 0.0), f64::NEG_INFINITY);
        }
    }

    #[test]
    fn the_value_is_the_best_that_the_penalty_and_the_bounds_allow() {
        let gain = GainParams { alpha: 4.0, lower: -1.5, upper: 0.25, ..FREE };
        for (gradient, expected) in [(3.0, 0.0), (12.0, -1.0), (40.0, -1.5), (-12.0, 0.25)] {
            let score = |value| gain.leaf_score((gradient, 6.0), value);
            assert_eq!(gain.leaf_value((gradient, 6.0)), expected);
            assert!((-150..=25).all(|step| score(f64::from(step) / 100.0) <= score(expected)));
        }
    }

    #[test]
    fn smoothing_draws_a_child_towards_its_parent() {
        assert_eq!(
            GainParams { node_value: 2.5, smoothing: 2.0, ..FREE }.leaf_value((12.0, 6.0)),
            0.75 * -1.5 + 0.25 * 2.5
        );
    }

    #[test]
    fn a_direction_forbids_children_in_the_other_order() {
        let score = |direction| {
            FREE.split_score(GainFormula::General, (12.0, 6.0), (-8.0, 14.0), direction)
        };
        assert_eq!((score(1.0), score(-1.0)), (22.0, f64::NEG_INFINITY));
    }
}
