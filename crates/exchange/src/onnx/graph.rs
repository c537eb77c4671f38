//! A builder for an ONNX graph. Each value in the graph is identified by its name.

use std::collections::BTreeSet;

use super::proto::{
    AttributeProto, DataType, Dimension, GraphProto, ModelProto, NodeProto, OperatorSetIdProto,
    StringStringEntryProto, TensorProto, TensorShapeProto, TensorTypeProto, TypeProto,
    ValueInfoProto,
};

/// The domain of the operators for trees and categories.
const ML_DOMAIN: &str = "ai.onnx.ml";

pub(super) struct Graph {
    proto: GraphProto,
    used_names: BTreeSet<String>,
}

/// What an input or an output of the graph holds for each row.
#[derive(Clone, Copy)]
pub(super) enum RowType {
    Scalar(DataType),
    Doubles(usize),
}

impl RowType {
    /// This many doubles, or a scalar if there is only one.
    pub(super) fn of_width(width: usize) -> Self {
        if width == 1 { Self::Scalar(DataType::Double) } else { Self::Doubles(width) }
    }
}

impl Graph {
    /// The `reserved` names are kept free for inputs.
    pub(super) fn new(reserved: &[String]) -> Self {
        let proto = GraphProto { name: "boskage".into(), ..Default::default() };
        Self { proto, used_names: reserved.iter().cloned().collect() }
    }

    /// Takes the name `wanted`, with as many underscores after it as make it unique.
    pub(super) fn unique_name(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while !self.used_names.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    fn numbered_name(&mut self, stem: &str) -> String {
        self.unique_name(&format!("{stem}_{}", self.used_names.len()))
    }

    /// Declares an input, and returns it as a matrix. A scalar input becomes one column.
    pub(super) fn input(&mut self, name: &str, row: RowType, description: &str) -> String {
        let info = ValueInfoProto { doc_string: description.into(), ..value_info(name, row) };
        self.proto.input.push(info);
        match row {
            RowType::Scalar(_) => {
                let axis = self.constant(&[1][..]);
                self.apply("Unsqueeze", [name, &axis])
            }
            RowType::Doubles(_) => name.into(),
        }
    }

    /// Declares a `matrix` of `width` columns as an output. One column becomes a vector.
    pub(super) fn output(&mut self, name: &str, matrix: &str, width: usize) {
        let name = self.unique_name(name);
        let (op_type, input) = match width {
            1 => ("Squeeze", vec![matrix.into(), self.constant(&[1][..])]),
            _ => ("Identity", vec![matrix.into()]),
        };
        self.proto.output.push(value_info(&name, RowType::of_width(width)));
        let (op_type, output) = (op_type.into(), vec![name]);
        self.proto.node.push(NodeProto { op_type, input, output, ..NodeProto::default() });
    }

    pub(super) fn constant(&mut self, tensor: impl Into<TensorProto>) -> String {
        let name = self.numbered_name("constant");
        self.proto.initializer.push(TensorProto { name: name.clone(), ..tensor.into() });
        name
    }

    pub(super) fn number(&mut self, value: f64) -> String {
        self.constant(&[value][..])
    }

    /// Applies an operator that needs no attributes.
    pub(super) fn apply<const N: usize>(&mut self, operator: &str, inputs: [&str; N]) -> String {
        self.apply_with(operator, inputs, [])
    }

    /// Applies an operator, and returns its first output.
    pub(super) fn apply_with<'i>(
        &mut self,
        operator: &str,
        inputs: impl IntoIterator<Item = &'i str>,
        attributes: impl Into<Vec<AttributeProto>>,
    ) -> String {
        let output_count = if operator == "TopK" { 2 } else { 1 };
        let outputs = Vec::from_iter((0..output_count).map(|_| self.numbered_name(operator)));
        let is_ml = matches!(operator, "TreeEnsembleRegressor" | "LabelEncoder");
        self.proto.node.push(NodeProto {
            op_type: operator.into(),
            domain: if is_ml { ML_DOMAIN } else { "" }.into(),
            input: inputs.into_iter().map(str::to_owned).collect(),
            output: outputs.clone(),
            attribute: attributes.into(),
        });
        outputs[0].clone()
    }

    pub(super) fn cast(&mut self, value: &str, data_type: DataType) -> String {
        self.apply_with("Cast", [value], [AttributeProto::integer("to", data_type as i64)])
    }

    /// `table[indices]`, for a constant `table`.
    pub(super) fn look_up(&mut self, table: impl Into<TensorProto>, indices: &str) -> String {
        let table = self.constant(table);
        self.apply("Gather", [&table, indices])
    }

    /// `matrix[:, columns]`.
    pub(super) fn select_columns(
        &mut self,
        matrix: &str,
        columns: impl IntoIterator<Item = usize>,
    ) -> String {
        let columns = Vec::from_iter(columns.into_iter().map(|column| column as i64));
        let columns = self.constant(&columns[..]);
        self.apply_with("Gather", [matrix, &columns], [AttributeProto::integer("axis", 1)])
    }

    pub(super) fn concat_columns(&mut self, matrices: &[String]) -> String {
        if let [only] = matrices {
            return only.clone();
        }
        let matrices = matrices.iter().map(String::as_str);
        self.apply_with("Concat", matrices, [AttributeProto::integer("axis", 1)])
    }

    pub(super) fn into_model(self, metadata_props: Vec<StringStringEntryProto>) -> ModelProto {
        let opset = |domain: &str, version| OperatorSetIdProto { domain: domain.into(), version };
        ModelProto {
            ir_version: 9,
            producer_name: "boskage".into(),
            graph: self.proto,
            opset_import: vec![opset("", 20), opset(ML_DOMAIN, 4)],
            metadata_props,
        }
    }
}

fn value_info(name: &str, row: RowType) -> ValueInfoProto {
    let rows = Dimension { dim_value: None, dim_param: Some("rows".into()) };
    let (data_type, dim) = match row {
        RowType::Scalar(data_type) => (data_type, vec![rows]),
        RowType::Doubles(width) => {
            let columns = Dimension { dim_value: Some(width as i64), dim_param: None };
            (DataType::Double, vec![rows, columns])
        }
    };
    let tensor_type =
        TensorTypeProto { elem_type: data_type as i32, shape: TensorShapeProto { dim } };
    ValueInfoProto {
        name: name.into(),
        r#type: TypeProto { tensor_type },
        doc_string: String::new(),
    }
}
