//! LightGBM's model file: text with a header, a block for each tree, and the training parameters.

mod feature_names;
mod linear_leaves;
mod objective;
mod pandas_categorical;
mod params;
mod read;
mod row_counts;
mod schema;
mod text;
mod tree;
mod write;

pub(crate) use read::read;
pub(crate) use write::write;
