//! Resuming from a checkpoint, after checking that the same fit wrote it: the same data, the same
//! initial model and the same parameters.

use boskage_model::{Fingerprint, Model, Value};
use boskage_runtime::{Result, bail, ensure};

use super::BoostingLoop;
use crate::params::{Params, Settings};
use crate::setup::warm_start::rounds_to_keep;
use crate::setup::{hash_edges, hash_rounds};

const REMEDY: &str = "delete it to start from scratch, give this fit its own checkpoint, or pass it as \
                      the initial model to build on it";

/// What an earlier run left in a checkpoint file.
#[derive(Debug)]
pub struct SavedCheckpoint {
    /// How messages refer to the file.
    pub name: String,
    pub model: Model,
    /// `None` for a checkpoint of release 0.1, and for a plain model file.
    pub fingerprint: Option<Fingerprint>,
}

/// The round that a fit counts its `n_estimators` from.
pub fn first_round(init_model: Option<&Model>) -> usize {
    init_model.map_or(0, rounds_to_keep)
}

impl SavedCheckpoint {
    pub fn read(name: String, bytes: &[u8]) -> Result<Self> {
        let (model, fingerprint) =
            Model::from_checkpoint(bytes).map_err(|error| error.within(&name))?;
        Ok(Self { name, model, fingerprint })
    }

    /// Whether it holds the fit's own initial model, in which case there is nothing to resume.
    pub fn is_init_model(&self, fit: &Fingerprint) -> bool {
        fit.init_model == hash_rounds(&self.model, self.model.rounds())
    }

    /// Lowers `n_estimators` to the rounds that are left, and returns the model to add them to. Fails if
    /// the checkpoint is of other data, or has rounds that this fit would not have.
    pub fn resume(
        &self,
        settings: &mut Settings,
        first_round: usize,
        fit: &Fingerprint,
    ) -> Result<Option<&Model>> {
        let name = &self.name;
        if let Some(saved) = &self.fingerprint
            && let Some(difference) = first_difference(saved, fit)
        {
            bail!(Parameter, "{name} is the checkpoint of a fit with {difference}; {REMEDY}");
        }
        let (rounds, last_round) = (self.model.rounds(), first_round + settings.n_estimators);
        ensure!(
            (first_round..=last_round).contains(&rounds),
            Parameter,
            "{name} has {rounds} rounds, but this fit goes from {first_round} to {last_round}; {REMEDY}"
        );
        // A single round cannot be built on, so it is trained again.
        if settings.is_one_round() {
            return Ok(None);
        }
        settings.n_estimators = last_round - rounds_to_keep(&self.model);
        Ok(Some(&self.model))
    }

    /// The checks that must wait until the fit is set up: of its final parameters, and of its bins.
    pub fn check_setup(&self, boosting_loop: &BoostingLoop<'_>, fit: &Fingerprint) -> Result<()> {
        self.check_params(boosting_loop.settings())?;
        // A raw table and a binned dataset have different hashes, and can be compared only by bin edges.
        if let Some(saved) = &self.fingerprint
            && saved.is_binned != fit.is_binned
        {
            ensure!(
                saved.bin_edges == fit.bin_edges,
                Parameter,
                "{} is the checkpoint of a fit with other rows; {REMEDY}",
                self.name
            );
        }
        Ok(())
    }

    fn check_params(&self, settings: &Settings) -> Result<()> {
        // Parsing gives an earlier release's checkpoint the defaults of the parameters that it lacks.
        let saved = Settings::new(&Params::of_model(&self.model)?)?.record();
        let current = settings.record();
        for (parameter, _) in saved.iter().chain(&current) {
            let [saved_value, current_value] = [&saved, &current].map(|record| {
                record.iter().find(|(name, _)| name == parameter).map(|(_, value)| value)
            });
            let show = |value: Option<&Value>| value.map_or("unset".into(), Value::to_string);
            ensure!(
                parameter == "n_estimators" || saved_value == current_value,
                Parameter,
                "{} was trained with {parameter}={}, but this fit has {}; {REMEDY}",
                self.name,
                show(saved_value),
                show(current_value)
            );
        }
        Ok(())
    }
}

/// A phrase that completes "a fit with ...".
fn first_difference(saved: &Fingerprint, fit: &Fingerprint) -> Option<&'static str> {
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
    differences.into_iter().find_map(|(differs, phrase)| differs.then_some(phrase))
}

impl BoostingLoop<'_> {
    /// For [`Fingerprint::bin_edges`].
    pub fn hash_bin_edges(&self) -> u64 {
        hash_edges(&self.problem().data.binning)
    }
}
