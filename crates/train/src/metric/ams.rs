//! AMS, the approximate median significance of particle physics, as the Higgs boson challenge defined
//! it (Adam-Bourdarios et al. 2015): `sqrt(2 × ((s + b + 10) × ln(1 + s / (b + 10)) - s))`.
//!
//! The rows that score above a threshold are selected. The signal `s` is their positive weight, and the
//! background `b` their negative weight.

use boskage_math::{Real, ln_1p};
use boskage_runtime::{Result, ensure};

use super::curve::{ByClass, Curve};
use super::scored_set::ScoredSet;
use crate::sort::Shard;

/// Added to the background, so that a threshold which selects few rows cannot win by luck.
const BACKGROUND_REGULARIZATION: f64 = 10.0;

pub(super) fn evaluate(set: ScoredSet<'_>, top_fraction: Option<f64>) -> Result<f64> {
    ams(set.labels_of(0), set.margins, top_fraction, set.shard)
}

/// At the threshold that selects `top_fraction` of the rows, or else at the best one. A threshold that
/// falls among tied rows selects the same fraction of each.
pub(super) fn ams(
    labels: &[f64],
    scores: &[f64],
    top_fraction: Option<f64>,
    shard: Shard,
) -> Result<f64> {
    let curve = Curve::of_rows(labels, scores, shard)?;
    ensure!(
        curve.totals.positive > 0,
        Data,
        "no label is positive, so there is no signal; evaluate on more rows, or choose another metric"
    );
    let add = |selected: &mut ByClass<f64>, step: ByClass<i64>, fraction: f64| {
        selected.positive += fraction * curve.weight_scales.positive.dequantize(step.positive);
        selected.negative += fraction * curve.weight_scales.negative.dequantize(step.negative);
    };
    let mut selected = ByClass::default();
    let squared = match top_fraction {
        Some(top_fraction) => {
            for (step, fraction) in curve.steps().zip(step_fractions(top_fraction, scores, shard)?)
            {
                add(&mut selected, step, fraction);
            }
            squared_ams(selected)
        }
        None => curve.steps().fold(0.0, |best: f64, step| {
            add(&mut selected, step, 1.0);
            best.clamp_min(squared_ams(selected))
        }),
    };
    ensure!(
        squared.is_finite() && selected.positive.is_finite(),
        Data,
        "the significance has overflowed; scale the weights down"
    );
    Ok(squared.sqrt())
}

fn squared_ams(selected: ByClass<f64>) -> f64 {
    let signal = selected.positive;
    let background = selected.negative + BACKGROUND_REGULARIZATION;
    (2.0 * ((signal + background) * ln_1p(signal / background) - signal)).clamp_min(0.0)
}

/// The fraction of each step that is selected, down to the last step that has any. `top_fraction` is
/// of the number of rows, whatever their weights, and at least one row is selected.
fn step_fractions(top_fraction: f64, scores: &[f64], shard: Shard) -> Result<Vec<f64>> {
    // With labels and weights of 1, a curve's positive weights count the rows.
    let ones = Vec::from_iter((0..scores.len()).map(|row| f64::from(shard.has_weight(row))));
    let curve = Curve::of_rows(&ones, scores, Shard { weights: Some(&ones), ..shard })?;
    let count = |weights: ByClass<i64>| curve.weight_scales.positive.dequantize(weights.positive);

    let mut rows_left = (top_fraction * count(curve.totals)).floor().max(1.0);
    let fractions = curve.steps().map(count).map_while(|tied_rows| {
        let fraction = (rows_left / tied_rows).min(1.0);
        rows_left -= tied_rows;
        (fraction > 0.0).then_some(fraction)
    });
    Ok(fractions.collect())
}
