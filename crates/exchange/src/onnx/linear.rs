//! Trees with linear leaves. The operator for trees finds each row's leaves, and tables with an entry
//! for each node then give their models, one term after another.

use boskage_model::{LinearTerm, Tree};
use boskage_runtime::{Result, ensure};

use super::graph::Graph;
use super::inputs::Inputs;
use super::messages::{Attribute, Tensor};
use super::trees;

/// What `trees` add to each of the `outputs`.
pub(super) fn sums(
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
    let values = by_tree(graph, inputs, trees)?;
    let shares =
        trees.iter().flat_map(|tree| (0..outputs).map(|output| f64::from(output == tree.output)));
    let shape = vec![trees.len() as i64, outputs as i64];
    let shares = graph.constant(Tensor { shape, ..Vec::from_iter(shares)[..].into() });
    Ok(graph.apply("MatMul", [&values, &shares]))
}

/// What each of the `trees` adds, as a double. They have one output each, and may have constant leaves.
pub(super) fn by_tree(graph: &mut Graph, inputs: &Inputs<'_>, trees: &[Tree]) -> Result<String> {
    let leaves = trees::leaves(graph, inputs, trees)?;
    let linears =
        Vec::from_iter(trees.iter().flat_map(|tree| &tree.nodes).map(|it| it.linear.as_deref()));
    let constants = Vec::from_iter(trees.iter().flat_map(|tree| tree.values.iter().copied()));
    let intercepts = linears
        .iter()
        .zip(&constants)
        .map(|(linear, &constant)| linear.map_or(constant, |linear| linear.intercept));
    let mut sum = graph.look_up(&Vec::from_iter(intercepts)[..], &leaves);
    for place in 0..linears.iter().flatten().map(|linear| linear.terms.len()).max().unwrap_or(0) {
        // A leaf with fewer terms reads its last column again, to no effect. A constant leaf may
        // find any column missing, and gives the same if it does.
        let idle = LinearTerm { feature: 0, slope: 0.0, centre: 0.0, lower: 0.0, upper: 0.0 };
        let terms = linears.iter().map(|linear| match linear.map_or(&[][..], |it| &it.terms) {
            terms if place < terms.len() => terms[place],
            terms => LinearTerm { feature: terms.last().map_or(0, |last| last.feature), ..idle },
        });
        let term = term(graph, inputs, &Vec::from_iter(terms), &leaves);
        sum = graph.apply("Add", [&sum, &term]);
    }
    let (constant, lacks_one) =
        (graph.look_up(&constants[..], &leaves), graph.apply("IsNaN", [&sum]));
    Ok(graph.apply("Where", [&lacks_one, &constant, &sum]))
}

/// The value of one of the `terms` for each of the `leaves`. It is NaN where its feature is missing.
fn term(graph: &mut Graph, inputs: &Inputs<'_>, terms: &[LinearTerm], leaves: &str) -> String {
    let slots = Vec::from_iter(terms.iter().map(|term| inputs.slots[term.feature] as i64));
    let slots = graph.look_up(&slots[..], leaves);
    let fields: [fn(&LinearTerm) -> f64; 4] =
        [|it| it.lower, |it| it.upper, |it| it.centre, |it| it.slope];
    let [lower, upper, centre, slope] =
        fields.map(|field| graph.look_up(&Vec::from_iter(terms.iter().map(field))[..], leaves));
    let along_rows = [Attribute::integer("axis", 1)];
    let mut value = graph.apply_with("GatherElements", [&inputs.matrix[..], &slots], along_rows);
    // Runtimes differ in what Min and Max make of NaN.
    for (comparison, end) in [("Less", lower), ("Greater", upper)] {
        let is_beyond = graph.apply(comparison, [&value, &end]);
        value = graph.apply("Where", [&is_beyond, &end, &value]);
    }
    let distance = graph.apply("Sub", [&value, &centre]);
    graph.apply("Mul", [&slope, &distance])
}
