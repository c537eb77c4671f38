//! Losses. Each has a file with its derivatives, written once for every back end, and its best
//! intercept.

mod logistic;
mod softmax;
mod squared_error;

use std::ops::RangeInclusive;

use boskage_math::Real;
use boskage_model::Link;
use boskage_runtime::{Result, ensure};

use crate::weighted_sums::WeightedRows;
use crate::{Metric, Objective, Settings};

/// A loss with its constants, which are `R`s so that a GPU kernel can take them as arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Loss<R = f64> {
    SquaredError,
    Logistic { positive_weight: R },
    Softmax { hessian_factor: R },
    OneVsAll,
}

/// Keeps an intercept finite when a class has no rows.
const LEAST_SHARE: f64 = 1e-15;

impl<R: Copy> Loss<R> {
    /// The same loss with each constant converted, in a fixed order.
    #[inline(always)]
    pub fn map<S>(self, mut convert: impl FnMut(R) -> S) -> Loss<S> {
        match self {
            Self::SquaredError => Loss::SquaredError,
            Self::Logistic { positive_weight } => {
                Loss::Logistic { positive_weight: convert(positive_weight) }
            }
            Self::Softmax { hessian_factor } => {
                Loss::Softmax { hessian_factor: convert(hessian_factor) }
            }
            Self::OneVsAll => Loss::OneVsAll,
        }
    }

    /// Turns margins into the predictions that metrics judge.
    pub fn link(self) -> Link {
        match self {
            Self::SquaredError => Link::Identity,
            Self::Logistic { .. } => Link::Sigmoid,
            Self::Softmax { .. } => Link::Softmax,
            Self::OneVsAll => Link::SigmoidShare,
        }
    }

    /// Whether there is an output for each class, and a label is a class's position.
    pub fn is_multiclass(self) -> bool {
        matches!(self, Self::Softmax { .. } | Self::OneVsAll)
    }

    /// Whether [`derivatives`](Self::derivatives) takes predictions instead of margins.
    pub fn reads_predictions(self) -> bool {
        matches!(self, Self::Softmax { .. })
    }
}

impl<R: Real> Loss<R> {
    /// The gradient and hessian of one row's loss with respect to the margin of one `output`.
    #[inline(always)]
    pub fn derivatives(self, label: R, output: R, input: R) -> (R, R) {
        match self {
            Self::SquaredError => squared_error::derivatives(label, input),
            Self::Logistic { positive_weight } => {
                logistic::derivatives(label, input, positive_weight)
            }
            Self::Softmax { hessian_factor } => {
                softmax::derivatives(R::indicator(label.equals(output)), input, hessian_factor)
            }
            Self::OneVsAll => {
                logistic::derivatives(R::indicator(label.equals(output)), input, R::from(1.0))
            }
        }
    }
}

impl Loss {
    pub(crate) fn new(settings: &Settings, classes: usize) -> Result<Self> {
        let loss = match settings.objective {
            Objective::SquaredError => Self::SquaredError,
            Objective::Logistic | Objective::LogisticRaw => {
                Self::Logistic { positive_weight: settings.scale_pos_weight }
            }
            Objective::Softmax | Objective::SoftmaxClass => {
                Self::Softmax { hessian_factor: softmax::hessian_factor(classes) }
            }
            Objective::OneVsAll => Self::OneVsAll,
        };
        ensure!(
            settings.scale_pos_weight == 1.0 || matches!(loss, Self::Logistic { .. }),
            Parameter,
            "scale_pos_weight is for the logistic objective, not {}; use class_weight or row weights",
            settings.objective
        );
        Ok(loss)
    }

    /// The labels that it takes, where they are plain numbers.
    pub(crate) fn label_range(self) -> RangeInclusive<f64> {
        match self {
            Self::Logistic { .. } => 0.0..=1.0,
            // Their squares must be finite.
            _ => -1e150..=1e150,
        }
    }

    /// The metrics that can judge it, its own first.
    pub(crate) fn metrics(self) -> &'static [Metric] {
        match self {
            Self::SquaredError => &[Metric::Rmse],
            Self::Logistic { .. } => &[Metric::LogLoss, Metric::Error, Metric::Rmse],
            Self::Softmax { .. } | Self::OneVsAll => {
                &[Metric::MulticlassLogLoss, Metric::MulticlassError]
            }
        }
    }

    /// The constant margins, on top of any offsets, that give the least loss.
    pub(crate) fn intercepts(self, rows: &WeightedRows<'_>) -> Result<Vec<f64>> {
        match self {
            Self::SquaredError => squared_error::intercept(rows).map(|mean| vec![mean]),
            Self::Logistic { positive_weight } => {
                logistic::intercept(rows, 0, |label| label, positive_weight).map(|only| vec![only])
            }
            Self::Softmax { .. } => softmax::intercepts(rows),
            Self::OneVsAll => (0..rows.outputs)
                .map(|k| logistic::intercept(rows, k, |label| f64::from(label == k as f64), 1.0))
                .collect(),
        }
    }
}

impl Objective {
    /// The link that the model predicts through.
    pub(crate) fn link(self, loss: Loss) -> Link {
        match self {
            Self::LogisticRaw => Link::Identity,
            Self::SoftmaxClass => Link::BestClass,
            _ => loss.link(),
        }
    }
}

#[cfg(test)]
mod tests;
