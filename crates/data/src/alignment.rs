//! Reads a table as the input columns that a model was trained on, converting types where that is
//! safe.

use boskage_runtime::{Result, bail, ensure};

use crate::category_codes::{categories_in, check_categories, code_of};
use crate::column::ColumnData;
use crate::features::FeatureData;
use crate::matching::ColumnMatch;
use crate::missing_rule::MissingRule;
use crate::spelling::{NEEDS_NO_ZONE, NEEDS_ZONE, SpellingReader};
use crate::{Column, ColumnKind, CsvNotation, Features, Level, Schema, Table, UnknownCategory};

impl Schema {
    /// The table's cells as this schema's features. Columns are matched by name if both sides have
    /// names, and otherwise by position.
    pub fn align<'a>(&self, table: &Table<'a>, unknown: UnknownCategory) -> Result<Features<'a>> {
        let positions = self.find_columns(table)?.into_iter().enumerate();
        let features = positions
            .map(|(feature, position)| self.read_column(feature, table.column(position), unknown));
        Ok(Features::new(table.rows(), features.collect::<Result<_>>()?))
    }

    /// Like [`align`](Self::align), for a model that reads only the `needed` columns, which are in
    /// increasing order. A table with names may lack the others, or hold anything in them. They
    /// then count as missing.
    pub fn align_needed<'a>(
        &self,
        table: &Table<'a>,
        unknown: UnknownCategory,
        needed: &[usize],
    ) -> Result<Features<'a>> {
        let (matching, count) = (self.matching(table)?, self.kinds().len());
        self.require(&matching, table.names.as_ref(), needed.iter().copied())?;
        let read = |feature: usize| match matching.position(feature) {
            Some(position) => self.read_column(feature, table.column(position), unknown),
            None => Ok(FeatureData::Missing),
        };
        // For a few rows of a wide sparse table, even listing all the columns would cost too much.
        if table.is_sparse() && table.stored_cells() < count {
            let features = needed.iter().map(|&feature| read(feature)).collect::<Result<_>>()?;
            return Ok(Features::of(table.rows(), count, Some(needed.to_vec()), features));
        }
        let (mut features, mut needed) = (Vec::with_capacity(count), needed.iter().peekable());
        for (feature, kind) in self.kinds().iter().enumerate() {
            features.push(match kind {
                _ if needed.next_if_eq(&&feature).is_some() => read(feature)?,
                ColumnKind::Category(levels) if levels.is_empty() => FeatureData::Missing,
                // Without names, a column of the wrong kind is a sign that the columns have moved.
                _ if matches!(matching, ColumnMatch::ByPosition) => read(feature)?,
                _ => read(feature).unwrap_or(FeatureData::Missing),
            });
        }
        Ok(Features::new(table.rows(), features))
    }

    fn read_column<'a>(
        &self,
        feature: usize,
        column: Column<'a>,
        unknown: UnknownCategory,
    ) -> Result<FeatureData<'a>> {
        // LightGBM reads a categorical column as its codes, and its file does not reliably say
        // which columns were categorical. Only if the levels equal their codes is there no doubt.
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
        let (kind, notation) = (&self.kinds()[feature], &self.conventions().csv_notation);
        read_as(column, kind, self.missing_rule_of(feature), unknown, notation)
            .map_err(|error| error.in_column(self.key(feature)))
    }
}

/// Reads a column as one of this `kind`. What needs a conversion is left to [`convert`].
fn read_as<'a>(
    column: Column<'a>,
    kind: &ColumnKind,
    missing: MissingRule,
    unknown: UnknownCategory,
    notation: &CsvNotation,
) -> Result<FeatureData<'a>> {
    Ok(match (kind, column.0) {
        (ColumnKind::Empty, _) => FeatureData::Missing,
        (ColumnKind::Number, ColumnData::Numbers(chunks)) if missing.affects_stored_values() => {
            FeatureData::Masked(chunks, missing)
        }
        (ColumnKind::Number, ColumnData::Device(..)) if missing.affects_stored_values() => bail!(
            Device,
            "the model takes {} for missing values, which it can do only with a table in host memory",
            if missing.zeros { "its zeros" } else { "some numbers" }
        ),
        (ColumnKind::Number, ColumnData::Numbers(chunks))
        | (ColumnKind::Instant, ColumnData::Instants(chunks, _))
        | (ColumnKind::LocalTime, ColumnData::LocalTimes(chunks))
        | (ColumnKind::Duration, ColumnData::Durations(chunks)) => FeatureData::Plain(chunks),
        (ColumnKind::Number, ColumnData::Sparse(matrix, position)) => {
            FeatureData::Sparse(matrix, position, missing)
        }
        (ColumnKind::Number, ColumnData::Device(matrix, position)) => {
            FeatureData::Device(matrix, position)
        }
        (ColumnKind::Category(known), ColumnData::Binned(codes, bins)) => {
            let given =
                categories_in(&Column(ColumnData::Binned(codes.clone(), bins.clone())), &missing)?;
            check_categories(&given, known, &missing, unknown)?;
            let values =
                given.levels().iter().map(|level| code_of(level, known, &missing, unknown));
            FeatureData::Binned(codes, values.collect(), bins)
        }
        (_, ColumnData::Binned(codes, bins)) if *kind == bins.kind && !missing.zeros => {
            FeatureData::Binned(codes, bins.values.clone(), bins)
        }
        (_, cells) => return convert(&Column(cells), kind, &missing, unknown, notation),
    })
}

/// Reads a column that needs converting to its `kind`, or fails with the reason why that is
/// impossible.
pub(crate) fn convert(
    column: &Column<'_>,
    kind: &ColumnKind,
    missing: &MissingRule,
    unknown: UnknownCategory,
    notation: &CsvNotation,
) -> Result<FeatureData<'static>> {
    Ok(match (kind, &column.0) {
        // A column with no values has whatever type its container guessed.
        _ if column.is_all_missing() => FeatureData::Missing,
        // A column of remarks may well have only numbers in a few rows.
        (ColumnKind::Text, ColumnData::Categories(..) | ColumnData::Numbers(_)) => {
            FeatureData::Text(column.to_categories()?)
        }
        (ColumnKind::Category(levels), _) => {
            let categories = categories_in(column, missing)?;
            check_categories(&categories, levels, missing, unknown)?;
            let codes =
                categories.lookup_table(|level| Some(code_of(level, levels, missing, unknown)));
            FeatureData::Categorical(categories, codes)
        }
        (ColumnKind::Instant, ColumnData::LocalTimes(_)) => bail!(Data, "{NEEDS_ZONE}"),
        (ColumnKind::LocalTime, ColumnData::Instants(..)) => bail!(Data, "{NEEDS_NO_ZONE}"),
        (_, ColumnData::Categories(categories, _)) => {
            let mut values = SpellingReader::new(notation).values_of(categories, kind)?;
            if *kind == ColumnKind::Number {
                values.iter_mut().for_each(|value| *value = missing.apply(*value));
            }
            FeatureData::Categorical(categories.clone(), values)
        }
        _ => bail!(
            Data,
            "it holds {}, but the model was trained on {} there",
            column.description(),
            kind.description()
        ),
    })
}
