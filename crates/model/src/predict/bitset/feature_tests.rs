//! The distinct tests that a model makes of one feature, and their outcomes for a block of rows.
//!
//! A few thresholds are compared one by one, and more through the rows' ranks. Otherwise each row is
//! put in a *bucket* by its value, and each outcome is a union of buckets.

use std::slice::IterMut;

use boskage_math::{SearchTree, U32Lanes, to_order_key};

use super::rank_search::{RankDigits, RankSearch};
use super::row_set::{BlockValues, Comparable, RowBytes, RowSet};
use crate::predict::ranked::SlotLayout;
use crate::{Side, Split, SplitTest};

const MAX_COMPARED_SINGLY: usize = 28;
/// More tests than this are faster with buckets than with ranks.
const MAX_RANKED: usize = 1200;

pub(super) enum FeatureTests {
    Thresholds(ThresholdTests),
    Categories(CategoryTests),
}

/// Its row sets start as buckets: one below each threshold, one above all, and one for missing
/// values. A threshold's outcome then overwrites the bucket above it.
pub(super) struct ThresholdTests {
    /// In increasing order, each with the side of missing values.
    distinct: Vec<(f64, Side)>,
    /// The same tests, if there are neither too few nor too many for ranks.
    ranked: Vec<RankedTests>,
    search: SearchTree,
}

/// The tests of one [`RankSlot`](crate::RankSlot).
struct RankedTests {
    search: RankSearch,
    /// Each has the index of its threshold, and the side of missing values.
    tests: Vec<(u8, Side)>,
}

/// Its row sets are the outcomes, and then buckets: one for missing values, one for the codes that
/// no test lists, and one for each other code.
pub(super) struct CategoryTests {
    /// Sorted. Each has the codes that go left, and the side of missing values.
    distinct: Vec<(Box<[u32]>, Side)>,
    /// The bucket of each code, up to the last that any test lists.
    buckets: Vec<u32>,
    bucket_count: usize,
}

impl FeatureTests {
    /// The `splits` are on one feature.
    pub(super) fn new<'t>(splits: impl Iterator<Item = &'t Split>) -> Self {
        let (mut thresholds, mut sets) = (Vec::new(), Vec::new());
        for split in splits {
            match &split.test {
                // Adding 0 turns -0 into 0.
                SplitTest::AtMost(threshold) => thresholds.push((threshold + 0.0, split.missing)),
                SplitTest::OneOf(codes) => sets.push((codes[..].into(), split.missing)),
            }
        }
        match sets.is_empty() {
            true => Self::Thresholds(ThresholdTests::new(thresholds)),
            false => Self::Categories(CategoryTests::new(sets)),
        }
    }

    /// How many row sets it needs.
    pub(super) fn row_sets(&self) -> usize {
        match self {
            Self::Thresholds(tests) => tests.distinct.len() + 2,
            Self::Categories(tests) => tests.distinct.len() + tests.bucket_count,
        }
    }

    /// The index of the row set that holds the outcome of one of the splits.
    pub(super) fn outcome_of(&self, split: &Split) -> usize {
        match (self, &split.test) {
            (Self::Thresholds(tests), &SplitTest::AtMost(threshold)) => {
                1 + tests.distinct.partition_point(|&test| test < (threshold, split.missing))
            }
            (Self::Categories(tests), SplitTest::OneOf(codes)) => tests
                .distinct
                .partition_point(|(other, side)| (&other[..], *side) < (codes, split.missing)),
            _ => unreachable!("a model's tests fit its columns"),
        }
    }

    #[inline(always)]
    pub(super) fn evaluate<W: U32Lanes, F: Comparable>(
        &self,
        values: &BlockValues<F>,
        sets: &mut [RowSet],
    ) {
        match self {
            Self::Thresholds(tests) => tests.evaluate::<W, F>(values, sets),
            Self::Categories(tests) => tests.evaluate::<W, F>(values, sets),
        }
    }
}

