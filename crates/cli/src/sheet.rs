//! CSV that is safe to open in a spreadsheet, and to show on a terminal.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::Path;

use boskage::{Error, Result};

use crate::console::printable;

pub(crate) struct Sheet<'s> {
    csv: csv::Writer<&'s mut dyn Write>,
    name: &'s Path,
    /// It waits for the first cell, so that a file that cannot be read gives no output at all.
    header: Option<Vec<String>>,
    digits: String,
    is_for_terminal: bool,
}

impl<'s> Sheet<'s> {
    pub(crate) fn new(sink: &'s mut dyn Write, name: &'s Path, header: Vec<String>) -> Self {
        let csv = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(sink);
        Self { csv, name, header: Some(header), digits: String::new(), is_for_terminal: false }
    }

    /// On a terminal, control characters are spelt out. A file or a pipe gets the text as it is, since
    /// a copied cell may be a key.
    pub(crate) fn for_terminal(self, is_for_terminal: bool) -> Self {
        Self { is_for_terminal, ..self }
    }

    pub(crate) fn text(&mut self, text: &str) -> Result<()> {
        self.start()?;
        let text = if self.is_for_terminal { printable(text) } else { text.into() };
        self.csv.write_field(&*inert(&text)).map_err(|error| self.failure(error))
    }

    /// Each in the fewest digits that give it back exactly.
    pub(crate) fn numbers(&mut self, numbers: &[f64]) -> Result<()> {
        self.start()?;
        numbers.iter().try_for_each(|number| {
            self.digits.clear();
            write!(self.digits, "{number:?}").expect("a string takes any text");
            self.csv.write_field(&self.digits).map_err(|error| self.failure(error))
        })
    }

    pub(crate) fn end_line(&mut self) -> Result<()> {
        self.csv.write_record(None::<&str>).map_err(|error| self.failure(error))
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.start()?;
        self.csv.flush().map_err(|cause| Error::io("write", self.name, cause))
    }

    fn start(&mut self) -> Result<()> {
        let Some(header) = self.header.take() else { return Ok(()) };
        header.iter().try_for_each(|name| self.text(name))?;
        self.end_line()
    }

    /// The usual conversion would hide that a pipe was closed.
    fn failure(&self, error: csv::Error) -> Error {
        let cause = match error.into_kind() {
            csv::ErrorKind::Io(cause) => cause,
            other => io::Error::other(format!("{other:?}")),
        };
        Error::io("write", self.name, cause)
    }
}

/// Text that a spreadsheet would run as a formula gets an apostrophe before it. Numbers do not.
fn inert(text: &str) -> Cow<'_, str> {
    let may_be_formula = text.starts_with(['\t', '\r'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let is_number = || {
        let digits: String = text.chars().filter(|c| !matches!(c, '.' | ',')).collect();
        digits.ends_with(|c: char| c.is_ascii_digit()) && digits.parse::<f64>().is_ok()
    };
    if may_be_formula && !is_number() { format!("'{text}").into() } else { text.into() }
}
