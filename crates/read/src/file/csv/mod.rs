//! Text tables: CSV and its relatives, as programs write them and as spreadsheets save them.
//!
//! A file is read in three steps. Its first lines give the [`layout`]. Type [`inference`] then
//! settles what each column holds, and how numbers and dates are written. Only then are cells
//! parsed, so no cell is kept as text, and a cell's value never depends on the batch that it falls
//! in.

mod column_builder;
mod column_profile;
mod decoding;
mod dialect;
mod fixed_width;
mod header;
mod inference;
mod layout;
mod notation;
mod record_source;
mod records;
mod rows;
mod sniffer;

use boskage_data::CsvNotation;
use boskage_runtime::{Error, Result};

use super::plan::ReadPlan;
use super::{
    BatchReader, BatchSize, ColumnSelection, FileBatch, ReaderSetup, RowLocations, Warnings,
};
use crate::column_errors::collect_columns;
use column_builder::{ColumnBuilder, ParseAs};
pub(super) use decoding::{Utf8Reader, decoding_error};
pub use dialect::{Delimiter, Dialect, Encoding};
use header::HeaderCheck;
use inference::TypeInference;
use layout::Layout;
use notation::Notation;
pub(super) use record_source::RecordSource;
pub(super) use records::{MAX_LINE_BYTES, Record, Records};
use rows::Rows;

pub(super) struct Reader<'d> {
    rows: Rows<'static>,
    plan: ReadPlan,
    /// One for each of the plan's columns. An error here is reported with the first batch, together
    /// with the errors of the other columns.
    parse_modes: Vec<Result<ParseAs>>,
    notation: Notation<'d>,
    /// What a model must store. `None` for a sheet.
    to_store: Option<CsvNotation>,
    batch_size: BatchSize,
    warnings: Warnings,
}

/// Fails unless there is a table with the columns of the `selection`.
pub(super) fn check_columns(
    mut source: RecordSource,
    dialect: &Dialect,
    selection: &ColumnSelection<'_>,
) -> Result<()> {
    find_columns(&mut source, dialect, selection, BatchSize::Rows(usize::MAX)).map(drop)
}

fn find_columns<'d>(
    source: &mut RecordSource,
    dialect: &'d Dialect,
    selection: &ColumnSelection<'_>,
    batch_size: BatchSize,
) -> Result<(Layout, ReadPlan, Notation<'d>)> {
    let layout = Layout::find(source, dialect, selection)?;
    let notation = Notation::new(dialect, &layout, matches!(source, RecordSource::Sheet(_)));
    // Unless the user named the header line, it may turn out to be data.
    let rows = dialect.may_have_title().then(|| layout.first_rows(source)).transpose()?;
    let header_check = rows.map(|rows| HeaderCheck { layout: &layout, rows, notation: &notation });
    header_check.iter().try_for_each(|header| header.check(selection.schema))?;

    let mut ignored = selection.ignored.to_vec();
    if layout.names.iter().any(String::is_empty)
        && !layout.has_unnamed_values(source, batch_size)?
    {
        ignored.push(String::new());
    }
    let selection = ColumnSelection { ignored: &ignored, ..*selection };
    let plan = match dialect.has_no_header {
        true => ReadPlan::without_names(&selection, &layout.names)?,
        false => ReadPlan::new(&selection, &layout.names)?,
    };
    if selection.schema.is_some_and(|schema| schema.names().is_none()) {
        header_check.iter().try_for_each(|header| header.check_positional(&plan))?;
    }
    Ok((layout, plan, notation))
}

impl<'d> Reader<'d> {
    pub(super) fn new(mut source: RecordSource, setup: ReaderSetup<'d, '_>) -> Result<Self> {
        let ReaderSetup { dialect, selection, batch_size, warnings } = setup;
        let (layout, plan, mut notation) =
            find_columns(&mut source, dialect, selection, batch_size)?;
        if layout.has_title {
            let line = layout.first_line;
            warnings
                .warn(format_args!("line {line} is taken as the header; what is above is skipped"));
        }
        // Types are inferred from a full batch of rows, even if many outputs make the real batches
        // short.
        let sample_size =
            if batch_size == BatchSize::Whole { batch_size } else { BatchSize::Rows(usize::MAX) };
        let mut inference =
            TypeInference::scan(layout.preview(&mut source)?, &plan, &notation, sample_size)?;
        if inference.contradicts_format() {
            notation.drop_format();
            inference =
                TypeInference::scan(layout.preview(&mut source)?, &plan, &notation, sample_size)?;
        }
        let inferred = inference.conclude(&mut notation, &warnings)?;
        let to_store = matches!(source, RecordSource::Text(_)).then_some(inferred.to_store);
        let rows = layout.read(source)?;
        Ok(Self {
            rows,
            plan,
            parse_modes: inferred.parse_modes,
            notation,
            to_store,
            batch_size,
            warnings,
        })
    }
}

impl BatchReader for Reader<'_> {
    fn next_batch(&mut self) -> Result<Option<FileBatch>> {
        let Self { rows, plan, notation, .. } = self;
        // A column stops at its first error. The others continue, so that all errors are reported
        // together.
        let mut builders = Vec::from_iter(self.parse_modes.iter().map(|parse_as| match parse_as {
            Ok(parse_as) => Ok(ColumnBuilder::new(parse_as)),
            Err(error) => Err(Error::new(error.kind(), error.to_string())),
        }));
        let mut copies = vec![Vec::new(); plan.copied.len()];
        let mut lines = Vec::new();
        rows.visit(self.batch_size, |row| {
            for (builder, planned) in builders.iter_mut().zip(&plan.columns) {
                if let Ok(cells) = builder
                    && let Err(error) = cells.push(row.raw(planned.position), notation)
                {
                    *builder =
                        Err(error.within(format_args!("{}, line {}", planned.key(), row.line)));
                }
            }
            for (copy, &position) in copies.iter_mut().zip(&plan.copied) {
                copy.push(row.cell(position).to_owned());
            }
            lines.push(row.line);
            Ok(())
        })?;
        if let Some(line) = rows.take_first_empty_row() {
            self.warnings.warn(format_args!("line {line} is skipped, like any row of empty cells"));
        }
        if lines.is_empty() {
            return Ok(None);
        }

        let (count, locations) = (lines.len(), RowLocations::Lines(lines));
        let columns = builders.into_iter().zip(&plan.columns).map(|(builder, planned)| {
            let locate = |(row, error): (usize, Error)| {
                error.within(format_args!("{}, {}", planned.key(), locations.describe(row)))
            };
            (&planned.name[..], builder.and_then(|cells| cells.finish(notation).map_err(locate)))
        });
        let batch =
            plan.assemble(count, collect_columns(columns)?, copies, locations, &mut self.warnings)?;
        Ok(Some(FileBatch { notation: self.to_store.clone(), ..batch }))
    }
}
