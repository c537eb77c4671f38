//! The tree parameters, the number of rounds and the learning rate, where the user has not set them.

use std::f64::consts::LN_2;
use std::time::Instant;

use boskage_collective::ShardContext;
use boskage_model::Value;
use boskage_runtime::Result;

use super::label_stats;
use super::label_stats::{Labels, Outliers, Unevenness};
use super::pilot_cv::{Finding, Launch, PilotCv, PilotPlan};
use super::units::{self, rescale_defaults};
use crate::objective::losses::Hessian;
use crate::objective::{ObjectiveSpec, TaskKind};
use crate::params::{Boosting, Objective, Params, Settings};
use crate::setup::Inputs;

/// A table with fewer rows cannot spare any, for sampling or for a probe.
const TINY: u64 = 100;
/// Nor can one with fewer queries spare any for a probe.
const FEWEST_QUERIES: u64 = 10;
/// All the rows bear this many times the steps of a fold's.
const FURTHER: f64 = 1.25;
/// The fit takes this many steps for each of the probe's, as far as its rounds may go.
const FINER: f64 = 3.0;
const FEWEST_ROUNDS: f64 = 300.0;
/// For a fit whose rounds are decided by early stopping, or by a low rate that the user gave.
const MAX_ROUNDS: usize = 10_000;
/// The highest rate that is ever chosen.
const HIGHEST_RATE: f64 = 0.3;
/// The share of `time_limit` that the probes may take.
const PROBING_TIME: f64 = 0.4;
/// The fit plans to use this share of the time that is left, since its speed is only estimated.
const PLANNED_TIME: f64 = 0.8;

/// What depends on a table's size.
#[derive(Clone, Copy)]
struct Size {
    depth: usize,
    pilot: PilotPlan,
    max_rounds: f64,
}

impl Size {
    fn of(rows: u64) -> Self {
        let (depth, pilot, max_rounds) = match rows {
            ..=50_000 => (6, PilotPlan { folds: 3, rate: 0.1, max_rounds: 1000 }, 3000.0),
            _ => (8, PilotPlan { folds: 1, rate: 0.2, max_rounds: 500 }, 1000.0),
        };
        Self { depth, pilot, max_rounds }
    }
}

/// What the choice of the trees depends on.
struct Traits {
    size: Size,
    /// For the unit of the hessians, and for the noise that class weights add.
    lambda_factor: f64,
    has_uneven_hessians: bool,
    /// See [`Unevenness`].
    penalty_factor: f64,
    outliers: Option<Outliers>,
}

impl Traits {
    fn new(
        size: Size,
        settings: &Settings,
        inputs: &Inputs<'_, '_>,
        context: &ShardContext,
    ) -> Result<Self> {
        let mut traits = Self {
            size,
            lambda_factor: 1.0,
            has_uneven_hessians: false,
            penalty_factor: 1.0,
            outliers: None,
        };
        let has_weights = context.collective.total(inputs.data.weights().is_some().into())? > 0
            || (settings.class_weight.is_some() || settings.scale_pos_weight != 1.0);
        let has_amounts = matches!(
            ObjectiveSpec::of(settings.objective).task,
            TaskKind::Regression | TaskKind::Survival
        );
        if inputs.start.model().is_none() && (has_weights || has_amounts) {
            let labels = Labels::new(settings, inputs, context)?;
            traits.lambda_factor =
                units::small_unit(&labels)?.unwrap_or(1.0) * labels.class_imbalance;
            if let Some(Unevenness { penalty_factor }) = labels.unevenness()? {
                traits.has_uneven_hessians = true;
                traits.penalty_factor = penalty_factor;
            }
            traits.outliers = labels.outliers()?;
        }
        Ok(traits)
    }

