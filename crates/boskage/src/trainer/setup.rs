//! From a [`Trainer`] to a running fit: completes the parameters, resumes any checkpoint, and builds
//! the boosting loop on the chosen device.

use std::sync::Arc;
use std::time::Instant;

use boskage_runtime::{ThreadPool, ensure};
use boskage_train::auto::{AUTO_COLUMN_PARAMETERS, PilotHooks, PilotOutcome};
use boskage_train::setup::memory;
use boskage_train::{
    BoostingLoop, BoostingState, Context, Fold, Inputs, Problem, RoundRunner, Settings, Start,
    check_shards, choose_params, fingerprint, first_round, rescale_defaults, resolve_auto_columns,
};

use crate::choices::Pilot;
use crate::execution::Execution;
use crate::members::MemberQueue;
use crate::out_of_fold::FoldedRows;
use crate::{
    Booster, Choices, Device, ErrorKind, Folds, Objective, Output, Params, Result, Trainer,
    Training, Value, devices,
};

/// Whether a fit inherits these from its initial model depends on its evaluation sets.
const EARLY_STOPPING_PARAMS: [&str; 3] =
    ["early_stopping_rounds", "early_stopping_min_delta", "validation_fraction"];

impl<'a> Trainer<'_, 'a> {
    pub(super) fn choose_unset_params(&self) -> Result<Choices<'a>> {
        self.check_blend()?;
        let mut given = self.complete_params(self.has_validation_set())?;
        check_shards(&Settings::new(&given)?, &self.inputs, &self.shard)?;
        if self.inputs.start.model().is_some() {
            given = self.adapt_to_data(&given)?;
        }

        // A resumed fit keeps the choices in its checkpoint if it might not make them again: they
        // may depend on the clock, or come from release 0.1, which wrote no fingerprint.
        let is_timed = given.get("time_limit").is_some();
        let earlier_run = self.saved.filter(|saved| saved.fingerprint.is_none() || is_timed);
        if let Some(saved) = earlier_run {
            let holds_out = given.get("validation_fraction").is_some();
            given = given.inherit_from(&saved.model, !holds_out)?;
            // A model records nothing where it has no such columns.
            for name in AUTO_COLUMN_PARAMETERS.into_iter().chain(["ignored_features"]) {
                if given.get(name).is_none() {
                    given.set(name, Value::List(Vec::new()))?;
                }
            }
            // Nor does it record a factor of 1.
            for name in ["mean_factor", "spread_factor"] {
                if given.get(name).is_none() {
                    given.set(name, 1)?;
                }
            }
        }

        // The pilot cross-validation has no evaluation sets, custom functions or initial model.
        let pilot = Trainer {
            inputs: Inputs::new(self.inputs.data),
            shard: self.shard.clone(),
            stop_check: self.stop_check.clone(),
            on_pilot_round: None,
            ..*self
        };
        let hooks = PilotHooks {
            new_loop: &|settings, folds| {
                let device = pilot.choose_device(&settings)?;
                pilot.boosting_loop(settings, device, folds, Instant::now())
            },
            on_round: self.on_pilot_round.as_deref().unwrap_or(&|_| Ok(())),
            margins_of: &|model| {
                let rows = pilot.folded_rows(Vec::new(), &Settings::new(&given)?)?;
                Ok(rows.predict(&Booster::new(model.clone()), Output::Margin)?.into_values())
            },
            sum_terms: boskage_cpu::sum_metric_terms,
        };
        let (mut chosen, outcome) = choose_params(&given, &self.inputs, &self.shard, hooks)?;

        if let Some(saved) = earlier_run
            && given.get("n_estimators").is_none()
        {
            let first = first_round(self.inputs.start.model());
            let rounds_done = saved.model.rounds().saturating_sub(first);
            let rounds = Settings::new(&chosen)?.n_estimators.max(rounds_done);
            chosen = chosen.n_estimators(rounds);
        }
        // The caller may add evaluation sets after this call, so the fit must inherit these itself.
        for name in EARLY_STOPPING_PARAMS {
            if given.get(name).is_some() && self.params.get(name).is_none() {
                chosen = chosen.without(name);
            }
        }
        let pilot = outcome.map(|outcome| pilot.keep_pilot(outcome, &chosen)).transpose()?;
        Ok(Choices { params: chosen, pilot })
    }

    fn keep_pilot(&self, outcome: PilotOutcome, chosen: &Params) -> Result<Pilot<'a>> {
        let PilotOutcome { score, folds, models, is_interrupted } = outcome;
        let rows = self.folded_rows(folds, &Settings::new(chosen)?)?;
        Ok(Pilot {
            score,
            rows,
            boosters: models.into_iter().map(Booster::new).collect(),
            is_interrupted,
        })
    }

    fn folded_rows(&self, folds: Vec<Fold>, settings: &Settings) -> Result<FoldedRows<'a>> {
        let execution = Execution {
            device: Some(self.choose_device(settings)?),
            n_jobs: settings.n_jobs,
            stop_check: self.stop_check.clone(),
        };
        Ok(FoldedRows::new(self.inputs.data, folds, execution))
    }

    /// Refuses what needs the rounds of a single model, if the parameters are those of a blend.
    fn check_blend(&self) -> Result<()> {
        let Settings { early_stopping_rounds, validation_fraction, .. } =
            Settings::new(self.params)?;
        let extras = [
            (early_stopping_rounds > 0 || validation_fraction.is_some(), "early stopping"),
            (!self.inputs.evaluations.is_empty(), "a validation set"),
            (self.inputs.start.model().is_some(), "an initial model"),
            (self.inputs.loss.is_some(), "a custom loss"),
            (self.has_checkpoints, "a checkpoint"),
            (self.shard.collective.size() > 1, "a cluster"),
        ];
        let mut present = extras.into_iter().filter(|&(is_present, _)| is_present);
        present.try_for_each(|(_, extra)| self.params.refuse_in_blend(extra))
    }

    pub(super) fn set_up(self) -> Result<Training<'a>> {
        if self.params.cause_of_blend()?.is_none() {
            return self.set_up_one_fit(Instant::now());
        }
        self.check_blend()?;
        let members = self.params.of_members()?;
        ensure!(
            !members.is_empty(),
            Parameter,
            "effort is for choosing the parameters, which this call takes as they are; use an estimator, \
             or Trainer::choose in Rust"
        );
        let (queue, first) =
            MemberQueue::start(members, self.inputs.data, self.stop_check.clone())?;
        let rows = self.folded_rows(Vec::new(), first.settings())?;
        let mut training = Training::new(first, rows);
        training.members = Some(queue);
        Ok(training)
    }

    /// `time_limit` counts from when the fit `started`.
    pub(crate) fn set_up_one_fit(self, started: Instant) -> Result<Training<'a>> {
        let mut params = self.complete_params(self.has_validation_set())?;
        check_shards(&Settings::new(&params)?, &self.inputs, &self.shard)?;
        // A checkpoint of release 0.1 resumes with the defaults that it began with.
        if self.saved.is_none_or(|saved| saved.fingerprint.is_some()) {
            params = self.adapt_to_data(&params)?;
        }
        let settings = Settings::new(&params)?;
        let hold_out = {
            let thread_pool = self.thread_pool(settings.n_jobs);
            Fold::for_validation(self.inputs.data, &settings, &self.shard, &thread_pool)?
        };
        let folds = Vec::from_iter(hold_out);
        let data = self.inputs.data;
        let mut training = if self.has_checkpoints {
            ensure!(
                settings.position_column.is_none(),
                Parameter,
                "a checkpoint cannot hold the biases of position_column, so it could not be resumed; drop one"
            );
            self.launch_with_checkpoints(settings, folds, started)?
        } else {
            self.launch(settings, folds, started)?
        };
        training.boosting.add_profile(data)?;
        Ok(training)
    }

    pub(super) fn set_up_folds(self, folds: &Folds<'_>) -> Result<Training<'a>> {
        let started = Instant::now();
        self.params.refuse_in_blend("cross-validation")?;
        // Each fold's held-out rows are its validation set.
        let params = self.complete_params(true)?.without("validation_fraction");
        let settings = Settings::new(&self.adapt_to_data(&params)?)?;
        ensure!(
            !self.has_checkpoints,
            Parameter,
            "cross-validation has a model for each fold, so it takes no checkpoint"
        );
        let folds =
            folds.divide(self.inputs.data, &settings, &self.thread_pool(settings.n_jobs))?;
        self.launch(settings, folds, started)
    }

    /// What precedes the first round of a fit on all rows, without the cost of a back end.
    pub(crate) fn problem(&self) -> Result<Problem<'a>> {
        let params = self.complete_params(self.has_validation_set())?;
        check_shards(&Settings::new(&params)?, &self.inputs, &self.shard)?;
        let settings = Settings::new(&self.adapt_to_data(&params)?)?;
        let thread_pool = Arc::new(self.thread_pool(settings.n_jobs));
        memory::ensure_for_problem(&self.inputs, &settings, &thread_pool)?;
        let context = Context { shard: self.shard.clone(), thread_pool };
        Problem::new(settings, &self.inputs, None, context)
    }

    fn has_validation_set(&self) -> bool {
        self.inputs.evaluations.iter().any(|(_, set)| !std::ptr::eq(*set, self.inputs.data))
    }

    /// The user's parameters, plus those implied by a custom loss, a binned dataset or an initial
    /// model.
    fn complete_params(&self, has_validation_set: bool) -> Result<Params> {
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
            Some(model) => params.inherit_from(model, has_validation_set),
            None => Ok(params),
        }
    }

    /// Finds the columns that are left to `auto`, and adapts the parameters that the user has not set to
    /// the scale of the labels and weights.
    fn adapt_to_data(&self, params: &Params) -> Result<Params> {
        let params = resolve_auto_columns(params, &self.inputs, &self.shard)?;
        rescale_defaults(&params, self.params, &self.inputs, &self.shard)
    }

    /// Like [`launch`](Self::launch), but fingerprints the data and resumes from any saved rounds.
    fn launch_with_checkpoints(
        mut self,
        mut settings: Settings,
        folds: Vec<Fold>,
        started: Instant,
    ) -> Result<Training<'a>> {
        let mut fingerprint =
            fingerprint(&self.inputs, &settings, &self.shard, &self.thread_pool(settings.n_jobs))?;
        let first_round = first_round(self.inputs.start.model());
        let saved = self.saved.filter(|saved| !saved.is_init_model(&fingerprint));
        if let Some(saved) = saved
            && let Some(model) = saved.resume(&mut settings, first_round, &fingerprint)?
        {
            self.inputs.start = Start::InitModel(model);
        }

        let mut training = self.launch(settings, folds, started).map_err(|error| match saved {
            Some(saved) if matches!(error.kind(), ErrorKind::Parameter | ErrorKind::Data) => {
                error.within(format_args!("cannot resume {}", saved.name))
            }
            _ => error,
        })?;
        fingerprint.bin_edges = training.boosting.hash_bin_edges();
        if let Some(saved) = saved {
            saved.check_setup(&training.boosting, &fingerprint)?;
        }
        training.first_round = first_round;
        training.fingerprint = Some(fingerprint);
        Ok(training)
    }

    fn launch(
        &self,
        settings: Settings,
        folds: Vec<Fold>,
        started: Instant,
    ) -> Result<Training<'a>> {
        let device = self.choose_device(&settings)?;
        let boosting = self.boosting_loop(settings, device, &folds, started)?;
        let rows = self.folded_rows(folds, boosting.settings())?;
        Ok(Training::new(boosting, rows))
    }

    fn choose_device(&self, settings: &Settings) -> Result<Device> {
        let eval_tables = self.inputs.evaluations.iter().map(|(_, set)| set.table());
        let tables = [self.inputs.data.table()].into_iter().chain(eval_tables);
        let device = devices::choose(settings.device, tables)?;
        devices::ensure_available(device)?;
        let takes_gpu_arrays = self.inputs.gpu_loss.is_some()
            || self.inputs.metrics.iter().any(|metric| metric.measure_on_gpu.is_some());
        ensure!(
            !(takes_gpu_arrays && device.vendor() == Some(boskage_train::Vendor::Amd)),
            Device,
            "a function of CuPy or PyTorch arrays cannot run on {device}; write it for NumPy's"
        );
        Ok(device)
    }

    /// A loop with one fit for each of the `folds`, or with one fit on all rows if there are none.
    fn boosting_loop(
        &self,
        settings: Settings,
        device: Device,
        folds: &[Fold],
        started: Instant,
    ) -> Result<BoostingLoop<'a>> {
        let search = devices::intercept_search(device, self.inputs.gpu_loss.as_ref());
        let inputs = &Inputs {
            search_on_gpu: search.as_ref().map(|search| search as _),
            ..self.inputs.clone()
        };
        // Folds train fastest side by side. That rules out anything that they would have to share: a
        // GPU, a cluster or the user's functions.
        let folds_are_independent = folds.len() > 1
            && device == Device::Cpu
            && self.shard.collective.size() == 1
            && inputs.loss.is_none()
            && inputs.metrics.is_empty();
        let thread_pool = Arc::new(if folds_are_independent {
            let cells = inputs.data.table().stored_cells();
            ThreadPool::for_independent_jobs(settings.n_jobs, cells, folds.len())
                .with_stop_check(self.stop_check.clone())
        } else {
            self.thread_pool(settings.n_jobs)
        });

        let fit_count = folds.len().max(1);
        let new_fit = |fold: Option<&Fold>| {
            memory::ensure_for_problem(inputs, &settings, &thread_pool)?;
            let context =
                Context { shard: self.shard.clone(), thread_pool: Arc::clone(&thread_pool) };
            let problem = Arc::new(Problem::new(settings.clone(), inputs, fold, context)?);
            let backend = devices::backend(&problem, device, fit_count)?;
            BoostingState::new(problem, backend)
        };
        let fits = (0..fit_count).map(|index| new_fit(folds.get(index))).collect::<Result<_>>()?;
        let runner = match device {
            Device::Cuda(_) | Device::Hip(_) => RoundRunner::OnOneDevice,
            _ if folds_are_independent => RoundRunner::InParallel(thread_pool),
            _ => RoundRunner::InTurn,
        };
        let boosting = BoostingLoop::new(fits, runner, inputs.start.model(), started)?;
        if device == Device::Cpu {
            boosting.ensure_memory_for_rounds()?;
        }
        Ok(boosting)
    }

    fn thread_pool(&self, n_jobs: usize) -> ThreadPool {
        ThreadPool::for_job(n_jobs, self.inputs.data.table().stored_cells())
            .with_stop_check(self.stop_check.clone())
    }
}
