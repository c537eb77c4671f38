//! Refuses inputs that contradict each other or the parameters, before any work is done on them.

use boskage_runtime::{Result, ensure};

use super::{Context, Inputs, Start, warm_start};
use crate::dataset::Binned;
use crate::objective::Task;
use crate::params::{Boosting, Objective, Settings};

pub(super) fn check_inputs(
    settings: &Settings,
    inputs: &Inputs<'_, '_>,
    context: &Context,
) -> Result<()> {
    let (data, collective) = (inputs.data, context.collective());
    let rows = data.table.rows();
    ensure!(collective.total(rows as u64)? > 0, Data, "the training table has no rows");
    let has_weight = (0..rows).any(|row| data.has_weight(row));
    ensure!(collective.total(has_weight.into())? > 0, Data, "every row's weight is zero");
    ensure!(
        (settings.objective == Objective::Custom) == inputs.loss.is_some(),
        Parameter,
        "the objective custom and a loss of your own go together, and only one of them was given"
    );
    Ok(())
}

/// Checks that the fit can start from its initial model, and from a dataset that holds only bins.
pub(super) fn check_start(
    settings: &Settings,
    inputs: &Inputs<'_, '_>,
    task: &Task,
    context: &Context,
) -> Result<()> {
    ensure!(
        settings.boosting != Boosting::Forest || !matches!(inputs.start, Start::InitModel(_)),
        Parameter,
        "a forest grows from the intercept, so it takes no init_model; grow all its trees at once"
    );
    ensure!(
        settings.boosting != Boosting::Linear || inputs.start.model().is_none(),
        Parameter,
        "a linear model is fitted all at once, so it takes no init_model and no refit; train a new one"
    );
    ensure!(
        !settings.bagging_by_query || inputs.data.queries.is_some(),
        Parameter,
        "bagging_by_query needs the rows' queries; give them, or drop it"
    );
    if let Some(model) = inputs.start.model() {
        warm_start::check(model, settings, task, inputs.data)?;
    }
    match &inputs.data.binned {
        Some(binned) => check_bins_suffice(binned, settings, inputs, context),
        None => Ok(()),
    }
}

fn check_bins_suffice(
    binned: &Binned,
    settings: &Settings,
    inputs: &Inputs<'_, '_>,
    context: &Context,
) -> Result<()> {
    const NOT_HELD: &str = "which a dataset that was built from batches or loaded does not hold";
    if !matches!(inputs.start, Start::Refit(_)) {
        binned.check_max_bin(settings)?;
    }
    let needing_values = [
        (settings.linear_tree, "linear_tree"),
        (settings.boosting == Boosting::Linear, "a linear model"),
        (settings.position_column.is_some(), "position_column"),
        (!settings.use_missing, "use_missing"),
        (settings.zero_as_missing, "zero_as_missing"),
        (settings.max_bin_by_feature.is_some(), "max_bin_by_feature"),
        (settings.min_data_in_bin > 1, "min_data_in_bin"),
        (settings.forced_bins.is_some(), "forced_bins"),
        (!settings.forced_splits.is_empty(), "forced_splits"),
    ];
    for (is_set, what) in needing_values {
        ensure!(!is_set, Parameter, "{what} needs the values of the columns, {NOT_HELD}");
    }
    ensure!(
        settings.offset_column.is_empty(),
        Parameter,
        "offset_column needs a column's values, {NOT_HELD}"
    );
    ensure!(
        context.collective().size() == 1,
        Data,
        "workers choose their bins together from values, {NOT_HELD}"
    );
    let Some(model) = inputs.start.model() else { return Ok(()) };
    ensure!(
        model.schema.is_covered_by(&binned.binning.schema),
        Data,
        "the model has other columns or categories than the dataset, or other numbers for missing, \
         and matching them needs their values, {NOT_HELD}"
    );
    model.check_bins(&binned.binning.features_of(&inputs.data.table)?)
}
