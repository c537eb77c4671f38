//! The distinct tests that a model makes of one feature, and which rows go right at each.
//!
//! Many tests are answered at once: each row is dropped on a *pile* by its value, and an answer is a
//! union of piles.

use boskage_math::{SearchTree, U32Lanes, to_order_key};

use super::row_set::{Compared, RowSet, Values};
use super::threshold_groups::Groups;
use crate::{Side, Split, SplitTest};

/// Up to this many thresholds are compared one by one.
const FEW: usize = 24;
/// Up to this many are compared in groups, where those can be had. Otherwise rows are piled.
const MAX_GROUPED: usize = 600;

pub(super) enum Questions {
    Thresholds(Thresholds),
    Sets(Sets),
}

/// Its row sets are a pile below each threshold, one above all, and one for missing values. The
/// answer for a threshold then takes the place of the pile above it.
pub(super) struct Thresholds {
    /// In rising order, each with the side of missing values.
    tests: Vec<(f64, Side)>,
    groups: Groups,
    search: SearchTree,
}

/// Its row sets are the answers, and then piles: for missing values, for the codes that no set
/// lists, and for each other code.
pub(super) struct Sets {
    /// In order: the codes that go left, and the side of missing values.
    tests: Vec<(Box<[u32]>, Side)>,
    /// By code, up to the last that is listed.
    piles: Vec<u32>,
    pile_count: usize,
}

impl Questions {
    /// The `splits` are on one feature.
    pub(super) fn new<'t>(splits: impl Iterator<Item = &'t Split>) -> Self {
        let (mut thresholds, mut sets) = (Vec::new(), Vec::new());
        for split in splits {
            match &split.test {
                SplitTest::AtMost(threshold) => thresholds.push((threshold + 0.0, split.missing)),
                SplitTest::OneOf(codes) => sets.push((codes[..].into(), split.missing)),
            }
        }
        match sets.is_empty() {
            true => Self::Thresholds(Thresholds::new(thresholds)),
            false => Self::Sets(Sets::new(sets)),
        }
    }

    pub(super) fn row_sets(&self) -> usize {
        match self {
            Self::Thresholds(it) => it.tests.len() + 2,
            Self::Sets(it) => it.tests.len() + it.pile_count,
        }
    }

    /// Which of the row sets holds the answer for one of the splits.
    pub(super) fn place_of(&self, split: &Split) -> usize {
        match (self, &split.test) {
            (Self::Thresholds(it), &SplitTest::AtMost(threshold)) => {
                1 + it.tests.partition_point(|&test| test < (threshold, split.missing))
            }
            (Self::Sets(it), SplitTest::OneOf(codes)) => it
                .tests
                .partition_point(|(other, side)| (&other[..], *side) < (codes, split.missing)),
            _ => unreachable!("a model's tests fit its columns"),
        }
    }

    #[inline(always)]
    pub(super) fn answer<W: U32Lanes, F: Compared>(&self, values: &Values<F>, sets: &mut [RowSet]) {
        match self {
            Self::Thresholds(it) => it.answer::<W, F>(values, sets),
            Self::Sets(it) => it.answer::<W, F>(values, sets),
        }
    }
}

impl Thresholds {
    fn new(mut tests: Vec<(f64, Side)>) -> Self {
        tests.sort_unstable_by_key(|&(threshold, missing)| (to_order_key(threshold), missing));
        tests.dedup();
        let thresholds = || tests.iter().map(|test| test.0);
        Self { groups: Groups::new(thresholds()), search: SearchTree::new(thresholds()), tests }
    }

    #[inline(always)]
    fn answer<W: U32Lanes, F: Compared>(&self, values: &Values<F>, sets: &mut [RowSet]) {
        let count = self.tests.len();
        let singles = F::as_singles(values).filter(|_| W::HAS_PERMUTES && count <= MAX_GROUPED);
        if count > FEW && singles.is_none() {
            self.pile_up(values, sets);
            return self.unite::<W>(sets);
        }
        let [missing] = values.beyond::<W, 1>([f64::INFINITY]);
        match singles {
            Some(values) if count > FEW => self.groups.compare(
                values,
                #[inline(always)]
                |at, beyond| self.record(at, [beyond, missing], sets),
            ),
            _ => {
                for first in (0..count).step_by(4) {
                    let limits =
                        std::array::from_fn(|at| self.tests[(first + at).min(count - 1)].0);
                    for (at, beyond) in (first..).zip(values.beyond::<W, 4>(limits)) {
                        self.record(at, [beyond, missing], sets);
                    }
                }
            }
        }
    }

