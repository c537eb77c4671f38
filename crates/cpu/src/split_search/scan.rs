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
//! Categorical columns and extremely randomised trees go to the trainer's plain search instead. That
//! search also defines the right answer here, down to the order of ties.

use std::cmp::Reverse;
use std::ops::Range;

use boskage_math::{F32Lanes, HALVES_ORDER, I64Lanes, Kernel, Lanes};
use boskage_model::Side;
use boskage_train::binning::{Bin, Binning};
use boskage_train::fixed_point::GradientPair;
use boskage_train::split::{BinTest, Candidate, Rule, SplitConfig, SplitRequest};

use super::occupied_bins::OccupiedBins;
use super::screen::{MIN_MERIT, Screen};
use crate::bin_matrix::{Group, LANES, LaneColumn, Storage, Tile};
use crate::histogram::{Histogram, Line, Plane};
use crate::packed::{pack, unpack};

const MAX_SEGMENTS_PER_GROUP: usize = 16;
const MIN_SEGMENT_BINS: usize = 16;

/// One node's histograms for one tile, and what is asked of them.
pub(super) struct NodeScan<'a> {
    /// One for each output of the tree. The same cells are occupied in all of them.
    pub histograms: &'a mut [Histogram],
    /// Row counts as hessians, if the search must honour `min_child_samples`.
    pub counts: Option<&'a mut Histogram>,
    pub request: &'a SplitRequest,
    pub split_config: &'a SplitConfig,
    pub binning: &'a Binning,
}

pub(super) struct ScanTile<'a> {
    pub tile: &'a Tile,
    pub node: NodeScan<'a>,
    pub scratch: &'a mut ScanScratch,
}

/// One thread's buffers.
#[derive(Default)]
pub(super) struct ScanScratch {
    segments: Vec<Segment>,
    occupied_bins: OccupiedBins,
}

/// A range of thresholds in all of a group's columns, with the missing values on one side.
struct Segment {
    group: usize,
    bins: Range<usize>,
    missing: Side,
    /// The packed sums that go left before the first bin, if screening has computed them.
    left_before: Option<Line>,
    /// The [`Screen`]'s bound for each lane, in [`HALVES_ORDER`]. It is 0 in a lane that must not be
    /// scanned, and 1 in the others if there is no screen.
    merits: [f32; LANES],
}

