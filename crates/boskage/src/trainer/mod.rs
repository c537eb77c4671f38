//! The builder that collects everything a fit needs. [`setup`] turns it into a [`Training`].

mod setup;

use std::fmt;
use std::sync::Arc;

use boskage_collective::ShardContext;
use boskage_runtime::{StopCheck, ensure};
use boskage_train::{CustomMetric, Inputs, SavedCheckpoint, Start};

use crate::{
    Booster, Checkpoint, Choices, Dataset, Folds, Params, PilotRound, Result, Scored, Training,
};

type PilotObserver<'t> = Box<dyn Fn(&PilotRound) -> Result<()> + Send + Sync + 't>;

/// Trains one model, or one for each fold of a cross-validation.
///
/// ```
/// use boskage::{Dataset, Params, Table, Trainer};
///
/// let train = Dataset::new(Table::from_rows([1, 2, 3, 4], 1)?, [1.0, 1.0, 5.0, 5.0])?;
/// let valid = Dataset::new(Table::from_rows([0, 9], 1)?, [2.0, 4.0])?;
/// let params = Params::new().early_stopping_rounds(5);
/// let booster = Trainer::new(&params, &train).evaluate("valid", &valid).run()?;
/// assert_eq!(booster.rounds(), booster.best_rounds() + 5);
/// # Ok::<(), boskage::Error>(())
/// ```
#[must_use = "nothing happens until `run` or `start`"]
pub struct Trainer<'t, 'a> {
    pub(crate) params: &'t Params,
    pub(crate) inputs: Inputs<'t, 'a>,
    pub(crate) shard: ShardContext,
    pub(crate) stop_check: Option<StopCheck>,
    on_pilot_round: Option<PilotObserver<'t>>,
    /// Whether the fit will save checkpoints, which need a fingerprint of its data.
    pub(crate) has_checkpoints: bool,
    /// The checkpoint to resume from.
    pub(crate) saved: Option<&'t SavedCheckpoint>,
}

/// The direction in which a metric improves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Better {
    /// Lower values are better, as for a loss.
    Lower,
    /// Higher values are better, as for accuracy.
    Higher,
}

impl<'t, 'a> Trainer<'t, 'a> {
    /// A trainer that fits `data` with `params`.
    pub fn new(params: &'t Params, data: &'t Dataset<'a>) -> Self {
        Self {
            params,
            inputs: Inputs::new(data),
            shard: ShardContext::single_process(data.table().rows()),
            stop_check: None,
            on_pilot_round: None,
            has_checkpoints: false,
            saved: None,
        }
    }

    /// Adds an evaluation set. The model is measured on it after every round, and the last set that
    /// is not the training set decides early stopping.
    pub fn evaluate(mut self, name: impl Into<String>, data: &'t Dataset<'a>) -> Self {
        self.inputs.evaluations.push((name.into(), data));
        self
    }

    /// Continues training: adds `n_estimators` more rounds to a copy of `booster`. With the same rows
    /// and parameters, the result equals that of one longer fit.
    ///
    /// Unset parameters are inherited from `booster`, except for the settings of an objective that is
    /// replaced. If early stopping ended its fit, the rounds after the best one are dropped first.
    ///
    /// ```
    /// # use boskage::{Dataset, Params, Table, Trainer};
    /// # let data = Dataset::new(Table::from_rows([1, 2, 3, 4], 1)?, [1.0, 1.0, 5.0, 5.0])?;
    /// let first = Trainer::new(&Params::new().n_estimators(10), &data).run()?;
    /// let more = Trainer::new(&Params::new().n_estimators(5), &data).init_model(&first).run()?;
    /// assert_eq!(more.rounds(), 15);
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn init_model(mut self, booster: &'t Booster) -> Self {
        self.inputs.start = Start::InitModel(&booster.model);
        self
    }

    /// Prepares the fit for saving to `checkpoint`. If [`Checkpoint::resume`] found the rounds of an
    /// earlier run, training resumes from them. It is an error if they belong to another fit.
    pub fn checkpoint(self, checkpoint: &'t Checkpoint) -> Self {
        Self { has_checkpoints: true, saved: checkpoint.saved.as_ref(), ..self }
    }

