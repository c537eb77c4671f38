//! The CPU back end.
//!
//! Rows are cut into blocks that fit in cache. Each block has its own bins, scores, gradients and
//! row lists, so one thread takes a block through a step without touching any other. Histograms
//! are cut the other way, into tiles of columns.

mod accumulate;
mod across;
mod batch;
mod bin_matrix;
mod blocks;
mod bundles;
mod columns;
mod gradients;
mod histogram;
mod layout;
mod levels;
mod linear_leaves;
mod lists;
mod metrics;
mod passes;
mod pool;
mod row_partition;
mod scan;
mod scores;
mod screen;
mod search;
mod selection;

use std::iter::Sum;
use std::sync::Arc;

use boskage_math::{ExactSum, Simd, prefetch_all};
use boskage_model::FlatEnsemble;
use boskage_runtime::{PerThread, Result};
use boskage_train::Problem;
use boskage_train::backend::moments::{LeafRanges, LeafScaling, LinearLeafSpec};
use boskage_train::backend::sampling::{MAGNITUDE_BUCKETS, Sample};
use boskage_train::backend::{
    Capacity, GradientBackend, GrownTree, HistogramTask, Leaf, LeafBackend, Partition,
    ResidualRanks, Root, ScoreBackend, TreeBackend,
};
use boskage_train::binning::BYTE_BINS;
use boskage_train::fixed_point::{GradientStats, RowCount, Scale};
use boskage_train::objective::ranking::Ranking;
use boskage_train::setup::memory;
use boskage_train::sort::quantiles::{self, WeightedValue};
use boskage_train::split::Candidate;

use self::accumulate::{Plan, Shard};
use self::bin_matrix::BinMatrix;
use self::blocks::Blocks;
use self::columns::Source;
use self::gradients::{ComputeGradients, Gradients};
use self::linear_leaves::{FindLeafRanges, LinearLeaves, SumMoments};
pub use self::metrics::sum_metric_terms;
use self::row_partition::{Divide, RowPartition, Select, Sieve};
use self::scores::Scores;
use self::search::Searcher;
use self::selection::Selection;

/// Choices that change only the speed. Tests vary them to show that.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    pub simd: Simd,
    pub block_rows: Option<usize>,
    /// The most combinations of bins that columns may have, and share a byte.
    pub max_codes: Option<usize>,
    pub capacity: Option<Capacity>,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { simd: Simd::best(), block_rows: None, max_codes: None, capacity: None }
    }
}

pub struct CpuBackend<'a> {
    problem: Arc<Problem<'a>>,
    tuning: Tuning,
    bin_matrix: Arc<BinMatrix>,
    blocks: Vec<Block>,
    /// For each table after the training one.
    evaluations: Vec<Vec<Scores>>,
    /// What was last [supplied](Backend::set_gradients).
    given: Vec<f64>,
    gradients: Gradients,
    /// For each tree that is growing.
    plans: Vec<Plan>,
    /// Each node's index among the `plans`.
    trees: Vec<usize>,
    searcher: Searcher,
    scratch: PerThread<row_partition::Scratch>,
}

/// What changes as training goes on, for one block of rows.
struct Block {
    scores: Scores,
    selection: Selection,
    row_partition: RowPartition,
    linear_leaves: LinearLeaves,
}

impl Block {
    #[inline(always)]
    fn add_leaves(&mut self, grown_trees: &[GrownTree]) {
        for grown @ GrownTree { tree, .. } in grown_trees {
            (tree.output..tree.output + tree.width())
                .for_each(|it| prefetch_all(self.scores.margins(it)));
            for Leaf { node, output, value_index } in grown.leaves() {
                let (margins, value) = (self.scores.margins_mut(output), tree.values[value_index]);
                if let Some(linear) = &tree.nodes[value_index / tree.width()].linear {
                    self.linear_leaves.add(node, (linear, value), &self.row_partition, margins);
                    continue;
                }
                for rows in [self.row_partition.selected(node), self.row_partition.idle(node)] {
                    rows.iter().for_each(|&row| margins[usize::from(row)] += value);
                }
            }
        }
    }
}

