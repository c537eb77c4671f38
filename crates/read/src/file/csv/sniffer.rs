//! Guesses the delimiter and the header line from a file's first lines, as Python's `csv.Sniffer`
//! does. It tries each delimiter, and prefers the one that gives most lines the same number of cells.

use boskage_runtime::Result;

use super::fixed_width::{Alignment, Line, is_rule};
use super::record_source::{RecordSource, Splitter};
use super::{Delimiter, Dialect};
use crate::file::{ColumnSelection, fold_name};
use boskage_data::spelling::number::read_number;

/// A tie goes to the earliest. Commas come last, because they also occur in numbers and prose.
const DELIMITERS: [u8; 4] = *b"\t;|,";
/// The maximum number of records in a sample.
pub(super) const SAMPLE_RECORDS: usize = 100;
const SAMPLE_BYTES: usize = 1 << 22;
/// Fixed-width columns need more lines, so that their widest cells are among them.
const FIXED_WIDTH_SAMPLE_LINES: usize = 10_000;

/// Up to `count` lines that are not blank, from the first that may be the header.
fn first_lines(source: &mut RecordSource, dialect: &Dialect, count: usize) -> Result<Vec<Line>> {
    let mut records = source.preview(&Splitter::Lines, dialect.encoding)?;
    records.skip_to(dialect.header_line.unwrap_or(1))?;
    let (mut lines, mut bytes) = (Vec::new(), 0);
    // An error ends the sample. The final read will report it.
    while (lines.len() < count && bytes < SAMPLE_BYTES)
        && let Ok(Some(record)) = records.next()
    {
        bytes += record.bytes();
        if !record.is_blank() && !is_rule(record.raw(0)) {
            lines.push(Line { number: record.line, text: record.raw(0).to_owned() });
        }
    }
    Ok(lines)
}

/// The shapes of the first records that are not blank, under one way of splitting lines.
pub(super) struct Sample {
    pub(super) splitter: Splitter,
    /// Whether it starts below other text.
    pub(super) has_title: bool,
    pub(super) lines: Vec<LineShape>,
    /// The error that ended the sample early, if any. A wrong delimiter may have caused it.
    /// Otherwise the final read will report it.
    pub(super) outcome: Result<()>,
}

pub(super) struct LineShape {
    pub(super) number: u64,
    /// How many cells the line has.
    pub(super) width: usize,
    /// How many cells are not empty. The first counts anyway: row labels often have no name.
    filled: usize,
    /// How many cells there are up to the last that is not empty.
    pub(super) used_width: usize,
    starts_empty: bool,
}

impl Sample {
    /// Samples the file with the user's delimiter, or else with the best guess.
    pub(super) fn sniff(
        source: &mut RecordSource,
        dialect: &Dialect,
        selection: &ColumnSelection<'_>,
    ) -> Result<Self> {
        let start = dialect.header_line.unwrap_or(1);
        match (&source, dialect.delimiter) {
            (RecordSource::Sheet(_), _) => Self::read(source, Splitter::Never, start, dialect),
            (_, Some(Delimiter::Character(byte))) => {
                Self::read(source, Splitter::At(byte), start, dialect)
            }
            (_, Some(Delimiter::Spaces)) => {
                let lines = first_lines(source, dialect, FIXED_WIDTH_SAMPLE_LINES)?;
                let found = Alignment::find(&lines, dialect.may_have_title());
                let (alignment, line) = found.unwrap_or((Alignment::default(), start));
                Self::read_fixed_width(source, alignment, line, &lines, dialect)
            }
            (_, None) => Self::guess(source, dialect, selection),
        }
    }

