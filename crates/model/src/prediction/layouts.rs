//! The forms of a model that are made for speed.

use std::sync::OnceLock;

use crate::explain::Batch;
use crate::sieve::Sieve;
use crate::{Forest, Model};

/// Each is made when it is first needed, and all are of one model. Reading one takes no lock.
#[derive(Default)]
pub struct Layouts {
    forest: OnceLock<Forest>,
    sieve: OnceLock<Sieve>,
    /// For the plain SHAP values of the rounds in use.
    pub(crate) tours: OnceLock<Batch>,
}

impl Layouts {
    pub fn forest(&self, model: &Model) -> &Forest {
        self.forest.get_or_init(|| Forest::new(&model.trees))
    }

    pub(crate) fn sieve(&self, model: &Model) -> &Sieve {
        self.sieve.get_or_init(|| Sieve::new(&model.trees))
    }
}
