//! The plain search of one column, which defines the right answer for every faster one.

use std::ops::Range;

use boskage_model::Side;

use super::gain::GainParams;
use super::{BinTest, Candidate, NodeStats, PerOutput, Rule, SplitConfig, SplitRequest};
use crate::binning::{Bin, BinnedColumn, ColumnId};
use crate::fixed_point::GradientPair;

/// Sums for each output of a tree: an array of one, or a vector.
pub trait Outputs: AsRef<[GradientPair]> + AsMut<[GradientPair]> + Clone {}

impl<S: AsRef<[GradientPair]> + AsMut<[GradientPair]> + Clone> Outputs for S {}

/// The rows in some bins, of which `bin` is the last. `rows` is 0 in a search that has no counts.
#[derive(Clone, Debug)]
pub struct BinStats<S> {
    pub bin: Bin,
    pub sums: S,
    pub rows: u64,
}

impl<S: Outputs> BinStats<S> {
    #[inline(always)]
    fn add(&mut self, other: &Self) {
        self.sums
            .as_mut()
            .iter_mut()
            .zip(other.sums.as_ref())
            .for_each(|(sum, &more)| *sum += more);
        (self.bin, self.rows) = (other.bin, self.rows + other.rows);
    }

    #[inline(always)]
    fn emptied(&self) -> Self {
        let mut sums = self.sums.clone();
        sums.as_mut().fill(GradientPair::default());
        Self { bin: 0, sums, rows: 0 }
    }
}

/// Among equal scores, the candidate that is tried first wins.
pub struct ColumnSearch<'a> {
    pub id: ColumnId,
    pub column: &'a BinnedColumn,
    pub request: &'a SplitRequest,
    pub split_config: &'a SplitConfig,
}

