//! The flags that several commands share, and the datasets and parameters that they describe.

mod columns;
mod dialect;
mod labelled_file;
mod labels;
mod missing_labels;
mod parameters;

pub(crate) use columns::{ColumnFlags, column_names};
pub(crate) use dialect::DialectFlags;
pub(crate) use labelled_file::{LabelShape, LabelledFile, locate};
pub(crate) use labels::{LabelFlags, label_kind};
pub(crate) use parameters::ParameterFlags;
