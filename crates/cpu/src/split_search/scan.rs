//! Finds a node's best split within one tile, by scanning its histogram's prefix sums.
//!
//! This is the split finding of Chen and Guestrin 2016, on bins: try each threshold, with the missing
//! values on the right and then on the left. We scan a group's eight numeric columns at once, one in
//! each SIMD lane, and in two stages:
//!
//! 1. The bins are cut into [`Segment`]s, and the [`Screen`] gives a cheap upper bound for each.
//! 2. The most promising segment is scored exactly. Any other is scored only if its bound reaches
//!    the best score so far.
//!
//! Categorical columns, and random, forced or penalised splits, are searched by their [`OccupiedBins`] instead.
//! The trainer's plain search defines the right answer for all, down to the order of ties.

use std::cmp::Reverse;

use boskage_math::{F32Lanes, HALVES_ORDER, Kernel, Lanes, Simd};
use boskage_model::Side;
use boskage_train::binning::{Bin, Binning};
use boskage_train::fixed_point::GradientPair;
use boskage_train::split::{BinTest, Candidate, Rule, SplitConfig, SplitRequest};

use super::occupied_bins::OccupiedBins;
use super::screen::{MIN_MERIT, Screen};
use super::segments::{ListSegments, Segment, Sweep, missing_cell};
use crate::bin_matrix::{Group, LANES, LaneColumn, Storage};
use crate::histogram::Histogram;
use crate::packed::unpack;

/// One node's histograms for one tile, and what is asked of them.
pub(super) struct NodeScan<'a> {
    /// One for each output of the tree. The same cells are occupied in all of them.
    pub histograms: &'a mut [Histogram],
    /// Row counts as hessians, if the search must honour `min_child_samples`.
    pub counts: Option<&'a mut Histogram>,
    pub request: &'a SplitRequest,
    pub split_config: &'a SplitConfig,
    pub binning: &'a Binning,
    pub simd: Simd,
}

pub(super) struct ScanTile<'a> {
    pub storage: Storage,
    pub groups: &'a [Group],
    pub node: NodeScan<'a>,
    pub scratch: &'a mut ScanScratch,
}

/// One thread's buffers.
#[derive(Default)]
pub(super) struct ScanScratch {
    segments: Vec<Segment>,
    occupied_bins: OccupiedBins,
}

/// A split of a numeric column, which sends left the bins up to and including `bin`.
#[derive(Clone, Copy)]
struct Threshold {
    score: f64,
    column: LaneColumn,
    bin: usize,
    missing: Side,
}

impl Threshold {
    /// Ties go to the earlier column, then to the lower bin, then to missing values on the right.
    fn beats(self, other: Self) -> bool {
        let rank = |Self { score, column, bin, missing }| {
            (score, Reverse((column.id, bin, missing == Side::Left)))
        };
        rank(self) > rank(other)
    }
}

/// One threshold in each lane, summed over the tree's outputs.
#[derive(Clone, Copy)]
struct LaneScores<V> {
    score: V,
    /// The children's hessians, as means over the outputs.
    left_hessian: V,
    right_hessian: V,
    /// The hessian in the threshold's own bin. If that is 0, an earlier threshold splits alike.
    bin_hessian: V,
}

/// For each lane: the highest score of an allowed threshold so far, and the first bin that has it.
struct TopScores<V> {
    score: V,
    bin: V,
    next_bin: V,
}

impl<V: Lanes> TopScores<V> {
    #[inline(always)]
    fn new(first_bin: usize) -> Self {
        Self {
            score: V::from(f64::NEG_INFINITY),
            bin: V::from(0.0),
            next_bin: V::from(first_bin as f64),
        }
    }

    #[inline(always)]
    fn add_bin(&mut self, score: V, is_allowed: V::Mask) {
        let score = V::select(is_allowed, score, V::from(f64::NEG_INFINITY));
        self.bin = V::select(self.score.below(score), self.next_bin, self.bin);
        self.score = self.score.clamp_min(score);
        self.next_bin = self.next_bin + 1.0;
    }
}

