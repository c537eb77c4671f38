//! Writes CSV that is safe to open in a spreadsheet and to show on a terminal.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::Path;

use boskage::{ColumnKey, Error, Result};

use super::console::escape_controls;

pub(crate) struct CsvWriter<'w> {
    writer: csv::Writer<&'w mut dyn Write>,
    /// What error messages call the output.
    name: &'w Path,
    /// The header waits for the first cell, so that an unreadable input gives no output at all.
    pending_header: Option<Vec<String>>,
    number_buffer: String,
    is_terminal: bool,
}

impl<'w> CsvWriter<'w> {
    pub(crate) fn new(sink: &'w mut dyn Write, name: &'w Path, header: Vec<String>) -> Self {
        Self {
            writer: csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(sink),
            name,
            pending_header: Some(header),
            number_buffer: String::new(),
            is_terminal: false,
        }
    }

    /// On a terminal, control characters are escaped. A file or a pipe gets the text unchanged,
    /// since a copied cell may be a key that is joined on later.
    pub(crate) fn for_terminal(self, is_terminal: bool) -> Self {
        Self { is_terminal, ..self }
    }

    pub(crate) fn text(&mut self, text: &str) -> Result<()> {
        self.write_header()?;
        let text = if self.is_terminal { escape_controls(text) } else { text.into() };
        self.writer.write_field(&*escape_formula(&text)).map_err(|error| self.to_error(error))
    }

    /// Writes a column's name, or else its position.
    pub(crate) fn column(&mut self, key: &ColumnKey) -> Result<()> {
        match key {
            ColumnKey::Name(name) => self.text(name),
            ColumnKey::Position(position) => self.text(&position.to_string()),
        }
    }

    /// Writes each number with the fewest digits that read back exactly.
    pub(crate) fn numbers(&mut self, numbers: &[f64]) -> Result<()> {
        self.write_header()?;
        numbers.iter().try_for_each(|number| {
            self.number_buffer.clear();
            write!(self.number_buffer, "{number:?}").expect("writing to a string cannot fail");
            self.writer.write_field(&self.number_buffer).map_err(|error| self.to_error(error))
        })
    }

    pub(crate) fn end_line(&mut self) -> Result<()> {
        self.writer.write_record(None::<&str>).map_err(|error| self.to_error(error))
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.write_header()?;
        self.writer.flush().map_err(|cause| Error::io("write", self.name, cause))
    }

    fn write_header(&mut self) -> Result<()> {
        let Some(header) = self.pending_header.take() else { return Ok(()) };
        header.iter().try_for_each(|name| self.text(name))?;
        self.end_line()
    }

    /// The `csv` crate's own conversion to `io::Error` would hide that a pipe was closed.
    fn to_error(&self, error: csv::Error) -> Error {
        let cause = match error.into_kind() {
            csv::ErrorKind::Io(cause) => cause,
            other => io::Error::other(format!("{other:?}")),
        };
        Error::io("write", self.name, cause)
    }
}

/// Guards against CSV injection: puts an apostrophe before text that a spreadsheet would run as a
/// formula. Signed numbers are left alone.
fn escape_formula(text: &str) -> Cow<'_, str> {
    let may_be_formula = text.starts_with(['\t', '\r'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let is_number = || {
        let digits: String = text.chars().filter(|c| !matches!(c, '.' | ',')).collect();
        digits.ends_with(|c: char| c.is_ascii_digit()) && digits.parse::<f64>().is_ok()
    };
    if may_be_formula && !is_number() { format!("'{text}").into() } else { text.into() }
}
