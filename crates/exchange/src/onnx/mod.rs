//! A model as a graph of ONNX's operators, from a table's columns to its predictions.
//!
//! Values and thresholds are doubles throughout, but for the sums that the operator for trees gives.

mod graph;
mod inputs;
mod linear;
mod link;
mod messages;
mod trees;

use boskage_model::{Link, Model};
use boskage_runtime::{Result, ensure};
use prost::Message;

use self::graph::Graph;
use self::inputs::Inputs;
use self::messages::{Attribute, Entry};
use crate::{export, labels};

pub(crate) fn write(model: &Model) -> Result<Vec<u8>> {
    let mut graph = Graph::new(model.schema.names().unwrap_or_default());
    let inputs = Inputs::add(&mut graph, model)?;
    let mut margins = match model.link {
        Link::Step => exact_margins(&mut graph, &inputs, model)?,
        _ => rounded_margins(&mut graph, &inputs, model)?,
    };
    if let Some(offsets) = &inputs.offsets {
        margins = graph.apply("Add", [&margins, offsets]);
    }
    link::add_outputs(&mut graph, &margins, model);

    let labels = labels::write(model)?.map(|value| Entry { key: labels::KEY.into(), value });
    let message = graph.into_model(Vec::from_iter(labels));
    ensure!(
        i32::try_from(message.encoded_len()).is_ok(),
        Parameter,
        "it would take more than the 2 GiB that a file can hold; train fewer or smaller trees"
    );
    Ok(message.encode_to_vec())
}

fn rounded_margins(graph: &mut Graph, inputs: &Inputs<'_>, model: &Model) -> Result<String> {
    let blank = [export::blank(0)];
    let trees = if model.trees_in_use().is_empty() { &blank } else { model.trees_in_use() };
    let sums = match trees.iter().any(|tree| tree.linears().next().is_some()) {
        true => linear::sums(graph, inputs, trees, model.outputs())?,
        false => trees::sums(graph, inputs, trees, model.outputs())?,
    };
    let intercepts = graph.constant(&model.intercepts[..]);
    Ok(graph.apply("Add", [&sums, &intercepts]))
}

/// Adds the trees as doubles and in our own order. Where a label is the sign of a margin, any other
/// rounding would flip those near 0.
fn exact_margins(graph: &mut Graph, inputs: &Inputs<'_>, model: &Model) -> Result<String> {
    let by_output = export::trees_by_output(model, &model.intercepts);
    let values = linear::by_tree(graph, inputs, &by_output.concat())?;
    let (outputs, each) = (by_output.len() as i64, by_output[0].len() as i64);
    let [cube, matrix, axis, last] = [&[-1, outputs, each][..], &[-1, outputs], &[2], &[each - 1]]
        .map(|numbers| graph.constant(numbers));
    let values = graph.apply("Reshape", [&values, &cube]);
    let running = graph.apply("CumSum", [&values, &axis]);
    let sums = graph.apply_with("Gather", [&running[..], &last], [Attribute::integer("axis", 2)]);
    Ok(graph.apply("Reshape", [&sums, &matrix]))
}
