//! What a model knows of its columns, and how a new table is matched to them.

use std::sync::Arc;

use boskage_runtime::{Result, bail, did_you_mean, ensure, short_list};

use crate::column::Cells;
use crate::conventions::Gaps;
use crate::features::Feature;
use crate::table::Names;
use crate::{Categories, Column, ColumnKey, Conventions, Features, Level, Levels, Table};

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

impl UnknownCategory {
    /// The code that a model with these `levels` reads `level` as, unless that is missing.
    fn code(self, level: &Level, levels: &Levels) -> Option<f64> {
        let unknown = (self == Self::Unlisted).then_some(levels.len());
        levels.code_at_any_width(level).or(unknown).map(|code| code as f64)
    }
}

/// The names and kinds of a model's features.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    names: Option<Names>,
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

    pub fn names(&self) -> Option<&[String]> {
        self.names.as_ref().map(|names| &names.list[..])
    }

    pub fn kinds(&self) -> &[Kind] {
        &self.kinds
    }

    pub fn conventions(&self) -> &Conventions {
        &self.conventions
    }

    /// How messages refer to a feature.
    pub fn key(&self, feature: usize) -> ColumnKey {
        self.names().map_or(feature.into(), |names| names[feature].as_str().into())
    }

    pub fn position(&self, key: &ColumnKey) -> Result<usize> {
        key.position(self.names.as_ref(), self.kinds.len())
    }

    /// The table's cells as this schema's features. Columns are matched by name if both sides have
    /// names, and otherwise by position.
    pub fn align<'a>(&self, table: &Table<'a>, unknown: UnknownCategory) -> Result<Features<'a>> {
        let columns = self.find_columns(table)?.into_iter().map(|at| table.column(at));
        let features = columns.zip(&self.kinds).enumerate().map(|(feature, (column, kind))| {
            let gaps = self.conventions.gaps_in(feature);
            interpret(column, kind, gaps, unknown).map_err(|error| error.within(self.key(feature)))
        });
        Ok(Features::new(table.rows(), features.collect::<Result<_>>()?))
    }

    fn find_columns(&self, table: &Table<'_>) -> Result<Vec<usize>> {
        let (Some(ours), Some(theirs)) = (&self.names, &table.names) else {
            let (given, needed) = (table.columns(), self.kinds.len());
            ensure!(
                given == needed,
                Data,
                "the table has {given} columns, but the model was trained on {needed}"
            );
            // Such labels may be meant as names or be left over from a shuffle, and the two differ.
            ensure!(
                self.names.iter().chain(&table.names).all(|names| names.numbers().is_none()),
                Data,
                "the columns of this table or of the training table are labelled 0 to {} out of \
                 order, and those of the other are not; sort them by label, or name them",
                needed - 1
            );
            return Ok((0..needed).collect());
        };
        let absent: Vec<_> =
            ours.list.iter().filter(|name| theirs.position(name).is_none()).collect();
        if let Some(first) = absent.first() {
            let spare = theirs.list.iter().filter(|name| ours.position(name).is_none());
            let hint = did_you_mean(first, spare.map(String::as_str));
            let absent = short_list(absent.iter().map(|name| format!("{name:?}")));
            bail!(Data, "the table lacks columns that the model was trained on: {absent}{hint}");
        }
        Ok(ours.list.iter().filter_map(|name| theirs.position(name)).collect())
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
    })
}

fn interpret<'a>(
    column: &Column<'a>,
    kind: &Kind,
    gaps: Gaps,
    unknown: UnknownCategory,
) -> Result<Feature<'a>> {
    Ok(match (kind, &column.0) {
        (Kind::Empty, _) => Feature::Missing,
        (Kind::Number, Cells::Numbers(chunks)) if gaps == Gaps::Zeros => {
            Feature::Nonzero(chunks.clone())
        }
        (Kind::Number, Cells::Device(..)) if gaps == Gaps::Zeros => bail!(
            Device,
            "the model takes its zeros for missing values, which it can do only with a table in \
             host memory"
        ),
        (Kind::Number, Cells::Numbers(chunks))
        | (Kind::Instant, Cells::Instants(chunks))
        | (Kind::LocalTime, Cells::LocalTimes(chunks))
        | (Kind::Duration, Cells::Durations(chunks)) => Feature::Plain(chunks.clone()),
        (Kind::Number, Cells::Sparse(matrix, at)) => Feature::Sparse(matrix.clone(), *at, gaps),
        (Kind::Number, Cells::Device(matrix, at)) => Feature::Device(matrix.clone(), *at),
        // A column with no values has whatever type its container guessed.
        _ if column.is_all_missing() => Feature::Missing,
        (Kind::Number, Cells::Categories(categories)) => {
            if let Some((row, text)) = categories.find(|level| level.as_text().is_some(), |_| true)
            {
                bail!(Data, "row {row} holds {text}, but the model was trained on numbers there");
            }
            let numbers = categories.recoding(|level| Some(gaps.read(level.as_number()?)));
            Feature::Recoded(categories.clone(), numbers)
        }
        (Kind::Category(levels), _) => {
            let categories = categories_in(column, gaps)?;
            check_categories(&categories, levels, unknown)?;
            let codes = categories.recoding(|level| unknown.code(level, levels));
            Feature::Recoded(categories, codes)
        }
        (Kind::Instant, Cells::LocalTimes(_)) => bail!(
            Data,
            "its times have no zone, but those that the model was trained on had one; give them \
             the zone that they are in"
        ),
        (Kind::LocalTime, Cells::Instants(_)) => bail!(
            Data,
            "its times have a zone, but those that the model was trained on had none; convert \
             them to the zone that those were in, and then remove it"
        ),
        _ => bail!(
            Data,
            "it holds {}, but the model was trained on {} there",
            column.description(),
            kind.description()
        ),
    })
}

fn categories_in(column: &Column<'_>, gaps: Gaps) -> Result<Arc<Categories>> {
    match &column.0 {
        Cells::Sparse(matrix, at) => Ok(Arc::new(matrix.levels(*at, gaps).collect())),
        _ => column.to_categories(),
    }
}

fn check_categories(given: &Categories, known: &Levels, unknown: UnknownCategory) -> Result<()> {
    // The number 7 for the text "7" is a mistake in loading, not a new category.
    let of_other_type = |level: &Level| match level.as_text() {
        Some(_) => known.has_numbers() && !known.has_text(),
        None => known.has_text() && !known.has_numbers(),
    };
    if let Some((row, level)) = given.find(of_other_type, |_| true) {
        let (theirs, ours) =
            if known.has_text() { ("a number", "text") } else { ("text", "numbers") };
        bail!(
            Data,
            "row {row} holds {level}, which is {theirs}, but the model's categories are {ours}: {}",
            short_list(known.iter())
        );
    }
    if unknown == UnknownCategory::Error
        && let Some((row, level)) =
            given.find(|level| known.code_at_any_width(level).is_none(), |_| true)
    {
        bail!(
            Data,
            "row {row} holds {level}, which training never saw; a model trained with \
             unknown_category=\"missing\" treats it as missing"
        );
    }
    Ok(())
}