    /// Each group is chosen together, unless the user has set one of its parameters. A parameter with
    /// no value keeps its fixed default.
    fn choices(&self) -> [Vec<(&'static str, Option<Value>)>; 10] {
        let when = |is_chosen: bool, name, value: Value| (name, is_chosen.then_some(value));
        // A loss of the mean must fit an outlier, whatever the trees are like. If each tree cannot give
        // it a leaf of its own, it is spread over the rows around it.
        let (is_plain, outliers) =
            (self.outliers.is_none(), self.outliers.map_or(0, |found| found.count));
        let leaves = (1 << (self.size.depth - 1)) + 12 * outliers;
        // Smoothing counts in mean hessians, and sampling by gradient passes over small ones. Rows
        // whose hessians are far below the mean would never be fitted.
        let is_even = is_plain && !self.has_uneven_hessians;
        [
            vec![
                when(is_plain, "max_depth", self.size.depth.into()),
                when(!is_plain, "max_leaves", leaves.into()),
                when(!is_plain, "grow_policy", "lossguide".into()),
            ],
            vec![
                when(is_even, "subsample", 0.6.into()),
                when(is_even, "sampling_method", "gradient".into()),
            ],
            vec![
                when(is_plain, "colsample_bynode", 0.5.into()),
                ("colsample_bylevel", None),
                ("colsample_bytree", None),
            ],
            vec![when(is_plain, "min_child_samples", 5.into())],
            vec![when(
                is_plain,
                "reg_lambda",
                two_digits(3.0 * self.lambda_factor * self.penalty_factor).into(),
            )],
            vec![when(self.penalty_factor < 1.0, "min_child_weight", 0.into())],
            vec![when(is_even, "path_smooth", 20.into())],
            vec![("max_cat_threshold", Some(4.into())), ("cat_smooth", None)],
            vec![("cat_l2", Some(0.into()))],
            vec![("learning_rate", None)],
        ]
    }
}

/// How many rows of all shards have weight.
pub(super) fn rows(inputs: &Inputs<'_, '_>, context: &ShardContext) -> Result<u64> {
    let weighted = (0..inputs.data.table.rows()).filter(|&row| inputs.data.has_weight(row));
    context.collective.total(weighted.count() as u64)
}

/// The `given` parameters and the choices. A model that is trained on keeps those that it has. Of any
/// `time_limit`, what the choosing took is deducted.
pub fn choose_params<'a>(
    given: &Params,
    inputs: &Inputs<'_, 'a>,
    context: &ShardContext,
    launch: Launch<'_, 'a>,
) -> Result<Params> {
    let (settings, data, started) = (Settings::new(given)?, inputs.data, Instant::now());
    let earlier = inputs.start.model().map(Params::of_model).transpose()?;
    let rows = rows(inputs, context)?;
    let (size, mut params) = (Size::of(rows), given.clone());
    if settings.boosting == Boosting::Forest || (rows < TINY && earlier.is_none()) {
        return Ok(params);
    }

    let traits = Traits::new(size, &settings, inputs, context)?;
    let is_unset = |name| given.get(name).is_none();
    let free = traits.choices().into_iter().filter(|group| group.iter().all(|it| is_unset(it.0)));
    for (name, chosen) in free.flatten() {
        let value = earlier.as_ref().map_or(chosen, |earlier| earlier.get(name).cloned());
        if let Some(value) = value {
            params.set(name, value)?;
        }
    }

    let stops_early = settings.early_stopping_rounds > 0;
    if stops_early && is_unset("n_estimators") {
        params = params.n_estimators(MAX_ROUNDS);
    }
    let queries = data.queries.as_ref().map(|all| context.collective.total(all.len() as u64));
    // A loss of the user's own has no metric, and DART's first rounds are no model.
    let may_run_pilot = queries.transpose()?.is_none_or(|count| count >= FEWEST_QUERIES)
        && params.get("n_estimators").is_none()
        && (settings.objective != Objective::Custom && settings.boosting != Boosting::Dart);
    match (earlier, traits.outliers) {
        (Some(_), _) => Ok(params),
        (None, Some(outliers)) if !stops_early => past_outliers(params, outliers),
        (None, _) if may_run_pilot => {
            let params = rescale_defaults(&params, &params, inputs, context)?;
            let clock = Clock { limit: settings.time_limit, started, context };
            clock.deducted_from(by_probing(params, given, size, (inputs, &clock), launch)?)
        }
        (None, _) if is_unset("learning_rate") => {
            // Under early stopping, many rounds are only a limit.
            let least = if stops_early { size.pilot.rate / 2.0 } else { 0.01 };
            let rate = rate_for(Settings::new(&params)?.n_estimators as f64);
            Ok(params.learning_rate(two_digits(rate.max(least))))
        }
        _ => Ok(params),
    }
}

/// The rate for so many `rounds`, if nothing else is known.
fn rate_for(rounds: f64) -> f64 {
    (1.0 / rounds.sqrt()).min(HIGHEST_RATE)
}