impl Kernel for ScanTile<'_> {
    type Output = Option<Candidate>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Option<Candidate> {
        let Self { storage, groups, mut node, scratch: ScanScratch { segments, occupied_bins } } =
            self;
        if storage == Storage::ManyBins {
            let mut best = None;
            for group in groups {
                occupied_bins.search_group::<V>(&node, group, &mut best);
            }
            return best;
        }
        // Only a packed histogram of a single output can be screened.
        let screen = match (&*node.histograms, &node.request.outputs[..]) {
            ([Histogram { gradients: None, bound, .. }], [output]) => Screen::new(output, *bound),
            _ => None,
        };

        let mut best_plain = None;
        segments.clear();
        for (group_index, group) in groups.iter().enumerate() {
            if group.omits_zero_bins {
                // If nothing was added, each column has all the rows in its zero bin, and no split.
                if !node.histograms[0].plane.touches(group.lines.clone()) {
                    continue;
                }
                node.fill_zero_bins(group);
            }
            let mut lane_mask = [0.0; LANES];
            for (column, position) in group.lanes.iter().zip(HALVES_ORDER) {
                match column.as_ref().filter(|column| node.request.allows(column.id)) {
                    Some(column) if column.is_categorical || !node.request.is_exhaustive() => {
                        occupied_bins.search_lane::<V>(&node, column, &mut best_plain);
                    }
                    Some(_) => lane_mask[position] = 1.0,
                    None => {}
                }
            }
            if lane_mask != [0.0; LANES] {
                let (histogram, screen) = (&node.histograms[0], screen.as_ref());
                node.simd.run_apart(ListSegments {
                    histogram,
                    group_index,
                    group,
                    lane_mask,
                    screen,
                    segments,
                });
            }
        }

        // The most promising segment goes first, and sets a bar that few others reach.
        let mut top_merits = V::F32::new([0.0; LANES]);
        for segment in &*segments {
            top_merits = top_merits.max(V::F32::new(segment.merits));
        }
        let top_merit = top_merits.to_array().into_iter().fold(0.0, f32::max);
        if let Some(first) = segments.iter().position(|segment| segment.reaches(top_merit)) {
            segments.swap(0, first);
        }

        let mut best = None;
        let mut min_merit = match (screen, &best_plain) {
            (Some(screen), Some(best)) => screen.min_merit(best.score),
            _ => MIN_MERIT,
        };
        let mut scores = Vec::new();
        for segment in &*segments {
            if !segment.reaches(min_merit) {
                continue;
            }
            let group = &groups[segment.group];
            for first_lane in (0..LANES).step_by(V::WIDTH) {
                let sweep = Sweep { group, segment, first_lane };
                let has_improved = node.improve::<V>(&mut best, sweep, min_merit, &mut scores);
                if has_improved && let (Some(screen), Some(best)) = (screen, best) {
                    min_merit = min_merit.max(screen.min_merit(best.score));
                }
            }
        }
        Candidate::better(best_plain, best.map(|best| node.candidate(best)))
    }
}

