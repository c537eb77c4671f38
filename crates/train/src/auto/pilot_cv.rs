//! The pilot cross-validation: a quick run at a high learning rate, with early stopping. Its best round
//! shows how long the final fit can train before it overfits.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

use boskage_collective::ShardContext;
use boskage_model::Model;
use boskage_runtime::{ErrorKind, Result};

use crate::boosting::BoostingLoop;
use crate::dataset::Dataset;
use crate::metric::{Evaluation, SumTerms};
use crate::params::{Metric, MetricKind, Params, Settings};
use crate::setup::{Fold, Problem};

const HELD_OUT_FRACTION: f64 = 0.2;
/// The pilot's `early_stopping_rounds`.
const PATIENCE: usize = 30;
/// A run is far from its best if the last quarter of its rounds has lowered the loss by this fraction.
const CLEAR_GAIN: f64 = 0.005;
/// With more categories than this in a column, splits that list only a few may take too long to reach
/// them all.
const MANY_CATEGORIES: usize = 100;

/// A distribution is scored as if its spread could be widened by up to this factor, as it will be.
const MAX_SPREAD_FACTOR: f64 = 2.0;

/// Sets up a loop on the dataset, with one fit for each fold, or with one fit on all rows if there are
/// no folds.
type LoopFactory<'f, 'a> = &'f dyn Fn(Settings, &[Fold]) -> Result<BoostingLoop<'a>>;

/// What the pilot needs from its caller, because this crate has no back ends and shows nothing.
#[derive(Clone, Copy)]
pub struct PilotHooks<'h, 'a> {
    pub new_loop: LoopFactory<'h, 'a>,
    pub on_round: &'h dyn Fn(&PilotRound) -> Result<()>,
    /// A model's margins for the dataset's rows, row-major.
    pub margins_of: &'h dyn Fn(&Model) -> Result<Vec<f64>>,
    /// Sums the terms of an evaluator's metrics for some output-major margins.
    pub sum_terms: SumTerms,
}

/// A metric on the rows that the pilot's folds held out.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CvScore {
    /// The name of the objective's default metric.
    pub metric: String,
    /// Its mean over the folds.
    pub value: f64,
}

/// How far the pilot has come.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PilotRound {
    /// The pilot runs once for each set of parameters that it tries. This counts the runs from 1.
    pub run: usize,
    /// The rounds that this run has finished.
    pub rounds: usize,
    /// The score after those rounds.
    pub score: CvScore,
}

/// The pilot's run with the parameters that were chosen.
pub struct PilotOutcome {
    pub score: CvScore,
    pub folds: Vec<Fold>,
    /// One for each fold.
    pub models: Vec<Model>,
    /// Whether the search for a blend was cut short by an interrupt.
    pub is_interrupted: bool,
}

#[derive(Clone, Copy)]
pub(super) struct PilotPlan {
    pub folds: usize,
    pub learning_rate: f64,
    pub max_rounds: usize,
    /// Whether the final fit may go well beyond a pilot that ended far from its best.
    pub may_extrapolate: bool,
}

pub(super) struct PilotResult {
    /// The best number of rounds after those of the additive start.
    pub rounds: usize,
    pub additive_rounds: usize,
    /// The mean metric over the folds after those rounds. Lower is better.
    pub loss: f64,
    /// The same for each fold.
    pub fold_losses: Vec<f64>,
    /// Whether the time limit stopped it while it was still improving.
    pub ran_out_of_time: bool,
    /// Whether it was still improving clearly when it reached its last round.
    pub is_far_from_best: bool,
    /// An upper estimate for a round on all the rows. It counts the time of all folds together, since
    /// they may have run in parallel.
    pub seconds_per_round: f64,
    /// How many folds ran in parallel at most.
    pub parallel_folds: usize,
    /// The lowest loss so far, after each round that followed the additive start.
    pub curve: Vec<f64>,
    /// One for each fold.
    pub models: Vec<Model>,
    score: CvScore,
}

