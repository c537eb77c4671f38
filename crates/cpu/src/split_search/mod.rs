//! Finds the best splits for a batch of nodes, and shares that work among the threads.
//!
//! The unit of work is a [`TileTask`]: one of the trainer's [`HistogramTask`]s on one tile. It builds
//! a node's histogram, subtracts it from the parent's, and [scans](scan) both while they are in cache.
//!
//! Threads start the largest tasks first. One that finds none left to start steals blocks of rows
//! from a task that is under way. Whoever brings in a task's last block finishes the task. So a root
//! with one tile and a level with many nodes both keep every thread busy. A task is offered first to
//! the thread that made its parent's histogram, whose cache may still hold that.

mod capacity;
mod categories;
mod occupied_bins;
mod scan;
mod screen;
mod segments;

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use boskage_collective::Collective;
use boskage_runtime::{PerThread, Result, ThreadPool, thread_index};
use boskage_train::backend::{HistogramTask, NodeHistogram};
use boskage_train::binning::Binning;
use boskage_train::split::{Candidate, PerOutput, SplitConfig};

pub(crate) use self::capacity::capacity;
use self::scan::{NodeScan, ScanScratch, ScanTile};
use crate::bin_matrix::{BinMatrix, FilledTile, Group, LANES, Tile};
use crate::histogram::{
    BuildScratch, Histogram, HistogramBuilder, MAX_SMALL_ROWS, PlanePool, Quantity, SmallNode,
    TilePools, all_reduce,
};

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
    kept: Vec<Vec<Kept>>,
    scratch: PerThread<Scratch>,
    all_reduce_message: Vec<i64>,
}

#[derive(Default)]
struct Scratch {
    build: BuildScratch,
    scan: ScanScratch,
}

/// One node's histograms for one tile, and the thread that made them.
#[derive(Default)]
struct Kept {
    /// Empty unless the trainer wants them kept.
    histograms: PerOutput<Histogram>,
    thread: usize,
}

struct TileTask<'a> {
    /// An index into the batch of [`HistogramTask`]s.
    task: usize,
    tile_index: usize,
    tile: &'a Tile,
    pool: PlanePool<'a>,
    /// The thread that made the parent's histograms.
    home: Option<usize>,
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
    kept: Kept,
}

impl SplitSearcher {
    pub(crate) fn new(bin_matrix: &BinMatrix, thread_pool: &ThreadPool) -> Self {
        Self {
            pools: TilePools::new(&bin_matrix.shapes, thread_pool),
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
        let tile_tasks = cut_into_tiles(&context.builder, tasks, &self.pools, &mut self.kept);
        let batch = BatchRun { context, tasks, scratch: &self.scratch };
        batch.run(&tile_tasks)?;
        if !batch.is_only_shard() {
            batch.finish_across_shards(&tile_tasks, &mut self.all_reduce_message)?;
        }

        let mut best = vec![[None, None]; tasks.len()];
        for TileTask { task, tile_index, state, .. } in tile_tasks {
            let outcomes = state.into_inner().unwrap().outcomes;
            for ((node, best), outcome) in tasks[task].nodes().zip(&mut best[task]).zip(outcomes) {
                *best = Candidate::better(best.take(), outcome.best);
                self.kept[node.slot.0][tile_index] = outcome.kept;
            }
        }
        let by_task = tasks.iter().zip(best);
        Ok(by_task.flat_map(|(task, best)| best.into_iter().take(task.nodes().count())).collect())
    }
}

/// Makes the batch's tile tasks, and hands each its parent's histograms out of those that are `kept`.
fn cut_into_tiles<'a>(
    builder: &'a HistogramBuilder<'_>,
    tasks: &[HistogramTask],
    pools: &'a TilePools,
    kept: &mut Vec<Vec<Kept>>,
) -> Vec<TileTask<'a>> {
    let tiles = builder.bin_matrix.shapes.len();
    let slots_needed = tasks.iter().flat_map(HistogramTask::nodes).map(|node| node.slot.0 + 1);
    let slots = slots_needed.fold(kept.len(), usize::max);
    kept.resize_with(slots, || (0..tiles).map(|_| Kept::default()).collect());

    let mut tile_tasks = Vec::with_capacity(tasks.len() * tiles);
    for (index, task) in tasks.iter().enumerate() {
        #[expect(clippy::needless_range_loop, reason = "it indexes the tiles of two slots")]
        for tile_index in 0..tiles {
            let mut take =
                |node: &NodeHistogram| std::mem::take(&mut kept[node.slot.0][tile_index]);
            // The trainer reuses the slot of a node that was never split.
            let stale = take(&task.built);
            for histogram in stale.histograms {
                pools.release_cold(tile_index, stale.thread, histogram.into_planes());
            }
            let Some(FilledTile { layout: tile, .. }) = builder.tile(task.built.node, tile_index)
            else {
                continue;
            };
            let parent = task.derived.as_ref().map(take);
            let home = parent.as_ref().map(|parent| parent.thread);
            let parent = parent.map(|parent| parent.histograms).unwrap_or_default();
            tile_tasks.push(TileTask {
                task: index,
                tile_index,
                tile,
                pool: pools.of_tile(tile_index, tile),
                home,
                cost: task.built.rows as f64 * tile.row_cost,
                next_block: AtomicUsize::new(0),
                state: Mutex::new(TaskState { parent, ..TaskState::default() }),
            });
        }
    }
    tile_tasks
}

