//! Tables as users hold them, and the numbers that trees read from them.
//!
//! A [`Table`] is a list of [`Column`]s that borrow the user's memory. A [`Schema`] is what a model
//! remembers of its training table. Aligning the two gives [`Features`], in which every cell is one
//! `f64`: a number, a time in seconds or a category's code, or NaN if it is missing. A
//! [`FeatureReader`] then copies blocks of rows out of those.
//!
//! As in R, a *level* is one of the values that a categorical column takes, and its *code* is its
//! position among a model's sorted [`Levels`].

mod alignment;
mod array;
mod bins;
mod categories;
mod category_codes;
mod cell;
mod chunks;
mod column;
mod concat;
mod conventions;
mod csv_notation;
mod device;
mod dtype;
mod feature_reader;
mod features;
mod iso_time;
mod level;
mod matching;
mod missing_rule;
mod names;
mod owned_column;
mod row;
mod schema;
mod sparse;
pub mod spelling;
mod stored_level;
mod table;
mod zone;

pub use array::{Array, Matrix, Owner};
pub use bins::Bins;
pub use boskage_runtime::ColumnKey;
pub use categories::{Categories, CategoriesBuilder};
pub use cell::Cell;
pub use chunks::{Chunk, Tick, Validity};
pub use column::{Column, Declared};
pub use conventions::Conventions;
pub use csv_notation::{CsvNotation, DateOrder, DecimalMark};
pub use device::{DeviceLayout, DeviceMatrix};
pub use dtype::{Dtype, Element, Float};
pub use feature_reader::FeatureReader;
pub use features::{FeatureLocation, Features};
pub use level::{Level, Levels};
pub use owned_column::OwnedColumn;
pub use schema::{ColumnKind, Schema, UnknownCategory};
pub use sparse::{CompressedMatrix, Major};
pub use stored_level::StoredLevel;
pub use table::Table;
pub use zone::{Clock, Zone};
