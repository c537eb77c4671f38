//! Finds the best splits for a batch of nodes, and shares that work among the threads.
//!
//! The unit of work is a [`TileTask`]: one of the trainer's [`HistogramTask`]s on one tile. It builds
//! a node's histogram, subtracts it from the parent's, and [scans](scan) both while they are in cache.
//!
//! Threads start the largest tasks first. One that finds none left to start steals blocks of rows
//! from a task that is under way. Whoever brings in a task's last block finishes the task. So a root
//! with one tile and a level with many nodes both keep every thread busy.

mod occupied_bins;
mod scan;
mod screen;

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use boskage_collective::Collective;
use boskage_runtime::{PerThread, Result, ThreadPool};
use boskage_train::backend::{Capacity, HistogramTask, NodeHistogram};
use boskage_train::binning::Binning;
use boskage_train::split::{Candidate, PerOutput, SplitConfig};

use self::scan::{NodeScan, ScanScratch, ScanTile};
use crate::bin_matrix::{BinMatrix, LANES, Tile};
use crate::histogram::{
    BuildScratch, Histogram, HistogramBuilder, Line, PlanePool, Quantity, TilePools, all_reduce,
};

/// How large the trainer's batches should be, for trees with `tree_width` outputs.
pub(crate) fn capacity(bin_matrix: &BinMatrix, tree_width: usize, threads: usize) -> Capacity {
    const BATCH_BYTES: usize = 4 << 20;
    const TASKS_PER_THREAD: usize = 4;
    const MAX_SPLITS: usize = 128;
    const MIN_KEPT_BYTES: usize = 12 << 20;
    const MIN_KEPT: usize = 16;
    const MAX_KEPT: usize = 1024;
    let tiles = &bin_matrix.tiles;
    let lines = tiles.iter().map(|tile| tile.lines).sum::<usize>().max(1);
    let node_bytes = tree_width * lines * size_of::<Line>();
    let row_cost = tiles.iter().map(|tile| tile.row_cost).sum::<f64>().max(1.0);
    let splits_to_fill_threads = (TASKS_PER_THREAD * threads).div_ceil(tiles.len().max(1));
    let kept_bytes = MIN_KEPT_BYTES.max(bin_matrix.dense_bytes() / 4);
    Capacity {
        trees: 1,
        // Large batches pay, because nodes that are split together share the columns that they read.
        splits: (BATCH_BYTES / node_bytes).max(splits_to_fill_threads).min(MAX_SPLITS),
        spare_splits: 0,
        kept: (kept_bytes / node_bytes).clamp(MIN_KEPT, MAX_KEPT),
        // A kept cell's round trip through memory takes about as long as one update.
        rows_worth_keeping: ((lines * LANES) as f64 / row_cost) as u64,
    }
}

/// All that a search reads.
pub(crate) struct SearchContext<'a> {
    pub builder: HistogramBuilder<'a>,
    pub split_config: &'a SplitConfig,
    pub binning: &'a Binning,
    pub tree_width: usize,
    pub thread_pool: &'a ThreadPool,
    pub collective: &'a dyn Collective,
}

/// What lasts from one batch to the next.
pub(crate) struct SplitSearcher {
    pools: TilePools,
    /// The histograms that wait to be subtracted from: by slot, and then by tile.
    kept: Vec<Vec<PerOutput<Histogram>>>,
    scratch: PerThread<Scratch>,
    all_reduce_message: Vec<i64>,
}

#[derive(Default)]
struct Scratch {
    build: BuildScratch,
    scan: ScanScratch,
}

struct TileTask {
    /// An index into the batch of [`HistogramTask`]s.
    task: usize,
    tile: usize,
    /// The built node's rows times the tile's [`Tile::row_cost`].
    cost: f64,
    /// The first block that no thread has claimed.
    next_block: AtomicUsize,
    state: Mutex<TaskState>,
}

