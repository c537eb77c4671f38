//! From the parameters of a blend to those of its members, and back.

use boskage_model::{Model, Value};
use boskage_runtime::{Result, ensure};

use super::parameter::Scope;
use super::{Effort, MemberSettings, Parameter, Params, Settings};

/// These say what the blend predicts, how it reads a row, and what it promises.
const SHARED_PARAMETERS: &[&str] = &[
    "objective",
    "classes",
    "class_weight",
    "quantile_alpha",
    "offset_column",
    "group_column",
    "position_column",
    "use_missing",
    "zero_as_missing",
    "text",
    "unknown_category",
    "monotone_constraints",
    "category_order",
    "interaction_constraints",
    "max_interaction",
    "student_t_df",
    "early_stopping_rounds",
    "validation_fraction",
    "members",
];

impl Params {
    /// The weight and all the parameters of each of the `members`.
    #[doc(hidden)]
    pub fn of_members(&self) -> Result<Vec<(f64, Self)>> {
        let resolve = |member: &MemberSettings| {
            let mut params = self.clone().without("members");
            for (name, value) in &member.params {
                let parameter = Parameter::named(name)?;
                ensure!(
                    parameter.scope != Scope::Run && !SHARED_PARAMETERS.contains(&parameter.name),
                    Parameter,
                    "all members share their {name}; set it beside members"
                );
                params = params.without(parameter.name);
                params.set(name, value.clone())?;
            }
            Settings::new(&params)?;
            Ok((member.weight, params))
        };
        let members = Settings::parse(self)?.members.into_iter().enumerate();
        let resolved = members.map(|(index, member)| {
            resolve(&member).map_err(|error| error.within(format_args!("member {index}")))
        });
        resolved.collect()
    }

    /// These parameters, with `members` that have these weights and parameters.
    pub(crate) fn with_members(self, members: &[(f64, Self)]) -> Self {
        let differences = |(weight, own): &(f64, Self)| {
            let differs = |parameter: &Parameter| {
                let value = own
                    .get(parameter.name)
                    .filter(|&value| self.get(parameter.name) != Some(value));
                Some((parameter.name.to_owned(), value?.clone()))
            };
            MemberSettings {
                weight: *weight,
                params: Parameter::all().iter().filter_map(differs).collect(),
            }
        };
        let members = Vec::from_iter(members.iter().map(differences));
        self.members(members)
    }

    /// Fails if these are the parameters of a blend, which cannot be trained with an `extra`, such as "a
    /// checkpoint".
    #[doc(hidden)]
    pub fn refuse_in_blend(&self, extra: &str) -> Result<()> {
        let cause = self.cause_of_blend()?;
        ensure!(
            cause.is_none(),
            Parameter,
            "{} trains a blend of several models, which does not go with {extra}; drop one of the two",
            cause.unwrap_or_default()
        );
        Ok(())
    }

    /// The parameter that makes these the parameters of a blend, if any does.
    #[doc(hidden)]
    pub fn cause_of_blend(&self) -> Result<Option<&'static str>> {
        let Settings { effort, members, .. } = Settings::parse(self)?;
        let members = (!members.is_empty()).then_some("the parameter members");
        Ok(members.or((effort == Effort::High).then_some("effort=\"high\"")))
    }
}

/// The blend of some weighted `models`. Its parameters train it again: they are those that all share, and
/// `members` with the rest.
pub fn blend_members(models: &[(f64, &Model)]) -> Result<Model> {
    let mut blend = Model::blend(models)?;
    let is_shared =
        |param: &(String, Value)| models.iter().all(|(_, model)| model.params.contains(param));
    let own = |&(weight, model): &(f64, &Model)| {
        let params = model.params.iter().filter(|param| !is_shared(param)).cloned().collect();
        MemberSettings { weight, params }
    };
    blend.params.retain(is_shared);
    blend.params.push(("members".into(), Vec::from_iter(models.iter().map(own)).into()));
    Ok(blend)
}
