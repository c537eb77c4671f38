//! The positive and the negative weight at each distinct score. Lowering a threshold through the scores
//! traces the ROC and precision-recall curves, one step for each.
//!
//! Every shard gathers the scores of all shards, and weights are integers. So a curve is exact, and does
//! not depend on how the rows are divided.

use boskage_runtime::{Result, ensure};

use crate::fixed_point::Weight;
use crate::sort::bucket_sort::{Entry, sort_in_bands, ties};
use crate::sort::weight_scale::WeightScale;
use crate::sort::{Shard, checked_score};

#[derive(Clone, Copy)]
pub(super) struct ScoredRow {
    pub row: usize,
    /// The fraction of the row's weight that is positive. The rest is negative.
    pub label: f64,
    pub score: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ByClass<T> {
    pub positive: T,
    pub negative: T,
}

pub(super) struct Curve {
    /// Sorted. A key is `-score`, and a value is a weight, which is negated for the negative class.
    bands: Vec<Vec<Entry>>,
    /// Each class has its own scale, so that a light class is not rounded away beside a heavy one.
    pub weight_scales: ByClass<WeightScale>,
    pub totals: ByClass<i64>,
}

impl Curve {
    /// The curve of `row_at(index)` for each index below `count`.
    pub(super) fn new(
        count: usize,
        row_at: impl Fn(usize) -> ScoredRow + Sync,
        shard: Shard,
    ) -> Result<Self> {
        let positive_weight = |index| row_at(index).weights(shard).positive;
        let negative_weight = |index| row_at(index).weights(shard).negative;
        let weight_scales = ByClass {
            positive: WeightScale::for_weights(count, positive_weight, shard)?,
            negative: WeightScale::for_weights(count, negative_weight, shard)?,
        };
        let chunks = shard.fold_chunks(
            count,
            #[inline(always)]
            |entries: &mut Vec<Entry>, index| {
                let scored @ ScoredRow { row, label, score } = row_at(index);
                if !shard.has_weight(row) {
                    return Ok(());
                }
                let key = -checked_score(score, row)?;
                let weights = scored.weights(shard);
                let positive = weight_scales.positive.quantize(weights.positive);
                let negative = weight_scales.negative.quantize(weights.negative);
                let is_zero_or_one = label * (1.0 - label) == 0.0;
                if is_zero_or_one {
                    entries.push(Entry { key, value: positive - negative });
                } else {
                    let is_fraction = (0.0..=1.0).contains(&label);
                    ensure!(is_fraction, Row("label", row), "{label:?} is outside [0, 1]");
                    entries.extend([positive, -negative].map(|value| Entry { key, value }));
                }
                Ok(())
            },
        )?;
        let chunks = Vec::from_iter(shard.context.collective.share(chunks)?.into_iter().flatten());
        let totals = sum_weights(chunks.iter().flatten());
        Ok(Self { bands: sort_in_bands(chunks, shard.thread_pool)?, weight_scales, totals })
    }

    pub(super) fn of_rows(labels: &[f64], scores: &[f64], shard: Shard) -> Result<Self> {
        let row_at = |row| ScoredRow { row, label: labels[row], score: scores[row] };
        Self::new(labels.len(), row_at, shard)
    }

    /// The weights at each distinct score, from the highest score down.
    pub(super) fn steps(&self) -> impl Iterator<Item = ByClass<i64>> {
        self.bands.iter().flat_map(|band| ties(band)).map(sum_weights)
    }
}

impl ScoredRow {
    #[inline(always)]
    fn weights(self, shard: Shard) -> ByClass<Weight<f64>> {
        let weight = shard.weight(self.row);
        // A row of weight 0 may have any label, even NaN.
        let label = if shard.has_weight(self.row) { self.label.clamp(0.0, 1.0) } else { 0.0 };
        let part = |fraction: f64| Weight { unit: weight.unit * fraction, ..weight };
        ByClass { positive: part(label), negative: part(1.0 - label) }
    }
}

#[inline]
fn sum_weights<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> ByClass<i64> {
    entries.into_iter().fold(ByClass::default(), |sum, entry| ByClass {
        positive: sum.positive + entry.value.max(0),
        negative: sum.negative - entry.value.min(0),
    })
}
