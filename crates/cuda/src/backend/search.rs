//! Histograms on the device, and the search for splits in them.

use boskage_model::Side;
use boskage_runtime::Result;
use boskage_train::backend::{Capacity, Job, Slot};
use boskage_train::binning::ColumnId;
use boskage_train::fixed_point::Sums;
use boskage_train::split::{self, BinTest, Candidate, Rule};
use boskage_train::{Collective, Problem};

use super::cells::{Bins, Cells, TILE_COLUMNS};
use super::row_sets::{Blocks, RowSets, Span};
use super::scores::Training;
use crate::driver::{Buffer, Grid, Stream};
use crate::program::Program;
use crate::repr::{Ptr, shared_structs};

pub(crate) const HISTOGRAM_THREADS: usize = 1024;
/// A gradient and a hessian of 32 bits for each bin of a tile.
const SHARED_BYTES: usize = 2 * 4 * 256 * TILE_COLUMNS;
/// Fewer would not repay adding the block's cells to the histogram.
const LEAST_ROWS_PER_BLOCK: usize = 2048;
const WARP: usize = 32;

shared_structs! {
    /// Adds rows to a histogram: their `values` shifted up by `shift` bits or, if that is null, a
    /// hessian of 1 for each.
    struct Build { span: Span, values: Ptr<[i32; 2]>, histogram: Ptr<Sums>, shift: u32 }

    struct Builds { all: Ptr<Build>, count: u32, rows_per_block: u32 }

    struct Clear { builds: Builds, cells: u32 }

    struct AddBytes { bins: Bins, builds: Builds }

    /// Adds the columns that are not in tiles of bytes.
    struct AddOthers { bins: Bins, builds: Builds }

    struct Gain { lambda: f64, alpha: f64, min_hessian: f64, lower: f64, upper: f64 }

    struct Query {
        histogram: Ptr<Sums>,
        /// Null, or a histogram to subtract from `histogram` first.
        sibling: Ptr<Sums>,
        /// Null, or the rows in each cell, as hessians.
        counts: Ptr<Sums>,
        /// Null, or a bit for each column that may be split on.
        allowed: Ptr<u32>,
        rows: u64,
        total: Sums,
        gain: Gain,
        category_lambda: f64,
        category_smoothing: f64,
        category_min_hessian: f64,
    }

    /// The best split of a column, or of a node. Its score is minus infinity if there is none.
    struct Found {
        score: f64,
        left: Sums,
        column: u32,
        /// The last bin that goes left; or, for a categorical column, how many are listed.
        extent: u32,
        missing_goes_left: u32,
        has_missing: u32,
    }

    struct Search {
        columns: Ptr<super::cells::Column>,
        directions: Ptr<f64>,
        queries: Ptr<Query>,
        /// For each query, one for each column.
        found: Ptr<Found>,
        categorical: Ptr<u32>,
        /// For each query and categorical column, room for two lists of bins; the winner comes first.
        lists: Ptr<u16>,
        min_rows: u64,
        column_count: u32,
        categorical_count: u32,
        max_cat_to_onehot: u32,
        max_listed: u32,
    }

    struct ScanThresholds { search: Search }

    struct ScanCategories { search: Search }

    struct PickBest { search: Search, best: Ptr<Found>, best_lists: Ptr<u16> }
}

/// As wide batches as the trees can fill and a share of the free memory allows.
pub(crate) fn capacity(problem: &Problem<'_>, cells: &Cells, free_bytes: usize) -> Capacity {
    const MOST_SPLITS: usize = 4096;
    const MOST_BYTES: usize = 4 << 30;
    let (settings, rows) = (&problem.settings, cells.bins.rows as usize);
    let leaf_limits = [
        settings.max_leaves,
        if settings.max_depth > 0 { 1 << settings.max_depth.min(20) } else { 0 },
    ];
    let leaves =
        leaf_limits.into_iter().filter(|&limit| limit > 0).fold(2 * MOST_SPLITS, usize::min);

    let slot_bytes = cells.histogram_cells * size_of::<Sums>()
        + problem.binning.columns.len() * size_of::<Found>();
    let slots = ((free_bytes / 3).min(MOST_BYTES) / slot_bytes.max(1)).max(4);
    let row_list_bytes = 2 * rows * size_of::<u32>();
    let trees = (free_bytes / 3 / row_list_bytes.max(1))
        .min(slots / (2 * leaves))
        .min(2 * MOST_SPLITS / leaves)
        .clamp(1, problem.outputs());
    let splits = (slots / 4 / trees).clamp(1, leaves / 2);
    Capacity {
        trees,
        splits,
        kept: (slots - 2 * trees * splits).min(trees * leaves),
        rows_worth_keeping: 0,
    }
}

