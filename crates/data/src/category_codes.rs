//! Maps a table's categories to a model's codes, and refuses those that are surely mistakes.

use std::sync::Arc;

use boskage_runtime::{Result, bail, short_list};

use crate::column::ColumnData;
use crate::missing_rule::MissingRule;
use crate::{Categories, Column, ColumnKind, Level, Levels, UnknownCategory};

/// What a model that has the `known` levels reads for `level`.
pub(crate) fn code_of(
    level: &Level,
    known: &Levels,
    missing: &MissingRule,
    unknown: UnknownCategory,
) -> f64 {
    if missing.masks(level) {
        return f64::NAN;
    }
    code_or_unknown(known.code_at_any_width(level), known, unknown)
}

/// What a model reads for a category that has this `code` among its `levels`, or none.
pub(crate) fn code_or_unknown(
    code: Option<usize>,
    levels: &Levels,
    unknown: UnknownCategory,
) -> f64 {
    let unlisted = (unknown == UnknownCategory::Unlisted).then_some(levels.len());
    code.or(unlisted).map_or(f64::NAN, |code| code as f64)
}

/// Whether a value is text where all the model's categories are numbers, or the reverse. The number
/// 7 in place of the text "7" is a mistake in loading, not a new category.
pub(crate) fn is_of_other_type(is_text: bool, known: &Levels) -> bool {
    known.has_text() != known.has_numbers() && known.has_text() != is_text
}

/// The column as categories. For a binned column, that is one row for each level.
pub(crate) fn categories_in(column: &Column<'_>, missing: &MissingRule) -> Result<Arc<Categories>> {
    match &column.0 {
        ColumnData::Sparse(matrix, position) => {
            Ok(Arc::new(matrix.levels(*position, missing).collect()))
        }
        ColumnData::Binned(_, bins) => match &bins.kind {
            ColumnKind::Category(levels) => {
                Ok(Arc::new(levels.iter().cloned().map(Some).collect()))
            }
            _ => column.to_categories(),
        },
        _ => column.to_categories(),
    }
}

/// Fails on a category of the wrong type, or on an unknown one if that is an error.
pub(crate) fn check_categories(
    given: &Categories,
    known: &Levels,
    missing: &MissingRule,
    unknown: UnknownCategory,
) -> Result<()> {
    let of_other_type =
        |level: &Level| is_of_other_type(level.as_text().is_some(), known) && !missing.masks(level);
    if let Some((row, level)) = given.find(of_other_type, |_| true) {
        let (given_type, model_type) =
            if known.has_text() { ("a number", "text") } else { ("text", "numbers") };
        bail!(
            Row(row),
            "it holds {level}, which is {given_type}, but the model's categories are {model_type}: {}",
            short_list(known.iter())
        );
    }
    if unknown == UnknownCategory::Error
        && let Some((row, level)) = given.find(
            |level| known.code_at_any_width(level).is_none() && !missing.masks(level),
            |_| true,
        )
    {
        bail!(
            Row(row),
            "it holds {level}, which training never saw; a model trained with \
             unknown_category=\"missing\" treats it as missing"
        );
    }
    Ok(())
}