    /// Trains with a custom loss. `derivatives` fills in a gradient and a hessian for each margin,
    /// and the trainer multiplies them by the row weights.
    ///
    /// There is one margin for each column of labels. With more than two `classes` there is one for
    /// each class, and the model predicts their softmax. With two, it predicts a sigmoid.
    ///
    /// ```
    /// # use boskage::{Dataset, Params, Table, Trainer};
    /// # let data = Dataset::new(Table::from_rows([1, 2, 3, 4], 1)?, [1.0, 1.0, 5.0, 5.0])?;
    /// let booster = Trainer::new(&Params::new(), &data)
    ///     .loss(|rows, gradients, hessians| {
    ///         for (row, gradient) in gradients.iter_mut().enumerate() {
    ///             *gradient = rows.scores()[row] - rows.labels()[row];
    ///         }
    ///         hessians.fill(1.0);
    ///         Ok(())
    ///     })
    ///     .run()?;
    /// assert!((booster.predict(data.table())?.values()[3] - 5.0).abs() < 0.01);
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn loss(
        mut self,
        derivatives: impl Fn(Scored<'_>, &mut [f64], &mut [f64]) -> Result<()> + Send + Sync + 'a,
    ) -> Self {
        self.inputs.loss = Some(Arc::new(derivatives));
        self
    }

    /// Adds a custom metric for every evaluation set. Custom metrics come before those of the
    /// parameter `metric`, so the first of them decides early stopping.
    pub fn metric(
        mut self,
        name: impl Into<String>,
        better: Better,
        measure: impl Fn(Scored<'_>) -> Result<f64> + Send + Sync + 'a,
    ) -> Self {
        self.inputs.metrics.push(CustomMetric {
            name: name.into(),
            higher_is_better: better == Better::Higher,
            measure: Arc::new(measure),
            measure_on_gpu: None,
        });
        self
    }

    /// Calls `should_stop` several times a second, on the thread that trains. Once it returns `true`,
    /// training fails with [`ErrorKind::Interrupted`](crate::ErrorKind::Interrupted).
    pub fn interrupt_when(
        mut self,
        should_stop: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Self {
        self.stop_check = Some(Arc::new(should_stop));
        self
    }

    /// Returns the parameters with the unset ones chosen from the data, as the Python estimators and
    /// the command choose them. Unless `n_estimators` is set, this runs a short pilot
    /// cross-validation, whose time is deducted from any `time_limit`.
    ///
    /// ```
    /// # use boskage::{Dataset, Params, Table, Trainer};
    /// # let numbers = Vec::from_iter(0..200);
    /// # let data = Dataset::new(Table::from_rows(&numbers, 1)?, &numbers)?;
    /// let params = Trainer::new(&Params::new().max_depth(3), &data).choose_params()?;
    /// let booster = Trainer::new(&params, &data).run()?;
    /// assert_eq!(params.get("max_depth"), Some(&3.into()));
    /// assert_eq!(params.get("n_estimators"), Some(&booster.rounds().into()));
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn choose_params(self) -> Result<Params> {
        let choices = self.choose()?;
        ensure!(!choices.is_interrupted(), Interrupted, "interrupted");
        Ok(choices.params)
    }

    /// Like [`choose_params`](Self::choose_params), but also tells how well the pilot has predicted the
    /// rows that it held out. If the search of `effort="high"` is [interrupted](Choices::is_interrupted), it
    /// returns the best blend so far.
    pub fn choose(self) -> Result<Choices<'a>> {
        self.choose_unset_params().inspect_err(|cause| self.shard.collective.abort(cause))
    }

    /// Calls `observe` after each round of the pilot, to show its progress. An error ends the pilot.
    pub fn on_pilot_round(
        mut self,
        observe: impl Fn(&PilotRound) -> Result<()> + Send + Sync + 't,
    ) -> Self {
        self.on_pilot_round = Some(Box::new(observe));
        self
    }

    /// Trains all rounds and returns the model.
    pub fn run(self) -> Result<Booster> {
        let mut training = self.start()?;
        while training.step()? {}
        Ok(training.finish())
    }

    /// Checks and bins the data, and leaves it to the caller to run the rounds.
    pub fn start(self) -> Result<Training<'a>> {
        let collective = Arc::clone(&self.shard.collective);
        self.set_up().inspect_err(|cause| collective.abort(cause))
    }

    /// Like [`start`](Self::start), with a model for each fold of a cross-validation.
    ///
    /// The folds share one set of bins. Each model is measured on the rows that its fold holds out,
    /// as the set `valid`. `validation_fraction` is ignored, so any model's parameters can be used.
    ///
    /// ```
    /// # use boskage::{Dataset, Folds, Params, Table, Trainer};
    /// let data = Dataset::new(Table::from_rows([1, 2, 3, 4, 5, 6], 1)?, [1, 1, 1, 5, 5, 5])?;
    /// let params = Params::new().n_estimators(10);
    /// let mut training = Trainer::new(&params, &data).start_folds(&Folds::new(3))?;
    /// while training.step()? {}
    ///
    /// let rmse = &training.history()[0];
    /// assert!(rmse.values()[9] < rmse.values()[0]);
    /// assert_eq!(training.out_of_fold()?.values().len(), 6);
    /// # Ok::<(), boskage::Error>(())
    /// ```
    pub fn start_folds(self, folds: &Folds<'_>) -> Result<Training<'a>> {
        self.set_up_folds(folds)
    }
}

impl fmt::Debug for Trainer<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trainer").field("params", &self.params).finish_non_exhaustive()
    }
}
