//! The search for a node's best split: what a back end is asked, and what it answers.
//!
//! [`gain`] has the formula that scores a split, and [`column_search`] the reference search of one
//! column's histogram. Sums and penalties are all in the units of the tree's fixed-point gradients.

pub mod column_search;
pub(crate) mod constraints;
pub(crate) mod forced;
pub mod gain;
pub mod penalties;

use std::cmp::Reverse;
use std::sync::Arc;

use boskage_math::RandomKey;
use boskage_model::Side;

use self::gain::{GainFormula, GainParams};
use self::penalties::ScorePenalty;
use crate::binning::{Bin, ColumnId, ColumnSet};
use crate::fixed_point::GradientPair;

/// One item for each output of a tree. Most trees have one output, which needs no allocation.
pub type PerOutput<T> = smallvec::SmallVec<[T; 1]>;

/// The settings that every search of a fit shares.
#[derive(Clone, Debug)]
pub struct SplitConfig {
    pub formula: GainFormula,
    /// Each column's monotone constraint: -1, 0 or 1.
    pub monotone_directions: Vec<f64>,
    /// `min_child_samples`. Only a search that has row counts can enforce it.
    pub min_rows: u64,
    /// `min_child_weight` for a tree with several outputs, where it bounds the mean of a child's
    /// hessian sums.
    pub min_mean_hessian: f64,
    pub max_cat_to_onehot: usize,
    pub max_cat_threshold: usize,
}

/// Asks for the best split of one node.
#[derive(Clone, Debug)]
pub struct SplitRequest {
    pub outputs: PerOutput<NodeStats>,
    /// The node's selected rows, over all shards.
    pub rows: u64,
    /// The columns that may be split on; `None` for all.
    pub columns: Option<Arc<ColumnSet>>,
    /// Under `extra_trees` each column offers one random split, which is drawn from this key at the
    /// column's id.
    pub extra_trees_key: Option<RandomKey>,
    /// The only threshold that may be tried. `columns` then has one column, which is numeric.
    pub forced_bin: Option<Bin>,
    /// One for each column, or none at all.
    pub penalties: Vec<ScorePenalty>,
}

/// The sums and penalties of one output at one node. Each output has its own fixed-point scale.
#[derive(Clone, Copy, Debug)]
pub struct NodeStats {
    pub total: GradientPair,
    pub gain: GainParams,
    pub categories: CategoryPenalties,
    /// Converts this output's scores to the unit that the tree's outputs share. It is 1 for a tree with
    /// one output.
    pub score_factor: f64,
    /// Converts a fixed-point hessian sum to this output's part of the mean over the tree's outputs.
    pub hessian_factor: f64,
}

/// The regularisation that keeps a column with many categories from overfitting.
#[derive(Clone, Copy, Debug)]
pub struct CategoryPenalties<R = f64> {
    /// `reg_lambda + cat_l2`, which replaces [`GainParams::lambda`].
    pub lambda: R,
    /// `cat_smooth`: categories are sorted by `gradient / (hessian + smoothing)`.
    pub smoothing: R,
    /// A category with a smaller hessian sum is left out of that order.
    pub min_hessian: R,
    /// From `min_data_per_group`. It replaces [`GainParams::min_hessian`], and is at least that.
    pub min_child_hessian: R,
}

impl SplitRequest {
    /// The total of the node's histogram of row counts, which holds them in place of hessians.
    #[inline]
    pub fn all_rows(&self) -> GradientPair {
        GradientPair { gradient: 0, hessian: self.rows as i64 }
    }

    /// Whether it asks for nothing but the highest score among all thresholds.
    #[inline]
    pub fn is_exhaustive(&self) -> bool {
        self.extra_trees_key.is_none() && self.forced_bin.is_none() && self.penalties.is_empty()
    }

    #[inline]
    pub fn allows(&self, column: ColumnId) -> bool {
        self.columns.as_ref().is_none_or(|columns| columns.contains(column))
    }
}

/// The best split that a search found.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// The [score](GainParams::split_score) of the two children, after any [`ScorePenalty`]. The
    /// parent's is not yet subtracted.
    pub score: f64,
    pub rule: Rule,
    /// The sums of the left child.
    pub left: PerOutput<GradientPair>,
}

impl Candidate {
    /// The higher score wins, and then the earlier column.
    #[inline]
    pub fn better(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let priority = |candidate: &Self| (candidate.score, Reverse(candidate.rule.column));
        if b.as_ref().map(priority) > a.as_ref().map(priority) { b } else { a }
    }
}

/// How a split divides the rows, in terms of bins.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub column: ColumnId,
    pub test: BinTest,
    /// Where missing values go. `None` if the search met none.
    pub missing: Option<Side>,
}

/// Which bins go left, apart from the bin of missing values.
#[derive(Clone, Debug, PartialEq)]
pub enum BinTest {
    AtMost(Bin),
    /// In increasing order.
    OneOf(Vec<Bin>),
}

impl Rule {
    /// The rule that sends `left_bins` left. `missing_bin` is given if any row is in it, and may be one
    /// of them.
    pub fn categorical(
        column: ColumnId,
        mut left_bins: Vec<Bin>,
        missing_bin: Option<Bin>,
    ) -> Self {
        left_bins.sort_unstable();
        // The bin of missing values is a column's last.
        let missing = missing_bin.map(|bin| match left_bins.pop_if(|last| *last == bin) {
            Some(_) => Side::Left,
            None => Side::Right,
        });
        Self { column, test: BinTest::OneOf(left_bins), missing }
    }
}
