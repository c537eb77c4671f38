//! Sorts the rows by time, once, and finds the risk set that each joins.

use std::ops::Range;

use boskage_math::{ExactSum, Real, ln};
use boskage_runtime::{Result, ensure, zeroed_in_huge_pages};

use crate::fixed_point::Weight;
use crate::sort::Shard;
use crate::sort::bucket_sort::{Entry, SampleSorter};
use crate::sort::weight_scale::WeightScale;

/// A shard's rows that are in at least one risk set, from the latest time to the earliest.
pub struct Subjects {
    pub rows: Vec<u32>,
    /// The set that each *joins*: the first that holds it.
    pub sets: Vec<u32>,
    pub are_events: Vec<bool>,
    /// Each stands for this many copies of its row; see [`Weight`].
    pub(super) multiplicities: Vec<u8>,
    /// The [logarithm](ln_weight) of one copy's weight.
    pub(super) ln_weights: Vec<f64>,
}

/// The logarithm of one copy's weight, which is added to the margin to give that of its risk.
#[inline(always)]
pub fn ln_weight<R: Real>(unit: R) -> R {
    ln(unit.clamp_min(1e-307).clamp_max(1e307))
}

impl Subjects {
    /// Also returns the number of sets, over all shards.
    pub(super) fn new(times: &[f64], upper_bounds: &[f64], shard: Shard) -> Result<(Self, usize)> {
        let mut bands = sort_by_time(times, upper_bounds, shard)?;
        let set_keys = distinct_event_keys(&bands, shard)?;
        // A row that is censored before the first event is in no set.
        for band in &mut bands {
            band.truncate(band.partition_point(|entry| entry.key <= set_keys[set_keys.len() - 1]));
        }

        let count = bands.iter().map(Vec::len).sum();
        let (mut rows, mut sets) = (zeroed_in_huge_pages(count), zeroed_in_huge_pages(count));
        let mut are_events = vec![false; count];
        let parts = cut_like(&bands, &mut rows)
            .zip(cut_like(&bands, &mut sets))
            .zip(cut_like(&bands, &mut are_events));
        shard.thread_pool.map(bands.iter().zip(parts), |(band, ((rows, sets), are_events))| {
            let mut set =
                band.first().map_or(0, |first| set_keys.partition_point(|&key| key < first.key));
            for (index, entry) in band.iter().enumerate() {
                set += set_keys[set..].iter().take_while(|&&key| key < entry.key).count();
                (rows[index], sets[index], are_events[index]) =
                    (row_of(entry) as u32, set as u32, is_event(entry));
            }
        })?;

        let (mut multiplicities, mut ln_weights) = (vec![1; count], vec![0.0; count]);
        if shard.weights.is_some() {
            let parts =
                cut_like(&bands, &mut multiplicities).zip(cut_like(&bands, &mut ln_weights));
            shard.thread_pool.map(
                bands.iter().zip(parts),
                |(band, (multiplicities, ln_weights))| {
                    for (index, entry) in band.iter().enumerate() {
                        let Weight { multiplicity, unit } = shard.weight(row_of(entry));
                        (multiplicities[index], ln_weights[index]) =
                            (multiplicity as u8, ln_weight(unit));
                    }
                },
            )?;
        }
        Ok((Self { rows, sets, are_events, multiplicities, ln_weights }, set_keys.len()))
    }

    /// The weight of the events at the time of each set, and of all events, over all shards.
    pub(super) fn sum_event_weights(
        &self,
        set_count: usize,
        shard: Shard,
    ) -> Result<(Vec<f64>, ExactSum)> {
        let event_weight = |subject: usize| {
            let (weight, factor) =
                (shard.weight(self.rows[subject] as usize), f64::from(self.are_events[subject]));
            Weight { multiplicity: weight.multiplicity * factor, unit: weight.unit * factor }
        };
        let scale = WeightScale::for_weights(self.rows.len(), event_weight, shard)?;
        let mut sums = zeroed_in_huge_pages(set_count);
        for (subject, &set) in self.sets.iter().enumerate() {
            sums[set as usize] += scale.quantize(event_weight(subject));
        }
        shard.context.collective.all_reduce_sum(&mut sums)?;

        let by_chunk = shard.fold_chunks(self.rows.len(), |total: &mut ExactSum, subject| {
            let Weight { multiplicity, unit } = event_weight(subject);
            total.add(unit, multiplicity as u8);
            Ok(())
        })?;
        Ok((sums.into_iter().map(|sum| scale.dequantize(sum)).collect(), shard.total(&by_chunk)?))
    }
}

/// The rows that have weight, in consecutive bands. A key is `-time`. A value is the row and whether it is
/// an event, which spares a cache miss later.
fn sort_by_time(times: &[f64], upper_bounds: &[f64], shard: Shard) -> Result<Vec<Vec<Entry>>> {
    let entries_of = |rows: Range<usize>, entries: &mut Vec<Entry>| {
        for row in rows.filter(|&row| shard.has_weight(row)) {
            let (is_event, is_censored) =
                (upper_bounds[row] == times[row], upper_bounds[row] == f64::INFINITY);
            ensure!(
                times[row] < f64::INFINITY && (is_event | is_censored),
                Row("label", row),
                "cox needs the time of an event, or a time with no upper \
                 bound; for other censoring, use the objective aft"
            );
            entries.push(Entry::of_index(-times[row], 2 * row + usize::from(is_event)));
        }
        Ok(())
    };
    SampleSorter::default().sort(times.len(), entries_of, <[_]>::to_vec, shard.thread_pool)
}

fn row_of(entry: &Entry) -> usize {
    entry.index() / 2
}

fn is_event(entry: &Entry) -> bool {
    entry.index() % 2 == 1
}

/// The distinct keys of the events of all shards, in increasing order.
fn distinct_event_keys(bands: &[Vec<Entry>], shard: Shard) -> Result<Vec<f64>> {
    let by_band = shard.thread_pool.map(bands, |band| {
        let mut keys =
            Vec::from_iter(band.iter().filter(|entry| is_event(entry)).map(|entry| entry.key));
        keys.dedup();
        keys
    })?;
    let mut keys = by_band.concat();
    if shard.context.collective.size() > 1 {
        keys = shard.context.collective.share(keys)?.concat();
        // This sort merges the shards' sorted runs.
        keys.sort_by(f64::total_cmp);
        keys.dedup();
    }
    ensure!(
        !keys.is_empty(),
        Data,
        "every row is censored, but cox needs at least one event of positive weight"
    );
    Ok(keys)
}

/// Cuts `values` into parts that are as long as the `bands`.
fn cut_like<'v, T>(
    bands: &[Vec<Entry>],
    mut values: &'v mut [T],
) -> impl Iterator<Item = &'v mut [T]> {
    bands.iter().map(move |band| values.split_off_mut(..band.len()).unwrap_or_default())
}
