//! A small model of how large another model's error is likely to be.

use std::fmt;
use std::sync::Arc;

use boskage_data::{Column, ColumnKind, Features, Table};
use boskage_runtime::{Result, ThreadPool};

use crate::{FeatureId, Link, Model, ModelCache, Output, PredictOptions, PredictRequest};

#[derive(Clone)]
pub struct NoiseModel {
    /// The other model's features that are its first columns. Its last one is that model's prediction.
    pub(crate) features: Vec<FeatureId>,
    pub(crate) model: Arc<Model>,
    cache: Arc<ModelCache>,
}

impl NoiseModel {
    /// The `model` has been trained on a [`table`](Self::table) of these `features`.
    pub fn new(features: Vec<FeatureId>, model: Model) -> Self {
        Self { features, model: Arc::new(model), cache: Arc::default() }
    }

    /// The `chosen` ones of a model's `features`, with codes for categories, and then its `predictions`.
    pub fn table(
        features: &Features<'_>,
        chosen: &[FeatureId],
        predictions: Vec<f64>,
    ) -> Result<Table<'static>> {
        let columns =
            chosen.iter().map(|&feature| features.column(feature)).chain([Ok(predictions)]);
        Table::from_columns(
            columns.map(|values| values.map(Column::from)).collect::<Result<Vec<_>>>()?,
        )
    }

    /// The expected size of each row's error, from the other model's `features` and `predictions`.
    pub fn predict(
        &self,
        features: &Features<'_>,
        predictions: Vec<f64>,
        thread_pool: &ThreadPool,
    ) -> Result<Vec<f64>> {
        let table = Self::table(features, &self.features, predictions)?;
        let options = PredictOptions::new(&self.model, Output::Value, None)?;
        PredictRequest::new(options, &self.cache, &table, None, thread_pool)?
            .run(&self.cache, thread_pool)
    }

    /// The other model's features that its trees read.
    pub(crate) fn used_features(&self) -> impl Iterator<Item = FeatureId> {
        self.model
            .needed_features()
            .into_iter()
            .filter_map(|column| self.features.get(column).copied())
    }

    pub(super) fn fits(&self, other: &Model) -> bool {
        let Self { features, model, .. } = self;
        let has_numbers = |&feature: &FeatureId| {
            feature < other.feature_count() && *other.feature_kind(feature) != ColumnKind::Text
        };
        features.iter().all(has_numbers)
            && model.schema.kinds().len() == features.len() + 1
            && (model.link, model.outputs(), model.needs_offset) == (Link::Exp, 1, false)
            && model.calibration.is_none()
            && model.check().is_ok()
    }
}

impl PartialEq for NoiseModel {
    fn eq(&self, other: &Self) -> bool {
        (&self.features, &self.model) == (&other.features, &other.model)
    }
}

impl fmt::Debug for NoiseModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NoiseModel").field("features", &self.features).finish_non_exhaustive()
    }
}
