//! `effort="high"`: cross-validates unlike models on the pilot's folds, and chooses a blend of them.
//!
//! | File | Job |
//! |---|---|
//! | `screening` | Finds the combinations of columns that explain the first model's residuals |
//! | `variants` | The models to try: a fixed portfolio, and then random ones |
//! | `trials` | Keeps the finished runs, and tells which new ones to give up |
//! | `out_of_fold` | Scores the margins of held-out rows, and chooses the weights from them |

mod out_of_fold;
mod screening;
mod trials;
mod variants;

use boskage_math::RandomKey;
use boskage_runtime::{ErrorKind, Result};

use self::out_of_fold::OutOfFold;
use self::trials::{Trial, Trials};
use self::variants::{Baseline, PORTFOLIO, Variant};
use super::category_lists::with_rare_categories;
use super::pilot_cv::{PilotCv, PilotOutcome, PilotResult};
use super::schedule::{self, Pace, TimeBudget};
use crate::dataset::Dataset;
use crate::params::{Boosting, Objective, Params, Settings, blend_members, random};
use crate::setup::Inputs;

/// The search ends after this many variants in a row that have not improved the blend.
const PATIENCE: usize = 100;
/// The time that is kept for training the members, as a multiple of its estimate.
const TIME_MARGIN: f64 = 1.2;
/// A run may take this fraction of the spare time. If it joins the blend, its training needs the rest.
const RUN_TIME_FRACTION: f64 = 0.6;

/// Fails if the `given` parameters ask for a blend, and its members could not be compared.
pub(super) fn check(given: &Params, inputs: &Inputs<'_, '_>) -> Result<()> {
    let settings = Settings::new(given)?;
    let obstacles = [
        (given.get("n_estimators").is_some(), "n_estimators or a schedule of learning rates"),
        (settings.boosting != Boosting::Plain, "DART, a random forest or a linear model"),
        (!settings.use_missing, "use_missing=false"),
        (settings.objective == Objective::Custom, "a custom loss"),
        (inputs.data.binned.is_some(), "a dataset that holds only bins"),
    ];
    let mut present = obstacles.into_iter().filter(|&(is_present, _)| is_present);
    present.try_for_each(|(_, obstacle)| given.refuse_in_blend(obstacle))
}

/// The pilot's folds, where it would otherwise have the `usual` number. Weights need more held-out rows
/// than a number of rounds does, but forward folds would be left with too few earlier ones.
pub(super) fn folds(usual: usize, settings: &Settings) -> usize {
    match usual {
        1 => 2,
        _ if settings.time_column.listed().is_empty() => 5,
        _ => usual,
    }
}

/// What the pilot's choices are made with.
pub(super) struct Search<'s, 'a> {
    /// What the user has set.
    pub given: &'s Params,
    pub data: &'s Dataset<'a>,
    pub pilot: PilotCv<'s, 'a>,
    pub budget: TimeBudget<'s>,
    pub may_start_additively: bool,
}

/// Returns the `params` of the pilot's `best` run, with their `members`.
pub(super) fn choose(
    search: Search<'_, '_>,
    params: Params,
    best: PilotResult,
    pace: Pace,
) -> Result<(Params, PilotOutcome)> {
    let Search { given, pilot, budget, may_start_additively, .. } = search;
    let out_of_fold = OutOfFold::new(&pilot, &with_rare_categories(&params, given)?)?;
    let runner = TrialRunner { given, pilot: &pilot, budget: &budget, out_of_fold, pace };
    let first = runner.trial(Variant::STANDARD, params.clone(), best)?;
    let mut trials = Trials::new(first, &runner.out_of_fold)?;
    let is_interrupted = match runner.try_variants(&mut trials, &params, may_start_additively) {
        Err(error) if error.kind() == ErrorKind::Interrupted => true,
        outcome => outcome.map(|()| false)?,
    };

    let members = Vec::from_iter(trials.members());
    let of_fold = |fold: usize| {
        let models = members.iter().map(|(weight, trial)| (*weight, &trial.result.models[fold]));
        blend_members(&Vec::from_iter(models))
    };
    let models = (0..pilot.folds.len()).map(of_fold).collect::<Result<_>>()?;
    let members = members.iter().map(|(weight, trial)| (*weight, trial.final_params.clone()));
    let params = budget.deduct_from(params.with_members(&Vec::from_iter(members)))?;
    let (score, folds) = (trials.score().clone(), pilot.folds);
    Ok((params, PilotOutcome { score, folds, models, is_interrupted }))
}

struct TrialRunner<'r, 'a> {
    given: &'r Params,
    pilot: &'r PilotCv<'r, 'a>,
    budget: &'r TimeBudget<'r>,
    out_of_fold: OutOfFold<'r, 'a>,
    pace: Pace,
}

impl TrialRunner<'_, '_> {
    /// Adds trials of variants of the `standard` parameters, for as long as there are any and there is time.
    fn try_variants(
        &self,
        trials: &mut Trials,
        standard: &Params,
        may_start_additively: bool,
    ) -> Result<()> {
        let out_of_fold = &self.out_of_fold;
        let (_, first) = trials.members().next().expect("the first trial is the blend");
        let baseline = Baseline {
            given: self.given,
            params: standard,
            may_start_additively,
            screened: screening::screen(&out_of_fold.problem, first, out_of_fold.targets())?,
        };
        let key = RandomKey::new(out_of_fold.problem.settings.random_state).child(random::SEARCH);
        // Two variants are the same model if they differ only in what the user has fixed.
        let mut tried = vec![Settings::new(standard)?.record()];
        let mut last_gain = PORTFOLIO.len();

        for index in 0.. {
            let spare = self
                .budget
                .seconds_left(1.0)?
                .map(|left| left - TIME_MARGIN * trials.seconds_to_train());
            let variant = match (PORTFOLIO.get(index), spare) {
                (_, Some(..=0.0)) | (None, None) => break,
                (Some(variant), _) => *variant,
                (None, Some(_)) if index >= last_gain + PATIENCE => break,
                (None, Some(_)) => {
                    let parents = Vec::from_iter(trials.members().map(|(_, trial)| trial.variant));
                    Variant::random(&parents, key.child(index as u64))
                }
            };
            let params = baseline.params_of(variant)?;
            let record = Settings::new(&params)?.record();
            if tried.contains(&record) {
                continue;
            }
            tried.push(record);

            let is_hopeless = |curve: &[f64]| index >= PORTFOLIO.len() && trials.is_behind(curve);
            let time_limit = spare.map(|spare| RUN_TIME_FRACTION * spare);
            let Some(result) = self.pilot.run_unless(is_hopeless, &params, time_limit)? else {
                continue;
            };
            if result.ran_out_of_time {
                break;
            }
            if trials.add(self.trial(variant, params, result)?, out_of_fold)? {
                last_gain = last_gain.max(index);
            }
        }
        Ok(())
    }

    fn trial(&self, variant: Variant, params: Params, result: PilotResult) -> Result<Trial> {
        let final_params =
            schedule::at_pace(params, self.given, self.pilot.plan, &result, self.pace)?;
        let rounds = Settings::new(&final_params)?.n_estimators as f64;
        let folds_in_turn = self.pilot.folds.len() as f64 / result.parallel_folds as f64;
        Ok(Trial {
            variant,
            final_params,
            seconds_to_train: rounds * result.seconds_per_round / folds_in_turn,
            margins: self.out_of_fold.margins(&result.models)?,
            result,
        })
    }
}
