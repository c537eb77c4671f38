//! Reports on a model: feature importances and a JSON dump.

mod importance;
mod json;

pub use self::importance::Importance;
