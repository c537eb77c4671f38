//! The course of training: one fit, or one for each fold in step, and when to stop.

use std::ops::Range;
use std::time::Instant;

use boskage_model::Model;
use boskage_runtime::{Result, ThreadPool, bail, ensure};

use crate::history::{self, Evaluation};
use crate::params::Boosting;
use crate::{BoostingState, Problem, Settings, continuation};

pub struct BoostingLoop<'a> {
    fits: Vec<BoostingState<'a>>,
    /// The threads that take a whole fit each through a round.
    drivers: Option<ThreadPool>,
    history: Vec<Evaluation>,
    /// Each fit's own, if there are several.
    fold_histories: Vec<Vec<Evaluation>>,
    planned_rounds: usize,
    early_stopping: Option<EarlyStopping>,
    started: Instant,
    has_ended: bool,
}

/// Early stopping's score.
struct EarlyStopping {
    /// The series in the history that decides.
    series: usize,
    /// The rounds that scored best, and their loss: the metric, or its negative.
    best: Option<(usize, f64)>,
}

impl<'a> BoostingLoop<'a> {
    /// The fits differ only in the rows that they hold out. `time_limit` counts from `started`.
    pub fn new(
        fits: Vec<BoostingState<'a>>,
        init_model: Option<&Model>,
        started: Instant,
    ) -> Result<Self> {
        let problem = fits[0].problem();
        let history = empty_history(problem);
        let early_stopping = match problem.settings.early_stopping_rounds {
            0 => None,
            _ => {
                let Some(eval_set) = problem.eval_sets.iter().rposition(|it| !it.is_training_set)
                else {
                    bail!(
                        Parameter,
                        "early_stopping_rounds needs rows that are not trained on; give an \
                         evaluation set, or validation_fraction"
                    );
                };
                Some(EarlyStopping {
                    series: eval_set * history.len() / problem.eval_sets.len(),
                    best: None,
                })
            }
        };
        let planned_rounds = problem.settings.n_estimators;
        let fold_histories = vec![history.clone(); if fits.len() > 1 { fits.len() } else { 0 }];
        let mut boosting_loop = Self {
            fold_histories,
            fits,
            drivers: None,
            history,
            planned_rounds,
            early_stopping,
            started,
            has_ended: false,
        };
        if let Some(model) = init_model {
            boosting_loop.resume(model)?;
        }
        Ok(boosting_loop)
    }

    /// With `drivers`, the fits go side by side. They must have one thread each, and no device,
    /// collective or function of the user's that they would have to take turns with.
    #[must_use]
    pub fn driven_by(self, drivers: Option<ThreadPool>) -> Self {
        Self { drivers, ..self }
    }

    /// The earlier model, as it predicts, is the one to beat.
    fn resume(&mut self, model: &Model) -> Result<()> {
        let kept = continuation::rounds_to_keep(model);
        let mut best = continuation::trees(model, kept, &self.problem().binning.schema);
        let later = best.split_off(model.rounds_in_use() * model.trees_per_round);
        self.fits.iter_mut().try_for_each(|fit| fit.adopt(best.clone()))?;
        if self.early_stopping.is_some() && !best.is_empty() {
            let values =
                self.fits.iter_mut().map(BoostingState::measure).collect::<Result<Vec<_>>>()?;
            self.should_stop(&values);
        }
        self.planned_rounds += kept;
        self.fits.iter_mut().try_for_each(|fit| fit.adopt(later.clone()))
    }

