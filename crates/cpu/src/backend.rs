//! The trainer's [`Backend`](boskage_train::Backend) calls. Most run one kernel on each block, and merge the results.

use std::iter::Sum;
use std::sync::Arc;

use boskage_math::{ExactSum, RandomKey, Simd};
use boskage_model::FlatEnsemble;
use boskage_runtime::{PerThread, Result, ThreadPool};
use boskage_train::backend::moments::{LeafRanges, LeafScaling, LinearLeafSpec};
use boskage_train::backend::sampling::{MAGNITUDE_BUCKETS, Sample};
use boskage_train::backend::{Capacity, GrownTree, HistogramTask, Partition, ResidualRanks, Root};
use boskage_train::backend::{GradientBackend, LeafBackend, ScoreBackend, TreeBackend};
use boskage_train::binning::BYTE_BINS;
use boskage_train::fixed_point::{GradientStats, RowCount, Scale};
use boskage_train::objective::PrecomputedLoss;
use boskage_train::setup::memory;
use boskage_train::split::Candidate;
use boskage_train::{Measurement, Problem, ScoredTable};

use crate::bin_matrix::{BinMatrix, RawTable};
use crate::block_state::BlockState;
use crate::blocks::RowBlocks;
use crate::gradients::{ComputeGradients, Gradients};
use crate::histogram::{HistogramBuilder, TreePlans};
use crate::linear_leaves::{FindLeafRanges, SumMoments};
use crate::margins::Margins;
use crate::metrics::SumMetricTerms;
use crate::residuals::Residuals;
use crate::row_partition::{self, SelectRootRows, SplitNodes, SplitTable};
use crate::sampling::Population;
use crate::split_search::{self, SearchContext, SplitSearcher};
use crate::validation::{ValidationContext, ValidationTable};

/// Copying a larger sample of the columns for each tree would cost more than it saves.
const MAX_COPIED_SAMPLE: f64 = 0.85;

/// Choices that change the speed and never the model. Tests vary them to show that. `None` leaves a
/// choice to the back end.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    pub simd: Simd,
    pub block_rows: Option<usize>,
    /// The maximum number of codes in a bundle of features.
    pub max_codes: Option<usize>,
    pub capacity: Option<Capacity>,
    /// How many fits train on the same table at once, as the folds of a cross-validation do.
    pub concurrent_fits: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            simd: Simd::best(),
            block_rows: None,
            max_codes: None,
            capacity: None,
            concurrent_fits: 1,
        }
    }
}

/// One shard's rows, in main memory.
pub struct CpuBackend<'a> {
    problem: Arc<Problem<'a>>,
    tuning: Tuning,
    bin_matrix: Arc<BinMatrix>,
    /// The training table, by block.
    blocks: Vec<BlockState>,
    /// Each further table.
    validation: Vec<ValidationTable>,
    precomputed_loss: Option<PrecomputedLoss<'a>>,
    /// The unrounded derivatives of a loss that is not a formula of one row.
    precomputed: Vec<f64>,
    gradients: Gradients,
    /// For each output, as of the last [`GradientBackend::compute_gradients`].
    smallest_hessians: Vec<i64>,
    plans: TreePlans,
    searcher: SplitSearcher,
    partition_scratch: PerThread<row_partition::Scratch>,
}

impl<'a> CpuBackend<'a> {
    pub fn new(problem: Arc<Problem<'a>>, tuning: Tuning) -> Result<Self> {
        let thread_pool = &*problem.context.thread_pool;
        let bin_matrix = bin_training_table(&problem, tuning)?;
        memory::ensure_for_margins(&problem)?;
        let starting_margins = |table: &ScoredTable<'_>| {
            let blocks =
                RowBlocks::new(table.features.rows(), thread_pool.count(), tuning.block_rows);
            let margin_of = |row, output| problem.starting_margin(table, row, output);
            thread_pool.map(blocks.iter(), |rows| Margins::new(rows, problem.outputs(), margin_of))
        };
        Ok(Self {
            blocks: starting_margins(problem.data.training())?
                .into_iter()
                .map(BlockState::new)
                .collect(),
            validation: problem.data.tables[1..]
                .iter()
                .map(|table| starting_margins(table).map(ValidationTable::new))
                .collect::<Result<_>>()?,
            precomputed_loss: problem.precomputed_loss()?,
            precomputed: Vec::new(),
            smallest_hessians: Vec::new(),
            gradients: Gradients::new(bin_matrix.blocks.rows, problem.outputs()),
            plans: TreePlans::default(),
            searcher: SplitSearcher::new(&bin_matrix, thread_pool),
            partition_scratch: PerThread::new(thread_pool),
            problem,
            tuning,
            bin_matrix,
        })
    }

    /// One table's margins, by block.
    fn margin_blocks(&self, table: usize) -> Vec<&Margins> {
        match table {
            0 => self.blocks.iter().map(|block| &block.margins).collect(),
            _ => self.validation[table - 1].blocks.iter().map(|block| &block.margins).collect(),
        }
    }
}

