//! Spreads a batch of jobs over the threads.
//!
//! A task is one job on one tile. It builds, subtracts and scans while the tile's cells are in
//! cache. Only a task too large to leave to one thread has its rows built beforehand, in pieces.

use boskage_runtime::{PerWorker, Result, Workers, spans};

use super::accumulate::{Order, Quantity, Scratch, Shard, join};
use super::histogram::{Histogram, LANES, Line, Pool};
use super::layout::Tile;
use super::scan::Scan;
use crate::Problem;
use crate::backend::{Capacity, Job, Visit};
use crate::split::{Candidate, PerOutput};

/// For trees with `width` outputs.
pub(super) fn capacity(tiles: &[Tile], width: usize, threads: usize) -> Capacity {
    const BYTES_TO_KEEP: usize = 256 << 20;
    const BYTES_IN_BATCH: usize = 4 << 20;
    let lines = tiles.iter().map(|tile| tile.lines).sum::<usize>().max(1);
    let bytes = width * lines * size_of::<Line>();
    let row_cost = tiles.iter().map(|tile| tile.row_cost).sum::<f64>().max(1.0);
    Capacity {
        trees: 1,
        // Nodes that are divided together share the columns that they read.
        splits: (BYTES_IN_BATCH / bytes).max(2 * threads).min(128),
        kept: (BYTES_TO_KEEP / bytes).clamp(2, 1024),
        // A cell's round trip through memory takes about as long as an update.
        rows_worth_keeping: ((lines * LANES) as f64 / row_cost) as u64,
    }
}

pub(super) struct Searcher {
    pools: Vec<Pool>,
    /// By slot, and then by tile.
    kept: Vec<Vec<PerOutput<Histogram>>>,
    scratch: PerWorker<Scratch>,
}

struct Task {
    job: usize,
    tile: usize,
    cost: f64,
    /// Empty if nothing is derived.
    parent: PerOutput<Histogram>,
    /// The parts of the built node's histograms, if they were built beforehand.
    parts: Vec<(Quantity, Histogram)>,
}

/// For each visit: its best split in the tile, and its histograms if they are kept.
type Outcome = [(Option<Candidate>, PerOutput<Histogram>); 2];

impl Searcher {
    pub(super) fn new(tiles: &[Tile], workers: &Workers) -> Self {
        Self {
            pools: tiles.iter().map(Pool::new).collect(),
            kept: Vec::new(),
            scratch: PerWorker::new(workers),
        }
    }

    pub(super) fn search(
        &mut self,
        problem: &Problem<'_>,
        shard: &Shard<'_>,
        jobs: &[Job],
    ) -> Result<Vec<Option<Candidate>>> {
        let mut tasks = self.plan(shard, jobs);
        self.build_in_pieces(problem, shard, jobs, &mut tasks)?;
        tasks.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        let outcomes = problem.workers.map(tasks, |task| {
            let (job, tile) = (task.job, task.tile);
            let outcome = shard.simd.inline(
                #[inline(always)]
                || self.finish(problem, shard, &jobs[job], task),
            );
            (job, tile, outcome)
        })?;

        let mut best = vec![[None, None]; jobs.len()];
        for (job, tile, outcome) in outcomes {
            for ((visit, best), (candidate, kept)) in
                jobs[job].visits().zip(&mut best[job]).zip(outcome)
            {
                *best = Candidate::better(best.take(), candidate);
                self.kept[visit.slot.0][tile] = kept;
            }
        }
        Ok(jobs
            .iter()
            .zip(best)
            .flat_map(|(job, best)| best.into_iter().take(job.visits().count()))
            .collect())
    }

    fn plan(&mut self, shard: &Shard<'_>, jobs: &[Job]) -> Vec<Task> {
        let tiles = &shard.cells.tiles;
        let slots = jobs
            .iter()
            .flat_map(Job::visits)
            .map(|visit| visit.slot.0 + 1)
            .fold(self.kept.len(), usize::max);
        self.kept.resize_with(slots, || tiles.iter().map(|_| PerOutput::new()).collect());

        let mut tasks = Vec::with_capacity(jobs.len() * tiles.len());
        for (index, job) in jobs.iter().enumerate() {
            let rows: usize = shard
                .blocks
                .iter()
                .map(|block| block.row_sets.selected(job.built.node).len())
                .sum();
            for (tile, pool) in self.pools.iter().enumerate() {
                let mut take = |visit: &Visit| std::mem::take(&mut self.kept[visit.slot.0][tile]);
                take(&job.built).into_iter().for_each(|stale| pool.recycle(stale));
                let (parent, cost) = (
                    job.derived.as_ref().map(take).unwrap_or_default(),
                    rows as f64 * tiles[tile].row_cost,
                );
                tasks.push(Task { job: index, tile, cost, parent, parts: Vec::new() });
            }
        }
        tasks
    }

