//! A trained model. The other modules add its methods for files, explanations and so on.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use boskage_model::{Model, ModelCache};

use crate::{Importance, Level, Result, ShapeFunctions, Value};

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
    /// The trees in the layouts that prediction uses, each built on first use.
    pub(crate) cache: Arc<ModelCache>,
    /// The copies of the trees on the GPUs that have predicted with them.
    #[cfg(feature = "train")]
    pub(crate) replicas: Arc<boskage_gpu::Replicas>,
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

    /// Another `model` with this one's history.
    pub(crate) fn with_model(&self, model: Model) -> Self {
        Self {
            #[cfg(feature = "train")]
            history: self.history.clone(),
            ..Self::new(model)
        }
    }

    /// The number of boosting rounds.
    pub fn rounds(&self) -> usize {
        self.model.rounds()
    }

    /// The number of rounds that predictions use: the best under early stopping, or else all.
    pub fn best_rounds(&self) -> usize {
        self.model.rounds_in_use()
    }

    /// The number of columns that the model was trained on.
    pub fn features(&self) -> usize {
        self.model.schema.kinds().len()
    }

    /// The names of the columns, if the training table had names.
    pub fn feature_names(&self) -> Option<&[String]> {
        self.model.schema.names()
    }

    /// The names of all that trees can split on: the columns, and then the features that the model derives
    /// from dates and text, such as `weekday(leaves)`. A column without a name is `column 0` and so on.
    pub fn derived_feature_names(&self) -> Vec<String> {
        let name = |feature| match self.model.feature_name(feature) {
            Some(name) => name.into_owned(),
            None => self.model.schema.key(feature).to_string(),
        };
        (0..self.model.feature_count()).map(name).collect()
    }

    /// The positions of the columns that a prediction reads, in increasing order. A table with names
    /// may omit the others.
    pub fn needed_features(&self) -> &[usize] {
        self.cache.needed_features(&self.model)
    }

    /// A classifier's classes, in the order of its probabilities. A binary model predicts one
    /// probability, which is that of the second class.
    pub fn classes(&self) -> Option<&[Level]> {
        self.model.classes.as_deref()
    }

    /// The importance of each column: the total gain, cover or number of the splits on it.
    ///
    /// ```
    /// # use boskage::{Dataset, Importance, Params, Table, Trainer};
    /// let second_is_constant = Table::from_rows([1, 0, 2, 0, 3, 0], 2)?;
    /// let data = Dataset::new(second_is_constant, [1.0, 2.0, 6.0])?;
    /// let gains = Trainer::new(&Params::new(), &data).run()?.importance(Importance::Gain);
    /// assert!(gains[0] > 0.0 && gains[1] == 0.0);
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn importance(&self, kind: Importance) -> Vec<f64> {
        self.model.importance(kind)
    }

    /// Like [`importance`](Self::importance), for each of the
    /// [`derived_feature_names`](Self::derived_feature_names).
    pub fn derived_importance(&self, kind: Importance) -> Vec<f64> {
        self.model.feature_importance(kind)
    }

    /// The exact tables of a model that was trained with a `max_interaction` of 1 or 2.
    ///
    /// ```
    /// # use boskage::{Dataset, Params, Table, Trainer};
    /// let data = Dataset::new(Table::from_rows([1, 1, 2, 2], 1)?, [10.0, 10.0, 30.0, 30.0])?;
    /// let shapes = Trainer::new(&Params::new().max_interaction(1), &data).run()?.shape_functions()?;
    /// assert!((shapes.intercepts[0] + shapes.functions[0].values[1] - 30.0).abs() < 0.1);
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn shape_functions(&self) -> Result<ShapeFunctions> {
        self.model.shape_functions()
    }

    /// The user's own text, which a model file keeps.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.model.metadata
    }

    /// Returns a copy of the model with these `entries` added to its [`metadata`](Self::metadata).
    ///
    /// ```
    /// # use boskage::{Booster, Dataset, Params, Table, Trainer};
    /// # let data = Dataset::new(Table::from_rows([1, 2], 1)?, [10.0, 30.0])?;
    /// let booster = Trainer::new(&Params::new(), &data).run()?.with_metadata([("owner", "risk")]);
    /// assert_eq!(Booster::from_bytes(&booster.to_bytes())?.metadata()["owner"], "risk");
    /// # Ok::<(), boskage::Error>(())
    /// ```
    #[must_use]
    pub fn with_metadata(
        &self,
        entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let mut booster = self.clone();
        booster
            .model
            .metadata
            .extend(entries.into_iter().map(|(key, value)| (key.into(), value.into())));
        booster
    }

    /// The parameters that the model was trained with, defaults included.
    pub fn params(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.model.params.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Each metric on each evaluation set after every round. A loaded model has no history.
    #[cfg(feature = "train")]
    pub fn history(&self) -> &[crate::Evaluation] {
        &self.history
    }

    /// The columns, the parameters and every tree as JSON, for inspection. It cannot be loaded.
    pub fn to_json(&self) -> String {
        self.model.to_json(0..self.model.trees.len())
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
