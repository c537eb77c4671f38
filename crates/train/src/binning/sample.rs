//! The rows that bin edges are chosen from, and the tallies of their values.

use boskage_collective::ShardContext;
use boskage_data::{FeatureLocation, Features};
use boskage_math::{Bernoulli, RandomKey, Real, ldexp};
use boskage_runtime::{Result, ThreadPool, chunk_ranges};

use super::tally::{Collector, ValueCounts};

/// Not `random_state`, so that one set of bins serves fits with any seed.
const SAMPLE_KEY: RandomKey = RandomKey::new(0xb125);
/// A table with up to this many rows is taken whole, so that whole weights equal repeated rows.
pub(super) const WHOLE_ROWS: u64 = 200_000;
/// No row counts more than about two to this power times.
const COUNT_BITS: i32 = 20;

#[derive(Clone, Copy)]
pub(super) struct BinningInput<'a> {
    pub features: &'a Features<'a>,
    pub weights: Option<&'a [f64]>,
    pub context: &'a ShardContext,
    pub thread_pool: &'a ThreadPool,
}

pub(super) struct Sample<'a> {
    source: BinningInput<'a>,
    /// Whether it has every row that has any weight.
    pub is_whole: bool,
    rows: Vec<usize>,
    /// How many times each row counts. `None` if all count once.
    counts: Option<Vec<u32>>,
}

impl<'a> Sample<'a> {
    /// All shards' rows together or, of a large table, about `most` picked by their row numbers.
    pub(super) fn new(source: BinningInput<'a>, most: u64) -> Result<Self> {
        let BinningInput { features, weights, context, thread_pool } = source;
        let has_weight = |row: &usize| weights.is_none_or(|all| all[*row] > 0.0);
        let total =
            context.collective.total((0..features.rows()).filter(has_weight).count() as u64)?;
        let most = if total <= WHOLE_ROWS { total } else { most };
        let chance = Bernoulli::new(SAMPLE_KEY, (most as f64 / total as f64).min(1.0));
        let picked = thread_pool.map(chunk_ranges(0..features.rows(), 1 << 18), |rows| {
            let numbered = rows.clone().zip(context.row_numbers.of(rows));
            let picked = numbered.filter(|&(_, number)| chance.picks(number)).map(|(row, _)| row);
            picked.filter(has_weight).collect::<Vec<_>>()
        })?;
        let rows = picked.concat();
        let counts = counts(rows.iter().map(|&row| weights.map_or(1.0, |all| all[row])), context)?;
        Ok(Self { source, is_whole: total <= most, rows, counts })
    }

    /// What `finish` makes of each chosen feature and its tally over all shards.
    pub(super) fn tally<T: Send>(
        &self,
        chosen: &[usize],
        finish: impl Fn(usize, ValueCounts) -> T + Sync,
    ) -> Result<Vec<T>> {
        let BinningInput { features, context, thread_pool, .. } = self.source;
        let each = chosen.len().div_ceil(2 * thread_pool.count()).max(1);
        // Neighbours in a row share a cache line, but each takes memory. A sparse row is read
        // whole, however few of its features are wanted.
        let is_sparse =
            |&feature: &usize| matches!(features.location(feature), FeatureLocation::Sparse);
        let batches = chosen.chunks(if chosen.iter().any(is_sparse) {
            each
        } else {
            each.div_ceil(4).min(8)
        });

        if context.collective.size() == 1 {
            let finished = thread_pool.try_map(batches, |batch| {
                let tallies = batch.iter().zip(self.tally_here(batch)?);
                Ok(Vec::from_iter(tallies.map(|(&feature, tally)| finish(feature, tally))))
            })?;
            return Ok(finished.into_iter().flatten().collect());
        }
        let mine =
            thread_pool.try_map(batches, |batch| self.tally_here(batch).map(Vec::from_iter))?;
        let shards = context.collective.share(Vec::from_iter(mine.into_iter().flatten()))?;
        thread_pool.map(chosen.iter().enumerate(), |(at, &feature)| {
            finish(feature, ValueCounts::merge(shards.iter().map(|all| &all[at])))
        })
    }

    fn tally_here(&self, batch: &[usize]) -> Result<impl Iterator<Item = ValueCounts> + use<>> {
        const ROWS_BETWEEN_CHECKS: usize = 1 << 18;
        let BinningInput { features, thread_pool, .. } = self.source;
        let mut collectors = vec![Collector::default(); batch.len()];
        for part in chunk_ranges(0..self.rows.len(), ROWS_BETWEEN_CHECKS) {
            let (rows, counts) =
                (&self.rows[part.clone()], self.counts.as_ref().map(|all| &all[part]));
            let collect = |i: usize, slot: usize, value: f64| {
                collectors[slot].push(value, counts.map(|all| all[i]))
            };
            match features.download(rows, batch)? {
                Some(copy) => {
                    copy.reader(0..copy.count()).nonzeros(&Vec::from_iter(0..rows.len()), collect)
                }
                None => features.reader(batch.iter().copied()).nonzeros(rows, collect),
            }
            thread_pool.check_interrupt()?;
        }
        let total = self
            .counts
            .as_ref()
            .map_or(self.rows.len() as u64, |all| all.iter().map(|&it| u64::from(it)).sum());
        Ok(collectors.into_iter().map(move |collector| collector.finish(total)))
    }
}

/// Whole weights are counts as they stand, so they equal repeating rows. Others are scaled first.
fn counts(
    weights: impl Iterator<Item = f64> + Clone,
    context: &ShardContext,
) -> Result<Option<Vec<u32>>> {
    let mine =
        (weights.clone().fold(0.0, f64::max), weights.clone().all(|weight| weight.fract() == 0.0));
    let shards = context.collective.share(mine)?;
    let top = shards.iter().map(|shard| shard.0).fold(0.0, f64::max);
    let room = COUNT_BITS - top.exponent() as i32;
    let shift = if shards.iter().all(|shard| shard.1) { room.min(0) } else { room };
    let count = |weight| (ldexp(weight, shift).round() as u32).max(1);
    Ok((top != 1.0 || shift != 0).then(|| weights.map(count).collect()))
}
