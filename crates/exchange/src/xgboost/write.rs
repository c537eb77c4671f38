//! From a model to XGBoost's document, in the plain forms that every release since 1.7 loads.

use std::collections::BTreeMap;

use boskage_data::UnknownCategory;
use boskage_model::{Model, SplitTest, Tree};
use boskage_runtime::{Result, bail, ensure};

use super::document::{Document, Ensemble, GradientBooster, Learner, Settings};
use super::objective::{self, VERSION};
use super::{Encoding, attributes, names, threshold, tree, ubjson};
use crate::categories::Coding;
use crate::export;

pub(crate) fn write(model: &Model, encoding: Encoding) -> Result<Vec<u8>> {
    check_names(model, encoding)?;
    let document = Document { learner: learner(model)?, version: VERSION };
    let mut bytes = Vec::new();
    let encoded = match encoding {
        Encoding::Json => serde_json::to_writer(&mut bytes, &document),
        Encoding::Ubjson => {
            serde_json::to_value(document).map(|it| ubjson::encode(&it, &mut bytes))
        }
    };
    encoded.expect("every key is text");
    Ok(bytes)
}

/// XGBoost's reader of JSON knows only the escapes `\t`, `\n` and `\r`, and its interface ends any
/// text at a NUL.
fn check_names(model: &Model, encoding: Encoding) -> Result<()> {
    for name in model.schema.names().unwrap_or_default() {
        ensure!(!name.contains('\0'), Data, "the name {name:?} holds a NUL; rename that column");
        ensure!(
            matches!(encoding, Encoding::Ubjson)
                || !name.contains(|c: char| c < ' ' && !"\t\n\r".contains(c)),
            Data,
            "the name {name:?} holds a control character that XGBoost misreads in JSON; save the \
             model as .ubj, or rename that column"
        );
    }
    Ok(())
}

fn learner(model: &Model) -> Result<Learner> {
    let (objective, outputs) = (objective::write(model)?, model.outputs());
    export::check_columns(model)?;
    export::check_missing_numbers(model, |_| false)?;
    check_trees(model)?;
    let codings = Coding::of_each(&model.schema)?;

    // One score serves all outputs, and the first trees add the rest. A `base_margin` takes the
    // place of the score, so with offsets that must stand for nothing.
    let margin = if model.needs_offset { 0.0 } else { model.intercepts[0] };
    let score = tree::narrowed(objective::base_score(margin, model.link).into())?.0;
    let starts = objective::intercepts(&[score], model.link, outputs, VERSION)?;
    let shifts =
        Vec::from_iter(model.intercepts.iter().zip(starts).map(|(ours, start)| ours - start));
    let ensemble = ensemble(model, &export::trees_by_output(model, &shifts), &codings)?;

    let (classes, targets) =
        if objective::has_classes(model.link) { (outputs, 1) } else { (0, outputs) };
    let sizes = [
        ("base_score", format!("{score:E}")),
        ("boost_from_average", 0.to_string()),
        ("num_class", classes.to_string()),
        ("num_feature", codings.len().to_string()),
        ("num_target", targets.to_string()),
    ];
    let has_types = model.schema.names().is_some() || codings.iter().any(Option::is_some);
    let kind = |coding: &Option<_>| if coding.is_some() { "c" } else { "float" }.to_owned();
    Ok(Learner {
        attributes: attributes::write(model)?,
        feature_names: model.schema.names().unwrap_or_default().to_vec(),
        feature_types: codings.iter().filter(|_| has_types).map(kind).collect(),
        gradient_booster: GradientBooster {
            name: "gbtree".into(),
            model: Some(ensemble),
            ..GradientBooster::default()
        },
        learner_model_param: Settings::of(sizes),
        objective,
    })
}

fn ensemble(
    model: &Model,
    by_output: &[Vec<Tree>],
    codings: &[Option<Coding>],
) -> Result<Ensemble> {
    let (each, rounds) = (by_output[0].len(), model.rounds_in_use());
    let parallel = if each.is_multiple_of(rounds) { each / rounds } else { 1 };
    let mut ensemble = Ensemble { iteration_indptr: vec![0], ..Ensemble::default() };
    for first in (0..each).step_by(parallel) {
        for tree in by_output.iter().flat_map(|trees| &trees[first..first + parallel]) {
            ensemble.trees.push(tree::write(tree, ensemble.trees.len(), model, codings)?);
            ensemble.tree_info.push(tree.output);
        }
        ensemble.iteration_indptr.push(ensemble.trees.len());
    }
    let sizes = [("num_parallel_tree", parallel), ("num_trees", ensemble.trees.len())];
    ensemble.gbtree_model_param = Settings::of(sizes);
    // A model that takes any code would refuse most of them, if it had names.
    let takes_any_code = model.unknown_category == UnknownCategory::Unlisted;
    // With any names XGBoost wants those of every categorical column, even if no tree reads it.
    let needs_names =
        |coding: &Coding| !(coding.names.is_empty() || (takes_any_code && coding.is_plain()));
    if codings.iter().flatten().any(needs_names) {
        ensemble.cats = Some(names::write(codings, &model.schema)?);
    }
    Ok(ensemble)
}

fn check_trees(model: &Model) -> Result<()> {
    let trees = model.trees_in_use();
    ensure!(
        trees.iter().all(|tree| tree.linears().next().is_none()),
        Parameter,
        "it has linear leaves, and XGBoost has none; export to ONNX"
    );
    let mut thresholds = BTreeMap::new();
    for split in trees.iter().flat_map(Tree::splits) {
        let SplitTest::AtMost(threshold) = split.test else { continue };
        ensure!(
            split.side(0.0) == split.missing
                || !model.schema.conventions().lacks_zeros(split.feature),
            Parameter,
            "it takes the zeros of {} for missing values, which a file of XGBoost cannot say; \
             export to LightGBM or ONNX",
            model.schema.key(split.feature)
        );
        let condition = threshold::to_condition(threshold);
        // A threshold that came from XGBoost goes back as it was, whatever later rounds put near it.
        if threshold::from_condition(condition) == Some(threshold) {
            continue;
        }
        ensure!(
            threshold == 0.0 || threshold.abs() >= 1e-40,
            Data,
            "{} is split at {threshold:e}, which float32 cannot tell from 0; train on its logarithm \
             or in a larger unit, or export to ONNX",
            model.schema.key(split.feature)
        );
        // Training saw a value between any two thresholds, unless they differ only by a rounding.
        let other: f64 =
            *thresholds.entry((split.feature, condition.to_bits())).or_insert(threshold);
        if (threshold - other).abs() > 1e-14 * threshold.abs() && (threshold - other).is_finite() {
            bail!(
                Data,
                "{} is split at {other:?} and at {threshold:?}, which float32 cannot tell apart; \
                 train with its values nearer to 0, or export to LightGBM or ONNX",
                model.schema.key(split.feature)
            );
        }
    }
    Ok(())
}
