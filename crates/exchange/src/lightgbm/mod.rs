//! LightGBM's model: text with a header, a block for each tree, and the parameters of its training.

mod columns;
mod counts;
mod linear;
mod names;
mod objective;
mod pandas;
mod params;
mod read;
mod text;
mod tree;
mod write;

pub(crate) use read::read;
pub(crate) use write::write;
