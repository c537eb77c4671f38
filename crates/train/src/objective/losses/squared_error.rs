//! Squared error, or L2 loss: `(margin - label)² / 2`. It estimates the mean.

use super::prelude::*;
use crate::objective::LabelRange;

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Regression,
    labels: Labels::Numbers(LabelRange::ANY),
    outputs: Outputs::PerLabelColumn,
    gradients: GradientSource::Pointwise(|_, _| Loss::SquaredError(SquaredError)),
    link: Link::Identity,
    model_link: None,
    metrics: &[MetricKind::Rmse, MetricKind::Mae, MetricKind::R2],
    forest: ForestSupport::AnyLeaves,
};

loss! { SquaredError }

impl<R: Real> Differentiable<R> for SquaredError {
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        (scores.own() - label, R::from(1.0))
    }
}

impl PointwiseLoss for SquaredError {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Constant,
            leaf_quantile: None,
            length_scale: None,
            estimates_mean: true,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        rows.mean_residual()
    }
}
