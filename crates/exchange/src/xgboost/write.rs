//! Exports a model as XGBoost's document, using only what every release since 1.7 can load.

use std::collections::BTreeMap;

use boskage_data::UnknownCategory;
use boskage_model::{Model, SplitTest, Tree};
use boskage_runtime::{Result, bail, ensure};

use super::document::{Document, Ensemble, GradientBooster, Learner, Parameters};
use super::objective::{self, VERSION};
use super::{Encoding, attributes, category_names, threshold, tree, ubjson};
use crate::categories::FileCodes;
use crate::export;

pub(crate) fn write(model: &Model, encoding: Encoding) -> Result<Vec<u8>> {
    check_names(model, encoding)?;
    let document = Document { learner: learner(model)?, version: VERSION };
    let mut bytes = Vec::new();
    let encoded = match encoding {
        Encoding::Json => serde_json::to_writer(&mut bytes, &document),
        Encoding::Ubjson => {
            serde_json::to_value(document).map(|value| ubjson::encode(&value, &mut bytes))
        }
    };
    encoded.expect("every key is a string");
    Ok(bytes)
}

/// XGBoost's JSON parser knows no escapes for control characters other than `\t`, `\n` and `\r`, and
/// its C interface ends a string at a NUL.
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
    let file_codes = FileCodes::for_each_feature(&model.schema)?;

    // All outputs share one `base_score`, and each one's first tree adds the rest of its intercept.
    // XGBoost's `base_margin` replaces the score, so in a model with offsets the score must mean 0.
    let margin = if model.needs_offset { 0.0 } else { model.intercepts[0] };
    let score = tree::to_f32(objective::base_score(margin, model.link).into())?.0;
    let starts = objective::intercepts(&[score], model.link, outputs, VERSION)?;
    let shifts =
        Vec::from_iter(model.intercepts.iter().zip(starts).map(|(ours, start)| ours - start));
    let ensemble = ensemble(model, &export::trees_by_output(model, &shifts), &file_codes)?;

    let (classes, targets) =
        if objective::has_classes(model.link) { (outputs, 1) } else { (0, outputs) };
    let sizes = [
        ("base_score", format!("{score:E}")),
        ("boost_from_average", 0.to_string()),
        ("num_class", classes.to_string()),
        ("num_feature", file_codes.len().to_string()),
        ("num_target", targets.to_string()),
    ];
    let has_types = model.schema.names().is_some() || file_codes.iter().any(Option::is_some);
    let feature_type = |codes: &Option<_>| if codes.is_some() { "c" } else { "float" }.to_owned();
    Ok(Learner {
        attributes: attributes::write(model)?,
        feature_names: model.schema.names().unwrap_or_default().to_vec(),
        feature_types: file_codes.iter().filter(|_| has_types).map(feature_type).collect(),
        gradient_booster: GradientBooster {
            name: "gbtree".into(),
            model: Some(ensemble),
            ..GradientBooster::default()
        },
        learner_model_param: Parameters::of(sizes),
        objective,
    })
}

fn ensemble(
    model: &Model,
    by_output: &[Vec<Tree>],
    file_codes: &[Option<FileCodes>],
) -> Result<Ensemble> {
    let (trees_per_output, rounds) = (by_output[0].len(), model.rounds_in_use());
    let parallel =
        if trees_per_output.is_multiple_of(rounds) { trees_per_output / rounds } else { 1 };
    let mut ensemble = Ensemble { iteration_indptr: vec![0], ..Ensemble::default() };
    for first in (0..trees_per_output).step_by(parallel) {
        for tree in by_output.iter().flat_map(|trees| &trees[first..first + parallel]) {
            ensemble.trees.push(tree::write(tree, ensemble.trees.len(), model, file_codes)?);
            ensemble.tree_info.push(tree.output);
        }
        ensemble.iteration_indptr.push(ensemble.trees.len());
    }
    let sizes = [("num_parallel_tree", parallel), ("num_trees", ensemble.trees.len())];
    ensemble.gbtree_model_param = Parameters::of(sizes);
    // Given names, XGBoost refuses unknown categories. A model that accepts any code is better without.
    let takes_any_code = model.unknown_category == UnknownCategory::Unlisted;
    // If one column needs names, XGBoost wants them for every categorical column, even an unused one.
    let needs_names =
        |codes: &FileCodes| !(codes.names.is_empty() || (takes_any_code && codes.is_identity()));
    if file_codes.iter().flatten().any(needs_names) {
        ensemble.cats = Some(category_names::write(file_codes, &model.schema)?);
    }
    Ok(ensemble)
}

/// Refuses trees that XGBoost cannot represent, such as those whose thresholds `f32` would merge.
fn check_trees(model: &Model) -> Result<()> {
    let trees = model.trees_in_use();
    ensure!(
        trees.iter().all(|tree| tree.linears().next().is_none()),
        Parameter,
        "it has linear leaves, and XGBoost has none; export to ONNX"
    );
    // By feature and condition, the first threshold that became that condition.
    let mut thresholds = BTreeMap::new();
    for split in trees.iter().flat_map(Tree::splits) {
        let SplitTest::AtMost(threshold) = split.test else { continue };
        ensure!(
            split.side(0.0) == split.missing
                || !model.schema.conventions().lacks_zeros(split.feature),
            Parameter,
            "it takes the zeros of {} for missing values, which XGBoost's file cannot express; \
             export to LightGBM or ONNX",
            model.schema.key(split.feature)
        );
        let condition = threshold::to_condition(threshold);
        // An imported threshold converts back exactly, even if later rounds put another beside it.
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
        // Some training value lies between any two thresholds, unless they differ only by rounding.
        // Merging them would send that value another way.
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
