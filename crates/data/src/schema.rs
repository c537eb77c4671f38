//! What a model knows of its columns.

use boskage_runtime::{Result, ensure};

use crate::alignment::categories_in;
use crate::column::Cells;
use crate::names::Names;
use crate::{Categories, Column, ColumnKey, Conventions, Levels, Table};

/// What a column holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Number,
    /// Read as seconds since 1970 began, in UTC.
    Instant,
    /// A date or a time without a zone. Read as seconds since 1970 began on the same clock.
    LocalTime,
    /// Read as seconds.
    Duration,
    /// Read as the value's position among the levels.
    Category(Levels),
    /// Training found no value in it, so whatever it holds later counts as missing.
    Empty,
}

impl Kind {
    /// In the plural, as in "the column holds numbers".
    pub fn description(&self) -> &'static str {
        match self {
            Self::Number => "numbers",
            Self::Instant => "times with a zone",
            Self::LocalTime => "dates or times without a zone",
            Self::Duration => "durations",
            Self::Category(_) => "categories",
            Self::Empty => "no values",
        }
    }
}

/// What becomes of a category that training never saw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnknownCategory {
    Missing,
    /// It is in no split's set, and so goes right.
    Unlisted,
    Error,
}

/// The names and kinds of a model's features.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    pub(crate) names: Option<Names>,
    kinds: Vec<Kind>,
    conventions: Conventions,
}

impl Schema {
    pub fn new(names: Option<Vec<String>>, kinds: Vec<Kind>) -> Result<Self> {
        let names_fit = names.as_ref().is_none_or(|names| names.len() == kinds.len());
        ensure!(
            names_fit && !kinds.is_empty(),
            Data,
            "the names and kinds of columns do not match"
        );
        let names = names.map(Names::new).transpose()?;
        Ok(Self { names, kinds, conventions: Conventions::default() })
    }

    pub fn with_conventions(self, conventions: Conventions) -> Result<Self> {
        let listed = &conventions.zero_is_missing;
        ensure!(
            listed.is_sorted_by(|a, b| a < b)
                && listed.iter().all(|&feature| self.kinds.get(feature) == Some(&Kind::Number)),
            Data,
            "the columns whose zeros are missing are out of order, or do not hold numbers"
        );
        Ok(Self { conventions, ..self })
    }

    /// The schema of a training table. `levels` chooses each categorical column's dictionary.
    pub fn of(
        table: &Table<'_>,
        mut levels: impl FnMut(&Categories) -> Result<Levels>,
    ) -> Result<Self> {
        let (names, conventions) = (table.names.clone(), Conventions::default());
        let mut schema = Self { names, kinds: Vec::new(), conventions };
        for (position, column) in table.columns.iter().enumerate() {
            let kind = kind_of(column, &mut levels);
            schema.kinds.push(kind.map_err(|error| error.within(schema.key(position)))?);
        }
        Ok(schema)
    }

    /// The schema for training on from this one with `table`. `levels` adds to each dictionary, and
    /// a column that had no values takes the kind that it has now.
    pub fn extended(
        &self,
        table: &Table<'_>,
        mut levels: impl FnMut(&Categories, &Levels) -> Result<Levels>,
    ) -> Result<Self> {
        self.align(table, UnknownCategory::Missing)?;
        let columns = self.find_columns(table)?.into_iter().map(|at| table.column(at));
        let kinds =
            columns.zip(&self.kinds).enumerate().map(|(feature, (column, kind))| match kind {
                Kind::Empty => kind_of(column, |categories| levels(categories, &Levels::default())),
                Kind::Category(known) => {
                    let given = categories_in(column, self.conventions.gaps_in(feature))?;
                    levels(&given, known).map(Kind::Category)
                }
                _ => Ok(kind.clone()),
            });
        Ok(Self { kinds: kinds.collect::<Result<_>>()?, ..self.clone() })
    }

    /// Tells of a category in `table` that the model would know, but for a [slip](Levels::near_miss).
    pub fn near_miss(&self, table: &Table<'_>) -> Option<String> {
        const MOST_TRIED: usize = 64;
        let is_text = |kind: &Kind| matches!(kind, Kind::Category(levels) if levels.has_text());
        let columns = self.kinds.iter().any(is_text).then(|| self.find_columns(table).ok())??;
        self.kinds.iter().zip(columns).enumerate().find_map(|(feature, (kind, at))| {
            let Kind::Category(known) = kind else { return None };
            let given = table.column(at).as_categories()?.levels().iter();
            given.filter(|level| known.code(level).is_none()).take(MOST_TRIED).find_map(|level| {
                let (like, column) = (known.near_miss(level.as_text()?)?, self.key(feature));
                Some(format!(
                    "{column}: the model does not know {level}, though it knows {like}, and takes \
                     it for a new category; mend the spaces or the case of such values"
                ))
            })
        })
    }

    pub fn names(&self) -> Option<&[String]> {
        self.names.as_ref().map(|names| &names.list[..])
    }

    pub fn kinds(&self) -> &[Kind] {
        &self.kinds
    }

    pub fn conventions(&self) -> &Conventions {
        &self.conventions
    }

    /// Whether the two are equal, but that `other` may take more numbers in text for missing.
    pub fn is_covered_by(&self, other: &Self) -> bool {
        let missing_in_text = other.conventions.missing_in_text.clone();
        let is_kept =
            self.conventions.missing_in_text.iter().all(|it| missing_in_text.contains(it));
        let conventions = Conventions { missing_in_text, ..self.conventions.clone() };
        is_kept && Self { conventions, ..self.clone() } == *other
    }

    /// How messages refer to a feature.
    pub fn key(&self, feature: usize) -> ColumnKey {
        self.names().map_or(feature.into(), |names| names[feature].as_str().into())
    }

    pub fn position(&self, key: &ColumnKey) -> Result<usize> {
        key.position(self.names.as_ref(), self.kinds.len())
    }
}

fn kind_of(
    column: &Column<'_>,
    levels: impl FnOnce(&Categories) -> Result<Levels>,
) -> Result<Kind> {
    Ok(match &column.0 {
        Cells::Numbers(_) | Cells::Sparse(..) | Cells::Device(..) => Kind::Number,
        Cells::Instants(_) => Kind::Instant,
        Cells::LocalTimes(_) => Kind::LocalTime,
        Cells::Durations(_) => Kind::Duration,
        Cells::Categories(categories) => Kind::Category(levels(categories)?),
        Cells::Binned(_, bins) => bins.kind.clone(),
    })
}
