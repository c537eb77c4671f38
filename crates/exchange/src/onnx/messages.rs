//! The parts of ONNX's Protocol Buffers messages that we write.

use prost::Message;

#[derive(Clone, Message)]
pub(super) struct Model {
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    #[prost(string, tag = "2")]
    pub producer: String,
    #[prost(message, required, tag = "7")]
    pub graph: Graph,
    #[prost(message, repeated, tag = "8")]
    pub operator_sets: Vec<OperatorSet>,
    #[prost(message, repeated, tag = "14")]
    pub metadata: Vec<Entry>,
}

#[derive(Clone, Message)]
pub(super) struct OperatorSet {
    #[prost(string, required, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Clone, Message)]
pub(super) struct Entry {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Clone, Message)]
pub(super) struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "5")]
    pub constants: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<Port>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<Port>,
}

#[derive(Clone, Message)]
pub(super) struct Node {
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    #[prost(string, tag = "4")]
    pub operator: String,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub domain: String,
}

#[derive(Clone, Message)]
pub(super) struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int64, optional, tag = "3")]
    pub whole: Option<i64>,
    #[prost(message, optional, tag = "5")]
    pub tensor: Option<Tensor>,
    #[prost(int64, repeated, tag = "8")]
    pub integers: Vec<i64>,
    #[prost(string, repeated, tag = "9")]
    pub texts: Vec<String>,
    /// Which of those it has.
    #[prost(int32, tag = "20")]
    pub kind: i32,
}

impl Attribute {
    pub(super) fn integer(name: &str, value: i64) -> Self {
        Self { name: name.into(), whole: Some(value), kind: 2, ..Self::default() }
    }

    pub(super) fn tensor(name: &str, value: impl Into<Tensor>) -> Self {
        Self { name: name.into(), tensor: Some(value.into()), kind: 4, ..Self::default() }
    }

    pub(super) fn integers(name: &str, values: impl IntoIterator<Item = usize>) -> Self {
        let integers = values.into_iter().map(|value| value as i64).collect();
        Self { name: name.into(), integers, kind: 7, ..Self::default() }
    }

    pub(super) fn texts<'t>(name: &str, values: impl IntoIterator<Item = &'t str>) -> Self {
        let texts = values.into_iter().map(str::to_owned).collect();
        Self { name: name.into(), texts, kind: 8, ..Self::default() }
    }
}

/// The types of a tensor's elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Element {
    Int64 = 7,
    Text = 8,
    Double = 11,
}

#[derive(Clone, Message)]
pub(super) struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    pub shape: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub element: i32,
    #[prost(int64, repeated, tag = "7")]
    pub integers: Vec<i64>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(double, repeated, tag = "10")]
    pub doubles: Vec<f64>,
}

impl From<&[f64]> for Tensor {
    fn from(values: &[f64]) -> Self {
        let (shape, element) = (vec![values.len() as i64], Element::Double as i32);
        Self { shape, element, doubles: values.to_vec(), ..Self::default() }
    }
}

impl From<&[i64]> for Tensor {
    fn from(values: &[i64]) -> Self {
        let (shape, element) = (vec![values.len() as i64], Element::Int64 as i32);
        Self { shape, element, integers: values.to_vec(), ..Self::default() }
    }
}

/// An input or an output of the graph.
#[derive(Clone, Message)]
pub(super) struct Port {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    pub kind: Type,
    #[prost(string, tag = "3")]
    pub description: String,
}

#[derive(Clone, Message)]
pub(super) struct Type {
    #[prost(message, required, tag = "1")]
    pub tensor: TensorType,
}

#[derive(Clone, Message)]
pub(super) struct TensorType {
    #[prost(int32, tag = "1")]
    pub element: i32,
    #[prost(message, required, tag = "2")]
    pub shape: Shape,
}

#[derive(Clone, Message)]
pub(super) struct Shape {
    #[prost(message, repeated, tag = "1")]
    pub axes: Vec<Axis>,
}

/// It has a length or a name.
#[derive(Clone, Message)]
pub(super) struct Axis {
    #[prost(int64, optional, tag = "1")]
    pub length: Option<i64>,
    #[prost(string, optional, tag = "2")]
    pub name: Option<String>,
}
