//! Reads a table, or one row, as the features that a model was trained on.

use std::sync::Arc;

use boskage_runtime::{Result, bail, ensure, short_list};

use crate::column::Cells;
use crate::conventions::Gaps;
use crate::features::Feature;
use crate::matching::Matching;
use crate::{
    Categories, Cell, Column, ColumnKind, Features, Level, Levels, Schema, Table, UnknownCategory,
    iso_time,
};

impl Schema {
    /// The table's cells as this schema's features. Columns are matched by name if both sides have
    /// names, and otherwise by position.
    pub fn align<'a>(&self, table: &Table<'a>, unknown: UnknownCategory) -> Result<Features<'a>> {
        let positions = self.find_columns(table)?.into_iter().enumerate();
        let features =
            positions.map(|(feature, at)| self.read_column(feature, table.column(at), unknown));
        Ok(Features::new(table.rows(), features.collect::<Result<_>>()?))
    }

    /// The same for a model that reads only the `needed` features, which are in rising order. A
    /// table with names may lack the others or hold anything in them: they then count as missing.
    pub fn align_needed<'a>(
        &self,
        table: &Table<'a>,
        unknown: UnknownCategory,
        needed: &[usize],
    ) -> Result<Features<'a>> {
        let (matching, count) = (self.matching(table)?, self.kinds().len());
        self.require(&matching, table.names.as_ref(), needed.iter().copied())?;
        let read = |feature: usize| match matching.position(feature) {
            Some(at) => self.read_column(feature, table.column(at), unknown),
            None => Ok(Feature::Missing),
        };
        // A few sparse rows must not cost as much as their many columns.
        if table.is_sparse() && table.stored_cells() < count {
            let features = needed.iter().map(|&feature| read(feature)).collect::<Result<_>>()?;
            return Ok(Features::some_of(table.rows(), count, needed.to_vec(), features));
        }
        let features = self.kinds().iter().enumerate().map(|(feature, kind)| match kind {
            _ if needed.binary_search(&feature).is_ok() => read(feature),
            ColumnKind::Category(levels) if levels.is_empty() => Ok(Feature::Missing),
            // Without names, a column of the wrong kind is a sign that the columns have moved.
            _ if matches!(matching, Matching::ByPosition) => read(feature),
            _ => Ok(read(feature).unwrap_or(Feature::Missing)),
        });
        Ok(Features::new(table.rows(), features.collect::<Result<_>>()?))
    }

    fn read_column<'a>(
        &self,
        feature: usize,
        column: Column<'a>,
        unknown: UnknownCategory,
    ) -> Result<Feature<'a>> {
        // LightGBM reads such a column as its codes, and its file does not say for certain which
        // columns were of that type.
        if self.conventions().spaces_are_underscores
            && self.kinds()[feature] == ColumnKind::Number
            && let Some(given) = column.as_categories()
        {
            ensure!(
                given.levels().iter().zip(0..).all(|(level, code)| *level == Level::from(code)),
                Data,
                "{} holds categories, but LightGBM's file names none for it; give their codes if it \
                 was trained on categories there, or else plain numbers",
                self.key(feature)
            );
        }
        interpret(column, &self.kinds()[feature], self.gaps_in(feature), unknown)
            .map_err(|error| error.in_column(self.key(feature)))
    }

    /// The same for one row, which has a cell for each feature. Only an error allocates, or a
    /// category under a model that has missing numbers.
    #[inline]
    pub fn read_row<'c>(
        &self,
        cells: impl ExactSizeIterator<Item = Cell<'c>>,
        unknown: UnknownCategory,
        out: &mut [f64],
    ) -> Result<()> {
        let (given, needed) = (cells.len(), self.kinds().len());
        ensure!(
            given == needed,
            Data,
            "the row has {given} values, but the model was trained on {needed}"
        );
        for (feature, ((cell, kind), out)) in cells.zip(self.kinds()).zip(&mut *out).enumerate() {
            *out = match (cell, kind) {
                (Cell::Number(number), ColumnKind::Number) => self.gaps.read(number),
                _ => read_cell(cell, kind, &self.gaps, unknown)
                    .map_err(|error| error.in_column(self.key(feature)))?,
            };
        }
        for &feature in &self.conventions().zero_is_missing {
            out[feature] = Gaps { zeros: true, ..Gaps::NONE }.read(out[feature]);
        }
        Ok(())
    }
}

