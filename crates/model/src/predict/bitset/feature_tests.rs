//! The distinct tests that a model makes of one feature, and their outcomes for a block of rows.
//!
//! A few thresholds are compared one by one, and more by [`ThresholdGroups`]. Otherwise each row is
//! put in a *bucket* by its value, and each outcome is a union of buckets.

use boskage_math::{SearchTree, U32Lanes, to_order_key};

use super::row_set::{BlockValues, Comparable, RowSet};
use super::threshold_groups::ThresholdGroups;
use crate::{Side, Split, SplitTest};

const MAX_COMPARED_SINGLY: usize = 24;
/// More thresholds than this are faster with buckets than with groups.
const MAX_GROUPED: usize = 600;

pub(super) enum FeatureTests {
    Thresholds(ThresholdTests),
    Categories(CategoryTests),
}

/// Its row sets start as buckets: one below each threshold, one above all, and one for missing
/// values. A threshold's outcome then overwrites the bucket above it.
pub(super) struct ThresholdTests {
    /// In increasing order, each with the side of missing values.
    distinct: Vec<(f64, Side)>,
    groups: ThresholdGroups,
    search: SearchTree,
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
        Self {
            groups: ThresholdGroups::new(thresholds()),
            search: SearchTree::new(thresholds()),
            distinct: tests,
        }
    }

    #[inline(always)]
    fn evaluate<W: U32Lanes, F: Comparable>(&self, values: &BlockValues<F>, sets: &mut [RowSet]) {
        let count = self.distinct.len();
        let as_f32 = F::as_f32(values).filter(|_| W::HAS_PERMUTES && count <= MAX_GROUPED);
        if count > MAX_COMPARED_SINGLY && as_f32.is_none() {
            self.fill_buckets(values, sets);
            return self.union_buckets::<W>(sets);
        }
        // No number is above infinity.
        let [missing] = values.above_or_missing::<W, 1>([f64::INFINITY]);
        match as_f32 {
            Some(values) if count > MAX_COMPARED_SINGLY => self.groups.compare(
                values,
                #[inline(always)]
                |index, above| self.store_outcome(index, above, missing, sets),
            ),
            _ => {
                for first in (0..count).step_by(4) {
                    let limits = std::array::from_fn(|index| {
                        self.distinct[(first + index).min(count - 1)].0
                    });
                    for (index, above) in (first..).zip(values.above_or_missing::<W, 4>(limits)) {
                        self.store_outcome(index, above, missing, sets);
                    }
                }
            }
        }
    }

    /// `above` includes the `missing` rows. Does nothing for a threshold that is only padding.
    #[inline(always)]
    fn store_outcome<W: U32Lanes>(
        &self,
        threshold: usize,
        above: W,
        missing: W,
        sets: &mut [RowSet],
    ) {
        if let Some(&(_, side)) = self.distinct.get(threshold) {
            // Remove the missing rows again if they go left.
            sets[1 + threshold].store(above ^ rows_going(Side::Left, missing, side));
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

/// The `rows` if their `side` is the `wanted` one, and otherwise no rows. It does not branch.
#[inline(always)]
fn rows_going<W: U32Lanes>(wanted: Side, rows: W, side: Side) -> W {
    rows & W::new([if side == wanted { u32::MAX } else { 0 }; 16])
}
