//! The messages and fields of `onnx.proto` that we write, under its own names.
//!
//! They are declared here because the crates that publish them are unmaintained (`onnx-pb`, which also
//! needs `protoc`), bring a second protobuf library (`onnx-protobuf`, `onnx-rs`), or are whole runtimes.

use prost::Message;

#[derive(Clone, Message)]
pub(super) struct ModelProto {
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    #[prost(string, tag = "2")]
    pub producer_name: String,
    #[prost(message, required, tag = "7")]
    pub graph: GraphProto,
    #[prost(message, repeated, tag = "8")]
    pub opset_import: Vec<OperatorSetIdProto>,
    #[prost(message, repeated, tag = "14")]
    pub metadata_props: Vec<StringStringEntryProto>,
}

#[derive(Clone, Message)]
pub(super) struct OperatorSetIdProto {
    #[prost(string, required, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Clone, Message)]
pub(super) struct StringStringEntryProto {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Clone, Message)]
pub(super) struct GraphProto {
    #[prost(message, repeated, tag = "1")]
    pub node: Vec<NodeProto>,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "5")]
    pub initializer: Vec<TensorProto>,
    #[prost(message, repeated, tag = "11")]
    pub input: Vec<ValueInfoProto>,
    #[prost(message, repeated, tag = "12")]
    pub output: Vec<ValueInfoProto>,
}

#[derive(Clone, Message)]
pub(super) struct NodeProto {
    #[prost(string, repeated, tag = "1")]
    pub input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub output: Vec<String>,
    #[prost(string, tag = "4")]
    pub op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub attribute: Vec<AttributeProto>,
    #[prost(string, tag = "7")]
    pub domain: String,
}

#[derive(Clone, Message)]
pub(super) struct AttributeProto {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int64, optional, tag = "3")]
    pub i: Option<i64>,
    #[prost(message, optional, tag = "5")]
    pub t: Option<TensorProto>,
    #[prost(int64, repeated, tag = "8")]
    pub ints: Vec<i64>,
    #[prost(string, repeated, tag = "9")]
    pub strings: Vec<String>,
    /// Which of the four is set.
    #[prost(int32, tag = "20")]
    pub r#type: i32,
}

impl AttributeProto {
    const INT: i32 = 2;
    const TENSOR: i32 = 4;
    const INTS: i32 = 7;
    const STRINGS: i32 = 8;

    pub(super) fn integer(name: &str, value: i64) -> Self {
        Self { name: name.into(), i: Some(value), r#type: Self::INT, ..Self::default() }
    }

    pub(super) fn tensor(name: &str, value: impl Into<TensorProto>) -> Self {
        Self { name: name.into(), t: Some(value.into()), r#type: Self::TENSOR, ..Self::default() }
    }

    pub(super) fn integers(name: &str, values: impl IntoIterator<Item = usize>) -> Self {
        let ints = values.into_iter().map(|value| value as i64).collect();
        Self { name: name.into(), ints, r#type: Self::INTS, ..Self::default() }
    }

    pub(super) fn strings<'t>(name: &str, values: impl IntoIterator<Item = &'t str>) -> Self {
        let strings = values.into_iter().map(str::to_owned).collect();
        Self { name: name.into(), strings, r#type: Self::STRINGS, ..Self::default() }
    }
}

/// The types of a tensor's elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DataType {
    Int64 = 7,
    String = 8,
    Double = 11,
}

#[derive(Clone, Message)]
pub(super) struct TensorProto {
    #[prost(int64, repeated, tag = "1")]
    pub dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub data_type: i32,
    #[prost(int64, repeated, tag = "7")]
    pub int64_data: Vec<i64>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(double, repeated, tag = "10")]
    pub double_data: Vec<f64>,
}

impl From<&[f64]> for TensorProto {
    fn from(values: &[f64]) -> Self {
        let (dims, data_type) = (vec![values.len() as i64], DataType::Double as i32);
        Self { dims, data_type, double_data: values.to_vec(), ..Self::default() }
    }
}

impl From<&[i64]> for TensorProto {
    fn from(values: &[i64]) -> Self {
        let (dims, data_type) = (vec![values.len() as i64], DataType::Int64 as i32);
        Self { dims, data_type, int64_data: values.to_vec(), ..Self::default() }
    }
}

/// An input or an output of the graph.
#[derive(Clone, Message)]
pub(super) struct ValueInfoProto {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    pub r#type: TypeProto,
    #[prost(string, tag = "3")]
    pub doc_string: String,
}

#[derive(Clone, Message)]
pub(super) struct TypeProto {
    #[prost(message, required, tag = "1")]
    pub tensor_type: TensorTypeProto,
}

#[derive(Clone, Message)]
pub(super) struct TensorTypeProto {
    #[prost(int32, tag = "1")]
    pub elem_type: i32,
    #[prost(message, required, tag = "2")]
    pub shape: TensorShapeProto,
}

#[derive(Clone, Message)]
pub(super) struct TensorShapeProto {
    #[prost(message, repeated, tag = "1")]
    pub dim: Vec<Dimension>,
}

/// It has either a length or a symbolic name.
#[derive(Clone, Message)]
pub(super) struct Dimension {
    #[prost(int64, optional, tag = "1")]
    pub dim_value: Option<i64>,
    #[prost(string, optional, tag = "2")]
    pub dim_param: Option<String>,
}