pub(super) struct PilotCv<'p, 'a> {
    pub plan: PilotPlan,
    /// Whether splits that list many categories, including rare ones, might do better.
    pub has_many_categories: bool,
    pub folds: Vec<Fold>,
    pub hooks: PilotHooks<'p, 'a>,
    columns: usize,
    shard: &'p ShardContext,
    runs: Cell<usize>,
}

impl<'p, 'a> PilotCv<'p, 'a> {
    pub(super) fn new(
        params: &Params,
        data: &Dataset<'_>,
        shard: &'p ShardContext,
        mut plan: PilotPlan,
        hooks: PilotHooks<'p, 'a>,
    ) -> Result<Self> {
        let settings = Settings::new(params)?;
        // A final fit with longer steps than the pilot's could overshoot where the pilot did not.
        if params.get("learning_rate").is_some() {
            plan.learning_rate = plan.learning_rate.max(settings.learning_rate);
        }
        // Setting up a fit on all rows reports any error in the data itself. A data error in `run` must
        // then be due to the folds.
        let plain = Settings { metric: Vec::new(), early_stopping_rounds: 0, ..settings.clone() };
        let on_all_rows = (hooks.new_loop)(plain, &[])?;
        let binning = &on_all_rows.problem().data.binning;
        let has_many_categories = binning.max_repeated_categories() > MANY_CATEGORIES
            || binning.mixes_rare_with_missing();
        let thread_pool = &on_all_rows.problem().context.thread_pool;
        let folds =
            Fold::hold_outs(data, &settings, shard, thread_pool, HELD_OUT_FRACTION, plan.folds)?;
        let columns = data.table.columns();
        Ok(Self { plan, has_many_categories, folds, columns, hooks, shard, runs: Cell::new(0) })
    }

    /// `None` if the folds cannot be trained or scored.
    pub(super) fn run(
        &self,
        params: &Params,
        time_limit: Option<f64>,
    ) -> Result<Option<PilotResult>> {
        self.run_unless(|_| false, params, time_limit)
    }

    /// Like [`run`](Self::run), but gives up with `None` once its [curve](PilotResult::curve) `is_hopeless`.
    pub(super) fn run_unless(
        &self,
        is_hopeless: impl Fn(&[f64]) -> bool,
        params: &Params,
        time_limit: Option<f64>,
    ) -> Result<Option<PilotResult>> {
        let Some(mut pilot) = self.set_up(self.settings(params, time_limit)?)? else {
            return Ok(None);
        };
        self.runs.update(|runs| runs + 1);
        let (started, mut curve) = (Instant::now(), Vec::new());
        let additive_rounds = pilot.additive_rounds();
        let last_round = additive_rounds + self.plan.max_rounds;
        while !pilot.is_finished() && pilot.rounds() < last_round {
            pilot.step(self.plan.learning_rate)?;
            let (run, rounds) = (self.runs.get(), pilot.rounds());
            (self.hooks.on_round)(&PilotRound { run, rounds, score: score_after(rounds, &pilot) })?;
            curve.extend(pilot.best().filter(|_| rounds > additive_rounds).map(|best| best.loss));
            if is_hopeless(&curve) {
                return Ok(None);
            }
        }
        let seconds = slowest_elapsed(started, self.shard)?;

        let Some(best) = pilot.best() else { return Ok(None) };
        // A best round that lies well back is trusted, even if the time ran out before the patience.
        let was_improving = pilot.rounds() - best.rounds < PATIENCE / 3;
        let reached_last_round = pilot.rounds() == last_round;
        let earlier_loss = loss_after((3 * pilot.rounds()).div_ceil(4), pilot.history());
        let fold_loss = |fold| loss_after(best.rounds, pilot.history_of(fold));
        Ok(Some(PilotResult {
            fold_losses: (0..self.folds.len()).map(fold_loss).collect(),
            rounds: (best.rounds - additive_rounds).max(1),
            additive_rounds,
            loss: best.loss,
            ran_out_of_time: !reached_last_round && was_improving,
            is_far_from_best: reached_last_round
                && earlier_loss - best.loss > CLEAR_GAIN * best.loss.abs(),
            seconds_per_round: seconds / pilot.rounds() as f64 / (1.0 - HELD_OUT_FRACTION),
            parallel_folds: self.folds.len().min(pilot.problem().context.thread_pool.count()),
            curve,
            score: score_after(best.rounds, &pilot),
            models: pilot.models().collect(),
        }))
    }

