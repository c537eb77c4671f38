//! From the columns that users give to the features that trees split on.
//!
//! A model of `n` input columns has those columns as its features `0..n`. Any [`DerivedFeature`]s
//! follow, in order. Prediction applies the transform. SHAP values and importances are computed for
//! features, and then attributed to input columns, so users never need to know of the others.

mod calendar;
mod derived;
mod deriver;
mod statistic;
mod terms;
mod text_reader;
mod text_score;

use std::borrow::Cow;

use boskage_data::{ColumnKind, Schema};
use boskage_runtime::{Result, ensure};

pub use self::calendar::CalendarPart;
pub use self::derived::{DerivedFeature, Operator};
pub use self::deriver::Deriver;
pub use self::statistic::{Combination, KeyReader, Statistic, StatisticKind};
pub use self::terms::{Term, TermIndex, TermKind, Tokenizer};
pub use self::text_score::{TextScore, Vocabulary};
use crate::{Model, SplitTest, Tree};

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

    /// The input columns that `feature` is, or is computed from.
    pub fn columns_of(&self, feature: FeatureId, schema: &Schema) -> Vec<usize> {
        match feature.checked_sub(schema.kinds().len()) {
            Some(index) => self.derived[index].sources().iter().map(|column| column.0).collect(),
            None => vec![feature],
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
            Some(derived) => derived.kind(&self.schema),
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

    pub(crate) fn columns_of(&self, feature: FeatureId) -> Vec<usize> {
        self.transform.columns_of(feature, &self.schema)
    }

    /// Turns each split on a [rank](DerivedFeature::Rank) into one that lists the categories up to it.
    #[must_use]
    pub fn with_ranks_as_categories(mut self) -> Self {
        let columns = self.schema.kinds().len();
        for split in self.trees.iter_mut().flat_map(Tree::splits_mut) {
            if let Some(index) = split.feature.checked_sub(columns)
                && let DerivedFeature::Rank(InputColumn(column), ranks) =
                    &self.transform.derived[index]
                && let SplitTest::AtMost(threshold) = split.test
            {
                let goes_left = |&code: &u32| f64::from(ranks[code as usize]) <= threshold;
                split.test = SplitTest::OneOf((0..ranks.len() as u32).filter(goes_left).collect());
                split.feature = *column;
            }
        }
        self
    }

    /// Drops the derived features that no tree reads. They would cost time, and reveal words.
    #[must_use]
    pub fn without_unused_features(mut self) -> Self {
        if self.transform.is_identity() {
            return self;
        }
        let columns = self.schema.kinds().len();
        let mut used = Tree::features_of(&self.trees);
        used.retain(|&feature| feature >= columns);
        let kept = used.iter().map(|&feature| self.transform.derived[feature - columns].clone());
        self.transform.derived = kept.collect();
        let renumber = |feature| used.binary_search(&feature).map_or(feature, |at| columns + at);
        self.trees.iter_mut().for_each(|tree| tree.map_features(renumber));
        self
    }

    /// Makes some of the model's `trees` read another `transform`, which has all its derived features.
    pub fn renumber_for(&self, transform: &Transform, trees: &mut [Tree]) {
        let columns = self.schema.kinds().len();
        let position_of = |feature| transform.derived.iter().position(|other| other == feature);
        let positions: Option<Vec<usize>> =
            self.transform.derived.iter().map(position_of).collect();
        let positions = positions.expect("the transform has the model's features");
        let renumber = |feature: FeatureId| {
            feature.checked_sub(columns).map_or(feature, |index| columns + positions[index])
        };
        trees.iter_mut().for_each(|tree| tree.map_features(renumber));
    }
}
