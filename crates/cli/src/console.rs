//! Standard output and standard error, written without the panic of `println!` on a closed pipe.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use boskage::{Error, Result};

pub(crate) const STANDARD_OUTPUT: &str = "standard output";

/// Writes a line of results.
pub(crate) fn print(line: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{line}")
        .map_err(|cause| Error::io("write", Path::new(STANDARD_OUTPUT), cause))
}

/// Tells the user something. Work goes on if nobody is listening.
pub(crate) fn note(line: impl Display) {
    _ = writeln!(io::stderr(), "{line}");
}

pub(crate) fn warn(message: &str) {
    note(format_args!("warning: {message}"));
}

/// As in "1 row" and "2 rows".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
