//! Gradient boosting (Friedman 2001): each round adds trees that are fitted to the derivatives of the
//! loss at the current margins.
//!
//! A [`BoostingState`] is one model in training, and adds one round at a time. The [`BoostingLoop`]
//! drives one of those, or one for each fold in lockstep, and decides when to stop.

mod bagging;
mod dart;
mod device_rounds;
mod early_stopping;
mod gradients;
mod refit;
mod resume;
mod round_runner;
mod state;

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use boskage_model::Model;
use boskage_runtime::{Result, ensure};

pub(crate) use self::early_stopping::Best;
use self::early_stopping::EarlyStopping;
pub use self::refit::refit;
pub use self::resume::{SavedCheckpoint, first_round};
pub use self::round_runner::RoundRunner;
pub use self::state::BoostingState;
use crate::dataset::Dataset;
use crate::metric::Evaluation;
use crate::params::{Boosting, Settings};
use crate::setup::{Problem, memory, warm_start};

pub struct BoostingLoop<'a> {
    /// One, or one for each fold.
    fits: Vec<BoostingState<'a>>,
    runner: RoundRunner,
    /// One series for each evaluation set and metric. With several folds it holds their mean.
    history: Vec<Evaluation>,
    /// Each fold's own series. Empty for a single fit.
    fold_histories: Vec<Vec<Evaluation>>,
    planned_rounds: usize,
    early_stopping: Option<EarlyStopping>,
    started: Instant,
    /// By early stopping, by `time_limit` or by an error.
    has_stopped: bool,
}

impl<'a> BoostingLoop<'a> {
    /// The `fits` differ only in the rows that they hold out. `time_limit` counts from `started`.
    pub fn new(
        fits: Vec<BoostingState<'a>>,
        runner: RoundRunner,
        init_model: Option<&Model>,
        started: Instant,
    ) -> Result<Self> {
        let problem = fits[0].problem();
        let history = empty_history(problem);
        let folds = if fits.len() > 1 { fits.len() } else { 0 };
        let mut boosting_loop = Self {
            early_stopping: EarlyStopping::new(problem, &history)?,
            planned_rounds: problem.settings.n_estimators,
            fold_histories: vec![history.clone(); folds],
            fits,
            runner,
            history,
            started,
            has_stopped: false,
        };
        if let Some(model) = init_model {
            boosting_loop.start_from(model)?;
        }
        Ok(boosting_loop)
    }

    /// Gives the first fit's model a profile of the `data` that it is trained on.
    pub fn add_profile(&mut self, data: &Dataset<'_>) -> Result<()> {
        self.fits[0].profile = self.problem().profile(data.weights())?;
        Ok(())
    }

    /// Adopts the rounds of an initial model. Its best round is the one that early stopping must beat.
    fn start_from(&mut self, model: &Model) -> Result<()> {
        let rounds = warm_start::rounds_to_keep(model);
        let binning = &self.problem().data.binning;
        let mut up_to_best = model.trees_recoded_for(&binning.schema, rounds);
        model.renumber_for(&binning.transform, &mut up_to_best);
        let after_best = up_to_best.split_off(model.rounds_in_use() * model.trees_per_round);
        self.planned_rounds += rounds;

        self.fits.iter_mut().try_for_each(|fit| fit.adopt(up_to_best.clone()))?;
        if let Some(early_stopping) = &mut self.early_stopping
            && model.rounds_in_use() >= self.fits[0].additive_rounds.max(1)
        {
            let values = self.fits.iter_mut().map(BoostingState::measure);
            early_stopping.record(model.rounds_in_use(), &values.collect::<Result<Vec<_>>>()?);
        }
        self.fits.iter_mut().try_for_each(|fit| fit.adopt(after_best.clone()))
    }

    /// Adds a round at this learning rate. After an error the loop is finished, and the earlier rounds
    /// remain.
    pub fn step(&mut self, learning_rate: f64) -> Result<()> {
        self.has_stopped = true;
        let outcome = self.try_step(learning_rate);
        outcome.inspect_err(|cause| self.problem().context.collective().abort(cause))
    }

    fn try_step(&mut self, learning_rate: f64) -> Result<()> {
        ensure!(
            learning_rate.is_finite() && learning_rate >= 0.0,
            Parameter,
            "the learning rate of round {} is {learning_rate:?}, but must be a finite number, 0 or more",
            self.rounds()
        );
        let values_by_fold = self.runner.run_round(&mut self.fits, learning_rate)?;
        self.add_to_history(&values_by_fold);

        let (rounds, mut has_stalled) = (self.rounds(), false);
        // A part of the additive start is no model to stop at.
        if rounds >= self.additive_rounds()
            && let Some(early_stopping) = &mut self.early_stopping
        {
            early_stopping.record(rounds, &values_by_fold);
            has_stalled = early_stopping.should_stop(rounds);
        }
        self.has_stopped = self.is_out_of_time()? || has_stalled;
        Ok(())
    }

