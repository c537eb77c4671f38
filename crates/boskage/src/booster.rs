//! A trained model.

use std::fmt;
use std::sync::Arc;

use boskage_model::{Model, ModelCache};

use crate::{Importance, Level, Predictions, Predictor, Result, Table, Value};

/// A trained model. Any number of threads may predict with it at once.
///
/// ```
/// # use boskage::{Booster, Dataset, Params, Table, Trainer};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("price.bsk");
/// let table = Table::from_rows([40, 55, 90, 120], 1)?.with_names(["area"])?;
/// let data = Dataset::new(table, [110.0, 150.0, 260.0, 330.0])?;
/// Trainer::new(&Params::new(), &data).run()?.save(&path)?;
///
/// let booster = Booster::load(&path)?;
/// assert_eq!(booster.feature_names().unwrap(), ["area"]);
/// assert!((booster.predict(data.table())?.values()[0] - 110.0).abs() < 5.0);
/// # Ok::<(), boskage::Error>(())
/// ```
#[derive(Clone)]
pub struct Booster {
    pub(crate) model: Model,
    cache: Arc<ModelCache>,
    #[cfg(feature = "train")]
    pub(crate) replicas: Arc<boskage_cuda::Replicas>,
    #[cfg(feature = "train")]
    pub(crate) history: Vec<crate::Evaluation>,
}

impl Booster {
    pub(crate) fn new(model: Model) -> Self {
        Self {
            model,
            cache: Arc::default(),
            #[cfg(feature = "train")]
            replicas: Arc::default(),
            #[cfg(feature = "train")]
            history: Vec::new(),
        }
    }

    /// The columns, the parameters and every tree as JSON, for reading. It cannot be loaded.
    pub fn to_json(&self) -> String {
        self.model.to_json(0..self.model.trees.len())
    }

    /// The prediction for each row: probabilities, for a classifier.
    pub fn predict(&self, table: &Table<'_>) -> Result<Predictions> {
        self.predictor().predict(table)
    }

    /// Predicts with options.
    pub fn predictor(&self) -> Predictor<'_> {
        Predictor::new(self)
    }

    /// How many boosting rounds it has.
    pub fn rounds(&self) -> usize {
        self.model.rounds()
    }

    /// How many of its rounds predict: those that scored best under early stopping, or else all.
    pub fn best_rounds(&self) -> usize {
        self.model.rounds_in_use()
    }

    /// How many columns it was trained on.
    pub fn features(&self) -> usize {
        self.model.schema.kinds().len()
    }

    /// The names of those columns, if the training table had names.
    pub fn feature_names(&self) -> Option<&[String]> {
        self.model.schema.names()
    }

    /// The positions of the columns that a prediction needs, in rising order. A table with names may
    /// lack the others.
    pub fn needed_features(&self) -> &[usize] {
        self.cache.needed_features(&self.model)
    }

    /// A classifier's classes, in the order of its probabilities. With two classes and one
    /// probability, that is the second's.
    pub fn classes(&self) -> Option<&[Level]> {
        self.model.classes.as_deref()
    }

    /// For each column, a total over the splits on it.
    pub fn importance(&self, kind: Importance) -> Vec<f64> {
        self.model.importance(kind)
    }

    /// The parameters that shaped it, defaults included.
    pub fn params(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.model.params.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// For this project's other crates; not a stable interface.
    #[doc(hidden)]
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// For this project's other crates; not a stable interface.
    #[doc(hidden)]
    pub fn from_model(model: Model) -> Result<Self> {
        model.check().map(|()| Self::new(model))
    }

    pub(crate) fn cache(&self) -> &ModelCache {
        &self.cache
    }
}

impl fmt::Debug for Booster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Booster")
            .field("rounds", &self.rounds())
            .field("features", &self.features())
            .finish_non_exhaustive()
    }
}
