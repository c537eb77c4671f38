//! Setting up training.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use boskage_collective::ShardContext;
use boskage_runtime::{StopCheck, ThreadPool, ensure};
use boskage_train::setup::memory;
use boskage_train::{
    BoostingLoop, BoostingState, Context, CustomMetric, Fold, Inputs, Problem, RoundRunner, Saved,
    Settings, Start, check_shards, choose_params, fingerprint, first_round, fit_to_units,
};

use crate::{
    Booster, Checkpoint, Dataset, Device, ErrorKind, Folds, Objective, Params, Result, Scored,
    Training, placement,
};

/// Trains one model, or one for each fold of a cross-validation.
///
/// ```
/// use boskage::{Dataset, Params, Table, Trainer};
///
/// let train = Dataset::new(Table::from_rows([1, 2, 3, 4], 1)?, [1.0, 1.0, 5.0, 5.0])?;
/// let valid = Dataset::new(Table::from_rows([0, 9], 1)?, [2.0, 4.0])?;
/// let params = Params::new().early_stopping_rounds(5);
/// let booster = Trainer::new(&params, &train).evaluate("valid", &valid).run()?;
/// assert_eq!(booster.rounds(), booster.best_rounds() + 5);
/// # Ok::<(), boskage::Error>(())
/// ```
#[must_use = "nothing happens until `run` or `start`"]
pub struct Trainer<'t, 'a> {
    params: &'t Params,
    inputs: Inputs<'t, 'a>,
    context: ShardContext,
    stop_check: Option<StopCheck>,
    /// Whether the fit will save checkpoints, which need a fingerprint of its data.
    has_checkpoints: bool,
    /// The checkpoint to go on from.
    saved: Option<&'t Saved>,
}

/// Which way a metric improves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Better {
    /// As a loss does.
    Lower,
    /// As an accuracy does.
    Higher,
}

impl<'t, 'a> Trainer<'t, 'a> {
    /// Prepares to fit `data`.
    pub fn new(params: &'t Params, data: &'t Dataset<'a>) -> Self {
        let context = ShardContext::single_process(data.table().rows());
        Self {
            params,
            inputs: Inputs::new(data),
            context,
            stop_check: None,
            has_checkpoints: false,
            saved: None,
        }
    }

    /// Measures the model on `data` after every round, under this name.
    pub fn evaluate(mut self, name: impl Into<String>, data: &'t Dataset<'a>) -> Self {
        self.inputs.evaluations.push((name.into(), data));
        self
    }

    /// Adds `n_estimators` more rounds to a copy of `booster`. With the same rows and parameters,
    /// the result is that of never having stopped.
    ///
    /// Its parameters hold wherever these set none, except for a replaced objective's settings.
    /// If early stopping ended its fit, the rounds after its best are dropped first.
    pub fn init_model(mut self, booster: &'t Booster) -> Self {
        self.inputs.start = Start::After(booster.model());
        self
    }

    /// Prepares for saving to `checkpoint`. If that has [found](Checkpoint::resume) the rounds of an
    /// earlier run, training goes on from them. It is an error if they are of another fit.
    pub fn checkpoint(self, checkpoint: &'t Checkpoint) -> Self {
        self.with_checkpoints(checkpoint.saved())
    }

    /// The same, for a checkpoint whose file is elsewhere. Not a stable interface.
    #[doc(hidden)]
    pub fn with_checkpoints(self, saved: Option<&'t Saved>) -> Self {
        Self { has_checkpoints: true, saved, ..self }
    }

