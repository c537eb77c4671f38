//! The approximate median significance of the signal among the rows that score highest, as particle
//! physicists define it. Positive rows are signal, and weights are expected counts.

use boskage_math::{Real, ln_1p};
use boskage_runtime::{Result, ensure};

use super::curve::{Curve, Sides};
use crate::sort::Shard;

/// Added to the background, so that a cut which keeps few rows cannot win by chance.
const EXTRA_BACKGROUND: f64 = 10.0;

/// At the cut that keeps `top_share` of the rows, or else at the best one. A cut through tied
/// scores keeps the same part of each.
pub(crate) fn median_significance(
    labels: &[f64],
    scores: &[f64],
    top_share: Option<f64>,
    shard: Shard,
) -> Result<f64> {
    let curve = Curve::of_rows(labels, scores, shard)?;
    ensure!(
        curve.totals.positive > 0,
        Data,
        "no label is positive, so there is no signal; evaluate on more rows, or choose another metric"
    );
    let mut kept = Sides::default();
    let mut keep = |step: Sides<i64>, part: f64| {
        kept.positive += part * curve.weight_scales.positive.dequantize(step.positive);
        kept.negative += part * curve.weight_scales.negative.dequantize(step.negative);
        kept
    };
    let square = match top_share {
        None => curve.steps().map(|step| squared(keep(step, 1.0))).fold(0.0, Real::clamp_min),
        Some(share) => {
            let steps = curve.steps().zip(parts_kept(share, scores, shard)?);
            squared(steps.fold(Sides::default(), |_, (step, part)| keep(step, part)))
        }
    };
    ensure!(
        square.is_finite() && kept.positive.is_finite(),
        Data,
        "the significance has overflowed; scale the weights down"
    );
    Ok(square.sqrt())
}

fn squared(kept: Sides<f64>) -> f64 {
    let (signal, background) = (kept.positive, kept.negative + EXTRA_BACKGROUND);
    (2.0 * ((signal + background) * ln_1p(signal / background) - signal)).clamp_min(0.0)
}

/// How much of each step lies above the cut. It counts rows, not weights, and keeps at least one.
fn parts_kept(share: f64, scores: &[f64], shard: Shard) -> Result<Vec<f64>> {
    let ones = Vec::from_iter((0..scores.len()).map(|row| f64::from(shard.has_weight(row))));
    let curve = Curve::of_rows(&ones, scores, Shard { weights: Some(&ones), ..shard })?;
    let rows = |weights: Sides<i64>| curve.weight_scales.positive.dequantize(weights.positive);
    let room = (share * rows(curve.totals)).floor().max(1.0);
    let parts = curve.steps().map(rows).scan(room, |room, tied| {
        let part = (*room / tied).min(1.0);
        *room -= tied;
        (part > 0.0).then_some(part)
    });
    Ok(parts.collect())
}
