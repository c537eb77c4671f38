//! Imports XGBoost's document as a model.

use std::collections::BTreeSet;

use boskage_data::{ColumnKind, Conventions, Schema, UnknownCategory};
use boskage_model::{Link, Model, SplitTest, Tree};
use boskage_runtime::{Result, bail, ensure};

use super::attributes::Attributes;
use super::document::{Document, Ensemble, Float, GradientBooster, Learner};
use super::{Encoding, category_names, json, learning_rate, objective, tree, ubjson};
use crate::categories::{self, CategoricalFeatures};
use crate::import::{self, ImportedModel, MAX_OUTPUTS};

/// The most features that a file may declare without naming them. A small model of hashed features
/// can have millions. At this limit the schema takes 96 MiB.
const MAX_FEATURES: usize = 1 << 22;

pub(crate) fn read(bytes: &[u8], encoding: Encoding) -> Result<Model> {
    let Document { mut learner, version } = match encoding {
        Encoding::Json => json::decode(bytes)?,
        Encoding::Ubjson => ubjson::decode(bytes)?,
    };
    let ensemble = unwrap_ensemble(std::mem::take(&mut learner.gradient_booster))?;
    let sizes = &learner.learner_model_param;
    let outputs = sizes.require::<usize>("num_class")?.max(sizes.get("num_target")?.unwrap_or(1));
    ensure!(
        (1..=MAX_OUTPUTS).contains(&outputs),
        ModelFile,
        "it declares {outputs} outputs, and the limit is {MAX_OUTPUTS}"
    );
    let imported_objective = objective::read(&learner.objective, outputs, version)?;
    // Before XGBoost 1.3.1, the base score of binary:logitraw is a probability.
    let has_probability = imported_objective.name == "logistic_raw" && version < [1, 3, 1];
    let link = if has_probability { Link::Sigmoid } else { imported_objective.link };
    let intercepts = objective::intercepts(&sizes.list("base_score")?, link, outputs, version)?;
    let attributes = Attributes::new(&learner.attributes)?;

    if let Some(weights) = &ensemble.weights {
        let (schema, unknown_category) = read_schema(&learner, &ensemble, &attributes, &mut [])?;
        let trees = read_linear_model(weights, schema.kinds().len(), outputs)?;
        let mut model = Model::from(ImportedModel {
            schema,
            unknown_category,
            objective: imported_objective,
            // XGBoost starts every output of a linear model from the first intercept.
            intercepts: vec![intercepts[0]; outputs],
            trees_per_round: trees.len(),
            trees,
            params: vec![("boosting", "linear".into())],
        });
        attributes.restore(&mut model)?;
        return Ok(model);
    }

    let mut trees = read_trees(&ensemble, outputs)?;
    // A group of trees covers each output once. A round has `num_parallel_tree` groups.
    let trees_per_group = outputs / trees.first().map_or(1, Tree::width);
    let round_size = round_size(&ensemble, &attributes, trees_per_group)?;
    let trees_per_round = round_size.unwrap_or(trees_per_group);
    let parallel = (trees_per_round / trees_per_group).max(1) as f64;
    // The leaves of these objectives are quantiles and not Newton steps, so they reveal no rate.
    let has_newton_steps = !matches!(imported_objective.name, "absolute_error" | "quantile");
    let rate = learning_rate::estimate(&trees)
        .filter(|_| has_newton_steps)
        .unwrap_or(learning_rate::DEFAULT / parallel);
    trees.iter_mut().for_each(|tree| tree.rate = rate);
    for (tree, &weight) in trees.iter_mut().zip(ensemble.weight_drop.iter().flatten()) {
        tree.scale(weight.into());
    }

    let (schema, unknown_category) = read_schema(&learner, &ensemble, &attributes, &mut trees)?;
    let params = vec![("learning_rate", learning_rate::to_two_digits(rate * parallel).into())];
    let mut model = Model::from(ImportedModel {
        schema,
        unknown_category,
        objective: imported_objective,
        intercepts,
        trees,
        trees_per_round,
        params,
    });
    model.best_rounds = attributes.best_rounds()?.filter(|_| round_size.is_some());
    attributes.restore(&mut model)?;
    Ok(model)
}

/// The weights of a `gblinear`; or the trees of a `gbtree` or a `dart`, with any DART weights, wherever a
/// release keeps those.
fn unwrap_ensemble(booster: GradientBooster) -> Result<Ensemble> {
    match (&booster.name[..], booster.model, booster.gbtree.and_then(|inner| inner.model)) {
        ("gbtree", Some(model), _) if model.weights.is_none() => {
            Ok(Ensemble { weight_drop: model.weight_drop.or(booster.weight_drop), ..model })
        }
        ("dart", _, Some(model)) if model.weights.is_none() => {
            Ok(Ensemble { weight_drop: booster.weight_drop.or(Some(Vec::new())), ..model })
        }
        ("gblinear", Some(model), _) if model.weights.is_some() => Ok(model),
        (name, ..) => bail!(ModelFile, "its booster \"{name:.40}\" is unknown, or lacks its trees"),
    }
}

