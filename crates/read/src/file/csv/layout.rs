//! Where the table is in a file: its delimiter, its header and its rows.

use std::io::Read;

use boskage_runtime::{Result, bail, ensure};

use super::records::{Record, Records};
use super::{Decoded, Delimiter, Dialect, Encoding};
use crate::file::{Extent, Input};

/// Commas come last, because they also turn up in numbers and prose.
const DELIMITERS: [Delimiter; 4] =
    [Delimiter(b'\t'), Delimiter(b';'), Delimiter(b'|'), Delimiter(b',')];
/// How many records, and how much text, the layout is judged by.
const SAMPLE_RECORDS: usize = 100;
const SAMPLE_BYTES: usize = 1 << 22;

pub(super) struct Layout {
    encoding: Encoding,
    pub(super) delimiter: Delimiter,
    pub(super) header_line: u64,
    /// Whether text was found above the header, without the user's saying so.
    pub(super) has_title: bool,
    /// Up to the last that is not empty.
    pub(super) names: Vec<String>,
}

impl Layout {
    pub(super) fn find(input: &mut Input, dialect: &Dialect) -> Result<Self> {
        let candidates = dialect.delimiter.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
        let mut samples = Vec::new();
        for &delimiter in candidates {
            let mut records =
                Records::new(Decoded::new(input.preview()?, dialect.encoding), delimiter);
            records.skip_to(dialect.header_line.unwrap_or(1))?;
            samples.push(Sample::take(records, delimiter));
        }
        // Of equals, the last one is chosen.
        let best = samples.into_iter().rev().max_by_key(Sample::regularity);
        let sample = best.expect("there is always a candidate");
        let header = match dialect.header_line {
            Some(_) => sample.lines.first(),
            None => sample.header(),
        };
        let Some(header) = header else {
            sample.ending?;
            bail!(Data, "it is empty");
        };

        let (encoding, delimiter) = (dialect.encoding, sample.delimiter);
        let has_title = header.number > sample.lines[0].number;
        let mut records = Records::new(Decoded::new(input.preview()?, encoding), delimiter);
        records.skip_to(header.number)?;
        let cells = records.next()?.into_iter().flat_map(Record::cells).take(header.reach);
        let names = cells.map(str::to_owned).collect();
        let layout = Self { encoding, delimiter, header_line: header.number, has_title, names };
        layout.check_names(dialect)?;
        Ok(layout)
    }

    fn check_names(&self, dialect: &Dialect) -> Result<()> {
        let line = self.header_line;
        ensure!(
            self.names.iter().all(|name| !name.contains('\0')),
            Data,
            "it is not text, or needs --encoding utf-16le; CSV, Parquet and LibSVM can be read"
        );
        // A few names may be numbers, but not if there is also doubt about the line.
        let is_number = |name: &&String| name.replace(',', ".").parse::<f64>().is_ok();
        let numbers = self.names.iter().filter(is_number).count();
        let is_data = numbers == self.names.len() || (numbers > 0 && self.has_title);
        ensure!(
            !is_data || dialect.header_line.is_some(),
            Data,
            "line {line} would be the header, but it holds numbers; give every column a name in \
             the first line, or pass --header-line with the line that has the names"
        );
        Ok(())
    }

    /// The rows below the header. `bytes` is the file from its start.
    pub(super) fn rows<'r>(&self, bytes: Box<dyn Read + 'r>) -> Result<Rows<'r>> {
        let mut records = Records::new(Decoded::new(bytes, self.encoding), self.delimiter);
        records.skip_to(self.header_line)?;
        records.next()?;
        Ok(Rows { records, width: self.names.len(), gap: Gap::None })
    }

    /// Whether any column without a name has a value, and so is more than a margin.
    pub(super) fn fills_unnamed(&self, input: &mut Input, extent: Extent) -> Result<bool> {
        let mut is_filled = false;
        self.rows(input.preview()?)?.visit(extent, |row| {
            let mut cells = self.names.iter().zip(row.cells());
            is_filled |= cells.any(|(name, cell)| name.is_empty() && !cell.is_empty());
            Ok(())
        })?;
        Ok(is_filled)
    }
}

