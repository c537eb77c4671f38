//! XGBoost's model: one document, which is encoded as JSON or as UBJSON.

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

pub(crate) use read::read;
pub(crate) use write::write;

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    Json,
    Ubjson,
}
