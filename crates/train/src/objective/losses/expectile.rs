//! The expectile loss, or asymmetric least squares: `alpha × error²` for a prediction that is too low,
//! and `(1 - alpha) × error²` for one that is too high. With `alpha = 0.5` it is the squared error.

use super::prelude::*;
use crate::objective::LabelRange;

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Regression,
    labels: Labels::Numbers(LabelRange::ANY),
    outputs: Outputs::PerQuantile,
    gradients: GradientSource::Pointwise(|settings, output| {
        Loss::Expectile(Expectile { alpha: settings.quantile_level(output.index) })
    }),
    link: Link::Identity,
    model_link: None,
    metrics: &[MetricKind::Expectile],
    forest: ForestSupport::None,
};

loss! { Expectile { alpha } }

impl<R: Real> Differentiable<R> for Expectile<R> {
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        let error = scores.own() - label;
        let is_too_low = error.below(R::from(0.0));
        let hessian = R::select(is_too_low, self.alpha, R::from(1.0) - self.alpha) * 2.0;
        (error * hessian, hessian)
    }
}

impl PointwiseLoss for Expectile {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Other,
            leaf_quantile: None,
            length_scale: None,
            estimates_mean: true,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        rows.minimize(*self, rows.mean_residual()?)
    }
}
