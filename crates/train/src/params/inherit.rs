//! Which parameters carry over when training continues from an existing model (`init_model`).

use boskage_model::Model;
use boskage_runtime::Result;

use super::conditions::{METHOD_PARAMETERS, OBJECTIVE_PARAMETERS};
use super::{Parameter, Params, SamplingMethod, Settings};

impl Params {
    /// Fills the parameters that are not set with those of `model`, except for its number of rounds
    /// and for those that no longer apply, such as the settings of a replaced objective.
    ///
    /// A fit that `has_validation_set` does not inherit `validation_fraction`. A fit with no validation
    /// rows of either kind does not inherit early stopping.
    #[doc(hidden)]
    pub fn inherit_from(&self, model: &Model, has_validation_set: bool) -> Result<Self> {
        let new = Settings::parse(self)?;
        let old = Settings::parse(&Self::of_model(model)?)?;
        let replaces_objective = self.is_set("objective") && new.objective != old.objective;
        let turns_off_early_stopping =
            self.is_set("early_stopping_rounds") && new.early_stopping_rounds == 0;
        let keeps_hold_out =
            old.validation_fraction.is_some() && !has_validation_set && !turns_off_early_stopping;
        let belongs_to_objective = |name: &str| {
            OBJECTIVE_PARAMETERS.iter().any(|condition| condition.parameters.contains(&name))
        };
        let carries_over = |name: &str| match name {
            "n_estimators" => false,
            "validation_fraction" => keeps_hold_out,
            "early_stopping_rounds" => {
                keeps_hold_out || has_validation_set || self.is_set("validation_fraction")
            }
            // A random forest is one round with a learning rate of 1. The trees added to it are boosted.
            "boosting" | "learning_rate" => !old.is_one_round(),
            // GOSS and `subsample` exclude each other, and the new choice wins.
            "subsample" => new.sampling_method != SamplingMethod::Goss,
            "sampling_method" => {
                old.sampling_method != SamplingMethod::Goss || new.subsample == 1.0
            }
            _ => !(replaces_objective && belongs_to_objective(name)),
        };

        let mut merged = self.clone();
        for (name, value) in &model.params {
            if !self.is_set(Parameter::named(name)?.name) && carries_over(name) {
                merged.set(name, value.clone())?;
            }
        }

        // The inherited settings of a method that is now off would only cause warnings.
        let settings = Settings::parse(&merged)?;
        let applies = |name| settings.unmet_requirement(METHOD_PARAMETERS, name).is_none();
        merged
            .assignments
            .retain(|assignment| self.is_set(assignment.name) || applies(assignment.name));
        Ok(merged)
    }
}
