//! Builds a node's histogram for one tile from the node's rows.
//!
//! Batches of rows are added to a packed plane. Before that could overflow, it is flushed into a wide
//! histogram. So even a node with millions of rows pays for one addition in each cell update, not two.

use boskage_math::{Simd, prefetch, prefetch_all, scatter_each};
use boskage_train::backend::NodeId;

use super::batch::{BATCH_ROWS, Batch, BlockRows, Prefetcher, RowData, RowList};
use super::plans::TilePlan;
use super::small_node::RankScratch;
use super::{Half, Histogram, Plane, PlanePool, SumBound, TreePlans, passes};
use crate::bin_matrix::{BinMatrix, FieldSource, FilledTile, LANES, TileBins};
use crate::block_state::BlockState;
use crate::gradients::Gradients;
use crate::packed::unpack;

/// What a histogram sums.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quantity {
    /// The gradients and hessians of one output, counted from the first of the node's tree.
    Gradients(usize),
    /// A hessian of 1 for each row.
    Counts,
}

/// One thread's buffers.
#[derive(Default)]
pub(crate) struct BuildScratch {
    pub(super) batch: Box<Batch>,
    /// The rows of this batch and of the next.
    pub(super) lists: [RowList; 2],
    pub(super) ranks: RankScratch,
    /// The gradients and the hessians of a batch that is too large to add packed.
    halves: [Vec<i64>; 2],
}

/// All that building reads.
pub(crate) struct HistogramBuilder<'a> {
    pub bin_matrix: &'a BinMatrix,
    pub blocks: &'a [BlockState],
    pub gradients: &'a Gradients,
    pub plans: &'a TreePlans,
    pub simd: Simd,
}

impl HistogramBuilder<'_> {
    /// One of the tiles of the node's tree, unless that may split on none of its columns.
    pub(crate) fn tile(&self, node: NodeId, index: usize) -> Option<&FilledTile> {
        self.plans.tile(self.bin_matrix, node, index)
    }

    #[inline(always)]
    pub(super) fn block_rows(&self, node: NodeId, block: usize) -> BlockRows<'_> {
        let first_row = block * self.bin_matrix.blocks.block_rows;
        BlockRows { first_row, rows: self.blocks[block].partition.selected(node) }
    }

    /// The histogram of the node's selected rows in the given `blocks`.
    #[inline(always)]
    pub(crate) fn build(
        &self,
        node: NodeId,
        tile_index: usize,
        quantity: Quantity,
        blocks: impl Iterator<Item = usize>,
        pool: PlanePool<'_>,
        scratch: &mut BuildScratch,
    ) -> Histogram {
        let BuildScratch { batch, lists: [list, next_list], halves, .. } = scratch;
        let plan = self.plans.of_node(node);
        let (tile, tile_plan) = (self.tile(node, tile_index).zip(plan.tiles[tile_index].as_ref()))
            .expect("only the tiles that a tree uses are built");
        let gradients = self.gradients.of_output(match quantity {
            Quantity::Gradients(output) => plan.first_output + output,
            Quantity::Counts => plan.first_output,
        });
        let has_wide_values = quantity != Quantity::Counts && !gradients.wide_hessians.is_empty();
        let adder =
            BatchAdder { builder: self, tile, plan: tile_plan, marks_touches: pool.tracks_touches };
        let values = &gradients.values[..self.bin_matrix.blocks.rows];
        let data = match &tile.bins {
            TileBins::Dense(words) => RowData { words, row_words: tile.layout.row_words(), values },
            _ => RowData { words: &[], row_words: 0, values },
        };
        let fits_in_cache = data.fits_in_cache();
        let mut later_blocks = blocks.map(|block| {
            // The next block is likely to be taken next, and the start of its list is not in cache.
            if let Some(next) = self.blocks.get(block + 1) {
                let rows = next.partition.selected(node);
                prefetch_all(&rows[..rows.len().min(BATCH_ROWS / 4)]);
            }
            self.block_rows(node, block)
        });
        let mut current_block = BlockRows::default();

        let mut packed = pool.take_zeroed();
        let mut packed_bound = SumBound::default();
        let mut flushed: Option<Histogram> = None;
        let mut is_in_cache = fits_in_cache;
        next_list.take(&mut current_block, &mut later_blocks);
        while !next_list.rows().is_empty() {
            std::mem::swap(list, next_list);
            batch.gather(list, data, is_in_cache);
            next_list.take(&mut current_block, &mut later_blocks);
            let rows = list.rows();
            let next = if fits_in_cache { &[] } else { next_list.rows() };
            let next = &mut Prefetcher { rows: next, data };
            // Only a dense tile's passes prefetch.
            is_in_cache = fits_in_cache || data.row_words > 0;
            let values = match quantity {
                Quantity::Gradients(_) => batch.values(),
                Quantity::Counts => &[1; BATCH_ROWS][..rows.len()],
            };

            let bound =
                if has_wide_values { SumBound::UNKNOWN } else { SumBound::of_batch(values) };
            if !bound.fits_packed() {
                // This batch would overflow even an empty plane, so it is added in two halves.
                halves.iter_mut().for_each(Vec::clear);
                let [gradient_half, hessian_half] = &mut *halves;
                if has_wide_values {
                    gradient_half.extend(values);
                    hessian_half
                        .extend(rows.iter().map(|&row| gradients.wide_hessians[row as usize]));
                } else {
                    gradient_half.extend(values.iter().map(|&value| unpack(value).gradient));
                    hessian_half.extend(values.iter().map(|&value| unpack(value).hessian));
                }
                let flushed = flushed.get_or_insert_with(|| {
                    Histogram::packed(pool.take_zeroed(), SumBound::default())
                });
                for (half, plane) in flushed.widen(pool) {
                    let values = match half {
                        Half::Gradients => &*gradient_half,
                        Half::Hessians => &*hessian_half,
                    };
                    adder.add(rows, batch, values, plane, next);
                }
                flushed.bound = flushed.bound + bound;
                continue;
            }
            if !(packed_bound + bound).fits_packed() {
                let full = std::mem::replace(&mut packed, pool.take_zeroed());
                flushed = Some(Histogram::packed(full, packed_bound).plus(flushed, pool));
                packed_bound = SumBound::default();
            }
            adder.add(rows, batch, values, &mut packed, next);
            packed_bound = packed_bound + bound;
        }
        let mut histogram = Histogram::packed(packed, packed_bound).plus(flushed, pool);
        histogram.unbundle(&tile.layout.unbundling);
        histogram
    }
}

