//! Tables from the forms in which users keep them: Arrow arrays and, with the feature `files`, CSV,
//! Parquet and LibSVM files.

pub mod arrow;
#[cfg(feature = "files")]
pub mod file;
