//! Standard output and standard error, written without the panic of `println!` on a closed pipe.
//!
//! What is written may quote a file or a model, so it never passes on a terminal's escape codes.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use boskage::{Error, Result};
use boskage_read::file::is_unprintable;

pub(crate) const STANDARD_OUTPUT: &str = "standard output";

/// Writes a line of results.
pub(crate) fn print(line: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{}", printable(&line.to_string()))
        .map_err(|cause| Error::io("write", Path::new(STANDARD_OUTPUT), cause))
}

/// Tells the user something. Work goes on if nobody is listening.
pub(crate) fn note(line: impl Display) {
    _ = writeln!(io::stderr(), "{}", printable(&line.to_string()));
}

pub(crate) fn warn(message: &str) {
    note(format_args!("warning: {message}"));
}

/// The text with its control characters spelt out, except for line feeds and tabs. They are spelt as
/// in JSON, which therefore stays valid.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let must_be_spelt = |c: char| is_unprintable(c) && !matches!(c, '\n' | '\t');
    if !text.contains(must_be_spelt) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match must_be_spelt(c) {
            true => shown += &format!("\\u{:04x}", u32::from(c)),
            false => shown.push(c),
        }
    }
    shown.into()
}

/// As in "1 row" and "2 rows".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
