//! The bins for a refit, which keeps a model's splits and computes new leaf values.

use std::collections::BTreeMap;

use boskage_data::{FeatureLocation, Table, UnknownCategory};
use boskage_model::{Deriver, Model, SplitTest};
use boskage_runtime::{Result, ThreadPool, ensure};

use super::{BinnedColumn, Binning, MAX_CATEGORIES};

impl Binning {
    /// Uses the model's own thresholds as bin edges, so that each of its splits falls between bins.
    pub(crate) fn of_model(
        model: &Model,
        table: &Table<'_>,
        thread_pool: &ThreadPool,
    ) -> Result<Self> {
        let (schema, unknown_category) = (model.schema.clone(), model.unknown_category);
        let needed_features = model.needed_features();
        let mut features = schema.align_needed(table, unknown_category, &needed_features)?;
        let derived_values =
            Deriver::new(&model.transform.derived, &schema).columns(&features, thread_pool)?;
        derived_values.iter().for_each(|values| features.push(values.clone()));

        let mut columns = Vec::new();
        for (feature, edges) in thresholds_by_feature(model) {
            ensure!(
                edges.len() < MAX_CATEGORIES,
                Data,
                "the model has {} thresholds on {}; the limit for a refit is {}",
                edges.len(),
                model.derived_feature(feature).map_or_else(
                    || schema.key(feature).to_string(),
                    |derived| derived.name(&schema)
                ),
                MAX_CATEGORIES - 1
            );
            // The values are not counted here, so the density only tells how the column is stored.
            let is_sparse = matches!(features.location(feature), FeatureLocation::Sparse);
            let density = if is_sparse { 0.0 } else { 1.0 };
            let mut column =
                BinnedColumn::new(feature, model.feature_kind(feature), edges, density);
            if unknown_category == UnknownCategory::Unlisted {
                // Unknown categories get the code after the last known one.
                column.categories = column.categories.map(|known| known + 1);
            }
            columns.push(column);
        }
        Ok(Self {
            transform: model.transform.clone(),
            derived_values,
            unknown_category,
            needed_features: Some(needed_features),
            truncated_features: Vec::new(),
            ..Self::from_columns(schema, columns)
        })
    }
}

/// The distinct thresholds, in increasing order, of each feature that the model splits on. A
/// categorical feature has an empty list.
fn thresholds_by_feature(model: &Model) -> BTreeMap<usize, Vec<f64>> {
    let mut by_feature = BTreeMap::<usize, Vec<f64>>::new();
    for split in model.trees.iter().flat_map(|tree| tree.splits()) {
        let thresholds = by_feature.entry(split.feature).or_default();
        if let SplitTest::AtMost(threshold) = split.test {
            // Adding 0 turns -0 into 0.
            thresholds.push(threshold + 0.0);
        }
    }
    for thresholds in by_feature.values_mut() {
        thresholds.sort_by(f64::total_cmp);
        thresholds.dedup();
    }
    by_feature
}
