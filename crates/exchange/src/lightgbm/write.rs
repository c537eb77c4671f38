//! Exports a model as LightGBM's text.

use boskage_model::{Model, SplitTest, Tree};
use boskage_runtime::{Result, ensure};
use serde_json::Value as Json;

use super::text::{END_OF_PARAMETERS, END_OF_TREES, NAMES_KEY, PANDAS_KEY, write_field};
use super::{feature_names, objective, params, tree};
use crate::categories::FileCodes;
use crate::{export, output_names};

pub(crate) fn write(model: &Model) -> Result<Vec<u8>> {
    let ((objective, options), outputs) = (objective::write(model)?, model.outputs());
    export::check_columns(model)?;
    // LightGBM's splits can treat zeros as missing.
    export::check_missing_numbers(model, |value| value == 0.0)?;
    ensure!(
        !model.needs_offset,
        Parameter,
        "it needs offsets, and LightGBM predicts without any; export to XGBoost or ONNX"
    );
    let file_codes = FileCodes::for_each_feature(&model.schema)?;

    let mut out = String::from("tree\nversion=v4\n");
    write_field(&mut out, "num_class", [outputs]);
    write_field(&mut out, "num_tree_per_iteration", [outputs]);
    write_field(&mut out, "label_index", [0]);
    write_field(&mut out, "max_feature_idx", [file_codes.len() - 1]);
    if objective != objective::CUSTOM {
        out += &format!("objective={objective}{options}\n");
    }
    out += &format!("feature_names={}\n", feature_names::for_header(&model.schema)?.join(" "));
    out += &format!("feature_infos={}\n\n", feature_infos(model, &file_codes).join(" "));

    let by_output = export::trees_by_output(model, &model.intercepts);
    let round_by_round =
        (0..by_output[0].len()).flat_map(|round| by_output.iter().map(move |trees| &trees[round]));
    for (index, tree) in round_by_round.enumerate() {
        write_field(&mut out, "Tree", [index]);
        tree::write(&mut out, tree, model, &file_codes)?;
        out += "\n\n";
    }

    out += &format!("{END_OF_TREES}\n\n");
    if let Some(names) = output_names::write(model)? {
        out += &format!("{}:{names}\n\n", output_names::KEY);
    }
    if let Some(originals) = feature_names::originals(&model.schema) {
        out += &format!("{NAMES_KEY}:{originals}\n\n");
    }
    let categorical = (0..file_codes.len()).filter(|&feature| file_codes[feature].is_some());
    let categorical = Vec::from_iter(categorical.map(|feature| feature.to_string()));
    let structure = [
        ("objective", objective.to_owned()),
        ("num_class", outputs.to_string()),
        ("categorical_feature", categorical.join(",")),
    ];
    out += "parameters:\n";
    for (name, value) in structure.into_iter().chain(params::write(model)) {
        out += &format!("[{name}: {value}]\n");
    }
    let lists = file_codes
        .iter()
        .flatten()
        .map(|codes| output_names::to_json(&codes.names).map(Json::from));
    let lists = Json::Array(lists.collect::<Result<_>>()?);
    out += &format!("\n{END_OF_PARAMETERS}\n\n{PANDAS_KEY}:{lists}\n");
    Ok(out.into_bytes())
}

/// Each column's codes, or its range. A model does not know the range of its training values, so that
/// of its thresholds stands in.
fn feature_infos(model: &Model, file_codes: &[Option<FileCodes>]) -> Vec<String> {
    let mut ranges = vec![None; file_codes.len()];
    for split in model.trees_in_use().iter().flat_map(Tree::splits) {
        if let SplitTest::AtMost(threshold) = split.test {
            let threshold = threshold.clamp(-1e300, 1e300);
            let (min, max) = ranges[split.feature].get_or_insert((threshold, threshold));
            (*min, *max) = (min.min(threshold), max.max(threshold));
        }
    }
    let info = |column: (&Option<FileCodes>, _)| match column {
        (Some(codes), _) => {
            // -1 is the category of missing values.
            codes.codes().iter().fold("-1".into(), |all, code| all + &*format!(":{code}"))
        }
        (None, Some((min, max))) => format!("[{min:?}:{max:?}]"),
        (None, None) => String::from("none"),
    };
    file_codes.iter().zip(ranges).map(info).collect()
}