pub(crate) struct Searcher {
    cells: usize,
    histograms: Buffer<Sums>,
    directions: Buffer<f64>,
    categorical: Buffer<u32>,
    categorical_count: usize,
    builds: Buffer<Build>,
    queries: Buffer<Query>,
    allowed: Buffer<u32>,
    found: Buffer<Found>,
    lists: Buffer<u16>,
    best: Buffer<Found>,
    best_lists: Buffer<u16>,
}

impl Searcher {
    pub(crate) fn new(
        stream: &Stream,
        problem: &Problem<'_>,
        cells: &Cells,
        capacity: Capacity,
    ) -> Result<Self> {
        let (gpu, binning) = (stream.gpu(), &problem.binning);
        let categorical: Vec<u32> = binning
            .ids()
            .filter(|&id| binning.column(id).is_categorical())
            .map(|id| id.0)
            .collect();
        let queries = 2 * capacity.trees * capacity.splits;
        Ok(Self {
            cells: cells.histogram_cells,
            histograms: Buffer::new(gpu, capacity.slots() * cells.histogram_cells)?,
            directions: Buffer::holding(stream, &problem.rules.directions)?,
            categorical: Buffer::holding(stream, &categorical)?,
            categorical_count: categorical.len(),
            builds: Buffer::empty(gpu),
            queries: Buffer::empty(gpu),
            allowed: Buffer::empty(gpu),
            found: Buffer::new(gpu, queries * binning.columns.len())?,
            lists: Buffer::empty(gpu),
            best: Buffer::empty(gpu),
            best_lists: Buffer::empty(gpu),
        })
    }

    fn histogram(&self, slot: Slot) -> Ptr<Sums> {
        self.histograms.ptr().plus(slot.0 * self.cells)
    }

    pub(crate) fn build(
        &mut self,
        stream: &Stream,
        cells: &Cells,
        row_sets: &RowSets,
        training: &Training,
        jobs: &[Job],
    ) -> Result<()> {
        let bins = cells.bins;
        let tiles = (bins.in_bytes.count as usize).div_ceil(TILE_COLUMNS);
        let total_rows: usize = jobs.iter().map(|job| row_sets.selected(job.built.node).2).sum();
        let wanted_blocks = (4 * stream.gpu().multiprocessors).div_ceil(tiles.max(1));
        let rows_per_block = total_rows.div_ceil(wanted_blocks).max(LEAST_ROWS_PER_BLOCK);

        let (mut builds, mut blocks) = (Vec::new(), Blocks::default());
        for job in jobs {
            let (output, rows, count) = row_sets.selected(job.built.node);
            let sums =
                training.planes(output).map(|(values, shift)| (job.built.slot, values, shift));
            for (slot, values, shift) in sums.chain(job.counts.map(|slot| (slot, Ptr::NULL, 0))) {
                let span = blocks.span(rows, count, rows_per_block);
                builds.push(Build { span, values, histogram: self.histogram(slot), shift });
            }
        }
        let count = builds.len();
        let all = self.builds.refill(stream, &builds)?;
        let builds = Builds { all, count: count as u32, rows_per_block: rows_per_block as u32 };
        let clear = Clear { builds, cells: self.cells as u32 };
        stream.launch(Program::Rows, Grid::of_threads(self.cells.div_ceil(4)).by(count), clear)?;
        let grid = Grid {
            blocks: (blocks.0, tiles),
            threads: HISTOGRAM_THREADS,
            shared_bytes: SHARED_BYTES,
        };
        stream.launch(Program::Rows, grid, AddBytes { bins, builds })?;
        if bins.in_words.count > 0 || bins.lists.address() != 0 {
            let grid = Grid { blocks: (blocks.0, 1), threads: HISTOGRAM_THREADS, shared_bytes: 0 };
            stream.launch(Program::Rows, grid, AddOthers { bins, builds })?;
        }
        Ok(())
    }

    pub(crate) fn sum_across(
        &self,
        stream: &Stream,
        collective: &dyn Collective,
        jobs: &[Job],
    ) -> Result<()> {
        if collective.size() == 1 {
            return Ok(());
        }
        for slot in jobs.iter().flat_map(|job| [job.built.slot].into_iter().chain(job.counts)) {
            let mut sums = stream.read(self.histogram(slot), self.cells)?;
            collective.sum(bytemuck::cast_slice_mut(&mut sums))?;
            stream.write(self.histogram(slot), &sums)?;
        }
        Ok(())
    }

