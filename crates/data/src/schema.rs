//! What a model knows about its input columns.

use boskage_runtime::{Result, ensure};

use crate::category_codes::categories_in;
use crate::column::ColumnData;
use crate::missing_rule::MissingRule;
use crate::names::{Names, find_column};
use crate::{Categories, Column, ColumnKey, Conventions, CsvNotation, Levels, Table};

/// What a column holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    Number,
    /// A time with a zone. Read as seconds since the start of 1970 in UTC.
    Instant,
    /// A date, or a time without a zone. Read as seconds since the start of 1970 on the same clock.
    LocalTime,
    /// Read as seconds.
    Duration,
    /// Read as the value's position among the levels.
    Category(Levels),
    /// Free text. Trees read only the features that a model derives from it.
    Text,
    /// Training found no value in it, so whatever it holds later counts as missing.
    Empty,
}

impl ColumnKind {
    /// In the plural, as in "the column holds numbers".
    pub fn description(&self) -> &'static str {
        match self {
            Self::Number => "numbers",
            Self::Instant => "times with a zone",
            Self::LocalTime => "dates or times without a zone",
            Self::Duration => "durations",
            Self::Category(_) => "categories",
            Self::Text => "text",
            Self::Empty => "no values",
        }
    }

    /// Whether it is a date or a time on one, with or without a zone.
    pub fn is_date(&self) -> bool {
        matches!(self, Self::Instant | Self::LocalTime)
    }
}

/// How a model treats a category that training never saw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnknownCategory {
    /// Like a missing value.
    Missing,
    /// It is in no split's set, and so goes right.
    Unlisted,
    Error,
}

/// The names and kinds of a model's input columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    pub(crate) names: Option<Names>,
    kinds: Vec<ColumnKind>,
    conventions: Conventions,
    /// The part of the conventions that applies to every column.
    pub(crate) missing: MissingRule,
}

impl Schema {
    pub fn new(names: Option<Vec<String>>, kinds: Vec<ColumnKind>) -> Result<Self> {
        let names_fit = names.as_ref().is_none_or(|names| names.len() == kinds.len());
        ensure!(
            names_fit && !kinds.is_empty(),
            Data,
            "the names and kinds of columns do not match"
        );
        let names = names.map(Names::new).transpose()?;
        Ok(Self { names, kinds, conventions: Conventions::default(), missing: MissingRule::NONE })
    }

    pub fn with_conventions(self, conventions: Conventions) -> Result<Self> {
        let listed = &conventions.zero_is_missing;
        ensure!(
            listed.is_sorted_by(|a, b| a < b)
                && listed
                    .iter()
                    .all(|&feature| self.kinds.get(feature) == Some(&ColumnKind::Number)),
            Data,
            "the columns whose zeros are missing are out of order, or do not hold numbers"
        );
        let values = Vec::from_iter(conventions.missing_values());
        let values = (!values.is_empty()).then(|| values.into());
        let missing = MissingRule { absent: conventions.absent_is_missing, zeros: false, values };
        Ok(Self { conventions, missing, ..self })
    }

    /// The same columns, with other levels or kinds.
    pub fn with_kinds(&self, kinds: Vec<ColumnKind>) -> Self {
        assert_eq!(kinds.len(), self.kinds.len());
        let (names, conventions) = (self.names.clone(), self.conventions.clone());
        Self { names, kinds, conventions, missing: self.missing.clone() }
    }

    pub(crate) fn missing_rule_of(&self, feature: usize) -> MissingRule {
        MissingRule { zeros: self.conventions.lacks_zeros(feature), ..self.missing.clone() }
    }

    /// The schema of a training table. `levels` chooses each categorical column's dictionary.
    pub fn of(
        table: &Table<'_>,
        mut levels: impl FnMut(&Categories) -> Result<Levels>,
    ) -> Result<Self> {
        let (names, conventions) = (table.names.clone(), Conventions::default());
        let mut schema = Self { names, kinds: Vec::new(), conventions, missing: MissingRule::NONE };
        for position in 0..table.columns() {
            let kind = kind_of(&table.column(position), &mut levels);
            schema.kinds.push(kind.map_err(|error| error.in_column(schema.key(position)))?);
        }
        Ok(schema)
    }

