//! Output files, which are replaced whole or not at all.

use std::path::{Path, PathBuf};

use boskage::{Format, bindings};
use boskage_runtime::OutputFile;
use pyo3::prelude::*;

use crate::errors::OrRaise;

/// Fails as saving a file at `path` would, but changes nothing.
#[pyfunction]
pub(crate) fn check_writable(py: Python<'_>, path: PathBuf) -> PyResult<()> {
    py.detach(|| bindings::ensure_writable(&path)).or_raise()
}

#[pyfunction]
pub(crate) fn write_file(py: Python<'_>, path: PathBuf, content: &[u8]) -> PyResult<()> {
    py.detach(|| OutputFile::create(&path)?.finish_with(content)).or_raise()
}

/// The model format that the extension of `path` suggests.
#[pyfunction]
pub(crate) fn format_from_extension(path: PathBuf) -> Option<String> {
    Format::from_extension(path).map(|format| format.to_string())
}

/// An estimate of the cost of reading the file. If it is unreadable, the reader will report that.
pub(crate) fn file_size(path: &Path) -> usize {
    path.metadata().map_or(0, |metadata| metadata.len() as usize)
}
