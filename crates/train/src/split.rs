//! What a search for a split is asked, what it answers, and the plain search of one column that
//! defines the right answer.

use std::sync::Arc;

use boskage_model::Side;

use crate::binning::{Bin, BinnedColumn, ColumnId, ColumnSet};
use crate::fixed_point::Sums;
use crate::gain::{Form, Gain};

/// What holds for every search of a fit.
#[derive(Clone, Debug)]
pub struct Rules {
    pub form: Form,
    /// Each column's monotone constraint: -1, 0 or 1.
    pub directions: Vec<f64>,
    /// The fewest rows in a child, for a search that has counts.
    pub min_rows: u64,
    pub max_cat_to_onehot: usize,
    pub max_cat_threshold: usize,
}

/// The search at one node.
#[derive(Clone, Debug)]
pub struct Query {
    pub total: Sums,
    pub rows: u64,
    pub gain: Gain,
    pub categories: CategoryPenalties,
    /// The columns that may be split on; `None` for all.
    pub columns: Option<Arc<ColumnSet>>,
}

/// What keeps a column with many levels from fitting noise, in the units of rounded hessians.
#[derive(Clone, Copy, Debug)]
pub struct CategoryPenalties {
    /// In place of [`Gain::lambda`].
    pub lambda: f64,
    /// Shrinks the ratio that levels are put in order by.
    pub smoothing: f64,
    /// The least hessian of a level that is put in order.
    pub min_hessian: f64,
}

impl Query {
    #[inline]
    pub fn allows(&self, column: ColumnId) -> bool {
        self.columns.as_ref().is_none_or(|columns| columns.contains(column))
    }
}

/// The best split that a search found.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub score: f64,
    pub rule: Rule,
    pub left: Sums,
}

impl Candidate {
    /// The higher score wins, and then the earlier column.
    pub fn better(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let rank =
            |it: &Option<Self>| it.as_ref().map(|it| (it.score, std::cmp::Reverse(it.rule.column)));
        if rank(&b) > rank(&a) { b } else { a }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub column: ColumnId,
    pub test: BinTest,
    /// `None` if no row that was searched is missing.
    pub missing: Option<Side>,
}

/// Which bins, other than the missing one, go left.
#[derive(Clone, Debug, PartialEq)]
pub enum BinTest {
    AtMost(Bin),
    /// In rising order.
    OneOf(Vec<Bin>),
}

impl Rule {
    /// The rule that sends the `listed` bins left, of which the missing bin may be one.
    pub fn listing(
        column: ColumnId,
        mut listed: Vec<Bin>,
        occupied_missing_bin: Option<Bin>,
    ) -> Self {
        listed.sort_unstable();
        let side =
            |missing| listed.pop_if(|last| *last == missing).map_or(Side::Right, |_| Side::Left);
        let missing = occupied_missing_bin.map(side);
        Self { column, test: BinTest::OneOf(listed), missing }
    }
}

/// The rows in some bins. `rows` is 0 throughout a search that has no counts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cell {
    pub bin: Bin,
    pub sums: Sums,
    pub rows: u64,
}

impl Cell {
    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self { bin: other.bin, sums: self.sums + other.sums, rows: self.rows + other.rows }
    }
}

/// The search of one column. Among equal scores, the candidate that is tried first wins.
pub struct ColumnSearch<'a> {
    pub id: ColumnId,
    pub column: &'a BinnedColumn,
    pub query: &'a Query,
    pub rules: &'a Rules,
}

