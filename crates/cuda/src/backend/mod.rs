//! The training back end. Between rounds, only splits, counts and sums cross to the host.

pub(crate) mod bin_matrix;
pub(crate) mod gradients;
pub(crate) mod histograms;
pub(crate) mod linear_leaves;
pub(crate) mod metrics;
pub(crate) mod ranking;
pub(crate) mod residuals;
pub(crate) mod row_partition;
mod scores;
pub(crate) mod search;
pub(crate) mod selection;
pub(crate) mod targets;

use std::sync::Arc;

use boskage_math::ExactSum;
use boskage_model::FlatEnsemble;
use boskage_runtime::Result;
use boskage_train::Problem;
use boskage_train::backend::moments::{LeafRanges, LeafScaling, LinearLeafSpec};
use boskage_train::backend::sampling::Sample;
use boskage_train::backend::{
    Capacity, GradientBackend, GrownTree, HistogramTask, LeafBackend, Partition, ResidualRanks,
    Root, ScoreBackend, TreeBackend,
};
use boskage_train::fixed_point::{GradientStats, RowCount, Scale};
use boskage_train::objective::ranking::Ranking;
use boskage_train::split::Candidate;

use self::bin_matrix::BinMatrix;
use self::gradients::Gradients;
use self::histograms::Histograms;
use self::linear_leaves::LinearLeaves;
use self::metrics::Measurer;
use self::ranking::Ranker;
use self::residuals::Residuals;
use self::row_partition::RowPartition;
use self::scores::Scores;
use self::search::Searcher;
use crate::driver::{Gpu, Mailbox, Stream};
use crate::forest::DeviceForest;

pub struct CudaBackend<'a> {
    problem: Arc<Problem<'a>>,
    stream: Stream,
    mailbox: Mailbox,
    bin_matrix: Arc<BinMatrix>,
    /// For each table.
    scores: Vec<Scores>,
    /// For each trial.
    measurers: Vec<Measurer>,
    gradients: Gradients,
    ranker: Option<Ranker>,
    row_partition: RowPartition,
    histograms: Histograms,
    searcher: Searcher,
    residuals: Residuals,
    linear_leaves: LinearLeaves,
    forest: DeviceForest,
    capacity: Capacity,
}

impl<'a> CudaBackend<'a> {
    /// Fails at once if GPU number `device` cannot be used.
    pub fn check_device(device: usize) -> Result<()> {
        Gpu::open(device).map(drop)
    }

    pub fn new(problem: Arc<Problem<'a>>, device: usize) -> Result<Self> {
        let stream = Stream::new(&Gpu::open(device)?)?;
        let bin_matrix = problem.data.binning.cached_bin_matrix(
            |bin_matrix: &BinMatrix| bin_matrix.device == device,
            || BinMatrix::new(&stream, &problem),
        )?;
        let scores = problem.data.tables.iter().map(|table| Scores::new(&stream, &problem, table));
        let measurers = problem
            .evaluation
            .sets
            .iter()
            .map(|it| Measurer::new(&stream, &it.evaluator, &problem));
        let (scores, measurers) =
            (scores.collect::<Result<_>>()?, measurers.collect::<Result<_>>()?);
        let gradients = Gradients::new(&stream, &problem)?;
        let capacity = histograms::capacity(&problem, &bin_matrix, stream.gpu().free_bytes()?);
        Ok(Self {
            row_partition: RowPartition::new(&stream, &problem, capacity.trees)?,
            histograms: Histograms::new(&stream, &bin_matrix, problem.trees.width, capacity)?,
            searcher: Searcher::new(&stream, &problem, capacity)?,
            residuals: Residuals::new(&stream),
            linear_leaves: LinearLeaves::new(&stream),
            forest: DeviceForest::new(&stream),
            mailbox: Mailbox::new(stream.gpu()),
            problem,
            stream,
            bin_matrix,
            scores,
            measurers,
            gradients,
            ranker: None,
            capacity,
        })
    }
}

