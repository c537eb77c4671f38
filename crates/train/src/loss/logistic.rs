//! `-s y ln p - (1 - y) ln(1 - p)`, where `p` is the margin's sigmoid, `y` lies in [0, 1] and `s`
//! weighs the positive class.

use boskage_math::{Real, ln, sigmoid};
use boskage_runtime::Result;

use super::LEAST_SHARE;
use crate::weighted_sums::WeightedRows;

/// Bounds the step of a leaf whose rows are all but certain, and wrong.
pub(super) const LEAST_HESSIAN: f64 = 1e-16;

#[inline(always)]
pub(super) fn derivatives<R: Real>(label: R, margin: R, positive_weight: R) -> (R, R) {
    let (p, q) = sigmoid(margin);
    let (positive, negative) = (label * positive_weight, R::from(1.0) - label);
    (negative * p - positive * q, ((positive + negative) * (p * q)).raised_to(LEAST_HESSIAN))
}

/// The intercept of one `output`, whose labels `target` gives.
pub(super) fn intercept(
    rows: &WeightedRows<'_>,
    output: usize,
    target: impl Fn(f64) -> f64 + Sync,
    positive_weight: f64,
) -> Result<f64> {
    let sums = rows.sum(2, |row, sums| {
        sums.add(0, target(row.label) * positive_weight);
        sums.add(1, 1.0 - target(row.label));
    })?;
    let odds = sums[0].ratio(&sums[1]);
    let log_odds = ln(odds.clamp(LEAST_SHARE, 1.0 / LEAST_SHARE));
    // With one class alone, there is no best intercept to search for.
    if !rows.has_offsets() || odds == 0.0 || odds.is_infinite() {
        return Ok(log_odds);
    }
    rows.minimize(
        log_odds,
        #[inline(always)]
        |row, intercept| {
            derivatives(target(row.label), intercept + row.offset(output), positive_weight)
        },
    )
}