#[derive(Default)]
struct TaskState {
    /// Empty if no sibling is derived.
    parent: PerOutput<Histogram>,
    /// What one thread has built, waiting for another to merge it.
    partial: Option<Partial>,
    /// For the built node and the derived one.
    outcomes: [Outcome; 2],
}

/// The built node's histograms over some of the blocks.
struct Partial {
    blocks: usize,
    /// One for each output, and then the counts if they are wanted.
    histograms: PerOutput<Histogram>,
}

#[derive(Default)]
struct Outcome {
    /// The node's best split within the tile.
    best: Option<Candidate>,
    /// Empty unless the trainer wants them kept.
    kept: PerOutput<Histogram>,
}

impl SplitSearcher {
    pub(crate) fn new(bin_matrix: &BinMatrix, thread_pool: &ThreadPool) -> Self {
        Self {
            pools: TilePools::new(&bin_matrix.tiles, thread_pool),
            kept: Vec::new(),
            scratch: PerThread::new(thread_pool),
            all_reduce_message: Vec::new(),
        }
    }

    /// Returns the best split of each node, in the order of [`HistogramTask::nodes`].
    pub(crate) fn search(
        &mut self,
        context: &SearchContext<'_>,
        tasks: &[HistogramTask],
    ) -> Result<Vec<Option<Candidate>>> {
        let tile_tasks = self.cut_into_tiles(&context.builder, tasks);
        let batch = BatchRun { context, tasks, pools: &self.pools, scratch: &self.scratch };
        batch.run(&tile_tasks)?;
        if !batch.is_only_shard() {
            batch.finish_across_shards(&tile_tasks, &mut self.all_reduce_message)?;
        }

        let mut best = vec![[None, None]; tasks.len()];
        for TileTask { task, tile, state, .. } in tile_tasks {
            let outcomes = state.into_inner().unwrap().outcomes;
            for ((node, best), outcome) in tasks[task].nodes().zip(&mut best[task]).zip(outcomes) {
                *best = Candidate::better(best.take(), outcome.best);
                self.kept[node.slot.0][tile] = outcome.kept;
            }
        }
        let by_task = tasks.iter().zip(best);
        Ok(by_task.flat_map(|(task, best)| best.into_iter().take(task.nodes().count())).collect())
    }

    /// Makes the batch's tile tasks, and hands each its parent's histograms.
    fn cut_into_tiles(
        &mut self,
        builder: &HistogramBuilder<'_>,
        tasks: &[HistogramTask],
    ) -> Vec<TileTask> {
        let tiles = &builder.bin_matrix.tiles;
        let slots_needed = tasks.iter().flat_map(HistogramTask::nodes).map(|node| node.slot.0 + 1);
        let slots = slots_needed.fold(self.kept.len(), usize::max);
        self.kept.resize_with(slots, || tiles.iter().map(|_| PerOutput::new()).collect());

        let mut tile_tasks = Vec::with_capacity(tasks.len() * tiles.len());
        for (index, task) in tasks.iter().enumerate() {
            for (tile, Tile { row_cost, .. }) in tiles.iter().enumerate() {
                let mut take =
                    |node: &NodeHistogram| std::mem::take(&mut self.kept[node.slot.0][tile]);
                // The trainer reuses the slot of a node that was never split.
                for stale in take(&task.built) {
                    self.pools.of_tile(tile).release_cold(stale.into_planes());
                }
                if builder.plans.uses_tile(task.built.node, tile) {
                    let parent = task.derived.as_ref().map(take).unwrap_or_default();
                    tile_tasks.push(TileTask {
                        task: index,
                        tile,
                        cost: task.built.rows as f64 * row_cost,
                        next_block: AtomicUsize::new(0),
                        state: Mutex::new(TaskState { parent, ..TaskState::default() }),
                    });
                }
            }
        }
        tile_tasks
    }
}

