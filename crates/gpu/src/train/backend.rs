//! The trainer's [`Backend`](boskage_train::Backend) calls, each handed to the module that does the work.

use std::sync::Arc;

use boskage_math::RandomKey;
use boskage_model::FlatEnsemble;
use boskage_runtime::Result;
use boskage_train::GpuId;
use boskage_train::backend::moments::{LeafRanges, LeafScaling, LinearLeafSpec};
use boskage_train::backend::sampling::{Sample, SamplePlan};
use boskage_train::backend::{
    Capacity, DeviceGrower, DeviceTree, GradientBackend, GrownTree, HistogramTask, LeafBackend,
    LeafRule, Partition, ResidualRanks, Root, ScoreBackend, TreeBackend,
};
use boskage_train::fixed_point::{GradientStats, RowCount, Scale};
use boskage_train::split::Candidate;
use boskage_train::{Measurement, Problem};

use super::bin_matrix::BinMatrix;
use super::capacity::{self, Tuning};
use super::gradients::Gradients;
use super::grower::{Grower, Shape, TrainingRows};
use super::histograms::Histograms;
use super::leaf_rows::LeafRows;
use super::linear_leaves::LinearLeaves;
use super::metrics::DeviceEvaluator;
use super::precomputed::Precomputed;
use super::residuals::ResidualSelector;
use super::row_partition::RowPartition;
use super::sampling::Sampler;
use super::split_search::SplitSearcher;
use super::tables::DeviceTable;
use super::targets::DeviceTargets;
use crate::device_data::ensemble::EnsembleBuffers;
use crate::driver::{Gpu, Mailbox, Stream};

/// The index of the training table among the problem's.
const TRAINING: usize = 0;

/// One shard's rows, on one GPU.
pub struct GpuBackend<'a> {
    problem: Arc<Problem<'a>>,
    capacity: Capacity,
    stream: Stream,
    mailbox: Mailbox,
    bin_matrix: Arc<BinMatrix>,
    tables: Vec<DeviceTable>,
    /// One for each evaluation set.
    evaluators: Vec<DeviceEvaluator>,
    sampler: Sampler,
    gradients: Gradients,
    precomputed: Option<Precomputed<'a>>,
    partition: RowPartition,
    histograms: Histograms,
    searcher: SplitSearcher,
    /// Present if the trees can grow on the device. The `grower` is made when the first of them starts.
    grower_shape: Option<Shape>,
    grower: Option<Grower>,
    residuals: ResidualSelector,
    linear_leaves: LinearLeaves,
    /// For the trees of the last [`ScoreBackend::add_trees`].
    ensemble: EnsembleBuffers,
}

impl<'a> GpuBackend<'a> {
    /// Fails at once if GPU number `device` cannot be used.
    pub fn check_device(device: GpuId) -> Result<()> {
        Gpu::open(device).map(drop)
    }

    pub fn new(problem: Arc<Problem<'a>>, device: GpuId, tuning: Tuning) -> Result<Self> {
        let stream = Stream::new(&Gpu::open(device)?)?;
        let Problem { data, context, .. } = &*problem;
        let thread_pool = &*context.thread_pool;
        let bin_matrix = data.binning.cached_bin_matrix(
            |cached: &BinMatrix| cached.device == device,
            || BinMatrix::new(&stream, &data.binning, &data.training().features, thread_pool),
        )?;
        let tables = (0..data.tables.len())
            .map(|index| DeviceTable::new(&stream, &problem, index))
            .collect::<Result<_>>()?;
        let evaluators = (0..problem.evaluation.sets.len())
            .map(|index| DeviceEvaluator::new(&stream, &problem, index))
            .collect::<Result<_>>()?;
        let targets = DeviceTargets::new(&stream, &data.targets, thread_pool)?;
        let gradients = Gradients::new(&stream, targets, &problem.objective.task.losses)?;
        let precomputed = Precomputed::new(&stream, &problem, &gradients)?;

        // All that follows is sized by the memory that is left.
        let capacity = capacity::choose(
            &problem,
            tuning,
            bin_matrix.histogram_cells,
            stream.gpu().free_bytes()?,
        );
        let multiprocessors = (stream.gpu().multiprocessors / tuning.concurrent_fits).max(1);
        let grower_shape = Shape::choose(&problem, &bin_matrix, capacity, multiprocessors);
        let max_nodes = 2 * capacity.trees * capacity.splits;
        let shards = context.collective().size();
        Ok(Self {
            sampler: Sampler::new(&stream, &context.shard.row_numbers)?,
            partition: RowPartition::new(&stream, data.targets.rows, shards)?,
            histograms: Histograms::new(
                &stream,
                &bin_matrix,
                problem.trees.width,
                capacity.slots(),
            ),
            grower_shape: grower_shape
                .filter(|_| tuning.grows_trees && stream.gpu().is_cooperative),
            grower: None,
            searcher: SplitSearcher::new(&stream, &problem, &bin_matrix, max_nodes)?,
            residuals: ResidualSelector::new(&stream),
            linear_leaves: LinearLeaves::new(&stream),
            ensemble: EnsembleBuffers::new(&stream),
            mailbox: Mailbox::new(stream.gpu()),
            precomputed,
            problem,
            capacity,
            stream,
            bin_matrix,
            tables,
            evaluators,
            gradients,
        })
    }

