//! What a reviewer should look into: columns that look like leaks or ids, and a model that has learned nothing.

use std::collections::HashSet;

use boskage_data::ColumnKind;

use super::influence::RankedColumn;
use super::outcomes::Scale;
use super::scores::Score;
use super::{Subject, numbers};
use crate::{Result, Table};

/// A column looks like a leak if it alone explains this share of the variance of the labels' ranks.
const LEAK_SHARE: f64 = 0.95;
const LEAK_SEGMENTS: usize = 50;
/// So many of the most important columns are checked for that.
const MAX_SUSPECTS: usize = 10;
/// A column looks like an id if this share of its whole numbers or categories are distinct...
const ID_SHARE: f64 = 0.98;
/// ...among at least so many.
const MIN_ID_ROWS: usize = 50;

pub(super) fn find(
    subject: &Subject<'_>,
    table: &Table<'_>,
    ranked: &[RankedColumn],
    scores: &[Score],
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if !scores[0].beats_constant {
        warnings.push("On these rows, the model does no better than a constant prediction.".into());
    }
    let ranks = Vec::from_iter(
        subject.outcomes.series.iter().map(|series| ranks_of(&series.observed, &subject.rows)),
    );
    for ranked in
        ranked.iter().take(MAX_SUSPECTS).filter(|_| subject.outcomes.scale != Scale::Censored)
    {
        let share = explained_share(subject, ranked.column, &ranks)?;
        if share >= LEAK_SHARE {
            warnings.push(format!(
                "“{}” looks like a leak: by itself it explains {} of the outcome. Check that it is known before \
                 the outcome is, and is not worked out from it.",
                subject.column_name(ranked.column),
                numbers::percent(share)
            ));
        }
    }
    let positions = subject.booster.schema().find_present(table)?;
    let listed = table.listed_columns().count();
    for (column, position) in positions.into_iter().enumerate() {
        let Some(position) = position.filter(|&position| position < listed) else { continue };
        if is_like_id(subject, column, table.column(position).as_categories())? {
            let is_used = subject.booster.needed_features().binary_search(&column).is_ok();
            warnings.push(format!(
                "“{}” looks like an id: nearly every row has its own value. {}",
                subject.column_name(column),
                if is_used {
                    "What the model has learned from it may not hold for new rows."
                } else {
                    "The model ignores it."
                }
            ));
        }
    }
    Ok(warnings)
}

/// The rank of each of the `rows` by its value. Ties share theirs.
fn ranks_of(values: &[f64], rows: &[usize]) -> Vec<f64> {
    let mut sorted = Vec::from_iter(rows.iter().map(|&row| values[row]));
    sorted.sort_by(f64::total_cmp);
    let rank = |value: &f64| {
        sorted.partition_point(|other| other < value)
            + sorted.partition_point(|other| other <= value)
    };
    values.iter().map(|value| rank(value) as f64).collect()
}

/// The share of the variance of all the series' `ranks` that lies between the segments of a `column`.
fn explained_share(subject: &Subject<'_>, column: usize, ranks: &[Vec<f64>]) -> Result<f64> {
    let segments = subject.segments(column, LEAK_SEGMENTS)?;
    let (mut between, mut total) = (0.0, 0.0);
    for ranks in ranks {
        let mean = subject.mean(ranks, &subject.rows);
        let square = |row: usize, value: f64| subject.weight(row) * (value - mean) * (value - mean);
        total += subject.rows.iter().map(|&row| square(row, ranks[row])).sum::<f64>();
        for segment in &segments {
            let own = subject.mean(ranks, &segment.rows);
            between += segment.rows.iter().map(|&row| square(row, own)).sum::<f64>();
        }
    }
    Ok(if total > 0.0 { between / total } else { 0.0 })
}

/// `given` has the column's categories, if the user gave it as such. The model may know none of them.
fn is_like_id(
    subject: &Subject<'_>,
    column: usize,
    given: Option<&boskage_data::Categories>,
) -> Result<bool> {
    let keys: Option<Vec<u64>> = match (subject.booster.feature_kind(column), given) {
        (ColumnKind::Category(_), Some(given)) => Some(
            subject
                .rows
                .iter()
                .filter_map(|&row| given.position(row))
                .map(|at| at as u64)
                .collect(),
        ),
        (ColumnKind::Number, _) => {
            let values = subject.features.column(column)?;
            let present =
                subject.rows.iter().map(|&row| values[row]).filter(|value| !value.is_nan());
            present.map(|value| (value.fract() == 0.0).then_some(value.to_bits())).collect()
        }
        _ => None,
    };
    let keys = keys.unwrap_or_default();
    Ok(keys.len() >= MIN_ID_ROWS
        && HashSet::<&u64>::from_iter(&keys).len() as f64 >= ID_SHARE * keys.len() as f64)
}