/// The first records that are not blank, as one delimiter cuts them.
struct Sample {
    delimiter: Delimiter,
    lines: Vec<Outline>,
    /// A failure may be the delimiter's fault. If it is not, reading the rows will meet it again.
    ending: Result<()>,
}

struct Outline {
    number: u64,
    width: usize,
    /// How many cells are not empty. The first counts anyway: row labels often have no name.
    filled: usize,
    /// How many cells there are up to the last that is not empty.
    reach: usize,
}

impl Sample {
    fn take(mut records: Records<'_>, delimiter: Delimiter) -> Self {
        let (mut lines, mut bytes) = (Vec::new(), 0);
        let mut read = || {
            while (lines.len() < SAMPLE_RECORDS && bytes < SAMPLE_BYTES)
                && let Some(record) = records.next()?
            {
                bytes += record.bytes();
                let Some(last) = record.cells().rposition(|cell| !cell.is_empty()) else {
                    continue;
                };
                let filled = 1 + record.cells().skip(1).filter(|cell| !cell.is_empty()).count();
                lines.push(Outline {
                    number: record.line,
                    width: record.width(),
                    filled,
                    reach: last + 1,
                });
            }
            Ok(())
        };
        let ending = read();
        Self { delimiter, lines, ending }
    }

    /// The most common number of cells in a line, and how many lines have it.
    fn usual_width(&self) -> (usize, usize) {
        let count = |width| self.lines.iter().filter(|line| line.width == width).count();
        let widths = self.lines.iter().map(|line| (line.width, count(line.width)));
        widths.max_by_key(|&(width, count)| (count, width)).unwrap_or((0, 0))
    }

    /// How much this looks like a table: first by the lines that agree, then by their width.
    fn regularity(&self) -> (usize, usize) {
        match self.usual_width() {
            // A failure on the first line says more than a table of one column does.
            (0, _) => (0, usize::MAX),
            (1, _) => (0, 1),
            (width, lines) => (lines, width),
        }
    }

    /// The first line that spans the table and is mostly filled, as titles and notes are not.
    fn header(&self) -> Option<&Outline> {
        let (width, _) = self.usual_width();
        let usual = self.lines.iter().filter(|line| line.width == width);
        let reach = usual.clone().map(|line| line.reach).max()?;
        let filled = usual.map(|line| line.filled).max()?;
        self.lines.iter().find(|line| line.width >= reach && 2 * line.filled > filled)
    }
}

/// The records below the header, less the blank ones. Each has a cell for every name.
pub(super) struct Rows<'r> {
    records: Records<'r>,
    width: usize,
    gap: Gap,
}

/// The first row of empty cells. If data follows it, it may be a row in which all is missing.
enum Gap {
    None,
    Open(u64),
    Closed(u64),
    Reported,
}

impl Rows<'_> {
    /// Visits the rows of the next batch, and tells whether the file has ended.
    pub(super) fn visit(
        &mut self,
        extent: Extent,
        mut visit: impl FnMut(Record<'_>) -> Result<()>,
    ) -> Result<bool> {
        let (mut rows, mut bytes, width) = (0, 0, self.width);
        while rows < extent.rows(width) && bytes < extent.bytes() {
            let Some(record) = self.records.next()? else { return Ok(true) };
            match (record.is_blank(), &self.gap) {
                (true, Gap::None) if record.width() >= width => self.gap = Gap::Open(record.line),
                (false, &Gap::Open(line)) => self.gap = Gap::Closed(line),
                _ => {}
            }
            if record.is_blank() {
                continue;
            }
            let is_surplus_empty = (width..record.width()).all(|at| record.cell(at).is_empty());
            ensure!(
                record.width() >= width && is_surplus_empty,
                Data,
                "the header has {width} cells, but line {} has {}; mend or delete the line, or \
                 check --delimiter and --header-line",
                record.line,
                record.width()
            );
            visit(record)?;
            (rows, bytes) = (rows + 1, bytes + record.bytes());
        }
        Ok(false)
    }

    /// The line of the first row of empty cells between others. It is given once.
    pub(super) fn take_first_gap(&mut self) -> Option<u64> {
        let Gap::Closed(line) = self.gap else { return None };
        self.gap = Gap::Reported;
        Some(line)
    }
}
