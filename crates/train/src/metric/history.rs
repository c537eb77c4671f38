//! The values of the metrics, round by round.

/// One metric on one evaluation set, round by round.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    pub(crate) set: String,
    pub(crate) metric: String,
    pub(crate) higher_is_better: bool,
    pub(crate) values: Vec<f64>,
    pub(crate) spreads: Vec<f64>,
}

impl Evaluation {
    /// The evaluation set's name.
    pub fn set(&self) -> &str {
        &self.set
    }

    /// The metric's name.
    pub fn metric(&self) -> &str {
        &self.metric
    }

    /// Whether a higher value means a better model.
    pub fn higher_is_better(&self) -> bool {
        self.higher_is_better
    }

    /// The value after each round of this fit; in cross-validation, the mean over the folds.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// In cross-validation, the standard deviation over the folds after each round. Otherwise it
    /// is empty.
    pub fn spreads(&self) -> &[f64] {
        &self.spreads
    }

    /// Records one round. Outside cross-validation there is a single fold.
    pub(crate) fn push(&mut self, values_by_fold: &[f64]) {
        let average = mean(values_by_fold.iter().copied());
        self.values.push(average);
        if values_by_fold.len() > 1 {
            let squares = values_by_fold.iter().map(|value| (value - average) * (value - average));
            self.spreads.push(mean(squares).sqrt());
        }
    }
}

pub(crate) fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}
