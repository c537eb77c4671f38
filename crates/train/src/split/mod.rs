//! What a search for a split is asked, and what it answers.

pub mod column_search;
pub(crate) mod constraints;
pub mod gain;

use std::sync::Arc;

use boskage_math::RandomKey;
use boskage_model::Side;

use self::gain::{GainFormula, GainParams};
use crate::binning::{Bin, ColumnId, ColumnSet};
use crate::fixed_point::GradientPair;

/// One item for each output of a tree, of which most trees have one.
pub type PerOutput<T> = smallvec::SmallVec<[T; 1]>;

/// What holds for every search of a fit.
#[derive(Clone, Debug)]
pub struct SplitConfig {
    pub formula: GainFormula,
    /// Each column's monotone constraint: -1, 0 or 1.
    pub monotone_directions: Vec<f64>,
    /// The fewest rows in a child, for a search that has counts.
    pub min_rows: u64,
    /// In a tree with several outputs, the least mean of a child's hessians.
    pub min_mean_hessian: f64,
    pub max_cat_to_onehot: usize,
    pub max_cat_threshold: usize,
}

/// The search at one node.
#[derive(Clone, Debug)]
pub struct SplitRequest {
    pub outputs: PerOutput<NodeStats>,
    pub rows: u64,
    /// The columns that may be split on; `None` for all.
    pub columns: Option<Arc<ColumnSet>>,
    /// If each column offers one split at random, its number is the counter to draw at.
    pub extra_trees_key: Option<RandomKey>,
}

/// One output at one node, in the units of its own rounded sums.
#[derive(Clone, Copy, Debug)]
pub struct NodeStats {
    pub total: GradientPair,
    pub gain: GainParams,
    pub categories: CategoryPenalties,
    /// Brings its scores to the unit that the tree's outputs share. It is 1 for a lone output.
    pub score_factor: f64,
    /// Makes a rounded hessian its part of the mean over the tree's outputs.
    pub hessian_factor: f64,
}

/// What keeps a column with many levels from fitting noise, in the units of rounded hessians.
#[derive(Clone, Copy, Debug)]
pub struct CategoryPenalties {
    /// In place of [`GainParams::lambda`].
    pub lambda: f64,
    /// Shrinks the ratio that levels are put in order by.
    pub smoothing: f64,
    /// The least hessian of a level that is put in order.
    pub min_hessian: f64,
}

impl SplitRequest {
    /// The total of a histogram that holds counts in the place of hessians.
    #[inline]
    pub fn all_rows(&self) -> GradientPair {
        GradientPair { gradient: 0, hessian: self.rows as i64 }
    }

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
    pub left: PerOutput<GradientPair>,
}

impl Candidate {
    /// The higher score wins, and then the earlier column.
    #[inline]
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
    pub fn categorical(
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
