//! The details of a [`Booster`] that bindings need for reading tables and showing models.

use std::borrow::Cow;

use boskage_data::{ColumnKind, Conventions, Schema, UnknownCategory};
use boskage_model::{Calibration, Model, PredictRequest, Residuals, Tree};
use boskage_runtime::ensure;

use crate::{Booster, Format, Result, Table};

#[doc(hidden)]
impl Booster {
    /// The whole model, for tests, bindings and the compatibility layers.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Fails unless `model` is valid.
    pub fn from_model(model: Model) -> Result<Self> {
        model.check()?;
        Ok(Self::new(model))
    }

    pub fn objective(&self) -> Option<&str> {
        self.model.objective()
    }

    /// The tree with this `index`, or an error for the user who asked for it.
    pub fn tree(&self, index: usize) -> Result<&Tree> {
        let count = self.model.trees.len();
        ensure!(
            index < count,
            Parameter,
            "there is no tree {index}: the model has {count} tree{}, counted from 0",
            if count == 1 { "" } else { "s" }
        );
        Ok(&self.model.trees[index])
    }

    /// Like [`to_json`](Self::to_json), with only one tree.
    pub fn tree_to_json(&self, index: usize) -> Result<String> {
        self.tree(index)?;
        Ok(self.model.to_json(index..index + 1))
    }

    /// Like [`to_json`](Self::to_json), without the trees.
    pub fn header_to_json(&self) -> String {
        self.model.to_json(0..0)
    }

    /// The names, kinds and categories of the columns that the model was trained on.
    pub fn schema(&self) -> &Schema {
        &self.model.schema
    }

    /// The name of a feature that trees split on, which may be derived from the columns.
    pub fn feature_name(&self, feature: usize) -> Option<Cow<'_, str>> {
        self.model.feature_name(feature)
    }

    pub fn feature_kind(&self, feature: usize) -> &ColumnKind {
        self.model.feature_kind(feature)
    }

    /// A copy of the model that records how its training files were written.
    pub fn with_conventions(&self, conventions: Conventions) -> Result<Self> {
        let mut model = self.model.clone();
        model.schema = model.schema.with_conventions(conventions)?;
        Self::from_model(model)
    }

    pub fn categorical_features(&self) -> Vec<usize> {
        let kinds = self.schema().kinds();
        let is_categorical = |&feature: &usize| matches!(kinds[feature], ColumnKind::Category(_));
        (0..kinds.len()).filter(is_categorical).collect()
    }

    /// Whether it is an XGBoost model that stores the codes of its categories but not their names.
    pub fn knows_only_category_codes(&self) -> bool {
        // A code is neither text nor negative, and categories are sorted.
        let has_names = |kind: &ColumnKind| match kind {
            ColumnKind::Category(categories) => {
                categories.has_text()
                    || categories.first().is_some_and(|first| first.as_number() < Some(0.0))
            }
            _ => false,
        };
        self.model.unknown_category == UnknownCategory::Unlisted
            && self.schema().conventions().absent_is_missing
            && !self.schema().kinds().iter().any(has_names)
    }

    /// Fails if the model cannot read `table`.
    pub fn check_table(&self, table: &Table<'_>) -> Result<()> {
        let (model, needed) = (&self.model, self.needed_features());
        let features = model.schema.align_needed(table, model.unknown_category, needed)?;
        PredictRequest::read_offsets(&features, &model.offset_features).map(drop)
    }

    /// Each column of `table` as the trees read it, with codes for categories and seconds for times.
    pub fn feature_values(&self, table: &Table<'_>) -> Result<Vec<Vec<f64>>> {
        let (model, needed) = (&self.model, self.needed_features());
        let features = model.schema.align_needed(table, model.unknown_category, needed)?;
        (0..features.count()).map(|feature| features.column(feature)).collect()
    }

    /// A copy that is calibrated with `residuals`, which pickles of release 0.1 hold beside the model.
    pub fn with_residuals(&self, residuals: &[f64]) -> Self {
        self.with_calibration(Calibration::Residuals(Residuals::new(
            residuals,
            self.model.outputs(),
            Vec::new(),
        )))
    }

    /// Whether its calibration is for sets of classes, and not for intervals.
    pub fn predicts_sets(&self) -> bool {
        matches!(self.model.calibration, Some(Calibration::TrueClasses(_)))
    }

    pub fn predicts_intervals(&self) -> bool {
        self.model.link.family().is_some() || (self.is_calibrated() && !self.predicts_sets())
    }

    /// [`with_metadata`](Self::with_metadata), for a model that is about to be saved in this `format`.
    pub fn with_metadata_for(
        &self,
        format: Format,
        entries: Vec<(String, String)>,
    ) -> Result<Self> {
        ensure!(
            entries.is_empty() || format == Format::Boskage,
            Parameter,
            "only Boskage's own format keeps metadata, and {format} does not; drop one of the two"
        );
        Ok(self.with_metadata(entries))
    }

    /// What [`save`](Self::save) writes.
    pub fn file_content(&self) -> Vec<u8> {
        self.model.to_file()
    }
}

#[cfg(feature = "train")]
#[doc(hidden)]
impl crate::Predictor<'_> {
    /// Writes the predictions to an array on a GPU, which is also the default device.
    pub fn predict_into(
        mut self,
        table: &Table<'_>,
        out: &mut boskage_gpu::ForeignRoom,
    ) -> Result<()> {
        self.execution.device.get_or_insert(crate::Device::Cuda(out.device()));
        let (executor, request) = self.prepare(table)?;
        executor.predict_into(&request, self.booster, out)
    }
}
