//! From XGBoost's document to a model.

use std::collections::BTreeSet;

use boskage_data::{ColumnKind, Conventions, Schema, UnknownCategory};
use boskage_model::{Link, Model, SplitTest, Tree};
use boskage_runtime::{Result, bail, ensure};

use super::attributes::Attributes;
use super::document::{Document, Ensemble, GradientBooster, Learner};
use super::{Encoding, json, names, objective, rate, tree, ubjson};
use crate::assembly::{self, Import, MOST_OUTPUTS};
use crate::categories::{self, Names};

/// A file may declare this many without naming them, as that of a small model of hashed features
/// does. Its schema then takes 96 MiB.
const MOST_FEATURES: usize = 1 << 22;

pub(crate) fn read(bytes: &[u8], encoding: Encoding) -> Result<Model> {
    let Document { mut learner, version } = match encoding {
        Encoding::Json => json::decode(bytes)?,
        Encoding::Ubjson => ubjson::decode(bytes)?,
    };
    let (ensemble, sizes) =
        (ensemble(std::mem::take(&mut learner.gradient_booster))?, &learner.learner_model_param);
    let outputs = sizes.need::<usize>("num_class")?.max(sizes.get("num_target")?.unwrap_or(1));
    ensure!(
        (1..=MOST_OUTPUTS).contains(&outputs),
        ModelFile,
        "it declares {outputs} outputs, and the limit is {MOST_OUTPUTS}"
    );
    let meaning = objective::read(&learner.objective, outputs, version)?;
    // Before XGBoost 1.3.1, the base score of binary:logitraw is a probability.
    let has_probability = meaning.objective == "logistic_raw" && version < [1, 3, 1];
    let link = if has_probability { Link::Sigmoid } else { meaning.link };
    let intercepts = objective::intercepts(&sizes.list("base_score")?, link, outputs, version)?;
    let attributes = Attributes::new(&learner.attributes)?;

    let mut trees = trees(&ensemble, outputs)?;
    let each_output_once = outputs / trees.first().map_or(1, Tree::width);
    let round_size = round_size(&ensemble, &attributes, each_output_once)?;
    let trees_per_round = round_size.unwrap_or(each_output_once);
    let parallel = (trees_per_round / each_output_once).max(1) as f64;
    // The leaves of these are quantiles, and so tell nothing of the rate.
    let has_steps = !matches!(meaning.objective, "absolute_error" | "quantile");
    let rate = rate::estimate(&trees).filter(|_| has_steps).unwrap_or(rate::DEFAULT / parallel);
    trees.iter_mut().for_each(|tree| tree.rate = rate);
    for (tree, &weight) in trees.iter_mut().zip(ensemble.weight_drop.iter().flatten()) {
        tree.scale(weight.into());
    }

    let (schema, unknown_category) = schema(&learner, &ensemble, &attributes, &mut trees)?;
    let params = vec![("learning_rate", rate::rounded(rate * parallel).into())];
    let mut model = Model::from(Import {
        schema,
        unknown_category,
        meaning,
        intercepts,
        trees,
        trees_per_round,
        params,
    });
    model.best_rounds = attributes.best_rounds()?.filter(|_| round_size.is_some());
    attributes.restore(&mut model)?;
    Ok(model)
}

fn ensemble(booster: GradientBooster) -> Result<Ensemble> {
    match (&booster.name[..], booster.model, booster.gbtree.and_then(|inner| inner.model)) {
        ("gbtree", Some(model), _) => {
            Ok(Ensemble { weight_drop: model.weight_drop.or(booster.weight_drop), ..model })
        }
        ("dart", _, Some(model)) => {
            Ok(Ensemble { weight_drop: booster.weight_drop.or(Some(Vec::new())), ..model })
        }
        ("gblinear", ..) => bail!(
            ModelFile,
            "its booster is gblinear, which has no trees; only gbtree and dart can be imported"
        ),
        (name, ..) => bail!(ModelFile, "its booster \"{name:.40}\" is unknown, or lacks its trees"),
    }
}

