//! From margins to the graph's outputs.

use boskage_model::{Link, Model};

use super::graph::Graph;
use super::messages::{Attribute, Element};

/// They are what our own prediction gives as values and as margins.
pub(super) fn add_outputs(graph: &mut Graph, margins: &str, model: &Model) {
    let (predictions, outputs) = (predictions(graph, margins, model), model.outputs());
    graph.output(
        "prediction",
        &predictions,
        if model.link == Link::BestClass { 1 } else { outputs },
    );
    graph.output(
        "margin",
        if model.link == Link::Sorted { &predictions } else { margins },
        outputs,
    );
}

fn predictions(graph: &mut Graph, margins: &str, model: &Model) -> String {
    let outputs = model.outputs();
    match model.link {
        Link::Identity => margins.into(),
        Link::Sigmoid => {
            let logarithms = log_sigmoid(graph, margins);
            graph.apply("Exp", [&logarithms])
        }
        Link::Softmax => graph.apply("Softmax", [margins]),
        Link::SigmoidShare => {
            let logarithms = log_sigmoid(graph, margins);
            graph.apply("Softmax", [&logarithms])
        }
        Link::BestClass => {
            let best = graph.apply_with("ArgMax", [margins], [Attribute::integer("axis", 1)]);
            graph.look_up(&Vec::from_iter((0..outputs).map(|at| model.class_number(at)))[..], &best)
        }
        Link::Exp => graph.apply("Exp", [margins]),
        Link::ExpMinusOne => {
            let (power, one) = (graph.apply("Exp", [margins]), graph.number(1.0));
            graph.apply("Sub", [&power, &one])
        }
        Link::Softplus => softplus(graph, margins),
        Link::Step => {
            let zero = graph.number(0.0);
            let is_positive = graph.apply("Greater", [margins, &zero]);
            graph.cast(&is_positive, Element::Double)
        }
        Link::Sorted => {
            let all = graph.constant(&[outputs as i64][..]);
            graph.apply_with("TopK", [margins, &all], [Attribute::integer("largest", 0)])
        }
        Link::SignedSquare => {
            let size = graph.apply("Abs", [margins]);
            graph.apply("Mul", [margins, &size])
        }
        Link::Stacked => {
            let [first, rest] = [0..1, 1..outputs].map(|columns| graph.columns(margins, columns));
            let (gaps, least) = (softplus(graph, &rest), graph.number(Link::MIN_GAP));
            let gaps = graph.apply("Add", [&gaps, &least]);
            let (steps, axis) = (graph.side_by_side(&[first, gaps]), graph.constant(&[1][..]));
            graph.apply("CumSum", [&steps, &axis])
        }
    }
}

/// Runtimes lack the operator of this name for doubles.
fn softplus(graph: &mut Graph, values: &str) -> String {
    let (zero, one) = (graph.number(0.0), graph.number(1.0));
    let tail = ["Abs", "Neg", "Exp"]
        .into_iter()
        .fold(values.to_owned(), |it, step| graph.apply(step, [&it]));
    let tail = graph.apply("Add", [&tail, &one]);
    let (ramp, tail) = (graph.apply("Max", [values, &zero]), graph.apply("Log", [&tail]));
    graph.apply("Add", [&ramp, &tail])
}

/// It keeps the digits of a small probability, which runtimes' own sigmoid may not.
fn log_sigmoid(graph: &mut Graph, values: &str) -> String {
    let negated = graph.apply("Neg", [values]);
    let surprise = softplus(graph, &negated);
    graph.apply("Neg", [&surprise])
}
