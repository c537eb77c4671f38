//! What the estimators and the command choose where the user has not. `docs/defaults.md` has the
//! rules in words, and their measurements.

use boskage_model::{Model, Value};
use boskage_runtime::Result;

use crate::params::Boosting;
use crate::{Dataset, Member, Objective, Params, Settings};

/// A table with fewer rows cannot spare any, for sampling or for a probe.
const TINY: u64 = 100;
/// Nor can one with fewer queries spare any for a probe.
const FEWEST_QUERIES: u64 = 10;
/// A probe has this patience, and each of its folds holds out this share.
const PATIENCE: usize = 30;
const HELD_OUT: f64 = 0.2;
/// All the rows bear this many times the steps of a fold's.
const FURTHER: f64 = 1.25;
/// The fit takes at least this many steps for each of the probe's, as far as its rounds may go.
const FINER: f64 = 3.0;
const FEWEST_ROUNDS: f64 = 300.0;
/// For a fit whose rounds are decided by early stopping, or by a low rate that the user gave.
const MOST_ROUNDS: usize = 10_000;

/// What depends on a table's size.
#[derive(Clone, Copy)]
struct Size {
    depth: usize,
    folds: usize,
    probe_rate: f64,
    probe_rounds: usize,
    most_rounds: f64,
}

impl Size {
    fn of(rows: u64) -> Self {
        if rows <= 50_000 {
            Self { depth: 6, folds: 3, probe_rate: 0.1, probe_rounds: 1000, most_rounds: 3000.0 }
        } else {
            Self { depth: 8, folds: 1, probe_rate: 0.2, probe_rounds: 500, most_rounds: 1000.0 }
        }
    }

    /// Each group is chosen together, unless the user has set one of its parameters.
    fn choices(self) -> [Vec<(&'static str, Option<Value>)>; 8] {
        let to = |name, value: Value| (name, Some(value));
        [
            vec![to("max_depth", self.depth.into()), ("max_leaves", None), ("grow_policy", None)],
            vec![to("subsample", 0.6.into()), to("sampling_method", "gradient".into())],
            vec![
                to("colsample_bynode", 0.5.into()),
                ("colsample_bylevel", None),
                ("colsample_bytree", None),
            ],
            vec![to("min_child_samples", 5.into())],
            vec![to("reg_lambda", 3.into())],
            vec![to("path_smooth", 20.into())],
            vec![to("max_cat_threshold", 4.into())],
            vec![to("cat_l2", 0.into())],
        ]
    }
}

/// The user's parameters, with all that can be chosen before any tree is grown.
pub struct Defaults {
    params: Params,
    given_rate: Option<f64>,
    /// Present if the rounds are still to be found.
    probed: Option<Size>,
}

/// A cross-validation that stops early, and so finds how far the fit should go.
pub struct Probing {
    pub settings: Settings,
    pub held_out: f64,
    pub folds: usize,
}

impl Defaults {
    /// `settings` are those of `given` alone. A model that is trained on keeps its own choices.
    pub fn new(
        given: &Params,
        settings: &Settings,
        data: &Dataset<'_>,
        earlier: Option<&Model>,
        member: &Member,
    ) -> Result<Self> {
        let weighted = (0..data.table.rows()).filter(|&row| data.counts(row));
        let rows = member.collective.total(weighted.count() as u64)?;
        let queries = data.queries.as_ref().map(|all| member.collective.total(all.len() as u64));
        let has_few_queries = queries.transpose()?.is_some_and(|count| count < FEWEST_QUERIES);
        let (size, mut params) = (Size::of(rows), given.clone());
        let given_rate = given.get("learning_rate").map(|_| settings.learning_rate);
        if settings.boosting == Boosting::Forest || (rows < TINY && earlier.is_none()) {
            return Ok(Self { params, given_rate, probed: None });
        }

        let earlier = earlier.map(Params::of_model).transpose()?;
        let groups = size.choices().into_iter().chain([vec![("learning_rate", None)]]);
        let is_free = |group: &Vec<(&str, _)>| group.iter().all(|it| given.get(it.0).is_none());
        for (name, chosen) in groups.filter(is_free).flatten() {
            let value = earlier.as_ref().map_or(chosen, |earlier| earlier.get(name).cloned());
            value.map(|value| params.set(name, value)).transpose()?;
        }

        let (has_rounds, stops_early) =
            (given.get("n_estimators").is_some(), settings.early_stopping_rounds > 0);
        if stops_early && !has_rounds {
            params = params.n_estimators(MOST_ROUNDS);
        }
        // A loss of the user's own has no metric, and DART's first rounds are no model.
        let may_probe = !(has_rounds || stops_early || has_few_queries)
            && (earlier.is_none() && settings.time_limit.is_none())
            && (settings.objective != Objective::Custom && settings.boosting != Boosting::Dart);
        if !may_probe && earlier.is_none() && given_rate.is_none() {
            let rounds =
                if stops_early && !has_rounds { MOST_ROUNDS } else { settings.n_estimators };
            // Under early stopping, many rounds are only a limit.
            let least = if stops_early { size.probe_rate / 2.0 } else { 0.01 };
            let rate = (1.0 / (rounds as f64).sqrt()).clamp(least, 0.3);
            params = params.learning_rate(two_digits(rate));
        }
        Ok(Self { params, given_rate, probed: may_probe.then_some(size) })
    }

    /// `settings` are those of [`params`](Self::params).
    pub fn probing(&self, settings: Settings) -> Option<Probing> {
        let size = self.probed?;
        let settings = Settings {
            learning_rate: self.probe_rate(size),
            n_estimators: size.probe_rounds,
            early_stopping_rounds: PATIENCE,
            early_stopping_min_delta: 0.0,
            metric: Vec::new(),
            ..settings
        };
        Some(Probing { settings, held_out: HELD_OUT, folds: size.folds })
    }

    pub fn params(&self) -> &Params {
        &self.params
    }

    /// With the rounds and the rate that go as far as the probe did in its `best` rounds.
    pub fn finish(self, best: Option<usize>) -> Params {
        let Some((size, best)) = self.probed.zip(best) else { return self.params };
        let steps = best as f64 * FURTHER;
        let distance = steps * self.probe_rate(size);
        let own_rate = distance / (steps * FINER).clamp(FEWEST_ROUNDS, size.most_rounds);
        let rate = self.given_rate.unwrap_or(two_digits(own_rate));
        let rounds = ((distance / rate).round() as usize).clamp(1, MOST_ROUNDS);
        self.params.learning_rate(rate).n_estimators(rounds)
    }

    /// Steps that are longer than the probe's would overshoot where it did not.
    fn probe_rate(&self, size: Size) -> f64 {
        self.given_rate.map_or(size.probe_rate, |given| given.max(size.probe_rate))
    }
}

/// For people to read.
fn two_digits(rate: f64) -> f64 {
    format!("{rate:.1e}").parse().expect("it was written as a number")
}
