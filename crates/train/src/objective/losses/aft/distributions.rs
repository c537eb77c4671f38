//! The three distributions of the noise in an accelerated failure time model.

use boskage_math::{LN_SQRT_TAU, Real, exp, ln, ln_1p, mills_ratio, sigmoid, softplus};

/// A standard distribution at one value `z` of the noise.
#[derive(Clone, Copy)]
pub(crate) struct Point<R> {
    pub ln_density: R,
    /// `ln(1 - CDF)`.
    pub ln_survival: R,
    /// The density divided by the survival function.
    pub hazard: R,
    /// The first and second derivatives of `-ln_density`.
    pub slope: R,
    pub curvature: R,
}

pub(crate) trait Distribution {
    const IS_SYMMETRIC: bool;
    /// Whether the curvature vanishes exponentially in a tail, so that Newton steps can overshoot.
    const CURVATURE_VANISHES: bool;
    /// Outside this range of `z` the derivatives lose their precision, so `z` is clamped to it.
    const ACCURATE_RANGE: (f64, f64);

    fn at<R: Real>(z: R) -> Point<R>;
}

/// The time is log-normal.
pub(crate) struct Normal;
/// The time is log-logistic.
pub(crate) struct Logistic;
/// The Gumbel distribution of a minimum. The time has a Weibull distribution.
pub(crate) struct Extreme;

impl Distribution for Normal {
    const IS_SYMMETRIC: bool = true;
    const CURVATURE_VANISHES: bool = false;
    const ACCURATE_RANGE: (f64, f64) = (-1e4, 1e4);

    #[inline(always)]
    fn at<R: Real>(z: R) -> Point<R> {
        let one = R::from(1.0);
        let ln_density = z * z * -0.5 - LN_SQRT_TAU;
        let density = exp(ln_density);
        // The Mills ratio, `tail / density`, stays accurate where both of those underflow.
        let ratio = mills_ratio(z.abs());
        let tail = density * ratio;
        let is_negative = z.below(R::from(0.0));
        Point {
            ln_density,
            ln_survival: R::select(is_negative, ln_1p(-tail), ln_density + ln(ratio)),
            hazard: R::select(is_negative, density / (one - tail), one / ratio),
            slope: z,
            curvature: one,
        }
    }
}

impl Distribution for Logistic {
    const IS_SYMMETRIC: bool = true;
    const CURVATURE_VANISHES: bool = true;
    const ACCURATE_RANGE: (f64, f64) = (-1e4, 1e4);

    #[inline(always)]
    fn at<R: Real>(z: R) -> Point<R> {
        let (cdf, survival) = sigmoid(z);
        let ln_survival = -softplus(z);
        Point {
            ln_density: z + ln_survival * 2.0,
            ln_survival,
            hazard: cdf,
            slope: cdf - survival,
            curvature: cdf * survival * 2.0,
        }
    }
}

impl Distribution for Extreme {
    const IS_SYMMETRIC: bool = false;
    const CURVATURE_VANISHES: bool = true;
    const ACCURATE_RANGE: (f64, f64) = (-600.0, 12.0);

    #[inline(always)]
    fn at<R: Real>(z: R) -> Point<R> {
        let hazard = exp(z.clamp_max(300.0));
        Point {
            ln_density: z - hazard,
            ln_survival: -hazard,
            hazard,
            slope: hazard - 1.0,
            curvature: hazard,
        }
    }
}
