//! The forms of a model that are built for speed.

use std::sync::OnceLock;

use boskage_data::{Features, Table};
use boskage_runtime::{Result, ThreadPool};

use super::bitset::BitsetPredictor;
use crate::shap::ShapBatch;
use crate::{Deriver, FlatEnsemble, Model, RankedEnsemble};

/// Each form is built when it is first needed, and reading it takes no lock. A cache must only ever
/// be used with one model.
#[derive(Default)]
pub struct ModelCache {
    needed_features: OnceLock<Vec<usize>>,
    deriver: OnceLock<Deriver>,
    flat_ensemble: OnceLock<FlatEnsemble>,
    ranked_ensemble: OnceLock<Option<RankedEnsemble>>,
    bitset_predictor: OnceLock<BitsetPredictor>,
    /// For SHAP values of the rounds in use, without interactions or a background.
    pub(crate) shap_batch: OnceLock<ShapBatch>,
}

impl ModelCache {
    /// See [`Model::needed_features`].
    pub fn needed_features(&self, model: &Model) -> &[usize] {
        self.needed_features.get_or_init(|| model.needed_features())
    }

    /// The features that the model's trees read from `table`: its input columns, and then those that
    /// the transform derives.
    pub fn features<'a>(
        &self,
        model: &Model,
        table: &Table<'a>,
        thread_pool: &ThreadPool,
    ) -> Result<Features<'a>> {
        let needed = self.needed_features(model);
        let inputs = model.schema.align_needed(table, model.unknown_category, needed)?;
        model.check_bins(&inputs)?;
        self.deriver(model).apply(inputs, thread_pool)
    }

    pub(crate) fn deriver(&self, model: &Model) -> &Deriver {
        self.deriver.get_or_init(|| Deriver::new(&model.transform.derived, &model.schema))
    }

    pub fn flat_ensemble(&self, model: &Model) -> &FlatEnsemble {
        self.flat_ensemble.get_or_init(|| FlatEnsemble::new(&model.trees))
    }

    /// All the trees, sorted by output. `None` if they do not fit that form.
    pub fn ranked_ensemble(&self, model: &Model) -> Option<&RankedEnsemble> {
        self.ranked_ensemble.get_or_init(|| RankedEnsemble::of_all(&model.trees)).as_ref()
    }

    pub(crate) fn bitset_predictor(&self, model: &Model) -> &BitsetPredictor {
        self.bitset_predictor.get_or_init(|| BitsetPredictor::new(&model.trees))
    }
}
