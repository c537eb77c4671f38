//! Reads a table as the input columns that a model was trained on, converting types where that is
//! safe.

use boskage_runtime::{Result, bail, ensure};

use crate::category_codes::{categories_in, check_categories, code_of};
use crate::column::ColumnData;
use crate::features::FeatureData;
use crate::matching::ColumnMatch;
use crate::missing_rule::MissingRule;
use crate::{Column, ColumnKind, Features, Level, Schema, Table, UnknownCategory, iso_time};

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
        read_as(column, &self.kinds()[feature], self.missing_rule_of(feature), unknown)
            .map_err(|error| error.in_column(self.key(feature)))
    }
}

/// Reads a column as one of this `kind`. What needs a conversion is left to [`convert`].
fn read_as<'a>(
    column: Column<'a>,
    kind: &ColumnKind,
    missing: MissingRule,
    unknown: UnknownCategory,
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
        | (ColumnKind::Instant, ColumnData::Instants(chunks))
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
        (_, cells) => return convert(&Column(cells), kind, &missing, unknown),
    })
}

/// Reads a column that needs converting to its `kind`, or fails with the reason why that is
/// impossible.
pub(crate) fn convert(
    column: &Column<'_>,
    kind: &ColumnKind,
    missing: &MissingRule,
    unknown: UnknownCategory,
) -> Result<FeatureData<'static>> {
    Ok(match (kind, &column.0) {
        // A column with no values has whatever type its container guessed.
        _ if column.is_all_missing() => FeatureData::Missing,
        (ColumnKind::Number, ColumnData::Categories(categories)) => {
            if let Some((row, text)) = categories.find(|level| level.as_text().is_some(), |_| true)
            {
                bail!(Row(row), "it holds {text}, but the model was trained on numbers there");
            }
            let numbers = categories.lookup_table(|level| Some(missing.apply(level.as_number()?)));
            FeatureData::Categorical(categories.clone(), numbers)
        }
        (ColumnKind::Category(levels), _) => {
            let categories = categories_in(column, missing)?;
            check_categories(&categories, levels, missing, unknown)?;
            let codes =
                categories.lookup_table(|level| Some(code_of(level, levels, missing, unknown)));
            FeatureData::Categorical(categories, codes)
        }
        (ColumnKind::Instant, ColumnData::LocalTimes(_)) => bail!(Data, "{NEEDS_ZONE}"),
        (ColumnKind::LocalTime, ColumnData::Instants(_)) => bail!(Data, "{NEEDS_NO_ZONE}"),
        (_, ColumnData::Categories(categories)) => {
            let seconds =
                categories.lookup_table(|level| iso_time::seconds(level.as_text()?, kind));
            let is_unparsed = |&row: &usize| {
                categories.level(row).is_some() && categories.look_up(&seconds, row).is_nan()
            };
            if let Some(row) = (0..categories.len()).find(is_unparsed) {
                let level = categories.level(row).expect("it is not missing");
                bail!(Row(row), "{}", why_not_a_time(level, kind));
            }
            FeatureData::Categorical(categories.clone(), seconds)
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

fn why_not_a_time(level: &Level, kind: &ColumnKind) -> String {
    let parses_as = |other: ColumnKind| {
        level.as_text().and_then(|text| iso_time::seconds(text, &other)).is_some()
    };
    let example = match kind {
        ColumnKind::Instant if parses_as(ColumnKind::LocalTime) => return NEEDS_ZONE.into(),
        ColumnKind::LocalTime if parses_as(ColumnKind::Instant) => return NEEDS_NO_ZONE.into(),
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