    /// The grower, and what it works with.
    fn grower(&mut self) -> Result<(&mut Grower, &Stream, TrainingRows<'_>)> {
        let Self { problem, stream, sampler, partition, gradients, tables, grower, .. } = self;
        let rows =
            TrainingRows { sampler, partition, gradients, margins: tables[TRAINING].margins };
        let grower = match grower {
            Some(grower) => grower,
            vacant => {
                let shape = self.grower_shape.expect("no grower is offered without a shape");
                vacant.insert(Grower::new(
                    stream,
                    problem,
                    shape,
                    &self.bin_matrix,
                    &self.searcher,
                    &rows,
                )?)
            }
        };
        Ok((grower, stream, rows))
    }
}

impl DeviceGrower for GpuBackend<'_> {
    fn start_trees(&mut self, plan: SamplePlan, columns_key: RandomKey) -> Result<()> {
        let (grower, stream, mut rows) = self.grower()?;
        grower.start_trees(stream, &mut rows, plan, columns_key)
    }

    fn finish_trees(&mut self, rule: Option<LeafRule>) -> Result<()> {
        let (grower, stream, mut rows) = self.grower()?;
        grower.finish_trees(stream, &mut rows, rule)?;
        match (&mut self.grower, rule) {
            (Some(grower), Some(_)) => {
                grower.add_to_tables(&self.stream, &self.problem, &mut self.tables)
            }
            // The host has to wait for these trees anyway, and fitting their leaves fills the mailbox.
            _ => self.mailbox.wait(&self.stream).map(drop),
        }
    }

    fn take_trees(&mut self) -> Result<Vec<DeviceTree>> {
        let binning = Arc::clone(&self.problem.data.binning);
        let (grower, _, rows) = self.grower()?;
        grower.take_trees(&binning, rows.partition)
    }

    fn phase_seconds(&self) -> Result<Vec<(&'static str, f64)>> {
        self.grower.as_ref().map_or(Ok(Vec::new()), |grower| grower.phase_seconds(&self.stream))
    }
}

impl GradientBackend for GpuBackend<'_> {
    fn set_gradients(&mut self, derivatives: Vec<f64>) -> Result<()> {
        self.stream.write(self.gradients.precomputed(), &derivatives)
    }

    fn precompute_gradients(&mut self, key: RandomKey) -> Result<()> {
        let Some(precomputed) = &mut self.precomputed else { return Ok(()) };
        let margins = self.tables[TRAINING].margins;
        precomputed.compute(&self.stream, &self.problem, margins, &self.gradients, key)
    }

    fn select_rows(&mut self, sample: &Sample) -> Result<RowCount> {
        self.sampler.draw(&self.stream, &self.gradients, sample)?;
        self.partition.select(&self.stream, self.sampler.selection)
    }

    fn compute_gradients(&mut self, scales: &[Scale]) -> Result<Vec<GradientStats>> {
        let margins = self.tables[TRAINING].margins;
        let stats =
            self.gradients.compute(&self.stream, margins, self.sampler.selection, scales)?;
        // The stream is idle, so this costs nothing. Without it, trees that never split would never
        // empty the mailbox.
        self.mailbox.wait(&self.stream)?;
        Ok(stats)
    }

    fn count_magnitudes(&mut self) -> Result<Vec<u64>> {
        self.sampler.count_magnitudes(&self.stream, &self.gradients)
    }
}

