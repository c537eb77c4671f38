//! Tables from the forms in which users keep them: Arrow arrays and, with the feature `files`, CSV,
//! Parquet and LibSVM files and workbooks.

pub mod arrow;
mod faults;
#[cfg(feature = "files")]
pub mod file;
