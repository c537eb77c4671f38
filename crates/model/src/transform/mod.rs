//! From the columns that users give to the features that trees split on.
//!
//! A model of `n` input columns has those columns as its features `0..n`. Any [`DerivedFeature`]s
//! follow, in order. Prediction applies the transform. SHAP values and importances are computed for
//! features, and then attributed to input columns, so users never need to know of the others.

mod derived;

use std::borrow::Cow;

use boskage_data::{ColumnKind, Features, Schema};
use boskage_runtime::{Result, ensure, ensure_memory};

pub use self::derived::{DerivedFeature, Operator};
use crate::Model;

/// The position of a column in the model's [`Schema`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InputColumn(pub usize);

/// The index of a value that trees read: an input column's position, or a derived feature's index
/// plus the number of input columns.
pub type FeatureId = usize;

/// The features that a model derives from its input columns. The default is the identity.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transform {
    pub derived: Vec<DerivedFeature>,
}

impl Transform {
    pub fn is_identity(&self) -> bool {
        self.derived.is_empty()
    }

    /// Appends the derived features to a table's `inputs`.
    pub(crate) fn apply<'a>(&self, mut inputs: Features<'a>) -> Result<Features<'a>> {
        let (rows, count) = (inputs.rows(), self.derived.len());
        let bytes = rows.saturating_mul(count * size_of::<f64>());
        ensure_memory(bytes, format_args!("{count} derived features of {rows} rows"))?;
        for feature in &self.derived {
            let values = feature.for_table(&inputs)?;
            inputs.push(values);
        }
        Ok(inputs)
    }

    /// Fills the end of a `row` of features from the input columns at its start.
    #[inline]
    pub(crate) fn apply_to_row(&self, row: &mut [f64]) {
        let (inputs, derived) = row.split_at_mut(row.len() - self.derived.len());
        for (value, feature) in derived.iter_mut().zip(&self.derived) {
            *value = feature.for_row(inputs);
        }
    }

    /// Checks that every derived feature can be computed from the `schema`'s columns.
    pub(crate) fn check(&self, schema: &Schema) -> Result<()> {
        for (index, feature) in self.derived.iter().enumerate() {
            ensure!(
                feature.fits(schema),
                ModelFile,
                "derived feature {index} does not fit its columns"
            );
        }
        Ok(())
    }
}

/// The features of a model, whether they are input columns or derived.
impl Model {
    /// The number of input columns plus the number of derived features.
    pub fn feature_count(&self) -> usize {
        self.schema.kinds().len() + self.transform.derived.len()
    }

    /// `None` for a feature that is an input column.
    pub fn derived_feature(&self, feature: FeatureId) -> Option<&DerivedFeature> {
        self.transform.derived.get(feature.checked_sub(self.schema.kinds().len())?)
    }

    pub fn feature_kind(&self, feature: FeatureId) -> &ColumnKind {
        match self.derived_feature(feature) {
            Some(derived) => derived.kind(),
            None => &self.schema.kinds()[feature],
        }
    }

    /// `None` for an input column of a model without names.
    pub fn feature_name(&self, feature: FeatureId) -> Option<Cow<'_, str>> {
        match self.derived_feature(feature) {
            Some(derived) => Some(derived.name(&self.schema).into()),
            None => self.schema.names().map(|names| names[feature].as_str().into()),
        }
    }

    /// The input columns that `feature` is, or is computed from.
    pub(crate) fn columns_of(&self, feature: FeatureId) -> Vec<usize> {
        match self.derived_feature(feature) {
            Some(derived) => derived.sources().iter().map(|&InputColumn(column)| column).collect(),
            None => vec![feature],
        }
    }
}