impl ThresholdTests {
    fn new(mut tests: Vec<(f64, Side)>) -> Self {
        tests.sort_unstable_by_key(|&(threshold, missing)| (to_order_key(threshold), missing));
        tests.dedup();
        let thresholds = || tests.iter().map(|&(threshold, _)| threshold);
        let mut ranked = Vec::new();
        if (MAX_COMPARED_SINGLY + 1..=MAX_RANKED).contains(&tests.len()) {
            let layout = SlotLayout::new(thresholds().map(|threshold| (0, threshold)));
            let no_tests = |slot| RankedTests { search: RankSearch::new(slot), tests: Vec::new() };
            ranked.extend(layout.slots.iter().map(no_tests));
            for &(threshold, side) in &tests {
                let (slot, index) = layout.locate(0, threshold);
                ranked[slot].tests.push((index, side));
            }
        }
        Self { ranked, search: SearchTree::new(thresholds()), distinct: tests }
    }

    #[inline(always)]
    fn evaluate<W: U32Lanes, F: Comparable>(&self, values: &BlockValues<F>, sets: &mut [RowSet]) {
        if self.distinct.len() > MAX_RANKED {
            self.fill_buckets(values, sets);
            self.union_buckets::<W>(sets);
        } else if self.ranked.is_empty() {
            self.compare_singly::<W, F>(values, &mut sets[1..]);
        } else {
            self.compare_ranks::<W, F>(values, &mut sets[1..]);
        }
    }

    #[inline(always)]
    fn compare_singly<W: U32Lanes, F: Comparable>(
        &self,
        values: &BlockValues<F>,
        outcomes: &mut [RowSet],
    ) {
        let rows_to_remove = missing_rows_by_side(values.missing::<W>());
        let (fours, rest) = self.distinct.as_chunks::<4>();
        let (twos, ones) = rest.as_chunks::<2>();
        let mut outcomes = outcomes.iter_mut();
        for tests in fours {
            compare::<W, F, 4>(values, tests, &rows_to_remove, &mut outcomes);
        }
        for tests in twos {
            compare::<W, F, 2>(values, tests, &rows_to_remove, &mut outcomes);
        }
        for &test in ones {
            compare::<W, F, 1>(values, &[test], &rows_to_remove, &mut outcomes);
        }
    }

    #[inline(always)]
    fn compare_ranks<W: U32Lanes, F: Comparable>(
        &self,
        values: &BlockValues<F>,
        outcomes: &mut [RowSet],
    ) {
        let (mut ranks, mut digits) = (RowBytes::default(), RankDigits::EMPTY);
        let mut outcomes = outcomes.iter_mut();
        for RankedTests { search, tests } in &self.ranked {
            search.rank::<W, F>(values, &mut ranks);
            digits.fill::<W>(&ranks);
            let rows_to_remove = missing_rows_by_side(digits.missing::<W>());
            for (&(index, side), outcome) in tests.iter().zip(&mut outcomes) {
                outcome.store(digits.above::<W>(index) ^ rows_to_remove[side as usize].load());
            }
        }
    }

    /// Not inlined: with vector instructions enabled the compiler uses gathers here, which are
    /// slower.
    #[inline(never)]
    fn fill_buckets<F: Comparable>(&self, values: &BlockValues<F>, buckets: &mut [RowSet]) {
        buckets.fill(RowSet::NONE);
        self.search.rank(&values.0, |row, bucket| buckets[bucket].insert(row));
    }

    #[inline(always)]
    pub(super) fn bucket_of(&self, value: f64) -> usize {
        self.search.rank_of(value)
    }

