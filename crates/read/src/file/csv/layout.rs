//! Where the table is in a file: its delimiter, its header and its rows.

use boskage_runtime::{Result, bail, ensure};

use super::aligned::{Alignment, Line, is_rule};
use super::number::read_number;
use super::origin::{Cutting, Origin};
use super::records::{Record, Records};
use super::{Delimiter, Dialect, Encoding};
use crate::file::{ColumnSelection, Extent, fold_name};

/// Commas come last, because they also turn up in numbers and prose.
const DELIMITERS: [u8; 4] = *b"\t;|,";
/// How many records, and how much text, the layout is judged by.
const SAMPLE_RECORDS: usize = 100;
const SAMPLE_BYTES: usize = 1 << 22;
/// Columns that are lined up need more lines, so that their widest cells are among them.
const SAMPLE_LINES: usize = 10_000;

pub(super) struct Layout {
    encoding: Encoding,
    pub(super) cutting: Cutting,
    /// The line of the header or, in a file without one, of the first row.
    pub(super) first_line: u64,
    has_header: bool,
    /// Whether text was found above the header, without the user's saying so.
    pub(super) has_title: bool,
    /// Up to the last that is not empty. Without a header, they are the positions from 0.
    pub(super) names: Vec<String>,
}

impl Layout {
    pub(super) fn find(
        origin: &mut Origin,
        dialect: &Dialect,
        selection: &ColumnSelection<'_>,
    ) -> Result<Self> {
        let start = dialect.header_line.unwrap_or(1);
        let sample = match (&origin, dialect.delimiter) {
            (Origin::Sheet(_), _) => Sample::take(origin, Cutting::Never, start, dialect)?,
            (_, Some(Delimiter::Character(byte))) => {
                Sample::take(origin, Cutting::At(byte), start, dialect)?
            }
            (_, Some(Delimiter::Spaces)) => {
                let lines = first_lines(origin, dialect, SAMPLE_LINES)?;
                let found = Alignment::find(&lines, dialect.may_have_title());
                let (alignment, line) = found.unwrap_or((Alignment::default(), start));
                Sample::aligned(origin, alignment, line, &lines, dialect)?
            }
            (_, None) => Sample::best(origin, dialect, selection)?,
        };
        let first =
            match dialect.may_have_title() && !matches!(sample.cutting, Cutting::AtSpaces(_)) {
                true => sample.header(),
                false => sample.lines.first(),
            };
        let Some(first) = first else {
            sample.ending?;
            bail!(Data, "it is empty");
        };

        let (encoding, cutting) = (dialect.encoding, sample.cutting.clone());
        let has_title = sample.has_title || first.number > sample.lines[0].number;
        let mut records = origin.preview(&cutting, encoding)?;
        records.skip_to(first.number)?;
        let cells = records.next()?.into_iter().flat_map(Record::cells).take(first.reach);
        let mut names = Vec::from_iter(cells.map(str::to_owned));
        ensure!(
            names.iter().all(|name| !name.contains('\0')),
            Data,
            "it is not text, or needs --encoding utf-16le; CSV, Parquet, LibSVM and workbooks can \
             be read"
        );
        if dialect.has_no_header {
            names = (0..first.width).map(|position| position.to_string()).collect();
        }
        let (first_line, has_header) = (first.number, !dialect.has_no_header);
        Ok(Self { encoding, cutting, first_line, has_header, has_title, names })
    }

    /// The rows of data, which are left to be read again.
    pub(super) fn preview<'r>(&self, origin: &'r mut Origin) -> Result<Rows<'r>> {
        self.rows(origin.preview(&self.cutting, self.encoding)?)
    }

    /// The same for the last time.
    pub(super) fn read(&self, origin: Origin) -> Result<Rows<'static>> {
        self.rows(origin.into_records(&self.cutting, self.encoding)?)
    }

    fn rows<'r>(&self, mut records: Box<dyn Records + 'r>) -> Result<Rows<'r>> {
        records.skip_to(self.first_line)?;
        if self.has_header {
            records.next()?;
        }
        Ok(Rows { records, width: self.names.len(), gap: Gap::None })
    }

    /// The cells of the first rows. A malformed row ends them, and is named when it is read for good.
    pub(super) fn first_rows(&self, origin: &mut Origin) -> Result<Vec<Vec<String>>> {
        let mut rows = Vec::new();
        _ = self.preview(origin)?.visit(Extent::Rows(SAMPLE_RECORDS), |row| {
            rows.push(row.cells().map(str::to_owned).collect());
            Ok(())
        });
        Ok(rows)
    }

    /// Whether any column without a name has a value, and so is more than a margin.
    pub(super) fn fills_unnamed(&self, origin: &mut Origin, extent: Extent) -> Result<bool> {
        let mut is_filled = false;
        self.preview(origin)?.visit(extent, |row| {
            let mut cells = self.names.iter().zip(row.cells());
            is_filled |= cells.any(|(name, cell)| name.is_empty() && !cell.is_empty());
            Ok(())
        })?;
        Ok(is_filled)
    }
}

