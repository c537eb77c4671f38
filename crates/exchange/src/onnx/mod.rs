//! Exports a model as an ONNX graph, from a table's columns to its predictions.
//!
//! Values and thresholds are doubles throughout, except that `TreeEnsembleRegressor` returns `f32`.

mod derived;
mod graph;
mod inputs;
mod linear_leaves;
mod link;
mod proto;
mod trees;

use boskage_model::{Link, Model};
use boskage_runtime::{Result, ensure};
use prost::Message;

use self::graph::Graph;
use self::inputs::Inputs;
use self::proto::{AttributeProto, StringStringEntryProto};
use crate::{export, output_names};

pub(crate) fn write(model: &Model) -> Result<Vec<u8>> {
    let mut graph = Graph::new(model.schema.names().unwrap_or_default());
    let inputs = Inputs::add(&mut graph, model)?;
    let mut margins = match model.link {
        Link::Step => exact_margins(&mut graph, &inputs, model)?,
        _ => rounded_margins(&mut graph, &inputs, model)?,
    };
    if let Some(offsets) = &inputs.offsets {
        let mut offsets = offsets.clone();
        if model.link.family().is_some() {
            let location_only = graph.constant(&[1.0, 0.0][..]);
            offsets = graph.apply("Mul", [&offsets, &location_only]);
        }
        margins = graph.apply("Add", [&margins, &offsets]);
    }
    link::add_outputs(&mut graph, &margins, model);

    let entry = |value| StringStringEntryProto { key: output_names::KEY.into(), value };
    let message = graph.into_model(Vec::from_iter(output_names::write(model)?.map(entry)));
    ensure!(
        i32::try_from(message.encoded_len()).is_ok(),
        Parameter,
        "it would take more than the 2 GiB that a file can hold; train fewer or smaller trees"
    );
    Ok(message.encode_to_vec())
}

fn rounded_margins(graph: &mut Graph, inputs: &Inputs<'_>, model: &Model) -> Result<String> {
    let empty = [export::empty_tree(0)];
    let trees = if model.trees_in_use().is_empty() { &empty } else { model.trees_in_use() };
    let sums = match trees.iter().any(|tree| tree.linears().next().is_some()) {
        true => linear_leaves::sum_by_output(graph, inputs, trees, model.outputs())?,
        false => trees::sum_by_output(graph, inputs, trees, model.outputs())?,
    };
    let intercepts = graph.constant(&model.intercepts[..]);
    Ok(graph.apply("Add", [&sums, &intercepts]))
}

/// Adds the trees as doubles and in our own order, by a cumulative sum. The hinge objective predicts
/// the sign of the margin, so any other rounding would flip the labels of margins near 0.
fn exact_margins(graph: &mut Graph, inputs: &Inputs<'_>, model: &Model) -> Result<String> {
    let by_output = export::trees_by_output(model, &model.intercepts);
    let values = linear_leaves::output_of_each_tree(graph, inputs, &by_output.concat())?;
    let (outputs, trees) = (by_output.len() as i64, by_output[0].len() as i64);
    let [by_tree_shape, margin_shape, tree_axis, last_tree] =
        [&[-1, outputs, trees][..], &[-1, outputs], &[2], &[trees - 1]]
            .map(|numbers| graph.constant(numbers));
    let values = graph.apply("Reshape", [&values, &by_tree_shape]);
    let running = graph.apply("CumSum", [&values, &tree_axis]);
    let sums = graph.apply_with(
        "Gather",
        [&running[..], &last_tree],
        [AttributeProto::integer("axis", 2)],
    );
    Ok(graph.apply("Reshape", [&sums, &margin_shape]))
}
