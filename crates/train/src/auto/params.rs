//! Chooses the features, the tree parameters, the number of rounds and the learning rate, where the user
//! has not set them. This file decides which rule applies; the rules are in the files beside it.

use boskage_collective::ShardContext;
use boskage_data::ColumnKey;
use boskage_runtime::Result;

use super::additive_start;
use super::blend::{self, Search};
use super::category_lists::{self, choose_category_lists};
use super::columns::{auto_where_unset, resolve_auto_columns};
use super::group_depth::choose_depth;
use super::label_stats::{LabelStats, count_weighted_rows};
use super::pair_splits::choose_pair_splits;
use super::pilot_cv::{PilotCv, PilotHooks, PilotOutcome, PilotPlan};
use super::recalibration::{OpenFactors, recalibrate};
use super::schedule::{self, MAX_ROUNDS, Pace, TimeBudget};
use super::time_features::{choose_features, lists_to_ignore};
use super::tree_params::LabelAdjustments;
use super::units::rescale_defaults;
use crate::objective::{ObjectiveSpec, TaskKind};
use crate::params::{Boosting, Effort, Objective, Params, Settings};
use crate::setup::Inputs;

/// A smaller table cannot spare any rows for sampling or for a pilot, and gets the fixed defaults.
const MIN_ROWS: u64 = 100;
/// A ranking table with fewer queries cannot spare any for a pilot.
const MIN_QUERIES_FOR_PILOT: u64 = 10;

/// The choices that depend only on the size of the table.
struct SizeDefaults {
    max_depth: usize,
    /// With many rows, trees find each column's effect well enough by themselves.
    starts_additively: bool,
    pilot: PilotPlan,
    /// Of the final fit.
    max_rounds: usize,
}

impl SizeDefaults {
    /// Labels with little noise reward any number of rounds, so the limits are what bounds their cost.
    fn new(rows: u64, columns: usize) -> Self {
        let three_folds = |max_rounds, may_extrapolate| PilotPlan {
            folds: 3,
            learning_rate: 0.1,
            max_rounds,
            may_extrapolate,
        };
        if rows <= 2_000 && columns <= 20 {
            Self {
                max_depth: 6,
                starts_additively: true,
                pilot: three_folds(1000, false),
                max_rounds: 3000,
            }
        } else if rows <= 50_000 {
            Self {
                max_depth: 6,
                starts_additively: true,
                pilot: three_folds(400, true),
                max_rounds: 1200,
            }
        } else {
            let pilot = PilotPlan { folds: 1, learning_rate: 0.2, ..three_folds(500, false) };
            Self { max_depth: 8, starts_additively: false, pilot, max_rounds: 1000 }
        }
    }
}

/// Returns the `given` parameters plus the chosen ones. Any `time_limit` is reduced by the time that the
/// pilot cross-validation took. The pilot's outcome is returned too, if it has chosen the rounds.
///
/// With an initial model, `given` must already [inherit](Params::inherit_from) that model's parameters.
pub fn choose_params<'a>(
    given: &Params,
    inputs: &Inputs<'_, 'a>,
    shard: &ShardContext,
    hooks: PilotHooks<'_, 'a>,
) -> Result<(Params, Option<PilotOutcome>)> {
    let Settings { effort, members, time_limit, .. } = Settings::new(given)?;
    let budget = TimeBudget::start(time_limit, shard);
    if !members.is_empty() {
        return Ok((given.clone().without("effort"), None));
    }
    blend::check(given, inputs)?;
    let given = &given.clone().without("effort");
    let mut params = resolve_auto_columns(&auto_where_unset(given)?, inputs, shard)?;
    let settings = Settings::new(&params)?;
    let has_init_model = inputs.start.model().is_some();
    let rows = count_weighted_rows(inputs.data, shard)?;
    if settings.is_one_round() || (rows < MIN_ROWS && !has_init_model) {
        return Ok((params, None));
    }

    if settings.early_stopping_rounds > 0 && params.get("n_estimators").is_none() {
        params = params.n_estimators(MAX_ROUNDS);
    }
    if has_init_model {
        return Ok((params, None));
    }

    let size = SizeDefaults::new(rows, inputs.data.table.columns());
    let job = Job { given, inputs, shard, hooks, budget, effort, size };
    let (params, outcome) = choose_trees(params, &job)?;
    choose_factors(params, outcome, &job)
}

/// What the choices of one fit are made from.
struct Job<'j, 'a> {
    /// What the user has set.
    given: &'j Params,
    inputs: &'j Inputs<'j, 'a>,
    shard: &'j ShardContext,
    hooks: PilotHooks<'j, 'a>,
    budget: TimeBudget<'j>,
    effort: Effort,
    size: SizeDefaults,
}