impl TreeBackend for GpuBackend<'_> {
    fn capacity(&self) -> Capacity {
        self.capacity
    }

    fn device_grower(&mut self) -> Option<&mut dyn DeviceGrower> {
        self.grower_shape.is_some().then_some(self)
    }

    fn begin_trees(&mut self, roots: &[Root]) -> Result<()> {
        self.partition.begin_trees(roots)
    }

    fn partition(&mut self, partitions: &[Partition]) -> Result<Vec<u64>> {
        self.partition.split(&self.stream, &mut self.mailbox, self.bin_matrix.bins, partitions)
    }

    fn search(&mut self, tasks: &[HistogramTask]) -> Result<Vec<Option<Candidate>>> {
        let Self { problem, stream, mailbox, partition, gradients, histograms, searcher, .. } =
            self;
        let plan = histograms.plan(stream.gpu(), mailbox, partition, gradients, tasks)?;
        searcher.search(stream, mailbox, histograms, tasks, || {
            plan.launch(stream)?;
            histograms.all_reduce(stream, problem.context.collective(), tasks)
        })
    }
}

impl LeafBackend for GpuBackend<'_> {
    fn find_residuals(&mut self, requests: &[ResidualRanks]) -> Result<Vec<f64>> {
        let Self { problem, stream, mailbox, tables, partition, gradients, residuals, .. } = self;
        partition.consolidate(stream, mailbox)?;
        let rows = LeafRows { partition, gradients, margins: tables[TRAINING].margins };
        residuals.select(stream, rows, problem.context.collective(), requests)
    }

    fn leaf_ranges(&mut self, specs: &[LinearLeafSpec]) -> Result<Vec<LeafRanges>> {
        let Self { problem, stream, mailbox, tables, partition, gradients, linear_leaves, .. } =
            self;
        partition.consolidate(stream, mailbox)?;
        let rows = LeafRows { partition, gradients, margins: tables[TRAINING].margins };
        let (values, chosen) = tables[TRAINING].raw_features(stream, problem, &[])?;
        linear_leaves.ranges(stream, rows, values, chosen, specs)
    }

    fn sum_moments(&mut self, _: &[LinearLeafSpec], scalings: &[LeafScaling]) -> Result<Vec<i64>> {
        let (values, _) = self.tables[TRAINING].raw_features(&self.stream, &self.problem, &[])?;
        self.linear_leaves.sum_moments(&self.stream, values, scalings)
    }
}

impl ScoreBackend for GpuBackend<'_> {
    fn add_leaves(&mut self, grown_trees: &[GrownTree]) -> Result<()> {
        if self.problem.settings.linear_tree {
            // The kernel that walks trees evaluates linear leaves too.
            let trees = Vec::from_iter(grown_trees.iter().map(|grown| grown.tree.clone()));
            return self.add_trees(TRAINING, &FlatEnsemble::new(&trees));
        }
        if let Some(grower) = &self.grower {
            return grower.add_leaves(&self.stream, &self.tables[TRAINING], grown_trees);
        }
        let margins = self.tables[TRAINING].margins;
        self.partition.add_leaves(&self.stream, &mut self.mailbox, margins, grown_trees)
    }

    fn add_trees(&mut self, table: usize, trees: &FlatEnsemble) -> Result<()> {
        self.tables[table].add_trees(&self.stream, &self.problem, trees, &mut self.ensemble)
    }

    fn start_measuring(&mut self) -> Result<()> {
        let mut sets = self.evaluators.iter_mut().zip(&self.problem.evaluation.sets);
        sets.try_for_each(|(evaluator, set)| {
            evaluator.start(&self.stream, self.tables[set.table].margins)
        })
    }

    fn measure(&mut self, eval_set: usize) -> Result<Measurement> {
        let margins = self.tables[self.problem.evaluation.sets[eval_set].table].margins;
        self.evaluators[eval_set].measure(&self.stream, &self.problem, margins)
    }

    fn margins(&mut self, table: usize) -> Result<Vec<f64>> {
        self.tables[table].read_margins(&self.stream)
    }
}
