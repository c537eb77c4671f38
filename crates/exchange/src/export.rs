//! What the exporters share: one-output trees, and the checks that refuse a model.

use boskage_data::ColumnKind;
use boskage_model::{Link, Model, Node, Split, SplitTest, Tree};
use boskage_runtime::{Error, Result, bail, error};

/// The trees in use, grouped by output. A multi-output tree becomes one tree for each output.
///
/// Empty trees pad all the groups to the same length, which is at least 1. `shifts[output]` is added
/// to the leaves of the output's first tree.
pub(crate) fn trees_by_output(model: &Model, shifts: &[f64]) -> Vec<Vec<Tree>> {
    let mut by_output = vec![Vec::new(); model.outputs()];
    for tree in model.trees_in_use() {
        for (index, output) in (tree.output..).take(tree.width()).enumerate() {
            let values = tree.values[index..].iter().step_by(tree.width()).copied().collect();
            by_output[output].push(Tree {
                output,
                rate: tree.rate,
                nodes: tree.nodes.clone(),
                values,
            });
        }
    }
    let count = by_output.iter().map(Vec::len).fold(1, usize::max);
    for (output, (trees, &shift)) in by_output.iter_mut().zip(shifts).enumerate() {
        trees.resize(count, empty_tree(output));
        trees[0].shift(shift);
    }
    by_output
}

/// A single leaf whose value is 0.
pub(crate) fn empty_tree(output: usize) -> Tree {
    let leaf = Node { cover: 1.0, split: None, linear: None };
    Tree { output, rate: 1.0, nodes: vec![leaf], values: vec![0.0] }
}

/// The name of an input of an export. A column without one is named by its position.
pub(crate) fn column_name(model: &Model, column: usize) -> String {
    let name = model.schema.names().map(|names| &names[column]).filter(|name| !name.is_empty());
    name.cloned().unwrap_or_else(|| format!("column_{column}"))
}

/// Neither XGBoost nor LightGBM has any.
pub(crate) fn check_no_derived_features(model: &Model) -> Result<()> {
    let Some(derived) = model.transform.derived.first() else { return Ok(()) };
    let others_can = crate::formula::derived_features(model).is_ok();
    let other_way = if others_can { ", or export to ONNX, SQL or C" } else { "" };
    bail!(Parameter, "cannot export the model: {}{other_way}", model.cannot_compute(derived))
}

/// Refuses offset columns and times, which neither XGBoost nor LightGBM reads as we do.
pub(crate) fn check_columns(model: &Model) -> Result<()> {
    if let Some(&feature) = model.offset_features.first() {
        bail!(
            Data,
            "it reads its offset from {}, which that library cannot do; export to ONNX",
            model.schema.key(feature)
        );
    }
    for split in model.trees_in_use().iter().flat_map(Tree::splits) {
        if let kind @ (ColumnKind::Instant | ColumnKind::LocalTime | ColumnKind::Duration) =
            &model.schema.kinds()[split.feature]
        {
            bail!(
                Data,
                "{} holds {}, which that library does not read; train on them as numbers, or \
                 export to ONNX",
                model.schema.key(split.feature),
                kind.description()
            );
        }
    }
    Ok(())
}

/// Refuses a model that reads a number such as -999 as missing, if the library would predict
/// otherwise by reading it as a value. `is_supported` tells which numbers its numeric splits can treat
/// as missing.
pub(crate) fn check_missing_numbers(
    model: &Model,
    is_supported: impl Fn(f64) -> bool,
) -> Result<()> {
    let (schema, trees) = (&model.schema, model.trees_in_use());
    for value in schema.conventions().missing_values() {
        let would_differ = |split: &&Split| {
            let is_expressible = matches!(split.test, SplitTest::AtMost(_)) && is_supported(value);
            !is_expressible && model.side_of(value, split) != split.missing
        };
        let splits = trees.iter().flat_map(Tree::splits).filter(would_differ);
        let terms = trees.iter().flat_map(Tree::linears).flat_map(|linear| &linear.terms);
        let mut features = splits.map(|split| split.feature).chain(terms.map(|term| term.feature));
        if let Some(feature) = features.next() {
            bail!(
                Data,
                "it takes {value} in {} for a missing value, which that library's file cannot express; \
                 export to ONNX, or train on a table that has NaN or empty cells in its place",
                schema.key(feature)
            );
        }
    }
    Ok(())
}

/// The error for a model whose link none of the library's objectives has.
pub(crate) fn unsupported_link(model: &Model) -> Error {
    let effect = match model.link {
        Link::SigmoidShare => "divides each class's sigmoid by their sum",
        Link::BestClass => "gives the most probable class",
        Link::ExpMinusOne => "gives exp(margin) - 1",
        Link::Softplus => "gives ln(1 + exp(margin))",
        Link::Step => "gives 0 or 1",
        Link::Sorted => "puts each row's predictions in order",
        Link::SignedSquare => "squares the margin",
        Link::Stacked => "stacks each expectile on the one below",
        Link::Mean(_) => "predicts a location and a spread",
        _ => "transforms several targets",
    };
    let objective = model.objective().unwrap_or("custom");
    error!(
        Parameter,
        "its objective {objective} {effect}, and no objective of that library does; export to ONNX"
    )
}
