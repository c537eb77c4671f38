//! The arithmetic behind the decisions about a tree, over [`Real`], and its random streams. The trainer's
//! grower shares them with any [device that grows trees](crate::backend::DeviceGrower).

use boskage_math::{Real, ln_1p};

use crate::backend::LeafRule;
use crate::binning::{Bin, BinnedColumn};
use crate::params::{Settings, UnseenMissing};
use crate::split::CategoryPenalties;
use crate::split::gain::GainParams;

// The random streams under a node's key, which for the root is the tree's key. Streams 0 and 1 are the
// keys of its children.
pub const TREE_STREAM: u64 = 2;
pub const LEVEL_STREAM: u64 = 3;
pub const EXTRA_TREES_STREAM: u64 = u64::MAX - 1;
pub const NODE_STREAM: u64 = u64::MAX;

/// Larger than any sum, yet small enough that the products in the gain formula stay finite.
const MAX_PENALTY: f64 = 1e100;
/// A gain below this fraction of the split's score may be nothing but rounding error.
const MIN_RELATIVE_GAIN: f64 = 1e-13;
/// A leaf that would change a margin by more length scales than this has overshot by far. XGBoost and
/// LightGBM stay below it at their default learning rates, unless a class has under 2% of the rows.
const MAX_LENGTH_SCALES: f64 = 16.0;
/// A damped leaf goes at most this fraction of the way to its optimum. Under softmax, the other classes
/// move at the same time.
const MAX_FRACTION_OF_OPTIMUM: f64 = 0.5;

/// [`ldexp`](boskage_math::ldexp), for the exponents that fixed-point scales lead to: up to ±4000.
pub fn times_power_of_two<R: Real>(mut x: R, mut exponent: R) -> R {
    for _ in 0..4 {
        let step = exponent.clamp_min(-1000.0).clamp_max(1000.0);
        (x, exponent) = (x * step.power_of_two(), exponent - step);
    }
    x
}

/// The parameters that regularise a tree, in the user's units.
#[derive(Clone, Copy)]
pub struct Regularization<R = f64> {
    pub reg_lambda: R,
    pub reg_alpha: R,
    pub min_child_weight: R,
    /// Infinite if there is no limit.
    pub max_delta_step: R,
    pub path_smooth: R,
    pub cat_l2: R,
    pub cat_smooth: R,
    pub min_data_per_group: R,
}

/// What one output's gradients add up to at a root, in fixed point.
#[derive(Clone, Copy)]
pub struct RootSums<R> {
    /// `(gradient, hessian)`, and the exponents of their [`Scale`](crate::fixed_point::Scale).
    pub total: (R, R),
    pub exponents: (R, R),
    pub copies: R,
    /// `min_child_samples` times the smallest hessian.
    pub hessian_of_min_rows: R,
}

impl Regularization {
    /// For trees with `width` outputs.
    pub fn new(settings: &Settings, width: usize) -> Self {
        let Settings { reg_lambda, reg_alpha, path_smooth, cat_l2, cat_smooth, .. } = *settings;
        Self {
            reg_lambda,
            reg_alpha,
            // With vector leaves, it limits the mean over the outputs instead.
            min_child_weight: if width == 1 { settings.min_child_weight } else { 0.0 },
            max_delta_step: settings
                .max_delta_step
                .filter(|&step| step > 0.0)
                .unwrap_or(f64::INFINITY),
            path_smooth,
            cat_l2,
            cat_smooth,
            min_data_per_group: settings.min_data_per_group as f64,
        }
    }
}

impl<R: Real> Regularization<R> {
    /// The same in the fixed-point units of a root, with the root's own value.
    pub fn at_root(self, root: RootSums<R>) -> (GainParams<R>, CategoryPenalties<R>) {
        let (zero, (gradient_exponent, hessian_exponent)) = (R::from(0.0), root.exponents);
        let scaled =
            |penalty: R, exponent| times_power_of_two(penalty, exponent).clamp_max(MAX_PENALTY);
        let in_hessian_units = |penalty| scaled(penalty, hessian_exponent);
        let mean_hessian = root.total.1 / root.copies.clamp_min(1.0);
        let max_step =
            times_power_of_two(self.max_delta_step, gradient_exponent - hessian_exponent);
        let mut gain = GainParams {
            lambda: in_hessian_units(self.reg_lambda),
            alpha: scaled(self.reg_alpha, gradient_exponent),
            // A child with `min_child_samples` rows has at least this hessian. Ruling out lighter children
            // changes no tree, and avoids most second searches with counts.
            min_hessian: in_hessian_units(self.min_child_weight)
                .clamp_min(root.hessian_of_min_rows),
            lower: -max_step,
            upper: max_step,
            node_value: zero,
            smoothing: zero,
        };
        // The root has no parent to be smoothed towards, so its value is found before smoothing is set.
        gain.node_value = R::select(zero.below(root.total.1), gain.leaf_value(root.total), zero);
        gain.smoothing = (self.path_smooth * mean_hessian).clamp_max(MAX_PENALTY);
        let categories = CategoryPenalties {
            lambda: in_hessian_units(self.reg_lambda + self.cat_l2),
            smoothing: in_hessian_units(self.cat_smooth),
            min_hessian: self.cat_smooth * mean_hessian,
            min_child_hessian: (self.min_data_per_group * mean_hessian).clamp_min(gain.min_hessian),
        };
        (gain, categories)
    }
}

