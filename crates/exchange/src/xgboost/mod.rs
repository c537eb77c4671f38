//! XGBoost's model file: one document, encoded as JSON or as UBJSON.

mod attributes;
mod category_names;
mod document;
mod json;
mod learning_rate;
mod objective;
mod read;
mod threshold;
mod tree;
mod ubjson;
mod write;

use boskage_runtime::Result;
use serde_json::Value;

pub(crate) use read::read;
pub(crate) use write::write;

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    Json,
    Ubjson,
}

/// Converts a document from JSON to UBJSON.
pub fn json_to_ubjson(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoded = Vec::new();
    ubjson::encode(&json::decode(bytes)?, &mut encoded);
    Ok(encoded)
}

/// Converts a document from UBJSON to JSON. NaN and the infinities become `null`.
pub fn ubjson_to_json(bytes: &[u8]) -> Result<Vec<u8>> {
    ubjson::decode::<Value>(bytes).map(|document| document.to_string().into_bytes())
}
