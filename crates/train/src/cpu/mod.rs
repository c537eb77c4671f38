//! The CPU back end.
//!
//! Rows are cut into blocks that fit in cache. Each block has its own bins, scores, gradients and
//! row lists, so one thread takes a block through a step without touching any other. Histograms
//! are cut the other way, into tiles of columns.

mod accumulate;
mod batch;
mod cells;
mod evaluation;
mod gradients;
mod histogram;
mod layout;
mod row_sets;
mod scan;
mod scores;
mod search;

use std::sync::Arc;

use boskage_math::{Chance, ExactSum, Simd};
use boskage_model::Forest;
use boskage_runtime::{PerWorker, Result, ensure_memory, spans};

use self::cells::Cells;
pub(crate) use self::evaluation::measure_margins;
use self::gradients::{Differentiate, Gradients};
use self::row_sets::{Divide, RowSets, Sieve};
use self::scores::Scores;
use self::search::Searcher;
use crate::backend::{Capacity, Job, NodeId, Partition};
use crate::fixed_point::{RowCount, Scale, Summary};
use crate::split::Candidate;
use crate::{Backend, Metric, Problem};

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
    evaluations: Vec<Vec<Scores>>,
    /// The scale that each output's gradients are rounded by.
    scales: Vec<Scale>,
    /// The output of each node's tree.
    outputs: Vec<usize>,
    searcher: Searcher,
    scratch: PerWorker<row_sets::Scratch>,
}

/// What changes as training goes on, for one block of rows.
struct Block {
    scores: Scores,
    gradients: Gradients,
    row_sets: RowSets,
}

impl<'a> CpuBackend<'a> {
    pub fn new(problem: Arc<Problem<'a>>, tuning: Tuning) -> Result<Self> {
        let workers = &problem.workers;
        let length_for =
            |rows| tuning.block_rows.unwrap_or_else(|| block_length(rows, workers.count()));
        let block_rows = length_for(problem.training.features.rows());
        let (rows, outputs) = (problem.training.features.rows(), problem.outputs());
        let bytes = rows * outputs * (size_of::<f64>() + size_of::<i64>());
        ensure_memory(
            bytes,
            format_args!("training on {rows} rows with {outputs} outputs or classes"),
        )?;
        let cells = problem.binning.stored(
            |cells: &Cells| cells.block_rows == block_rows,
            || Cells::new(&problem.binning, &problem.training.features, block_rows, workers),
        )?;
        let blocks = workers.map(&cells.blocks, |block| Block {
            scores: Scores::starting(&problem, &problem.training, block.rows.clone()),
            gradients: Gradients::new(block.rows.len(), problem.outputs()),
            row_sets: RowSets::default(),
        })?;
        let evaluations = problem.evaluations.iter().map(|set| {
            let rows = set.features.rows();
            workers
                .map(spans(0..rows, length_for(rows)), |rows| Scores::starting(&problem, set, rows))
        });
        Ok(Self {
            evaluations: evaluations.collect::<Result<_>>()?,
            searcher: Searcher::new(&cells.tiles, workers),
            scratch: PerWorker::new(workers),
            scales: Vec::new(),
            outputs: Vec::new(),
            problem,
            tuning,
            cells,
            blocks,
        })
    }
}

/// Blocks of one length, as many for each thread, and none so short that it is all overhead.
fn block_length(rows: usize, threads: usize) -> usize {
    const LEAST: usize = 2048;
    let blocks = rows.div_ceil(MAX_BLOCK_ROWS).next_multiple_of(threads).max(1);
    rows.div_ceil(blocks).max(LEAST)
}

impl Backend for CpuBackend<'_> {
    fn capacity(&self) -> Capacity {
        let measured = || search::capacity(&self.cells.tiles, self.problem.workers.count());
        self.tuning.capacity.unwrap_or_else(measured)
    }

    fn select_rows(&mut self, sample: Option<Chance>) -> Result<RowCount> {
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
        let summaries =
            problem.workers.map(&mut self.blocks, |Block { scores, gradients, .. }| {
                let labels = &problem.training.labels[scores.rows()];
                simd.run(Differentiate { loss: problem.loss, labels, scores, scales, gradients })
            })?;
        Ok(Summary::merge_all(scales.len(), summaries))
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
        Ok((0..partitions.len()).map(|at| counts.iter().map(|block| block[at]).sum()).collect())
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

    fn add_leaves(&mut self, leaves: &[(NodeId, f64)]) -> Result<()> {
        self.problem.workers.map(&mut self.blocks, |block| {
            for &(node, value) in leaves {
                let margins = block.scores.margins_mut(self.outputs[node.0]);
                for rows in [block.row_sets.selected(node), block.row_sets.idle(node)] {
                    rows.iter().for_each(|&row| margins[usize::from(row)] += value);
                }
            }
        })?;
        Ok(())
    }

    fn advance_evaluations(&mut self, trees: &Forest) -> Result<()> {
        for (set, blocks) in self.problem.evaluations.iter().zip(&mut self.evaluations) {
            let reader = set.features.reader(trees.features.iter().copied());
            self.problem
                .workers
                .map(blocks, |scores| evaluation::advance(scores, &reader, trees))?;
        }
        Ok(())
    }

    fn measure(&mut self, set: usize, metrics: &[Metric]) -> Result<Vec<ExactSum>> {
        let (problem, simd) = (&*self.problem, self.tuning.simd);
        let (link, rows) = (problem.loss.link(), &problem.evaluations[set]);
        let parts = problem.workers.map(&self.evaluations[set], |scores| {
            simd.run(evaluation::Measure { link, metrics, rows, scores })
        })?;
        Ok(ExactSum::merge_all(metrics.len(), &parts))
    }
}
