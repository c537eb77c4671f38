//! A faster form of the trainer's [`ColumnSearch`] for a categorical column and a single output. It
//! tries the same splits in the same order.
//!
//! One vectorised pass scores each occupied category against the rest, and computes the ratio that it
//! is sorted by. Only the two ends of that order are needed. They are selected and sorted as integers,
//! each of which holds the leading bits of a ratio and the index of its category.

use std::cmp::Reverse;

use boskage_math::{I64Lanes, Lanes, MAX_WIDTH, SCATTER_WIDTH, to_order_key};
use boskage_train::binning::Bin;
use boskage_train::fixed_point::GradientPair;
use boskage_train::split::column_search::{ColumnSearch, indices_of_lowest};
use boskage_train::split::gain::GainParams;
use boskage_train::split::{Candidate, Rule};

use crate::histogram::Histogram;
use crate::packed::unpack;

/// The bits of a sort key that hold the index of its category.
const INDEX_MASK: u64 = Bin::MAX as u64;

/// One thread's buffers. Categories are numbered by their index among the occupied ones.
#[derive(Default)]
pub(super) struct CategorySearch {
    /// These three are padded to whole vectors.
    gradients: Vec<i64>,
    hessians: Vec<i64>,
    /// NaN for a category that is too light to be sorted.
    ratios: Vec<f64>,
    keys: Vec<u64>,
    /// The categories with the lowest ratios and those with the highest, each from the most extreme on.
    ends: [Vec<usize>; 2],
}

impl CategorySearch {
    /// Copies the sums of the occupied `cells`.
    #[inline(always)]
    pub(super) fn load(
        &mut self,
        histogram: &Histogram,
        cells: impl ExactSizeIterator<Item = usize>,
    ) {
        let (count, padded) =
            (cells.len(), cells.len().next_multiple_of(MAX_WIDTH.max(SCATTER_WIDTH)));
        if self.ratios.len() < padded {
            self.gradients.resize(padded, 0);
            self.hessians.resize(padded, 0);
            self.ratios.resize(padded, 0.0);
            self.keys.resize(padded, 0);
        }
        let sums = self.gradients.iter_mut().zip(&mut self.hessians);
        let plane = histogram.plane.cells();
        match &histogram.gradients {
            None => sums.zip(cells).for_each(|((gradient, hessian), cell)| {
                GradientPair { gradient: *gradient, hessian: *hessian } = unpack(plane[cell]);
            }),
            Some(gradients) => sums.zip(cells).for_each(|((gradient, hessian), cell)| {
                (*gradient, *hessian) = (gradients.cells()[cell], plane[cell]);
            }),
        }
        // No split may have an empty child, so the padding never wins.
        self.hessians[count..padded].fill(0);
    }

    /// The best split of the loaded categories, whose bins are `bins`, if it reaches `min_score`.
    #[inline(always)]
    pub(super) fn best<V: Lanes>(
        &mut self,
        search: &ColumnSearch<'_>,
        gain: GainParams,
        bins: &[Bin],
        min_score: f64,
    ) -> Option<Candidate> {
        let total = search.request.outputs[0].total;
        let (mut best_score, best_alone) = self.score_each::<V>(search, gain, bins.len());
        let mut best_left = std::slice::from_ref(&best_alone);
        if search.has_many_categories() {
            self.find_ends(search, bins.len());
            for end in &self.ends {
                let mut left = GradientPair::default();
                for (last, &index) in end.iter().enumerate() {
                    left += self.sums(index);
                    let (formula, right) = (search.split_config.formula, total - left);
                    let score = gain.split_score(formula, left.to_real(), right.to_real(), 0.0);
                    if score > best_score {
                        (best_score, best_left) = (score, &end[..=last]);
                    }
                }
            }
        }
        if best_score == f64::NEG_INFINITY || best_score < min_score {
            return None;
        }
        let missing_bin = bins.last().copied().filter(|&bin| bin == search.column.missing_bin());
        let left_bins = best_left.iter().map(|&index| bins[index]).collect();
        let add = |sum, &index: &usize| sum + self.sums(index);
        Some(Candidate {
            // The plain search adds the score to 0, which turns -0 into 0.
            score: best_score + 0.0,
            rule: Rule::categorical(search.id, left_bins, missing_bin),
            left: [best_left.iter().fold(GradientPair::default(), add)].into(),
        })
    }

    #[inline(always)]
    fn sums(&self, index: usize) -> GradientPair {
        GradientPair { gradient: self.gradients[index], hessian: self.hessians[index] }
    }

