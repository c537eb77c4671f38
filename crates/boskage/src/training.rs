//! Training, one round at a time.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use boskage_model::{Fingerprint, Link};
use boskage_runtime::{StopCheck, ensure_memory};
use boskage_train::{BoostingLoop, Fold};

use crate::{Booster, Dataset, Device, Evaluation, Predictions, Result, Table};

/// A model in training, or one for each fold. Between rounds, the caller may look at it, save it,
/// change the learning rate or stop.
///
/// ```
/// # use boskage::{Dataset, Params, Table, Trainer};
/// # let data = Dataset::new(Table::from_rows([1, 2, 3, 4], 1)?, [1.0, 1.0, 5.0, 5.0])?;
/// let mut training = Trainer::new(&Params::new(), &data).evaluate("train", &data).start()?;
/// while training.step()? && training.history()[0].values().last() > Some(&0.1) {
///     training.set_learning_rate(1.0 / (1 + training.rounds()) as f64 + 0.1);
/// }
/// assert!(training.booster().rounds() < 100);
/// # Ok::<(), boskage::Error>(())
/// ```
pub struct Training<'a> {
    boosting_loop: BoostingLoop<'a>,
    rate: f64,
    table: Table<'a>,
    offsets: Option<Arc<Vec<f64>>>,
    folds: Vec<Fold>,
    device: Device,
    stop_check: Option<StopCheck>,
    first_round: usize,
    fingerprint: Option<Fingerprint>,
}

impl<'a> Training<'a> {
    pub(crate) fn new(
        boosting_loop: BoostingLoop<'a>,
        data: &Dataset<'a>,
        folds: Vec<Fold>,
        device: Device,
        stop_check: Option<StopCheck>,
    ) -> Self {
        let offsets =
            (!folds.is_empty()).then(|| data.offsets_for(boosting_loop.outputs())).flatten();
        let first_round = boosting_loop.rounds();
        let (rate, table) = (boosting_loop.settings().learning_rate, data.table().clone());
        Self {
            boosting_loop,
            rate,
            table,
            offsets,
            folds,
            device,
            stop_check,
            first_round,
            fingerprint: None,
        }
    }

    pub(crate) fn with_checkpoints(self, first_round: usize, fingerprint: Fingerprint) -> Self {
        Self { first_round, fingerprint: Some(fingerprint), ..self }
    }

    /// The round that `n_estimators` counts from, even after resuming. Not a stable interface.
    #[doc(hidden)]
    pub fn first_round(&self) -> usize {
        self.first_round
    }

    /// Of its data, if it was prepared for checkpoints. Not a stable interface.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> Option<Fingerprint> {
        self.fingerprint
    }

    /// Adds a round and gives `true`, unless training is finished: by `n_estimators`, by early
    /// stopping, by `time_limit` or by an error. After an error, the rounds before it remain.
    pub fn step(&mut self) -> Result<bool> {
        if self.boosting_loop.is_finished() {
            return Ok(false);
        }
        self.boosting_loop.step(self.rate).map(|()| true)
    }

    /// Sets the learning rate of the rounds to come.
    pub fn set_learning_rate(&mut self, rate: f64) {
        self.rate = rate;
    }

    /// How many rounds are finished, those of an initial model included.
    pub fn rounds(&self) -> usize {
        self.boosting_loop.rounds()
    }

    /// How many there will be, unless training stops early.
    pub fn planned_rounds(&self) -> usize {
        self.boosting_loop.planned_rounds()
    }

    /// How many have scored best so far under early stopping; otherwise all.
    pub fn best_rounds(&self) -> usize {
        self.boosting_loop.best_rounds().unwrap_or(self.rounds())
    }

    /// Each metric on each evaluation set, so far.
    pub fn history(&self) -> &[Evaluation] {
        self.boosting_loop.history()
    }

    /// What the user should hear of, such as a parameter that has no effect.
    pub fn warnings(&self) -> Vec<String> {
        self.boosting_loop.warnings()
    }

    /// A copy of the model so far; in cross-validation, of the first fold's.
    pub fn booster(&self) -> Booster {
        self.boosters().next().expect("there is at least one fit")
    }

    /// Ends training, and gives what [`booster`](Self::booster) would have copied.
    pub fn finish(self) -> Booster {
        let history = self.boosting_loop.history_of(0).to_vec();
        Booster::trained(self.boosting_loop.into_model(), history)
    }

    /// A copy of each fold's model so far, with the history of that fold alone.
    pub fn boosters(&self) -> impl Iterator<Item = Booster> {
        self.boosting_loop.models().enumerate().map(|(fit, model)| {
            Booster::trained(model, self.boosting_loop.history_of(fit).to_vec())
        })
    }

    /// A copy of those `rounds` alone, which costs nothing for the others; `None` if it lacks some.
    /// For this project's other crates; not a stable interface.
    #[doc(hidden)]
    pub fn booster_of(&self, rounds: Range<usize>) -> Option<Booster> {
        self.boosting_loop.model_of_rounds(rounds).map(Booster::new)
    }

    /// For each training row, the prediction of the model that held it out, at its best rounds.
    /// That is NaN if none did, and the mean if several did; of classes, it is the last.
    pub fn out_of_fold(&self) -> Result<Predictions> {
        let first = self.booster();
        let (rows, width) = (self.table.rows(), first.predictor().width()?);
        let has_mean = first.model().link != Link::BestClass;
        let bytes = rows * (2 * width + 1) * size_of::<f64>();
        ensure_memory(bytes, format_args!("the out-of-fold predictions of {rows} rows"))?;
        let (mut means, mut times) = (vec![f64::NAN; rows * width], vec![0.0; rows]);
        for (fold, booster) in self.folds.iter().zip(self.boosters()) {
            for (row, values) in self.predict(&booster)?.rows().enumerate() {
                if fold.held_out[row] == 0.0 {
                    continue;
                }
                times[row] += 1.0;
                let means = &mut means[row * width..][..width];
                if times[row] == 1.0 || !has_mean {
                    means.copy_from_slice(values);
                    continue;
                }
                for (mean, value) in means.iter_mut().zip(values) {
                    *mean += (value - *mean) / times[row];
                }
            }
        }
        Ok(Predictions::new(means, rows, width))
    }

    fn predict(&self, booster: &Booster) -> Result<Predictions> {
        let n_jobs = self.boosting_loop.settings().n_jobs;
        let mut predictor = booster.predictor().device(self.device).n_jobs(n_jobs);
        if let Some(offsets) = &self.offsets {
            predictor = predictor.offsets(offsets);
        }
        if let Some(check) = self.stop_check.clone() {
            predictor = predictor.interrupt_when(move || check());
        }
        predictor.predict(&self.table)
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
