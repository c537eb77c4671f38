//! Absolute error, or L1 loss: `|margin - label|`. It estimates the median.

use super::prelude::*;
use super::quantile;
use crate::objective::LabelRange;

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Regression,
    labels: Labels::Numbers(LabelRange::ANY),
    outputs: Outputs::PerLabelColumn,
    gradients: GradientSource::Pointwise(|_, _| Loss::AbsoluteError(AbsoluteError)),
    link: Link::Identity,
    model_link: None,
    metrics: &[MetricKind::Mae, MetricKind::Rmse, MetricKind::R2],
    forest: ForestSupport::AnyLeaves,
};

loss! { AbsoluteError }

impl<R: Real> Differentiable<R> for AbsoluteError {
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        let one = R::from(1.0);
        (quantile::by_sign(scores.own() - label, -one, one), one)
    }
}

impl PointwiseLoss for AbsoluteError {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Constant,
            leaf_quantile: Some(0.5),
            length_scale: None,
            estimates_mean: false,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        quantile::of_residuals(rows, 0.5, &|_| 1.0)
    }
}
