//! The reference search for the best split of one column's histogram. Every faster search must find
//! the same split.
//!
//! - A numeric column tries every threshold, with the missing values on each side in turn, as in
//!   XGBoost's sparsity-aware split finding (Chen and Guestrin 2016).
//! - A categorical column sorts its categories by `gradient / hessian`, and tries the prefixes of that
//!   order (Fisher 1958), with LightGBM's regularisation. Unlike LightGBM, it also tries each category
//!   against the rest however many there are, and treats missing values as one more category.
//! - Under `extra_trees` a column tries only randomly drawn splits (Geurts, Ernst and Wehenkel 2006).
//!
//! Among equal scores, the split that is tried first wins.

use std::ops::Range;

use boskage_model::Side;

use super::gain::GainParams;
use super::{BinTest, Candidate, NodeStats, PerOutput, Rule, SplitConfig, SplitRequest};
use crate::binning::{Bin, BinnedColumn, ColumnId};
use crate::fixed_point::GradientPair;

/// A gradient and hessian sum for each output of a tree: an array of one, or a vector.
pub trait OutputSums: AsRef<[GradientPair]> + AsMut<[GradientPair]> + Clone {}

impl<S: AsRef<[GradientPair]> + AsMut<[GradientPair]> + Clone> OutputSums for S {}

/// The totals of one histogram bin or, as a running sum, of several.
#[derive(Clone, Debug)]
pub struct BinStats<S> {
    /// In a running sum, the bin that was added last.
    pub bin: Bin,
    pub sums: S,
    /// 0 in a search that has no row counts.
    pub rows: u64,
}

impl<S: OutputSums> BinStats<S> {
    #[inline(always)]
    fn add(&mut self, other: &Self) {
        add_sums(self.sums.as_mut(), other.sums.as_ref());
        self.bin = other.bin;
        self.rows += other.rows;
    }

    /// An empty running sum with the same number of outputs.
    #[inline(always)]
    fn zeroed(&self) -> Self {
        let mut sums = self.sums.clone();
        sums.as_mut().fill(GradientPair::default());
        Self { bin: 0, sums, rows: 0 }
    }
}

/// The search of one column at one node.
pub struct ColumnSearch<'a> {
    pub id: ColumnId,
    pub column: &'a BinnedColumn,
    pub request: &'a SplitRequest,
    pub split_config: &'a SplitConfig,
}

