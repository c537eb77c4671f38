//! Adapts the fixed defaults to the scale of the data.
//!
//! Penalties such as `reg_lambda` are compared with sums of hessians, and their defaults assume that a
//! row's hessian is about 1. With weights that sum to 1, say, they would prevent all learning. Likewise,
//! NDCG's exponential gain assumes that relevance labels are small.

use boskage_collective::ShardContext;
use boskage_model::Model;
use boskage_runtime::Result;

use super::label_stats::{LabelStats, count_weighted_rows, has_weights, hessian_of};
use crate::objective::losses::Hessian;
use crate::objective::ranking::MAX_EXPONENTIAL_RELEVANCE;
use crate::objective::{ObjectiveSpec, TaskKind};
use crate::params::{Params, Settings};
use crate::setup::Inputs;

/// If a row's hessian is at least this, the default penalties are worth few enough rows to stay.
const SMALL_HESSIAN: f64 = 0.1;
/// A penalty that is worth fewer rows than this does not prevent learning.
const HARMLESS_ROWS: f64 = 30.0;

/// Returns `params`, with the defaults that do not suit the data's scale replaced.
///
/// `user_params` are those of `params` that the user set, which never change. Values that were only
/// inherited from an initial model are rescaled, unless they were already rescaled for that model.
pub fn rescale_defaults(
    params: &Params,
    user_params: &Params,
    inputs: &Inputs<'_, '_>,
    shard: &ShardContext,
) -> Result<Params> {
    let settings = Settings::new(params)?;
    let mut params = params.clone();
    let is_ranking = ObjectiveSpec::of(settings.objective).task == TaskKind::Ranking;
    let may_have_small_hessians = has_weights(inputs.data, shard)?
        || settings.class_weight.is_some()
        || matches!(hessian_of(&settings), Hessian::PowerOfMean { .. });
    if !(may_have_small_hessians || is_ranking) || count_weighted_rows(inputs.data, shard)? == 0 {
        return Ok(params);
    }
    let init_model = inputs.start.model();
    let labels = LabelStats::new(&settings, inputs, shard)?;
    if is_ranking
        && init_model.is_none()
        && params.get("ndcg_exp_gain").is_none()
        && labels.relevance_range()? > MAX_EXPONENTIAL_RELEVANCE
    {
        params = params.ndcg_exp_gain(false);
    }

    let Some(unit) = small_hessian_unit(&labels)? else { return Ok(params) };
    if let Some(model) = init_model
        && has_penalties_for(model, unit)?
    {
        return Ok(params);
    }
    let mut penalties = vec![
        ("reg_lambda", settings.reg_lambda),
        ("min_child_weight", settings.min_child_weight),
        ("cat_l2", settings.cat_l2),
    ];
    if settings.linear_tree {
        penalties.push(("linear_lambda", settings.linear_lambda));
    }
    for (name, unscaled) in penalties {
        if user_params.get(name).is_none() {
            params.set(name, round_to_two_digits(unscaled * unit))?;
        }
    }
    Ok(params)
}

/// Whether the penalties of `model` already suit hessians of this small `unit`.
fn has_penalties_for(model: &Model, unit: f64) -> Result<bool> {
    let trained = Settings::new(&Params::of_model(model)?)?;
    let default_weight = Settings::new(&Params::new())?.min_child_weight;
    let was_rescaled = 0.0 < trained.min_child_weight && trained.min_child_weight < default_weight;
    Ok(was_rescaled || trained.reg_lambda < HARMLESS_ROWS * unit)
}

/// A typical row's hessian, if it is so small that penalties must be multiplied by it.
pub(super) fn small_hessian_unit(labels: &LabelStats<'_>) -> Result<Option<f64>> {
    let unit = labels.hessian_unit()?;
    Ok((0.0 < unit && unit < SMALL_HESSIAN).then_some(unit))
}

/// Rounds to two significant digits, so that a chosen value is easy to read and to type.
pub(super) fn round_to_two_digits(value: f64) -> f64 {
    format!("{value:.1e}").parse().expect("it was written as a number")
}
