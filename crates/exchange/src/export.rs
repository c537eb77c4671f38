//! What the exports to XGBoost and to LightGBM have in common.

use boskage_data::ColumnKind;
use boskage_model::{Link, Model, Node, Split, SplitTest, Tree};
use boskage_runtime::{Error, Result, bail, error};

/// For each output, its trees that are in use, with one value at each node. All outputs get the
/// same number, and at least one. The first also adds the output's share of `shifts`.
pub(crate) fn trees_by_output(model: &Model, shifts: &[f64]) -> Vec<Vec<Tree>> {
    let mut by_output = vec![Vec::new(); model.outputs()];
    for tree in model.trees_in_use() {
        for (place, output) in (tree.output..).take(tree.width()).enumerate() {
            let values = tree.values[place..].iter().step_by(tree.width()).copied().collect();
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
        trees.resize(count, blank(output));
        trees[0].shift(shift);
    }
    by_output
}

/// A tree that adds nothing.
pub(crate) fn blank(output: usize) -> Tree {
    let leaf = Node { cover: 1.0, split: None, linear: None };
    Tree { output, rate: 1.0, nodes: vec![leaf], values: vec![0.0] }
}

/// Refuses the columns that neither library can read as we do.
pub(crate) fn check_columns(model: &Model) -> Result<()> {
    if let Some(&feature) = model.offset_features.first() {
        bail!(
            Data,
            "it reads its offset from {}, which no tree can do; export to ONNX",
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

/// Refuses a model whose missing numbers would go another way than NaN, since a library that does
/// not know them takes them for values. `is_known` tells those that a split there can treat as missing.
pub(crate) fn check_missing_numbers(model: &Model, is_known: impl Fn(f64) -> bool) -> Result<()> {
    let (schema, trees) = (&model.schema, model.trees_in_use());
    for value in schema.conventions().missing_values() {
        let goes_astray = |split: &&Split| {
            let is_said = matches!(split.test, SplitTest::AtMost(_)) && is_known(value);
            !is_said && model.side_of(value, split) != split.missing
        };
        let splits = trees.iter().flat_map(Tree::splits).filter(goes_astray);
        let terms = trees.iter().flat_map(Tree::linears).flat_map(|linear| &linear.terms);
        let mut features = splits.map(|split| split.feature).chain(terms.map(|term| term.feature));
        if let Some(feature) = features.next() {
            bail!(
                Data,
                "it takes {value} in {} for a missing value, which that library's file cannot say; \
                 export to ONNX, or train on a table that has NaN or empty cells in its place",
                schema.key(feature)
            );
        }
    }
    Ok(())
}

/// The refusal of a model whose link a library lacks.
pub(crate) fn foreign_link(model: &Model) -> Error {
    let deed = match model.link {
        Link::SigmoidShare => "divides each class's sigmoid by their sum",
        Link::BestClass => "gives the likeliest class",
        Link::ExpMinusOne => "gives exp(margin) - 1",
        Link::Softplus => "gives ln(1 + exp(margin))",
        Link::Step => "gives 0 or 1",
        Link::Sorted => "puts each row's predictions in order",
        Link::SignedSquare => "squares the margin",
        Link::Stacked => "stacks each expectile on the one below",
        _ => "transforms several targets",
    };
    let objective = model.objective().unwrap_or("custom");
    error!(Parameter, "its objective {objective} {deed}, and none there does; export to ONNX")
}
