//! Whether a checkpoint is of the fit that is about to go on from it.

use boskage_model::{Fingerprint, Model, Value};
use boskage_runtime::{Result, bail, ensure};

use super::BoostingLoop;
use crate::params::{Boosting, Params, Settings};
use crate::setup::warm_start::rounds_to_keep;
use crate::setup::{hash_edges, hash_rounds};

const WAY_OUT: &str = "delete it to start afresh, give this fit a checkpoint of its own, or pass it \
                       as the initial model to build on it";

/// What an earlier run left in a checkpoint.
#[derive(Debug)]
pub struct SavedCheckpoint {
    /// How messages refer to the file.
    pub name: String,
    pub model: Model,
    /// Release 0.1 wrote none, and a plain model has none.
    pub fingerprint: Option<Fingerprint>,
}

/// The round that a fit counts its `n_estimators` from.
pub fn first_round(init_model: Option<&Model>) -> usize {
    init_model.map_or(0, rounds_to_keep)
}

impl SavedCheckpoint {
    pub fn read(name: String, bytes: &[u8]) -> Result<Self> {
        let (model, fingerprint) = Model::from_checkpoint(bytes).map_err(|it| it.within(&name))?;
        Ok(Self { name, model, fingerprint })
    }

    /// Whether it is the very model that the fit was told to build on. Then there is nothing to resume.
    pub fn is_init_model(&self, fit: &Fingerprint) -> bool {
        fit.init_model == hash_rounds(&self.model, self.model.rounds())
    }

    /// Refuses the checkpoint of other data, or of other rounds than those from `first` on. Otherwise
    /// it lowers `n_estimators` to the rounds that are left, and gives the model to add them to.
    pub fn resume(
        &self,
        settings: &mut Settings,
        first: usize,
        fit: &Fingerprint,
    ) -> Result<Option<&Model>> {
        let (name, rounds, last) = (&self.name, self.model.rounds(), first + settings.n_estimators);
        if let Some(saved) = &self.fingerprint {
            let differences = [
                (saved.rows != fit.rows, "another number of rows"),
                (saved.is_binned == fit.is_binned && saved.table != fit.table, "other rows"),
                (saved.labels != fit.labels, "other labels"),
                (saved.weights != fit.weights, "other weights"),
                (saved.offsets != fit.offsets, "other offsets"),
                (saved.groups != fit.groups, "other groups"),
                (saved.validation != fit.validation, "another set for early stopping"),
                (saved.init_model != fit.init_model, "another initial model"),
            ];
            if let Some((_, what)) = differences.iter().find(|(differs, _)| *differs) {
                bail!(Parameter, "{name} is the checkpoint of a fit with {what}; {WAY_OUT}");
            }
        }
        ensure!(
            (first..=last).contains(&rounds),
            Parameter,
            "{name} has {rounds} rounds, but this fit goes from {first} to {last}; {WAY_OUT}"
        );
        // A forest is a single round, which cannot be built on. It is grown again.
        if settings.boosting == Boosting::Forest {
            return Ok(None);
        }
        settings.n_estimators = last - rounds_to_keep(&self.model);
        Ok(Some(&self.model))
    }

    /// The checks that need the fit to be set up: its bins, and its parameters as models record them.
    pub fn check_setup(&self, boosting_loop: &BoostingLoop<'_>, fit: &Fingerprint) -> Result<()> {
        let name = &self.name;
        // A checkpoint of an earlier release gets the defaults of the parameters that it lacks.
        let then = Settings::new(&Params::of_model(&self.model)?)?.record();
        let now = boosting_loop.settings().record();
        let find = |record: &[(String, Value)], wanted: &str| {
            record.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.clone())
        };
        for (parameter, _) in then.iter().chain(&now).filter(|(name, _)| name != "n_estimators") {
            let [then, now] = [&then, &now].map(|record| find(record, parameter));
            let spelt = |value: Option<Value>| value.map_or("unset".into(), |it| it.to_string());
            ensure!(
                then == now,
                Parameter,
                "{name} was trained with {parameter}={}, but this fit has {}; {WAY_OUT}",
                spelt(then),
                spelt(now)
            );
        }
        ensure!(
            self.fingerprint.is_none_or(|saved| {
                saved.is_binned == fit.is_binned || saved.bin_edges == fit.bin_edges
            }),
            Parameter,
            "{name} is the checkpoint of a fit with other rows; {WAY_OUT}"
        );
        Ok(())
    }
}

impl BoostingLoop<'_> {
    /// For a [`Fingerprint`].
    pub fn hash_bin_edges(&self) -> u64 {
        hash_edges(&self.problem().data.binning)
    }
}
