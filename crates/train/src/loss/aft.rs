//! Accelerated failure time: the logarithm of a time is the margin, plus `scale` times some noise.
//! A label is a pair of bounds on the time.
//!
//! Chances are kept as logarithms of upper tails, so that none vanishes however wrong a row is.

use boskage_math::{LN_SQRT_TAU, Real, exp, exp_m1, ln, ln_1p, mills_ratio, sigmoid, softplus};
use boskage_runtime::Result;

use super::MIN_HESSIAN;
use crate::weighted_sums::WeightedRows;

/// Bounds that are closer than this, in units of the noise, are one exact time.
const NARROW: f64 = 1e-5;

/// A standard distribution at one point.
#[derive(Clone, Copy)]
pub(crate) struct Point<R> {
    ln_density: R,
    ln_tail: R,
    /// The density over the tail.
    hazard: R,
    /// The first two derivatives of `-ln_density`.
    slope: R,
    bend: R,
}

pub(crate) trait Noise {
    const IS_SYMMETRIC: bool;
    /// Beyond this the derivatives lose their digits, and are taken here instead.
    const REACH: (f64, f64);

    fn at<R: Real>(z: R) -> Point<R>;
}

pub(crate) struct Normal;
pub(crate) struct Logistic;
/// That of a minimum, which makes the time Weibull.
pub(crate) struct Extreme;

impl Noise for Normal {
    const IS_SYMMETRIC: bool = true;
    const REACH: (f64, f64) = (-1e4, 1e4);

    #[inline(always)]
    fn at<R: Real>(z: R) -> Point<R> {
        let (ln_density, ratio) = (z * z * -0.5 - LN_SQRT_TAU, mills_ratio(z.abs()));
        let (density, is_low) = (exp(ln_density), z.below(R::from(0.0)));
        let outer = density * ratio;
        Point {
            ln_density,
            ln_tail: R::select(is_low, ln_1p(-outer), ln_density + ln(ratio)),
            hazard: R::select(is_low, density / (R::from(1.0) - outer), R::from(1.0) / ratio),
            slope: z,
            bend: R::from(1.0),
        }
    }
}

impl Noise for Logistic {
    const IS_SYMMETRIC: bool = true;
    const REACH: (f64, f64) = (-1e4, 1e4);

    #[inline(always)]
    fn at<R: Real>(z: R) -> Point<R> {
        let ((p, q), ln_tail) = (sigmoid(z), -softplus(z));
        Point { ln_density: z + ln_tail * 2.0, ln_tail, hazard: p, slope: p - q, bend: p * q * 2.0 }
    }
}

impl Noise for Extreme {
    const IS_SYMMETRIC: bool = false;
    const REACH: (f64, f64) = (-600.0, 12.0);

    #[inline(always)]
    fn at<R: Real>(z: R) -> Point<R> {
        let hazard = exp(z.clamp_max(300.0));
        Point {
            ln_density: z - hazard,
            ln_tail: -hazard,
            hazard,
            slope: hazard - 1.0,
            bend: hazard,
        }
    }
}

/// A row's bounds on the noise. Symmetric noise is mirrored so that they lie mostly above 0.
struct Bounds<R: Real> {
    low: R,
    high: R,
    /// -1 if they were mirrored.
    sign: R,
    is_exact: R::Mask,
}

impl<R: Real> Bounds<R> {
    #[inline(always)]
    fn new<N: Noise>([lower, upper]: [R; 2], margin: R, scale: R) -> Self {
        let infinity = R::from(f64::INFINITY);
        let low =
            R::select(lower.equals(R::from(0.0)), -infinity, (ln_time(lower) - margin) / scale);
        let high = R::select(upper.equals(infinity), infinity, (ln_time(upper) - margin) / scale);
        let is_exact = (high - low).below(R::from(NARROW));
        if !N::IS_SYMMETRIC {
            return Self { low, high, sign: R::from(1.0), is_exact };
        }
        let mirrored = high.below(-low);
        Self {
            low: R::select(mirrored, -high, low),
            high: R::select(mirrored, -low, high),
            sign: R::select(mirrored, R::from(-1.0), R::from(1.0)),
            is_exact,
        }
    }

    /// The distribution at both bounds, and the share of the lower one's tail that lies between.
    #[inline(always)]
    fn within<N: Noise>(&self, (least, most): (f64, f64)) -> (Point<R>, Point<R>, R) {
        let low = self.low.clamp_min(least).clamp_max(most);
        let high = self.high.clamp_min(low + NARROW).clamp_max(most + 1.0);
        let (low, high) = (N::at(low), N::at(high));
        let is_open = self.high.equals(R::from(f64::INFINITY));
        (low, high, R::select(is_open, R::from(1.0), -exp_m1(high.ln_tail - low.ln_tail)))
    }
}

#[inline(always)]
fn ln_time<R: Real>(time: R) -> R {
    ln(time.clamp_min(1e-307).clamp_max(1e307))
}

#[inline(always)]
pub(super) fn derivatives<N: Noise, R: Real>(times: [R; 2], margin: R, scale: R) -> (R, R) {
    let bounds = Bounds::new::<N>(times, margin, scale);
    let (low, high, share) = bounds.within::<N>(N::REACH);
    let (entering, leaving) = (low.hazard / share, high.hazard * (R::from(1.0) - share) / share);
    let slope = entering - leaving;
    let bend = slope * slope - low.slope * entering + high.slope * leaving;
    let (slope, bend) =
        (R::select(bounds.is_exact, low.slope, slope), R::select(bounds.is_exact, low.bend, bend));
    (-bounds.sign * slope / scale, (bend / (scale * scale)).clamp_min(MIN_HESSIAN))
}

/// The negative logarithm of the chance of the bounds, or of the density of an exact time.
#[inline(always)]
pub(crate) fn value<N: Noise, R: Real>(times: [R; 2], margin: R, scale: R) -> R {
    let bounds = Bounds::new::<N>(times, margin, scale);
    let (low, _, share) = bounds.within::<N>((-1e8, 1e8));
    let width = R::select(times[0].equals(times[1]), R::from(1.0), times[1] - times[0]);
    let of_exact = ln_time(scale * times[0] / width) - low.ln_density;
    R::select(bounds.is_exact, of_exact, -low.ln_tail - ln(share.clamp_min(1e-300)))
}

pub(super) fn mean_log_time(rows: WeightedRows<'_>) -> Result<f64> {
    rows.mean(|row| match [row.label, row.second] {
        [0.0, f64::INFINITY] => 0.0,
        [0.0, time] | [time, _] => ln_time(time) - row.offset(),
    })
}
