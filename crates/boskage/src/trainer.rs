//! Training.

use std::ops::ControlFlow;
use std::sync::Arc;

use boskage_cuda::CudaBackend;
use boskage_runtime::{StopCheck, Workers, ensure};
use boskage_train::cpu::{CpuBackend, Tuning};
use boskage_train::{Backend, Fit, Member, Problem, Settings};

use crate::{Booster, Dataset, Device, Evaluation, Params, Result, placement};

type Callback<'t> = Box<dyn FnMut(&Progress<'_>) -> ControlFlow<()> + 't>;

/// Trains one model.
///
/// ```
/// use std::ops::ControlFlow;
/// use boskage::{Dataset, Params, Table, Trainer};
///
/// let train = Dataset::new(Table::from_rows([1, 2, 3, 4], 1)?, [1.0, 1.0, 5.0, 5.0])?;
/// let valid = Dataset::new(Table::from_rows([0, 9], 1)?, [1.0, 5.0])?;
/// let booster = Trainer::new(&Params::new(), &train)
///     .evaluate("valid", &valid)
///     .on_round(|progress| match progress.history()[0].values().last() {
///         Some(&rmse) if rmse < 0.1 => ControlFlow::Break(()),
///         _ => ControlFlow::Continue(()),
///     })
///     .run()?;
/// assert!(booster.rounds() < 100);
/// # Ok::<(), boskage::Error>(())
/// ```
#[must_use = "nothing happens until `run`"]
pub struct Trainer<'t, 'a> {
    params: &'t Params,
    data: &'t Dataset<'a>,
    evaluations: Vec<(String, &'t Dataset<'a>)>,
    callbacks: Vec<Callback<'t>>,
    stop_check: Option<StopCheck>,
}

impl<'t, 'a> Trainer<'t, 'a> {
    /// Prepares to fit `data`.
    pub fn new(params: &'t Params, data: &'t Dataset<'a>) -> Self {
        Self { params, data, evaluations: Vec::new(), callbacks: Vec::new(), stop_check: None }
    }

    /// Measures the model on `data` after every round, under this name.
    pub fn evaluate(mut self, name: impl Into<String>, data: &'t Dataset<'a>) -> Self {
        self.evaluations.push((name.into(), data));
        self
    }

    /// Calls `callback` after every round. If it breaks, training ends with the rounds so far.
    pub fn on_round(mut self, callback: impl FnMut(&Progress<'_>) -> ControlFlow<()> + 't) -> Self {
        self.callbacks.push(Box::new(callback));
        self
    }

    /// Asks `should_stop` several times a second, on the thread that called [`run`](Self::run). If
    /// it says yes, that fails with [`ErrorKind::Interrupted`](crate::ErrorKind::Interrupted).
    pub fn interrupt_when(
        mut self,
        should_stop: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Self {
        self.stop_check = Some(Arc::new(should_stop));
        self
    }

    /// Trains the model.
    pub fn run(mut self) -> Result<Booster> {
        let settings = Settings::new(self.params)?;
        let planned_rounds = settings.n_estimators;
        let mut fit = self.start(settings)?;
        while fit.rounds() < planned_rounds {
            fit.step()?;
            let progress =
                Progress { rounds: fit.rounds(), planned_rounds, history: fit.history() };
            let verdicts: Vec<_> =
                self.callbacks.iter_mut().map(|callback| callback(&progress)).collect();
            if verdicts.iter().any(ControlFlow::is_break) {
                break;
            }
        }
        let (model, history) = fit.into_model();
        Ok(Booster::new(model, history))
    }

    fn start(&self, settings: Settings) -> Result<Fit<'a>> {
        for (index, (name, _)) in self.evaluations.iter().enumerate() {
            let is_new = self.evaluations[..index].iter().all(|(earlier, _)| earlier != name);
            ensure!(is_new, Parameter, "two evaluation sets are named {name:?}; rename one");
        }
        let table = self.data.table();
        let others = self.evaluations.iter().map(|(_, data)| data.table());
        let device = placement::choose(settings.device, [table].into_iter().chain(others))?;
        if let Device::Cuda(number) = device {
            CudaBackend::check_device(number)?;
        }
        let workers = Workers::for_job(settings.n_jobs, table.stored_cells())
            .stopping_on(self.stop_check.clone());
        let problem = Problem::new(
            settings,
            self.data,
            &self.evaluations,
            Member::alone(table.rows()),
            workers,
        )?;
        let problem = Arc::new(problem);
        let backend: Box<dyn Backend + 'a> = match device {
            Device::Cuda(number) => Box::new(CudaBackend::new(Arc::clone(&problem), number)?),
            _ => Box::new(CpuBackend::new(Arc::clone(&problem), Tuning::default())?),
        };
        Fit::new(problem, backend)
    }
}

/// How far training has come. See [`Trainer::on_round`].
#[derive(Debug)]
pub struct Progress<'p> {
    rounds: usize,
    planned_rounds: usize,
    history: &'p [Evaluation],
}

impl Progress<'_> {
    /// How many rounds are finished.
    pub fn rounds(&self) -> usize {
        self.rounds
    }

    /// How many there will be, unless training is stopped.
    pub fn planned_rounds(&self) -> usize {
        self.planned_rounds
    }

    /// Each metric on each evaluation set, so far.
    pub fn history(&self) -> &[Evaluation] {
        self.history
    }
}
