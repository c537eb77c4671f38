//! Which categories a schema lists: the most frequent ones, up to [`MAX_CATEGORIES`] in a column.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use boskage_collective::Collective;
use boskage_data::{Categories, ColumnKind, Level, Levels, StoredLevel, UnknownCategory};
use boskage_model::Model;
use boskage_runtime::{Result, bail};

use super::{Binning, MAX_CATEGORIES};
use crate::fixed_point::multiplicity;
use crate::params::Settings;

/// The `known` categories, followed by the column's other ones by decreasing weight over all shards. A
/// category that occurs only in rows of weight 0 is left out.
pub(super) fn by_frequency(
    column: &Categories,
    known: &Levels,
    weights: Option<&[f64]>,
    collective: &(dyn Collective + 'static),
) -> Result<Vec<Level>> {
    let local = column.totals(|row| weights.map_or(1, |weights| multiplicity(weights[row])));
    let local = local.into_iter().map(|(category, count)| (StoredLevel(category), count));
    let by_shard = collective.share(Vec::from_iter(local))?;

    let mut counts = BTreeMap::<Level, u64>::new();
    for (StoredLevel(category), count) in by_shard.into_iter().flatten() {
        // A column of booleans must give the same model as one of 0 and 1.
        let category = match category {
            Level::Bool(flag) => Level::from(i64::from(flag)),
            other => other,
        };
        *counts.entry(category).or_default() += count;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    let new = counts
        .into_iter()
        .map(|(category, _)| category)
        .filter(|category| known.code_at_any_width(category).is_none());
    Ok(known.iter().cloned().chain(new).collect())
}

impl Binning {
    /// Returns a warning for each column that had more than [`MAX_CATEGORIES`] categories. Such a column
    /// is an error if the model must know every category.
    pub(crate) fn check_category_limit(&self, settings: &Settings) -> Result<Vec<String>> {
        let mut truncated = self.truncated_features.iter().map(|&feature| self.schema.key(feature));
        if settings.unknown_category == UnknownCategory::Error
            && let Some(column) = truncated.next()
        {
            bail!(
                Data,
                "{column} has more categories than the 65,535 that a model can list, so under \
                 unknown_category=\"error\" it would refuse its own rows; drop the column or that setting"
            );
        }
        // Nothing is lost if the categories that were cut off had only one row each.
        if self.max_repeated_categories() < MAX_CATEGORIES {
            return Ok(Vec::new());
        }
        let warning = |column| {
            format!(
                "{column} has more categories than the 65,535 that a model can list, so the least \
                 frequent ones count as unknown; if the column is an id, drop it"
            )
        };
        Ok(truncated.map(warning).collect())
    }
}

/// Removes the categories of the columns that `model` does not use, so that its file does not
/// reveal them.
pub(crate) fn drop_unused_categories(model: Model) -> Model {
    let is_categorical = |kind: &ColumnKind| matches!(kind, ColumnKind::Category(_));
    if !model.schema.kinds().iter().any(is_categorical) {
        return model;
    }
    let needed = model.needed_features();
    let kinds = model.schema.kinds().iter().enumerate().map(|(feature, kind)| {
        if is_categorical(kind) && needed.binary_search(&feature).is_err() {
            ColumnKind::Category(Levels::default())
        } else {
            kind.clone()
        }
    });
    Model { schema: model.schema.with_kinds(kinds.collect()), ..model }
}
