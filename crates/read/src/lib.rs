//! Reads tables from Arrow arrays and, with the feature `files`, from CSV, Parquet and LibSVM files
//! and from workbooks.
//!
//! To add a file format:
//!
//! 1. Write a module in `file` that implements `BatchReader`. `ReadPlan` picks the columns and
//!    assembles a batch. A format whose cells are text can instead be a `RecordSource` of the CSV
//!    reader, as workbooks are, and so get its type inference.
//! 2. In `file/mod.rs`, add a variant of `Format`, recognise it by its content in `Format::detect`,
//!    and open it in `into_batch_reader`. Whatever is not recognised is read as CSV.
//! 3. Name it in `docs/input-files.md`, in the help texts in `crates/cli/src/commands`, and in the
//!    error in `file/csv/layout.rs`. Test it in `crates/cli/tests/command/formats.rs`.

pub mod arrow;
mod column_errors;
#[cfg(feature = "files")]
pub mod file;
