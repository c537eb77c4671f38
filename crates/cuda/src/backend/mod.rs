//! The training back end. Between rounds, only splits, counts and sums cross to the host.

pub(crate) mod cells;
pub(crate) mod gradients;
pub(crate) mod histograms;
pub(crate) mod metrics;
pub(crate) mod patches;
pub(crate) mod ranking;
pub(crate) mod residuals;
pub(crate) mod row_sets;
mod scores;
pub(crate) mod search;
pub(crate) mod selection;
pub(crate) mod targets;

use std::sync::Arc;

use boskage_math::ExactSum;
use boskage_model::FlatEnsemble;
use boskage_runtime::Result;
use boskage_train::backend::{Capacity, Draft, Job, Partition, Ranks, Root};
use boskage_train::fixed_point::{RowCount, Scale, Summary};
use boskage_train::moments::{Extent, Frame, Patch};
use boskage_train::ordered::Ranking;
use boskage_train::sampling::Sample;
use boskage_train::split::Candidate;
use boskage_train::{Backend, Problem};

use self::cells::Cells;
use self::gradients::Gradients;
use self::histograms::Histograms;
use self::metrics::Measurer;
use self::patches::Patches;
use self::ranking::Ranker;
use self::residuals::Residuals;
use self::row_sets::RowSets;
use self::scores::Scores;
use self::search::Searcher;
use crate::driver::{Gpu, Mailbox, Stream};
use crate::forest::DeviceForest;

pub struct CudaBackend<'a> {
    problem: Arc<Problem<'a>>,
    stream: Stream,
    mailbox: Mailbox,
    cells: Arc<Cells>,
    /// For each table.
    scores: Vec<Scores>,
    /// For each trial.
    measurers: Vec<Measurer>,
    gradients: Gradients,
    ranker: Option<Ranker>,
    row_sets: RowSets,
    histograms: Histograms,
    searcher: Searcher,
    residuals: Residuals,
    patches: Patches,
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
        let cells = problem
            .binning
            .stored(|cells: &Cells| cells.device == device, || Cells::new(&stream, &problem))?;
        let scores = problem.tables.iter().map(|table| Scores::new(&stream, &problem, table));
        let measurers = problem.trials.iter().map(|it| Measurer::new(&stream, &it.judge, &problem));
        let (scores, measurers) =
            (scores.collect::<Result<_>>()?, measurers.collect::<Result<_>>()?);
        let gradients = Gradients::new(&stream, &problem)?;
        let capacity = histograms::capacity(&problem, &cells, stream.gpu().free_bytes()?);
        Ok(Self {
            row_sets: RowSets::new(&stream, &problem, capacity.trees)?,
            histograms: Histograms::new(&stream, &cells, problem.tree_width(), capacity)?,
            searcher: Searcher::new(&stream, &problem, capacity)?,
            residuals: Residuals::new(&stream),
            patches: Patches::new(&stream),
            forest: DeviceForest::new(&stream),
            mailbox: Mailbox::new(stream.gpu()),
            problem,
            stream,
            cells,
            scores,
            measurers,
            gradients,
            ranker: None,
            capacity,
        })
    }
}

impl Backend for CudaBackend<'_> {
    fn capacity(&self) -> Capacity {
        self.capacity
    }

    fn margins(&mut self, table: usize) -> Result<Vec<f64>> {
        self.scores[table].read(&self.stream)
    }

    fn supply(&mut self, derivatives: Vec<f64>) -> Result<()> {
        self.stream.write(self.gradients.given(), &derivatives)
    }

    fn supply_ranking(&mut self, ranking: &Ranking) -> Result<bool> {
        let (stream, margins) = (&self.stream, self.scores[0].margins);
        if self.ranker.is_none() {
            self.ranker =
                Ranker::new(stream, ranking, margins.rows as usize, self.gradients.given())?;
        }
        let Some(ranker) = &self.ranker else { return Ok(false) };
        ranker.differentiate(stream, margins.all).map(|()| true)
    }

    fn select_rows(&mut self, sample: &Sample) -> Result<RowCount> {
        self.row_sets.select(&self.stream, self.gradients.sizes(), sample)
    }

    fn differentiate(&mut self, scales: &[Scale]) -> Result<Vec<Summary>> {
        let (rows, losses) =
            ((self.scores[0].margins, self.row_sets.selection()), &self.problem.task.losses);
        let summaries = self.gradients.differentiate(&self.stream, losses, rows, scales)?;
        // Trees that never split would otherwise never empty it.
        self.mailbox.wait(&self.stream).map(|_| summaries)
    }

    fn count_sizes(&mut self) -> Result<Vec<u64>> {
        self.gradients.count_sizes(&self.stream)
    }

    fn plant(&mut self, roots: &[Root]) -> Result<()> {
        self.row_sets.plant(roots);
        Ok(())
    }

    fn partition(&mut self, partitions: &[Partition]) -> Result<Vec<u64>> {
        self.row_sets.divide((&self.stream, &mut self.mailbox), self.cells.bins, partitions)
    }

    fn search(&mut self, jobs: &[Job]) -> Result<Vec<Option<Candidate>>> {
        let Self { problem, stream, mailbox, cells, row_sets, gradients, histograms, .. } = self;
        let building =
            histograms.plan((stream.gpu(), mailbox), cells, row_sets, gradients, jobs)?;
        self.searcher.scan((stream, mailbox), problem, (cells, histograms), jobs, || {
            building.launch(stream)?;
            histograms.sum_across(stream, &*problem.member.collective, jobs)
        })
    }

    fn find_residuals(&mut self, requests: &[Ranks]) -> Result<Vec<f64>> {
        self.row_sets.settle((&self.stream, &mut self.mailbox))?;
        let rows = (&self.row_sets, &self.gradients, self.scores[0].margins);
        self.residuals.find(&self.stream, rows, &*self.problem.member.collective, requests)
    }

    fn survey(&mut self, patches: &[Patch]) -> Result<Vec<Extent>> {
        self.row_sets.settle((&self.stream, &mut self.mailbox))?;
        let rows = (&self.row_sets, &self.gradients, self.scores[0].margins);
        let raw = self.scores[0].raw(&self.stream, &self.problem, self.problem.training(), &[])?;
        self.patches.survey(&self.stream, rows, raw, patches)
    }

    fn sum_moments(&mut self, _: &[Patch], frames: &[Frame]) -> Result<Vec<i64>> {
        let (_, values) =
            self.scores[0].raw(&self.stream, &self.problem, self.problem.training(), &[])?;
        self.patches.sum_moments(&self.stream, values, frames)
    }

    fn add_leaves(&mut self, drafts: &[Draft]) -> Result<()> {
        if self.problem.settings.linear_tree {
            let trees = Vec::from_iter(drafts.iter().map(|draft| draft.tree.clone()));
            return self.add_trees(0, &FlatEnsemble::new(&trees));
        }
        self.row_sets.add_leaves((&self.stream, &mut self.mailbox), self.scores[0].margins, drafts)
    }

    fn add_trees(&mut self, table: usize, trees: &FlatEnsemble) -> Result<()> {
        let rows = (&*self.problem, &self.problem.tables[table]);
        self.scores[table].add_trees(&self.stream, rows, trees, &mut self.forest)
    }

    fn measure(&mut self, trial: usize) -> Result<Vec<ExactSum>> {
        let margins = self.scores[self.problem.trials[trial].table].margins;
        self.measurers[trial].measure(&self.stream, self.problem.task.link, margins)
    }
}
