//! Matches a table, or one row, to what a model was trained on.

use std::collections::HashMap;
use std::sync::Arc;

use boskage_runtime::{Result, bail, did_you_mean, ensure, short_list};

use crate::column::Cells;
use crate::conventions::Gaps;
use crate::features::Feature;
use crate::{
    Categories, Cell, Column, Features, Kind, Level, Levels, Schema, Table, UnknownCategory,
};

impl Schema {
    /// The table's cells as this schema's features. Columns are matched by name if both sides have
    /// names, and otherwise by position.
    pub fn align<'a>(&self, table: &Table<'a>, unknown: UnknownCategory) -> Result<Features<'a>> {
        let columns = self.find_columns(table)?.into_iter().map(|at| table.column(at));
        let features = columns.zip(self.kinds()).enumerate().map(|(feature, (column, kind))| {
            let gaps = self.conventions().gaps_in(feature);
            interpret(column, kind, gaps, unknown).map_err(|error| error.within(self.key(feature)))
        });
        Ok(Features::new(table.rows(), features.collect::<Result<_>>()?))
    }

    /// The same for one row, which has a cell for each feature. Only an error allocates.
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
                (Cell::Number(number), Kind::Number) => number,
                _ => read_cell(cell, kind, unknown).map_err(|it| it.within(self.key(feature)))?,
            };
        }
        for &feature in &self.conventions().zero_is_missing {
            out[feature] = Gaps::Zeros.read(out[feature]);
        }
        Ok(())
    }

    /// The features' names, each in the spelling that it has among those `given`.
    pub fn names_among<'n>(&'n self, given: &'n [String]) -> Option<Vec<&'n String>> {
        let ours = self.names()?;
        if !self.conventions().spaces_are_underscores {
            return Some(ours.iter().collect());
        }
        let mut spellings = HashMap::<String, Vec<&String>>::new();
        given
            .iter()
            .for_each(|name| spellings.entry(name.replace(' ', "_")).or_default().push(name));
        let spelt = |name| match spellings.get(name).map(Vec::as_slice) {
            Some(&[only]) => only,
            _ => name,
        };
        Some(ours.iter().map(spelt).collect())
    }

    /// For each feature, its position in the table.
    pub fn find_columns(&self, table: &Table<'_>) -> Result<Vec<usize>> {
        let (Some(ours), Some(theirs)) = (&self.names, &table.names) else {
            let (given, needed) = (table.columns(), self.kinds().len());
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
        let wanted = self.names_among(&theirs.list).unwrap_or_default();
        let absent: Vec<_> = wanted.iter().filter(|name| theirs.position(name).is_none()).collect();
        if let Some(first) = absent.first() {
            let spare = theirs.list.iter().filter(|name| ours.position(name).is_none());
            let hint = did_you_mean(first, spare.map(String::as_str));
            let absent = short_list(absent.iter().map(|name| format!("{name:?}")));
            bail!(Data, "the table lacks columns that the model was trained on: {absent}{hint}");
        }
        Ok(wanted.iter().filter_map(|name| theirs.position(name)).collect())
    }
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
        (Kind::Category(known), Cells::Binned(codes, bins)) => {
            let given = categories_in(column, gaps)?;
            check_categories(&given, known, unknown)?;
            let code = |level| or_unknown(known.code_at_any_width(level), known, unknown);
            Feature::Binned(
                codes.clone(),
                given.levels().iter().map(code).collect(),
                Arc::clone(bins),
            )
        }
        (_, Cells::Binned(codes, bins)) if *kind == bins.kind && gaps != Gaps::Zeros => {
            Feature::Binned(codes.clone(), bins.values.clone(), Arc::clone(bins))
        }
        // A column with no values has whatever type its container guessed.
        _ if column.is_all_missing() => Feature::Missing,
        (Kind::Number, Cells::Categories(categories)) => {
            if let Some((row, text)) = categories.find(|level| level.as_text().is_some(), |_| true)
            {
                bail!(Row(row), "it holds {text}, but the model was trained on numbers there");
            }
            let numbers = categories.recoding(|level| Some(gaps.read(level.as_number()?)));
            Feature::Recoded(categories.clone(), numbers)
        }
        (Kind::Category(levels), _) => {
            let categories = categories_in(column, gaps)?;
            check_categories(&categories, levels, unknown)?;
            let codes = categories.recoding(|level| {
                Some(or_unknown(levels.code_at_any_width(level), levels, unknown))
            });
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
        (_, Cells::Categories(categories)) => bail!(
            Data,
            "it holds text or categories, such as {}, but the model was trained on {} there; \
             convert it to those, since text is not parsed",
            short_list(categories.levels().first()),
            kind.description()
        ),
        _ => bail!(
            Data,
            "it holds {}, but the model was trained on {} there",
            column.description(),
            kind.description()
        ),
    })
}

fn read_cell(cell: Cell<'_>, kind: &Kind, unknown: UnknownCategory) -> Result<f64> {
    let value = match (kind, cell) {
        (Kind::Empty, _) | (_, Cell::Missing) => Some(f64::NAN),
        (_, Cell::Number(number)) if number.is_nan() => Some(f64::NAN),
        (Kind::Category(levels), _) => {
            let (code, is_text) = match cell {
                Cell::Text(text) => (levels.code_of_text(text), true),
                _ => (cell.to_level().and_then(|level| levels.code_at_any_width(&level)), false),
            };
            let is_refused = unknown == UnknownCategory::Error || is_of_other_type(is_text, levels);
            (code.is_some() || !is_refused).then(|| or_unknown(code, levels, unknown))
        }
        (_, Cell::Number(number)) => Some(number),
        (_, Cell::Integer(integer)) => Some(integer as f64),
        (_, Cell::Text(_)) => None,
    };
    // A column of that one cell has the reason.
    let as_column = || Ok(interpret(&cell.to_column(), kind, Gaps::None, unknown)?.number(0));
    value.map_or_else(as_column, Ok)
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
pub(crate) fn categories_in(column: &Column<'_>, gaps: Gaps) -> Result<Arc<Categories>> {
    match &column.0 {
        Cells::Sparse(matrix, at) => Ok(Arc::new(matrix.levels(*at, gaps).collect())),
        Cells::Binned(_, bins) => match &bins.kind {
            Kind::Category(levels) => Ok(Arc::new(levels.iter().cloned().map(Some).collect())),
            _ => column.to_categories(),
        },
        _ => column.to_categories(),
    }
}

fn check_categories(given: &Categories, known: &Levels, unknown: UnknownCategory) -> Result<()> {
    let of_other_type = |level: &Level| is_of_other_type(level.as_text().is_some(), known);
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
        && let Some((row, level)) =
            given.find(|level| known.code_at_any_width(level).is_none(), |_| true)
    {
        bail!(
            Row(row),
            "it holds {level}, which training never saw; a model trained with \
             unknown_category=\"missing\" treats it as missing"
        );
    }
    Ok(())
}
