//! Losses for a label in [0, 1]. One between the two is so much of a positive row, and for the
//! rest a negative one.

use boskage_math::{Real, exp, exp_m1, ln, sigmoid, softplus};
use boskage_runtime::Result;

use super::{MIN_HESSIAN, MIN_SHARE};
use crate::weighted_sums::WeightedRows;

/// Of `-ln p`, where `p` is the probability of the row's class.
#[inline(always)]
pub(super) fn logistic<R: Real>(label: R, margin: R, positive_weight: R) -> (R, R) {
    let (p, q) = sigmoid(margin);
    let (positive, negative) = (label * positive_weight, R::from(1.0) - label);
    (negative * p - positive * q, ((positive + negative) * (p * q)).clamp_min(MIN_HESSIAN))
}

/// `-(1 - p)^gamma ln p`, for a row whose class has this margin.
#[inline(always)]
pub(crate) fn focal_value<R: Real>(margin: R, gamma: R) -> R {
    exp(-gamma * softplus(margin)) * softplus(-margin)
}

/// The loss is concave where a row is badly wrong, so its hessian is kept up to the logistic one
/// times the row's focus.
#[inline(always)]
pub(super) fn focal<R: Real>(label: R, margin: R, positive_weight: R, gamma: R) -> (R, R) {
    #[inline(always)]
    fn of_class<R: Real>((p, q): (R, R), (ln_p, ln_q): (R, R), gamma: R) -> (R, R) {
        let focus = exp(gamma * ln_q);
        let bend = gamma * ln_p * (q - gamma * p) + q * (gamma * 2.0 + 1.0);
        (focus * (gamma * p * ln_p - q), focus * p * bend.clamp_min(q))
    }
    let ((p, q), ln_p, ln_q) = (sigmoid(margin), -softplus(-margin), -softplus(margin));
    let (up, down) = (of_class((p, q), (ln_p, ln_q), gamma), of_class((q, p), (ln_q, ln_p), gamma));
    let (positive, negative) = (label * positive_weight, R::from(1.0) - label);
    let hessian = positive * up.1 + negative * down.1;
    (positive * up.0 - negative * down.0, hessian.clamp_min(MIN_HESSIAN))
}

/// Of `max(0, 1 - margin)` for a positive row. Each row that has a loss has the hessian 1.
#[inline(always)]
pub(super) fn hinge<R: Real>(label: R, margin: R, positive_weight: R) -> (R, R) {
    let one = R::from(1.0);
    let positive = label * positive_weight * R::indicator(margin.below(one));
    let negative = (one - label) * R::indicator((-one).below(margin));
    (negative - positive, negative + positive)
}

/// The chance of at least one event, at the rate `softplus(margin)` over an `exposure`.
#[inline(always)]
pub(crate) fn event_probability<R: Real>(exposure: R, margin: R) -> R {
    (-exp_m1(-exposure * softplus(margin))).clamp_min(1e-150)
}

/// Of the logistic loss of [`event_probability`].
#[inline(always)]
pub(super) fn exposure<R: Real>(label: R, exposure: R, margin: R) -> (R, R) {
    let (probability, (p, q)) = (event_probability(exposure, margin), sigmoid(margin));
    let (rise, relative_rise) = (exposure * p, exposure * p / probability);
    let gradient = rise - label * relative_rise;
    let hessian =
        gradient * q + label * relative_rise * relative_rise * (R::from(1.0) - probability);
    (gradient, hessian.clamp_min(MIN_HESSIAN))
}

pub(super) fn log_odds(
    rows: WeightedRows<'_>,
    target: impl Fn(f64) -> f64 + Sync,
    positive_weight: f64,
) -> Result<f64> {
    let sums = rows.sum(2, |row, sums| {
        sums.add(0, target(row.label) * positive_weight);
        sums.add(1, 1.0 - target(row.label));
    })?;
    Ok(ln(sums[0].ratio(&sums[1]).clamp(MIN_SHARE, 1.0 / MIN_SHARE)))
}