    /// The schema for continuing training with `table`. `levels` extends each categorical column's
    /// dictionary. A column that had no values takes the kind that it has now.
    pub fn extended(
        &self,
        table: &Table<'_>,
        mut levels: impl FnMut(&Categories, &Levels) -> Result<Levels>,
    ) -> Result<Self> {
        self.align(table, UnknownCategory::Missing)?;
        let columns = self.find_columns(table)?.into_iter().map(|at| table.column(at));
        let kinds =
            columns.zip(&self.kinds).enumerate().map(|(feature, (column, kind))| match kind {
                ColumnKind::Empty => {
                    kind_of(&column, |categories| levels(categories, &Levels::default()))
                }
                ColumnKind::Category(known) => {
                    let given = categories_in(&column, &self.missing_rule_of(feature))?;
                    levels(&given, known).map(ColumnKind::Category)
                }
                _ => Ok(kind.clone()),
            });
        Ok(self.with_kinds(kinds.collect::<Result<_>>()?))
    }

    /// A warning about a category in `table` that is [nearly](Levels::near_miss) one that the model
    /// knows. Only the `needed` columns are searched.
    pub fn near_miss(&self, table: &Table<'_>, needed: &[usize]) -> Option<String> {
        const MAX_UNKNOWN_TRIED: usize = 64;
        let has_text = |&feature: &usize| match &self.kinds[feature] {
            ColumnKind::Category(levels) => levels.has_text(),
            _ => false,
        };
        if !needed.iter().any(has_text) {
            return None;
        }
        let matching = self.matching(table).ok()?;
        needed.iter().find_map(|&feature| {
            let ColumnKind::Category(known) = &self.kinds[feature] else { return None };
            let column = table.column(matching.position(feature)?);
            let given = column.as_categories()?.levels().iter();
            let unknown = given.filter(|level| known.code(level).is_none());
            unknown.take(MAX_UNKNOWN_TRIED).find_map(|level| {
                let similar = known.near_miss(level.as_text()?)?;
                Some(format!(
                    "{}: the model does not know {level}, though it knows {similar}, and takes \
                     it for a new category; mend the spaces or the case of such values",
                    self.key(feature)
                ))
            })
        })
    }

    pub fn names(&self) -> Option<&[String]> {
        self.names.as_ref().map(|names| &names.list[..])
    }

    pub fn kinds(&self) -> &[ColumnKind] {
        &self.kinds
    }

    pub fn conventions(&self) -> &Conventions {
        &self.conventions
    }

    /// The same schema, which reads strings in this `notation` as far as it says.
    #[must_use]
    pub fn with_notation(mut self, notation: &CsvNotation) -> Self {
        self.conventions.csv_notation = notation.clone().or(&self.conventions.csv_notation);
        self
    }

    /// Whether `other` equals this schema, except that it may have more levels, more missing
    /// numbers, and values in columns that are empty here.
    pub fn is_covered_by(&self, other: &Self) -> bool {
        let Conventions { missing_numbers, csv_notation, .. } = other.conventions.clone();
        let covers_kind = |kinds: (&ColumnKind, &ColumnKind)| match kinds {
            (ColumnKind::Category(ours), ColumnKind::Category(theirs)) => {
                ours.iter().all(|level| theirs.code(level).is_some())
            }
            (ColumnKind::Text, ColumnKind::Category(_)) => true,
            (ours, theirs) => ours == theirs || *ours == ColumnKind::Empty,
        };
        self.conventions.missing_numbers.iter().all(|number| missing_numbers.contains(number))
            && Conventions { missing_numbers, csv_notation, ..self.conventions.clone() }
                == other.conventions
            && (self.names == other.names && self.kinds.len() == other.kinds.len())
            && self.kinds.iter().zip(&other.kinds).all(covers_kind)
    }

    /// How messages refer to a column.
    pub fn key(&self, feature: usize) -> ColumnKey {
        self.names().map_or(feature.into(), |names| names[feature].as_str().into())
    }

    pub fn position(&self, key: &ColumnKey) -> Result<usize> {
        find_column(key, self.names.as_ref(), self.kinds.len())
    }
}

fn kind_of(
    column: &Column<'_>,
    levels: impl FnOnce(&Categories) -> Result<Levels>,
) -> Result<ColumnKind> {
    Ok(match &column.0 {
        ColumnData::Numbers(_) | ColumnData::Sparse(..) | ColumnData::Device(..) => {
            ColumnKind::Number
        }
        ColumnData::Instants(..) => ColumnKind::Instant,
        ColumnData::LocalTimes(_) => ColumnKind::LocalTime,
        ColumnData::Durations(_) => ColumnKind::Duration,
        ColumnData::Categories(categories, _) => ColumnKind::Category(levels(categories)?),
        ColumnData::Binned(_, bins) => bins.kind.clone(),
    })
}
