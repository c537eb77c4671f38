//! Searches the columns that the vectorised scan does not take, by listing their occupied bins for
//! the trainer's plain [`ColumnSearch`].

use std::cmp::Reverse;

use boskage_math::Lanes;
use boskage_train::binning::Bin;
use boskage_train::fixed_point::GradientPair;
use boskage_train::split::Candidate;
use boskage_train::split::column_search::{BinStats, ColumnSearch};
use boskage_train::split::gain::GainParams;

use super::scan::NodeScan;
use crate::bin_matrix::{LANES, LaneColumn};
use crate::packed::HESSIAN_MASK;

/// One thread's buffers.
#[derive(Default)]
pub(super) struct OccupiedBins {
    bins: Vec<Bin>,
    /// The sums in those bins, for vectorised scoring.
    gradients: Vec<f64>,
    hessians: Vec<f64>,
    cells: Vec<BinStats<[GradientPair; 1]>>,
}

/// The bits that hold the hessian in a cell of the node's first plane. Each row has a hessian of at
/// least 1, so a cell is occupied if any of them is set.
fn hessian_mask(node: &NodeScan<'_>) -> i64 {
    if node.histograms[0].is_packed() { HESSIAN_MASK } else { !0 }
}

impl OccupiedBins {
    /// The best split of a column in one lane of a group.
    #[inline(always)]
    pub(super) fn search_lane<V: Lanes>(
        &mut self,
        node: &NodeScan<'_>,
        column: &LaneColumn,
    ) -> Option<Candidate> {
        let (cells, mask) = (node.histograms[0].plane.cells(), hessian_mask(node));
        self.bins.resize(self.bins.len().max(column.bins as usize), 0);
        // A branch on each bin would be mispredicted, so each is written first and then kept or not.
        let mut count = 0;
        for bin in 0..column.bins as usize {
            self.bins[count] = bin as Bin;
            count += usize::from(cells[column.cell(bin)] & mask != 0);
        }
        self.search::<V>(node, column, count, |bin| column.cell(bin))
    }

    /// The best split of a column that is a tile by itself.
    #[inline(always)]
    pub(super) fn search_whole_tile<V: Lanes>(
        &mut self,
        node: &NodeScan<'_>,
        column: &LaneColumn,
    ) -> Option<Candidate> {
        if !node.request.allows(column.id) {
            return None;
        }
        let (plane, mask) = (&node.histograms[0].plane, hessian_mask(node));
        self.bins.resize(self.bins.len().max(column.bins as usize + LANES), 0);
        let mut count = 0;
        for run in plane.touched_runs() {
            let first_bins = (run.start * LANES..).step_by(LANES);
            for (line, first_bin) in plane.lines[run].iter().zip(first_bins) {
                let is_occupied = |lane: usize| u8::from(line.0[lane] & mask != 0);
                let occupied = (0..LANES).fold(0, |bits, lane| bits | is_occupied(lane) << lane);
                let bins =
                    V::compress(std::array::from_fn(|lane| (first_bin + lane) as Bin), occupied);
                self.bins[count..count + LANES].copy_from_slice(&bins);
                count += occupied.count_ones() as usize;
            }
        }
        self.search::<V>(node, column, count, usize::from)
    }

    /// Searches the first `count` of `self.bins`.
    #[inline(always)]
    fn search<V: Lanes>(
        &mut self,
        node: &NodeScan<'_>,
        column: &LaneColumn,
        count: usize,
        cell_of: impl Fn(Bin) -> usize,
    ) -> Option<Candidate> {
        let NodeScan { request, split_config, binning, .. } = *node;
        let search = ColumnSearch {
            id: column.id,
            column: binning.column(column.id),
            request,
            split_config,
        };
        let bins = self.bins[..count].iter().copied();
        let rows_in =
            |bin| node.counts.as_ref().map_or(0, |counts| counts.cell(cell_of(bin)).hessian as u64);

        let [histogram] = &*node.histograms else {
            let cell = |bin| {
                let sums = node.histograms.iter().map(|histogram| histogram.cell(cell_of(bin)));
                BinStats { bin, sums: Vec::from_iter(sums), rows: rows_in(bin) }
            };
            return search.best(&Vec::from_iter(bins.map(cell)));
        };
        let pair_in = |bin| histogram.cell(cell_of(bin));
        let cell = |bin| BinStats { bin, sums: [pair_in(bin)], rows: rows_in(bin) };
        self.cells.clear();
        match search.one_vs_rest_gain() {
            Some(gain) if node.counts.is_none() && histogram.is_packed() => {
                // A category that is too light to be sorted by its ratio can only win alone, against
                // the rest. So of those the plain search needs only the best, which vectors find.
                self.gradients.clear();
                self.gradients.extend(bins.clone().map(|bin| pair_in(bin).gradient as f64));
                self.hessians.clear();
                self.hessians.extend(bins.clone().map(|bin| pair_in(bin).hessian as f64));
                let best_alone = best_one_vs_rest::<V>(&self.gradients, &self.hessians, gain, node);
                let min_hessian = request.outputs[0].categories.min_hessian;
                let matters = |&(index, bin): &(usize, Bin)| {
                    self.hessians[index] >= min_hessian
                        || index == best_alone
                        || bin == column.missing_bin
                };
                self.cells.extend(bins.enumerate().filter(matters).map(|(_, bin)| cell(bin)));
            }
            _ => self.cells.extend(bins.map(cell)),
        }
        search.best(&self.cells)
    }
}

/// The index of the first category with the best score against all the rest.
#[inline(always)]
fn best_one_vs_rest<V: Lanes>(
    gradients: &[f64],
    hessians: &[f64],
    gain: GainParams,
    node: &NodeScan<'_>,
) -> usize {
    let gain = gain.map(V::from);
    let (total_gradient, total_hessian) = node.request.outputs[0].total.to_real();
    // Each lane keeps its best score, and where the vector that held it starts.
    let (mut best_scores, mut best_starts) = (V::from(f64::NEG_INFINITY), V::from(0.0));
    for start in (0..gradients.len()).step_by(V::WIDTH) {
        let left = (V::load_padded(&gradients[start..]), V::load_padded(&hessians[start..]));
        let right = (V::from(total_gradient) - left.0, V::from(total_hessian) - left.1);
        let score = gain.split_score(node.split_config.formula, left, right, V::from(0.0));
        let is_better = best_scores.below(score);
        best_scores = V::select(is_better, score, best_scores);
        best_starts = V::select(is_better, V::from(start as f64), best_starts);
    }
    let (scores, starts) = (best_scores.to_array(), best_starts.to_array());
    let by_lane = (0..V::WIDTH).map(|lane| (scores[lane], Reverse(starts[lane] as usize + lane)));
    let best = by_lane.reduce(|best, other| if other > best { other } else { best });
    best.map_or(0, |(_, Reverse(index))| index)
}
