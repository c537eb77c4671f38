//! From a model to LightGBM's text.

use boskage_model::{Model, SplitTest, Tree};
use boskage_runtime::{Result, ensure};
use serde_json::Value as Json;

use super::text::{END_OF_PARAMETERS, END_OF_TREES, NAMES, PANDAS, put};
use super::{names, objective, params, tree};
use crate::categories::Coding;
use crate::{export, labels};

pub(crate) fn write(model: &Model) -> Result<Vec<u8>> {
    let ((objective, options), outputs) = (objective::write(model)?, model.outputs());
    export::check_columns(model)?;
    // A split there can take zeros for missing values.
    export::check_missing_numbers(model, |value| value == 0.0)?;
    ensure!(
        !model.needs_offset,
        Parameter,
        "it needs offsets, and LightGBM predicts without any; export to XGBoost or ONNX"
    );
    let codings = Coding::of_each(&model.schema)?;

    let mut out = String::from("tree\nversion=v4\n");
    put(&mut out, "num_class", [outputs]);
    put(&mut out, "num_tree_per_iteration", [outputs]);
    put(&mut out, "label_index", [0]);
    put(&mut out, "max_feature_idx", [codings.len() - 1]);
    if objective != objective::CUSTOM {
        out += &format!("objective={objective}{options}\n");
    }
    out += &format!("feature_names={}\n", names::for_header(&model.schema)?.join(" "));
    out += &format!("feature_infos={}\n\n", feature_infos(model, &codings).join(" "));

    let by_output = export::trees_by_output(model, &model.intercepts);
    let in_turn =
        (0..by_output[0].len()).flat_map(|at| by_output.iter().map(move |trees| &trees[at]));
    for (index, tree) in in_turn.enumerate() {
        put(&mut out, "Tree", [index]);
        tree::write(&mut out, tree, model, &codings)?;
        out += "\n\n";
    }

    out += &format!("{END_OF_TREES}\n\n");
    if let Some(labels) = labels::write(model)? {
        out += &format!("{}:{labels}\n\n", labels::KEY);
    }
    if let Some(originals) = names::originals(&model.schema) {
        out += &format!("{NAMES}:{originals}\n\n");
    }
    let categorical = (0..codings.len()).filter(|&feature| codings[feature].is_some());
    let categorical = Vec::from_iter(categorical.map(|feature| feature.to_string()));
    let form = [
        ("objective", objective.to_owned()),
        ("num_class", outputs.to_string()),
        ("categorical_feature", categorical.join(",")),
    ];
    out += "parameters:\n";
    for (name, value) in form.into_iter().chain(params::write(model)) {
        out += &format!("[{name}: {value}]\n");
    }
    let lists =
        codings.iter().flatten().map(|coding| labels::to_json(&coding.names).map(Json::from));
    let lists = Json::Array(lists.collect::<Result<_>>()?);
    out += &format!("\n{END_OF_PARAMETERS}\n\n{PANDAS}:{lists}\n");
    Ok(out.into_bytes())
}

/// A column's codes, or a range that stands for its values in training: that of its thresholds.
fn feature_infos(model: &Model, codings: &[Option<Coding>]) -> Vec<String> {
    let mut ranges = vec![None; codings.len()];
    for split in model.trees_in_use().iter().flat_map(Tree::splits) {
        if let SplitTest::AtMost(threshold) = split.test {
            let threshold = threshold.clamp(-1e300, 1e300);
            let (least, most) = ranges[split.feature].get_or_insert((threshold, threshold));
            (*least, *most) = (least.min(threshold), most.max(threshold));
        }
    }
    let info = |column: (&Option<Coding>, _)| match column {
        (Some(coding), _) => {
            coding.codes().iter().fold("-1".into(), |all, code| all + &*format!(":{code}"))
        }
        (None, Some((least, most))) => format!("[{least:?}:{most:?}]"),
        (None, None) => String::from("none"),
    };
    codings.iter().zip(ranges).map(info).collect()
}
