//! Files that are replaced whole or not at all.

use std::path::{Path, PathBuf};

use boskage_runtime::OutputFile;
use pyo3::prelude::*;

use crate::errors::OrRaise;

/// Fails as saving a model there would, and changes nothing.
#[pyfunction]
pub(crate) fn check_writable(py: Python<'_>, path: PathBuf) -> PyResult<()> {
    py.detach(|| OutputFile::create(&path).map(drop)).or_raise()
}

#[pyfunction]
pub(crate) fn write_file(py: Python<'_>, path: PathBuf, content: &[u8]) -> PyResult<()> {
    py.detach(|| OutputFile::create(&path)?.finish_with(content)).or_raise()
}

/// As a measure of the work of reading it. Any fault is left for that to report.
pub(crate) fn file_size(path: &Path) -> usize {
    path.metadata().map_or(0, |file| file.len() as usize)
}