impl ColumnSearch<'_> {
    /// `bins` are those that are not empty at this node, in increasing order.
    pub fn best<S: OutputSums>(&self, bins: &[BinStats<S>]) -> Option<Candidate> {
        let missing = bins.last().filter(|stats| stats.bin == self.column.missing_bin());
        if self.column.is_categorical() {
            self.best_categorical(bins, missing.map(|stats| stats.bin))
        } else {
            let value_bins = &bins[..bins.len() - usize::from(missing.is_some())];
            self.best_numeric(value_bins, missing)
        }
    }

    /// The first output's parameters for scoring one category against the rest, if this search tries
    /// that for every category.
    #[inline]
    pub fn one_vs_rest_gain(&self) -> Option<GainParams> {
        (self.column.is_categorical() && self.request.extra_trees_key.is_none())
            .then(|| self.categorical_gain(&self.request.outputs[0]))
    }

    #[inline]
    pub fn has_many_categories(&self) -> bool {
        self.column.value_bins() > self.split_config.max_cat_to_onehot
    }

    #[inline]
    fn categorical_gain(&self, &NodeStats { gain, categories, .. }: &NodeStats) -> GainParams {
        if self.has_many_categories() {
            GainParams {
                lambda: categories.lambda,
                min_hessian: categories.min_child_hessian,
                ..gain
            }
        } else {
            gain
        }
    }

    /// Under `extra_trees`, the random bits that choose this column's split.
    #[inline]
    fn random_bits(&self) -> Option<u64> {
        self.request.extra_trees_key.map(|key| key.draw(self.id.0.into()))
    }

    /// Tries each threshold from the lowest up, with the missing values on the right and then on the
    /// left.
    fn best_numeric<S: OutputSums>(
        &self,
        bins: &[BinStats<S>],
        missing: Option<&BinStats<S>>,
    ) -> Option<Candidate> {
        let (first, last) = (bins.first()?, bins.last()?);
        // A random threshold must leave rows on the right, which the last bin does only if some are
        // missing.
        let thresholds = u64::from(last.bin - first.bin) + u64::from(missing.is_some());
        let drawn = self.random_bits().map(|bits| first.bin + (bits % thresholds.max(1)) as Bin);
        let drawn = self.request.forced_bin.or(drawn);
        let bins = &bins[..bins.partition_point(|stats| drawn.is_none_or(|bin| stats.bin <= bin))];

        let mut best = Best::default();
        // The left child without the missing values, and with them.
        let mut lefts = [Some(first.zeroed()), missing.cloned()];
        for (index, stats) in bins.iter().enumerate() {
            for (left, missing_side) in lefts.iter_mut().flatten().zip([Side::Right, Side::Left]) {
                left.add(stats);
                if drawn.is_none() || index + 1 == bins.len() {
                    best.consider(self.score(left, |output| output.gain), (index, missing_side));
                }
            }
        }

        let (score, (index, missing_side)) = best.0?;
        let test = BinTest::AtMost(drawn.unwrap_or(bins[index].bin));
        let rule = Rule { column: self.id, test, missing: missing.map(|_| missing_side) };
        let left_bins = bins[..=index].iter().chain(missing.filter(|_| missing_side == Side::Left));
        Some(Candidate { score, rule, left: total_of(left_bins) })
    }

    /// Tries each category against the rest. Then, if there are many, it tries the `k` lowest of their
    /// sorted order for each `k`, and then the `k` highest.
    fn best_categorical<S: OutputSums>(
        &self,
        bins: &[BinStats<S>],
        missing_bin: Option<Bin>,
    ) -> Option<Candidate> {
        let gain_of = |output: &NodeStats| self.categorical_gain(output);
        // Under `extra_trees`, all the random bits draw the single category, and their high half draws `k`.
        let category_bits = self.random_bits();
        let prefix_bits = category_bits.map(|bits| bits >> 32);

        // A split is recorded as the indices in `bins` that go left.
        let mut best = Best::default();
        let indices = Vec::from_iter(0..bins.len());
        for index in all_or_drawn(bins.len(), category_bits) {
            best.consider(self.score(&bins[index], gain_of), &indices[index..=index]);
        }
        let orders = self.has_many_categories().then(|| self.lowest_and_highest(bins));
        for order in orders.iter().flatten() {
            let mut left = bins.first()?.zeroed();
            let tried = all_or_drawn(order.len(), prefix_bits);
            for (last, &index) in order[..tried.end].iter().enumerate() {
                left.add(&bins[index]);
                if last >= tried.start {
                    best.consider(self.score(&left, gain_of), &order[..=last]);
                }
            }
        }

        let (score, left_indices) = best.0?;
        let left_bins = left_indices.iter().map(|&index| &bins[index]);
        let listed = left_bins.clone().map(|stats| stats.bin).collect();
        let rule = Rule::categorical(self.id, listed, missing_bin);
        Some(Candidate { score, rule, left: total_of(left_bins) })
    }

    /// The indices of the categories with the lowest `gradient / (hessian + cat_smooth)`, and of those
    /// with the highest, each from the most extreme on. Rare categories are left out. Each list has half
    /// of the others, up to `max_cat_threshold`.
    fn lowest_and_highest<S: OutputSums>(&self, bins: &[BinStats<S>]) -> [Vec<usize>; 2] {
        let output = self.sorting_output(bins);
        let penalties = self.request.outputs[output].categories;
        let with_ratio = |(index, stats): (usize, &BinStats<S>)| {
            let (gradient, hessian) = stats.sums.as_ref()[output].to_real();
            (hessian >= penalties.min_hessian)
                .then(|| (gradient / (hessian + penalties.smoothing), index))
        };
        let mut ratios = Vec::from_iter(bins.iter().enumerate().filter_map(with_ratio));
        let count = ratios.len().div_ceil(2).min(self.split_config.max_cat_threshold);

        let lowest = indices_of_lowest(&mut ratios, count);
        ratios.iter_mut().for_each(|(ratio, _)| *ratio = -*ratio);
        [lowest, indices_of_lowest(&mut ratios, count)]
    }

    /// Several outputs have no common order, so the categories are sorted for one: the output in which
    /// some category's gradient is farthest from what the node's mean would give it.
    fn sorting_output<S: OutputSums>(&self, bins: &[BinStats<S>]) -> usize {
        if self.request.outputs.len() == 1 {
            return 0;
        }
        let mut best = Best::default();
        for (index, output) in self.request.outputs.iter().enumerate() {
            let (node_gradient, node_hessian) = output.total.to_real();
            for stats in bins {
                let (gradient, hessian) = stats.sums.as_ref()[index].to_real();
                let excess = gradient - hessian * (node_gradient / node_hessian);
                let score = excess * excess / (hessian + output.categories.smoothing);
                best.consider(score * output.score_factor, index);
            }
        }
        best.0.map_or(0, |(_, index)| index)
    }

    /// The score of the split with this `left` child, summed over the outputs. It is minus infinity if
    /// the split is not allowed.
    #[inline(always)]
    fn score<S: OutputSums>(
        &self,
        left: &BinStats<S>,
        gain_of: impl Fn(&NodeStats) -> GainParams,
    ) -> f64 {
        let config = self.split_config;
        let has_counts = left.rows > 0;
        if has_counts && left.rows.min(self.request.rows - left.rows) < config.min_rows {
            return f64::NEG_INFINITY;
        }
        let direction = config.monotone_directions[self.id.index()];
        let (mut score, mut left_mean_hessian, mut right_mean_hessian) = (0.0, 0.0, 0.0);
        for (&sums, output) in left.sums.as_ref().iter().zip(&self.request.outputs) {
            let left @ (_, left_hessian) = sums.to_real();
            let right @ (_, right_hessian) = (output.total - sums).to_real();
            let output_score = gain_of(output).split_score(config.formula, left, right, direction);
            score += output_score * output.score_factor;
            left_mean_hessian += left_hessian * output.hessian_factor;
            right_mean_hessian += right_hessian * output.hessian_factor;
        }
        // With one output, `split_score` has already applied `min_child_weight`.
        let is_too_light = left.sums.as_ref().len() > 1
            && f64::min(left_mean_hessian, right_mean_hessian) < config.min_mean_hessian;
        if is_too_light { f64::NEG_INFINITY } else { score }
    }
}

