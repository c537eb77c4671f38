//! The weight of the positive and of the negative rows at each distinct score, over all shards.

use boskage_runtime::{Result, ensure};

use crate::fixed_point::Weight;
use crate::sort::bucket_sort::{Entry, sort_in_bands, ties};
use crate::sort::weight_scale::WeightScale;
use crate::sort::{Shard, checked_score};

#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub row: usize,
    /// The share of the row's weight that is positive.
    pub label: f64,
    pub score: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sides<T> {
    pub positive: T,
    pub negative: T,
}

pub(crate) struct Curve {
    /// Negated scores, with weights that are negated for negative rows.
    bands: Vec<Vec<Entry>>,
    /// Each side has its own, so that one is not lost beside the other's greater weights.
    pub weight_scales: Sides<WeightScale>,
    pub totals: Sides<i64>,
}

impl Curve {
    /// Of the points at the indices below `count`.
    pub(crate) fn new(
        count: usize,
        point: impl Fn(usize) -> Point + Sync,
        shard: Shard,
    ) -> Result<Self> {
        let weight_scales = Sides {
            positive: WeightScale::for_weights(
                count,
                |at| point(at).weights(shard).positive,
                shard,
            )?,
            negative: WeightScale::for_weights(
                count,
                |at| point(at).weights(shard).negative,
                shard,
            )?,
        };
        let parts = shard.fold_chunks(
            count,
            #[inline(always)]
            |entries: &mut Vec<Entry>, index| {
                let point @ Point { row, label, score } = point(index);
                if !shard.has_weight(row) {
                    return Ok(());
                }
                let (key, weights) = (-checked_score(score, row)?, point.weights(shard));
                let positive = weight_scales.positive.quantize(weights.positive);
                let negative = weight_scales.negative.quantize(weights.negative);
                if label * (1.0 - label) == 0.0 {
                    entries.push(Entry { key, value: positive - negative });
                } else {
                    let is_share = (0.0..=1.0).contains(&label);
                    ensure!(is_share, Row("label", row), "{label:?} is outside [0, 1]");
                    entries.extend([positive, -negative].map(|value| Entry { key, value }));
                }
                Ok(())
            },
        )?;
        let parts = Vec::from_iter(shard.context.collective.share(parts)?.into_iter().flatten());
        let totals = weigh(parts.iter().flatten());
        Ok(Self { bands: sort_in_bands(parts, shard.thread_pool)?, weight_scales, totals })
    }

    pub(crate) fn of_rows(labels: &[f64], scores: &[f64], shard: Shard) -> Result<Self> {
        Self::new(labels.len(), |row| Point { row, label: labels[row], score: scores[row] }, shard)
    }

    /// One for each distinct score, from the highest down.
    pub(crate) fn steps(&self) -> impl Iterator<Item = Sides<i64>> {
        self.bands.iter().flat_map(|band| ties(band)).map(weigh)
    }
}

impl Point {
    #[inline(always)]
    fn weights(self, shard: Shard) -> Sides<Weight<f64>> {
        let weight = shard.weight(self.row);
        let label = if shard.has_weight(self.row) { self.label.clamp(0.0, 1.0) } else { 0.0 };
        let part = |share: f64| Weight { unit: weight.unit * share, ..weight };
        Sides { positive: part(label), negative: part(1.0 - label) }
    }
}

#[inline]
fn weigh<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Sides<i64> {
    entries.into_iter().fold(Sides::default(), |sum, entry| Sides {
        positive: sum.positive + entry.value.max(0),
        negative: sum.negative - entry.value.min(0),
    })
}
