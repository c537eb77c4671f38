//! Searches the columns that the vectorised scan does not take, from a list of their occupied bins.

use boskage_math::Lanes;
use boskage_runtime::chunk_ranges;
use boskage_train::binning::Bin;
use boskage_train::fixed_point::GradientPair;
use boskage_train::split::Candidate;
use boskage_train::split::column_search::{BinStats, ColumnSearch};

use super::categories::CategorySearch;
use super::scan::NodeScan;
use crate::bin_matrix::{Group, LANES, LaneColumn};
use crate::packed::HESSIAN_MASK;

/// One thread's buffers.
#[derive(Default)]
pub(super) struct OccupiedBins {
    /// A bit for each bin of a column.
    is_occupied: Vec<u64>,
    bins: Vec<Bin>,
    cells: Vec<BinStats<[GradientPair; 1]>>,
    categories: CategorySearch,
}

/// The bits that hold the hessian in a cell of the node's first plane. Each row has a hessian of at
/// least 1, so a cell is occupied if any of them is set.
fn hessian_mask(node: &NodeScan<'_>) -> i64 {
    if node.histograms[0].is_packed() { HESSIAN_MASK } else { !0 }
}

impl OccupiedBins {
    /// Replaces `best` if a column in one lane of a group has a better split.
    #[inline(always)]
    pub(super) fn search_lane<V: Lanes>(
        &mut self,
        node: &NodeScan<'_>,
        column: &LaneColumn,
        best: &mut Option<Candidate>,
    ) {
        let (cells, mask) = (node.histograms[0].plane.cells(), hessian_mask(node));
        let all_bins = chunk_ranges(0..column.bins as usize, 64);
        let add_bit =
            |word: u64, bin: usize| 2 * word + u64::from(cells[column.cell(bin)] & mask != 0);
        self.is_occupied.clear();
        self.is_occupied.extend(all_bins.map(|bins| bins.rev().fold(0, add_bit)));
        self.search::<V>(node, column, |bin| column.cell(bin), best);
    }

    /// The same for a column that has a group to itself, and fills its lines in order.
    #[inline(always)]
    pub(super) fn search_group<V: Lanes>(
        &mut self,
        node: &NodeScan<'_>,
        group: &Group,
        best: &mut Option<Candidate>,
    ) {
        let Some(column) = group.columns().find(|column| node.request.allows(column.id)) else {
            return;
        };
        let (plane, mask) = (&node.histograms[0].plane, hessian_mask(node));
        self.is_occupied.clear();
        self.is_occupied.resize((column.bins as usize).div_ceil(64), 0);
        let by_line: &mut [u8] = bytemuck::cast_slice_mut(&mut self.is_occupied);
        plane.for_each_touched(
            group.lines.clone(),
            #[inline(always)]
            |index, line| {
                by_line[index] = V::lanes_with_any_of(line.0, mask);
            },
        );
        self.is_occupied.iter_mut().for_each(|word| *word = u64::from_le(*word));
        let first_cell = group.lines.start * LANES;
        self.search::<V>(node, column, |bin| first_cell + usize::from(bin), best);
    }

    /// Searches the bins that `is_occupied` marks.
    #[inline(always)]
    fn search<V: Lanes>(
        &mut self,
        node: &NodeScan<'_>,
        column: &LaneColumn,
        cell_of: impl Fn(Bin) -> usize,
        best: &mut Option<Candidate>,
    ) {
        self.bins.resize(self.bins.len().max(64 * self.is_occupied.len() + LANES), 0);
        let (bins, mut count) = (&mut self.bins[..], 0);
        for (index, &word) in self.is_occupied.iter().enumerate().filter(|&(_, &word)| word != 0) {
            for byte in 0..8 {
                let (first, mask) = ((64 * index + 8 * byte) as Bin, (word >> (8 * byte)) as u8);
                let lanes = V::compress([0, 1, 2, 3, 4, 5, 6, 7], mask);
                let out: &mut [Bin; LANES] = bins[count..].first_chunk_mut().expect("it has room");
                *out = std::array::from_fn(|lane| first | lanes[lane]);
                count += mask.count_ones() as usize;
            }
        }

        let NodeScan { request, split_config, binning, .. } = *node;
        let search = ColumnSearch {
            id: column.id,
            column: binning.column(column.id),
            request,
            split_config,
        };
        let bins = &self.bins[..count];
        let rows_in =
            |bin| node.counts.as_ref().map_or(0, |counts| counts.cell(cell_of(bin)).hessian as u64);

        let penalty = request.penalties.get(column.id.index());
        let mut candidate = match (&*node.histograms, search.one_vs_rest_gain()) {
            ([histogram], Some(gain)) if node.counts.is_none() => {
                self.categories.load(histogram, bins.iter().map(|&bin| cell_of(bin)));
                let rival = best.as_ref().filter(|_| penalty.is_none());
                let min_score = rival.map_or(f64::NEG_INFINITY, |best| best.score);
                self.categories.best::<V>(&search, gain, bins, min_score)
            }
            ([histogram], _) => {
                let cell = |&bin: &Bin| BinStats {
                    bin,
                    sums: [histogram.cell(cell_of(bin))],
                    rows: rows_in(bin),
                };
                self.cells.clear();
                self.cells.extend(bins.iter().map(cell));
                search.best(&self.cells)
            }
            (histograms, _) => {
                let cell = |&bin: &Bin| {
                    let sums = histograms.iter().map(|histogram| histogram.cell(cell_of(bin)));
                    BinStats { bin, sums: Vec::from_iter(sums), rows: rows_in(bin) }
                };
                search.best(&Vec::from_iter(bins.iter().map(cell)))
            }
        };
        if let Some((candidate, penalty)) = candidate.as_mut().zip(penalty) {
            candidate.score = penalty.apply(candidate.score);
        }
        if candidate.is_some() {
            *best = Candidate::better(best.take(), candidate);
        }
    }
}
