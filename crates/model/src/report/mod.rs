//! Reports on a model: feature importances, splits in words, and a JSON dump.

mod condition;
mod importance;
mod json;

pub use self::condition::Condition;
pub use self::importance::Importance;
