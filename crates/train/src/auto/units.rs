//! The fixed defaults suppose that a row weighs about 1, that an event counts 1, and that grades are
//! small. Where the data is in other units, the parameters that the user has not set follow it.

use boskage_collective::ShardContext;
use boskage_runtime::Result;

use super::label_stats::{Labels, hessian_of};
use super::params::{rows, two_digits};
use crate::objective::losses::Hessian;
use crate::objective::{ObjectiveSpec, TaskKind};
use crate::params::{Params, Settings};
use crate::setup::Inputs;

/// Above this unit, the fixed penalties are worth few enough rows to be left as they are.
const SMALL: f64 = 0.1;

/// The `given` parameters, with the unset ones that must follow the units of the data.
///
/// Those that `given` has only inherited from an initial model, and the user's `own` lack, follow too,
/// unless they did so in that model's fit.
pub fn rescale_defaults(
    given: &Params,
    own: &Params,
    inputs: &Inputs<'_, '_>,
    context: &ShardContext,
) -> Result<Params> {
    let (settings, mut params) = (Settings::new(given)?, given.clone());
    let is_ranking = ObjectiveSpec::of(settings.objective).task == TaskKind::Ranking;
    let has_weights = context.collective.total(inputs.data.weights().is_some().into())? > 0;
    let has_unit = has_weights
        || settings.class_weight.is_some()
        || matches!(hessian_of(&settings), Hessian::PowerOfMean { .. });
    if !(has_unit || is_ranking) || rows(inputs, context)? == 0 {
        return Ok(params);
    }
    let init_model = inputs.start.model();
    let labels = Labels::new(&settings, inputs, context)?;
    if is_ranking
        && init_model.is_none()
        && given.get("ndcg_exp_gain").is_none()
        && labels.are_scores()?
    {
        params = params.ndcg_exp_gain(false);
    }
    let Some(unit) = small_unit(&labels)? else { return Ok(params) };
    if let Some(model) = init_model
        && follows_unit(&Settings::new(&Params::of_model(model)?)?, unit)?
    {
        return Ok(params);
    }
    let penalties = [
        ("reg_lambda", settings.reg_lambda),
        ("min_child_weight", settings.min_child_weight),
        ("cat_l2", settings.cat_l2),
    ];
    let linear = settings.linear_tree.then_some(("linear_lambda", settings.linear_lambda));
    for (name, fixed) in penalties.into_iter().chain(linear) {
        if own.get(name).is_none() {
            params.set(name, two_digits(fixed * unit))?;
        }
    }
    Ok(params)
}

/// Whether the penalties of an `earlier` fit suit hessians of this small `unit` already.
fn follows_unit(earlier: &Settings, unit: f64) -> Result<bool> {
    /// A penalty that is worth fewer rows than this swamps nothing.
    const HARMLESS_ROWS: f64 = 30.0;
    let usual_weight = Settings::new(&Params::new())?.min_child_weight;
    let was_scaled = 0.0 < earlier.min_child_weight && earlier.min_child_weight < usual_weight;
    Ok(was_scaled || earlier.reg_lambda < HARMLESS_ROWS * unit)
}

/// The factor on penalties that are sums of hessians, if they need one.
pub(super) fn small_unit(labels: &Labels<'_>) -> Result<Option<f64>> {
    Ok(Some(labels.hessian_unit()?).filter(|&unit| 0.0 < unit && unit < SMALL))
}
