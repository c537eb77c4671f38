//! Spreads a batch of jobs over the threads.
//!
//! A task is one job on one tile. It builds, subtracts and scans while the tile's cells are in
//! cache. Threads start the largest tasks first. One that finds none left to start takes blocks from
//! a task that is under way, and whoever brings in a task's last block finishes it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use boskage_runtime::{PerThread, Result, ThreadPool};
use boskage_train::Problem;
use boskage_train::backend::{Capacity, HistogramTask, NodeHistogram};
use boskage_train::split::{Candidate, PerOutput};

use crate::accumulate::{self, Order, Quantity, Shard};
use crate::across::sum_across;
use crate::bin_matrix::BinMatrix;
use crate::histogram::{Histogram, LANES, Line};
use crate::pool::Pool;
use crate::scan::{self, Node, Scan};

/// For trees with `width` outputs.
pub(crate) fn capacity(bin_matrix: &BinMatrix, width: usize, threads: usize) -> Capacity {
    const MIN_BYTES_TO_KEEP: usize = 12 << 20;
    const MIN_KEPT: usize = 16;
    const BYTES_IN_BATCH: usize = 4 << 20;
    let tiles = &bin_matrix.tiles;
    let lines = tiles.iter().map(|tile| tile.lines).sum::<usize>().max(1);
    let bytes = width * lines * size_of::<Line>();
    let row_cost = tiles.iter().map(|tile| tile.row_cost).sum::<f64>().max(1.0);
    let bytes_to_keep = MIN_BYTES_TO_KEEP.max(bin_matrix.dense_bytes() / 4);
    Capacity {
        trees: 1,
        // Nodes that are divided together share the columns that they read.
        splits: (BYTES_IN_BATCH / bytes).max((4 * threads).div_ceil(tiles.len().max(1))).min(128),
        spare_splits: 0,
        kept: (bytes_to_keep / bytes).clamp(MIN_KEPT, 1024),
        // A cell's round trip through memory takes about as long as an update.
        rows_worth_keeping: ((lines * LANES) as f64 / row_cost) as u64,
    }
}

pub(crate) struct Searcher {
    pools: Vec<Pool>,
    pool_of_tile: Vec<usize>,
    /// By slot, and then by tile.
    kept: Vec<Vec<PerOutput<Histogram>>>,
    scratch: PerThread<(accumulate::Scratch, scan::Scratch)>,
    /// Room for what is summed across shards.
    message: Mutex<Vec<i64>>,
}

struct Task {
    job: usize,
    tile: usize,
    /// The time that its rows take, in dense cell updates.
    cost: f64,
    /// The first block that no thread has taken.
    next_block: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Empty if nothing is derived.
    parent: PerOutput<Histogram>,
    part: Option<Part>,
    /// For each visit: its best split in the tile, and its histograms if they are kept.
    outcome: [(Option<Candidate>, PerOutput<Histogram>); 2],
}

/// The built node's histograms over some blocks: one for each output, and then any counts.
struct Part {
    blocks: usize,
    histograms: PerOutput<Histogram>,
}

impl Searcher {
    pub(crate) fn new(bin_matrix: &BinMatrix, thread_pool: &ThreadPool) -> Self {
        let (pools, pool_of_tile) = Pool::for_tiles(&bin_matrix.tiles, thread_pool);
        Self {
            pools,
            pool_of_tile,
            kept: Vec::new(),
            scratch: PerThread::new(thread_pool),
            message: Mutex::default(),
        }
    }

    pub(crate) fn search(
        &mut self,
        problem: &Problem<'_>,
        shard: &Shard<'_>,
        jobs: &[HistogramTask],
    ) -> Result<Vec<Option<Candidate>>> {
        let tasks = self.plan(shard, jobs);
        Crew { searcher: self, problem, shard, jobs }.run(&tasks)?;

        let mut best = vec![[None, None]; jobs.len()];
        for Task { job, tile, state, .. } in tasks {
            let outcome = state.into_inner().unwrap().outcome;
            for ((visit, best), (candidate, kept)) in
                jobs[job].nodes().zip(&mut best[job]).zip(outcome)
            {
                *best = Candidate::better(best.take(), candidate);
                self.kept[visit.slot.0][tile] = kept;
            }
        }
        Ok(jobs
            .iter()
            .zip(best)
            .flat_map(|(job, best)| best.into_iter().take(job.nodes().count()))
            .collect())
    }

