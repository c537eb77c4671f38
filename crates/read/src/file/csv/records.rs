//! Splits text into records and cells with `csv_core`, and tracks the line on which each record
//! starts.

use std::io::BufRead;

use boskage_runtime::{Result, bail, ensure};
use csv_core::{ReadRecordResult, ReaderBuilder};

use super::{Utf8Reader, decoding_error};

pub(in crate::file) const MAX_LINE_BYTES: usize = 16 << 20;
const MAX_COLUMNS: usize = 100_000;

/// One line, or several if a quoted cell has line breaks in it.
#[derive(Clone, Copy)]
pub(in crate::file) struct Record<'r> {
    pub(super) line: u64,
    text: &'r str,
    ends: &'r [usize],
}

impl<'r> Record<'r> {
    /// `text` has all the cells, and `ends` says where each ends.
    pub(in crate::file) fn new(line: u64, text: &'r str, ends: &'r [usize]) -> Self {
        Self { line, text, ends }
    }

    pub(super) fn width(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.text.len()
    }

    /// A cell with any spaces around it.
    pub(super) fn raw(&self, position: usize) -> &'r str {
        let start = position.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start..self.ends[position]]
    }

    pub(super) fn cell(&self, position: usize) -> &'r str {
        trim_cell(self.raw(position))
    }

    pub(super) fn cells(self) -> impl DoubleEndedIterator<Item = &'r str> + ExactSizeIterator {
        (0..self.width()).map(move |position| self.cell(position))
    }

    pub(super) fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }

    /// Whether it is `""`, which is how a table of one column keeps a row whose value is missing.
    /// An empty line makes no record.
    pub(super) fn is_one_empty_cell(&self) -> bool {
        self.ends == [0]
    }
}

/// A cell without the spaces around it. A leading space hides a cell's quotes from the parser, so
/// those are removed here.
pub(super) fn trim_cell(raw: &str) -> &str {
    let cell = raw.trim();
    let quoted = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    quoted.filter(|_| raw.starts_with(' ')).map_or(cell, str::trim)
}

/// A file's records, in order.
pub(in crate::file) trait Records {
    /// Skips whole lines up to `line`, ignoring any quotes in them.
    fn skip_to(&mut self, line: u64) -> Result<()>;

    fn next(&mut self) -> Result<Option<Record<'_>>>;
}

/// The records of text that has one character between its cells.
pub(super) struct Delimited<'r> {
    source: Utf8Reader<'r>,
    parser: csv_core::Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
    /// The line that the next byte is on.
    line: u64,
    /// Whether the last byte was a carriage return, which a line feed only completes.
    is_after_return: bool,
}

/// No UTF-8 text has this byte.
const NO_DELIMITER: u8 = 0xff;

impl<'r> Delimited<'r> {
    /// Without a `delimiter`, each record has one cell.
    pub(super) fn new(source: Utf8Reader<'r>, delimiter: Option<u8>) -> Self {
        Self::with(source, ReaderBuilder::new().delimiter(delimiter.unwrap_or(NO_DELIMITER)))
    }

    /// Each line that is not empty is a record of one cell, with any quotes still in it.
    pub(super) fn lines(source: Utf8Reader<'r>) -> Self {
        Self::with(source, ReaderBuilder::new().delimiter(NO_DELIMITER).quoting(false))
    }

    fn with(source: Utf8Reader<'r>, builder: &ReaderBuilder) -> Self {
        let (text, ends) = (vec![0; 1024], vec![0; MAX_COLUMNS]);
        Self { source, parser: builder.build(), text, ends, line: 1, is_after_return: false }
    }
}

impl Records for Delimited<'_> {
    fn skip_to(&mut self, line: u64) -> Result<()> {
        self.skip_while(|_, current_line| current_line < line).map(drop)
    }

    fn next(&mut self) -> Result<Option<Record<'_>>> {
        if !self.skip_while(|byte, _| matches!(byte, b'\r' | b'\n'))? {
            return Ok(None);
        }
        let (line, parser_line) = (self.line, self.parser.line());
        let (mut length, mut width) = (0, 0);
        loop {
            let current_line = line + (self.parser.line() - parser_line);
            let input =
                self.source.fill_buf().map_err(|cause| decoding_error(cause, current_line))?;
            // At the end of its input, the parser would silently close an open quote. So it gets a
            // line break instead, which ends the record only if no quote is open.
            let is_last = input.is_empty();
            let input = if is_last { b"\n" } else { input };
            let (outcome, read, written, cells_ended) =
                self.parser.read_record(input, &mut self.text[length..], &mut self.ends[width..]);
            self.is_after_return = input[..read].ends_with(b"\r");
            self.source.consume(if is_last { 0 } else { read });
            (length, width) = (length + written, width + cells_ended);
            match outcome {
                ReadRecordResult::Record | ReadRecordResult::End => break,
                ReadRecordResult::OutputFull => self.grow(line)?,
                ReadRecordResult::OutputEndsFull => {
                    bail!(Data, "line {line} has more than the limit of {MAX_COLUMNS} columns")
                }
                ReadRecordResult::InputEmpty => {
                    ensure!(!is_last, Data, "line {line} opens a quote that is never closed");
                }
            }
        }
        self.line += self.parser.line() - parser_line + u64::from(self.is_after_return);
        let text = str::from_utf8(&self.text[..length]).expect("only ASCII was taken out of UTF-8");
        Ok(Some(Record { line, text, ends: &self.ends[..width] }))
    }
}

impl Delimited<'_> {
    fn grow(&mut self, line: u64) -> Result<()> {
        ensure!(
            self.text.len() < MAX_LINE_BYTES,
            Data,
            "line {line} is longer than the limit of {} MiB, or opens a quote that is never closed",
            MAX_LINE_BYTES >> 20
        );
        self.text.resize(self.text.len() * 2, 0);
        Ok(())
    }

    /// Skips bytes while `skips(byte, line)` is true, and returns whether any are left.
    fn skip_while(&mut self, skips: impl Fn(u8, u64) -> bool) -> Result<bool> {
        loop {
            let input = self.source.fill_buf().map_err(|cause| decoding_error(cause, self.line))?;
            let Some(&byte) = input.first() else { return Ok(false) };
            if !skips(byte, self.line) {
                return Ok(true);
            }
            self.line += u64::from(byte == b'\r' || (byte == b'\n' && !self.is_after_return));
            self.is_after_return = byte == b'\r';
            self.source.consume(1);
        }
    }
}
