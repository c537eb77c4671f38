//! Metrics. Each is a function of a weighted mean of one term for each row.

use boskage_math::{ExactSum, Real, ln};
use boskage_runtime::{Result, ensure};

use crate::params::{Named, choices};
use crate::{Loss, Objective};

choices! {
    /// A measure of a model on an evaluation set. All are weighted.
    pub enum Metric {
        /// The root of the mean squared error.
        Rmse = "rmse" | "root_mean_squared_error" | "l2_root",
        /// The mean negative log-likelihood of labels in [0, 1].
        LogLoss = "logloss" | "binary_logloss" | "cross_entropy" | "xentropy",
        /// The share of rows on the wrong side of probability 0.5.
        Error = "error" | "binary_error",
        /// The mean negative logarithm of the true class's probability.
        MulticlassLogLoss = "mlogloss" | "multi_logloss",
        /// The share of rows whose likeliest class is wrong.
        MulticlassError = "merror" | "multi_error",
    }
}

/// What a metric's term needs to know of a row's predictions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricInput {
    /// That of the only output, or else that of the true class.
    Prediction,
    BestClass,
}

const LEAST_PROBABILITY: f64 = 1e-16;

#[doc(hidden)]
impl Metric {
    pub fn all() -> impl Iterator<Item = Self> {
        <Self as Named>::all()
    }

    pub fn input(self) -> MetricInput {
        match self {
            Self::Rmse | Self::LogLoss | Self::Error | Self::MulticlassLogLoss => {
                MetricInput::Prediction
            }
            Self::MulticlassError => MetricInput::BestClass,
        }
    }

    #[inline(always)]
    pub fn term<R: Real>(self, label: R, input: R) -> R {
        let one = R::from(1.0);
        match self {
            Self::Rmse => (input - label) * (input - label),
            Self::LogLoss => label * surprise(input) + (one - label) * surprise(one - input),
            Self::Error => R::select(R::from(0.5).below(input), one - label, label),
            Self::MulticlassLogLoss => surprise(input),
            Self::MulticlassError => one - R::indicator(label.equals(input)),
        }
    }
}

#[inline(always)]
fn surprise<R: Real>(probability: R) -> R {
    -ln(probability.raised_to(LEAST_PROBABILITY))
}

impl Metric {
    /// The metric, from the sums of its weighted terms and of the weights.
    pub(crate) fn finish(self, terms: &ExactSum, weight: &ExactSum) -> Result<f64> {
        let mean = terms.ratio(weight);
        ensure!(
            mean.is_finite(),
            Data,
            "{self} has overflowed; lower learning_rate, or scale the labels and weights down"
        );
        Ok(if self == Self::Rmse { mean.sqrt() } else { mean })
    }

    pub(crate) fn check(self, objective: Objective, loss: Loss) -> Result<()> {
        let suited = loss.metrics();
        ensure!(
            suited.contains(&self),
            Parameter,
            "metric {self} cannot judge the objective {objective}; those that can are {}",
            boskage_runtime::short_list(suited)
        );
        Ok(())
    }
}
