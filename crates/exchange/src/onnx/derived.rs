//! Derived features, from their formulas.

use std::collections::HashMap;

use boskage_model::Model;
use boskage_runtime::Result;

use super::graph::Graph;
use crate::formula::{self, Comparison, Expression, Function, Relation, feature_name};

/// Returns each derived feature in use, with its column of values. `columns` has each input column's place in the `matrix`.
pub(super) fn add(
    graph: &mut Graph,
    model: &Model,
    matrix: &str,
    columns: &[usize],
) -> Result<Vec<(usize, String)>> {
    let (definitions, mut known) = (formula::derived_features(model)?, HashMap::new());
    let derived = model
        .features_in_use()
        .into_iter()
        .filter_map(|feature| Some((feature, model.derived_feature(feature)?)));
    for source in derived.clone().flat_map(|(_, derived)| derived.sources()) {
        known
            .entry(feature_name(source.0))
            .or_insert_with(|| graph.select_columns(matrix, [columns[source.0]]));
    }
    for (name, value) in definitions.list {
        let value = add_expression(graph, &value, &known);
        known.insert(name, value);
    }
    Ok(derived.map(|(feature, _)| (feature, known[&feature_name(feature)].clone())).collect())
}

fn add_expression(
    graph: &mut Graph,
    expression: &Expression,
    known: &HashMap<String, String>,
) -> String {
    let apply = |graph: &mut Graph, operator, operands: Vec<&Expression>| {
        let operands =
            Vec::from_iter(operands.iter().map(|operand| add_expression(graph, operand, known)));
        graph.apply_with(operator, operands.iter().map(String::as_str), [])
    };
    match expression {
        Expression::Number(value) => graph.number(*value),
        Expression::Name(name) => known[name].clone(),
        Expression::Call(function, argument) => {
            let operator = match function {
                Function::Abs => "Abs",
                Function::Exp => "Exp",
                Function::Floor => "Floor",
                Function::Ln => "Log",
                Function::Defined => "Identity",
            };
            apply(graph, operator, vec![argument])
        }
        Expression::Operation(left, symbol, right) => {
            let operator = match symbol {
                '+' => "Add",
                '-' => "Sub",
                '*' => "Mul",
                _ => "Div",
            };
            apply(graph, operator, vec![left, right])
        }
        Expression::Sum(terms) => apply(graph, "Sum", terms.iter().collect()),
        Expression::Max(terms) => apply(graph, "Max", terms.iter().collect()),
        Expression::Cases(cases, otherwise) => {
            let otherwise = add_expression(graph, otherwise, known);
            cases.iter().rev().fold(
                otherwise,
                |later, (Comparison(left, relation, right), value)| {
                    let operator = match relation {
                        Relation::Below => "Less",
                        Relation::AtMost => "LessOrEqual",
                        Relation::Equal => "Equal",
                    };
                    let (holds, value) = (
                        apply(graph, operator, vec![left, right]),
                        add_expression(graph, value, known),
                    );
                    graph.apply("Where", [&holds, &value, &later])
                },
            )
        }
    }
}
