//! Applies the link to the margins, and declares the graph's outputs.

use boskage_model::{Family, Link, Model};

use super::graph::Graph;
use super::proto::{AttributeProto, DataType};

/// The outputs `prediction` and `margin` are what our own prediction gives as values and as margins.
pub(super) fn add_outputs(graph: &mut Graph, margins: &str, model: &Model) {
    let (predictions, outputs) = (apply_link(graph, margins, model), model.outputs());
    graph.output("prediction", &predictions, model.link.width(outputs));
    let margins = if model.link == Link::Sorted { &predictions } else { margins };
    graph.output("margin", margins, outputs);
}

fn apply_link(graph: &mut Graph, margins: &str, model: &Model) -> String {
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
            let best = graph.apply_with("ArgMax", [margins], [AttributeProto::integer("axis", 1)]);
            graph.look_up(
                &Vec::from_iter((0..outputs).map(|class| model.class_number(class)))[..],
                &best,
            )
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
            graph.cast(&is_positive, DataType::Double)
        }
        Link::Sorted => {
            let all = graph.constant(&[outputs as i64][..]);
            graph.apply_with("TopK", [margins, &all], [AttributeProto::integer("largest", 0)])
        }
        Link::SignedSquare => {
            let magnitude = graph.apply("Abs", [margins]);
            graph.apply("Mul", [margins, &magnitude])
        }
        Link::Mean(family) => {
            let location = graph.select_columns(margins, [0]);
            match family {
                Family::LogNormal => {
                    let log_spread = graph.select_columns(margins, [1]);
                    let (spread, half) = (graph.apply("Exp", [&log_spread]), graph.number(0.5));
                    let variance = graph.apply("Mul", [&spread, &spread]);
                    let excess = graph.apply("Mul", [&variance, &half]);
                    let log_mean = graph.apply("Add", [&location, &excess]);
                    graph.apply("Exp", [&log_mean])
                }
                _ if family.has_label_unit() => location,
                _ => graph.apply("Exp", [&location]),
            }
        }
        Link::Stacked => {
            let [first, rest] =
                [0..1, 1..outputs].map(|columns| graph.select_columns(margins, columns));
            let (gaps, min_gap) = (softplus(graph, &rest), graph.number(Link::MIN_GAP));
            let gaps = graph.apply("Add", [&gaps, &min_gap]);
            let (steps, axis) = (graph.concat_columns(&[first, gaps]), graph.constant(&[1][..]));
            graph.apply("CumSum", [&steps, &axis])
        }
    }
}

/// `max(x, 0) + ln(1 + exp(-|x|))`. Runtimes have no `Softplus` for doubles.
fn softplus(graph: &mut Graph, values: &str) -> String {
    let (zero, one) = (graph.number(0.0), graph.number(1.0));
    let tail = ["Abs", "Neg", "Exp"]
        .into_iter()
        .fold(values.to_owned(), |value, operator| graph.apply(operator, [&value]));
    let tail = graph.apply("Add", [&tail, &one]);
    let (ramp, tail) = (graph.apply("Max", [values, &zero]), graph.apply("Log", [&tail]));
    graph.apply("Add", [&ramp, &tail])
}

/// `-softplus(-x)`. This keeps the digits of a tiny probability, which a runtime's `Sigmoid` may not.
fn log_sigmoid(graph: &mut Graph, values: &str) -> String {
    let negated = graph.apply("Neg", [values]);
    let softplus = softplus(graph, &negated);
    graph.apply("Neg", [&softplus])
}