    /// Trains the folds at the rounds and the learning rate of the `params`. `None` if they cannot be trained
    /// or scored.
    pub(super) fn rehearse(
        self,
        params: &Params,
        time_limit: Option<f64>,
    ) -> Result<Option<PilotOutcome>> {
        let Settings { n_estimators, early_stopping_rounds, learning_rate, .. } =
            Settings::new(params)?;
        let settings =
            Settings { n_estimators, early_stopping_rounds, ..self.settings(params, time_limit)? };
        let Some(mut pilot) = self.set_up(settings)? else { return Ok(None) };
        let mut score = None;
        while !pilot.is_finished() {
            pilot.step(learning_rate)?;
            let round = PilotRound {
                run: 1,
                rounds: pilot.rounds(),
                score: score_after(pilot.rounds(), &pilot),
            };
            (self.hooks.on_round)(&round)?;
            score = Some(round.score);
        }
        let (folds, models) = (self.folds, pilot.models().collect());
        Ok(score.map(|score| PilotOutcome { score, folds, models, is_interrupted: false }))
    }

    pub(super) fn outcome(self, PilotResult { score, models, .. }: PilotResult) -> PilotOutcome {
        PilotOutcome { score, folds: self.folds, models, is_interrupted: false }
    }

    /// A fit that trains on every row, and is evaluated on all those that any fold holds out.
    pub(super) fn pooled_problem(&self, params: &Params) -> Result<Arc<Problem<'a>>> {
        let rows = 0..self.folds[0].held_out.len();
        let times_held_out = |row| self.folds.iter().map(|fold| fold.held_out[row]).sum();
        let pooled =
            Fold { training: vec![1.0; rows.len()], held_out: rows.map(times_held_out).collect() };
        Ok(Arc::clone((self.hooks.new_loop)(self.settings(params, None)?, &[pooled])?.problem()))
    }

    fn settings(&self, params: &Params, time_limit: Option<f64>) -> Result<Settings> {
        let settings = Settings::new(params)?;
        let will_widen = settings.predicts_distribution() && params.get("spread_factor").is_none();
        let widened = Metric {
            kind: MetricKind::Nll,
            setting: Some(MAX_SPREAD_FACTOR),
            zero_without_relevant: false,
        };
        Ok(Settings {
            // The additive start has at most one round for each column.
            n_estimators: self.plan.max_rounds + self.columns,
            early_stopping_rounds: PATIENCE,
            early_stopping_min_delta: 0.0,
            metric: Vec::from_iter(will_widen.then_some(widened)),
            time_limit,
            ..settings
        })
    }

    /// `None` if there are no folds, or if their rows cannot be trained on or scored.
    fn set_up(&self, settings: Settings) -> Result<Option<BoostingLoop<'a>>> {
        if self.folds.is_empty() {
            return Ok(None);
        }
        match (self.hooks.new_loop)(settings, &self.folds) {
            Err(error) if error.kind() == ErrorKind::Data && !error.is_out_of_memory() => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

/// The last series decides when to stop. Lower is better.
fn loss_after(rounds: usize, history: &[Evaluation]) -> f64 {
    let series = history.last().expect("a fold has held-out rows");
    let value = series.values()[rounds - 1];
    if series.higher_is_better() { -value } else { value }
}

/// Class weights add a second series, which decides when to stop. The user is shown the plain one.
fn score_after(rounds: usize, pilot: &BoostingLoop<'_>) -> CvScore {
    let series = &pilot.history()[0];
    CvScore { metric: series.metric().to_owned(), value: series.values()[rounds - 1] }
}

/// The seconds since `started` on the slowest worker.
pub(super) fn slowest_elapsed(started: Instant, shard: &ShardContext) -> Result<f64> {
    let seconds_by_worker = shard.collective.share(started.elapsed().as_secs_f64())?;
    Ok(seconds_by_worker.into_iter().fold(0.0, f64::max))
}
