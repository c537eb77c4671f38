//! The CPU back end.
//!
//! Rows are cut into blocks that fit in cache. Each block has its own bins, scores, gradients and
//! row lists, so one thread takes a block through a step without touching any other. Histograms
//! are cut the other way, into tiles of columns.

mod accumulate;
mod batch;
mod cells;
mod gradients;
mod histogram;
mod layout;
mod metrics;
mod patches;
mod row_sets;
mod scan;
mod scores;
mod search;

use std::iter::Sum;
use std::sync::Arc;

use boskage_math::{ExactSum, Simd};
use boskage_model::Forest;
use boskage_runtime::{PerWorker, Result, ensure_memory, spans};

use self::cells::Cells;
use self::gradients::{Differentiate, Gradients};
pub(crate) use self::metrics::measure_margins;
use self::patches::{Patches, SumMoments, Survey};
use self::row_sets::{Divide, RowSets, Sieve};
use self::scores::Scores;
use self::search::Searcher;
use crate::backend::{Capacity, Draft, Job, Leaf, Partition, Ranks};
use crate::fixed_point::{RowCount, Scale, Summary};
use crate::moments::{Extent, Frame, Patch};
use crate::quantiles::{self, Item};
use crate::sampling::{SIZE_CLASSES, Sample};
use crate::split::Candidate;
use crate::{Backend, Problem};

/// A row's index within its block fits in 16 bits, and so does the end of a range of them.
const MAX_BLOCK_ROWS: usize = 1 << 15;

/// Choices that change only the speed. Tests vary them to show that.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    pub simd: Simd,
    pub block_rows: Option<usize>,
    pub capacity: Option<Capacity>,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { simd: Simd::best(), block_rows: None, capacity: None }
    }
}

pub struct CpuBackend<'a> {
    problem: Arc<Problem<'a>>,
    tuning: Tuning,
    cells: Arc<Cells>,
    blocks: Vec<Block>,
    /// For each table after the training one.
    evaluations: Vec<Vec<Scores>>,
    /// What was last [supplied](Backend::supply).
    given: Vec<f64>,
    /// The scale that each output's gradients are rounded by.
    scales: Vec<Scale>,
    /// The first output of each node's tree.
    outputs: Vec<usize>,
    searcher: Searcher,
    scratch: PerWorker<row_sets::Scratch>,
}

/// What changes as training goes on, for one block of rows.
struct Block {
    scores: Scores,
    gradients: Gradients,
    row_sets: RowSets,
    patches: Patches,
}

impl Block {
    #[inline(always)]
    fn add_leaves(&mut self, drafts: &[Draft]) {
        for draft @ Draft { tree, .. } in drafts {
            for Leaf { node, output, place } in draft.leaves() {
                let (margins, value) = (self.scores.margins_mut(output), tree.values[place]);
                if let Some(linear) = &tree.nodes[place / tree.width()].linear {
                    self.patches.add(node, (linear, value), &self.row_sets, margins);
                    continue;
                }
                for rows in [self.row_sets.selected(node), self.row_sets.idle(node)] {
                    rows.iter().for_each(|&row| margins[usize::from(row)] += value);
                }
            }
        }
    }
}

impl<'a> CpuBackend<'a> {
    pub fn new(problem: Arc<Problem<'a>>, tuning: Tuning) -> Result<Self> {
        let workers = &problem.workers;
        let length_for =
            |rows| tuning.block_rows.unwrap_or_else(|| block_length(rows, workers.count()));
        let block_rows = length_for(problem.training().features.rows());
        let (rows, outputs) = (problem.training().features.rows(), problem.outputs());
        let bytes = rows * outputs * (size_of::<f64>() + size_of::<i64>());
        ensure_memory(
            bytes,
            format_args!("training on {rows} rows with {outputs} outputs or classes"),
        )?;
        let cells = problem.binning.stored(
            |cells: &Cells| cells.block_rows == block_rows,
            || Cells::new(&problem.binning, &problem.training().features, block_rows, workers),
        )?;
        let blocks = workers.map(&cells.blocks, |block| Block {
            scores: Scores::starting(&problem, problem.training(), block.rows.clone()),
            gradients: Gradients::new(block.rows.len(), problem.outputs()),
            row_sets: RowSets::default(),
            patches: Patches::default(),
        })?;
        let evaluations = problem.tables[1..].iter().map(|set| {
            let rows = set.features.rows();
            workers
                .map(spans(0..rows, length_for(rows)), |rows| Scores::starting(&problem, set, rows))
        });
        Ok(Self {
            evaluations: evaluations.collect::<Result<_>>()?,
            searcher: Searcher::new(&cells.tiles, workers),
            scratch: PerWorker::new(workers),
            given: Vec::new(),
            scales: Vec::new(),
            outputs: Vec::new(),
            problem,
            tuning,
            cells,
            blocks,
        })
    }

