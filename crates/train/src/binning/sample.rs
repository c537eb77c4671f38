//! The sample of rows that bin edges are chosen from.
//!
//! Whether a row is sampled depends only on a hash of its number in the whole table, so the sample is
//! the same however the rows are divided among shards.

use boskage_collective::ShardContext;
use boskage_data::{FeatureLocation, Features};
use boskage_math::{Bernoulli, RandomKey, Real, ldexp};
use boskage_runtime::{Result, ThreadPool, chunk_ranges};

use super::value_counts::{ValueCounter, ValueCounts};

/// A table with up to this many rows is used in full, so that there an integer weight equals repeating
/// the row. It is also the size of the largest sample.
pub(crate) const FULL_SAMPLE_ROWS: u64 = 200_000;
/// The sample does not depend on `random_state`, so that fits with different seeds can share bins.
const SAMPLE_KEY: RandomKey = RandomKey::new(0xb125);
/// Weights are scaled so that the greatest has at most this binary exponent.
const MAX_WEIGHT_EXPONENT: i32 = 20;
/// The rows in one task, and between two checks for an interrupt.
const ROWS_PER_CHUNK: usize = 1 << 18;

/// One shard's rows, with the means to process them.
#[derive(Clone, Copy)]
pub(super) struct BinningInput<'a> {
    pub features: &'a Features<'a>,
    pub weights: Option<&'a [f64]>,
    pub context: &'a ShardContext,
    pub thread_pool: &'a ThreadPool,
}

/// This shard's part of a sample. Rows of weight 0 are never in it.
pub(super) struct Sample<'a> {
    input: BinningInput<'a>,
    /// Whether every row of positive weight is in the sample.
    pub has_all_rows: bool,
    rows: Vec<usize>,
    /// The integer weight of each of the `rows`. `None` if all are 1.
    weights: Option<Vec<u32>>,
}

impl<'a> Sample<'a> {
    /// Samples about `size` rows over all shards, or all rows if there are at most [`FULL_SAMPLE_ROWS`].
    pub(super) fn draw(input: BinningInput<'a>, size: u64) -> Result<Self> {
        let BinningInput { features, weights, context, thread_pool } = input;
        let has_weight = |row: &usize| weights.is_none_or(|weights| weights[*row] > 0.0);
        let count = |weights: &[f64]| weights.iter().filter(|&&weight| weight > 0.0).count();
        let local_rows = weights.map_or(features.rows(), count);
        let total_rows = context.collective.total(local_rows as u64)?;
        let size = if total_rows <= FULL_SAMPLE_ROWS { total_rows } else { size };

        let coin = Bernoulli::new(SAMPLE_KEY, (size as f64 / total_rows as f64).min(1.0));
        let by_chunk =
            thread_pool.map(chunk_ranges(0..features.rows(), ROWS_PER_CHUNK), |rows| {
                let mut picked = Vec::new();
                for (run, first_number) in context.row_numbers.runs_in(rows.clone()) {
                    for offset in 0..run.len() {
                        if coin.picks(first_number + offset as u64) {
                            picked.push(rows.start + run.start + offset);
                        }
                    }
                }
                picked.retain(has_weight);
                picked
            })?;
        let rows = by_chunk.concat();
        let row_weights = rows.iter().map(|&row| weights.map_or(1.0, |weights| weights[row]));
        let weights = integer_weights(row_weights, context)?;
        Ok(Self { input, has_all_rows: total_rows <= size, rows, weights })
    }

    /// Counts the values of each of the `features` over all shards, and returns what `consume` makes of
    /// them. In a single process it consumes each column's counts at once, so few are ever in memory.
    pub(super) fn count_values<T: Send>(
        &self,
        features: &[usize],
        consume: impl Fn(usize, ValueCounts) -> T + Sync,
    ) -> Result<Vec<T>> {
        let BinningInput { context, thread_pool, .. } = self.input;
        let batches = features.chunks(self.batch_size(features));
        if context.collective.size() == 1 {
            let by_batch = thread_pool.try_map(batches, |batch| {
                let counted = batch.iter().zip(self.count_local_values(batch)?);
                Ok(Vec::from_iter(counted.map(|(&feature, counts)| consume(feature, counts))))
            })?;
            return Ok(by_batch.into_iter().flatten().collect());
        }
        let by_batch = thread_pool
            .try_map(batches, |batch| self.count_local_values(batch).map(Vec::from_iter))?;
        let by_shard = context.collective.share(Vec::from_iter(by_batch.into_iter().flatten()))?;
        thread_pool.map(features.iter().enumerate(), |(index, &feature)| {
            consume(feature, ValueCounts::merge(by_shard.iter().map(|counts| &counts[index])))
        })
    }