/// Bins the training table, unless an earlier fit on the same dataset left a matrix that suits.
fn bin_training_table(problem: &Problem<'_>, tuning: Tuning) -> Result<Arc<BinMatrix>> {
    /// Each code of a bundle costs a little time at every node, which only enough rows repay.
    const ROWS_PER_CODE: usize = 256;
    let (thread_pool, features) = (&problem.context.thread_pool, &problem.data.training().features);
    let blocks = RowBlocks::new(features.rows(), thread_pool.count(), tuning.block_rows);
    let table @ RawTable { binning, collective, .. } = raw_table(problem, blocks);
    // All shards must bundle alike, so this goes by their mean size.
    let mean_rows = collective.total(features.rows() as u64)? as usize / collective.size();
    let max_codes = tuning.max_codes.unwrap_or(mean_rows / ROWS_PER_CODE).min(BYTE_BINS);
    let bin_matrix = binning.cached_bin_matrix(
        |stored: &BinMatrix| stored.blocks == blocks && stored.max_codes == max_codes,
        || {
            memory::ensure_for_bin_matrix(problem)?;
            BinMatrix::new(table, max_codes)
        },
    )?;
    // Tiles that serve every tree are filled now, so that later checks of the free memory count them.
    if !copies_samples(problem, tuning) {
        bin_matrix.byte_tiles(table, None)?;
    }
    Ok(bin_matrix)
}

fn raw_table<'p>(problem: &'p Problem<'_>, blocks: RowBlocks) -> RawTable<'p> {
    RawTable {
        binning: &problem.data.binning,
        features: &problem.data.training().features,
        blocks,
        thread_pool: &problem.context.thread_pool,
        collective: problem.context.collective(),
    }
}

/// Whether each tree gets tiles of just its own columns. Concurrent fits share those only while they are
/// at the same tree, so with several trees in a round they would each take the memory for a copy.
fn copies_samples(problem: &Problem<'_>, tuning: Tuning) -> bool {
    let has_one_tree_per_round =
        problem.outputs() == problem.trees.width && problem.settings.num_parallel_tree == 1;
    problem.settings.colsample_bytree <= MAX_COPIED_SAMPLE
        && (tuning.concurrent_fits == 1 || has_one_tree_per_round)
}

/// The threads for a step that takes about so many nanoseconds for each training row.
fn threads_for<'p>(problem: &'p Problem<'_>, nanoseconds_per_row: usize) -> &'p ThreadPool {
    problem.context.thread_pool.for_work((nanoseconds_per_row * problem.data.targets.rows) as f64)
}

/// The element-wise sum of the blocks' results, each of length `len`.
fn sum_over_blocks<T: Copy + Sum>(len: usize, by_block: &[Vec<T>]) -> Vec<T> {
    (0..len).map(|index| by_block.iter().map(|block| block[index]).sum()).collect()
}

