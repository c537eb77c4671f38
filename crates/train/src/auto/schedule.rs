//! Chooses the number of rounds and the learning rate.
//!
//! How closely a model fits depends mostly on their product, `rounds × learning rate`. Each rule here
//! finds that product, and then divides it between the two.

use std::f64::consts::LN_2;
use std::time::Instant;

use boskage_collective::ShardContext;
use boskage_runtime::Result;

use super::label_stats::hessian_of;
use super::outliers::Outliers;
use super::pilot_cv::{PilotPlan, PilotResult, slowest_elapsed};
use super::units::round_to_two_digits;
use crate::objective::losses::Hessian;
use crate::params::{Params, Settings};

/// The limit for a fit whose rounds are decided by early stopping, or by a low rate that the user set.
pub(super) const MAX_ROUNDS: usize = 10_000;
/// A short fit takes this many rounds anyway, at a lower learning rate.
const MIN_ROUNDS: f64 = 300.0;
pub(super) const MIN_LEARNING_RATE: f64 = 0.01;
const MAX_LEARNING_RATE: f64 = 0.3;

/// The final fit has more rows than a fold, so it overfits later. Multiply the rounds by this.
const FULL_DATA_FACTOR: f64 = 1.25;
/// A pilot that ended far from its best is taken to have come half of the way.
const EXTRAPOLATION_FACTOR: f64 = 2.0;

/// The fraction of `time_limit` that the pilot runs may take.
const PILOT_TIME_FRACTION: f64 = 0.4;
/// The final fit plans to use only this fraction of the time left, since its speed is an estimate.
const PLANNED_TIME_FRACTION: f64 = 0.8;

/// How finely the final fit divides the way that the pilot has found.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// It takes this many smaller steps for each of the pilot's, within the two limits.
    steps_per_pilot_step: f64,
    min_rounds: f64,
    max_rounds: f64,
}

impl Pace {
    pub(super) fn new(settings: &Settings, max_rounds: usize) -> Self {
        // With dates or text, the pilot and the features take longer, and finer steps gain nothing.
        let (steps_per_pilot_step, min_rounds) =
            if settings.uses_dates_or_text() { (2.0, 100.0) } else { (3.0, MIN_ROUNDS) };
        Self { steps_per_pilot_step, min_rounds, max_rounds: max_rounds as f64 }
    }

    /// Blending evens out the noise that finer steps would.
    pub(super) fn of_members(max_rounds: usize) -> Self {
        Self { steps_per_pilot_step: 2.0, min_rounds: 100.0, max_rounds: max_rounds as f64 }
    }
}

/// Sets the learning rate for a known number of rounds, when there is no pilot.
pub(super) fn from_rounds(params: Params, min_rate: f64) -> Result<Params> {
    let rate = rate_for_rounds(Settings::new(&params)?.n_estimators as f64);
    Ok(params.learning_rate(round_to_two_digits(rate.max(min_rate))))
}

fn rate_for_rounds(rounds: f64) -> f64 {
    (1.0 / rounds.sqrt()).min(MAX_LEARNING_RATE)
}

/// Sets the rounds and the learning rate for labels with outliers.
///
/// A pilot would measure only the outliers, and stop at once. But they have dragged the intercept far
/// from the other labels, and the fit must continue until it has undone that.
pub(super) fn for_outliers(params: Params, outliers: Outliers) -> Result<Params> {
    const MIN_PRODUCT: f64 = 10.0;
    let settings = Settings::new(&params)?;
    let given_rounds = params.get("n_estimators").map(|_| settings.n_estimators);
    let given_rate = params.get("learning_rate").map(|_| settings.learning_rate);

    // The intercept's error decays as `exp(-rounds × rate)`, and more slowly if hessians are inflated.
    let mut product = (outliers.log2_distance as f64 * LN_2 + 1.0).max(MIN_PRODUCT);
    if let Hessian::PowerOfMean { inflation, .. } = hessian_of(&settings) {
        product *= inflation;
    }
    let rate = given_rate.unwrap_or_else(|| {
        let rounds = given_rounds.map_or(MIN_ROUNDS, |rounds| rounds as f64);
        let min_rate = rate_for_rounds(rounds).min(MIN_LEARNING_RATE);
        round_to_two_digits((product / rounds).clamp(min_rate, MAX_LEARNING_RATE))
    });
    let rounds = given_rounds.unwrap_or(((product / rate).round() as usize).clamp(1, MAX_ROUNDS));
    Ok(params.learning_rate(rate).n_estimators(rounds))
}