fn interpret<'a>(
    column: Column<'a>,
    kind: &ColumnKind,
    gaps: Gaps,
    unknown: UnknownCategory,
) -> Result<Feature<'a>> {
    Ok(match (kind, column.0) {
        (ColumnKind::Empty, _) => Feature::Missing,
        (ColumnKind::Number, Cells::Numbers(chunks)) if gaps.masks_values() => {
            Feature::Masked(chunks, gaps)
        }
        (ColumnKind::Number, Cells::Device(..)) if gaps.masks_values() => bail!(
            Device,
            "the model takes {} for missing values, which it can do only with a table in host memory",
            if gaps.zeros { "its zeros" } else { "some numbers" }
        ),
        (ColumnKind::Number, Cells::Numbers(chunks))
        | (ColumnKind::Instant, Cells::Instants(chunks))
        | (ColumnKind::LocalTime, Cells::LocalTimes(chunks))
        | (ColumnKind::Duration, Cells::Durations(chunks)) => Feature::Plain(chunks),
        (ColumnKind::Number, Cells::Sparse(matrix, at)) => Feature::Sparse(matrix, at, gaps),
        (ColumnKind::Number, Cells::Device(matrix, at)) => Feature::Device(matrix, at),
        (ColumnKind::Category(known), Cells::Binned(codes, bins)) => {
            let given = categories_in(&Column(Cells::Binned(codes.clone(), bins.clone())), &gaps)?;
            check_categories(&given, known, &gaps, unknown)?;
            let values = given.levels().iter().map(|level| code_of(level, known, &gaps, unknown));
            Feature::Binned(codes, values.collect(), bins)
        }
        (_, Cells::Binned(codes, bins)) if *kind == bins.kind && !gaps.zeros => {
            Feature::Binned(codes, bins.values.clone(), bins)
        }
        (_, cells) => return convert(&Column(cells), kind, &gaps, unknown),
    })
}

/// Reads a column whose cells are not yet the numbers of its `kind`.
fn convert(
    column: &Column<'_>,
    kind: &ColumnKind,
    gaps: &Gaps,
    unknown: UnknownCategory,
) -> Result<Feature<'static>> {
    Ok(match (kind, &column.0) {
        // A column with no values has whatever type its container guessed.
        _ if column.is_all_missing() => Feature::Missing,
        (ColumnKind::Number, Cells::Categories(categories)) => {
            if let Some((row, text)) = categories.find(|level| level.as_text().is_some(), |_| true)
            {
                bail!(Row(row), "it holds {text}, but the model was trained on numbers there");
            }
            let numbers = categories.recoding(|level| Some(gaps.read(level.as_number()?)));
            Feature::Recoded(categories.clone(), numbers)
        }
        (ColumnKind::Category(levels), _) => {
            let categories = categories_in(column, gaps)?;
            check_categories(&categories, levels, gaps, unknown)?;
            let codes = categories.recoding(|level| Some(code_of(level, levels, gaps, unknown)));
            Feature::Recoded(categories, codes)
        }
        (ColumnKind::Instant, Cells::LocalTimes(_)) => bail!(Data, "{NEEDS_ZONE}"),
        (ColumnKind::LocalTime, Cells::Instants(_)) => bail!(Data, "{NEEDS_NO_ZONE}"),
        (_, Cells::Categories(categories)) => {
            let seconds = categories.recoding(|level| iso_time::seconds(level.as_text()?, kind));
            let is_unread = |&row: &usize| {
                categories.level(row).is_some() && categories.recoded(&seconds, row).is_nan()
            };
            if let Some(row) = (0..categories.len()).find(is_unread) {
                let level = categories.level(row).expect("it is not missing");
                bail!(Row(row), "{}", why_no_time(level, kind));
            }
            Feature::Recoded(categories.clone(), seconds)
        }
        _ => bail!(
            Data,
            "it holds {}, but the model was trained on {} there",
            column.description(),
            kind.description()
        ),
    })
}

const NEEDS_ZONE: &str = "its times have no zone, but those that the model was trained on had one; \
                          give them the zone that they are in";
const NEEDS_NO_ZONE: &str = "its times have a zone, but those that the model was trained on had none; \
                             convert them to the zone that those were in, and then remove it";