impl ColumnSearch<'_> {
    /// `cells` are the column's occupied bins, in rising order.
    pub fn best<S: Outputs>(&self, cells: &[BinStats<S>]) -> Option<Candidate> {
        let missing = cells.last().filter(|cell| cell.bin == self.column.missing_bin());
        if self.column.is_categorical() {
            self.best_listing(cells, missing.map(|cell| cell.bin))
        } else {
            self.best_threshold(&cells[..cells.len() - usize::from(missing.is_some())], missing)
        }
    }

    /// The rules by which one level is scored against the rest, if every level is.
    #[inline]
    pub fn one_vs_rest_gain(&self) -> Option<GainParams> {
        (self.column.is_categorical() && self.request.extra_trees_key.is_none())
            .then(|| self.gain_of_levels(&self.request.outputs[0]))
    }

    #[inline]
    fn has_many_levels(&self) -> bool {
        self.column.value_bins() > self.split_config.max_cat_to_onehot
    }

    #[inline]
    fn gain_of_levels(&self, &NodeStats { gain, categories, .. }: &NodeStats) -> GainParams {
        GainParams {
            lambda: if self.has_many_levels() { categories.lambda } else { gain.lambda },
            ..gain
        }
    }

    /// The column's lot, if it is to offer a split at random.
    #[inline]
    fn lot(&self) -> Option<u64> {
        self.request.extra_trees_key.map(|key| key.draw(self.id.0.into()))
    }

    /// Tries each threshold from the lowest up, with the missing rows on the right and then left.
    /// A lot picks one from the first occupied bin up to the last that leaves any rows right.
    fn best_threshold<S: Outputs>(
        &self,
        cells: &[BinStats<S>],
        missing: Option<&BinStats<S>>,
    ) -> Option<Candidate> {
        let (first, last) = (cells.first()?, cells.last()?);
        let choices = u64::from(last.bin - first.bin) + u64::from(missing.is_some());
        let drawn = self.lot().map(|lot| first.bin + (lot % choices.max(1)) as Bin);
        let cells = &cells[..cells.partition_point(|cell| drawn.is_none_or(|bin| cell.bin <= bin))];

        let mut best = Best::default();
        let mut lefts = [Some(first.emptied()), missing.cloned()];
        for (at, cell) in cells.iter().enumerate() {
            for (left, side) in lefts.iter_mut().flatten().zip([Side::Right, Side::Left]) {
                left.add(cell);
                if drawn.is_none() || at + 1 == cells.len() {
                    best.consider(self.score(left, |output| output.gain), (at, side));
                }
            }
        }
        best.0.map(|(score, (at, side))| {
            let test = BinTest::AtMost(drawn.unwrap_or(cells[at].bin));
            let rule = Rule { column: self.id, test, missing: missing.map(|_| side) };
            candidate(
                score,
                rule,
                cells[..=at].iter().chain(missing.filter(|_| side == Side::Left)),
            )
        })
    }

    /// Tries each level against the rest. Then, if there are many, it puts the well-supported ones
    /// in order and tries the lowest few, and then the highest few. Missing is a level. A lot picks
    /// one level, and one number for "few".
    fn best_listing<S: Outputs>(
        &self,
        cells: &[BinStats<S>],
        missing_bin: Option<Bin>,
    ) -> Option<Candidate> {
        let gain_of = |output: &NodeStats| self.gain_of_levels(output);
        let offered = |count: usize, shift: u32| -> Range<usize> {
            let drawn = self.lot().filter(|_| count > 0).map(|lot| (lot >> shift) as usize % count);
            drawn.map_or(0..count, |at| at..at + 1)
        };

        let (mut best, places) = (Best::default(), Vec::from_iter(0..cells.len()));
        for at in offered(cells.len(), 0) {
            best.consider(self.score(&cells[at], gain_of), &places[at..=at]);
        }
        let ends = self.has_many_levels().then(|| self.ends_of_order(cells));
        for end in ends.iter().flatten() {
            let (mut left, lasts) = (cells.first()?.emptied(), offered(end.len(), 32));
            for (last, &at) in end[..lasts.end].iter().enumerate() {
                left.add(&cells[at]);
                if last >= lasts.start {
                    best.consider(self.score(&left, gain_of), &end[..=last]);
                }
            }
        }
        best.0.map(|(score, listed)| {
            let listed = listed.iter().map(|&at| &cells[at]);
            let bins = listed.clone().map(|cell| cell.bin).collect();
            candidate(score, Rule::categorical(self.id, bins, missing_bin), listed)
        })
    }

    /// The places of the levels with the lowest ratios, and of those with the highest: each at most
    /// half of all that take part, and the most extreme first.
    fn ends_of_order<S: Outputs>(&self, cells: &[BinStats<S>]) -> [Vec<usize>; 2] {
        let lead = self.leading_output(cells);
        let penalties = self.request.outputs[lead].categories;
        let ratio = |(at, cell): (usize, &BinStats<S>)| {
            let (gradient, hessian) = cell.sums.as_ref()[lead].to_real();
            (hessian >= penalties.min_hessian)
                .then(|| (gradient / (hessian + penalties.smoothing), at))
        };
        let mut ranked: Vec<(f64, usize)> = cells.iter().enumerate().filter_map(ratio).collect();
        let length = ranked.len().div_ceil(2).min(self.split_config.max_cat_threshold);
        let order = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
        [(); 2].map(|()| {
            if length < ranked.len() {
                ranked.select_nth_unstable_by(length, order);
            }
            ranked[..length].sort_unstable_by(order);
            let end = ranked[..length].iter().map(|&(_, at)| at).collect();
            ranked.iter_mut().for_each(|(ratio, _)| *ratio = -*ratio);
            end
        })
    }

    /// The output that levels are put in order by: that in which one of them stands out most.
    fn leading_output<S: Outputs>(&self, cells: &[BinStats<S>]) -> usize {
        let mut best = Best::default();
        for (index, output) in
            self.request.outputs.iter().enumerate().filter(|_| self.request.outputs.len() > 1)
        {
            let (all_gradients, all_hessians) = output.total.to_real();
            for (gradient, hessian) in cells.iter().map(|cell| cell.sums.as_ref()[index].to_real())
            {
                let excess = gradient - hessian * (all_gradients / all_hessians);
                best.consider(
                    excess * excess / (hessian + output.categories.smoothing) * output.score_factor,
                    index,
                );
            }
        }
        best.0.map_or(0, |(_, index)| index)
    }

    #[inline(always)]
    fn score<S: Outputs>(
        &self,
        left: &BinStats<S>,
        gain_of: impl Fn(&NodeStats) -> GainParams,
    ) -> f64 {
        if left.rows > 0
            && left.rows.min(self.request.rows - left.rows) < self.split_config.min_rows
        {
            return f64::NEG_INFINITY;
        }
        let (form, direction) =
            (self.split_config.formula, self.split_config.monotone_directions[self.id.index()]);
        let (mut score, mut hessians) = (0.0, [0.0; 2]);
        for (&sums, output) in left.sums.as_ref().iter().zip(&self.request.outputs) {
            let (left, right) = (sums.to_real(), (output.total - sums).to_real());
            score +=
                gain_of(output).split_score(form, left, right, direction) * output.score_factor;
            hessians = [
                hessians[0] + left.1 * output.hessian_factor,
                hessians[1] + right.1 * output.hessian_factor,
            ];
        }
        let is_too_light = left.sums.as_ref().len() > 1
            && hessians[0].min(hessians[1]) < self.split_config.min_mean_hessian;
        if is_too_light { f64::NEG_INFINITY } else { score }
    }
}

fn candidate<'c, S: Outputs + 'c>(
    score: f64,
    rule: Rule,
    left: impl Iterator<Item = &'c BinStats<S>>,
) -> Candidate {
    let mut sums = PerOutput::new();
    for cell in left.map(|cell| cell.sums.as_ref()) {
        sums.resize(cell.len(), GradientPair::default());
        sums.iter_mut().zip(cell).for_each(|(sum, &more)| *sum += more);
    }
    Candidate { score, rule, left: sums }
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