/// Up to `count` lines that have text in them, from where the header may be.
fn first_lines(origin: &mut Origin, dialect: &Dialect, count: usize) -> Result<Vec<Line>> {
    let mut records = origin.preview(&Cutting::Lines, dialect.encoding)?;
    records.skip_to(dialect.header_line.unwrap_or(1))?;
    let (mut lines, mut bytes) = (Vec::new(), 0);
    // Reading the rows will meet any failure again.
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

/// The first records that are not blank, as they are cut in one way.
struct Sample {
    cutting: Cutting,
    /// Whether it starts below other text.
    has_title: bool,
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
    starts_empty: bool,
}

impl Sample {
    /// In the way of cutting that makes the text look most like a table.
    fn best(
        origin: &mut Origin,
        dialect: &Dialect,
        selection: &ColumnSelection<'_>,
    ) -> Result<Self> {
        let start = dialect.header_line.unwrap_or(1);
        let lines = first_lines(origin, dialect, SAMPLE_RECORDS)?;
        let sole_name = selection.sole_feature_name();
        let is_sole_name = |line: &Line| {
            sole_name.is_some_and(|name| {
                fold_name(line.text.trim().trim_matches('"')) == fold_name(name)
            })
        };
        // The commas or spaces below such a header belong to its values, as in `1,5`.
        if let (Some((first, below)), Some(name)) = (lines.split_first(), sole_name)
            && is_sole_name(first)
            && below.first().is_none_or(|second| !second.text.contains(name))
        {
            return Self::take(origin, Cutting::Never, start, dialect);
        }

        let samples = DELIMITERS.map(|byte| Self::take(origin, Cutting::At(byte), start, dialect));
        let samples = samples.into_iter().collect::<Result<Vec<_>>>()?;
        // Of equals, the last one is chosen.
        let best = samples.into_iter().rev().max_by_key(Self::regularity);
        let best = best.expect("there is always a candidate");

        // Spaces are in all kinds of files, so they count only where no delimiter gives a header.
        // The commas of `1,234.5` give none: the first line that has them holds numbers.
        let holds_numbers = |header: &Outline| {
            let line = lines.iter().skip(1).find(|line| line.number == header.number);
            let mut words = line.into_iter().flat_map(|line| line.text.split_whitespace());
            words.any(|word| read_number(word).exist())
        };
        let lacks_header = best.usual_width().0 == 1 || best.header().is_some_and(holds_numbers);
        if lacks_header && !selection.takes_one_column() && !lines.iter().any(is_sole_name) {
            let single = Self::take(origin, Cutting::At(b' '), start, dialect)?;
            if single.has_gaps_under_full_header() {
                return Ok(single);
            }
            let lines = first_lines(origin, dialect, SAMPLE_LINES)?;
            if let Some((alignment, line)) = Alignment::find(&lines, dialect.may_have_title()) {
                return Self::aligned(origin, alignment, line, &lines, dialect);
            }
        }
        Ok(best)
    }

    /// Of a table that starts on the line `start`, which is among the file's first `lines`.
    fn aligned(
        origin: &mut Origin,
        alignment: Alignment,
        start: u64,
        lines: &[Line],
        dialect: &Dialect,
    ) -> Result<Self> {
        let has_title = lines.first().is_some_and(|first| first.number < start);
        Ok(Self { has_title, ..Self::take(origin, Cutting::AtSpaces(alignment), start, dialect)? })
    }

    fn take(origin: &mut Origin, cutting: Cutting, start: u64, dialect: &Dialect) -> Result<Self> {
        let mut records = origin.preview(&cutting, dialect.encoding)?;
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
                lines.push(Outline {
                    number: record.line,
                    width: record.width(),
                    filled,
                    reach: last + 1,
                    starts_empty: record.cell(0).is_empty(),
                });
            }
            Ok(())
        };
        let ending = read();
        Ok(Self { cutting, has_title: false, lines, ending })
    }

    /// Whether all lines have as many cells as the first, and only later ones have empty cells. Where
    /// a space is the delimiter, that tells empty cells from padding.
    fn has_gaps_under_full_header(&self) -> bool {
        let has_gap = |line: &Outline| line.filled < line.width || line.starts_empty;
        self.lines.split_first().is_some_and(|(header, rows)| {
            !has_gap(header)
                && rows.iter().all(|row| row.width == header.width)
                && rows.iter().any(has_gap)
        })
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
    records: Box<dyn Records + 'r>,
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
            let is_blank = record.is_blank() && !(width == 1 && record.is_one_empty_cell());
            match (is_blank, &self.gap) {
                (true, Gap::None) if record.width() >= width => self.gap = Gap::Open(record.line),
                (false, &Gap::Open(line)) => self.gap = Gap::Closed(line),
                _ => {}
            }
            if is_blank {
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
