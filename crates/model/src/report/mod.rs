//! What a model tells about itself.

mod importance;
mod json;

pub use self::importance::Importance;
