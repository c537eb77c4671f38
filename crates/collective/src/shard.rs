//! What a shard knows of its place in the whole table.

use std::ops::Range;
use std::sync::Arc;

use crate::{Collective, SingleProcess};

/// How one shard reaches the others, and which of the table's rows it holds.
#[derive(Clone)]
pub struct ShardContext {
    pub collective: Arc<dyn Collective>,
    pub row_numbers: RowNumbers,
}

impl ShardContext {
    /// The context of a shard that holds the whole table.
    pub fn single_process(rows: usize) -> Self {
        let whole_table = std::iter::once(0..rows as u64);
        Self { collective: Arc::new(SingleProcess), row_numbers: RowNumbers::new(whole_table) }
    }
}

/// Maps a shard's rows to their numbers in the whole table.
///
/// Random draws are keyed by these numbers, so a row is sampled alike whichever shard holds it.
#[derive(Clone, Debug)]
pub struct RowNumbers {
    runs: Vec<(Range<usize>, u64)>,
}

impl RowNumbers {
    /// For a shard that holds these ranges of the table, one after another.
    pub fn new(ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        let mut runs = Vec::new();
        let mut start = 0;
        for range in ranges.into_iter().filter(|range| !range.is_empty()) {
            let end = start + (range.end - range.start) as usize;
            runs.push((start..end, range.start));
            start = end;
        }
        Self { runs }
    }

    /// Each run of the shard's rows whose numbers are consecutive, with the number of its first row.
    pub fn runs(&self) -> &[(Range<usize>, u64)] {
        &self.runs
    }

    /// The parts of the [`runs`](Self::runs) within `rows`, counted from `rows.start`.
    pub fn runs_in(&self, rows: Range<usize>) -> impl Iterator<Item = (Range<usize>, u64)> {
        self.runs.iter().filter_map(move |(run, first_number)| {
            let start = rows.start.max(run.start);
            let end = rows.end.min(run.end);
            (start < end).then(|| {
                (start - rows.start..end - rows.start, first_number + (start - run.start) as u64)
            })
        })
    }

    /// The number of each of these rows.
    pub fn of(&self, rows: Range<usize>) -> impl Iterator<Item = u64> {
        self.runs_in(rows).flat_map(|(run, first)| first..first + run.len() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_keep_their_numbers_across_gaps() {
        let numbers = RowNumbers::new([10..13, 20..20, 4..6]);
        assert_eq!(Vec::from_iter(numbers.of(0..5)), [10, 11, 12, 4, 5]);
        assert_eq!(Vec::from_iter(numbers.runs_in(2..4)), [(0..1, 12), (1..2, 4)]);
    }
}
