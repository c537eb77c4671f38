//! Builds gradient histograms: for each node, the sums of gradients and hessians in each bin.
//!
//! As in XGBoost, each block of threads sums some of a node's rows in shared memory, and then adds its
//! result to the node's histogram in global memory. `histograms.cuh` explains how ours does that with
//! 32-bit atomics and no bank conflicts. Histogram subtraction is part of [`super::split_search`].

use boskage_collective::Collective;
use boskage_runtime::Result;
use boskage_train::backend::{HistogramTask, Slot};
use boskage_train::binning::BYTE_BINS;
use boskage_train::fixed_point::{GradientPair, RowCount};

use super::bin_matrix::{self, BinMatrix, Bins};
use super::gradients::{self, Gradients, RoundedPairs};
use super::row_partition::RowPartition;
use super::row_span::{self, BlockAllocator, RowSpan};
use crate::driver::{Buffer, Gpu, Grid, Mailbox, Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

/// A 32-bit gradient and hessian for each bin of a tile's columns.
pub(super) const SHARED_BYTES: usize = 2 * size_of::<i32>() * BYTE_BINS * Grid::WARP;
/// The magnitudes that each thread may add to a block's 32-bit sums, so that none can overflow. Half of the
/// threads add to each sum.
const THREAD_BUDGET: i64 = i32::MAX as i64 / (HistogramKernels::THREADS / 2) as i64;
/// With heavier rows, the budgets would run out too often.
const MAX_MEAN_COPIES: u64 = 4;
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
        /// Whether one block for each tile has all the rows, and they have small pairs. It then stores
        /// its sums, so the histogram needs no clearing.
        overwrites: u32,
        /// Whether no pair exceeds a thread's budget.
        has_small_pairs: u32,
    }

    struct ClearHistograms { histograms: Ptr<Ptr<GradientPair>>, cells: u32 }

    struct BuildHistograms { bins: Bins, builds: Ptr<Build>, count: u32, rows_per_block: u32 }
}

/// Defines `add_rows`, and adds the headers that it needs.
pub(super) fn write_header(source: &mut Source) {
    row_span::write_header(source);
    gradients::write_header(source);
    bin_matrix::write_header(source);
    declare_structs(source);
    source.constant("THREAD_BUDGET", THREAD_BUDGET);
    source.constant("MAX_MEAN_COPIES", MAX_MEAN_COPIES);
    source.code(include_str!("histograms.cuh"));
}

fn has_small_pairs(gradients: &Gradients, output: usize, count: RowCount) -> bool {
    let GradientPair { gradient, hessian } = gradients.largest(output);
    gradients.pairs(output).upper.is_null()
        && gradient.max(hessian) <= THREAD_BUDGET
        && count.copies <= MAX_MEAN_COPIES * count.rows
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct HistogramKernels;

impl Program for HistogramKernels {
    const THREADS: usize = 512;

    fn write_source(self, source: &mut Source) {
        write_header(source);
        source.code(include_str!("histograms.cu"));
    }
}

/// Room for all the trainer's [`Slot`]s. Each holds a histogram for every output of a tree.
pub(super) struct Histograms {
    bins: Bins,
    /// The cells in one histogram.
    pub cells: usize,
    tree_width: usize,
    slot_count: usize,
    /// Empty until the first batch, since most fits never ask for one.
    slots: Buffer<GradientPair>,
}

impl Histograms {
    pub(super) fn new(
        stream: &Stream,
        bin_matrix: &BinMatrix,
        tree_width: usize,
        slot_count: usize,
    ) -> Self {
        let (bins, cells) = (bin_matrix.bins, bin_matrix.histogram_cells);
        Self { bins, cells, tree_width, slot_count, slots: Buffer::empty(stream.gpu()) }
    }

    /// The first histogram in a slot.
    pub(super) fn at(&self, slot: Slot) -> Ptr<GradientPair> {
        self.slots.ptr().plus(slot.0 * self.tree_width * self.cells)
    }

    /// Puts a batch's work items in the mailbox. The caller sends it, and then launches the result.
    pub(super) fn plan(
        &mut self,
        gpu: &Gpu,
        mailbox: &mut Mailbox,
        partition: &RowPartition,
        gradients: &Gradients,
        tasks: &[HistogramTask],
    ) -> Result<BuildPlan> {
        self.slots.reserve(self.slot_count * self.tree_width * self.cells)?;
        let bins = self.bins;
        // Aim at one block for each multiprocessor, over all the passes.
        let total_rows: usize =
            tasks.iter().map(|task| partition.selected(task.built.node).len).sum();
        let blocks_per_pass = gpu.multiprocessors.div_ceil(bins.passes().max(1));
        let rows_per_block =
            (self.tree_width * total_rows).div_ceil(blocks_per_pass).max(MIN_ROWS_PER_BLOCK);

        let (mut builds, mut to_clear) = (Vec::new(), Vec::new());
        let mut blocks = BlockAllocator::new(rows_per_block);
        for task in tasks {
            let rows = partition.selected(task.built.node);
            let first_output = partition.first_output(task.built.node);
            let mut add = |histogram, RoundedPairs { lower, upper }, has_small_pairs: bool| {
                let overwrites = has_small_pairs
                    && bins.has_only_tiles()
                    && (1..=rows_per_block).contains(&rows.len);
                if !overwrites {
                    to_clear.push(histogram);
                }
                let (overwrites, has_small_pairs) = (overwrites.into(), has_small_pairs.into());
                let mut build = |pairs, shift| {
                    builds.push(Build {
                        span: blocks.span(rows),
                        pairs,
                        histogram,
                        shift,
                        overwrites,
                        has_small_pairs,
                    });
                };
                build(lower, 0);
                if !upper.is_null() {
                    build(upper, 32);
                }
            };
            let mut histograms = self.at(task.built.slot);
            for output in first_output..first_output + self.tree_width {
                let is_small = has_small_pairs(gradients, output, partition.count());
                add(histograms.take(self.cells), gradients.pairs(output), is_small);
            }
            if let Some(slot) = task.counts {
                add(self.at(slot), RoundedPairs { lower: Ptr::NULL, upper: Ptr::NULL }, true);
            }
        }
        Ok(BuildPlan {
            build: BuildHistograms {
                bins,
                builds: mailbox.put(&builds)?,
                count: builds.len() as u32,
                rows_per_block: rows_per_block as u32,
            },
            clear: ClearHistograms {
                histograms: mailbox.put(&to_clear)?,
                cells: self.cells as u32,
            },
            clear_count: to_clear.len(),
            grid: Grid {
                layers: bins.passes(),
                threads: HistogramKernels::THREADS,
                shared_bytes: SHARED_BYTES,
                ..blocks.grid()
            },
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
    build: BuildHistograms,
    clear: ClearHistograms,
    clear_count: usize,
    grid: Grid,
}

impl BuildPlan {
    pub(super) fn launch(self, stream: &Stream) -> Result<()> {
        let Self { build, clear, clear_count, grid } = self;
        let clearing = Grid::of_threads((clear.cells as usize).div_ceil(CELLS_PER_CLEARING_THREAD));
        stream.launch(HistogramKernels, clearing.with_layers(clear_count), clear)?;
        stream.launch(HistogramKernels, grid, build)
    }
}