    pub(crate) fn problem(&self) -> &Problem<'a> {
        self.fits[0].problem()
    }

    pub fn settings(&self) -> &Settings {
        &self.problem().settings
    }

    /// A failed step may have finished some folds and not others.
    pub fn rounds(&self) -> usize {
        self.fits.iter().map(BoostingState::rounds).min().unwrap_or(0)
    }

    pub fn outputs(&self) -> usize {
        self.problem().outputs()
    }

    pub fn planned_rounds(&self) -> usize {
        self.planned_rounds
    }

    /// What the user should hear of, though training can go on.
    pub fn warnings(&self) -> Vec<String> {
        self.problem().warnings.clone()
    }

    pub fn history(&self) -> &[Evaluation] {
        &self.history
    }

    /// What one of the fits measured by itself.
    pub fn history_of(&self, fit: usize) -> &[Evaluation] {
        self.fold_histories.get(fit).unwrap_or(&self.history)
    }

    /// Under DART the first rounds alone are no model, since later ones have changed them.
    pub fn best_rounds(&self) -> Option<usize> {
        let best = self.best().filter(|_| self.settings().boosting != Boosting::Dart);
        best.map(|(rounds, _)| rounds)
    }

    /// Under early stopping, the rounds that have scored best, and their loss.
    pub(crate) fn best(&self) -> Option<(usize, f64)> {
        self.early_stopping.as_ref()?.best
    }

    pub fn is_finished(&self) -> bool {
        self.has_ended || self.rounds() >= self.planned_rounds
    }

    /// Adds a round at this learning rate. After an error, it is finished.
    pub fn step(&mut self, rate: f64) -> Result<()> {
        self.has_ended = true;
        let stepped = self.try_step(rate);
        stepped.inspect_err(|cause| self.problem().context.collective.abort(cause))
    }

    fn try_step(&mut self, rate: f64) -> Result<()> {
        ensure!(
            rate.is_finite() && rate >= 0.0,
            Parameter,
            "the learning rate of round {} is {rate:?}, but must be a finite number, 0 or more",
            self.rounds()
        );
        let step = |fit: &mut BoostingState<'a>| fit.step(rate);
        let values = match &self.drivers {
            Some(drivers) => drivers.try_map(&mut self.fits, step),
            None => self.fits.iter_mut().map(step).collect(),
        }?;
        for (index, series) in self.history.iter_mut().enumerate() {
            series.push(&Vec::from_iter(values.iter().map(|of_fold| of_fold[index])));
        }
        for (history, of_fold) in self.fold_histories.iter_mut().zip(&values) {
            history.iter_mut().zip(of_fold).for_each(|(series, &value)| series.push(&[value]));
        }
        let (has_stalled, is_late) = (self.should_stop(&values), self.is_out_of_time()?);
        self.has_ended = has_stalled || is_late;
        Ok(())
    }

    /// Whether the best round lies too far back.
    fn should_stop(&mut self, values: &[Vec<f64>]) -> bool {
        let Settings {
            early_stopping_rounds: patience, early_stopping_min_delta: min_delta, ..
        } = *self.settings();
        let rounds = self.rounds();
        let Some(EarlyStopping { series, best }) = &mut self.early_stopping else { return false };
        let value = history::mean(values.iter().map(|of_fold| of_fold[*series]));
        let loss = if self.history[*series].higher_is_better { -value } else { value };
        let unbeaten = best.filter(|&(_, least)| loss >= least - min_delta);
        rounds - best.insert(unbeaten.unwrap_or((rounds, loss))).0 >= patience
    }

    fn is_out_of_time(&self) -> Result<bool> {
        let Some(limit) = self.settings().time_limit else { return Ok(false) };
        let is_late = self.started.elapsed().as_secs_f64() >= limit;
        Ok(self.problem().context.collective.total(is_late.into())? > 0)
    }

    /// The first fit's current margins on the evaluation set at this index, output after output.
    pub fn margins(&mut self, eval_set: usize) -> Result<Vec<f64>> {
        self.fits[0].margins(eval_set)
    }

    /// Each fit's model of the finished rounds.
    pub fn models(&self) -> impl Iterator<Item = Model> {
        self.fits.iter().map(|fit| fit.model(self.best_rounds()))
    }

    /// The first fit's model of those `rounds` alone, or `None` if it lacks some.
    pub fn model_of_rounds(&self, rounds: Range<usize>) -> Option<Model> {
        self.fits[0].model_of_rounds(rounds)
    }

    /// The first fit's model, without a copy.
    pub fn into_model(mut self) -> Model {
        let best_rounds = self.best_rounds();
        self.fits.swap_remove(0).into_model(best_rounds)
    }
}

fn empty_history(problem: &Problem<'_>) -> Vec<Evaluation> {
    let measures = problem.measures();
    let custom =
        measures.custom.iter().map(|metric| (metric.name.clone(), metric.higher_is_better));
    let built_in =
        measures.metrics.iter().map(|metric| (metric.to_string(), metric.higher_is_better()));
    let metrics = custom.chain(built_in);
    let series = problem.eval_sets.iter().flat_map(|eval_set| {
        metrics.clone().map(|(metric, higher_is_better)| {
            let (values, spreads) = (Vec::new(), Vec::new());
            Evaluation { set: eval_set.name.clone(), metric, higher_is_better, values, spreads }
        })
    });
    series.collect()
}
