//! Checks on an output path, made before the work whose result goes there.

use std::fs;
use std::path::{Path, PathBuf};

use boskage::Result;
use boskage_runtime::{OutputFile, ensure};

/// Fails if `output` cannot be written, or is one of the `inputs`.
///
/// Nothing is kept open, so that an interrupted run leaves no half-made file behind.
pub(crate) fn check<'i>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'i PathBuf>,
) -> Result<()> {
    // To open a pipe and close it again would tell its reader that the output has ended.
    if fs::metadata(output).is_ok_and(|existing| !existing.is_file() && !existing.is_dir()) {
        return Ok(());
    }
    if let Ok(resolved) = fs::canonicalize(output) {
        let is_output = |input| fs::canonicalize(input).is_ok_and(|input| input == resolved);
        ensure!(
            !inputs.into_iter().any(is_output),
            Parameter,
            "{} is also an input; write to another file",
            output.display()
        );
    }
    OutputFile::create(output).map(drop)
}
