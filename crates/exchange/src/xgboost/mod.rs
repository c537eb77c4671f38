//! XGBoost's model: one document, which is encoded as JSON or as UBJSON.

mod attributes;
mod document;
mod json;
mod names;
mod objective;
mod rate;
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

/// The same document in XGBoost's binary encoding.
pub fn json_to_ubjson(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoded = Vec::new();
    ubjson::encode(&json::decode(bytes)?, &mut encoded);
    Ok(encoded)
}

/// The same document as text, in which a number that is not finite is `null`.
pub fn ubjson_to_json(bytes: &[u8]) -> Result<Vec<u8>> {
    ubjson::decode::<Value>(bytes).map(|document| document.to_string().into_bytes())
}