    /// Samples the file with the splitter that makes it look most like a table.
    fn guess(
        source: &mut RecordSource,
        dialect: &Dialect,
        selection: &ColumnSelection<'_>,
    ) -> Result<Self> {
        let start = dialect.header_line.unwrap_or(1);
        let lines = first_lines(source, dialect, SAMPLE_RECORDS)?;
        let sole_name = selection.sole_feature_name();
        let is_sole_name = |line: &Line| {
            sole_name.is_some_and(|name| {
                fold_name(line.text.trim().trim_matches('"')) == fold_name(name)
            })
        };
        // Under a header that is just the model's one feature, commas and spaces belong to the
        // values, as in `1,5`.
        if let (Some((first, below)), Some(name)) = (lines.split_first(), sole_name)
            && is_sole_name(first)
            && below.first().is_none_or(|second| !second.text.contains(name))
        {
            return Self::read(source, Splitter::Never, start, dialect);
        }

        let samples = DELIMITERS.map(|byte| Self::read(source, Splitter::At(byte), start, dialect));
        let samples = samples.into_iter().collect::<Result<Vec<_>>>()?;
        // `max_by_key` returns the last of equals, hence `rev`.
        let best = samples.into_iter().rev().max_by_key(Self::regularity);
        let best = best.expect("there is always a candidate");

        // Spaces occur in all kinds of files, so they are tried only if no delimiter gives a
        // header. The commas in `1,234.5` give none, because the first line that has them holds
        // numbers.
        let holds_numbers = |header: &LineShape| {
            let line = lines.iter().skip(1).find(|line| line.number == header.number);
            let mut words = line.into_iter().flat_map(|line| line.text.split_whitespace());
            words.any(|word| read_number(word).exist())
        };
        let lacks_header = best.usual_width().0 == 1 || best.header().is_some_and(holds_numbers);
        if lacks_header && !selection.takes_one_column() && !lines.iter().any(is_sole_name) {
            let at_single_spaces = Self::read(source, Splitter::At(b' '), start, dialect)?;
            if at_single_spaces.has_empty_cells_under_full_header() {
                return Ok(at_single_spaces);
            }
            let lines = first_lines(source, dialect, FIXED_WIDTH_SAMPLE_LINES)?;
            if let Some((alignment, line)) = Alignment::find(&lines, dialect.may_have_title()) {
                return Self::read_fixed_width(source, alignment, line, &lines, dialect);
            }
        }
        Ok(best)
    }

    /// Samples a fixed-width table that starts on the line `start`, which is among the file's first
    /// `lines`.
    fn read_fixed_width(
        source: &mut RecordSource,
        alignment: Alignment,
        start: u64,
        lines: &[Line],
        dialect: &Dialect,
    ) -> Result<Self> {
        let has_title = lines.first().is_some_and(|first| first.number < start);
        Ok(Self { has_title, ..Self::read(source, Splitter::AtSpaces(alignment), start, dialect)? })
    }

    /// Samples the file from the line `start` on.
    fn read(
        source: &mut RecordSource,
        splitter: Splitter,
        start: u64,
        dialect: &Dialect,
    ) -> Result<Self> {
        let mut records = source.preview(&splitter, dialect.encoding)?;
        records.skip_to(start)?;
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
                lines.push(LineShape {
                    number: record.line,
                    width: record.width(),
                    filled,
                    used_width: last + 1,
                    starts_empty: record.cell(0).is_empty(),
                });
            }
            Ok(())
        };
        let outcome = read();
        Ok(Self { splitter, has_title: false, lines, outcome })
    }

    /// Whether all lines have as many cells as the first, and only later ones have empty cells. Where
    /// a space is the delimiter, that tells empty cells from padding.
    fn has_empty_cells_under_full_header(&self) -> bool {
        let has_empty_cell = |line: &LineShape| line.filled < line.width || line.starts_empty;
        self.lines.split_first().is_some_and(|(header, rows)| {
            !has_empty_cell(header)
                && rows.iter().all(|row| row.width == header.width)
                && rows.iter().any(has_empty_cell)
        })
    }

    /// The most common number of cells in a line, and how many lines have it.
    fn usual_width(&self) -> (usize, usize) {
        let count = |width| self.lines.iter().filter(|line| line.width == width).count();
        let widths = self.lines.iter().map(|line| (line.width, count(line.width)));
        widths.max_by_key(|&(width, count)| (count, width)).unwrap_or((0, 0))
    }

    /// A score for how much the sample looks like a table: the number of lines with the usual
    /// width, and then that width.
    fn regularity(&self) -> (usize, usize) {
        match self.usual_width() {
            // An error on the first line is more informative than a table of one column.
            (0, _) => (0, usize::MAX),
            (1, _) => (0, 1),
            (width, lines) => (lines, width),
        }
    }

    /// The first line that spans the table and is mostly filled, unlike a title or a note.
    pub(super) fn header(&self) -> Option<&LineShape> {
        let (width, _) = self.usual_width();
        let usual = self.lines.iter().filter(|line| line.width == width);
        let used_width = usual.clone().map(|line| line.used_width).max()?;
        let filled = usual.map(|line| line.filled).max()?;
        self.lines.iter().find(|line| line.width >= used_width && 2 * line.filled > filled)
    }
}
