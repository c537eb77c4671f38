//! The negative Poisson log-likelihood with a log link: `exp(margin) - label × margin`.

use boskage_math::exp;

use super::prelude::*;
use super::{ForestStart, tweedie};
use crate::objective::LabelRange;

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Regression,
    labels: Labels::Numbers(LabelRange::NOT_NEGATIVE),
    outputs: Outputs::PerLabelColumn,
    gradients: GradientSource::Pointwise(|settings, _| {
        Loss::Poisson(Poisson { hessian_factor: exp(settings.poisson_max_delta_step) })
    }),
    link: Link::Exp,
    model_link: None,
    metrics: &[MetricKind::PoissonDeviance, MetricKind::Rmse, MetricKind::Mae],
    forest: ForestSupport::ConstantLeaves,
};

loss! {
    Poisson {
        /// Inflates the hessian to shorten the steps, as XGBoost and LightGBM do.
        hessian_factor,
    }
}

impl<R: Real> Differentiable<R> for Poisson<R> {
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        let mean = exp(scores.own());
        (mean - label, mean * self.hessian_factor)
    }
}

impl PointwiseLoss for Poisson {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::PowerOfMean { power: 1.0, inflation: self.hessian_factor },
            leaf_quantile: None,
            length_scale: Some(1.0),
            estimates_mean: true,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        tweedie::intercept(rows, 1.0)
    }

    fn forest_leaf(&self, step: f64, _start: ForestStart) -> Option<f64> {
        Some(tweedie::forest_leaf(step * self.hessian_factor, 1.0))
    }
}
