//! Training, one round at a time.

use std::fmt;

use boskage_model::Fingerprint;
use boskage_train::BoostingLoop;

use crate::members::MemberQueue;
use crate::out_of_fold::FoldedRows;
use crate::{Booster, Evaluation, Predictions, Result};

/// A fit in progress, from [`Trainer::start`](crate::Trainer::start). Between rounds, the caller
/// may inspect the model, save it, change the learning rate or stop.
///
/// The members of a blend are trained one after another, each at its own learning rate. The rounds then
/// count those of all members.
///
/// ```
/// # use boskage::{Dataset, Params, Table, Trainer};
/// # let data = Dataset::new(Table::from_rows([1, 2, 3, 4], 1)?, [1.0, 1.0, 5.0, 5.0])?;
/// let mut training = Trainer::new(&Params::new(), &data).evaluate("train", &data).start()?;
/// while training.step()? {
///     let rmse = training.history()[0].values();
///     if rmse[rmse.len() - 1] < 0.1 {
///         break;
///     }
///     training.set_learning_rate(0.1 + 1.0 / training.rounds() as f64);
/// }
/// assert!(training.booster().rounds() < 100);
/// # Ok::<(), boskage::Error>(())
/// ```
pub struct Training<'a> {
    pub(crate) boosting: BoostingLoop<'a>,
    learning_rate: f64,
    /// The round that `n_estimators` counts from. Resuming from a checkpoint does not change it.
    pub(crate) first_round: usize,
    /// Present if the fit was prepared for checkpoints.
    pub(crate) fingerprint: Option<Fingerprint>,
    rows: FoldedRows<'a>,
    /// Present for a blend.
    pub(crate) members: Option<MemberQueue<'a>>,
}

impl<'a> Training<'a> {
    pub(crate) fn new(boosting: BoostingLoop<'a>, rows: FoldedRows<'a>) -> Self {
        Self {
            learning_rate: boosting.settings().learning_rate,
            first_round: boosting.rounds(),
            fingerprint: None,
            rows,
            members: None,
            boosting,
        }
    }

    /// Trains one round and returns `true`, or returns `false` if training has ended: through
    /// `n_estimators`, early stopping, `time_limit` or an error. An error keeps the earlier rounds.
    pub fn step(&mut self) -> Result<bool> {
        if let Some(members) = &mut self.members {
            members.advance(&mut self.boosting)?;
            self.learning_rate = self.boosting.settings().learning_rate;
        }
        if self.boosting.is_finished() {
            return Ok(false);
        }
        self.boosting.step(self.learning_rate)?;
        Ok(true)
    }

    /// Sets the learning rate of the following rounds.
    pub fn set_learning_rate(&mut self, rate: f64) {
        self.learning_rate = rate;
    }

    /// The number of finished rounds, including those of an initial model.
    pub fn rounds(&self) -> usize {
        self.members.as_ref().map_or(0, MemberQueue::finished_rounds) + self.boosting.rounds()
    }

    /// The number of rounds that the model will have unless training stops early.
    pub fn planned_rounds(&self) -> usize {
        self.members
            .as_ref()
            .map_or(self.boosting.planned_rounds(), |members| members.planned_rounds)
    }

    /// The number of rounds with the best score so far under early stopping, or else all rounds.
    pub fn best_rounds(&self) -> usize {
        self.boosting.best_rounds().unwrap_or(self.rounds())
    }

    /// Each metric on each evaluation set after every round so far.
    pub fn history(&self) -> &[Evaluation] {
        self.boosting.history()
    }

    /// Warnings to show the user, such as that a parameter has no effect.
    pub fn warnings(&self) -> Vec<String> {
        self.boosting.warnings()
    }

    /// A copy of the model so far. In cross-validation, it is the first fold's.
    pub fn booster(&self) -> Booster {
        self.boosters().next().expect("there is at least one fit")
    }

    /// Ends training and returns the [`booster`](Self::booster) without copying it.
    pub fn finish(self) -> Booster {
        if self.members.is_some() {
            return self.booster();
        }
        Booster {
            history: self.boosting.history_of(0).to_vec(),
            ..Booster::new(self.boosting.into_model())
        }
    }

    /// A copy of each fold's model so far, with the history of that fold alone.
    pub fn boosters(&self) -> impl Iterator<Item = Booster> {
        let models = match &self.members {
            Some(members) => vec![members.blend(&self.boosting)],
            None => self.boosting.models().collect(),
        };
        models.into_iter().enumerate().map(|(fold, model)| Booster {
            history: self.boosting.history_of(fold).to_vec(),
            ..Booster::new(model)
        })
    }

    /// For each training row, the prediction of the fold that held it out, at the best rounds.
    ///
    /// A row that no fold held out gets NaN. A row that several folds held out gets their mean or,
    /// if the model predicts a class, the last fold's.
    pub fn out_of_fold(&self) -> Result<Predictions> {
        self.rows.out_of_fold(&Vec::from_iter(self.boosters()))
    }
}

impl fmt::Debug for Training<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Training")
            .field("rounds", &self.rounds())
            .field("planned_rounds", &self.planned_rounds())
            .finish_non_exhaustive()
    }
}