/// What the threads share while they work on one batch.
struct BatchRun<'a> {
    context: &'a SearchContext<'a>,
    tasks: &'a [HistogramTask],
    pools: &'a TilePools,
    scratch: &'a PerThread<Scratch>,
}

impl BatchRun<'_> {
    fn is_only_shard(&self) -> bool {
        self.context.collective.size() == 1
    }

    /// Builds every task's histograms. If there is only one shard, it also finishes the tasks.
    fn run(&self, tile_tasks: &[TileTask]) -> Result<()> {
        let thread_pool = self.context.thread_pool;
        let mut by_cost = Vec::from_iter(tile_tasks);
        by_cost.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        let stealable = Vec::from_iter(
            by_cost.iter().copied().filter(|task| self.gain_of_stealing(task) > 0.0),
        );
        // After all the tasks, the queue has a turn at stealing for every thread but one.
        let thieves = if stealable.is_empty() { 0 } else { thread_pool.count() - 1 };
        let turns = by_cost.iter().map(Some).chain((0..thieves).map(|_| None));
        thread_pool.map(turns, |turn| match turn {
            Some(tile_task) => self.work_on(tile_task),
            None => self.steal_from(&stealable),
        })?;
        Ok(())
    }

    /// Sums the built histograms over all shards, and then finishes the tasks.
    fn finish_across_shards(&self, tile_tasks: &[TileTask], message: &mut Vec<i64>) -> Result<()> {
        let mut built = Vec::from_iter(tile_tasks.iter().map(|tile_task| {
            let partial = tile_task.state.lock().unwrap().partial.take();
            (tile_task, partial.map_or_else(PerOutput::new, |partial| partial.histograms))
        }));
        let mut batch = Vec::from_iter(built.iter_mut().flat_map(|(tile_task, histograms)| {
            let pool = self.pool(tile_task);
            histograms.iter_mut().map(move |histogram| (histogram, pool))
        }));
        all_reduce(&mut batch, self.context.collective, message)?;
        self.context
            .thread_pool
            .map(built, |(tile_task, histograms)| self.finish(tile_task, histograms))?;
        Ok(())
    }

    fn pool(&self, tile_task: &TileTask) -> &PlanePool {
        self.pools.of_tile(tile_task.tile)
    }

    /// The cost of a task's unclaimed blocks, minus that of clearing and merging one more histogram.
    fn gain_of_stealing(&self, tile_task: &TileTask) -> f64 {
        const OVERHEAD_PER_CELL: usize = 8;
        let builder = &self.context.builder;
        let blocks = builder.blocks.len();
        // The first block is left to the thread that starts the task.
        let unclaimed = blocks.saturating_sub(tile_task.next_block.load(Ordering::Relaxed).max(1));
        let overhead = OVERHEAD_PER_CELL * LANES * builder.bin_matrix.tiles[tile_task.tile].lines;
        tile_task.cost * unclaimed as f64 / blocks.max(1) as f64 - overhead as f64
    }

    fn steal_from(&self, tile_tasks: &[&TileTask]) {
        while self.context.thread_pool.check_interrupt().is_ok() {
            let gains = tile_tasks.iter().map(|&task| (self.gain_of_stealing(task), task));
            match gains.max_by(|(a, _), (b, _)| a.total_cmp(b)) {
                Some((gain, tile_task)) if gain > 0.0 => self.work_on(tile_task),
                _ => return,
            }
        }
    }

    /// Builds from the blocks that this thread can claim, and merges in what other threads have left.
    /// If that covers all the rows, it finishes the task. Otherwise it leaves its sum for the next.
    fn work_on(&self, tile_task: &TileTask) {
        self.context.builder.simd.inline(
            #[inline(always)]
            || {
                let Some(mut partial) = self.build(tile_task) else { return };
                let (blocks, is_only_shard) =
                    (self.context.builder.blocks.len(), self.is_only_shard());
                while !is_only_shard || partial.blocks < blocks {
                    let mut state = tile_task.state.lock().unwrap();
                    let Some(other) = state.partial.take() else {
                        state.partial = Some(partial);
                        return;
                    };
                    drop(state);
                    let mut histograms = PerOutput::new();
                    for (ours, theirs) in partial.histograms.into_iter().zip(other.histograms) {
                        histograms.push(ours.plus(Some(theirs), self.pool(tile_task)));
                    }
                    partial = Partial { blocks: partial.blocks + other.blocks, histograms };
                }
                self.finish(tile_task, partial.histograms);
            },
        );
    }

    /// Claims blocks one by one, and builds from them. `None` if other threads have claimed all.
    #[inline(always)]
    fn build(&self, tile_task: &TileTask) -> Option<Partial> {
        /// A task that costs more checks between blocks whether the caller has asked to stop.
        const MAX_UNCHECKED_COST: f64 = 1e7;
        let SearchContext { builder, thread_pool, tree_width, .. } = self.context;
        let (task, blocks) = (&self.tasks[tile_task.task], builder.blocks.len());
        let claim = || tile_task.next_block.fetch_add(1, Ordering::Relaxed);
        let first = claim();
        // A shard with no rows has no block, but one thread must still make its empty histograms.
        if first >= blocks.max(1) {
            return None;
        }
        let may_continue =
            || tile_task.cost < MAX_UNCHECKED_COST || thread_pool.check_interrupt().is_ok();
        let later = std::iter::from_fn(|| Some(claim()).filter(|_| may_continue()));
        let mut claims = [first].into_iter().chain(later).take_while(|&block| block < blocks);

        let scratch = &mut self.scratch.local().build;
        let mut claimed = Vec::new();
        let mut histograms = PerOutput::new();
        let outputs = (0..*tree_width).map(Quantity::Gradients);
        for quantity in outputs.chain(task.counts.map(|_| Quantity::Counts)) {
            // The first histogram claims blocks as it goes, and the others reuse the same ones.
            let mut position = 0;
            let blocks = std::iter::from_fn(|| {
                if histograms.is_empty() {
                    claimed.extend(claims.next());
                }
                position += 1;
                claimed.get(position - 1).copied()
            });
            let (node, pool) = (task.built.node, self.pool(tile_task));
            let histogram = builder.build(node, tile_task.tile, quantity, blocks, pool, scratch);
            histograms.push(histogram);
        }
        Some(Partial { blocks: claimed.len(), histograms })
    }

    /// Derives the sibling's histograms from the complete `built` ones, and scans both nodes.
    fn finish(&self, tile_task: &TileTask, mut built: PerOutput<Histogram>) {
        let SearchContext { builder, split_config, binning, .. } = self.context;
        let (task, pool) = (&self.tasks[tile_task.task], self.pool(tile_task));
        let mut state = tile_task.state.lock().unwrap();
        let mut counts = task.counts.and_then(|_| built.pop());
        let mut derived = PerOutput::new();
        builder.simd.inline(
            #[inline(always)]
            || {
                for (parent, built) in std::mem::take(&mut state.parent).into_iter().zip(&built) {
                    derived.push(parent.minus(built, pool));
                }
            },
        );
        let nodes = task.nodes().zip([built, derived]);
        for ((node, mut histograms), outcome) in nodes.zip(&mut state.outcomes) {
            if let Some(request) = &node.request {
                let counts = counts.as_mut();
                outcome.best = builder.simd.run(ScanTile {
                    tile: &builder.bin_matrix.tiles[tile_task.tile],
                    node: NodeScan {
                        histograms: &mut histograms,
                        counts,
                        request,
                        split_config,
                        binning,
                    },
                    scratch: &mut self.scratch.local().scan,
                });
            }
            if node.keep {
                outcome.kept = histograms;
            } else {
                histograms.into_iter().for_each(|spent| pool.release_warm(spent.into_planes()));
            }
        }
        if let Some(counts) = counts {
            pool.release_warm(counts.into_planes());
        }
    }
}
