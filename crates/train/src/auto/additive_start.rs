//! Decides whether a fit starts from an additive model.

use boskage_runtime::Result;

use super::pilot_cv::{PilotCv, PilotResult};
use super::schedule::TimeBudget;
use super::tree_params::SHAPE_PARAMETERS;
use crate::dataset::Dataset;
use crate::params::{Params, Settings};

/// All of the additive model would leave the trees its errors to undo, wherever columns interact.
const FRACTION: f64 = 0.5;
/// Each column takes a round, and a pass over the rows on one thread.
const MAX_COLUMNS: usize = 100;
/// The trees of the start do not keep these limits, or those of the shape.
const LIMITS: &[&str] =
    &["min_child_weight", "min_split_gain", "reg_lambda", "reg_alpha", "max_delta_step"];

/// Whether a start is possible, and contradicts nothing that the user has `given`.
pub(super) fn is_open(given: &Params, settings: &Settings, data: &Dataset<'_>) -> bool {
    let mut names = SHAPE_PARAMETERS.iter().chain(LIMITS).chain(&["additive_start"]);
    names.all(|name| given.get(name).is_none())
        && settings.allows_additive_start()
        && data.table.columns() <= MAX_COLUMNS
}

/// Whether the rows are independent, as its penalties assume. Those of a group or of a day are not.
pub(super) fn suits(settings: &Settings, data: &Dataset<'_>) -> bool {
    !settings.uses_dates_or_text() && settings.group_column.is_none() && data.queries.is_none()
}

/// Adds a start to the `params`, and runs the pilot. `None` if that ends within the start, for lack of time.
pub(super) fn try_out(
    params: &Params,
    pilot: &PilotCv<'_, '_>,
    budget: &TimeBudget<'_>,
) -> Result<Option<(Params, PilotResult)>> {
    let is_glass_box = (1..=2).contains(&Settings::new(params)?.max_interaction);
    let params = params.clone().additive_start(if is_glass_box { 1.0 } else { FRACTION });
    let result = pilot.run(&params, budget.seconds_left_for_pilots()?)?;
    Ok(result.filter(|result| !result.curve.is_empty()).map(|result| (params, result)))
}