impl GradientBackend for CpuBackend<'_> {
    fn precompute_gradients(&mut self, key: RandomKey) -> Result<()> {
        let Some(loss) = &mut self.precomputed_loss else { return Ok(()) };
        let read_margins = |all: &mut [f64]| {
            let blocks = self.bin_matrix.blocks;
            let copies = blocks.split_arrays(all.chunks_mut(blocks.rows.max(1)));
            let copy = |(block, copies): (&BlockState, Vec<&mut [f64]>)| {
                for (output, copy) in copies.into_iter().enumerate() {
                    copy.copy_from_slice(&block.margins.of_output(output)[..copy.len()]);
                }
            };
            self.problem.context.thread_pool.map(self.blocks.iter().zip(copies), copy).map(drop)
        };
        loss.compute(key, read_margins, &mut self.precomputed)
    }

    fn set_gradients(&mut self, derivatives: Vec<f64>) -> Result<()> {
        self.precomputed = derivatives;
        Ok(())
    }

    fn select_rows(&mut self, sample: &Sample) -> Result<RowCount> {
        let simd = self.tuning.simd;
        let population = Population {
            weights: self.problem.data.targets.weights(),
            row_numbers: &self.problem.context.shard.row_numbers,
            gradients: &self.gradients,
        };
        let counts = threads_for(&self.problem, 3).map(&mut self.blocks, |block| {
            let rows = block.margins.rows();
            let count = simd.inline(
                #[inline(always)]
                || block.sample.draw(&population, rows.clone(), sample),
            );
            simd.run(SelectRootRows {
                partition: &mut block.partition,
                rows: rows.len(),
                is_selected: block.sample.is_selected(),
                scratch: &mut self.partition_scratch.local(),
            });
            count
        })?;
        Ok(counts.into_iter().fold(RowCount::default(), RowCount::merged))
    }

    fn compute_gradients(&mut self, scales: &[Scale]) -> Result<Vec<GradientStats>> {
        let (losses, targets) =
            (&self.problem.objective.task.losses[..], &self.problem.data.targets);
        let outputs = losses.len();
        // Precomputed gradients and hessians take the place of the two labels.
        let labels = &Vec::from_iter((0..outputs).map(|output| {
            match &self.precomputed[..] {
                [] => targets.labels_of(output),
                all => [output, outputs + output]
                    .map(|column| &all[column * targets.rows..][..targets.rows]),
            }
        }));
        let destinations = self.gradients.destinations(self.bin_matrix.blocks, scales);
        let blocks = self.blocks.iter().zip(destinations);
        let by_block =
            threads_for(&self.problem, 3 * outputs).map(blocks, |(block, destinations)| {
                let margins = &block.margins;
                let weights =
                    block.sample.weights(targets.weights().map(|all| &all[margins.rows()]));
                let kernel =
                    ComputeGradients { losses, labels, scales, destinations, margins, weights };
                self.tuning.simd.run(kernel)
            })?;
        let stats = GradientStats::merge_all(outputs, by_block);
        self.smallest_hessians = stats.iter().map(|stats| stats.smallest_hessian).collect();
        Ok(stats)
    }

    fn count_magnitudes(&mut self) -> Result<Vec<u64>> {
        let by_block = self.problem.context.thread_pool.map(&self.blocks, |block| {
            block.sample.count_magnitudes(&self.gradients, block.margins.rows())
        })?;
        Ok(sum_over_blocks(MAGNITUDE_BUCKETS, &by_block))
    }
}

impl TreeBackend for CpuBackend<'_> {
    fn capacity(&self) -> Capacity {
        let suitable = || split_search::capacity(&self.bin_matrix, &self.problem);
        self.tuning.capacity.unwrap_or_else(suitable)
    }

    fn begin_trees(&mut self, roots: &[Root]) -> Result<()> {
        let table = raw_table(&self.problem, self.bin_matrix.blocks);
        self.plans.begin_trees(
            &self.bin_matrix,
            table,
            roots,
            copies_samples(&self.problem, self.tuning),
        )?;
        let begin = |block: &mut BlockState| block.partition.begin_trees(roots.len());
        let nanoseconds = 0.1 * (roots.len() * table.blocks.rows) as f64;
        table.thread_pool.for_work(nanoseconds).map(&mut self.blocks, begin).map(drop)
    }

    fn partition(&mut self, partitions: &[Partition]) -> Result<Vec<u64>> {
        let bin_matrix = &*self.bin_matrix;
        let tables = &SplitTable::for_batch(partitions, &self.problem.data.binning, bin_matrix);
        for partition in partitions {
            self.plans.add_children(partition.node);
        }
        let blocks = self.blocks.iter_mut().map(|block| &mut block.partition).enumerate();
        let by_block = threads_for(&self.problem, 2).map(blocks, |(block, partition)| {
            let scratch = &mut *self.partition_scratch.local();
            self.tuning.simd.run(SplitNodes { partition, bin_matrix, block, tables, scratch })
        })?;
        Ok(sum_over_blocks(partitions.len(), &by_block))
    }

    fn search(&mut self, tasks: &[HistogramTask]) -> Result<Vec<Option<Candidate>>> {
        let context = SearchContext {
            builder: HistogramBuilder {
                bin_matrix: &self.bin_matrix,
                blocks: &self.blocks,
                gradients: &self.gradients,
                plans: &self.plans,
                simd: self.tuning.simd,
            },
            split_config: &self.problem.trees.split_config,
            binning: &self.problem.data.binning,
            tree_width: self.problem.trees.width,
            thread_pool: &self.problem.context.thread_pool,
            collective: self.problem.context.collective(),
        };
        self.searcher.search(&context, tasks)
    }
}