/// All the indices below `count`, or only the one that the `random_bits` draw.
#[inline]
fn all_or_drawn(count: usize, random_bits: Option<u64>) -> Range<usize> {
    match random_bits {
        Some(bits) if count > 0 => {
            let drawn = bits as usize % count;
            drawn..drawn + 1
        }
        _ => 0..count,
    }
}

/// The indices of the `count` lowest of the `(ratio, index)` pairs, in order. It reorders the pairs.
#[inline]
pub fn indices_of_lowest(ratios: &mut [(f64, usize)], count: usize) -> Vec<usize> {
    let increasing = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
    if count < ratios.len() {
        ratios.select_nth_unstable_by(count, increasing);
    }
    ratios[..count].sort_unstable_by(increasing);
    ratios[..count].iter().map(|&(_, index)| index).collect()
}

fn total_of<'b, S: OutputSums + 'b>(
    bins: impl Iterator<Item = &'b BinStats<S>>,
) -> PerOutput<GradientPair> {
    let mut total = PerOutput::new();
    for sums in bins.map(|stats| stats.sums.as_ref()) {
        total.resize(sums.len(), GradientPair::default());
        add_sums(&mut total, sums);
    }
    total
}

#[inline(always)]
fn add_sums(totals: &mut [GradientPair], sums: &[GradientPair]) {
    totals.iter_mut().zip(sums).for_each(|(total, &sum)| *total += sum);
}

/// The highest score so far, with the first choice that reached it. Minus infinity never counts.
struct Best<T>(Option<(f64, T)>);

impl<T> Default for Best<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Best<T> {
    #[inline(always)]
    fn consider(&mut self, score: f64, choice: T) {
        if score > self.0.as_ref().map_or(f64::NEG_INFINITY, |&(best_score, _)| best_score) {
            self.0 = Some((score, choice));
        }
    }
}