/// Sets the rounds and the learning rate from the pilot's `best` round.
pub(super) fn from_pilot(
    params: Params,
    given: &Params,
    plan: PilotPlan,
    best: &PilotResult,
    mut pace: Pace,
    budget: &TimeBudget<'_>,
) -> Result<Params> {
    let seconds = budget.seconds_left(1.0)?.unwrap_or(f64::INFINITY);
    let affordable_rounds = (PLANNED_TIME_FRACTION * seconds / best.seconds_per_round).max(1.0);
    pace.max_rounds = affordable_rounds.min(pace.max_rounds);
    at_pace(params, given, plan, best, pace)
}

/// The same, whatever the time.
pub(super) fn at_pace(
    params: Params,
    given: &Params,
    plan: PilotPlan,
    best: &PilotResult,
    pace: Pace,
) -> Result<Params> {
    let settings = Settings::new(given)?;
    let given_rate = given.get("learning_rate").map(|_| settings.learning_rate);
    let (rate, rounds) = rate_and_rounds(best, plan, pace, given_rate);
    Ok(params.learning_rate(rate).n_estimators(best.additive_rounds + rounds.clamp(1, MAX_ROUNDS)))
}

fn rate_and_rounds(
    best: &PilotResult,
    pilot: PilotPlan,
    Pace { steps_per_pilot_step, min_rounds, max_rounds }: Pace,
    given_rate: Option<f64>,
) -> (f64, usize) {
    if best.ran_out_of_time {
        // The fit should run until its time limit too, so it gets the most rounds that it could finish.
        // One fit may be as many times faster than the pilot as that had folds.
        let rounds = max_rounds * pilot.folds as f64;
        let own_rate = round_to_two_digits(rate_for_rounds(rounds).max(pilot.learning_rate));
        return (given_rate.unwrap_or(own_rate), (rounds / PLANNED_TIME_FRACTION).ceil() as usize);
    }
    let mut rounds_at_pilot_rate = best.rounds as f64 * FULL_DATA_FACTOR;
    if best.is_far_from_best && pilot.may_extrapolate {
        rounds_at_pilot_rate *= EXTRAPOLATION_FACTOR;
    }
    let product = rounds_at_pilot_rate * pilot.learning_rate;
    let rounds = (rounds_at_pilot_rate * steps_per_pilot_step).max(min_rounds).min(max_rounds);
    let rate = given_rate.unwrap_or(round_to_two_digits((product / rounds).min(MAX_LEARNING_RATE)));
    (rate, (product / rate).round() as usize)
}

/// Tracks `time_limit` while parameters are chosen. All workers go by the slowest one's clock, so that
/// they choose the same.
#[derive(Clone, Copy)]
pub(super) struct TimeBudget<'s> {
    limit: Option<f64>,
    started: Instant,
    shard: &'s ShardContext,
}

impl<'s> TimeBudget<'s> {
    pub(super) fn start(limit: Option<f64>, shard: &'s ShardContext) -> Self {
        Self { limit, started: Instant::now(), shard }
    }

    /// The seconds until this `fraction` of the limit is used up. Always positive, as a limit must be.
    pub(super) fn seconds_left(&self, fraction: f64) -> Result<Option<f64>> {
        let Some(limit) = self.limit else { return Ok(None) };
        Ok(Some((limit * fraction - slowest_elapsed(self.started, self.shard)?).max(1e-9)))
    }

    pub(super) fn seconds_left_for_pilots(&self) -> Result<Option<f64>> {
        self.seconds_left(PILOT_TIME_FRACTION)
    }

    /// Lowers the `time_limit` of `params` to the time that is left.
    pub(super) fn deduct_from(&self, params: Params) -> Result<Params> {
        Ok(match self.seconds_left(1.0)? {
            Some(seconds) => params.time_limit(seconds),
            None => params,
        })
    }
}