impl LeafBackend for CpuBackend<'_> {
    fn find_residuals(&mut self, requests: &[ResidualRanks]) -> Result<Vec<f64>> {
        let Problem { data, context, .. } = &*self.problem;
        let residuals = Residuals {
            blocks: &self.blocks,
            targets: &data.targets,
            gradients: &self.gradients,
            smallest_hessians: &self.smallest_hessians,
        };
        residuals.select(requests, context.collective(), &context.thread_pool)
    }

    fn leaf_ranges(&mut self, specs: &[LinearLeafSpec]) -> Result<Vec<LeafRanges>> {
        let by_block = self.problem.context.thread_pool.map(&mut self.blocks, |block| {
            self.tuning.simd.run(FindLeafRanges {
                specs,
                table: &self.problem.data.training().features,
                gradients: &self.gradients,
                first_row: block.margins.rows().start,
                partition: &block.partition,
                leaf_features: &mut block.leaf_features,
            })
        })?;
        Ok(LeafRanges::merge_all(specs, by_block))
    }

    fn sum_moments(
        &mut self,
        specs: &[LinearLeafSpec],
        scalings: &[LeafScaling],
    ) -> Result<Vec<i64>> {
        let by_block = self.problem.context.thread_pool.map(&self.blocks, |block| {
            self.tuning.simd.run(SumMoments {
                specs,
                scalings,
                targets: &self.problem.data.targets,
                gradients: &self.gradients,
                margins: &block.margins,
                partition: &block.partition,
                leaf_features: &block.leaf_features,
            })
        })?;
        Ok(sum_over_blocks(scalings.iter().map(LeafScaling::moments).sum(), &by_block))
    }
}

impl ScoreBackend for CpuBackend<'_> {
    fn add_leaves(&mut self, grown_trees: &[GrownTree]) -> Result<()> {
        let add = |block: &mut BlockState| {
            self.tuning.simd.inline(
                #[inline(always)]
                || block.add_leaves(grown_trees),
            )
        };
        threads_for(&self.problem, 2).map(&mut self.blocks, add)?;
        if copies_samples(&self.problem, self.tuning) {
            // Other folds may reuse the memory of these trees' tiles.
            self.plans = TreePlans::default();
        }
        Ok(())
    }

    fn add_trees(&mut self, table: usize, trees: &FlatEnsemble) -> Result<()> {
        let context = ValidationContext {
            binning: &self.problem.data.binning,
            features: &self.problem.data.tables[table].features,
            simd: self.tuning.simd,
            thread_pool: &self.problem.context.thread_pool,
            scratch: &self.partition_scratch,
        };
        if table > 0 && self.validation[table - 1].try_add_trees(trees, &context)? {
            return Ok(());
        }
        let blocks: Vec<&mut Margins> = match table {
            0 => self.blocks.iter_mut().map(|block| &mut block.margins).collect(),
            _ => self.validation[table - 1]
                .blocks
                .iter_mut()
                .map(|block| &mut block.margins)
                .collect(),
        };
        let reader =
            self.problem.data.tables[table].features.reader(trees.features().iter().copied());
        let thread_pool = &self.problem.context.thread_pool;
        thread_pool.try_map(blocks, |margins| margins.add_trees(&reader, trees, thread_pool))?;
        Ok(())
    }

    fn measure(&mut self, eval_set: usize) -> Result<Measurement> {
        let eval_set = &self.problem.evaluation.sets[eval_set];
        let (link, evaluator) = (self.problem.objective.task.link, &eval_set.evaluator);
        let terms = evaluator.metric_terms.len();
        let blocks = if terms > 0 { self.margin_blocks(eval_set.table) } else { Vec::new() };
        let sum = |margins| self.tuning.simd.run(SumMetricTerms { link, evaluator, margins });
        let by_block = self.problem.context.thread_pool.map(blocks, sum)?;
        Ok(Measurement::of_terms(ExactSum::merge_all(terms, &by_block)))
    }

    fn margins(&mut self, table: usize) -> Result<Vec<f64>> {
        let blocks = self.margin_blocks(table);
        let of_output =
            |output| blocks.iter().map(move |block| &block.of_output(output)[..block.rows().len()]);
        Ok(Vec::from_iter((0..self.problem.outputs()).flat_map(of_output)).concat())
    }
}