impl NodeScan<'_> {
    #[inline(always)]
    fn fill_zero_bins(&mut self, group: &Group) {
        for (histogram, output) in self.histograms.iter_mut().zip(&self.request.outputs) {
            histogram.fill_zero_bins(group, output.total);
        }
        if let Some(counts) = &mut self.counts {
            counts.fill_zero_bins(group, self.request.all_rows());
        }
    }

    /// Stage 2: scores a sweep exactly, if any of its lanes reaches `min_merit`. Returns whether that
    /// has changed `best`.
    #[inline(always)]
    fn improve<V: Lanes>(
        &self,
        best: &mut Option<Threshold>,
        sweep: Sweep<'_>,
        min_merit: f32,
        scores: &mut Vec<LaneScores<V>>,
    ) -> bool {
        let Sweep { group, segment, first_lane } = sweep;
        let contenders = (0..V::WIDTH)
            .filter(|lane| segment.merits[HALVES_ORDER[first_lane + lane]] >= min_merit)
            .filter_map(|lane| Some((lane, group.lanes[first_lane + lane]?)));
        if contenders.clone().next().is_none() {
            return false;
        }
        let mut monotone_directions = [0.0; LANES];
        for (lane, column) in contenders.clone() {
            monotone_directions[lane] = self.split_config.monotone_directions[column.id.index()];
        }
        let direction = V::load(&monotone_directions);
        let mut top = TopScores::new(segment.bins.start);
        if let ([histogram], [output], None) =
            (&*self.histograms, &self.request.outputs[..], &self.counts)
        {
            // A single output's scores need not be stored and summed.
            let (gain, formula) = (output.gain.map(V::from), self.split_config.formula);
            sweep.run(
                histogram,
                segment.left_before,
                output.total,
                #[inline(always)]
                |_, left, right, bin_hessian: V| {
                    let score = gain.split_score(formula, left, right, direction);
                    top.add_bin(score + 0.0, V::from(0.0).below(bin_hessian));
                },
            );
        } else {
            self.score_thresholds(sweep, direction, scores);
            self.keep_allowed(scores, &mut top);
        }
        let (top_scores, top_bins) = (top.score.to_array(), top.bin.to_array());

        let mut has_improved = false;
        for (lane, column) in contenders.filter(|&(lane, _)| top_scores[lane] > f64::NEG_INFINITY) {
            let (score, bin) = (top_scores[lane], top_bins[lane] as usize);
            let threshold = Threshold { score, column, bin, missing: segment.missing };
            if best.is_none_or(|best| threshold.beats(best)) {
                *best = Some(threshold);
                has_improved = true;
            }
        }
        has_improved
    }

    /// Fills `scores` with one item for each bin of the sweep.
    #[inline(always)]
    fn score_thresholds<V: Lanes>(
        &self,
        sweep: Sweep<'_>,
        direction: V,
        scores: &mut Vec<LaneScores<V>>,
    ) {
        let zero = V::from(0.0);
        let none =
            LaneScores { score: zero, left_hessian: zero, right_hessian: zero, bin_hessian: zero };
        scores.clear();
        scores.resize(sweep.segment.bins.len(), none);
        for (histogram, output) in self.histograms.iter().zip(&self.request.outputs) {
            let (gain, formula) = (output.gain.map(V::from), self.split_config.formula);
            sweep.run(
                histogram,
                sweep.segment.left_before,
                output.total,
                #[inline(always)]
                |index,
                 left @ (_, left_hessian): (V, V),
                 right @ (_, right_hessian),
                 bin_hessian| {
                    let sum = &mut scores[index];
                    let score = gain.split_score(formula, left, right, direction);
                    *sum = LaneScores {
                        score: sum.score + score * output.score_factor,
                        left_hessian: sum.left_hessian + left_hessian * output.hessian_factor,
                        right_hessian: sum.right_hessian + right_hessian * output.hessian_factor,
                        bin_hessian,
                    };
                },
            );
        }
        if let Some(counts) = &self.counts {
            let min_rows = V::from(self.split_config.min_rows as f64);
            sweep.run(
                counts,
                None,
                self.request.all_rows(),
                #[inline(always)]
                |index, (_, left_rows): (V, V), (_, right_rows), _| {
                    let sum = &mut scores[index];
                    let has_rows = min_rows.at_most(left_rows) & min_rows.at_most(right_rows);
                    sum.score = V::select(has_rows, sum.score, V::from(f64::NEG_INFINITY));
                },
            );
        }
    }

    /// Adds the `scores` to `top`, where the thresholds are allowed.
    #[inline(always)]
    fn keep_allowed<V: Lanes>(&self, scores: &[LaneScores<V>], top: &mut TopScores<V>) {
        // With a single output, the score has applied the minimum hessian already.
        let has_several_outputs = self.histograms.len() > 1;
        let min_hessian =
            V::from(if has_several_outputs { self.split_config.min_mean_hessian } else { 0.0 });
        for &LaneScores { score, left_hessian, right_hessian, bin_hessian } in scores {
            let is_allowed = V::from(0.0).below(bin_hessian)
                & min_hessian.at_most(left_hessian)
                & min_hessian.at_most(right_hessian);
            top.add_bin(score, is_allowed);
        }
    }

    /// Describes the winner for the trainer, with each output's sums on the left.
    fn candidate(&self, Threshold { score, column, bin, missing }: Threshold) -> Candidate {
        let left = self.histograms.iter().map(|histogram| {
            let values = if histogram.is_packed() {
                let cells = &histogram.plane.cells()[column.cell(0u8)..=column.cell(bin)];
                unpack(cells.iter().step_by(LANES).sum())
            } else {
                let cells = (0..=bin).map(|bin| histogram.cell(column.cell(bin)));
                cells.fold(GradientPair::default(), |sum, cell| sum + cell)
            };
            match missing {
                Side::Left => values + missing_cell(histogram, &column),
                Side::Right => values,
            }
        });
        let has_missing = missing_cell(&self.histograms[0], &column).hessian > 0;
        let rule = Rule {
            column: column.id,
            test: BinTest::AtMost(bin as Bin),
            missing: has_missing.then_some(missing),
        };
        Candidate { score, rule, left: left.collect() }
    }
}