    fn scores(&self, table: usize) -> Vec<&Scores> {
        match table {
            0 => self.blocks.iter().map(|block| &block.scores).collect(),
            _ => self.evaluations[table - 1].iter().collect(),
        }
    }
}

/// Blocks of one length, as many for each thread, and none so short that it is all overhead.
fn block_length(rows: usize, threads: usize) -> usize {
    const LEAST: usize = 2048;
    let blocks = rows.div_ceil(MAX_BLOCK_ROWS).next_multiple_of(threads).max(1);
    rows.div_ceil(blocks).max(LEAST)
}

/// The sums over the blocks of their `count` numbers each.
fn add_up<T: Copy + Sum>(count: usize, blocks: &[Vec<T>]) -> Vec<T> {
    (0..count).map(|at| blocks.iter().map(|block| block[at]).sum()).collect()
}

impl Backend for CpuBackend<'_> {
    fn capacity(&self) -> Capacity {
        let measured = || {
            search::capacity(
                &self.cells.tiles,
                self.problem.tree_width(),
                self.problem.workers.count(),
            )
        };
        self.tuning.capacity.unwrap_or_else(measured)
    }

    fn margins(&mut self, table: usize) -> Result<Vec<f64>> {
        let (blocks, outputs) = (self.scores(table), 0..self.problem.outputs());
        let of_output =
            |output| blocks.iter().map(move |block| &block.margins(output)[..block.rows().len()]);
        Ok(Vec::from_iter(outputs.flat_map(of_output)).concat())
    }

    fn supply(&mut self, derivatives: Vec<f64>) -> Result<()> {
        self.given = derivatives;
        Ok(())
    }

    fn select_rows(&mut self, sample: &Sample) -> Result<RowCount> {
        let problem = &*self.problem;
        let counts = problem.workers.map(&mut self.blocks, |block| {
            let count = block.gradients.select(problem, block.scores.rows(), sample);
            block.row_sets.select(
                block.scores.rows().len(),
                block.gradients.weights(),
                &mut self.scratch.mine(),
            );
            count
        })?;
        Ok(counts.into_iter().fold(RowCount::default(), RowCount::merged))
    }

    fn differentiate(&mut self, scales: &[Scale]) -> Result<Vec<Summary>> {
        let (problem, simd) = (&*self.problem, self.tuning.simd);
        self.scales = scales.to_vec();
        let (losses, rows) = (&problem.task.losses[..], problem.targets.rows);
        let labels = &Vec::from_iter((0..losses.len()).map(|output| match &self.given[..] {
            [] => problem.targets.of(output),
            given => [output, losses.len() + output].map(|column| &given[column * rows..][..rows]),
        }));
        let summaries =
            problem.workers.map(&mut self.blocks, |Block { scores, gradients, .. }| {
                simd.run(Differentiate { losses, labels, scores, scales, gradients })
            })?;
        Ok(Summary::merge_all(scales.len(), summaries))
    }

    fn count_sizes(&mut self) -> Result<Vec<u64>> {
        let count = |block: &Block| block.gradients.count_sizes(block.scores.rows().len());
        let counts = self.problem.workers.map(&self.blocks, count)?;
        Ok(add_up(SIZE_CLASSES, &counts))
    }

    fn plant(&mut self, outputs: &[usize]) -> Result<()> {
        self.outputs = outputs.to_vec();
        self.problem.workers.map(&mut self.blocks, |block| block.row_sets.plant(outputs.len()))?;
        Ok(())
    }

    fn partition(&mut self, partitions: &[Partition]) -> Result<Vec<u64>> {
        let sieves: Vec<Sieve> = partitions
            .iter()
            .map(|partition| Sieve::new(partition, &self.problem.binning))
            .collect();
        for partition in partitions {
            self.outputs.extend([self.outputs[partition.node.0]; 2]);
        }
        let (cells, sieves) = (&*self.cells, &sieves[..]);
        let counts = self.problem.workers.map(
            self.blocks.iter_mut().enumerate(),
            |(block, Block { row_sets, .. })| {
                self.tuning.simd.run(Divide {
                    row_sets,
                    cells,
                    block,
                    sieves,
                    scratch: &mut self.scratch.mine(),
                })
            },
        )?;
        Ok(add_up(partitions.len(), &counts))
    }

    fn search(&mut self, jobs: &[Job]) -> Result<Vec<Option<Candidate>>> {
        let shard = accumulate::Shard {
            cells: &self.cells,
            blocks: &self.blocks,
            scales: &self.scales,
            outputs: &self.outputs,
            simd: self.tuning.simd,
        };
        self.searcher.search(&self.problem, &shard, jobs)
    }

    fn find_residuals(&mut self, requests: &[Ranks]) -> Result<Vec<f64>> {
        let problem = &*self.problem;
        let residuals = |request: usize| {
            let Ranks { node, output, .. } = requests[request];
            let mut items = Vec::with_capacity(
                self.blocks.iter().map(|it| it.row_sets.selected(node).len()).sum(),
            );
            for Block { scores, gradients, row_sets, .. } in &self.blocks {
                let labels = &problem.targets.of(output)[0][scores.rows()];
                let (margins, rounded) = (scores.margins(output), gradients.of(output));
                let rows = row_sets.selected(node).iter().map(|&row| usize::from(row));
                items.extend(
                    rows.map(|row| Item::new(labels[row] - margins[row], rounded.at(row).hessian)),
                );
            }
            items
        };
        let ranks = Vec::from_iter(requests.iter().map(|request| request.ranks));
        quantiles::select(&ranks, residuals, &*problem.member.collective, &problem.workers)
    }

    fn survey(&mut self, patches: &[Patch]) -> Result<Vec<Extent>> {
        let (features, simd) = (&self.problem.training().features, self.tuning.simd);
        let parts = self
            .problem
            .workers
            .map(&mut self.blocks, |block| simd.run(Survey { block, features, patches }))?;
        Ok(Extent::merge_all(patches, parts))
    }

    fn sum_moments(&mut self, patches: &[Patch], frames: &[Frame]) -> Result<Vec<i64>> {
        let (targets, simd) = (&self.problem.targets, self.tuning.simd);
        let parts = self
            .problem
            .workers
            .map(&self.blocks, |block| simd.run(SumMoments { block, targets, patches, frames }))?;
        Ok(add_up(frames.iter().map(Frame::moments).sum(), &parts))
    }

    fn add_leaves(&mut self, drafts: &[Draft]) -> Result<()> {
        let add = |block: &mut Block| {
            self.tuning.simd.inline(
                #[inline(always)]
                || block.add_leaves(drafts),
            )
        };
        self.problem.workers.map(&mut self.blocks, add).map(drop)
    }

    fn add_trees(&mut self, table: usize, trees: &Forest) -> Result<()> {
        let blocks: Vec<&mut Scores> = match table {
            0 => self.blocks.iter_mut().map(|block| &mut block.scores).collect(),
            _ => self.evaluations[table - 1].iter_mut().collect(),
        };
        let reader = self.problem.tables[table].features.reader(trees.features.iter().copied());
        self.problem.workers.map(blocks, |scores| scores.add_trees(&reader, trees)).map(drop)
    }

    fn measure(&mut self, trial: usize) -> Result<Vec<ExactSum>> {
        let (problem, simd) = (&*self.problem, self.tuning.simd);
        let (link, judge) = (problem.task.link, &problem.trials[trial].judge);
        let blocks = self.scores(problem.trials[trial].table);
        let parts = problem
            .workers
            .map(blocks, |scores| simd.run(metrics::Measure { link, judge, scores }))?;
        Ok(ExactSum::merge_all(judge.probes.len(), &parts))
    }
}
