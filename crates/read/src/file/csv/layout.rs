//! Where the table is in a file: its delimiter, its header line and its column names.

use boskage_runtime::{Result, bail, ensure};

use super::record_source::{RecordSource, Splitter};
use super::records::{Record, Records};
use super::rows::Rows;
use super::sniffer::{SAMPLE_RECORDS, Sample};
use super::{Dialect, Encoding};
use crate::file::{BatchSize, ColumnSelection};

pub(super) struct Layout {
    encoding: Encoding,
    pub(super) splitter: Splitter,
    /// The line of the header or, in a file without one, of the first row.
    pub(super) first_line: u64,
    has_header: bool,
    /// Whether lines above the header were skipped without the user asking for that.
    pub(super) has_title: bool,
    /// The header's cells, up to the last that is not empty. Without a header, the positions from
    /// 0.
    pub(super) names: Vec<String>,
}

impl Layout {
    pub(super) fn find(
        source: &mut RecordSource,
        dialect: &Dialect,
        selection: &ColumnSelection<'_>,
    ) -> Result<Self> {
        let sample = Sample::sniff(source, dialect, selection)?;
        // A fixed-width sample starts at its header already.
        let may_skip_title =
            dialect.may_have_title() && !matches!(sample.splitter, Splitter::AtSpaces(_));
        let first = if may_skip_title { sample.header() } else { sample.lines.first() };
        let Some(first) = first else {
            sample.outcome?;
            bail!(Data, "it is empty");
        };

        let (encoding, splitter) = (dialect.encoding, sample.splitter.clone());
        let has_title = sample.has_title || first.number > sample.lines[0].number;
        let mut records = source.preview(&splitter, encoding)?;
        records.skip_to(first.number)?;
        let cells = records.next()?.into_iter().flat_map(Record::cells).take(first.used_width);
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
        Ok(Self { encoding, splitter, first_line, has_header, has_title, names })
    }

    /// The rows of data, which are left to be read again.
    pub(super) fn preview<'r>(&self, source: &'r mut RecordSource) -> Result<Rows<'r>> {
        self.rows(source.preview(&self.splitter, self.encoding)?)
    }

    /// The rows of data, for the last time.
    pub(super) fn read(&self, source: RecordSource) -> Result<Rows<'static>> {
        self.rows(source.into_records(&self.splitter, self.encoding)?)
    }

    fn rows<'r>(&self, mut records: Box<dyn Records + 'r>) -> Result<Rows<'r>> {
        records.skip_to(self.first_line)?;
        if self.has_header {
            records.next()?;
        }
        Ok(Rows::new(records, self.names.len()))
    }

    /// The cells of the first rows. A malformed row ends them; the final read reports it.
    pub(super) fn first_rows(&self, source: &mut RecordSource) -> Result<Vec<Vec<String>>> {
        let mut rows = Vec::new();
        _ = self.preview(source)?.visit(BatchSize::Rows(SAMPLE_RECORDS), |row| {
            rows.push(row.cells().map(str::to_owned).collect());
            Ok(())
        });
        Ok(rows)
    }

    /// Whether any column without a name has a value, and so is more than an empty margin.
    pub(super) fn has_unnamed_values(
        &self,
        source: &mut RecordSource,
        batch_size: BatchSize,
    ) -> Result<bool> {
        let mut is_filled = false;
        self.preview(source)?.visit(batch_size, |row| {
            let mut cells = self.names.iter().zip(row.cells());
            is_filled |= cells.any(|(name, cell)| name.is_empty() && !cell.is_empty());
            Ok(())
        })?;
        Ok(is_filled)
    }
}
