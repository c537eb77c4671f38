//! Reads tables from Arrow arrays and, with the feature `files`, from CSV, Parquet and LibSVM files
//! and from workbooks.
//!
//! To add a file format, write a module in `file` that implements `BatchReader`, and recognise it
//! in `Format::detect`.

pub mod arrow;
mod column_errors;
#[cfg(feature = "files")]
pub mod file;
