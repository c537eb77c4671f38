//! AMS, the approximate median significance of particle physics, as the Higgs boson challenge defined
//! it (Adam-Bourdarios et al. 2015): `sqrt(2 × ((s + b + 10) × ln(1 + s / (b + 10)) - s))`.
//!
//! The rows that score above a threshold are selected. The signal `s` is their positive weight, and the
//! background `b` their negative weight.

use std::ops::Range;

use boskage_math::{Real, ln_1p};
use boskage_runtime::{Result, ensure};

use super::curve::{ByClass, Contrast, Curve, CurveRows, sort_over_shards, steps};
use crate::sort::Shard;
use crate::sort::bucket_sort::{Entry, SampleSorter, ties};

/// Added to the background, so that a threshold which selects few rows cannot win by luck.
const BACKGROUND_REGULARIZATION: f64 = 10.0;

/// The metric, prepared for one shard's labels.
pub struct Ams {
    /// The rows that have weight.
    pub rows: Vec<u32>,
    pub curve: Curve,
    /// How many rows the threshold selects, whatever their weights. `None` for the best threshold. One
    /// that falls among tied rows selects the same fraction of each.
    pub top_rows: Option<f64>,
}

impl Ams {
    pub(super) fn new(labels: &[f64], top_fraction: Option<f64>, shard: Shard) -> Result<Self> {
        let rows = shard.rows_with_weight(labels.len());
        let set = CurveRows { rows: &rows, labels: &[labels], shard };
        let curve = Curve::new(Contrast::Output(0), [0..rows.len(), 0..0], set)?;
        ensure!(
            curve.totals.positive > 0,
            Data,
            "no label is positive, so there is no signal; evaluate on more rows, or choose another metric"
        );
        let total_rows = shard.context.collective.total(rows.len() as u64)? as f64;
        let top_rows = top_fraction.map(|fraction| (fraction * total_rows).floor().max(1.0));
        Ok(Self { rows, curve, top_rows })
    }

    pub(super) fn evaluate(
        &self,
        labels: &[f64],
        scores: &[f64],
        sorter: &mut SampleSorter,
        shard: Shard,
    ) -> Result<f64> {
        let set = CurveRows { rows: &self.rows, labels: &[labels], shard };
        let bands = self.curve.trace(set, scores, sorter, |band| Vec::from_iter(steps(band)))?;
        let (steps, scales) = (bands.into_iter().flatten(), self.curve.weight_scales);
        let (mut selected, mut best) = (ByClass::<f64>::default(), 0.0);
        let mut select = |step: ByClass<i64>, fraction: f64| {
            selected.positive += fraction * scales.positive.dequantize(step.positive);
            selected.negative += fraction * scales.negative.dequantize(step.negative);
            selected
        };
        match self.top_rows {
            None => steps.for_each(|step| best = best.clamp_min(Self::squared(select(step, 1.0)))),
            Some(mut rows_left) => {
                for (step, tied_rows) in steps.zip(self.rows_by_step(scores, sorter, shard)?) {
                    select(step, (rows_left / tied_rows).clamp(0.0, 1.0));
                    rows_left -= tied_rows;
                }
            }
        }
        self.value(selected, best)
    }

    /// The metric's value, given the weights that the lowest allowed threshold selects, and the highest
    /// [square](Self::squared) at any threshold.
    pub fn value(&self, selected: ByClass<f64>, best_square: f64) -> Result<f64> {
        let squared = if self.top_rows.is_some() { Self::squared(selected) } else { best_square };
        ensure!(
            squared.is_finite() && selected.positive.is_finite(),
            Data,
            "the significance has overflowed; scale the weights down"
        );
        Ok(squared.sqrt())
    }

    /// The square of the significance of the `selected` weights.
    pub fn squared<R: Real>(selected: ByClass<R>) -> R {
        let signal = selected.positive;
        let background = selected.negative + BACKGROUND_REGULARIZATION;
        (((signal + background) * ln_1p(signal / background) - signal) * 2.0).clamp_min(0.0)
    }

    /// The number of rows at each distinct score, from the highest down.
    fn rows_by_step(
        &self,
        scores: &[f64],
        sorter: &mut SampleSorter,
        shard: Shard,
    ) -> Result<Vec<f64>> {
        let entries_of = |indices: Range<usize>, entries: &mut Vec<Entry>| {
            let rows = self.rows[indices].iter().map(|&row| row as usize);
            entries.extend(rows.map(|row| Entry::of_index(-scores[row], row)));
            Ok(())
        };
        let count_ties = |band: &[Entry]| Vec::from_iter(ties(band).map(|tie| tie.len() as f64));
        Ok(sort_over_shards(self.rows.len(), entries_of, count_ties, sorter, shard)?.concat())
    }
}