impl GradientBackend for CudaBackend<'_> {
    fn set_gradients(&mut self, derivatives: Vec<f64>) -> Result<()> {
        self.stream.write(self.gradients.given(), &derivatives)
    }

    fn set_ranking_gradients(&mut self, ranking: &Ranking) -> Result<bool> {
        let (stream, margins) = (&self.stream, self.scores[0].margins);
        if self.ranker.is_none() {
            self.ranker =
                Ranker::new(stream, ranking, margins.rows as usize, self.gradients.given())?;
        }
        let Some(ranker) = &self.ranker else { return Ok(false) };
        ranker.compute_gradients(stream, margins.all).map(|()| true)
    }

    fn select_rows(&mut self, sample: &Sample) -> Result<RowCount> {
        self.row_partition.select(&self.stream, self.gradients.sizes(), sample)
    }

    fn compute_gradients(&mut self, scales: &[Scale]) -> Result<Vec<GradientStats>> {
        let (rows, losses) = (
            (self.scores[0].margins, self.row_partition.selection()),
            &self.problem.objective.task.losses,
        );
        let output_stats = self.gradients.compute_gradients(&self.stream, losses, rows, scales)?;
        // Trees that never split would otherwise never empty it.
        self.mailbox.wait(&self.stream).map(|_| output_stats)
    }

    fn count_magnitudes(&mut self) -> Result<Vec<u64>> {
        self.gradients.count_magnitudes(&self.stream)
    }
}

impl TreeBackend for CudaBackend<'_> {
    fn capacity(&self) -> Capacity {
        self.capacity
    }

    fn begin_trees(&mut self, roots: &[Root]) -> Result<()> {
        self.row_partition.begin_trees(roots);
        Ok(())
    }

    fn partition(&mut self, partitions: &[Partition]) -> Result<Vec<u64>> {
        self.row_partition.divide(
            (&self.stream, &mut self.mailbox),
            self.bin_matrix.bins,
            partitions,
        )
    }

    fn search(&mut self, tasks: &[HistogramTask]) -> Result<Vec<Option<Candidate>>> {
        let Self {
            problem, stream, mailbox, bin_matrix, row_partition, gradients, histograms, ..
        } = self;
        let building = histograms.plan(
            (stream.gpu(), mailbox),
            bin_matrix,
            row_partition,
            gradients,
            tasks,
        )?;
        self.searcher.scan((stream, mailbox), problem, (bin_matrix, histograms), tasks, || {
            building.launch(stream)?;
            histograms.sum_across(stream, problem.context.collective(), tasks)
        })
    }
}

impl LeafBackend for CudaBackend<'_> {
    fn find_residuals(&mut self, requests: &[ResidualRanks]) -> Result<Vec<f64>> {
        self.row_partition.settle((&self.stream, &mut self.mailbox))?;
        let rows = (&self.row_partition, &self.gradients, self.scores[0].margins);
        self.residuals.find(&self.stream, rows, self.problem.context.collective(), requests)
    }

    fn leaf_ranges(&mut self, linear_leaves: &[LinearLeafSpec]) -> Result<Vec<LeafRanges>> {
        self.row_partition.settle((&self.stream, &mut self.mailbox))?;
        let rows = (&self.row_partition, &self.gradients, self.scores[0].margins);
        let raw =
            self.scores[0].raw(&self.stream, &self.problem, self.problem.data.training(), &[])?;
        self.linear_leaves.leaf_ranges(&self.stream, rows, raw, linear_leaves)
    }

    fn sum_moments(&mut self, _: &[LinearLeafSpec], scalings: &[LeafScaling]) -> Result<Vec<i64>> {
        let (_, values) =
            self.scores[0].raw(&self.stream, &self.problem, self.problem.data.training(), &[])?;
        self.linear_leaves.sum_moments(&self.stream, values, scalings)
    }
}

impl ScoreBackend for CudaBackend<'_> {
    fn add_leaves(&mut self, grown_trees: &[GrownTree]) -> Result<()> {
        if self.problem.settings.linear_tree {
            let trees = Vec::from_iter(grown_trees.iter().map(|grown| grown.tree.clone()));
            return self.add_trees(0, &FlatEnsemble::new(&trees));
        }
        self.row_partition.add_leaves(
            (&self.stream, &mut self.mailbox),
            self.scores[0].margins,
            grown_trees,
        )
    }

    fn add_trees(&mut self, table: usize, trees: &FlatEnsemble) -> Result<()> {
        let rows = (&*self.problem, &self.problem.data.tables[table]);
        self.scores[table].add_trees(&self.stream, rows, trees, &mut self.forest)
    }

    fn measure(&mut self, eval_set: usize) -> Result<Vec<ExactSum>> {
        let margins = self.scores[self.problem.evaluation.sets[eval_set].table].margins;
        self.measurers[eval_set].measure(&self.stream, self.problem.objective.task.link, margins)
    }

    fn margins(&mut self, table: usize) -> Result<Vec<f64>> {
        self.scores[table].read(&self.stream)
    }
}