/// What the threads share while they work on one batch.
struct BatchRun<'a> {
    context: &'a SearchContext<'a>,
    tasks: &'a [HistogramTask],
    scratch: &'a PerThread<Scratch>,
}

impl BatchRun<'_> {
    fn is_only_shard(&self) -> bool {
        self.context.collective.size() == 1
    }

    /// Builds every task's histograms. If there is only one shard, it also finishes the tasks.
    fn run(&self, tile_tasks: &[TileTask<'_>]) -> Result<()> {
        /// Clearing, subtracting and scanning a cell cost about as much as two updates.
        const COST_PER_LINE: usize = 2 * LANES;
        const NANOSECONDS_PER_COST: f64 = 0.3;
        let cost =
            tile_tasks.iter().map(|task| task.cost + (COST_PER_LINE * task.tile.lines) as f64);
        let thread_pool =
            self.context.thread_pool.for_work(NANOSECONDS_PER_COST * cost.sum::<f64>());
        let mut by_cost = Vec::from_iter(tile_tasks);
        by_cost.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        let stealable = Vec::from_iter(
            by_cost.iter().copied().filter(|task| self.gain_of_stealing(task) > 0.0),
        );
        // After all the tasks, the queue has a turn at stealing for every thread but one.
        let thieves = if stealable.is_empty() { 0 } else { thread_pool.count() - 1 };
        let turns = by_cost.iter().map(|task| (Some(task), task.home));
        let turns = turns.chain((0..thieves).map(|_| (None, None)));
        thread_pool.map_with_affinity(turns, |turn| match turn {
            Some(tile_task) => self.work_on(tile_task),
            None => self.steal_from(&stealable),
        })?;
        Ok(())
    }

    /// Sums the built histograms over all shards, and then finishes the tasks.
    fn finish_across_shards(
        &self,
        tile_tasks: &[TileTask<'_>],
        message: &mut Vec<i64>,
    ) -> Result<()> {
        let mut built = Vec::from_iter(tile_tasks.iter().map(|tile_task| {
            let partial = tile_task.state.lock().unwrap().partial.take();
            (tile_task, partial.map_or_else(PerOutput::new, |partial| partial.histograms))
        }));
        let mut batch = Vec::from_iter(built.iter_mut().flat_map(|(tile_task, histograms)| {
            let pool = tile_task.pool;
            histograms.iter_mut().map(move |histogram| (histogram, pool))
        }));
        all_reduce(&mut batch, self.context.collective, message)?;
        self.context
            .thread_pool
            .map(built, |(tile_task, histograms)| self.finish(tile_task, histograms))?;
        Ok(())
    }

    /// The cost of a task's unclaimed blocks, minus that of clearing and merging one more histogram.
    fn gain_of_stealing(&self, tile_task: &TileTask<'_>) -> f64 {
        const OVERHEAD_PER_CELL: usize = 8;
        let builder = &self.context.builder;
        let blocks = builder.blocks.len();
        // The first block is left to the thread that starts the task.
        let unclaimed = blocks.saturating_sub(tile_task.next_block.load(Ordering::Relaxed).max(1));
        let overhead = OVERHEAD_PER_CELL * LANES * tile_task.tile.lines;
        tile_task.cost * unclaimed as f64 / blocks.max(1) as f64 - overhead as f64
    }

    fn steal_from(&self, tile_tasks: &[&TileTask<'_>]) {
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
    fn work_on(&self, tile_task: &TileTask<'_>) {
        self.context.builder.simd.inline(
            #[inline(always)]
            || {
                if self.work_on_small_node(tile_task).is_some() {
                    return;
                }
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
                        histograms.push(ours.plus(Some(theirs), tile_task.pool));
                    }
                    partial = Partial { blocks: partial.blocks + other.blocks, histograms };
                }
                self.finish(tile_task, partial.histograms);
            },
        );
    }

    /// Does a whole task whose built node is a [`SmallNode`]. `None` if it is not, or cannot be one.
    #[inline(always)]
    fn work_on_small_node(&self, tile_task: &TileTask<'_>) -> Option<()> {
        let SearchContext { builder, tree_width, .. } = self.context;
        let HistogramTask { built, derived, counts } = &self.tasks[tile_task.task];
        let is_exhaustive = built.request.as_ref().is_none_or(|request| request.is_exhaustive());
        let needs_bins = built.keep || counts.is_some() || !is_exhaustive || !self.is_only_shard();
        if built.rows > MAX_SMALL_ROWS as u64 || *tree_width > 1 || needs_bins {
            return None;
        }
        let mut state = tile_task.state.lock().unwrap();
        let Scratch { build, scan } = &mut *self.scratch.local();
        state.parent.iter().all(Histogram::is_packed).then_some(())?;
        let mut node = SmallNode::gather(builder, built.node, tile_task.tile_index, build)?;
        // Claim all the blocks at once.
        let (next_block, blocks) = (&tile_task.next_block, builder.blocks.len());
        next_block.compare_exchange(0, blocks, Ordering::Relaxed, Ordering::Relaxed).ok()?;

        if let Some(derived) = derived {
            let mut histograms = std::mem::take(&mut state.parent);
            node.subtract_from(&mut histograms[0]);
            let groups = &tile_task.tile.groups;
            state.outcomes[1] = self.scan(tile_task, derived, histograms, None, groups, scan);
        }
        if built.request.is_some() {
            let histograms = [node.build(tile_task.pool)].into();
            state.outcomes[0] = self.scan(tile_task, built, histograms, None, node.groups(), scan);
            if let Some(best) = &mut state.outcomes[0].best {
                node.restore_bins(&mut best.rule);
            }
        }
        Some(())
    }

    /// Claims blocks one by one, and builds from them. `None` if other threads have claimed all.
    #[inline(always)]
    fn build(&self, tile_task: &TileTask<'_>) -> Option<Partial> {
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
            let (node, pool) = (task.built.node, tile_task.pool);
            let histogram =
                builder.build(node, tile_task.tile_index, quantity, blocks, pool, scratch);
            histograms.push(histogram);
        }
        Some(Partial { blocks: claimed.len(), histograms })
    }

    /// Derives the sibling's histograms from the complete `built` ones, and scans both nodes.
    fn finish(&self, tile_task: &TileTask<'_>, mut built: PerOutput<Histogram>) {
        let builder = &self.context.builder;
        let (task, pool) = (&self.tasks[tile_task.task], tile_task.pool);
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
        let (groups, scratch) = (&tile_task.tile.groups, &mut self.scratch.local().scan);
        for ((node, histograms), outcome) in nodes.zip(&mut state.outcomes) {
            *outcome = self.scan(tile_task, node, histograms, counts.as_mut(), groups, scratch);
        }
        if let Some(counts) = counts {
            pool.release_warm(counts.into_planes());
        }
    }

    /// Searches one node's `histograms`, which are laid out in `groups`, and then keeps or frees them.
    fn scan(
        &self,
        tile_task: &TileTask<'_>,
        node: &NodeHistogram,
        mut histograms: PerOutput<Histogram>,
        counts: Option<&mut Histogram>,
        groups: &[Group],
        scratch: &mut ScanScratch,
    ) -> Outcome {
        let SearchContext { builder, split_config, binning, .. } = self.context;
        let best = node.request.as_ref().and_then(|request| {
            let node = NodeScan {
                histograms: &mut histograms,
                counts,
                request,
                split_config,
                binning,
                simd: builder.simd,
            };
            builder.simd.run(ScanTile { storage: tile_task.tile.storage, groups, node, scratch })
        });
        if node.keep {
            return Outcome { best, kept: Kept { histograms, thread: thread_index() } };
        }
        histograms.into_iter().for_each(|spent| tile_task.pool.release_warm(spent.into_planes()));
        Outcome { best, kept: Kept::default() }
    }
}
