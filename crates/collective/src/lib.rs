//! How the shards of one fit agree. Every member makes the same calls in the same order.

mod threads;

use std::ops::Range;
use std::sync::Arc;

use boskage_math::ExactSum;
use boskage_runtime::{Error, Result, error};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use threads::ThreadCollective;

/// The members that train one model together.
///
/// No call waits for ever: each fails once a member has aborted, or has missed the deadline that
/// the collective was made with.
pub trait Collective: Send + Sync {
    fn rank(&self) -> usize;
    fn size(&self) -> usize;
    /// Replaces each word with its wrapping sum over all members.
    fn all_reduce_sum(&self, words: &mut [i64]) -> Result<()>;
    /// Every member's bytes, by rank.
    fn all_gather(&self, bytes: Vec<u8>) -> Result<Vec<Vec<u8>>>;
    /// Makes the other members' calls fail with `cause`.
    fn abort(&self, cause: &Error);
}

impl dyn Collective {
    /// Every member's value, by rank.
    pub fn share<T: Serialize + DeserializeOwned>(&self, mine: T) -> Result<Vec<T>> {
        if self.size() == 1 {
            return Ok(vec![mine]);
        }
        let garbled = |cause| error!(Cluster, "workers could not exchange a message: {cause}");
        let all = self.all_gather(postcard::to_allocvec(&mine).map_err(garbled)?)?;
        all.iter().map(|bytes| postcard::from_bytes(bytes).map_err(garbled)).collect()
    }

    pub fn total(&self, mine: u64) -> Result<u64> {
        let mut word = [mine as i64];
        self.all_reduce_sum(&mut word).map(|()| word[0] as u64)
    }

    pub fn sum_exactly(&self, sums: &mut [ExactSum]) -> Result<()> {
        sums.iter_mut().try_for_each(|sum| {
            sum.carry();
            self.all_reduce_sum(sum.words_mut())
        })
    }
}

/// The collective of a fit that has one shard.
pub struct SingleProcess;

impl Collective for SingleProcess {
    fn rank(&self) -> usize {
        0
    }

    fn size(&self) -> usize {
        1
    }

    fn all_reduce_sum(&self, _: &mut [i64]) -> Result<()> {
        Ok(())
    }

    fn all_gather(&self, bytes: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        Ok(vec![bytes])
    }

    fn abort(&self, _: &Error) {}
}

/// One shard's place in a fit.
#[derive(Clone)]
pub struct ShardContext {
    pub collective: Arc<dyn Collective>,
    pub row_numbers: RowNumbers,
}

impl ShardContext {
    pub fn single_process(rows: usize) -> Self {
        let all = std::iter::once(0..rows as u64);
        Self { collective: Arc::new(SingleProcess), row_numbers: RowNumbers::new(all) }
    }
}

/// The numbers that a shard's rows have in the whole table. Sampling is keyed by them.
#[derive(Clone, Debug)]
pub struct RowNumbers {
    /// Stretches of rows, each with the number of its first.
    runs: Vec<(Range<usize>, u64)>,
}

impl RowNumbers {
    /// For a shard that holds these ranges of the table, one after another.
    pub fn new(ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        let runs = ranges.into_iter().filter(|range| !range.is_empty()).scan(0, |end, range| {
            let start = std::mem::replace(end, *end + (range.end - range.start) as usize);
            Some((start..*end, range.start))
        });
        Self { runs: runs.collect() }
    }

    pub fn runs(&self) -> &[(Range<usize>, u64)] {
        &self.runs
    }

    /// The stretches of some `rows`, counted from the first of those.
    pub fn runs_in(&self, rows: Range<usize>) -> impl Iterator<Item = (Range<usize>, u64)> {
        self.runs.iter().filter_map(move |(run, first)| {
            let (start, end) = (rows.start.max(run.start), rows.end.min(run.end));
            (start < end)
                .then(|| (start - rows.start..end - rows.start, first + (start - run.start) as u64))
        })
    }

    pub fn of(&self, rows: Range<usize>) -> impl Iterator<Item = u64> {
        self.runs_in(rows).flat_map(|(run, first)| first..first + run.len() as u64)
    }
}
