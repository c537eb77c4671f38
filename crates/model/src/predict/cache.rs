//! The forms of a model that are made for speed.

use std::sync::OnceLock;

use boskage_data::{Features, Table};
use boskage_runtime::Result;

use super::bitset::Sieve;
use crate::shap::Batch;
use crate::{Forest, Model};

/// Each is made when it is first needed, and all are of one model. Reading one takes no lock.
#[derive(Default)]
pub struct Layouts {
    needed_features: OnceLock<Vec<usize>>,
    forest: OnceLock<Forest>,
    sieve: OnceLock<Sieve>,
    /// For the plain SHAP values of the rounds in use.
    pub(crate) tours: OnceLock<Batch>,
}

impl Layouts {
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

    pub fn forest(&self, model: &Model) -> &Forest {
        self.forest.get_or_init(|| Forest::new(&model.trees))
    }

    pub(crate) fn sieve(&self, model: &Model) -> &Sieve {
        self.sieve.get_or_init(|| Sieve::new(&model.trees))
    }
}