fn read_linear_model(weights: &[Float], features: usize, outputs: usize) -> Result<Vec<Tree>> {
    let count = weights.len();
    ensure!(
        count == (features + 1) * outputs,
        ModelFile,
        "it has {count} weights for {features} columns and {outputs} outputs"
    );
    let of_output =
        |output| weights[output..].iter().step_by(outputs).map(|&weight| weight.into()).collect();
    Ok(Tree::of_linear_model(&Vec::from_iter((0..outputs).map(of_output)), 0..features))
}

fn read_trees(ensemble: &Ensemble, outputs: usize) -> Result<Vec<Tree>> {
    let count: usize = ensemble.gbtree_model_param.require("num_trees")?;
    ensure!(
        [ensemble.trees.len(), ensemble.tree_info.len()] == [count; 2]
            && ensemble.weight_drop.as_ref().is_none_or(|weights| weights.len() == count),
        ModelFile,
        "it declares {count} trees, but its arrays have other lengths"
    );
    let read = |(index, (arrays, &output)): (usize, (&super::document::Tree, _))| {
        ensure!(arrays.id == index, ModelFile, "tree {index} is numbered {}", arrays.id);
        tree::read(arrays, output, outputs)
            .map_err(|error| error.within(format_args!("tree {index}")))
    };
    ensemble.trees.iter().zip(&ensemble.tree_info).enumerate().map(read).collect()
}

/// The number of trees in a round, or `None` if the rounds differ in size.
fn round_size(
    ensemble: &Ensemble,
    attributes: &Attributes<'_>,
    trees_per_group: usize,
) -> Result<Option<usize>> {
    let parallel: usize = match ensemble.gbtree_model_param.get("num_parallel_tree")? {
        Some(parallel) => parallel,
        None if trees_per_group == 1 => attributes.parallel_trees()?.unwrap_or(1),
        None => ensemble.tree_info.iter().take_while(|&&output| output == 0).count(),
    };
    let starts = &ensemble.iteration_indptr;
    let size = starts.get(1).copied().unwrap_or(parallel.saturating_mul(trees_per_group));
    let is_uniform = (1..=ensemble.trees.len()).contains(&size)
        && ensemble.trees.len().is_multiple_of(size)
        && starts.windows(2).all(|round| round[1].checked_sub(round[0]) == Some(size));
    Ok(is_uniform.then_some(size))
}

/// Also converts the category codes in `trees` to ours.
fn read_schema(
    learner: &Learner,
    ensemble: &Ensemble,
    attributes: &Attributes<'_>,
    trees: &mut [Tree],
) -> Result<(Schema, UnknownCategory)> {
    let features: usize = learner.learner_model_param.require("num_feature")?;
    let dictionaries = ensemble.cats.as_ref().map_or(&[][..], |cats| &cats.enc);
    let lengths = [learner.feature_names.len(), learner.feature_types.len(), dictionaries.len()];
    ensure!(
        (1..=MAX_FEATURES.max(lengths[0])).contains(&features),
        ModelFile,
        "it declares {features} columns, but without names it may have from 1 to {MAX_FEATURES}"
    );
    ensure!(
        lengths.iter().all(|length| [0, features].contains(length)),
        ModelFile,
        "it declares {features} columns, but its arrays have other lengths"
    );
    let declared = learner.feature_types.iter().enumerate().filter(|(_, kind)| *kind == "c");
    let splits = trees
        .iter()
        .flat_map(Tree::splits)
        .filter(|split| matches!(split.test, SplitTest::OneOf(_)));
    let split_on = BTreeSet::from_iter(splits.map(|split| split.feature));
    let categorical = declared.map(|(feature, _)| feature).chain(split_on.iter().copied());
    let mut categorical_features: CategoricalFeatures =
        categorical.map(|feature| (feature, None)).collect();
    for (feature, dictionary) in dictionaries.iter().enumerate() {
        let names = category_names::read(dictionary);
        let names = names.map_err(|error| error.within(format_args!("column {feature}")))?;
        if let Some(entry) = categorical_features.get_mut(&feature) {
            *entry = Some(names);
        }
    }
    // A file with names makes XGBoost refuse an unknown category. One without accepts any code.
    let unknown = match (attributes.unknown_category(), dictionaries) {
        _ if categorical_features.is_empty() => UnknownCategory::Missing,
        (Some(rule), _) => rule,
        (None, []) if split_on.is_empty() => UnknownCategory::Missing,
        (None, []) => UnknownCategory::Unlisted,
        _ => UnknownCategory::Error,
    };
    let mut kinds = categories::convert_codes(trees, features, categorical_features)?;
    // A column that has neither names nor splits may hold anything.
    for (feature, kind) in kinds.iter_mut().enumerate() {
        let is_nameless = matches!(kind, ColumnKind::Category(levels) if levels.is_empty());
        if is_nameless && unknown == UnknownCategory::Error && !split_on.contains(&feature) {
            *kind = ColumnKind::Empty;
        }
    }
    let schema = Schema::new(import::feature_names(learner.feature_names.clone(), ""), kinds)?;
    let conventions = Conventions { absent_is_missing: true, ..Conventions::default() };
    Ok((schema.with_conventions(conventions)?, unknown))
}
