//! Tables of text, as programs write them and as spreadsheets save them.
//!
//! A file is read in three steps. Its first lines give the [`layout`]. A [`survey`] of its cells
//! settles what each column holds and how numbers and dates are written. Only then are cells turned
//! into values, so no cell is kept as text, and none is read differently for the batch it falls in.

mod aligned;
mod column;
mod decoding;
mod dialect;
mod disguise;
mod header;
mod layout;
mod notation;
mod number;
mod origin;
mod records;
mod survey;
mod time;

use boskage_data::CsvNotation;
use boskage_runtime::{Error, Result};

use super::selection::Plan;
use super::{ColumnSelection, Extent, FileBatch, RowLocations, Source, Warnings};
use crate::faults::every_column;
use column::{ColumnBuilder, Form};
pub(super) use decoding::{Decoded, undecodable};
pub use dialect::{DateFormat, Delimiter, Dialect, Encoding};
pub use disguise::{is_number, kind_spelled_by};
use header::Header;
use layout::{Layout, Rows};
use notation::Notation;
pub(super) use number::{is_bare_number, read_flag};
pub(super) use origin::Origin;
pub(super) use records::{MAX_LINE_BYTES, Record, Records};
use survey::Survey;
pub use time::format_time;
pub(super) use time::{SECOND, read_iso_moment, spell_nanoseconds};

pub(super) struct Reader<'d> {
    rows: Rows<'static>,
    plan: Plan,
    /// One for each of the plan's columns. Those that have none are reported with the first batch,
    /// along with those that fail there.
    forms: Vec<Result<Form>>,
    notation: Notation<'d>,
    /// Nothing, for a sheet.
    to_keep: Option<CsvNotation>,
    extent: Extent,
    warnings: Warnings,
}

/// Fails unless there is a table with the columns of the `selection`.
pub(super) fn check_columns(
    mut origin: Origin,
    dialect: &Dialect,
    selection: &ColumnSelection<'_>,
) -> Result<()> {
    find_columns(&mut origin, dialect, selection, Extent::Rows(usize::MAX)).map(drop)
}

fn find_columns<'d>(
    origin: &mut Origin,
    dialect: &'d Dialect,
    selection: &ColumnSelection<'_>,
    extent: Extent,
) -> Result<(Layout, Plan, Notation<'d>)> {
    let layout = Layout::find(origin, dialect, selection)?;
    let notation = Notation::new(dialect, &layout, matches!(origin, Origin::Sheet(_)));
    let rows = dialect.may_have_title().then(|| layout.first_rows(origin)).transpose()?;
    let doubtful = rows.map(|rows| Header { layout: &layout, rows, notation: &notation });
    doubtful.iter().try_for_each(|header| header.check(selection.schema))?;

    let mut ignored = selection.ignored.to_vec();
    if layout.names.iter().any(String::is_empty) && !layout.fills_unnamed(origin, extent)? {
        ignored.push(String::new());
    }
    let selection = ColumnSelection { ignored: &ignored, ..*selection };
    let plan = match dialect.has_no_header {
        true => Plan::without_names(&selection, &layout.names)?,
        false => Plan::new(&selection, &layout.names)?,
    };
    if selection.schema.is_some_and(|schema| schema.names().is_none()) {
        doubtful.iter().try_for_each(|header| header.check_positional(&plan))?;
    }
    Ok((layout, plan, notation))
}

impl<'d> Reader<'d> {
    pub(super) fn new(
        mut origin: Origin,
        dialect: &'d Dialect,
        selection: &ColumnSelection<'_>,
        extent: Extent,
        warnings: Warnings,
    ) -> Result<Self> {
        let (layout, plan, mut notation) = find_columns(&mut origin, dialect, selection, extent)?;
        if layout.has_title {
            let line = layout.first_line;
            warnings
                .say(format_args!("line {line} is taken as the header; what is above is skipped"));
        }
        // A stream is judged by a full batch of rows, even if many outputs make its batches short.
        let surveyed = if extent == Extent::Whole { extent } else { Extent::Rows(usize::MAX) };
        let mut survey = Survey::take(layout.preview(&mut origin)?, &plan, &notation, surveyed)?;
        if survey.contradicts_format() {
            notation.drop_format();
            survey = Survey::take(layout.preview(&mut origin)?, &plan, &notation, surveyed)?;
        }
        let findings = survey.conclude(&mut notation, &warnings)?;
        let to_keep = matches!(origin, Origin::Text(_)).then_some(findings.to_keep);
        let rows = layout.read(origin)?;
        Ok(Self { rows, plan, forms: findings.forms, notation, to_keep, extent, warnings })
    }
}

impl Source for Reader<'_> {
    fn next_batch(&mut self) -> Result<Option<FileBatch>> {
        let Self { rows, plan, notation, .. } = self;
        // A column is given up at its first fault, and the others go on, to find theirs.
        let mut builders = Vec::from_iter(self.forms.iter().map(|form| match form {
            Ok(form) => Ok(ColumnBuilder::new(form)),
            Err(error) => Err(Error::new(error.kind(), error.to_string())),
        }));
        let mut copies = vec![Vec::new(); plan.copied.len()];
        let mut lines = Vec::new();
        rows.visit(self.extent, |row| {
            for (builder, wanted) in builders.iter_mut().zip(&plan.columns) {
                if let Ok(cells) = builder
                    && let Err(error) = cells.push(row.raw(wanted.position), notation)
                {
                    *builder =
                        Err(error.within(format_args!("{}, line {}", wanted.key(), row.line)));
                }
            }
            for (copy, &position) in copies.iter_mut().zip(&plan.copied) {
                copy.push(row.cell(position).to_owned());
            }
            lines.push(row.line);
            Ok(())
        })?;
        if let Some(line) = rows.take_first_gap() {
            self.warnings.say(format_args!("line {line} is skipped, like any row of empty cells"));
        }
        if lines.is_empty() {
            return Ok(None);
        }

        let (count, locations) = (lines.len(), RowLocations::Lines(lines));
        let columns = builders.into_iter().zip(&plan.columns).map(|(builder, wanted)| {
            let locate = |(row, error): (usize, Error)| {
                error.within(format_args!("{}, {}", wanted.key(), locations.of(row)))
            };
            (&wanted.name[..], builder.and_then(|cells| cells.finish(notation).map_err(locate)))
        });
        let batch =
            plan.assemble(count, every_column(columns)?, copies, locations, &mut self.warnings)?;
        Ok(Some(FileBatch { notation: self.to_keep.clone(), ..batch }))
    }
}
