//! Histograms on the device.

use boskage_collective::Collective;
use boskage_runtime::Result;
use boskage_train::Problem;
use boskage_train::backend::{Capacity, HistogramTask, Slot};
use boskage_train::fixed_point::GradientPair;

use super::bin_matrix::{BinMatrix, Bins, TILE_COLUMNS};
use super::gradients::Gradients;
use super::row_partition::{Blocks, RowPartition, Span};
use super::search::{Found, Tally};
use crate::driver::{Buffer, Gpu, Grid, Mailbox, Stream};
use crate::program::Program;
use crate::repr::{Ptr, shared_structs};

pub(crate) const HISTOGRAM_THREADS: usize = 1024;
/// A gradient and a hessian of 32 bits for each bin of a tile.
const SHARED_BYTES: usize = 2 * 4 * 256 * TILE_COLUMNS;
/// Fewer would not repay adding the block's cells to the histogram.
const MIN_ROWS_PER_BLOCK: usize = 2048;

shared_structs! {
    /// Adds rows to a histogram: their `values` shifted up by `shift` bits or, if that is null, a
    /// hessian of 1 for each. One that `is_whole` has one block for each tile and fits in 32 bits,
    /// so it writes the cells, and they need no clearing.
    struct Build { span: Span, values: Ptr<[i32; 2]>, histogram: Ptr<GradientPair>, shift: u32, is_whole: u32 }

    struct Builds { all: Ptr<Build>, count: u32, rows_per_block: u32 }

    struct Clear { histograms: Ptr<Ptr<GradientPair>>, cells: u32 }

    struct AddBytes { bins: Bins, builds: Builds }

    /// Adds the columns that are not in tiles of bytes.
    struct AddOthers { bins: Bins, builds: Builds }
}

/// As wide batches as the trees can fill and a share of the free memory allows.
pub(crate) fn capacity(problem: &Problem<'_>, cells: &BinMatrix, free_bytes: usize) -> Capacity {
    const MAX_SPLITS: usize = 4096;
    const MAX_BYTES: usize = 2 << 30;
    /// A batch's round trips take the GPU as long as so many cells, and the host as so many splits.
    const SPARE_CELLS: usize = 2 << 20;
    const MAX_SPARE_SPLITS: usize = 64;
    let (settings, rows) = (&problem.settings, cells.bins.rows as usize);
    let leaf_limits = [
        settings.max_leaves,
        if settings.max_depth > 0 { 1 << settings.max_depth.min(20) } else { 0 },
    ];
    let leaves =
        leaf_limits.into_iter().filter(|&limit| limit > 0).fold(2 * MAX_SPLITS, usize::min);

    let width = problem.trees.width;
    let cell_bytes =
        width * size_of::<GradientPair>() + if width > 1 { 2 * size_of::<Tally>() } else { 0 };
    let slot_bytes = cells.histogram_cells * cell_bytes
        + problem.data.binning.columns.len() * size_of::<Found>();
    let slots = ((free_bytes / 3).min(MAX_BYTES) / slot_bytes.max(1)).max(4);
    let row_list_bytes = 2 * rows * size_of::<u32>();
    let trees = (free_bytes / 3 / row_list_bytes.max(1))
        .min(slots / (2 * leaves))
        .min(2 * MAX_SPLITS / leaves)
        .clamp(1, problem.outputs() / width);
    // A launch has a layer for each part of each histogram.
    let splits = (slots / 4 / trees).min(2 * MAX_SPLITS / width).clamp(1, leaves / 2);
    Capacity {
        trees,
        splits,
        spare_splits: (SPARE_CELLS / (width * cells.histogram_cells).max(1)).min(MAX_SPARE_SPLITS)
            / trees,
        kept: (slots - 2 * trees * splits).min(trees * leaves),
        rows_worth_keeping: 0,
    }
}

pub(crate) struct Histograms {
    cells: usize,
    width: usize,
    /// Slot after slot, and in each output after output.
    all: Buffer<GradientPair>,
}

impl Histograms {
    pub(crate) fn new(
        stream: &Stream,
        cells: &BinMatrix,
        width: usize,
        capacity: Capacity,
    ) -> Result<Self> {
        let (gpu, cells) = (stream.gpu(), cells.histogram_cells);
        Ok(Self { cells, width, all: Buffer::new(gpu, capacity.slots() * width * cells)? })
    }