    /// How many of the `features` one task counts together.
    fn batch_size(&self, features: &[usize]) -> usize {
        let two_per_thread = features.len().div_ceil(2 * self.input.thread_pool.count()).max(1);
        let is_sparse = |&feature: &usize| {
            matches!(self.input.features.location(feature), FeatureLocation::Sparse)
        };
        if features.iter().any(is_sparse) {
            // Every task reads each sparse row in full, so there should be few tasks.
            two_per_thread
        } else {
            // Eight adjacent columns share a cache line. More would only take more memory.
            two_per_thread.div_ceil(4).min(8)
        }
    }

    /// The value counts of each feature in `batch`, on this shard alone.
    fn count_local_values(
        &self,
        batch: &[usize],
    ) -> Result<impl Iterator<Item = ValueCounts> + use<>> {
        let BinningInput { features, thread_pool, .. } = self.input;
        let mut counters = vec![ValueCounter::default(); batch.len()];
        for chunk in chunk_ranges(0..self.rows.len(), ROWS_PER_CHUNK) {
            let rows = &self.rows[chunk.clone()];
            let weights = self.weights.as_ref().map(|weights| &weights[chunk]);
            // The rows of a table on a GPU are copied to the host first.
            match features.download(rows, batch)? {
                Some(copy) => {
                    let (columns, rows) = (0..copy.count(), 0..rows.len());
                    let (columns, rows) = (Vec::from_iter(columns), Vec::from_iter(rows));
                    count_rows(&copy, &columns, &rows, weights, &mut counters);
                }
                None => count_rows(features, batch, rows, weights, &mut counters),
            }
            thread_pool.check_interrupt()?;
        }
        let total_weight = match &self.weights {
            Some(weights) => weights.iter().copied().map(u64::from).sum(),
            None => self.rows.len() as u64,
        };
        Ok(counters.into_iter().map(move |counter| counter.finish(total_weight)))
    }
}

/// Adds some `rows` of each feature in `batch` to its counter.
fn count_rows(
    features: &Features<'_>,
    batch: &[usize],
    rows: &[usize],
    weights: Option<&[u32]>,
    counters: &mut [ValueCounter],
) {
    /// The rows of a row-major table stay in cache while each feature is read from them.
    const STRIP_ROWS: usize = 128;
    if batch.iter().any(|&feature| features.has_entries(feature)) {
        return features.reader(batch.iter().copied()).nonzeros(rows, |index, slot, value| {
            counters[slot].add(value, weights.map(|weights| weights[index]))
        });
    }
    let mut values = [0.0; STRIP_ROWS];
    for strip in chunk_ranges(0..rows.len(), STRIP_ROWS) {
        let values = &mut values[..strip.len()];
        for (&feature, counter) in batch.iter().zip(&mut *counters) {
            features.gather(feature, &rows[strip.clone()], values);
            counter.add_all(values, weights.map(|weights| &weights[strip.clone()]));
        }
    }
}

/// Scales positive weights by a power of two, and rounds them to integers of at least 1. Weights that
/// are already small integers stay as they are. Returns `None` if all of them are 1, on every shard.
fn integer_weights(
    weights: impl Iterator<Item = f64> + Clone,
    context: &ShardContext,
) -> Result<Option<Vec<u32>>> {
    let local_max = weights.clone().fold(0.0, f64::max);
    let are_local_integers = weights.clone().all(|weight| weight.fract() == 0.0);
    let by_shard = context.collective.share((local_max, are_local_integers))?;
    let max_weight = by_shard.iter().map(|&(max, _)| max).fold(0.0, f64::max);
    let are_integers = by_shard.iter().all(|&(_, are_integers)| are_integers);

    let headroom = MAX_WEIGHT_EXPONENT - max_weight.exponent() as i32;
    let shift = if are_integers { headroom.min(0) } else { headroom };
    if max_weight == 1.0 && shift == 0 {
        return Ok(None);
    }
    Ok(Some(weights.map(|weight| (ldexp(weight, shift).round() as u32).max(1)).collect()))
}