impl ColumnSearch<'_> {
    /// `cells` are the column's occupied bins, in rising order.
    pub fn best(&self, cells: &[Cell]) -> Option<Candidate> {
        let missing = cells.last().filter(|cell| cell.bin == self.column.missing_bin()).copied();
        if self.column.is_categorical() {
            self.best_listing(cells, missing)
        } else {
            self.best_threshold(&cells[..cells.len() - usize::from(missing.is_some())], missing)
        }
    }

    /// Tries each threshold from the lowest up, with the missing rows on the right and then left.
    fn best_threshold(&self, cells: &[Cell], missing: Option<Cell>) -> Option<Candidate> {
        let mut best = Best::default();
        let mut left = Cell::default();
        for &cell in cells {
            left = left.plus(cell);
            best.consider(self.score(self.query.gain, left), (left, Side::Right));
            if let Some(left) = missing.map(|missing| missing.plus(left)) {
                best.consider(self.score(self.query.gain, left), (left, Side::Left));
            }
        }
        best.0.map(|(score, (left, side))| {
            let (test, missing) = (BinTest::AtMost(left.bin), missing.map(|_| side));
            Candidate { score, rule: Rule { column: self.id, test, missing }, left: left.sums }
        })
    }

    /// Tries each level against the rest. Then, if there are many, it puts the well-supported ones
    /// in order and tries the lowest few, and then the highest few. Missing is a level.
    fn best_listing(&self, cells: &[Cell], missing: Option<Cell>) -> Option<Candidate> {
        let penalties = self.query.categories;
        let has_many = self.column.value_bins() > self.rules.max_cat_to_onehot;
        let lambda = if has_many { penalties.lambda } else { self.query.gain.lambda };
        let gain = Gain { lambda, ..self.query.gain };

        let mut best = Best::default();
        for cell in cells {
            best.consider(self.score(gain, *cell), std::slice::from_ref(cell));
        }
        let ends = has_many.then(|| self.ends_of_order(cells));
        for end in ends.iter().flatten() {
            let mut left = Cell::default();
            for (last, &cell) in end.iter().enumerate() {
                left = left.plus(cell);
                best.consider(self.score(gain, left), &end[..=last]);
            }
        }
        best.0.map(|(score, listed)| {
            let bins = listed.iter().map(|cell| cell.bin).collect();
            let rule = Rule::listing(self.id, bins, missing.map(|cell| cell.bin));
            let left = listed.iter().fold(Sums::default(), |sums, cell| sums + cell.sums);
            Candidate { score, rule, left }
        })
    }

    /// The levels with the lowest ratios, and those with the highest: each at most half of all that
    /// take part, and the most extreme first.
    fn ends_of_order(&self, cells: &[Cell]) -> [Vec<Cell>; 2] {
        let penalties = self.query.categories;
        let ratio = |(at, cell): (usize, &Cell)| {
            let (gradient, hessian) = cell.sums.to_real();
            (hessian >= penalties.min_hessian)
                .then(|| (gradient / (hessian + penalties.smoothing), at))
        };
        let mut ranked: Vec<(f64, usize)> = cells.iter().enumerate().filter_map(ratio).collect();
        let length = ranked.len().div_ceil(2).min(self.rules.max_cat_threshold);
        let order = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
        [(); 2].map(|()| {
            if length < ranked.len() {
                ranked.select_nth_unstable_by(length, order);
            }
            ranked[..length].sort_unstable_by(order);
            let end = ranked[..length].iter().map(|&(_, at)| cells[at]).collect();
            ranked.iter_mut().for_each(|(ratio, _)| *ratio = -*ratio);
            end
        })
    }

    #[inline(always)]
    fn score(&self, gain: Gain, left: Cell) -> f64 {
        if left.rows > 0 && left.rows.min(self.query.rows - left.rows) < self.rules.min_rows {
            return f64::NEG_INFINITY;
        }
        let (right, direction) =
            (self.query.total - left.sums, self.rules.directions[self.id.index()]);
        gain.split_score(self.rules.form, left.sums.to_real(), right.to_real(), direction)
    }
}

struct Best<T>(Option<(f64, T)>);

impl<T> Default for Best<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Best<T> {
    #[inline(always)]
    fn consider(&mut self, score: f64, split: T) {
        if score > self.0.as_ref().map_or(f64::NEG_INFINITY, |best| best.0) {
            self.0 = Some((score, split));
        }
    }
}