fn why_no_time(level: &Level, kind: &ColumnKind) -> String {
    let is = |other: ColumnKind| {
        level.as_text().and_then(|text| iso_time::seconds(text, &other)).is_some()
    };
    let example = match kind {
        ColumnKind::Instant if is(ColumnKind::LocalTime) => return NEEDS_ZONE.into(),
        ColumnKind::LocalTime if is(ColumnKind::Instant) => return NEEDS_NO_ZONE.into(),
        ColumnKind::Instant => "2024-03-01T09:30:00Z",
        ColumnKind::LocalTime => "2024-03-01 or 2024-03-01T09:30:00",
        _ => "PT1H30M or 01:30:00",
    };
    format!(
        "it holds {level}, but the model was trained on {} there; convert it to those, or write it \
         in ISO 8601, as in {example}",
        kind.description()
    )
}

fn read_cell(
    cell: Cell<'_>,
    kind: &ColumnKind,
    gaps: &Gaps,
    unknown: UnknownCategory,
) -> Result<f64> {
    let value = match (kind, cell) {
        (ColumnKind::Empty, _) | (_, Cell::Missing) => Some(f64::NAN),
        (_, Cell::Number(number)) if number.is_nan() => Some(f64::NAN),
        (ColumnKind::Category(_), _) if gaps.masks_values() => None,
        (ColumnKind::Category(levels), _) => {
            let (code, is_text) = match cell {
                Cell::Text(text) => (levels.code_of_text(text), true),
                _ => (cell.to_level().and_then(|level| levels.code_at_any_width(&level)), false),
            };
            let is_refused = unknown == UnknownCategory::Error || is_of_other_type(is_text, levels);
            (code.is_some() || !is_refused).then(|| or_unknown(code, levels, unknown))
        }
        (ColumnKind::Number, Cell::Integer(integer)) => Some(gaps.read(integer as f64)),
        (_, Cell::Number(number)) => Some(number),
        (_, Cell::Integer(integer)) => Some(integer as f64),
        (_, Cell::Text(text)) => iso_time::seconds(text, kind),
    };
    // What is left is rare or an error, and goes the way of a column.
    value.map_or_else(|| Ok(convert(&cell.to_column(), kind, gaps, unknown)?.number(0)), Ok)
}

fn code_of(level: &Level, known: &Levels, gaps: &Gaps, unknown: UnknownCategory) -> f64 {
    if gaps.masks(level) {
        return f64::NAN;
    }
    or_unknown(known.code_at_any_width(level), known, unknown)
}

/// What a model reads for a category that has this `code` among its `levels`, or none.
fn or_unknown(code: Option<usize>, levels: &Levels, unknown: UnknownCategory) -> f64 {
    let unlisted = (unknown == UnknownCategory::Unlisted).then_some(levels.len());
    code.or(unlisted).map_or(f64::NAN, |code| code as f64)
}

/// The number 7 for the text "7" is a mistake in loading, not a new category.
fn is_of_other_type(is_text: bool, known: &Levels) -> bool {
    known.has_text() != known.has_numbers() && known.has_text() != is_text
}

/// Of a binned column, just one row for each level.
pub(crate) fn categories_in(column: &Column<'_>, gaps: &Gaps) -> Result<Arc<Categories>> {
    match &column.0 {
        Cells::Sparse(matrix, at) => Ok(Arc::new(matrix.levels(*at, gaps).collect())),
        Cells::Binned(_, bins) => match &bins.kind {
            ColumnKind::Category(levels) => {
                Ok(Arc::new(levels.iter().cloned().map(Some).collect()))
            }
            _ => column.to_categories(),
        },
        _ => column.to_categories(),
    }
}

fn check_categories(
    given: &Categories,
    known: &Levels,
    gaps: &Gaps,
    unknown: UnknownCategory,
) -> Result<()> {
    let of_other_type =
        |level: &Level| is_of_other_type(level.as_text().is_some(), known) && !gaps.masks(level);
    if let Some((row, level)) = given.find(of_other_type, |_| true) {
        let (theirs, ours) =
            if known.has_text() { ("a number", "text") } else { ("text", "numbers") };
        bail!(
            Row(row),
            "it holds {level}, which is {theirs}, but the model's categories are {ours}: {}",
            short_list(known.iter())
        );
    }
    if unknown == UnknownCategory::Error
        && let Some((row, level)) = given
            .find(|level| known.code_at_any_width(level).is_none() && !gaps.masks(level), |_| true)
    {
        bail!(
            Row(row),
            "it holds {level}, which training never saw; a model trained with \
             unknown_category=\"missing\" treats it as missing"
        );
    }
    Ok(())
}
