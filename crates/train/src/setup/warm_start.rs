//! Continued training: adding rounds to an initial model.

use boskage_data::{ColumnKind, UnknownCategory};
use boskage_model::{Link, Model, Value};
use boskage_runtime::{Result, ensure};

use crate::binning::MAX_CATEGORIES;
use crate::dataset::Dataset;
use crate::objective::{ObjectiveSpec, Task};
use crate::params::{Boosting, Params, Settings};
use crate::split::constraints::monotone_by_feature;

/// Checks that a fit with these `settings` can build on `model`.
pub(crate) fn check(
    model: &Model,
    settings: &Settings,
    task: &Task,
    data: &Dataset<'_>,
) -> Result<()> {
    model.check_trainable()?;
    let model_settings = Settings::new(&Params::of_model(model)?)?;
    ensure!(
        model_settings.boosting != Boosting::Linear,
        Parameter,
        "the model is linear, so it has no trees to add to or to refit; train a new one"
    );
    ensure!(
        model.trees.is_empty()
            || !settings.zero_as_missing
            || model_settings.zero_as_missing
            || !model.schema.conventions().zero_is_missing.is_empty(),
        Parameter,
        "init_model tells zeros from missing values; drop zero_as_missing, or train a new model"
    );
    check_imported_model(model)?;
    check_same_task(model, &model_settings, task)?;

    let trees_per_round = settings.trees_per_round(task.outputs());
    ensure!(
        model.trees_per_round == trees_per_round,
        Parameter,
        "init_model has {} trees in a round, but this fit would have {trees_per_round}; give it the \
         same num_parallel_tree and multi_strategy",
        model.trees_per_round
    );
    ensure!(
        settings.base_score.is_none() || settings.base_score == model_settings.base_score,
        Parameter,
        "init_model has its own intercept; drop base_score"
    );
    ensure!(
        !settings.has_additive_start() || settings.additive_start == model_settings.additive_start,
        Parameter,
        "init_model has had its start; drop additive_start"
    );
    check_constraints_hold(model, &model_settings, settings)?;
    ensure!(
        settings.offset_column == model_settings.offset_column
            && model.needs_offset == data.offsets.is_some(),
        Data,
        "these rows and the model's training rows differ in their use of offsets; give offsets or \
         offset_column only if the model was trained with them, and in the same way"
    );
    data.check_target_names(&model.target_names)
}

/// Refuses what a model from another library may have, but this trainer cannot extend.
fn check_imported_model(model: &Model) -> Result<()> {
    ensure!(
        model.link != Link::Stacked,
        Parameter,
        "the model stacks each of its expectiles on the one below, which only XGBoost can train; \
         train a new model, or import one model for each level"
    );
    // Unknown categories then need a bin of their own.
    let extra_bins = usize::from(model.unknown_category == UnknownCategory::Unlisted);
    for (feature, kind) in model.schema.kinds().iter().enumerate() {
        let ColumnKind::Category(categories) = kind else { continue };
        ensure!(
            categories.len() + extra_bins <= MAX_CATEGORIES,
            Data,
            "the model has {} categories in {}, which are too many to train on; the limit is {}",
            categories.len(),
            model.schema.key(feature),
            MAX_CATEGORIES - extra_bins
        );
    }
    Ok(())
}

/// The objective may change, as long as the margins keep their meaning.
fn check_same_task(model: &Model, model_settings: &Settings, task: &Task) -> Result<()> {
    let [model_spec, spec] = [model_settings.objective, task.objective].map(ObjectiveSpec::of);
    ensure!(
        model.link == task.model_link
            && model.outputs() == task.outputs()
            && model_spec.task == spec.task
            && model_spec.predicts_hazard() == spec.predicts_hazard(),
        Parameter,
        "init_model predicts {} outputs by the objective {}, but this fit would predict {} by {}; \
         give the parameters and the kind of labels that it was trained with",
        model.outputs(),
        model_settings.objective,
        task.outputs(),
        task.objective
    );
    ensure!(
        model.classes.is_none() || model.classes == task.classes,
        Parameter,
        "the parameter classes differs from the classes of init_model; drop it"
    );
    Ok(())
}

/// A fit may drop the model's constraints, but cannot add any: the model's own trees may break them.
fn check_constraints_hold(
    model: &Model,
    model_settings: &Settings,
    settings: &Settings,
) -> Result<()> {
    let wanted = monotone_by_feature(settings, &model.schema)?;
    let obeyed = monotone_by_feature(model_settings, &model.schema)?;
    let monotone_holds =
        wanted.into_iter().zip(obeyed).all(|(wanted, obeyed)| wanted == 0 || wanted == obeyed);
    let groups = &settings.interaction_constraints;
    let interactions_hold = groups.is_empty() || *groups == model_settings.interaction_constraints;
    let orders_hold = settings.monotone_constraints.is_none()
        || settings.category_order == model_settings.category_order;
    let limit = settings.max_interaction;
    let limit_holds = limit == 0 || (1..=limit).contains(&model_settings.max_interaction);
    ensure!(
        monotone_holds && orders_hold && interactions_hold && limit_holds,
        Parameter,
        "init_model was not trained under these monotone or interaction constraints, so more rounds \
         cannot make them hold; drop them, or train a new model"
    );
    Ok(())
}

/// How many of the model's rounds a fit builds on.
///
/// If early stopping ended the model's training, those after the best round are dropped. Otherwise all
/// are kept, so that continuing gives the same model as never having stopped.
pub(crate) fn rounds_to_keep(model: &Model) -> usize {
    let rounds_after_best = (model.rounds() - model.rounds_in_use()) as i128;
    match model.param("early_stopping_rounds") {
        Some(&Value::Integer(patience)) if rounds_after_best >= patience => model.rounds_in_use(),
        _ => model.rounds(),
    }
}
