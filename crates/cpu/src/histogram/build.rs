//! Builds a node's histogram for one tile from the node's rows.
//!
//! Batches of rows are added to a packed plane. Before that could overflow, it is flushed into a wide
//! histogram. So even a node with millions of rows pays for one addition in each cell update, not two.

use boskage_math::{Simd, prefetch};
use boskage_train::backend::{NodeId, Root};

use super::batch::{BATCH_ROWS, Batch, BlockRows, RowData};
use super::passes::{self, NextBatch, Pass};
use super::{Half, Histogram, Plane, PlanePool, SumBound};
use crate::bin_matrix::{BinMatrix, Field, FieldSource, Group, Tile, TileBins};
use crate::block_state::BlockState;
use crate::gradients::Gradients;
use crate::packed::unpack;

/// What the histograms of each growing tree are built from.
#[derive(Default)]
pub(crate) struct TreePlans {
    plans: Vec<TreePlan>,
    /// By [`NodeId`], an index into `plans`.
    tree_of_node: Vec<usize>,
}

struct TreePlan {
    first_output: usize,
    /// By tile. `None` if column sampling has left the tree none of the tile's columns.
    passes: Vec<Option<Vec<Pass>>>,
}

impl TreePlans {
    pub(crate) fn new(bin_matrix: &BinMatrix, roots: &[Root]) -> Self {
        let plans = roots.iter().map(|root| TreePlan::new(bin_matrix, root)).collect();
        Self { plans, tree_of_node: (0..roots.len()).collect() }
    }

    /// Records that the next two node numbers are the children of `parent`.
    pub(crate) fn add_children(&mut self, parent: NodeId) {
        self.tree_of_node.extend([self.tree_of_node[parent.0]; 2]);
    }

    /// Whether the node's tree may split on any of a tile's columns.
    pub(crate) fn uses_tile(&self, node: NodeId, tile: usize) -> bool {
        self.of_node(node).passes[tile].is_some()
    }

    fn of_node(&self, node: NodeId) -> &TreePlan {
        &self.plans[self.tree_of_node[node.0]]
    }
}

impl TreePlan {
    fn new(bin_matrix: &BinMatrix, root: &Root) -> Self {
        let allows = |id| root.columns.as_ref().is_none_or(|allowed| allowed.contains(id));
        let is_wanted = |field: &Field| match field.source {
            FieldSource::Bundle(index) => {
                bin_matrix.columns.bundles[index].columns.iter().any(|column| allows(column.id))
            }
            FieldSource::Wide(index) => allows(bin_matrix.columns.wide[index].id),
            FieldSource::Uncopied(id) => allows(id),
        };
        let passes_of = |tile: &Tile| {
            let is_used =
                tile.groups.iter().flat_map(Group::columns).any(|column| allows(column.id));
            is_used.then(|| passes::plan(tile, is_wanted))
        };
        Self { first_output: root.output, passes: bin_matrix.tiles.iter().map(passes_of).collect() }
    }
}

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
    batches: [Batch; 2],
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
    /// The histogram of the node's selected rows in the given `blocks`.
    #[inline(always)]
    pub(crate) fn build(
        &self,
        node: NodeId,
        tile_index: usize,
        quantity: Quantity,
        blocks: impl Iterator<Item = usize>,
        pool: &PlanePool,
        scratch: &mut BuildScratch,
    ) -> Histogram {
        let BuildScratch { batches: [batch, next], halves } = scratch;
        let plan = self.plans.of_node(node);
        let tile = &self.bin_matrix.tiles[tile_index];
        let gradients = self.gradients.of_output(match quantity {
            Quantity::Gradients(output) => plan.first_output + output,
            Quantity::Counts => plan.first_output,
        });
        let has_wide_values = quantity != Quantity::Counts && !gradients.wide_hessians.is_empty();
        let adder = BatchAdder {
            builder: self,
            tile,
            bins: &self.bin_matrix.tile_bins[tile_index],
            passes: plan.passes[tile_index].as_deref().unwrap_or_default(),
            marks_touches: pool.tracks_touches,
        };
        let values = &gradients.values[..self.bin_matrix.blocks.rows];
        let data = match adder.bins {
            TileBins::Dense(words) => RowData { words, row_words: tile.row_words(), values },
            _ => RowData { words: &[], row_words: 0, values },
        };
        let mut later_blocks = blocks.map(|block| BlockRows {
            first_row: block * self.bin_matrix.blocks.block_rows,
            rows: self.blocks[block].partition.selected(node),
        });
        let mut current_block = BlockRows::default();

        let mut packed = pool.take_zeroed();
        let mut packed_bound = SumBound::default();
        let mut flushed: Option<Histogram> = None;
        next.take_rows(&mut current_block, &mut later_blocks, data);
        while !next.rows().is_empty() {
            // Finish copying the next batch, make it the current one, and start on the one after.
            next.copy(&data, BATCH_ROWS);
            std::mem::swap(batch, next);
            next.take_rows(&mut current_block, &mut later_blocks, data);
            let next = &mut NextBatch { batch: next, data };
            let values = match quantity {
                Quantity::Gradients(_) => batch.values(),
                Quantity::Counts => &[1; BATCH_ROWS][..batch.rows().len()],
            };

            let bound =
                if has_wide_values { SumBound::UNKNOWN } else { SumBound::of_batch(values) };
            if !bound.fits_packed() {
                // This batch would overflow even an empty plane, so it is added in two halves.
                halves.iter_mut().for_each(Vec::clear);
                let [gradient_half, hessian_half] = &mut *halves;
                if has_wide_values {
                    gradient_half.extend(values);
                    let rows = batch.rows().iter();
                    hessian_half.extend(rows.map(|&row| gradients.wide_hessians[row as usize]));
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
                    adder.add(batch, values, plane, next);
                }
                flushed.bound = flushed.bound + bound;
                continue;
            }
            if !(packed_bound + bound).fits_packed() {
                let full = std::mem::replace(&mut packed, pool.take_zeroed());
                flushed = Some(Histogram::packed(full, packed_bound).plus(flushed, pool));
                packed_bound = SumBound::default();
            }
            adder.add(batch, values, &mut packed, next);
            packed_bound = packed_bound + bound;
        }
        let mut histogram = Histogram::packed(packed, packed_bound).plus(flushed, pool);
        histogram.unbundle(&tile.unbundling);
        histogram
    }
}

