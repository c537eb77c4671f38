//! The focal loss (Lin et al. 2017): `-(1 - p)^gamma × ln(p)`, where `p` is the probability of the row's
//! own class. It discounts the rows that the model already gets right.

use boskage_math::{exp, sigmoid, softplus};

use super::prelude::*;
use super::{MIN_HESSIAN, logistic};
use crate::objective::LabelRange;

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Binary,
    labels: Labels::Numbers(LabelRange::UNIT),
    outputs: Outputs::PerLabelColumn,
    gradients: GradientSource::Pointwise(|settings, _| {
        let (positive_weight, gamma) = (settings.scale_pos_weight, settings.focal_gamma);
        Loss::Focal(Focal { positive_weight, gamma })
    }),
    link: Link::Sigmoid,
    model_link: None,
    metrics: &[MetricKind::Focal, MetricKind::LogLoss, MetricKind::Auc, MetricKind::Error],
    forest: ForestSupport::None,
};

loss! { Focal { positive_weight, gamma } }

impl<R: Real> Differentiable<R> for Focal<R> {
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        let margin = scores.own();
        let (p, q) = sigmoid(margin);
        let (ln_p, ln_q) = (-softplus(-margin), -softplus(margin));
        let (positive_gradient, positive_hessian) = of_one_class((p, q), (ln_p, ln_q), self.gamma);
        let (negative_gradient, negative_hessian) = of_one_class((q, p), (ln_q, ln_p), self.gamma);
        let (positive, negative) = (label * self.positive_weight, R::from(1.0) - label);
        let gradient = positive * positive_gradient - negative * negative_gradient;
        let hessian = positive * positive_hessian + negative * negative_hessian;
        (gradient, hessian.clamp_min(MIN_HESSIAN))
    }
}

/// The derivatives for a row whose class has the probability `p = 1 - q`.
///
/// The loss is concave where a row is badly wrong. So the hessian has a floor: the logistic loss's,
/// times the focal factor.
#[inline(always)]
fn of_one_class<R: Real>((p, q): (R, R), (ln_p, ln_q): (R, R), gamma: R) -> (R, R) {
    let focal_factor = exp(gamma * ln_q);
    let curvature = gamma * ln_p * (q - gamma * p) + q * (gamma * 2.0 + 1.0);
    (focal_factor * (gamma * p * ln_p - q), focal_factor * p * curvature.clamp_min(q))
}

impl PointwiseLoss for Focal {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Other,
            leaf_quantile: None,
            length_scale: Some(1.0),
            estimates_mean: false,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        rows.minimize(*self, logistic::log_odds(rows, |label| label, self.positive_weight)?)
    }
}

/// The loss of a positive row, for the metric.
#[inline(always)]
pub(crate) fn value<R: Real>(margin: R, gamma: R) -> R {
    exp(-gamma * softplus(margin)) * softplus(-margin)
}
