//! The three distributions of the noise in an accelerated failure time model.

use boskage_math::{LN_SQRT_TAU, Real, exp, ln, ln_1p, mills_ratio, sigmoid, softplus};

/// A standard distribution at one point.
#[derive(Clone, Copy)]
pub(crate) struct Point<R> {
    pub ln_density: R,
    /// `ln(1 - CDF)`.
    pub ln_survival: R,
    /// The density divided by the survival function.
    pub hazard: R,
    /// The first two derivatives of `-ln_density`.
    pub slope: R,
    pub curvature: R,
}

pub(crate) trait Distribution {
    const IS_SYMMETRIC: bool;
    /// Outside this range of `z` the derivatives lose their precision, so `z` is clamped to it.
    const ACCURATE_RANGE: (f64, f64);

    fn at<R: Real>(z: R) -> Point<R>;
}

pub(crate) struct Normal;
pub(crate) struct Logistic;
/// The Gumbel distribution of a minimum, under which the time has a Weibull distribution.
pub(crate) struct Extreme;

impl Distribution for Normal {
    const IS_SYMMETRIC: bool = true;
    const ACCURATE_RANGE: (f64, f64) = (-1e4, 1e4);

    #[inline(always)]
    fn at<R: Real>(z: R) -> Point<R> {
        let (ln_density, ratio) = (z * z * -0.5 - LN_SQRT_TAU, mills_ratio(z.abs()));
        let (density, is_low) = (exp(ln_density), z.below(R::from(0.0)));
        let outer = density * ratio;
        Point {
            ln_density,
            ln_survival: R::select(is_low, ln_1p(-outer), ln_density + ln(ratio)),
            hazard: R::select(is_low, density / (R::from(1.0) - outer), R::from(1.0) / ratio),
            slope: z,
            curvature: R::from(1.0),
        }
    }
}

impl Distribution for Logistic {
    const IS_SYMMETRIC: bool = true;
    const ACCURATE_RANGE: (f64, f64) = (-1e4, 1e4);

    #[inline(always)]
    fn at<R: Real>(z: R) -> Point<R> {
        let ((p, q), ln_survival) = (sigmoid(z), -softplus(z));
        Point {
            ln_density: z + ln_survival * 2.0,
            ln_survival,
            hazard: p,
            slope: p - q,
            curvature: p * q * 2.0,
        }
    }
}

impl Distribution for Extreme {
    const IS_SYMMETRIC: bool = false;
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