/// Adds the rounds and the rate for labels with `outliers`. A probe would measure only those, and stop
/// at once. The fit must instead go on until the other rows have lost the intercept, which is mostly
/// the outliers' mean.
fn past_outliers(params: Params, outliers: Outliers) -> Result<Params> {
    const MIN_DISTANCE: f64 = 10.0;
    let (settings, has) = (Settings::new(&params)?, |name| params.get(name).is_some());
    // What is left of the intercept falls as `exp(-rounds * rate)`, but Poisson's steps are shortened.
    let mut distance = (outliers.doublings as f64 * LN_2 + 1.0).max(MIN_DISTANCE);
    if let Hessian::PowerOfMean { inflation, .. } = label_stats::hessian_of(&settings) {
        distance *= inflation;
    }
    let rounds = if has("n_estimators") { settings.n_estimators as f64 } else { FEWEST_ROUNDS };
    let own_rate = two_digits((distance / rounds).clamp(rate_for(rounds).min(0.01), HIGHEST_RATE));
    let rate = if has("learning_rate") { settings.learning_rate } else { own_rate };
    let own_rounds = ((distance / rate).round() as usize).clamp(1, MAX_ROUNDS);
    let rounds = if has("n_estimators") { settings.n_estimators } else { own_rounds };
    Ok(params.learning_rate(rate).n_estimators(rounds))
}

/// The time that is left of any `time_limit`. All workers read the same, that of the slowest.
struct Clock<'m> {
    limit: Option<f64>,
    started: Instant,
    context: &'m ShardContext,
}

impl Clock<'_> {
    /// The seconds until this `share` of the limit is used; next to none, if it is.
    fn left_of(&self, share: f64) -> Result<Option<f64>> {
        let Some(limit) = self.limit else { return Ok(None) };
        let used = self.context.collective.share(self.started.elapsed().as_secs_f64())?;
        Ok(Some((limit * share - used.into_iter().fold(0.0, f64::max)).max(1e-9)))
    }

    fn deducted_from(&self, params: Params) -> Result<Params> {
        Ok(match self.left_of(1.0)? {
            Some(seconds) => params.time_limit(seconds),
            None => params,
        })
    }
}

/// Adds the rounds and the rate that go as far as a probe did.
fn by_probing<'a>(
    mut params: Params,
    given: &Params,
    size: Size,
    (inputs, clock): (&Inputs<'_, 'a>, &Clock<'_>),
    launch: Launch<'_, 'a>,
) -> Result<Params> {
    let settings = Settings::new(&params)?;
    let given_rate = given.get("learning_rate").map(|_| settings.learning_rate);
    // Steps that are longer than the probe's would overshoot where it did not.
    let plan = PilotPlan { rate: size.pilot.rate.max(given_rate.unwrap_or(0.0)), ..size.pilot };
    let pilot = PilotCv::new(&settings, (inputs.data, clock.context), plan, launch)?;
    let Some(mut best) = pilot.run(&params, None, clock.left_of(PROBING_TIME)?)? else {
        return Ok(params);
    };

    let are_lists_free = given.get("max_cat_threshold").or(given.get("cat_smooth")).is_none();
    if are_lists_free && pilot.has_many_levels && !best.was_cut_short {
        let long_lists = params.clone().max_cat_threshold(256).cat_smooth(1.0);
        if let Some(better) = pilot.run(&long_lists, Some(best), clock.left_of(PROBING_TIME)?)? {
            (params, best) = (long_lists, better);
        }
    }

    let seconds = clock.left_of(1.0)?.unwrap_or(f64::INFINITY);
    let affordable = (PLANNED_TIME * seconds / best.seconds_per_round).max(1.0);
    let (rate, rounds) = schedule(best, plan, size.max_rounds.min(affordable), given_rate);
    Ok(params.learning_rate(rate).n_estimators(rounds.clamp(1, MAX_ROUNDS)))
}

/// The rate and the rounds that follow from the `best` of a probe.
fn schedule(
    best: Finding,
    plan: PilotPlan,
    max_rounds: f64,
    given_rate: Option<f64>,
) -> (f64, usize) {
    if best.was_cut_short {
        // It was still improving, so the fit goes on for as long as the time lasts.
        let rounds = max_rounds * plan.folds as f64;
        let rate = given_rate.unwrap_or(two_digits(rate_for(rounds).max(plan.rate)));
        return (rate, (rounds / PLANNED_TIME).ceil() as usize);
    }
    let steps = best.rounds as f64 * FURTHER;
    let rounds = (steps * FINER).max(FEWEST_ROUNDS).min(max_rounds);
    let rate = given_rate.unwrap_or(two_digits((steps * plan.rate / rounds).min(HIGHEST_RATE)));
    (rate, (steps * plan.rate / rate).round() as usize)
}

/// For people to read.
pub(super) fn two_digits(rate: f64) -> f64 {
    format!("{rate:.1e}").parse().expect("it was written as a number")
}