/// Adds batches of rows to planes of one tile, however the tile is stored.
struct BatchAdder<'a> {
    builder: &'a HistogramBuilder<'a>,
    tile: &'a Tile,
    bins: &'a TileBins,
    passes: &'a [Pass],
    marks_touches: bool,
}

impl BatchAdder<'_> {
    #[inline(never)]
    fn add(&self, batch: &Batch, values: &[i64], plane: &mut Plane, next: &mut NextBatch<'_>) {
        let (bin_matrix, marks_touches) = (self.builder.bin_matrix, self.marks_touches);
        match (self.bins, self.tile.fields[0].source) {
            (TileBins::Dense(_), _) => {
                let (simd, storage) = (self.builder.simd, self.tile.storage);
                passes::run(self.passes, simd, storage, batch, values, &mut plane.lines, next);
            }
            (TileBins::Sparse(by_block), _) => {
                const STRIP_ROWS: usize = 64;
                let block_rows = bin_matrix.blocks.block_rows as u32;
                for (rows, values) in batch.rows().chunks(STRIP_ROWS).zip(values.chunks(STRIP_ROWS))
                {
                    // A strip's lists are looked up first, so that all their loads are in flight at once.
                    let mut cell_lists = [&[][..]; STRIP_ROWS];
                    for (cells, &row) in cell_lists.iter_mut().zip(rows) {
                        *cells =
                            by_block[(row / block_rows) as usize].get((row % block_rows) as usize);
                        prefetch(cells.as_ptr().addr());
                    }
                    for (cells, &value) in cell_lists.iter().zip(values) {
                        for &cell in *cells {
                            plane.add_to_cell(cell as usize, value, marks_touches);
                        }
                    }
                }
            }
            (TileBins::ManyBins, FieldSource::Wide(index)) => {
                let bins = &bin_matrix.columns.wide[index].bins;
                for (&row, &value) in batch.rows().iter().zip(values) {
                    plane.add_to_cell(bins[row as usize].into(), value, marks_touches);
                }
            }
            (TileBins::ManyBins, _) => {
                unreachable!("a column with many bins always has a wide copy")
            }
        }
    }
}
