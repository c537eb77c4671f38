//! A graph under construction. A value in it is known by its name.

use std::collections::BTreeSet;

use super::messages::{
    self, Attribute, Axis, Element, Entry, Node, OperatorSet, Port, Shape, Tensor, TensorType, Type,
};

/// The domain of the operators for trees and categories.
const ML: &str = "ai.onnx.ml";

pub(super) struct Graph {
    message: messages::Graph,
    taken: BTreeSet<String>,
}

/// What an input or an output holds for each row.
#[derive(Clone, Copy)]
pub(super) enum Row {
    Single(Element),
    Doubles(usize),
}

impl Row {
    /// A single number for a `width` of 1.
    pub(super) fn of(width: usize) -> Self {
        if width == 1 { Self::Single(Element::Double) } else { Self::Doubles(width) }
    }
}

impl Graph {
    /// Only inputs can have the `reserved` names.
    pub(super) fn new(reserved: &[String]) -> Self {
        let message = messages::Graph { name: "boskage".into(), ..Default::default() };
        Self { message, taken: reserved.iter().cloned().collect() }
    }

    /// A name that nothing has, which is `wanted` or follows that with underscores.
    pub(super) fn fresh(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while !self.taken.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    fn numbered(&mut self, stem: &str) -> String {
        self.fresh(&format!("{stem}_{}", self.taken.len()))
    }

    /// Gives it as a matrix, with one column for a single value.
    pub(super) fn input(&mut self, name: &str, row: Row, description: &str) -> String {
        self.message.inputs.push(Port { description: description.into(), ..port(name, row) });
        match row {
            Row::Single(_) => {
                let axis = self.constant(&[1][..]);
                self.apply("Unsqueeze", [name, &axis])
            }
            Row::Doubles(_) => name.into(),
        }
    }

    pub(super) fn output(&mut self, name: &str, matrix: &str, width: usize) {
        let name = self.fresh(name);
        let (operator, inputs) = match width {
            1 => ("Squeeze", vec![matrix.into(), self.constant(&[1][..])]),
            _ => ("Identity", vec![matrix.into()]),
        };
        self.message.outputs.push(port(&name, Row::of(width)));
        let (operator, outputs) = (operator.into(), vec![name]);
        self.message.nodes.push(Node { operator, inputs, outputs, ..Node::default() });
    }

    pub(super) fn constant(&mut self, tensor: impl Into<Tensor>) -> String {
        let name = self.numbered("constant");
        self.message.constants.push(Tensor { name: name.clone(), ..tensor.into() });
        name
    }

    pub(super) fn number(&mut self, value: f64) -> String {
        self.constant(&[value][..])
    }

    pub(super) fn apply<const N: usize>(&mut self, operator: &str, inputs: [&str; N]) -> String {
        self.apply_with(operator, inputs, [])
    }

    /// Gives the operator's first result.
    pub(super) fn apply_with<'i>(
        &mut self,
        operator: &str,
        inputs: impl IntoIterator<Item = &'i str>,
        attributes: impl Into<Vec<Attribute>>,
    ) -> String {
        let results = if operator == "TopK" { 2 } else { 1 };
        let outputs = Vec::from_iter((0..results).map(|_| self.numbered(operator)));
        let is_ml = matches!(operator, "TreeEnsembleRegressor" | "LabelEncoder");
        self.message.nodes.push(Node {
            operator: operator.into(),
            domain: if is_ml { ML } else { "" }.into(),
            inputs: inputs.into_iter().map(str::to_owned).collect(),
            outputs: outputs.clone(),
            attributes: attributes.into(),
        });
        outputs[0].clone()
    }

    pub(super) fn cast(&mut self, value: &str, element: Element) -> String {
        self.apply_with("Cast", [value], [Attribute::integer("to", element as i64)])
    }

    /// The entries of a constant `table` at these `positions`.
    pub(super) fn look_up(&mut self, table: impl Into<Tensor>, positions: &str) -> String {
        let table = self.constant(table);
        self.apply("Gather", [&table, positions])
    }

    pub(super) fn columns(
        &mut self,
        matrix: &str,
        positions: impl IntoIterator<Item = usize>,
    ) -> String {
        let positions = Vec::from_iter(positions.into_iter().map(|at| at as i64));
        let positions = self.constant(&positions[..]);
        self.apply_with("Gather", [matrix, &positions], [Attribute::integer("axis", 1)])
    }

    pub(super) fn side_by_side(&mut self, matrices: &[String]) -> String {
        match matrices {
            [only] => only.clone(),
            _ => self.apply_with(
                "Concat",
                matrices.iter().map(String::as_str),
                [Attribute::integer("axis", 1)],
            ),
        }
    }

    pub(super) fn into_model(self, metadata: Vec<Entry>) -> messages::Model {
        let set = |(domain, version): (&str, _)| OperatorSet { domain: domain.into(), version };
        messages::Model {
            ir_version: 9,
            producer: "boskage".into(),
            graph: self.message,
            operator_sets: [("", 20), (ML, 4)].map(set).into(),
            metadata,
        }
    }
}

fn port(name: &str, row: Row) -> Port {
    let rows = Axis { length: None, name: Some("rows".into()) };
    let (element, axes) = match row {
        Row::Single(element) => (element, vec![rows]),
        Row::Doubles(width) => {
            (Element::Double, vec![rows, Axis { length: Some(width as i64), name: None }])
        }
    };
    let tensor = TensorType { element: element as i32, shape: Shape { axes } };
    Port { name: name.into(), kind: Type { tensor }, description: String::new() }
}