    /// Computes the `ratios`. Returns the best score of one category against the rest, and the first
    /// category that has it.
    #[inline(always)]
    fn score_each<V: Lanes>(
        &mut self,
        search: &ColumnSearch<'_>,
        gain: GainParams,
        count: usize,
    ) -> (f64, usize) {
        let (output, gain) = (&search.request.outputs[0], gain.map(V::from));
        let total = (V::I64::from(output.total.gradient), V::I64::from(output.total.hessian));
        let padded = count.next_multiple_of(V::WIDTH);
        let sums = self.gradients.chunks_exact(V::WIDTH).zip(self.hessians.chunks_exact(V::WIDTH));
        // Each lane keeps its best score, and where the vector that held it starts.
        let (mut best_scores, mut best_starts) = (V::from(f64::NEG_INFINITY), V::from(0.0));
        let mut start = V::from(0.0);
        for (ratios, (gradients, hessians)) in
            self.ratios[..padded].chunks_exact_mut(V::WIDTH).zip(sums)
        {
            let (gradient, hessian) = (V::I64::load(gradients), V::I64::load(hessians));
            let left = (gradient.to_real(), hessian.to_real());
            let right = ((total.0 - gradient).to_real(), (total.1 - hessian).to_real());
            let is_heavy = V::from(output.categories.min_hessian).at_most(left.1);
            let ratio = left.0 / (left.1 + output.categories.smoothing);
            V::select(is_heavy, ratio, V::from(f64::NAN)).store(ratios);
            let score = gain.split_score(search.split_config.formula, left, right, V::from(0.0));
            best_starts = V::select(best_scores.below(score), start, best_starts);
            best_scores = best_scores.clamp_min(score);
            start = start + V::WIDTH as f64;
        }
        let (scores, starts) = (best_scores.to_array(), best_starts.to_array());
        let by_lane =
            (0..V::WIDTH).map(|lane| (scores[lane], Reverse(starts[lane] as usize + lane)));
        let best = by_lane.reduce(|best, other| if other > best { other } else { best });
        best.map_or((f64::NEG_INFINITY, 0), |(score, Reverse(index))| (score, index))
    }

    /// Fills in the `ends`, from the categories that are heavy enough to be sorted.
    #[inline(always)]
    fn find_ends(&mut self, search: &ColumnSearch<'_>, count: usize) {
        let padded = count.next_multiple_of(SCATTER_WIDTH);
        self.ratios[count..padded].fill(f64::NAN);
        let (keys, mut heavy) = (&mut self.keys[..padded], 0);
        for (group, &ratios) in
            self.ratios[..padded].as_chunks::<SCATTER_WIDTH>().0.iter().enumerate()
        {
            // Categories are numbered by their frequency, so the light ones tend to come together.
            if ratios.iter().fold(true, |all, ratio| all & ratio.is_nan()) {
                continue;
            }
            for (index, ratio) in (group * SCATTER_WIDTH..).zip(ratios) {
                keys[heavy] = to_order_key(ratio) & !INDEX_MASK | index as u64;
                heavy += usize::from(!ratio.is_nan());
            }
        }
        let keys = &mut keys[..heavy];
        let length = heavy.div_ceil(2).min(search.split_config.max_cat_threshold);

        let index_of = |&key: &u64| (key & INDEX_MASK) as usize;
        let [lowest, highest] = &mut self.ends;
        if sort_ends(keys, length) {
            lowest.clear();
            lowest.extend(keys[..length].iter().map(index_of));
            highest.clear();
            highest.extend(keys.iter().rev().take(length).map(index_of));
        } else {
            let with_ratio = |index| (self.ratios[index], index);
            let mut ratios = Vec::from_iter(keys.iter().map(index_of).map(with_ratio));
            *lowest = indices_of_lowest(&mut ratios, length);
            ratios.iter_mut().for_each(|(ratio, _)| *ratio = -*ratio);
            *highest = indices_of_lowest(&mut ratios, length);
        }
    }
}

/// Sorts the `length` lowest keys into the start, and the `length` highest into the end. Returns
/// whether their leading bits alone settle that order. If not, only the whole ratios can.
fn sort_ends(keys: &mut [u64], length: usize) -> bool {
    // One more is sorted at each end, to show a tie across the cut.
    let (count, sorted) = (keys.len(), keys.len().min(length + 1));
    if count <= 3 * sorted {
        keys.sort_unstable();
    } else {
        let (lowest, _, rest) = keys.select_nth_unstable(length);
        lowest.sort_unstable();
        let (.., highest) = rest.select_nth_unstable(rest.len() - sorted);
        highest.sort_unstable();
    }
    let are_distinct = |keys: &[u64]| keys.windows(2).all(|pair| pair[0] ^ pair[1] > INDEX_MASK);
    are_distinct(&keys[..sorted]) && are_distinct(&keys[count - sorted..])
}

#[cfg(test)]
mod tests {
    use boskage_math::RandomKey;

    use super::*;

    #[test]
    fn the_ends_are_sorted_and_a_tie_in_or_beside_them_is_reported() {
        let mut ties = 0;
        for seed in 0..600 {
            let (key, count) = (RandomKey::new(seed), seed as usize % 150);
            let length = count.div_ceil(2).min(1 + seed as usize % 7);
            let of_index = |index| (key.draw(index) % 500) << 16 | index;
            let mut keys = Vec::from_iter((0..count as u64).map(of_index));
            let mut expected = keys.clone();
            expected.sort_unstable();
            let ties_with_another =
                |&key: &u64| expected.iter().filter(|&&other| other >> 16 == key >> 16).count() > 1;
            let has_tie =
                expected[..length].iter().chain(&expected[count - length..]).any(ties_with_another);

            assert_eq!(sort_ends(&mut keys, length), !has_tie, "seed {seed}");
            assert_eq!(keys[..length], expected[..length]);
            assert_eq!(keys[count - length..], expected[count - length..]);
            ties += usize::from(has_tie);
        }
        assert!((100..500).contains(&ties), "{ties} cases had ties");
    }
}