    /// Does nothing for a threshold that is only padding.
    #[inline(always)]
    fn record<W: U32Lanes>(
        &self,
        threshold: usize,
        [beyond, missing]: [W; 2],
        sets: &mut [RowSet],
    ) {
        if let Some(&(_, side)) = self.tests.get(threshold) {
            sets[1 + threshold].store(beyond ^ going(Side::Left, missing, side));
        }
    }

    /// Not inlined: where a compiler may use gathers, it does, and they are slower.
    #[inline(never)]
    fn pile_up<F: Compared>(&self, values: &Values<F>, piles: &mut [RowSet]) {
        piles.fill(RowSet::NONE);
        self.search.rank(&values.0, |row, pile| piles[pile].insert(row));
    }

    #[inline(always)]
    pub(super) fn pile_of(&self, value: f64) -> usize {
        self.search.rank_of(value)
    }

    /// Answers, once the rows that a sparse matrix has entries for are on their piles.
    #[inline(always)]
    pub(super) fn answer_sparse<W: U32Lanes>(&self, absent: f64, piles: &mut [RowSet]) {
        let mut piled = RowSet::NONE.load::<W>();
        for pile in &*piles {
            piled = piled | pile.load();
        }
        let pile = &mut piles[self.pile_of(absent)];
        pile.store(pile.load::<W>() | piled ^ RowSet::ALL.load());
        self.unite::<W>(piles);
    }

    #[inline(always)]
    fn unite<W: U32Lanes>(&self, piles: &mut [RowSet]) {
        let (missing, mut above) = (piles[self.tests.len() + 1].load(), RowSet::NONE.load::<W>());
        for (&(_, side), pile) in self.tests.iter().zip(&mut piles[1..]).rev() {
            above = above | pile.load();
            pile.store(above | going(Side::Right, missing, side));
        }
    }
}

impl Sets {
    const MISSING: u32 = 0;
    const UNLISTED: u32 = 1;

    fn new(mut tests: Vec<(Box<[u32]>, Side)>) -> Self {
        tests.sort_unstable();
        tests.dedup();
        let codes = || tests.iter().flat_map(|test| &test.0).map(|&code| code as usize);
        let mut piles = vec![Self::UNLISTED; codes().max().map_or(0, |last| last + 1)];
        let mut next = Self::UNLISTED + 1;
        for code in codes() {
            if piles[code] == Self::UNLISTED {
                (piles[code], next) = (next, next + 1);
            }
        }
        Self { tests, piles, pile_count: next as usize }
    }

    #[inline(always)]
    fn answer<W: U32Lanes, F: Compared>(&self, codes: &Values<F>, sets: &mut [RowSet]) {
        let (answers, piles) = sets.split_at_mut(self.tests.len());
        piles.fill(RowSet::NONE);
        for (row, code) in codes.0.iter().map(|&code| code.into()).enumerate() {
            let pile = match self.piles.get(code as usize) {
                _ if f64::is_nan(code) => Self::MISSING,
                pile => pile.copied().unwrap_or(Self::UNLISTED),
            };
            piles[pile as usize].insert(row);
        }
        let missing = piles[Self::MISSING as usize].load::<W>();
        for ((codes, side), answer) in self.tests.iter().zip(answers) {
            let mut left = going(Side::Left, missing, *side);
            for &code in codes {
                left = left | piles[self.piles[code as usize] as usize].load();
            }
            answer.store(left ^ RowSet::ALL.load());
        }
    }
}

/// The `rows`, which go to `side`, if that is the `wanted` one; otherwise none.
#[inline(always)]
fn going<W: U32Lanes>(wanted: Side, rows: W, side: Side) -> W {
    rows & W::new([if side == wanted { u32::MAX } else { 0 }; 16])
}
