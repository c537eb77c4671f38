//! Builds gradient histograms: for each node, the sums of gradients and hessians in each bin.
//!
//! As in XGBoost, each block of threads sums some of a node's rows in shared memory, and then adds its
//! result to the node's histogram in global memory. `histograms.cu` explains how ours does that with
//! 32-bit atomics and no bank conflicts. Histogram subtraction is part of [`super::split_search`].

use boskage_collective::Collective;
use boskage_runtime::Result;
use boskage_train::backend::{HistogramTask, Slot};
use boskage_train::binning::BYTE_BINS;
use boskage_train::fixed_point::GradientPair;

use super::bin_matrix::{self, BinMatrix, Bins};
use super::gradients::{self, Gradients, RoundedPairs};
use super::row_partition::RowPartition;
use super::row_span::{self, BlockAllocator, RowSpan};
use crate::driver::{Buffer, Gpu, Grid, Mailbox, Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

const HISTOGRAM_THREADS: usize = 1024;
/// A 32-bit gradient and hessian for each bin of a tile's columns.
const SHARED_BYTES: usize = 2 * size_of::<i32>() * BYTE_BINS * Grid::WARP;
/// Fewer would not repay adding the block's sums to the histogram.
const MIN_ROWS_PER_BLOCK: usize = 2048;
/// The cells that one thread of [`ClearHistograms`] clears.
const CELLS_PER_CLEARING_THREAD: usize = 4;

shared_structs! {
    /// Adds a node's rows to one histogram.
    struct Build {
        span: RowSpan,
        /// Each row adds its pair times `2^shift`. If this is null, each adds a hessian of 1.
        pairs: Ptr<[i32; 2]>,
        histogram: Ptr<GradientPair>,
        shift: u32,
        /// Whether one block for each tile computes the final sums, which fit in 32 bits. It then
        /// stores them, so the histogram needs neither clearing nor atomics.
        overwrites: u32,
    }

    struct Builds { all: Ptr<Build>, count: u32, rows_per_block: u32 }

    struct ClearHistograms { histograms: Ptr<Ptr<GradientPair>>, cells: u32 }

    struct AddTiles { bins: Bins, builds: Builds }

    struct AddWideAndSparse { bins: Bins, builds: Builds }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct HistogramKernels;

impl Program for HistogramKernels {
    fn write_source(self, source: &mut Source) {
        row_span::write_header(source);
        gradients::write_header(source);
        bin_matrix::write_constants(source);
        declare_structs(source);
        source.constant("HISTOGRAM_THREADS", HISTOGRAM_THREADS);
        source.code(include_str!("histograms.cu"));
    }
}

/// Room for all the trainer's [`Slot`]s. Each holds a histogram for every output of a tree.
pub(super) struct Histograms {
    bins: Bins,
    /// The cells in one histogram.
    pub cells: usize,
    tree_width: usize,
    slots: Buffer<GradientPair>,
}

impl Histograms {
    pub(super) fn new(
        stream: &Stream,
        bin_matrix: &BinMatrix,
        tree_width: usize,
        slots: usize,
    ) -> Result<Self> {
        let cells = bin_matrix.histogram_cells;
        let slots = Buffer::new(stream.gpu(), slots * tree_width * cells)?;
        Ok(Self { bins: bin_matrix.bins, cells, tree_width, slots })
    }

    /// The first histogram in a slot.
    pub(super) fn at(&self, slot: Slot) -> Ptr<GradientPair> {
        self.slots.ptr().plus(slot.0 * self.tree_width * self.cells)
    }

    /// Puts a batch's work items in the mailbox. The caller sends it, and then launches the result.
    pub(super) fn plan(
        &self,
        gpu: &Gpu,
        mailbox: &mut Mailbox,
        partition: &RowPartition,
        gradients: &Gradients,
        tasks: &[HistogramTask],
    ) -> Result<BuildPlan> {
        let bins = self.bins;
        // Aim at one block for each multiprocessor, over all the tiles.
        let total_rows: usize =
            tasks.iter().map(|task| partition.selected(task.built.node).len).sum();
        let blocks_per_tile = gpu.multiprocessors.div_ceil(bins.tile_count().max(1));
        let rows_per_block =
            (self.tree_width * total_rows).div_ceil(blocks_per_tile).max(MIN_ROWS_PER_BLOCK);
        let has_wide_or_sparse = bins.wide_columns.count > 0 || !bins.sparse_cells.is_null();
        let may_overwrite = |rows: usize, output| {
            let copies = rows as u64 * partition.max_copies();
            let fits_32_bits = copies < 1 << (31 - gradients.max_bits(output).min(31));
            fits_32_bits && !has_wide_or_sparse && (1..=rows_per_block).contains(&rows)
        };

        let (mut builds, mut to_clear) = (Vec::new(), Vec::new());
        let mut blocks = BlockAllocator::new(rows_per_block);
        for task in tasks {
            let rows = partition.selected(task.built.node);
            let first_output = partition.first_output(task.built.node);
            let mut add = |histogram, RoundedPairs { lower, upper }, output| {
                let overwrites = upper.is_null() && may_overwrite(rows.len, output);
                if !overwrites {
                    to_clear.push(histogram);
                }
                let overwrites = overwrites.into();
                builds.push(Build {
                    span: blocks.span(rows),
                    pairs: lower,
                    histogram,
                    shift: 0,
                    overwrites,
                });
                if !upper.is_null() {
                    builds.push(Build {
                        span: blocks.span(rows),
                        pairs: upper,
                        histogram,
                        shift: 32,
                        overwrites,
                    });
                }
            };
            let mut histograms = self.at(task.built.slot);
            for output in first_output..first_output + self.tree_width {
                add(histograms.take(self.cells), gradients.pairs(output), output);
            }
            if let Some(slot) = task.counts {
                add(
                    self.at(slot),
                    RoundedPairs { lower: Ptr::NULL, upper: Ptr::NULL },
                    first_output,
                );
            }
        }
        Ok(BuildPlan {
            bins,
            builds: Builds {
                all: mailbox.put(&builds)?,
                count: builds.len() as u32,
                rows_per_block: rows_per_block as u32,
            },
            clear: ClearHistograms {
                histograms: mailbox.put(&to_clear)?,
                cells: self.cells as u32,
            },
            clear_count: to_clear.len(),
            grid: Grid { threads: HISTOGRAM_THREADS, ..blocks.grid() },
            has_wide_or_sparse,
        })
    }

    /// Replaces the histograms that the tasks have built with their sums over all shards.
    pub(super) fn all_reduce(
        &self,
        stream: &Stream,
        collective: &dyn Collective,
        tasks: &[HistogramTask],
    ) -> Result<()> {
        let words = 2 * self.cells;
        for task in tasks {
            stream.all_reduce_sum(
                collective,
                self.at(task.built.slot).cast(),
                self.tree_width * words,
            )?;
            if let Some(slot) = task.counts {
                stream.all_reduce_sum(collective, self.at(slot).cast(), words)?;
            }
        }
        Ok(())
    }
}

/// The launches that build a batch's histograms.
pub(super) struct BuildPlan {
    bins: Bins,
    builds: Builds,
    clear: ClearHistograms,
    clear_count: usize,
    grid: Grid,
    has_wide_or_sparse: bool,
}

impl BuildPlan {
    pub(super) fn launch(self, stream: &Stream) -> Result<()> {
        let Self { bins, builds, clear, clear_count, grid, has_wide_or_sparse } = self;
        let clearing = Grid::of_threads((clear.cells as usize).div_ceil(CELLS_PER_CLEARING_THREAD));
        stream.launch(HistogramKernels, clearing.with_layers(clear_count), clear)?;
        let by_tile = Grid { layers: bins.tile_count(), shared_bytes: SHARED_BYTES, ..grid };
        stream.launch(HistogramKernels, by_tile, AddTiles { bins, builds })?;
        if has_wide_or_sparse {
            stream.launch(HistogramKernels, grid, AddWideAndSparse { bins, builds })?;
        }
        Ok(())
    }
}