impl<'a> CpuBackend<'a> {
    pub fn new(problem: Arc<Problem<'a>>, tuning: Tuning) -> Result<Self> {
        const ROWS_PER_CODE: usize = 256;
        let thread_pool = &*problem.context.thread_pool;
        let (features, outputs) = (&problem.data.training().features, problem.outputs());
        let cut = |rows| Blocks::new(rows, thread_pool.count(), tuning.block_rows);
        let rows = features.rows();
        // A code costs each node a little.
        let collective = problem.context.collective();
        let mean_rows = collective.total(rows as u64)? as usize / collective.size();
        let max_codes = tuning.max_codes.unwrap_or(mean_rows / ROWS_PER_CODE).min(BYTE_BINS);
        let binning = &*problem.data.binning;
        let bin_matrix = binning.cached_bin_matrix(
            |bin_matrix: &BinMatrix| {
                (bin_matrix.blocks, bin_matrix.max_codes) == (cut(rows), max_codes)
            },
            || {
                memory::ensure_for_bin_matrix(&problem)?;
                BinMatrix::new(
                    Source { binning, features, blocks: cut(rows), thread_pool, collective },
                    max_codes,
                )
            },
        )?;
        memory::ensure_for_margins(&problem)?;
        let blocks = thread_pool.map(bin_matrix.blocks.iter(), |rows| Block {
            scores: Scores::starting(&problem, problem.data.training(), rows),
            selection: Selection::default(),
            row_partition: RowPartition::default(),
            linear_leaves: LinearLeaves::default(),
        })?;
        let evaluations = problem.data.tables[1..].iter().map(|set| {
            thread_pool
                .map(cut(set.features.rows()).iter(), |rows| Scores::starting(&problem, set, rows))
        });
        Ok(Self {
            evaluations: evaluations.collect::<Result<_>>()?,
            searcher: Searcher::new(&bin_matrix, thread_pool),
            scratch: PerThread::new(thread_pool),
            given: Vec::new(),
            gradients: Gradients::new(rows, outputs),
            plans: Vec::new(),
            trees: Vec::new(),
            problem,
            tuning,
            bin_matrix,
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

/// The sums over the blocks of their `count` numbers each.
fn add_up<T: Copy + Sum>(count: usize, blocks: &[Vec<T>]) -> Vec<T> {
    (0..count).map(|at| blocks.iter().map(|block| block[at]).sum()).collect()
}

impl GradientBackend for CpuBackend<'_> {
    fn set_gradients(&mut self, derivatives: Vec<f64>) -> Result<()> {
        self.given = derivatives;
        Ok(())
    }

    /// The host computes them.
    fn set_ranking_gradients(&mut self, _ranking: &Ranking) -> Result<bool> {
        Ok(false)
    }

    fn select_rows(&mut self, sample: &Sample) -> Result<RowCount> {
        let problem = &*self.problem;
        let select = |Block { scores, selection, row_partition, .. }: &mut Block| {
            let count = self.tuning.simd.inline(
                #[inline(always)]
                || selection.select((problem, &self.gradients), scores.rows(), sample),
            );
            let (rows, weights) = (scores.rows().len(), selection.weights());
            self.tuning.simd.run(Select {
                row_partition,
                rows,
                weights,
                scratch: &mut self.scratch.local(),
            });
            count
        };
        let counts = problem.context.thread_pool.map(&mut self.blocks, select)?;
        Ok(counts.into_iter().fold(RowCount::default(), RowCount::merged))
    }

    fn compute_gradients(&mut self, scales: &[Scale]) -> Result<Vec<GradientStats>> {
        let (problem, simd) = (&*self.problem, self.tuning.simd);
        let (losses, rows) = (&problem.objective.task.losses[..], problem.data.targets.rows);
        let labels = &Vec::from_iter((0..losses.len()).map(|output| match &self.given[..] {
            [] => problem.data.targets.labels_of(output),
            given => [output, losses.len() + output].map(|column| &given[column * rows..][..rows]),
        }));
        let blocks =
            self.blocks.iter().zip(self.gradients.make_room(self.bin_matrix.blocks, scales));
        let output_stats = problem.context.thread_pool.map(
            blocks,
            |(Block { scores, selection, .. }, rooms)| {
                let weights = selection.weights();
                simd.run(ComputeGradients { losses, labels, scores, weights, scales, rooms })
            },
        )?;
        Ok(GradientStats::merge_all(scales.len(), output_stats))
    }

    fn count_magnitudes(&mut self) -> Result<Vec<u64>> {
        let count =
            |block: &Block| block.selection.count_magnitudes(&self.gradients, block.scores.rows());
        let counts = self.problem.context.thread_pool.map(&self.blocks, count)?;
        Ok(add_up(MAGNITUDE_BUCKETS, &counts))
    }
}

impl TreeBackend for CpuBackend<'_> {
    fn capacity(&self) -> Capacity {
        let measured = || {
            search::capacity(
                &self.bin_matrix,
                self.problem.trees.width,
                self.problem.context.thread_pool.count(),
            )
        };
        self.tuning.capacity.unwrap_or_else(measured)
    }

    fn begin_trees(&mut self, roots: &[Root]) -> Result<()> {
        let plan = |root: &Root| Plan::new(&self.bin_matrix, root.output, root.columns.as_ref());
        (self.plans, self.trees) = (roots.iter().map(plan).collect(), (0..roots.len()).collect());
        self.problem
            .context
            .thread_pool
            .map(&mut self.blocks, |block| block.row_partition.begin_trees(roots.len()))
            .map(drop)
    }

    fn partition(&mut self, partitions: &[Partition]) -> Result<Vec<u64>> {
        let sieves = Sieve::for_all(partitions, &self.problem.data.binning, &self.bin_matrix);
        for partition in partitions {
            self.trees.extend([self.trees[partition.node.0]; 2]);
        }
        let (bin_matrix, sieves) = (&*self.bin_matrix, &sieves[..]);
        let counts = self.problem.context.thread_pool.map(
            self.blocks.iter_mut().enumerate(),
            |(block, Block { row_partition, .. })| {
                self.tuning.simd.run(Divide {
                    row_partition,
                    bin_matrix,
                    block,
                    sieves,
                    scratch: &mut self.scratch.local(),
                })
            },
        )?;
        Ok(add_up(partitions.len(), &counts))
    }

    fn search(&mut self, tasks: &[HistogramTask]) -> Result<Vec<Option<Candidate>>> {
        let shard = Shard {
            bin_matrix: &self.bin_matrix,
            blocks: &self.blocks,
            gradients: &self.gradients,
            plans: &self.plans,
            trees: &self.trees,
            simd: self.tuning.simd,
        };
        self.searcher.search(&self.problem, &shard, tasks)
    }
}

impl LeafBackend for CpuBackend<'_> {
    fn find_residuals(&mut self, requests: &[ResidualRanks]) -> Result<Vec<f64>> {
        let problem = &*self.problem;
        let residuals = |request: usize| {
            let ResidualRanks { node, output, .. } = requests[request];
            let mut items = Vec::with_capacity(
                self.blocks.iter().map(|it| it.row_partition.selected(node).len()).sum(),
            );
            for Block { scores, row_partition, .. } in &self.blocks {
                let labels = &problem.data.targets.labels_of(output)[0][scores.rows()];
                let (margins, rounded) =
                    (scores.margins(output), self.gradients.of(output).from(scores.rows().start));
                let rows = row_partition.selected(node).iter().map(|&row| usize::from(row));
                items.extend(rows.map(|row| {
                    WeightedValue::new(labels[row] - margins[row], rounded.at(row).hessian)
                }));
            }
            items
        };
        let ranks = Vec::from_iter(requests.iter().map(|request| request.ranks));
        quantiles::select(
            &ranks,
            residuals,
            problem.context.collective(),
            &problem.context.thread_pool,
        )
    }

    fn leaf_ranges(&mut self, linear_leaves: &[LinearLeafSpec]) -> Result<Vec<LeafRanges>> {
        let (features, simd) = (&self.problem.data.training().features, self.tuning.simd);
        let parts = self.problem.context.thread_pool.map(&mut self.blocks, |block| {
            simd.run(FindLeafRanges { block, gradients: &self.gradients, features, linear_leaves })
        })?;
        Ok(LeafRanges::merge_all(linear_leaves, parts))
    }

    fn sum_moments(
        &mut self,
        linear_leaves: &[LinearLeafSpec],
        scalings: &[LeafScaling],
    ) -> Result<Vec<i64>> {
        let (targets, simd) = (&self.problem.data.targets, self.tuning.simd);
        let parts = self.problem.context.thread_pool.map(&self.blocks, |block| {
            simd.run(SumMoments {
                block,
                gradients: &self.gradients,
                targets,
                linear_leaves,
                scalings,
            })
        })?;
        Ok(add_up(scalings.iter().map(LeafScaling::moments).sum(), &parts))
    }
}

impl ScoreBackend for CpuBackend<'_> {
    fn add_leaves(&mut self, grown_trees: &[GrownTree]) -> Result<()> {
        let add = |block: &mut Block| {
            self.tuning.simd.inline(
                #[inline(always)]
                || block.add_leaves(grown_trees),
            )
        };
        self.problem.context.thread_pool.map(&mut self.blocks, add).map(drop)
    }

