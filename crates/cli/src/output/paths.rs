//! Checks on an output path, made before the work whose result goes there.

use std::fs;
use std::path::{Path, PathBuf};

use boskage::bindings::{ensure_writable, is_stream};
use boskage::{Format, Result};
use boskage_runtime::ensure;

const NOT_CSV_EXTENSIONS: [&str; 9] =
    ["parquet", "arrow", "feather", "xlsx", "json", "jsonl", "tsv", "gz", "zip"];

/// Fails if `output` cannot be written, or is one of the `inputs`.
pub(crate) fn check_output<'i>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'i PathBuf>,
) -> Result<()> {
    if !is_stream(output)
        && let Ok(resolved) = fs::canonicalize(output)
    {
        let is_output = |input| fs::canonicalize(input).is_ok_and(|input| input == resolved);
        ensure!(
            !inputs.into_iter().any(is_output),
            Parameter,
            "{} is also an input; write to another file",
            output.display()
        );
    }
    ensure_writable(output)
}

/// Like [`check_output`], and fails if the extension is that of another library's models.
pub(crate) fn check_model_output<'i>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'i PathBuf>,
) -> Result<()> {
    ensure!(
        Format::from_extension(output).is_none_or(|format| format == Format::Boskage),
        Parameter,
        "{} is named like another library's model; write a .bsk file, and pass that to boskage convert",
        output.display()
    );
    check_output(output, inputs)
}

/// Like [`check_output`], and fails if the extension is that of another format than CSV.
pub(crate) fn check_csv_output<'i>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'i PathBuf>,
) -> Result<()> {
    let extension = output.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    ensure!(
        !NOT_CSV_EXTENSIONS.contains(&extension.as_str()),
        Parameter,
        "the results are CSV, not {extension}; name {} to match",
        output.display()
    );
    check_output(output, inputs)
}