    /// Trains by a loss of your own, which fills in a gradient and a hessian for each margin. The
    /// trainer applies the weights.
    ///
    /// There is a margin for each column of labels. With more than two `classes`, there is one for
    /// each class, and the model predicts their softmax; with two, it predicts a sigmoid.
    ///
    /// ```
    /// # use boskage::{Dataset, Params, Table, Trainer};
    /// # let data = Dataset::new(Table::from_rows([1, 2, 3, 4], 1)?, [1.0, 1.0, 5.0, 5.0])?;
    /// let booster = Trainer::new(&Params::new(), &data)
    ///     .loss(|rows, gradients, hessians| {
    ///         for (at, gradient) in gradients.iter_mut().enumerate() {
    ///             *gradient = rows.scores()[at] - rows.labels()[at];
    ///         }
    ///         hessians.fill(1.0);
    ///         Ok(())
    ///     })
    ///     .run()?;
    /// assert!((booster.predict(data.table())?.values()[3] - 5.0).abs() < 0.01);
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn loss(
        mut self,
        derivatives: impl Fn(Scored<'_>, &mut [f64], &mut [f64]) -> Result<()> + Send + Sync + 'a,
    ) -> Self {
        self.inputs.loss = Some(Arc::new(derivatives));
        self
    }

    /// Measures each evaluation set by a metric of your own. These come before those of the
    /// parameter `metric`, so the first decides early stopping.
    pub fn metric(
        mut self,
        name: impl Into<String>,
        better: Better,
        measure: impl Fn(Scored<'_>) -> Result<f64> + Send + Sync + 'a,
    ) -> Self {
        let (name, higher_is_better) = (name.into(), better == Better::Higher);
        self.inputs.metrics.push(CustomMetric {
            name,
            higher_is_better,
            measure: Arc::new(measure),
        });
        self
    }

    /// Asks `should_stop` several times a second, on the thread that trains. If it says yes, that
    /// fails with [`ErrorKind::Interrupted`](crate::ErrorKind::Interrupted).
    pub fn interrupt_when(
        mut self,
        should_stop: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Self {
        self.stop_check = Some(Arc::new(should_stop));
        self
    }

    /// Makes it one of several workers, whose dataset is its shard. Not a stable interface.
    #[doc(hidden)]
    pub fn context(self, context: ShardContext) -> Self {
        Self { context, ..self }
    }

    /// The parameters, with those that are unset chosen from the data, as the Python estimators and the
    /// command choose them. Unless `n_estimators` is set, that takes a short cross-validation, whose time is
    /// deducted from any `time_limit`.
    ///
    /// ```
    /// # use boskage::{Dataset, Params, Table, Trainer};
    /// # let numbers = Vec::from_iter(0..200);
    /// # let data = Dataset::new(Table::from_rows(&numbers, 1)?, &numbers)?;
    /// let params = Trainer::new(&Params::new().max_depth(3), &data).choose_params()?;
    /// let booster = Trainer::new(&params, &data).run()?;
    /// assert_eq!(params.get("max_depth"), Some(&3.into()));
    /// assert_eq!(params.get("n_estimators"), Some(&booster.rounds().into()));
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn choose_params(self) -> Result<Params> {
        let choose = || {
            check_shards(&self.settings()?, &self.inputs, &self.context)?;
            let (context, stop_check) = (self.context.clone(), self.stop_check.clone());
            let bare = Self { inputs: Inputs::new(self.inputs.data), context, stop_check, ..self };
            let mut given = self.full_params(false)?;
            if self.inputs.start.model().is_some() {
                given = fit_to_units(&given, self.params, &self.inputs, &self.context)?;
            }
            // A checkpoint's choices stand if they might not be made again: if it is of release 0.1,
            // which wrote no fingerprint, or if they depend on the clock.
            let is_timed = given.get("time_limit").is_some();
            let earlier_choices =
                self.saved.filter(|saved| saved.fingerprint.is_none() || is_timed);
            if let Some(saved) = earlier_choices {
                let holds_out = given.get("validation_fraction").is_some();
                given = given.inherit_from(&saved.model, !holds_out)?;
            }
            let mut chosen =
                choose_params(&given, &self.inputs, &self.context, &|settings, folds| {
                    bare.boosting_loop(settings, folds, Instant::now())
                        .map(|(boosting_loop, _)| boosting_loop)
                })?;
            if let Some(saved) = earlier_choices.filter(|_| given.get("n_estimators").is_none()) {
                let done =
                    saved.model.rounds().saturating_sub(first_round(self.inputs.start.model()));
                let rounds = Settings::new(&chosen)?.n_estimators.max(done);
                chosen = chosen.n_estimators(rounds);
            }
            // Whether the fit inherits these depends on its evaluation sets, which may be yet to come.
            let stopping =
                ["early_stopping_rounds", "early_stopping_min_delta", "validation_fraction"];
            let inherited = stopping
                .into_iter()
                .filter(|name| given.get(name).is_some() && self.params.get(name).is_none());
            Ok(inherited.fold(chosen, Params::without))
        };
        choose().inspect_err(|cause| self.context.collective.abort(cause))
    }

    /// Trains the model.
    pub fn run(self) -> Result<Booster> {
        let mut training = self.start()?;
        while training.step()? {}
        Ok(training.finish())
    }

    /// Makes everything ready, and leaves the rounds to the caller.
    pub fn start(self) -> Result<Training<'a>> {
        let (started, collective) = (Instant::now(), Arc::clone(&self.context.collective));
        self.start_one(started).inspect_err(|cause| collective.abort(cause))
    }

    fn start_one(mut self, started: Instant) -> Result<Training<'a>> {
        let (mut params, data) = (self.full_params(false)?, self.inputs.data);
        check_shards(&Settings::new(&params)?, &self.inputs, &self.context)?;
        // A checkpoint of release 0.1 goes on with the defaults that it began with.
        if self.saved.is_none_or(|saved| saved.fingerprint.is_some()) {
            params = fit_to_units(&params, self.params, &self.inputs, &self.context)?;
        }
        let mut settings = Settings::new(&params)?;
        let thread_pool = self.thread_pool(settings.n_jobs);
        let folds =
            Vec::from_iter(Fold::for_validation(data, &settings, &self.context, &thread_pool)?);
        if !self.has_checkpoints {
            return self.start_fits(settings, folds, started);
        }

        let mut fit = fingerprint(&self.inputs, &settings, &self.context, &thread_pool)?;
        drop(thread_pool);
        let first = first_round(self.inputs.start.model());
        let saved = self.saved.filter(|saved| !saved.is_init_model(&fit));
        if let Some(model) = saved.map_or(Ok(None), |it| it.take_up(&mut settings, first, &fit))? {
            self.inputs.start = Start::After(model);
        }
        let (boosting_loop, device) =
            self.boosting_loop(settings, &folds, started).map_err(|error| {
                match saved
                    .filter(|_| matches!(error.kind(), ErrorKind::Parameter | ErrorKind::Data))
                {
                    Some(saved) => error.within(format_args!("cannot resume {}", saved.name)),
                    None => error,
                }
            })?;
        fit.bin_edges = boosting_loop.bin_edges();
        saved.map_or(Ok(()), |saved| saved.check(&boosting_loop, &fit))?;
        Ok(Training::new(boosting_loop, data, folds, device, self.stop_check)
            .with_checkpoints(first, fit))
    }

    /// As [`start`](Self::start), with a model for each fold. They share one set of bins, and each
    /// is measured on the rows that it leaves out, as the set `valid`. So `validation_fraction` has no
    /// effect, and the parameters of any model can be given.
    ///
    /// ```
    /// # use boskage::{Dataset, Folds, Params, Table, Trainer};
    /// let data = Dataset::new(Table::from_rows([1, 2, 3, 4, 5, 6], 1)?, [1, 1, 1, 5, 5, 5])?;
    /// let params = Params::new().n_estimators(10);
    /// let mut training = Trainer::new(&params, &data).start_folds(&Folds::new(3))?;
    /// while training.step()? {}
    ///
    /// let rmse = &training.history()[0];
    /// assert!(rmse.values()[9] < rmse.values()[0]);
    /// assert_eq!(training.out_of_fold()?.values().len(), 6);
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn start_folds(self, folds: &Folds<'_>) -> Result<Training<'a>> {
        let (started, params) = (Instant::now(), self.full_params(true)?);
        let params = fit_to_units(
            &params.without("validation_fraction"),
            self.params,
            &self.inputs,
            &self.context,
        )?;
        let settings = Settings::new(&params)?;
        ensure!(
            !self.has_checkpoints,
            Parameter,
            "cross-validation has a model for each fold, so it takes no checkpoint"
        );
        let folds =
            folds.divide(self.inputs.data, &settings, &self.thread_pool(settings.n_jobs))?;
        self.start_fits(settings, folds, started)
    }

    fn thread_pool(&self, n_jobs: usize) -> ThreadPool {
        let thread_pool = ThreadPool::for_job(n_jobs, self.inputs.data.table().stored_cells());
        thread_pool.with_stop_check(self.stop_check.clone())
    }

    fn settings(&self) -> Result<Settings> {
        Settings::new(&self.full_params(false)?)
    }

    /// With those that follow from the other inputs.
    fn full_params(&self, has_folds: bool) -> Result<Params> {
        let mut params = self.params.clone();
        if self.inputs.loss.is_some() && params.get("objective").is_none() {
            params = params.objective(Objective::Custom);
        }
        if let Some(max_bin) = self.inputs.data.fixed_max_bin()
            && params.get("max_bin").is_none()
        {
            params = params.max_bin(max_bin);
        }
        match self.inputs.start.model() {
            Some(model) => {
                let mut sets = self.inputs.evaluations.iter();
                let has_set = sets.any(|(_, set)| !std::ptr::eq(*set, self.inputs.data));
                params.inherit_from(model, has_folds || has_set)
            }
            None => Ok(params),
        }
    }

    fn start_fits(
        &self,
        settings: Settings,
        folds: Vec<Fold>,
        started: Instant,
    ) -> Result<Training<'a>> {
        let (boosting_loop, device) = self.boosting_loop(settings, &folds, started)?;
        Ok(Training::new(boosting_loop, self.inputs.data, folds, device, self.stop_check.clone()))
    }

    fn boosting_loop(
        &self,
        settings: Settings,
        folds: &[Fold],
        started: Instant,
    ) -> Result<(BoostingLoop<'a>, Device)> {
        let (inputs, table) = (&self.inputs, self.inputs.data.table());
        let others = inputs.evaluations.iter().map(|(_, data)| data.table());
        let device = placement::choose(settings.device, [table].into_iter().chain(others))?;
        placement::check(device)?;
        let is_independent = device == Device::Cpu
            && self.context.collective.size() == 1
            && (inputs.loss.is_none() && inputs.metrics.is_empty());
        let (n_jobs, cells) = (settings.n_jobs, table.stored_cells());
        let drivers =
            ThreadPool::for_independent_jobs(n_jobs, cells, folds.len()).filter(|_| is_independent);
        let thread_pool = Arc::new(self.thread_pool(if drivers.is_some() { 1 } else { n_jobs }));
        let fit = |fold| {
            memory::ensure_for_problem(
                inputs,
                &settings,
                drivers.as_ref().unwrap_or(&thread_pool),
            )?;
            let context =
                Context { shard: self.context.clone(), thread_pool: Arc::clone(&thread_pool) };
            let problem = Arc::new(Problem::new(settings.clone(), inputs, fold, context)?);
            let backend = placement::backend(&problem, device)?;
            BoostingState::new(problem, backend)
        };
        let fits = (0..folds.len().max(1)).map(|at| fit(folds.get(at))).collect::<Result<_>>()?;
        let runner = drivers.map_or(RoundRunner::InTurn, RoundRunner::InParallel);
        let boosting_loop = BoostingLoop::new(fits, runner, inputs.start.model(), started)?;
        if device == Device::Cpu {
            boosting_loop.ensure_memory_for_rounds()?;
        }
        Ok((boosting_loop, device))
    }
}

impl fmt::Debug for Trainer<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trainer").field("params", &self.params).finish_non_exhaustive()
    }
}