    fn add_trees(&mut self, table: usize, trees: &FlatEnsemble) -> Result<()> {
        let blocks: Vec<&mut Scores> = match table {
            0 => self.blocks.iter_mut().map(|block| &mut block.scores).collect(),
            _ => self.evaluations[table - 1].iter_mut().collect(),
        };
        let reader =
            self.problem.data.tables[table].features.reader(trees.features().iter().copied());
        let thread_pool = &self.problem.context.thread_pool;
        thread_pool
            .try_map(blocks, |scores| scores.add_trees(&reader, trees, thread_pool))
            .map(drop)
    }

    fn measure(&mut self, eval_set: usize) -> Result<Vec<ExactSum>> {
        let (problem, simd) = (&*self.problem, self.tuning.simd);
        let (link, evaluator) =
            (problem.objective.task.link, &problem.evaluation.sets[eval_set].evaluator);
        let blocks = self.scores(problem.evaluation.sets[eval_set].table);
        let parts = problem
            .context
            .thread_pool
            .map(blocks, |scores| simd.run(metrics::Measure { link, evaluator, scores }))?;
        Ok(ExactSum::merge_all(evaluator.metric_terms.len(), &parts))
    }

    fn margins(&mut self, table: usize) -> Result<Vec<f64>> {
        let (blocks, outputs) = (self.scores(table), 0..self.problem.outputs());
        let of_output =
            |output| blocks.iter().map(move |block| &block.margins(output)[..block.rows().len()]);
        Ok(Vec::from_iter(outputs.flat_map(of_output)).concat())
    }
}
