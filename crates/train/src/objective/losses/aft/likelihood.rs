//! The negative log-likelihood of one row's bounds on its time, and its derivatives.
//!
//! The bounds on the time are bounds on the noise, `z = (ln(time) - margin) / scale`. The likelihood of an
//! exact time is the density there. That of an interval is `P(low < z <= high)`, which is computed as
//! `P(z > low) × P(z <= high | z > low)` from logarithms of the survival function, so that it does not
//! underflow far out in a tail.

use boskage_math::{Real, exp_m1, ln};

use super::distributions::{Distribution, Point};
use crate::objective::losses::MIN_HESSIAN;

/// Bounds on the noise that are closer than this count as one exact time.
const MIN_WIDTH: f64 = 1e-5;

/// A row's bounds on the noise. Under a symmetric distribution they are mirrored if need be, so that they
/// lie mostly above 0, where the survival function is accurate.
struct NoiseBounds<R: Real> {
    low: R,
    high: R,
    /// -1 if they were mirrored, and otherwise 1.
    sign: R,
    is_exact: R::Mask,
}

/// The distribution at both of the bounds.
struct Interval<R> {
    low: Point<R>,
    high: Point<R>,
    /// `P(z <= high | z > low)`.
    conditional: R,
}

impl<R: Real> NoiseBounds<R> {
    #[inline(always)]
    fn new<D: Distribution>([lower, upper]: [R; 2], margin: R, scale: R) -> Self {
        let (zero, one, infinity) = (R::from(0.0), R::from(1.0), R::from(f64::INFINITY));
        let low = R::select(lower.equals(zero), -infinity, (ln_time(lower) - margin) / scale);
        let high = R::select(upper.equals(infinity), infinity, (ln_time(upper) - margin) / scale);
        let is_exact = (high - low).below(R::from(MIN_WIDTH));
        if !D::IS_SYMMETRIC {
            return Self { low, high, sign: one, is_exact };
        }
        let is_mirrored = high.below(-low);
        Self {
            low: R::select(is_mirrored, -high, low),
            high: R::select(is_mirrored, -low, high),
            sign: R::select(is_mirrored, R::from(-1.0), one),
            is_exact,
        }
    }

    /// Evaluates the distribution, with the bounds clamped to about `min..=max` and kept apart.
    #[inline(always)]
    fn evaluate<D: Distribution>(&self, (min, max): (f64, f64)) -> Interval<R> {
        let low = self.low.clamp_min(min).clamp_max(max);
        let high = self.high.clamp_min(low + MIN_WIDTH).clamp_max(max + 1.0);
        let (low, high) = (D::at(low), D::at(high));
        let is_unbounded = self.high.equals(R::from(f64::INFINITY));
        let if_bounded = -exp_m1(high.ln_survival - low.ln_survival);
        Interval { low, high, conditional: R::select(is_unbounded, R::from(1.0), if_bounded) }
    }
}

/// [`ln`], with its argument kept within its domain.
#[inline(always)]
pub(super) fn ln_time<R: Real>(time: R) -> R {
    ln(time.clamp_min(1e-307).clamp_max(1e307))
}

/// The loss of a row whose time lies between `times`.
#[inline(always)]
pub(crate) fn value<D: Distribution, R: Real>(times: [R; 2], margin: R, scale: R) -> R {
    let [lower, upper] = times;
    let bounds = NoiseBounds::new::<D>(times, margin, scale);
    let Interval { low, conditional, .. } = bounds.evaluate::<D>((-1e8, 1e8));
    // The density of the time is that of the noise over `scale × time`. An interval that is narrow enough
    // to count as exact has that density times its width.
    let width = R::select(lower.equals(upper), R::from(1.0), upper - lower);
    let if_exact = ln_time(scale * lower / width) - low.ln_density;
    let if_interval = -low.ln_survival - ln(conditional.clamp_min(1e-300));
    R::select(bounds.is_exact, if_exact, if_interval)
}

/// The gradient and hessian of [`value`] with respect to the margin.
#[inline(always)]
pub(super) fn derivatives<D: Distribution, R: Real>(times: [R; 2], margin: R, scale: R) -> (R, R) {
    let bounds = NoiseBounds::new::<D>(times, margin, scale);
    let Interval { low, high, conditional } = bounds.evaluate::<D>(D::ACCURATE_RANGE);
    // The density at each bound, divided by the probability of the interval.
    let low_density = low.hazard / conditional;
    let high_density = high.hazard * (R::from(1.0) - conditional) / conditional;

    // The derivatives with respect to the noise, which falls by `1 / scale` as the margin rises by 1.
    let slope = low_density - high_density;
    let curvature = slope * slope - low.slope * low_density + high.slope * high_density;
    let slope = R::select(bounds.is_exact, low.slope, slope);
    let curvature = R::select(bounds.is_exact, low.curvature, curvature);
    (-bounds.sign * slope / scale, (curvature / (scale * scale)).clamp_min(MIN_HESSIAN))
}
