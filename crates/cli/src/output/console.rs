//! Writes to standard output and standard error. Unlike `println!`, it does not panic on a closed
//! pipe. The text may quote a file or a model, so terminal escape codes in it are made harmless.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use boskage::{Error, Result};
use boskage_read::file::is_unprintable;

/// What messages call standard output.
pub(crate) const STANDARD_OUTPUT: &str = "standard output";

/// Writes a line of results to standard output.
pub(crate) fn print(line: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{}", escape_controls(&line.to_string()))
        .map_err(|cause| Error::io("write", Path::new(STANDARD_OUTPUT), cause))
}

/// Writes a line to standard error. The command carries on if that fails.
pub(crate) fn note(line: impl Display) {
    _ = writeln!(io::stderr(), "{}", escape_controls(&line.to_string()));
}

pub(crate) fn warn(message: &str) {
    note(format_args!("warning: {message}"));
}

/// Whether the output is a pipe whose reader has all that it wants, as `head` does after ten lines.
pub(crate) fn is_broken_pipe(error: &Error) -> bool {
    error.io_error().is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Replaces control characters, except line feeds and tabs, by JSON escapes. So JSON stays valid.
pub(crate) fn escape_controls(text: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| is_unprintable(c) && !matches!(c, '\n' | '\t');
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escape(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// As in "1 row" and "2 rows".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