    pub(crate) fn scan(
        &mut self,
        stream: &Stream,
        problem: &Problem<'_>,
        cells: &Cells,
        jobs: &[Job],
    ) -> Result<Vec<Option<Candidate>>> {
        let (rules, columns) = (&problem.rules, problem.binning.columns.len());
        let queries = self.describe(stream, jobs)?;
        let listed =
            if self.categorical_count > 0 { queries.len() * rules.max_cat_threshold } else { 0 };
        let search = Search {
            columns: cells.bins.columns,
            directions: self.directions.ptr(),
            queries: self.queries.refill(stream, &queries)?,
            found: self.found.ptr(),
            categorical: self.categorical.ptr(),
            lists: self.lists.reserve(2 * listed * self.categorical_count)?,
            min_rows: rules.min_rows,
            column_count: columns as u32,
            categorical_count: self.categorical_count as u32,
            max_cat_to_onehot: rules.max_cat_to_onehot as u32,
            max_listed: rules.max_cat_threshold as u32,
        };
        let pick = PickBest {
            search,
            best: self.best.reserve(queries.len())?,
            best_lists: self.best_lists.reserve(listed)?,
        };
        let program = Program::Search(rules.form);
        stream.launch(
            program,
            Grid::of_threads(columns * WARP).by(queries.len()),
            ScanThresholds { search },
        )?;
        stream.launch(
            program,
            Grid::of_blocks(self.categorical_count).by(queries.len()),
            ScanCategories { search },
        )?;
        stream.launch(program, Grid::of_blocks(queries.len()), pick)?;

        let (best, lists) =
            (stream.read(pick.best, queries.len())?, stream.read(pick.best_lists, listed)?);
        let mut answers = best.into_iter().enumerate().map(|(index, found)| {
            let list = lists.get(index * rules.max_cat_threshold..).unwrap_or_default();
            (found.score > f64::NEG_INFINITY).then(|| candidate(problem, found, list))
        });
        Ok(jobs
            .iter()
            .flat_map(Job::visits)
            .map(|visit| visit.query.as_ref().and_then(|_| answers.next()?))
            .collect())
    }

    /// The visits that have a query. A derived one always has.
    fn describe(&mut self, stream: &Stream, jobs: &[Job]) -> Result<Vec<Query>> {
        let asked = jobs.iter().flat_map(Job::visits).filter_map(|visit| visit.query.as_ref());
        let words =
            asked.filter_map(|query| query.columns.as_ref()).flat_map(|columns| columns.words());
        let mut next_set = self.allowed.refill(stream, &Vec::from_iter(words.copied()))?;

        let mut queries = Vec::with_capacity(2 * jobs.len());
        for job in jobs {
            let siblings = [Ptr::NULL, self.histogram(job.built.slot)];
            for (visit, sibling) in job.visits().zip(siblings) {
                let Some(split::Query { total, rows, gain, categories, columns }) = &visit.query
                else {
                    continue;
                };
                let allowed = columns.as_ref().map_or(Ptr::NULL, |columns| {
                    let following = next_set.plus(columns.words().len());
                    std::mem::replace(&mut next_set, following)
                });
                let boskage_train::gain::Gain { lambda, alpha, min_hessian, lower, upper } = *gain;
                queries.push(Query {
                    histogram: self.histogram(visit.slot),
                    sibling,
                    counts: job.counts.map_or(Ptr::NULL, |slot| self.histogram(slot)),
                    allowed,
                    rows: *rows,
                    total: *total,
                    gain: Gain { lambda, alpha, min_hessian, lower, upper },
                    category_lambda: categories.lambda,
                    category_smoothing: categories.smoothing,
                    category_min_hessian: categories.min_hessian,
                });
            }
        }
        Ok(queries)
    }
}

fn candidate(problem: &Problem<'_>, found: Found, list: &[u16]) -> Candidate {
    let (id, has_missing) = (ColumnId(found.column), found.has_missing != 0);
    let column = problem.binning.column(id);
    let rule = if column.is_categorical() {
        Rule::listing(
            id,
            list[..found.extent as usize].to_vec(),
            has_missing.then(|| column.missing_bin()),
        )
    } else {
        let side = if found.missing_goes_left != 0 { Side::Left } else { Side::Right };
        Rule {
            column: id,
            test: BinTest::AtMost(found.extent as u16),
            missing: has_missing.then_some(side),
        }
    };
    Candidate { score: found.score, rule, left: found.left }
}
