//! The negative gamma log-likelihood with a log link: `label × exp(-margin) + margin`.

use boskage_math::exp;

use super::prelude::*;
use super::{ForestStart, tweedie};
use crate::objective::LabelRange;

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Regression,
    labels: Labels::Numbers(LabelRange::POSITIVE),
    outputs: Outputs::PerLabelColumn,
    gradients: GradientSource::Pointwise(|_, _| Loss::Gamma(Gamma)),
    link: Link::Exp,
    model_link: None,
    metrics: &[MetricKind::GammaDeviance, MetricKind::Rmse, MetricKind::Mae],
    forest: ForestSupport::ConstantLeaves,
};

loss! { Gamma }

impl<R: Real> Differentiable<R> for Gamma {
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        let ratio = label * exp(-scores.own());
        (R::from(1.0) - ratio, ratio)
    }
}

impl PointwiseLoss for Gamma {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Other,
            leaf_quantile: None,
            length_scale: Some(1.0),
            estimates_mean: true,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        tweedie::intercept(rows, 2.0)
    }

    fn forest_leaf(&self, step: f64, _start: ForestStart) -> Option<f64> {
        Some(tweedie::forest_leaf(step, 2.0))
    }
}
