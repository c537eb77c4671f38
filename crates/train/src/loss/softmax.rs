//! The negative logarithm of the true class's softmax probability.

use boskage_math::{ExactSum, Real, ln};
use boskage_model::Link;
use boskage_runtime::Result;

use super::{MIN_HESSIAN, MIN_SHARE};
use crate::weighted_sums::WeightedRows;

/// Friedman's K / (K - 1): all K trees of a round step at once, but only K - 1 are free.
pub(crate) fn hessian_factor(classes: usize) -> f64 {
    classes as f64 / (classes - 1) as f64
}

#[inline(always)]
pub(super) fn derivatives<R: Real>(is_true_class: R, probability: R, hessian_factor: R) -> (R, R) {
    let hessian = hessian_factor * probability * (R::from(1.0) - probability);
    (probability - is_true_class, hessian.clamp_min(MIN_HESSIAN))
}

pub(super) fn intercepts(rows: WeightedRows<'_>) -> Result<Vec<f64>> {
    const MAX_PASSES: usize = 200;
    let classes = rows.outputs;
    let observed = rows.sum(classes + 1, |row, sums| {
        sums.add(row.label as usize, 1.0);
        sums.add(classes, 1.0);
    })?;
    let (observed, total) = (&observed[..classes], &observed[classes]);
    let log_share = |sum: &ExactSum| ln(sum.ratio(total).max(MIN_SHARE));
    let mut intercepts: Vec<f64> = observed.iter().map(log_share).collect();

    if rows.offsets.is_none() {
        return Ok(intercepts);
    }

    // Iterative scaling: each pass moves a class by the ratio of its true and predicted weight.
    for _ in 0..MAX_PASSES {
        let predicted = rows.sum(
            classes,
            #[inline(always)]
            |row, sums| {
                let mut shares: Vec<f64> =
                    (0..classes).map(|k| intercepts[k] + row.offsets[k]).collect();
                Link::Softmax.apply(&mut shares);
                shares.iter().enumerate().for_each(|(k, &share)| sums.add(k, share));
            },
        )?;
        let mut largest_step = 0.0;
        for (k, intercept) in intercepts.iter_mut().enumerate() {
            let step = log_share(&observed[k]) - log_share(&predicted[k]);
            *intercept += step;
            largest_step = step.abs().max(largest_step);
        }
        if largest_step < 1e-10 {
            break;
        }
    }
    Ok(intercepts)
}
