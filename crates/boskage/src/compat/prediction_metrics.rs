//! Metrics on predictions as they are given, whatever objective made them.
//!
//! Our own metrics refuse a model whose predictions they do not fit, such as log loss for one that
//! outputs no probabilities. XGBoost and LightGBM score those predictions anyway, and scripts with a
//! custom objective depend on that.

use std::str::FromStr;

use boskage_runtime::{bail, ensure};
use boskage_train::Term;

use crate::{Error, Result};

/// LightGBM's floor on a probability whose logarithm is taken.
const MIN_PROBABILITY: f64 = 1e-15;

/// A metric that takes any predictions. It is parsed from its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PredictionMetric {
    /// `logloss`: the mean of `-y ln(p) - (1 - y) ln(1 - p)` over the outputs and rows.
    LogLoss,
    /// `mlogloss`: the mean of `-ln(p)`, where `p` is the prediction for the true class.
    MulticlassLogLoss,
    /// `merror`: the fraction of rows in which another class beats the true one, or ties with it.
    MulticlassError,
    /// `total_gamma_deviance`: LightGBM reports the sum over the rows, where we report the mean.
    TotalGammaDeviance,
}

impl FromStr for PredictionMetric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name {
            "logloss" => Self::LogLoss,
            "mlogloss" => Self::MulticlassLogLoss,
            "merror" => Self::MulticlassError,
            "total_gamma_deviance" => Self::TotalGammaDeviance,
            _ => bail!(Parameter, "there is no metric {name:?} of predictions"),
        })
    }
}

impl PredictionMetric {
    /// The metric's value on `rows` rows. `labels` and `predictions` are row-major.
    pub fn score(
        self,
        rows: usize,
        labels: &[f64],
        predictions: &[f64],
        weights: Option<&[f64]>,
    ) -> Result<f64> {
        ensure!(rows > 0, Data, "there are no rows to evaluate on");
        let outputs = predictions.len() / rows;
        let is_multiclass = matches!(self, Self::MulticlassLogLoss | Self::MulticlassError);
        let labels_per_row = if is_multiclass { 1 } else { outputs };
        ensure!(
            labels.len() == rows * labels_per_row,
            Data,
            "the metric needs {labels_per_row} labels for each of {rows} rows, but there are {} in all",
            labels.len()
        );
        let is_class =
            |&label: &f64| label.fract() == 0.0 && (0.0..outputs as f64).contains(&label);
        ensure!(
            !is_multiclass || (outputs > 1 && labels.iter().all(is_class)),
            Data,
            "a multiclass metric needs num_class, and labels from 0 to num_class - 1"
        );
        let weight_count = weights.map_or(rows, <[f64]>::len);
        ensure!(weight_count == rows, Data, "there are {weight_count} weights for {rows} rows");

        let (mut total_loss, mut total_weight) = (0.0, 0.0);
        let by_row = labels.chunks(labels_per_row).zip(predictions.chunks(outputs));
        for (row, (labels, predictions)) in by_row.enumerate() {
            let weight = weights.map_or(1.0, |weights| weights[row]);
            total_loss += weight * self.loss_of_row(labels, predictions);
            total_weight += weight;
        }
        Ok(if self == Self::TotalGammaDeviance { total_loss } else { total_loss / total_weight })
    }

    fn loss_of_row(self, labels: &[f64], predictions: &[f64]) -> f64 {
        let pairs = labels.iter().copied().zip(predictions.iter().copied());
        match self {
            Self::LogLoss => {
                let losses = pairs.map(|(y, p)| y * neg_ln(p) + (1.0 - y) * neg_ln(1.0 - p));
                losses.sum::<f64>() / predictions.len() as f64
            }
            Self::MulticlassLogLoss => neg_ln(predictions[labels[0] as usize]),
            Self::MulticlassError => {
                let of_true_class = predictions[labels[0] as usize];
                let at_least_as_high = predictions.iter().filter(|&&p| p >= of_true_class).count();
                f64::from(at_least_as_high > 1)
            }
            Self::TotalGammaDeviance => {
                pairs.map(|(y, mean)| Term::GammaDeviance.value([y, 0.0], [mean, 0.0])).sum()
            }
        }
    }
}

/// `-ln(probability)`, by the formula of our own log loss.
fn neg_ln(probability: f64) -> f64 {
    Term::MulticlassLogLoss.value([0.0; 2], [probability.max(MIN_PROBABILITY), 0.0])
}

#[cfg(test)]
mod tests {
    use super::PredictionMetric::*;

    #[test]
    fn log_loss_floors_predictions_that_are_not_probabilities() {
        let loss = LogLoss.score(2, &[1.0, 0.0], &[-3.0, 0.5], Some(&[1.0, 3.0])).unwrap();
        let expected = (15.0 * std::f64::consts::LN_10 + 3.0 * std::f64::consts::LN_2) / 4.0;
        assert!((loss - expected).abs() < 1e-12, "{loss} is not {expected}");
    }

    #[test]
    fn a_tie_with_the_true_class_is_an_error() {
        let predictions = [0.5, 0.5, 0.0, 0.1, 0.7, 0.2];
        assert_eq!(MulticlassError.score(2, &[0.0, 1.0], &predictions, None).unwrap(), 0.5);
    }

    #[test]
    fn a_label_that_is_no_class_is_refused() {
        for label in [-1.0, 0.5, 2.0] {
            assert!(MulticlassLogLoss.score(1, &[label], &[0.5, 0.5], None).is_err());
        }
    }
}