    pub(crate) fn at(&self, slot: Slot) -> Ptr<GradientPair> {
        self.all.ptr().plus(slot.0 * self.width * self.cells)
    }

    pub(crate) fn plan(
        &self,
        (gpu, mailbox): (&Gpu, &mut Mailbox),
        cells: &BinMatrix,
        row_partition: &RowPartition,
        gradients: &Gradients,
        tasks: &[HistogramTask],
    ) -> Result<Building> {
        let bins = cells.bins;
        let tiles = (bins.in_bytes.count as usize).div_ceil(TILE_COLUMNS);
        let total_rows: usize =
            tasks.iter().map(|task| row_partition.selected(task.built.node).2).sum();
        let wanted_blocks = gpu.multiprocessors.div_ceil(tiles.max(1));
        let rows_per_block =
            (self.width * total_rows).div_ceil(wanted_blocks).max(MIN_ROWS_PER_BLOCK);
        let has_others = bins.in_words.count > 0 || bins.lists.address() != 0;
        let is_whole = |rows: usize, output| {
            let copies = rows as u64 * row_partition.max_copies();
            let fits = copies < 1 << (31 - gradients.bits(output).min(31));
            fits && !has_others && (1..=rows_per_block).contains(&rows)
        };

        let (mut builds, mut to_clear, mut blocks) = (Vec::new(), Vec::new(), Blocks::default());
        for task in tasks {
            let (output, rows, count) = row_partition.selected(task.built.node);
            let of_output = |k: usize| {
                let histogram = self.at(task.built.slot).plus(k * self.cells);
                let is_whole =
                    is_whole(count, output + k) && gradients.planes(output + k).count() == 1;
                gradients.planes(output + k).map(move |plane| (histogram, plane, is_whole))
            };
            let counts =
                task.counts.map(|slot| (self.at(slot), (Ptr::NULL, 0), is_whole(count, output)));
            for (histogram, (values, shift), is_whole) in
                (0..self.width).flat_map(of_output).chain(counts)
            {
                // The upper part of a wide build shares the lower part's histogram.
                to_clear.extend((!is_whole && shift == 0).then_some(histogram));
                let span = blocks.span(rows, count, rows_per_block);
                builds.push(Build { span, values, histogram, shift, is_whole: is_whole.into() });
            }
        }
        let (all, count) = (mailbox.put(&builds)?, builds.len() as u32);
        let builds = Builds { all, count, rows_per_block: rows_per_block as u32 };
        let clear = Clear { histograms: mailbox.put(&to_clear)?, cells: self.cells as u32 };
        let cleared = to_clear.len();
        Ok(Building { bins, builds, clear, cleared, blocks: blocks.0, tiles, has_others })
    }

    pub(crate) fn sum_across(
        &self,
        stream: &Stream,
        collective: &dyn Collective,
        tasks: &[HistogramTask],
    ) -> Result<()> {
        for task in tasks {
            for (slot, width) in
                [(task.built.slot, self.width)].into_iter().chain(task.counts.map(|slot| (slot, 1)))
            {
                stream.sum_across(
                    collective,
                    Ptr::at(self.at(slot).address()),
                    2 * width * self.cells,
                )?;
            }
        }
        Ok(())
    }
}

/// The launches that build a batch's histograms, once the mailbox has been sent.
pub(crate) struct Building {
    bins: Bins,
    builds: Builds,
    clear: Clear,
    cleared: usize,
    blocks: usize,
    tiles: usize,
    has_others: bool,
}

impl Building {
    pub(crate) fn launch(self, stream: &Stream) -> Result<()> {
        let Self { bins, builds, clear, cleared, blocks, tiles, has_others } = self;
        let grid = Grid::of_threads((clear.cells as usize).div_ceil(4)).by(cleared);
        stream.launch(Program::Rows, grid, clear)?;
        let grid = |layers, shared_bytes| Grid {
            blocks: (blocks, layers),
            threads: HISTOGRAM_THREADS,
            shared_bytes,
        };
        stream.launch(Program::Rows, grid(tiles, SHARED_BYTES), AddBytes { bins, builds })?;
        stream.launch(Program::Rows, grid(has_others.into(), 0), AddOthers { bins, builds })
    }
}
