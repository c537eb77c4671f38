//! Training on from an earlier model.

use boskage_data::{ColumnKind, UnknownCategory};
use boskage_model::{Link, Model, Value};
use boskage_runtime::{Result, ensure};

use crate::binning::MAX_CATEGORIES;
use crate::dataset::Dataset;
use crate::objective::{ObjectiveSpec, Task};
use crate::params::{Params, Settings};
use crate::split::constraints;

/// Checks that the fit can build on `model`.
pub(crate) fn check(
    model: &Model,
    settings: &Settings,
    task: &Task,
    data: &Dataset<'_>,
) -> Result<()> {
    model.check_trainable()?;
    let earlier = Settings::new(&Params::of_model(model)?)?;
    ensure!(
        model.link != Link::Stacked,
        Parameter,
        "the model stacks each of its expectiles on the one below, which only XGBoost can train; \
         train anew, or import one model for each level"
    );
    let is_unlisted = model.unknown_category == UnknownCategory::Unlisted;
    for (feature, kind) in model.schema.kinds().iter().enumerate() {
        let ColumnKind::Category(levels) = kind else { continue };
        ensure!(
            levels.len() + usize::from(is_unlisted) <= MAX_CATEGORIES,
            Data,
            "the model has {} categories in {}, which are too many to train on",
            levels.len(),
            model.schema.key(feature)
        );
    }
    let [earlier_spec, spec] = [earlier.objective, task.objective].map(ObjectiveSpec::of);
    ensure!(
        (model.link, model.outputs()) == (task.model_link, task.outputs())
            && earlier_spec.task == spec.task
            && earlier_spec.predicts_hazard() == spec.predicts_hazard(),
        Parameter,
        "init_model predicts {} outputs by the objective {}, but this fit would predict {} by {}; \
         give the parameters and the kind of labels that it was trained with",
        model.outputs(),
        earlier.objective,
        task.outputs(),
        task.objective
    );
    ensure!(
        model.classes.is_none() || model.classes == task.classes,
        Parameter,
        "init_model has other classes than the parameter classes lists"
    );
    let (theirs, ours) = (model.trees_per_round, settings.trees_per_round(task.outputs()));
    ensure!(
        theirs == ours,
        Parameter,
        "init_model has {theirs} trees in a round, but this fit would have {ours}; give it the same \
         num_parallel_tree and multi_strategy"
    );
    ensure!(
        settings.base_score.is_none() || settings.base_score == earlier.base_score,
        Parameter,
        "init_model has its own intercept; drop base_score"
    );
    let monotone_constraints = |settings| constraints::monotone_by_feature(settings, &model.schema);
    let obeys_monotone = monotone_constraints(settings)?
        .iter()
        .zip(monotone_constraints(&earlier)?)
        .all(|(&now, then)| now == 0 || now == then);
    let groups = &settings.interaction_constraints;
    ensure!(
        obeys_monotone && (groups.is_empty() || *groups == earlier.interaction_constraints),
        Parameter,
        "init_model was not trained under these monotone or interaction constraints, so no rounds on \
         top of it can make them hold"
    );
    ensure!(
        settings.offset_column == earlier.offset_column
            && model.needs_offset == data.offsets.is_some(),
        Data,
        "these rows must have offsets just as the model's training rows had, or lack them as those did"
    );
    data.check_target_names(&model.target_names)
}

/// The rounds to build on. If early stopping ended the model's fit, those that it rejected are not
/// among them; otherwise all are, so that going on equals never having stopped.
pub(crate) fn rounds_to_keep(model: &Model) -> usize {
    let surplus = (model.rounds() - model.rounds_in_use()) as i128;
    let ran_out = |(name, value): &(String, Value)| {
        name == "early_stopping_rounds"
            && matches!(value, &Value::Integer(patience) if surplus >= patience)
    };
    if model.params.iter().any(ran_out) { model.rounds_in_use() } else { model.rounds() }
}