/// Chooses the features, the tree parameters, the rounds and the learning rate.
fn choose_trees(mut params: Params, job: &Job<'_, '_>) -> Result<(Params, Option<PilotOutcome>)> {
    let Job { given, inputs, shard, hooks, budget, effort, ref size } = *job;
    let settings = Settings::new(&params)?;
    let stops_early = settings.early_stopping_rounds > 0;
    let adjustments = LabelAdjustments::new(&settings, inputs, shard)?;
    adjustments.set_tree_params(&mut params, size.max_depth)?;

    if let Some(outliers) = adjustments.outliers
        && !stops_early
    {
        return Ok((schedule::for_outliers(params, outliers)?, None));
    }
    let lists = match given.get("ignored_features") {
        None => lists_to_ignore(&settings, inputs.data, shard)?,
        Some(_) => vec![Vec::new()],
    };
    let given_rounds = params.get("n_estimators").map(|_| Settings::new(&params)).transpose()?;
    let given_rounds = given_rounds.map(|settings| settings.n_estimators);
    if (given_rounds.is_none() || lists.len() > 1) && can_run_pilot(&settings, inputs, shard)? {
        let rescaled = rescale_defaults(&params, &params, inputs, shard)?;
        let max_rounds = given_rounds.unwrap_or(usize::MAX).clamp(1, size.pilot.max_rounds);
        let mut plan = PilotPlan { max_rounds, ..size.pilot };
        if effort == Effort::High {
            plan.folds = blend::folds(plan.folds, &settings);
        }
        let pilot = PilotCv::new(&rescaled, inputs.data, shard, plan, hooks)?;
        if given_rounds.is_none() {
            let may_start_additively = additive_start::is_open(given, &settings, inputs.data)
                && !adjustments.has_uneven_hessians();
            let search = Search { given, data: inputs.data, pilot, budget, may_start_additively };
            return choose_by_pilot(search, rescaled, lists, effort, size);
        }
        let (rescaled, _) = choose_features(rescaled, lists, &pilot, &budget)?;
        if let Some(ignored) = rescaled.get("ignored_features") {
            params = params.ignored_features(ignored.clone());
        }
        params = budget.deduct_from(params)?;
    }
    if params.get("learning_rate").is_none() {
        // Under early stopping, the rounds are only a limit, and say little about the right rate.
        let min_rate =
            if stops_early { size.pilot.learning_rate / 2.0 } else { schedule::MIN_LEARNING_RATE };
        params = schedule::from_rounds(params, min_rate)?;
    }
    Ok((params, None))
}

/// Chooses `mean_factor` and `spread_factor`, from the pilot's `outcome` or else from a rehearsal of the fit.
fn choose_factors(
    params: Params,
    mut outcome: Option<PilotOutcome>,
    job: &Job<'_, '_>,
) -> Result<(Params, Option<PilotOutcome>)> {
    let Job { inputs, shard, hooks, budget, ref size, .. } = *job;
    let is_interrupted = outcome.as_ref().is_some_and(|outcome| outcome.is_interrupted);
    let Some(open) = OpenFactors::of(&params)?.filter(|_| !is_interrupted) else {
        return Ok((params, outcome));
    };
    let (settings, mut rehearsal) = (Settings::new(&params)?, None);
    // Poisson's means add up on the training rows by themselves, so they are not worth a rehearsal.
    if outcome.is_none() && settings.objective != Objective::Poisson {
        let rescaled = rescale_defaults(&params, &params, inputs, shard)?;
        let plan = PilotPlan { folds: size.pilot.folds.min(2), ..size.pilot };
        let pilot = PilotCv::new(&rescaled, inputs.data, shard, plan, hooks)?;
        rehearsal = pilot.rehearse(&rescaled, budget.seconds_left_for_pilots()?)?;
    }
    let params = match outcome.as_mut().or(rehearsal.as_mut()) {
        Some(folds) => {
            recalibrate(params, open, folds, &LabelStats::new(&settings, inputs, shard)?, hooks)?
        }
        None => params,
    };
    Ok((budget.deduct_from(params)?, outcome))
}

/// Runs the pilot for each choice in turn, and takes the rounds from its best run. `lists` are the choices of
/// features to ignore.
fn choose_by_pilot(
    search: Search<'_, '_>,
    params: Params,
    lists: Vec<Vec<ColumnKey>>,
    effort: Effort,
    size: &SizeDefaults,
) -> Result<(Params, Option<PilotOutcome>)> {
    let Search { given, data, ref pilot, ref budget, may_start_additively } = search;
    let settings = Settings::new(&params)?;
    let mut started = None;
    if may_start_additively && size.starts_additively && additive_start::suits(&settings, data) {
        started = additive_start::try_out(&params, pilot, budget)?;
    }
    let (params, best) = match started {
        Some(started) => started,
        None => match choose_features(params, lists, pilot, budget)? {
            (params, Some(best)) => (params, best),
            (params, None) => return Ok((budget.deduct_from(params)?, None)),
        },
    };
    let (params, best) = choose_depth(params, best, given, data, pilot, budget)?;
    let (params, best) = choose_pair_splits(params, best, given, pilot, budget)?;
    let (params, best) = choose_category_lists(params, best, given, pilot, budget)?;

    let max_rounds = category_lists::max_rounds(&params, size.max_rounds)?;
    if effort == Effort::High && !best.ran_out_of_time {
        let (params, outcome) = blend::choose(search, params, best, Pace::of_members(max_rounds))?;
        return Ok((params, Some(outcome)));
    }
    let pace = Pace::new(&settings, max_rounds);
    let params = schedule::from_pilot(params, given, pilot.plan, &best, pace, budget)?;
    Ok((budget.deduct_from(params)?, Some(search.pilot.outcome(best))))
}

fn can_run_pilot(
    settings: &Settings,
    inputs: &Inputs<'_, '_>,
    shard: &ShardContext,
) -> Result<bool> {
    // A custom loss has no metric to stop by, and the first rounds of a DART model are not a model.
    if settings.objective == Objective::Custom || settings.boosting == Boosting::Dart {
        return Ok(false);
    }
    let is_ranking = ObjectiveSpec::of(settings.objective).task == TaskKind::Ranking;
    match inputs.data.queries.as_ref().filter(|_| is_ranking) {
        Some(queries) => Ok(shard.collective.total(queries.len() as u64)? >= MIN_QUERIES_FOR_PILOT),
        None => Ok(true),
    }
}