    fn add_to_history(&mut self, values_by_fold: &[Vec<f64>]) {
        for (index, series) in self.history.iter_mut().enumerate() {
            series.push(&Vec::from_iter(values_by_fold.iter().map(|values| values[index])));
        }
        for (history, values) in self.fold_histories.iter_mut().zip(values_by_fold) {
            for (series, &value) in history.iter_mut().zip(values) {
                series.push(&[value]);
            }
        }
    }

    /// Whether any worker's clock has passed `time_limit`, so that all stop at the same round.
    fn is_out_of_time(&self) -> Result<bool> {
        let Some(limit) = self.settings().time_limit else { return Ok(false) };
        let is_late = self.started.elapsed().as_secs_f64() >= limit;
        Ok(self.problem().context.collective().total(is_late.into())? > 0)
    }

    pub fn is_finished(&self) -> bool {
        self.has_stopped || self.rounds() >= self.planned_rounds
    }

    /// The rounds that every fold has finished. A step that failed may have finished some folds only.
    pub fn rounds(&self) -> usize {
        self.fits.iter().map(BoostingState::rounds).min().unwrap_or(0)
    }

    pub fn planned_rounds(&self) -> usize {
        self.planned_rounds
    }

    /// How many of the first rounds are those of the `additive_start`.
    pub(crate) fn additive_rounds(&self) -> usize {
        self.fits[0].additive_rounds
    }

    /// The best score so far, under early stopping.
    pub(crate) fn best(&self) -> Option<Best> {
        self.early_stopping.as_ref()?.best()
    }

    /// How many rounds the model should predict with, if not all. Under DART that is always all, since
    /// later rounds have rescaled the earlier ones.
    pub fn best_rounds(&self) -> Option<usize> {
        let best = self.best().filter(|_| self.settings().boosting != Boosting::Dart);
        best.map(|best| best.rounds)
    }

    pub(crate) fn problem(&self) -> &Arc<Problem<'a>> {
        &self.fits[0].problem
    }

    pub fn settings(&self) -> &Settings {
        &self.problem().settings
    }

    pub fn outputs(&self) -> usize {
        self.problem().outputs()
    }

    /// What the user should be told, though training can go ahead.
    pub fn warnings(&self) -> Vec<String> {
        self.problem().warnings.clone()
    }

    /// Fails now if the rounds would run out of memory on the CPU.
    pub fn ensure_memory_for_rounds(&self) -> Result<()> {
        memory::ensure_for_rounds(self.problem(), self.fits.len())
    }

    pub fn history(&self) -> &[Evaluation] {
        &self.history
    }

    /// The history of one fold alone.
    pub fn history_of(&self, fold: usize) -> &[Evaluation] {
        self.fold_histories.get(fold).unwrap_or(&self.history)
    }

    /// The first fit's current margins on one of its evaluation sets, output-major.
    pub fn margins(&mut self, eval_set: usize) -> Result<Vec<f64>> {
        self.fits[0].margins(eval_set)
    }

    /// Each fit's model of the finished rounds.
    pub fn models(&self) -> impl Iterator<Item = Model> {
        self.fits.iter().map(|fit| fit.model(self.best_rounds()))
    }

    /// The first fit's model of those `rounds` alone, or `None` if some are not finished.
    pub fn model_of_rounds(&self, rounds: Range<usize>) -> Option<Model> {
        self.fits[0].model_of_rounds(rounds)
    }

    /// The first fit's model, without copying its trees.
    pub fn into_model(mut self) -> Model {
        let best_rounds = self.best_rounds();
        self.fits.swap_remove(0).into_model(best_rounds)
    }
}

/// One series for each evaluation set and metric, set after set. Custom metrics come first.
fn empty_history(problem: &Problem<'_>) -> Vec<Evaluation> {
    let metric_context = problem.metric_context();
    let custom =
        metric_context.custom.iter().map(|metric| (metric.name.clone(), metric.higher_is_better));
    let built_in =
        metric_context.metrics.iter().map(|metric| (metric.to_string(), metric.higher_is_better()));
    let metrics = custom.chain(built_in);

    let mut history = Vec::new();
    for set in &problem.evaluation.sets {
        for (metric, higher_is_better) in metrics.clone() {
            let (set, values, spreads) = (set.name.clone(), Vec::new(), Vec::new());
            history.push(Evaluation { set, metric, higher_is_better, values, spreads });
        }
    }
    history
}