impl Segment {
    #[inline(always)]
    fn reaches(&self, min_merit: f32) -> bool {
        // Unlike `any`, this has no early exit, and so it vectorises.
        self.merits.iter().fold(false, |any, &merit| any | (merit >= min_merit))
    }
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

impl Kernel for ScanTile<'_> {
    type Output = Option<Candidate>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Option<Candidate> {
        let Self { tile, mut node, scratch: ScanScratch { segments, occupied_bins } } = self;
        if tile.storage == Storage::ManyBins {
            return occupied_bins.search_whole_tile::<V>(&node, tile.groups[0].lanes[0].as_ref()?);
        }
        // Only a packed histogram of a single output can be screened.
        let screen = match (&*node.histograms, &node.request.outputs[..]) {
            ([Histogram { gradients: None, bound, .. }], [output]) => Screen::new(output, *bound),
            _ => None,
        };

        let mut best_plain = None;
        segments.clear();
        for (group_index, group) in tile.groups.iter().enumerate() {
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
                    Some(column)
                        if column.is_categorical || node.request.extra_trees_key.is_some() =>
                    {
                        let candidate = occupied_bins.search_lane::<V>(&node, column);
                        best_plain = Candidate::better(best_plain, candidate);
                    }
                    Some(_) => lane_mask[position] = 1.0,
                    None => {}
                }
            }
            if lane_mask != [0.0; LANES] {
                node.list_segments::<V>(group_index, group, lane_mask, screen.as_ref(), segments);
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
        let mut min_merit = MIN_MERIT;
        let mut scores = Vec::new();
        for segment in &*segments {
            if !segment.reaches(min_merit) {
                continue;
            }
            let group = &tile.groups[segment.group];
            for first_lane in (0..LANES).step_by(V::WIDTH) {
                let sweep = Sweep { group, segment, first_lane };
                let has_improved = node.improve::<V>(&mut best, sweep, min_merit, &mut scores);
                if has_improved && let (Some(screen), Some(best)) = (screen, best) {
                    min_merit = screen.min_merit(best.score);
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

    /// Stage 1: appends a group's segments. `lane_mask` is 1 for each lane to scan, and otherwise 0.
    #[inline(always)]
    fn list_segments<V: Lanes>(
        &self,
        group_index: usize,
        group: &Group,
        lane_mask: [f32; LANES],
        screen: Option<&Screen>,
        segments: &mut Vec<Segment>,
    ) {
        let (histogram, bin_count) = (&self.histograms[0], group.lines.len());
        let missing_cells = missing_cells(histogram, group);
        let has_missing = missing_cells.iter().any(|cell| cell.hessian > 0);
        for missing in [Side::Right, Side::Left].into_iter().take(1 + usize::from(has_missing)) {
            let Some(screen) = screen else {
                let (bins, merits) = (0..bin_count, lane_mask);
                segments.push(Segment {
                    group: group_index,
                    bins,
                    missing,
                    left_before: None,
                    merits,
                });
                continue;
            };
            let mut left = Line([0; LANES]);
            if missing == Side::Left {
                left.0 = std::array::from_fn(|lane| pack(missing_cells[lane]));
            }
            let length = bin_count.div_ceil(MAX_SEGMENTS_PER_GROUP).max(MIN_SEGMENT_BINS);
            let group_lines = &histogram.plane.lines[group.lines.clone()];
            for (index, lines) in group_lines.chunks(length).enumerate() {
                let left_before = Some(left);
                let merits = screen.top_merits::<V::F32>(lines, &mut left);
                let merits = (merits * V::F32::new(lane_mask)).to_array();
                let bins = index * length..index * length + lines.len();
                segments.push(Segment { group: group_index, bins, missing, left_before, merits });
            }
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
        self.score_thresholds(sweep, V::load(&monotone_directions), scores);
        let (top_scores, top_bins) = self.best_in_each_lane(segment.bins.start, scores);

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
                scores,
                #[inline(always)]
                |sum, left @ (_, left_hessian): (V, V), right @ (_, right_hessian), bin_hessian| {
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
                scores,
                #[inline(always)]
                |sum, (_, left_rows): (V, V), (_, right_rows), _| {
                    let has_rows = min_rows.at_most(left_rows) & min_rows.at_most(right_rows);
                    sum.score = V::select(has_rows, sum.score, V::from(f64::NEG_INFINITY));
                },
            );
        }
    }

    /// For each lane: the highest score of an allowed threshold, and the first bin that has it.
    #[inline(always)]
    fn best_in_each_lane<V: Lanes>(
        &self,
        first_bin: usize,
        scores: &[LaneScores<V>],
    ) -> ([f64; LANES], [f64; LANES]) {
        // With a single output, the score has applied the minimum hessian already.
        let has_several_outputs = self.histograms.len() > 1;
        let min_hessian =
            V::from(if has_several_outputs { self.split_config.min_mean_hessian } else { 0.0 });
        let zero = V::from(0.0);
        let mut bin = V::from(first_bin as f64);
        let (mut best_score, mut best_bin) = (V::from(f64::NEG_INFINITY), zero);
        for &LaneScores { score, left_hessian, right_hessian, bin_hessian } in scores {
            let is_allowed = zero.below(bin_hessian)
                & min_hessian.at_most(left_hessian)
                & min_hessian.at_most(right_hessian);
            let is_better = is_allowed & best_score.below(score);
            best_score = V::select(is_better, score, best_score);
            best_bin = V::select(is_better, bin, best_bin);
            bin = bin + 1.0;
        }
        (best_score.to_array(), best_bin.to_array())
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

#[inline(always)]
fn missing_cell(histogram: &Histogram, column: &LaneColumn) -> GradientPair {
    if u32::from(column.missing_bin) < column.bins {
        histogram.cell(column.cell(column.missing_bin))
    } else {
        GradientPair::default()
    }
}

#[inline(always)]
fn missing_cells(histogram: &Histogram, group: &Group) -> [GradientPair; LANES] {
    let mut cells = [GradientPair::default(); LANES];
    for (cell, column) in cells.iter_mut().zip(&group.lanes) {
        if let Some(column) = column {
            *cell = missing_cell(histogram, column);
        }
    }
    cells
}

/// One SIMD vector's pass through a segment. A vector may be narrower than a group.
#[derive(Clone, Copy)]
struct Sweep<'a> {
    group: &'a Group,
    segment: &'a Segment,
    first_lane: usize,
}

impl Sweep<'_> {
    /// Calls `visit(scores, left, right, hessian in the bin)` for each bin in turn. `left` and `right`
    /// are the children's `(gradient, hessian)` for a threshold at that bin.
    ///
    /// The sweep runs past the last value bin of a short column. That is harmless: nothing is left
    /// for the right child there, so those thresholds are not allowed.
    #[inline(always)]
    fn run<V: Lanes>(
        self,
        histogram: &Histogram,
        left_before: Option<Line>,
        total: GradientPair,
        scores: &mut [LaneScores<V>],
        mut visit: impl FnMut(&mut LaneScores<V>, (V, V), (V, V), V),
    ) {
        let Self { group, segment: Segment { bins, missing, .. }, first_lane: lane } = self;
        assert!(lane + V::WIDTH <= LANES);
        let earlier_lines = group.lines.start..group.lines.start + bins.start;
        let lines = earlier_lines.end..earlier_lines.end + bins.len();
        // One plane's sums on the left of the first bin. `part` gives what that plane holds of a pair.
        let sum_left_before = |plane: &Plane, part: fn(GradientPair) -> i64| {
            let mut sums = plane.lane_sums(earlier_lines.clone());
            if *missing == Side::Left {
                let cells = sums.iter_mut().zip(missing_cells(histogram, group));
                cells.for_each(|(sum, cell)| *sum = sum.wrapping_add(part(cell)));
            }
            sums
        };
        match &histogram.gradients {
            // Packed sums are small enough to be added exactly as `f64`.
            None => {
                let total = (V::from(total.to_real().0), V::from(total.to_real().1));
                let start =
                    left_before.unwrap_or_else(|| Line(sum_left_before(&histogram.plane, pack)));
                let mut left = V::I64::load(&start.0[lane..]).halves();
                for (line, scores) in histogram.plane.lines[lines].iter().zip(scores) {
                    let (gradient, hessian) = V::I64::load(&line.0[lane..]).halves();
                    left = (left.0 + gradient, left.1 + hessian);
                    visit(scores, left, (total.0 - left.0, total.1 - left.1), hessian);
                }
            }
            Some(gradients) => {
                let hessians = &histogram.plane;
                let total = (V::I64::from(total.gradient), V::I64::from(total.hessian));
                let mut left = (
                    V::I64::load(&sum_left_before(gradients, |cell| cell.gradient)[lane..]),
                    V::I64::load(&sum_left_before(hessians, |cell| cell.hessian)[lane..]),
                );
                let lines = gradients.lines[lines.clone()].iter().zip(&hessians.lines[lines]);
                for ((gradient_line, hessian_line), scores) in lines.zip(scores) {
                    let hessian = V::I64::load(&hessian_line.0[lane..]);
                    left = (left.0 + V::I64::load(&gradient_line.0[lane..]), left.1 + hessian);
                    let right = ((total.0 - left.0).to_real(), (total.1 - left.1).to_real());
                    visit(scores, (left.0.to_real(), left.1.to_real()), right, hessian.to_real());
                }
            }
        }
    }
}