    fn plan(&mut self, shard: &Shard<'_>, jobs: &[HistogramTask]) -> Vec<Task> {
        let tiles = &shard.bin_matrix.tiles;
        let slots = jobs
            .iter()
            .flat_map(HistogramTask::nodes)
            .map(|visit| visit.slot.0 + 1)
            .fold(self.kept.len(), usize::max);
        self.kept.resize_with(slots, || tiles.iter().map(|_| PerOutput::new()).collect());

        let mut tasks = Vec::with_capacity(jobs.len() * tiles.len());
        for (index, job) in jobs.iter().enumerate() {
            for (tile, passes) in shard.plan(job.built.node).passes.iter().enumerate() {
                let mut take =
                    |visit: &NodeHistogram| std::mem::take(&mut self.kept[visit.slot.0][tile]);
                let pool = &self.pools[self.pool_of_tile[tile]];
                take(&job.built).into_iter().for_each(|stale| pool.retire(stale));
                if passes.is_some() {
                    let parent = job.derived.as_ref().map(take).unwrap_or_default();
                    tasks.push(Task {
                        job: index,
                        tile,
                        cost: job.built.rows as f64 * tiles[tile].row_cost,
                        next_block: AtomicUsize::new(0),
                        state: Mutex::new(State { parent, ..State::default() }),
                    });
                }
            }
        }
        tasks
    }
}

/// What the threads share while they work on one batch.
struct Crew<'a> {
    searcher: &'a Searcher,
    problem: &'a Problem<'a>,
    shard: &'a Shard<'a>,
    jobs: &'a [HistogramTask],
}