    /// Computes the outcomes, once the rows that a sparse matrix has entries for are in their
    /// buckets. All other rows have the value `absent`.
    #[inline(always)]
    pub(super) fn finish_sparse<W: U32Lanes>(&self, absent: f64, buckets: &mut [RowSet]) {
        let mut stored = RowSet::NONE.load::<W>();
        for bucket in &*buckets {
            stored = stored | bucket.load();
        }
        let bucket = &mut buckets[self.bucket_of(absent)];
        let not_stored = stored ^ RowSet::ALL.load();
        bucket.store(bucket.load::<W>() | not_stored);
        self.union_buckets::<W>(buckets);
    }

    /// Turns the buckets into outcomes, from the highest threshold down.
    #[inline(always)]
    fn union_buckets<W: U32Lanes>(&self, buckets: &mut [RowSet]) {
        let (missing, mut above) =
            (buckets[self.distinct.len() + 1].load(), RowSet::NONE.load::<W>());
        for (&(_, side), bucket) in self.distinct.iter().zip(&mut buckets[1..]).rev() {
            above = above | bucket.load();
            bucket.store(above | rows_going(Side::Right, missing, side));
        }
    }
}

impl CategoryTests {
    const MISSING: u32 = 0;
    const UNLISTED: u32 = 1;

    fn new(mut tests: Vec<(Box<[u32]>, Side)>) -> Self {
        tests.sort_unstable();
        tests.dedup();
        let codes = || tests.iter().flat_map(|(codes, _)| codes).map(|&code| code as usize);
        let mut buckets = vec![Self::UNLISTED; codes().max().map_or(0, |last| last + 1)];
        let mut next = Self::UNLISTED + 1;
        for code in codes() {
            if buckets[code] == Self::UNLISTED {
                buckets[code] = next;
                next += 1;
            }
        }
        Self { distinct: tests, buckets, bucket_count: next as usize }
    }

    #[inline(always)]
    fn evaluate<W: U32Lanes, F: Comparable>(&self, codes: &BlockValues<F>, sets: &mut [RowSet]) {
        let (outcomes, buckets) = sets.split_at_mut(self.distinct.len());
        buckets.fill(RowSet::NONE);
        for (row, code) in codes.0.iter().map(|&code| code.into()).enumerate() {
            let bucket = match self.buckets.get(code as usize) {
                _ if f64::is_nan(code) => Self::MISSING,
                bucket => bucket.copied().unwrap_or(Self::UNLISTED),
            };
            buckets[bucket as usize].insert(row);
        }
        let missing = buckets[Self::MISSING as usize].load::<W>();
        for ((codes, side), outcome) in self.distinct.iter().zip(outcomes) {
            let mut left = rows_going(Side::Left, missing, *side);
            for &code in codes {
                left = left | buckets[self.buckets[code as usize] as usize].load();
            }
            outcome.store(left ^ RowSet::ALL.load());
        }
    }
}

/// Writes the next `outcomes`, with one pass over the `values` for all these `tests`.
#[inline(always)]
fn compare<W: U32Lanes, F: Comparable, const N: usize>(
    values: &BlockValues<F>,
    tests: &[(f64, Side); N],
    rows_to_remove: &[RowSet; 2],
    outcomes: &mut IterMut<'_, RowSet>,
) {
    let sets = values.above_or_missing::<W, N>(tests.map(|(threshold, _)| F::at_most(threshold)));
    for ((&(_, side), rows), outcome) in tests.iter().zip(sets).zip(outcomes) {
        outcome.store(rows ^ rows_to_remove[side as usize].load());
    }
}

/// Comparisons send the `missing` rows right. This is what to take out again, by the test's side.
#[inline(always)]
fn missing_rows_by_side<W: U32Lanes>(missing: W) -> [RowSet; 2] {
    let mut by_side = [RowSet::NONE; 2];
    by_side[Side::Left as usize].store(missing);
    by_side
}

/// The `rows` if their `side` is the `wanted` one, and otherwise no rows. It does not branch.
#[inline(always)]
fn rows_going<W: U32Lanes>(wanted: Side, rows: W, side: Side) -> W {
    rows & W::new([if side == wanted { u32::MAX } else { 0 }; 16])
}
