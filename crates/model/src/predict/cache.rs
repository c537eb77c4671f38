//! The forms of a model that are made for speed.

use std::sync::OnceLock;

use boskage_data::{Features, Table};
use boskage_runtime::Result;

use super::bitset::BitsetPredictor;
use crate::shap::ShapBatch;
use crate::{FlatEnsemble, Model};

/// Each is made when it is first needed, and all are of one model. Reading one takes no lock.
#[derive(Default)]
pub struct ModelCache {
    needed_features: OnceLock<Vec<usize>>,
    forest: OnceLock<FlatEnsemble>,
    sieve: OnceLock<BitsetPredictor>,
    /// For the plain SHAP values of the rounds in use.
    pub(crate) programs: OnceLock<ShapBatch>,
}

impl ModelCache {
    /// See [`Model::needed_features`].
    pub fn needed_features(&self, model: &Model) -> &[usize] {
        self.needed_features.get_or_init(|| model.needed_features())
    }

    /// The `table` as the model reads it.
    pub fn features<'a>(&self, model: &Model, table: &Table<'a>) -> Result<Features<'a>> {
        let needed = self.needed_features(model);
        let features = model.schema.align_needed(table, model.unknown_category, needed)?;
        model.check_bins(&features).map(|()| features)
    }

    pub fn flat_ensemble(&self, model: &Model) -> &FlatEnsemble {
        self.forest.get_or_init(|| FlatEnsemble::new(&model.trees))
    }

    pub(crate) fn sieve(&self, model: &Model) -> &BitsetPredictor {
        self.sieve.get_or_init(|| BitsetPredictor::new(&model.trees))
    }
}