/// Adds batches of rows to planes of one tile, however the tile is stored.
struct BatchAdder<'a> {
    builder: &'a HistogramBuilder<'a>,
    tile: &'a FilledTile,
    plan: &'a TilePlan,
    marks_touches: bool,
}

impl BatchAdder<'_> {
    /// Adds the `values` of the `rows`, whose words are in `batch`.
    #[inline(never)]
    fn add(
        &self,
        rows: &[u32],
        batch: &Batch,
        values: &[i64],
        plane: &mut Plane,
        next: &mut Prefetcher<'_>,
    ) {
        let (bin_matrix, marks_touches) = (self.builder.bin_matrix, self.marks_touches);
        match &self.tile.bins {
            TileBins::Dense(_) => {
                let (simd, storage) = (self.builder.simd, self.tile.layout.storage);
                let lines = &mut plane.lines;
                passes::run(&self.plan.passes, simd, storage, batch, values, lines, next);
            }
            TileBins::Sparse(by_block) => {
                const STRIP_ROWS: usize = 64;
                let block_rows = bin_matrix.blocks.block_rows as u32;
                for (rows, values) in rows.chunks(STRIP_ROWS).zip(values.chunks(STRIP_ROWS)) {
                    // A strip's lists are looked up first, so that all their loads are in flight at once.
                    let mut cell_lists = [&[][..]; STRIP_ROWS];
                    for (cells, &row) in cell_lists.iter_mut().zip(rows) {
                        *cells =
                            by_block[(row / block_rows) as usize].get((row % block_rows) as usize);
                        prefetch(cells.as_ptr().addr());
                    }
                    for (cells, &value) in cell_lists.iter().zip(values) {
                        scatter_each(cells, |cell| {
                            plane.add_to_cell(cell as usize, value, marks_touches)
                        });
                    }
                }
            }
            TileBins::ManyBins => {
                let mut bins = [0; BATCH_ROWS];
                for field in &self.plan.fields {
                    let FieldSource::Wide(index) = field.source else {
                        unreachable!("a column with many bins always has a wide copy")
                    };
                    let column = &bin_matrix.columns.wide[index];
                    let first_line = field.first_cell / LANES;
                    let lines = first_line..first_line + column.bin_count.div_ceil(LANES);
                    let column_bins = &column.bins[..];
                    bins.iter_mut()
                        .zip(rows)
                        .for_each(|(bin, &row)| *bin = column_bins[row as usize]);
                    plane.add_to_column(lines, &bins[..rows.len()], values);
                }
            }
        }
    }
}
