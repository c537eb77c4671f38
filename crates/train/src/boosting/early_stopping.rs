//! Early stopping, which guards against overfitting: training ends once the first metric on the last
//! validation set has not improved for `early_stopping_rounds`.

use boskage_runtime::{Result, bail};

use crate::metric::{Evaluation, history};
use crate::setup::Problem;

pub(super) struct EarlyStopping {
    /// The place in the history of the series that decides.
    series: usize,
    higher_is_better: bool,
    patience: usize,
    min_delta: f64,
    best: Option<Best>,
}

#[derive(Clone, Copy)]
pub(crate) struct Best {
    pub rounds: usize,
    /// The metric, negated if higher is better.
    pub loss: f64,
}

impl EarlyStopping {
    /// `None` if the parameters do not ask for it.
    pub(super) fn new(problem: &Problem<'_>, history: &[Evaluation]) -> Result<Option<Self>> {
        let (settings, sets) = (&problem.settings, &problem.evaluation.sets);
        if settings.early_stopping_rounds == 0 {
            return Ok(None);
        }
        let Some(set) = sets.iter().rposition(|set| !set.is_training_set) else {
            bail!(
                Parameter,
                "early_stopping_rounds needs rows that are not trained on; give an evaluation set, \
                 or validation_fraction"
            );
        };
        let metrics_per_set = history.len() / sets.len();
        let series = set * metrics_per_set;
        Ok(Some(Self {
            series,
            higher_is_better: history[series].higher_is_better,
            patience: settings.early_stopping_rounds,
            min_delta: settings.early_stopping_min_delta,
            best: None,
        }))
    }

    /// Notes each fold's metrics after so many `rounds`. Their mean over the folds decides.
    pub(super) fn record(&mut self, rounds: usize, values_by_fold: &[Vec<f64>]) {
        let value = history::mean(values_by_fold.iter().map(|values| values[self.series]));
        let loss = if self.higher_is_better { -value } else { value };
        if self.best.is_none_or(|best| loss < best.loss - self.min_delta) {
            self.best = Some(Best { rounds, loss });
        }
    }

    pub(super) fn should_stop(&self, rounds: usize) -> bool {
        self.best.is_some_and(|best| rounds - best.rounds >= self.patience)
    }

    pub(super) fn best(&self) -> Option<Best> {
        self.best
    }
}
