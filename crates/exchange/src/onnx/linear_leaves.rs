//! Trees with linear leaves, which `TreeEnsembleRegressor` does not have.
//!
//! That operator only finds each row's leaves. Their models are then looked up in tables that have an
//! entry for each node: one table for the intercepts, and a set of tables for each term.

use boskage_model::{LinearTerm, Tree};
use boskage_runtime::{Result, ensure};

use super::graph::Graph;
use super::inputs::Inputs;
use super::proto::{AttributeProto, TensorProto};
use super::trees;

/// What `trees` add to each of the `outputs`.
pub(super) fn sum_by_output(
    graph: &mut Graph,
    inputs: &Inputs<'_>,
    trees: &[Tree],
    outputs: usize,
) -> Result<String> {
    ensure!(
        trees.iter().all(|tree| tree.width() == 1),
        Parameter,
        "it has both linear leaves and vector leaves; train it with one kind"
    );
    let values = output_of_each_tree(graph, inputs, trees)?;
    // A matrix with a 1 where a tree adds to an output.
    let membership =
        trees.iter().flat_map(|tree| (0..outputs).map(|output| f64::from(output == tree.output)));
    let dims = vec![trees.len() as i64, outputs as i64];
    let membership = graph.constant(TensorProto { dims, ..Vec::from_iter(membership)[..].into() });
    Ok(graph.apply("MatMul", [&values, &membership]))
}

/// What each of the `trees` adds, in double precision. They have one output each, and may have
/// constant leaves.
pub(super) fn output_of_each_tree(
    graph: &mut Graph,
    inputs: &Inputs<'_>,
    trees: &[Tree],
) -> Result<String> {
    let leaves = trees::leaf_indices(graph, inputs, trees)?;
    let linears = Vec::from_iter(
        trees.iter().flat_map(|tree| &tree.nodes).map(|node| node.linear.as_deref()),
    );
    let constants = Vec::from_iter(trees.iter().flat_map(|tree| tree.values.iter().copied()));
    let intercepts = linears
        .iter()
        .zip(&constants)
        .map(|(linear, &constant)| linear.map_or(constant, |linear| linear.intercept));
    let mut sum = graph.look_up(&Vec::from_iter(intercepts)[..], &leaves);
    let max_terms = linears.iter().flatten().map(|linear| linear.terms.len()).max().unwrap_or(0);
    for index in 0..max_terms {
        // A leaf with fewer terms is padded with a slope of 0 on its last feature, so that padding adds
        // no new way to be missing. A constant leaf gives the same value either way.
        let padding = LinearTerm { feature: 0, slope: 0.0, centre: 0.0, lower: 0.0, upper: 0.0 };
        let terms =
            linears.iter().map(|linear| match linear.map_or(&[][..], |linear| &linear.terms) {
                terms if index < terms.len() => terms[index],
                terms => {
                    LinearTerm { feature: terms.last().map_or(0, |last| last.feature), ..padding }
                }
            });
        let term = evaluate_term(graph, inputs, &Vec::from_iter(terms), &leaves);
        sum = graph.apply("Add", [&sum, &term]);
    }
    // If any feature of its model is missing, a leaf gives its constant.
    let (constant, has_missing) =
        (graph.look_up(&constants[..], &leaves), graph.apply("IsNaN", [&sum]));
    Ok(graph.apply("Where", [&has_missing, &constant, &sum]))
}

/// `slope * (clamp(x, lower, upper) - centre)` for each of the `leaves`, or NaN if `x` is missing.
/// `terms` has an entry for each node.
fn evaluate_term(
    graph: &mut Graph,
    inputs: &Inputs<'_>,
    terms: &[LinearTerm],
    leaves: &str,
) -> String {
    let columns = Vec::from_iter(terms.iter().map(|term| inputs.columns[term.feature] as i64));
    let columns = graph.look_up(&columns[..], leaves);
    let fields: [fn(&LinearTerm) -> f64; 4] =
        [|term| term.lower, |term| term.upper, |term| term.centre, |term| term.slope];
    let [lower, upper, centre, slope] =
        fields.map(|field| graph.look_up(&Vec::from_iter(terms.iter().map(field))[..], leaves));
    let along_rows = [AttributeProto::integer("axis", 1)];
    let mut value = graph.apply_with("GatherElements", [&inputs.matrix[..], &columns], along_rows);
    // This clamps without `Min` and `Max`, because runtimes differ in what those make of NaN.
    for (comparison, end) in [("Less", lower), ("Greater", upper)] {
        let is_beyond = graph.apply(comparison, [&value, &end]);
        value = graph.apply("Where", [&is_beyond, &end, &value]);
    }
    let distance = graph.apply("Sub", [&value, &centre]);
    graph.apply("Mul", [&slope, &distance])
}
