//! Reports on a model: feature importances, splits in words, and a JSON dump.

mod condition;
mod importance;
mod json;
mod shape_functions;

pub use self::condition::Condition;
pub use self::importance::Importance;
pub use self::shape_functions::{Axis, Bin, ShapeFunction, ShapeFunctions};
