//! The negative log-likelihoods of Tweedie's family, whose mean is `exp(margin)`. Poisson has the
//! power 1, and gamma the power 2.

use boskage_math::{Real, exp, ln};
use boskage_runtime::Result;

use super::MIN_SHARE;
use crate::weighted_sums::WeightedRows;

#[inline(always)]
pub(super) fn poisson<R: Real>(label: R, margin: R, hessian_factor: R) -> (R, R) {
    let mean = exp(margin);
    (mean - label, mean * hessian_factor)
}

#[inline(always)]
pub(super) fn gamma<R: Real>(label: R, margin: R) -> (R, R) {
    let ratio = label * exp(-margin);
    (R::from(1.0) - ratio, ratio)
}

#[inline(always)]
pub(super) fn tweedie<R: Real>(label: R, margin: R, power: R) -> (R, R) {
    let (falling, rising) = (power - 1.0, R::from(2.0) - power);
    let (observed, expected) = (label * exp(-falling * margin), exp(rising * margin));
    (expected - observed, falling * observed + rising * expected)
}

pub(super) fn intercept(rows: WeightedRows<'_>, power: f64) -> Result<f64> {
    let sums = rows.sum(
        2,
        #[inline(always)]
        |row, sums| {
            let by = |exponent: f64| {
                if row.offset() == 0.0 { 1.0 } else { exp(exponent * row.offset()) }
            };
            sums.add(0, row.label * by(1.0 - power));
            sums.add(1, by(2.0 - power));
        },
    )?;
    Ok(match sums[0].ratio(&sums[1]) {
        0.0 => ln(MIN_SHARE),
        mean if mean.is_nan() => mean,
        mean => ln(mean.clamp(1e-307, 1e307)),
    })
}