impl Crew<'_> {
    fn run(&self, tasks: &[Task]) -> Result<()> {
        let (thread_pool, collective) =
            (&self.problem.context.thread_pool, self.problem.context.collective());
        let mut by_cost = Vec::from_iter(tasks);
        by_cost.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        let large = Vec::from_iter(by_cost.iter().copied().filter(|it| self.spare_cost(it) > 0.0));
        let helpers = if large.is_empty() { 0 } else { thread_pool.count() - 1 };
        let turns = by_cost.iter().map(Some).chain((0..helpers).map(|_| None));
        thread_pool.map(turns, |task| match task {
            Some(task) => self.work_on(task),
            None => self.help(&large),
        })?;
        if collective.size() == 1 {
            return Ok(());
        }

        let parts = tasks.iter().map(|task| task.state.lock().unwrap().part.take());
        let parts =
            Vec::from_iter(parts.map(|part| part.map_or_else(PerOutput::new, |it| it.histograms)));
        let counts = Vec::from_iter(parts.iter().map(|histograms| histograms.len()));
        let batch = tasks.iter().zip(parts).flat_map(|(task, histograms)| {
            histograms.into_iter().map(|histogram| (histogram, self.pool(task)))
        });
        let mut summed =
            sum_across(batch.collect(), collective, &mut self.searcher.message.lock().unwrap())?;
        let summed = tasks
            .iter()
            .zip(counts)
            .map(|(task, count)| (task, summed.by_ref().take(count).collect()));
        thread_pool.map(summed, |(task, histograms)| self.finish(task, histograms)).map(drop)
    }

    fn pool(&self, task: &Task) -> &Pool {
        &self.searcher.pools[self.searcher.pool_of_tile[task.tile]]
    }

    /// What is left of a task, beyond the cost of clearing and merging another histogram for it.
    fn spare_cost(&self, task: &Task) -> f64 {
        let blocks = self.shard.blocks.len();
        let left = blocks.saturating_sub(task.next_block.load(Ordering::Relaxed).max(1));
        let overhead = 8 * LANES * self.shard.bin_matrix.tiles[task.tile].lines;
        task.cost * left as f64 / blocks.max(1) as f64 - overhead as f64
    }

    fn help(&self, tasks: &[&Task]) {
        while self.problem.context.thread_pool.check_interrupt().is_ok() {
            let spare = tasks.iter().map(|&task| (self.spare_cost(task), task));
            match spare.max_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((cost, task)) if cost > 0.0 => self.work_on(task),
                _ => return,
            }
        }
    }

    fn work_on(&self, task: &Task) {
        self.shard.simd.inline(
            #[inline(always)]
            || {
                let Some(mut part) = self.build(task) else { return };
                let (blocks, is_alone) = (self.shard.blocks.len(), self.is_alone());
                while !is_alone || part.blocks < blocks {
                    let mut state = task.state.lock().unwrap();
                    let Some(other) = state.part.take() else {
                        state.part = Some(part);
                        return;
                    };
                    drop(state);
                    let mut joined = PerOutput::new();
                    for (ours, theirs) in part.histograms.into_iter().zip(other.histograms) {
                        joined.push(ours.joined(Some(theirs), self.pool(task)));
                    }
                    part = Part { blocks: part.blocks + other.blocks, histograms: joined };
                }
                self.finish(task, part.histograms);
            },
        );
    }

    fn is_alone(&self) -> bool {
        self.problem.context.collective().size() == 1
    }

    /// From the blocks that this thread gets to first. A shard with no rows has one, which is empty.
    #[inline(always)]
    fn build(&self, task: &Task) -> Option<Part> {
        /// After so many updates, a caller may have asked to stop.
        const COST_BETWEEN_CHECKS: f64 = 1e7;
        let (job, blocks) = (&self.jobs[task.job], self.shard.blocks.len());
        let take = || Some(task.next_block.fetch_add(1, Ordering::Relaxed));
        let first = take().filter(|&block| block < blocks.max(1))?;
        let may_go_on = || {
            task.cost < COST_BETWEEN_CHECKS
                || self.problem.context.thread_pool.check_interrupt().is_ok()
        };
        let later = std::iter::from_fn(|| take().filter(|_| may_go_on()));
        let mut fresh = [first].into_iter().chain(later).take_while(|&block| block < blocks);

        let (scratch, mut taken) = (&mut self.searcher.scratch.local().0, Vec::new());
        let sums = (0..self.problem.trees.width).map(Quantity::Gradients);
        let mut histograms = PerOutput::new();
        for quantity in sums.chain(job.counts.map(|_| Quantity::Counts)) {
            // The first takes blocks, and the others go through the same ones.
            let mut at = 0;
            let blocks = std::iter::from_fn(|| {
                if histograms.is_empty() {
                    taken.extend(fresh.next());
                }
                at += 1;
                taken.get(at - 1).copied()
            });
            let order = Order { node: job.built.node, tile: task.tile, quantity };
            let histogram = self.shard.build(order, blocks, self.pool(task), scratch);
            histograms.push(histogram);
        }
        Some(Part { blocks: taken.len(), histograms })
    }

    fn finish(&self, task: &Task, mut built: PerOutput<Histogram>) {
        let (job, pool, simd) = (&self.jobs[task.job], self.pool(task), self.shard.simd);
        let (mut state, mut derived) = (task.state.lock().unwrap(), PerOutput::new());
        let mut counts = job.counts.and_then(|_| built.pop());
        simd.inline(
            #[inline(always)]
            || {
                for (parent, built) in std::mem::take(&mut state.parent).into_iter().zip(&built) {
                    derived.push(parent.without(built, pool));
                }
            },
        );
        for ((visit, mut sums), outcome) in
            job.nodes().zip([built, derived]).zip(&mut state.outcome)
        {
            if let Some(request) = &visit.request {
                let (split_config, binning) =
                    (&self.problem.trees.split_config, &*self.problem.data.binning);
                outcome.0 = simd.run(Scan {
                    tile: &self.shard.bin_matrix.tiles[task.tile],
                    node: Node {
                        sums: &mut sums,
                        counts: counts.as_mut(),
                        request,
                        split_config,
                        binning,
                    },
                    scratch: &mut self.searcher.scratch.local().1,
                });
            }
            match visit.keep {
                true => outcome.1 = sums,
                false => sums.into_iter().for_each(|spent| pool.recycle(spent)),
            }
        }
        counts.into_iter().for_each(|counts| pool.recycle(counts));
    }
}