/// The hessian at which a child is estimated to have `min_rows` of its parent's `rows`, after rounding.
#[inline]
pub fn hessian_of_estimated_rows<R: Real>(min_rows: R, hessian: R, rows: R) -> R {
    (min_rows - R::from(0.5)) * hessian / rows
}

/// The gain of a split whose children have this `score`, or 0 if that is too little to accept it.
#[inline]
pub fn accepted_gain<R: Real>(score: R, node_score: R, min_gain: R) -> R {
    let gain = score - node_score;
    let is_enough = (score.abs() * MIN_RELATIVE_GAIN).below(gain) & min_gain.at_most(gain);
    R::select(is_enough, gain, R::from(0.0))
}

/// A closed interval.
#[derive(Clone, Copy)]
pub struct Bounds<R = f64> {
    pub lower: R,
    pub upper: R,
}

impl Bounds {
    pub(crate) const UNBOUNDED: Self = Self { lower: f64::NEG_INFINITY, upper: f64::INFINITY };
}

impl<R: Real> Bounds<R> {
    #[inline]
    pub fn clamp(self, value: R) -> R {
        value.clamp_min(self.lower).clamp_max(self.upper)
    }

    /// The bounds of the left and right children of a node that has these bounds.
    ///
    /// Under a monotone constraint, whose `direction` is -1 or 1, each subtree stays on its own side of the
    /// children's midpoint. This is XGBoost's method, and LightGBM's `basic` one.
    #[inline]
    pub fn of_children(self, child_values: [R; 2], direction: R) -> [Self; 2] {
        let [left, right] = child_values.map(|value| self.clamp(value));
        // As `f64::midpoint` rounds it.
        let cannot_overflow = |value: R| value.abs().at_most(R::from(f64::MAX / 2.0));
        let is_small = cannot_overflow(left) & cannot_overflow(right);
        let midpoint = R::select(is_small, (left + right) * 0.5, left * 0.5 + right * 0.5);
        let (rises, falls) = (R::from(0.0).below(direction), direction.below(R::from(0.0)));
        let cut = |is_above, is_below| Self {
            lower: R::select(is_above, midpoint, self.lower),
            upper: R::select(is_below, midpoint, self.upper),
        };
        [cut(falls, rises), cut(rises, falls)]
    }
}

/// Where missing values go at a split on some column, if the node's training rows had none.
#[derive(Clone, Copy)]
pub enum DefaultDirection {
    HeavierChild,
    /// Left if this bin goes left of the threshold.
    WithBin(Bin),
    Right,
}

impl DefaultDirection {
    pub fn new(settings: &Settings, column: &BinnedColumn) -> Self {
        let starts_at_zero = column.zero_bin == 0 && column.density < 1.0;
        match (settings.unseen_missing, column.is_categorical()) {
            // These zeros may be the absent entries of a sparse table, which XGBoost reads as missing. An
            // export can predict the same only if the two go the same way.
            (UnseenMissing::Heavier, false) if starts_at_zero => Self::WithBin(0),
            (UnseenMissing::Heavier, _) => Self::HeavierChild,
            (UnseenMissing::Zero, false) => Self::WithBin(column.zero_bin),
            (UnseenMissing::Zero, true) | (UnseenMissing::Right, _) => Self::Right,
        }
    }
}

impl<R: Real> LeafRule<R> {
    /// If any step of a tree is longer than this, all of them are [damped](Self::damped).
    pub fn max_undamped_step(self) -> R {
        self.length_scale * MAX_LENGTH_SCALES / self.rate_to_damp()
    }

    /// A Newton step `s` is far past its leaf's optimum, which is near `ln(1 + s)` in length scales.
    pub fn damped(self, step: R) -> R {
        let length_scales = (step.abs() / self.length_scale).clamp_max(1e300);
        let max_change = self.length_scale * MAX_FRACTION_OF_OPTIMUM * ln_1p(length_scales);
        let size = step
            .abs()
            .clamp_max(max_change / self.rate_to_damp())
            .clamp_max(self.max_undamped_step());
        R::select(step.below(R::from(0.0)), -size, size)
    }

    /// A learning rate above 1 asks for an overshoot, which is not undone.
    fn rate_to_damp(self) -> R {
        self.learning_rate.clamp_max(1.0)
    }

    /// The remaining steps of fitting a constant leaf, after any damping.
    pub fn final_value(self, step: R) -> R {
        let limited = Bounds { lower: -self.max_step, upper: self.max_step }.clamp(step);
        (limited * self.learning_rate + self.rounder) - self.rounder
    }
}

#[cfg(test)]
mod tests {
    use boskage_math::{RandomKey, ldexp};

    use super::*;

    /// Any number but NaN, with all exponents equally likely.
    fn any_numbers(seed: u64) -> impl Iterator<Item = f64> {
        let numbers = (0..2000).map(move |index| f64::from_bits(RandomKey::new(seed).draw(index)));
        [f64::MAX, 5e-324, f64::INFINITY]
            .into_iter()
            .chain(numbers.filter(|number| !number.is_nan()))
    }

    #[test]
    fn scaling_and_midpoints_round_as_the_plain_functions_do() {
        for ((a, b), exponent) in any_numbers(1).zip(any_numbers(2)).zip((-4000..4000).step_by(4)) {
            assert_eq!(times_power_of_two(a, exponent.into()), ldexp(a, exponent));
            let [left, right] = Bounds::UNBOUNDED.of_children([a, b], 1.0);
            assert_eq!([left.upper, right.lower], [a.midpoint(b); 2]);
        }
    }
}
