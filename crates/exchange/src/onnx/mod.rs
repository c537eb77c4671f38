//! A model as a graph of ONNX's operators, from a table's columns to its predictions.
//!
//! Values and thresholds are doubles throughout, but for the sums that the operator for trees gives.

mod graph;
mod inputs;
mod linear;
mod link;
mod messages;
mod trees;

use boskage_model::Model;
use boskage_runtime::{Result, ensure};
use prost::Message;

use self::graph::Graph;
use self::inputs::Inputs;
use self::messages::Entry;
use crate::{export, labels};

pub(crate) fn write(model: &Model) -> Result<Vec<u8>> {
    let mut graph = Graph::new(model.schema.names().unwrap_or_default());
    let inputs = Inputs::add(&mut graph, model)?;
    let blank = [export::blank(0)];
    let trees = if model.trees_in_use().is_empty() { &blank } else { model.trees_in_use() };
    let sums = match trees.iter().any(|tree| tree.linears().next().is_some()) {
        true => linear::sums(&mut graph, &inputs, trees, model.outputs())?,
        false => trees::sums(&mut graph, &inputs, trees, model.outputs())?,
    };
    let intercepts = graph.constant(&model.intercepts[..]);
    let mut margins = graph.apply("Add", [&sums, &intercepts]);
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
