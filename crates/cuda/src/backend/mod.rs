//! The training back end. Between rounds, only splits, counts and sums cross to the host.

pub(crate) mod cells;
pub(crate) mod row_sets;
pub(crate) mod scores;
pub(crate) mod search;

use std::sync::Arc;

use boskage_math::{Chance, ExactSum};
use boskage_model::Forest;
use boskage_runtime::Result;
use boskage_train::backend::{Capacity, Job, NodeId, Partition};
use boskage_train::fixed_point::{RowCount, Scale, Summary};
use boskage_train::split::Candidate;
use boskage_train::{Backend, Metric, Problem};

use self::cells::Cells;
use self::row_sets::RowSets;
use self::scores::{Evaluations, Training};
use self::search::Searcher;
use crate::driver::{Gpu, Stream};

pub struct CudaBackend<'a> {
    problem: Arc<Problem<'a>>,
    stream: Stream,
    cells: Arc<Cells>,
    training: Training,
    evaluations: Evaluations,
    row_sets: RowSets,
    searcher: Searcher,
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
        let training = Training::new(&stream, &problem)?;
        let evaluations = Evaluations::new(&stream, &problem)?;
        let capacity = search::capacity(&problem, &cells, stream.gpu().free_bytes()?);
        Ok(Self {
            row_sets: RowSets::new(&stream, &problem, capacity.trees)?,
            searcher: Searcher::new(&stream, &problem, &cells, capacity)?,
            problem,
            stream,
            cells,
            training,
            evaluations,
            capacity,
        })
    }
}

impl Backend for CudaBackend<'_> {
    fn capacity(&self) -> Capacity {
        self.capacity
    }

    fn select_rows(&mut self, sample: Option<Chance>) -> Result<RowCount> {
        self.row_sets.select(&self.stream, self.training.weights(), sample)
    }

    fn differentiate(&mut self, scales: &[Scale]) -> Result<Vec<Summary>> {
        self.training.differentiate(
            &self.stream,
            self.problem.loss,
            self.row_sets.selection(),
            scales,
        )
    }

    fn plant(&mut self, outputs: &[usize]) -> Result<()> {
        self.row_sets.plant(&self.stream, outputs)
    }

    fn partition(&mut self, partitions: &[Partition]) -> Result<Vec<u64>> {
        self.row_sets.divide(&self.stream, self.cells.bins, partitions)
    }

    fn search(&mut self, jobs: &[Job]) -> Result<Vec<Option<Candidate>>> {
        self.searcher.build(&self.stream, &self.cells, &self.row_sets, &self.training, jobs)?;
        self.searcher.sum_across(&self.stream, &*self.problem.member.collective, jobs)?;
        self.searcher.scan(&self.stream, &self.problem, &self.cells, jobs)
    }

    fn add_leaves(&mut self, leaves: &[(NodeId, f64)]) -> Result<()> {
        self.row_sets.add_leaves(&self.stream, self.training.margins(), leaves)
    }

    fn advance_evaluations(&mut self, trees: &Forest) -> Result<()> {
        self.evaluations.advance(&self.stream, trees)
    }

    fn measure(&mut self, set: usize, metrics: &[Metric]) -> Result<Vec<ExactSum>> {
        self.evaluations.measure(&self.stream, self.problem.loss, set, metrics)
    }
}