fn trees(ensemble: &Ensemble, outputs: usize) -> Result<Vec<Tree>> {
    let count: usize = ensemble.gbtree_model_param.need("num_trees")?;
    ensure!(
        [ensemble.trees.len(), ensemble.tree_info.len()] == [count; 2]
            && ensemble.weight_drop.as_ref().is_none_or(|weights| weights.len() == count),
        ModelFile,
        "it declares {count} trees, but its lists have other lengths"
    );
    let read = |(index, (lists, &output)): (usize, (&super::document::Tree, _))| {
        ensure!(lists.id == index, ModelFile, "tree {index} is numbered {}", lists.id);
        tree::read(lists, output, outputs)
            .map_err(|error| error.within(format_args!("tree {index}")))
    };
    ensemble.trees.iter().zip(&ensemble.tree_info).enumerate().map(read).collect()
}

/// How many trees a round has, unless training went on with another number.
fn round_size(
    ensemble: &Ensemble,
    attributes: &Attributes<'_>,
    each_output_once: usize,
) -> Result<Option<usize>> {
    let parallel: usize = match ensemble.gbtree_model_param.get("num_parallel_tree")? {
        Some(parallel) => parallel,
        None if each_output_once == 1 => attributes.parallel_trees()?.unwrap_or(1),
        None => ensemble.tree_info.iter().take_while(|&&output| output == 0).count(),
    };
    let starts = &ensemble.iteration_indptr;
    let size = starts.get(1).copied().unwrap_or(parallel.saturating_mul(each_output_once));
    let is_even = (1..=ensemble.trees.len()).contains(&size)
        && ensemble.trees.len().is_multiple_of(size)
        && starts.windows(2).all(|round| round[1].checked_sub(round[0]) == Some(size));
    Ok(is_even.then_some(size))
}

/// Also gives the `trees` our codes for categories.
fn schema(
    learner: &Learner,
    ensemble: &Ensemble,
    attributes: &Attributes<'_>,
    trees: &mut [Tree],
) -> Result<(Schema, UnknownCategory)> {
    let features: usize = learner.learner_model_param.need("num_feature")?;
    let dictionaries = ensemble.cats.as_ref().map_or(&[][..], |cats| &cats.enc);
    let lengths = [learner.feature_names.len(), learner.feature_types.len(), dictionaries.len()];
    ensure!(
        (1..=MOST_FEATURES.max(lengths[0])).contains(&features),
        ModelFile,
        "it declares {features} columns, but without names it may have from 1 to {MOST_FEATURES}"
    );
    ensure!(
        lengths.iter().all(|length| [0, features].contains(length)),
        ModelFile,
        "it declares {features} columns, but its lists have other lengths"
    );
    let declared = learner.feature_types.iter().enumerate().filter(|(_, kind)| *kind == "c");
    let splits =
        trees.iter().flat_map(Tree::splits).filter(|it| matches!(it.test, SplitTest::OneOf(_)));
    let split_on = BTreeSet::from_iter(splits.map(|split| split.feature));
    let categorical = declared.map(|(feature, _)| feature).chain(split_on.iter().copied());
    let mut named: Names = categorical.map(|feature| (feature, None)).collect();
    for (feature, dictionary) in dictionaries.iter().enumerate() {
        let read = names::read(dictionary);
        let read = read.map_err(|error| error.within(format_args!("column {feature}")))?;
        if let Some(names) = named.get_mut(&feature) {
            *names = Some(read);
        }
    }
    // XGBoost refuses a name that it does not know, and takes any code.
    let unknown = match (attributes.unknown_category(), dictionaries) {
        _ if named.is_empty() => UnknownCategory::Missing,
        (Some(rule), _) => rule,
        (None, []) if split_on.is_empty() => UnknownCategory::Missing,
        (None, []) => UnknownCategory::Unlisted,
        _ => UnknownCategory::Error,
    };
    let mut kinds = categories::recode(trees, features, named)?;
    // A column that has neither names nor splits may hold anything.
    for (feature, kind) in kinds.iter_mut().enumerate() {
        let is_nameless = matches!(kind, ColumnKind::Category(levels) if levels.is_empty());
        if is_nameless && unknown == UnknownCategory::Error && !split_on.contains(&feature) {
            *kind = ColumnKind::Empty;
        }
    }
    let schema = Schema::new(assembly::feature_names(learner.feature_names.clone(), ""), kinds)?;
    let conventions = Conventions { absent_is_missing: true, ..Conventions::default() };
    Ok((schema.with_conventions(conventions)?, unknown))
}