    /// Among several shards every task is built here, since the sum over them comes before the rest.
    fn build_in_pieces(
        &self,
        problem: &Problem<'_>,
        shard: &Shard<'_>,
        jobs: &[Job],
        tasks: &mut [Task],
    ) -> Result<()> {
        /// A caller's request to stop is seen only between pieces.
        const MOST_COST: f64 = 2e8;
        let (collective, threads) = (&*problem.member.collective, problem.workers.count());
        let share = tasks.iter().map(|task| task.cost).sum::<f64>() / (2 * threads - 1) as f64;
        let blocks = shard.blocks.len();

        let mut pieces = Vec::new();
        for (index, task) in tasks.iter().enumerate() {
            // A piece must be worth clearing and merging a histogram for.
            let least = (16 * LANES * shard.cells.tiles[task.tile].lines) as f64;
            let count = ((task.cost / share.min(MOST_COST).max(least)).ceil() as usize)
                .clamp(1, blocks.max(1));
            if count > 1 || collective.size() > 1 {
                let job = &jobs[task.job];
                let sums = (0..problem.tree_width()).map(Quantity::Sums);
                for quantity in sums.chain(job.counts.map(|_| Quantity::Counts)) {
                    let borders = |piece: std::ops::Range<usize>| {
                        piece.start * blocks / count..piece.end * blocks / count
                    };
                    let order = |blocks| {
                        (index, Order { node: job.built.node, tile: task.tile, blocks, quantity })
                    };
                    pieces.extend(spans(0..count, 1).map(borders).map(order));
                }
            }
        }
        let built = problem.workers.map(&pieces, |(_, order)| self.build(shard, order))?;
        for ((index, order), mut histogram) in pieces.iter().zip(built) {
            let task = &mut tasks[*index];
            if collective.size() > 1 && order.blocks.end == blocks {
                let pool = &self.pools[order.tile];
                let parts = task.parts.extract_if(.., |(quantity, _)| *quantity == order.quantity);
                let whole = parts.fold(histogram, |sum, (_, part)| sum.merged(part, pool));
                histogram = whole.summed_across(collective, pool)?;
            }
            task.parts.push((order.quantity, histogram));
            task.cost = f64::INFINITY;
        }
        Ok(())
    }

    fn build(&self, shard: &Shard<'_>, order: &Order) -> Histogram {
        shard.simd.inline(
            #[inline(always)]
            || shard.build(order, &self.pools[order.tile], &mut self.scratch.mine()),
        )
    }

    #[inline(always)]
    fn finish(&self, problem: &Problem<'_>, shard: &Shard<'_>, job: &Job, task: Task) -> Outcome {
        let (tile, pool, mut parts) =
            (task.tile, &self.pools[task.tile], task.parts.into_iter().peekable());
        let mut whole = |quantity| {
            let mut joined = None;
            while let Some((_, part)) = parts.next_if(|part| part.0 == quantity) {
                joined = Some(join(joined, part, pool));
            }
            let order =
                Order { node: job.built.node, tile, blocks: 0..shard.blocks.len(), quantity };
            joined.unwrap_or_else(|| self.build(shard, &order))
        };
        let (mut built, mut derived) = (PerOutput::new(), PerOutput::new());
        let mut parents = task.parent.into_iter();
        for output in 0..problem.tree_width() {
            built.push(whole(Quantity::Sums(output)));
            if let Some(parent) = parents.next() {
                derived.push(parent.without(&built[output], pool));
            }
        }
        let mut counts = job.counts.map(|_| whole(Quantity::Counts));

        let mut outcome = Outcome::default();
        for ((visit, mut sums), outcome) in job.visits().zip([built, derived]).zip(&mut outcome) {
            let (rules, binning, tile) =
                (&problem.rules, &*problem.binning, &shard.cells.tiles[tile]);
            if let Some(query) = &visit.query {
                outcome.0 = shard.simd.run(Scan {
                    tile,
                    sums: &mut sums,
                    counts: counts.as_mut(),
                    query,
                    rules,
                    binning,
                });
            }
            match visit.keep {
                true => outcome.1 = sums,
                false => sums.into_iter().for_each(|spent| pool.recycle(spent)),
            }
        }
        counts.into_iter().for_each(|counts| pool.recycle(counts));
        outcome
    }
}
