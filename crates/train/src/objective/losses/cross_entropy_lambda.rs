//! LightGBM's `cross_entropy_lambda`: events occur at the rate `softplus(margin)`, and the label says
//! whether there was one within the row's exposure. The loss is the cross entropy of that label.

use boskage_math::{exp_m1, sigmoid, softplus};

use super::prelude::*;
use super::{MIN_HESSIAN, logistic};
use crate::objective::LabelRange;

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Binary,
    labels: Labels::NumbersWithExposure(LabelRange::UNIT),
    outputs: Outputs::One,
    gradients: GradientSource::Pointwise(|_, _| Loss::CrossEntropyLambda(CrossEntropyLambda)),
    link: Link::Softplus,
    model_link: None,
    metrics: &[MetricKind::CrossEntropyLambda],
    forest: ForestSupport::None,
};

loss! { CrossEntropyLambda }

impl<R: Real> Differentiable<R> for CrossEntropyLambda {
    #[inline(always)]
    fn derivatives(self, [label, exposure]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        let probability = event_probability(exposure, scores.own());
        let (p, q) = sigmoid(scores.own());
        // The derivative of the expected number of events.
        let slope = exposure * p;
        let relative_slope = slope / probability;
        let gradient = slope - label * relative_slope;
        let hessian =
            gradient * q + label * relative_slope * relative_slope * (R::from(1.0) - probability);
        (gradient, hessian.clamp_min(MIN_HESSIAN))
    }
}

impl PointwiseLoss for CrossEntropyLambda {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Other,
            leaf_quantile: None,
            length_scale: Some(1.0),
            estimates_mean: false,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        rows.minimize(*self, logistic::log_odds(rows, |label| label, 1.0)?)
    }
}

/// The probability of at least one event: `1 - exp(-exposure × rate)`.
#[inline(always)]
pub(crate) fn event_probability<R: Real>(exposure: R, margin: R) -> R {
    (-exp_m1(-exposure * softplus(margin))).clamp_min(1e-150)
}
