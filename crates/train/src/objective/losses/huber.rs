//! Huber's loss: `error² / 2` while `|error| <= delta`, and `delta × (|error| - delta / 2)` beyond.

use super::prelude::*;
use super::robust;
use crate::objective::LabelRange;

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Regression,
    labels: Labels::Numbers(LabelRange::ANY),
    outputs: Outputs::PerLabelColumn,
    gradients: GradientSource::Pointwise(|settings, _| {
        Loss::Huber(Huber { delta: settings.huber_delta, scale: 1.0 })
    }),
    link: Link::Identity,
    model_link: None,
    metrics: &[MetricKind::Huber, MetricKind::Mae, MetricKind::Rmse],
    forest: ForestSupport::None,
};

loss! {
    Huber {
        delta,
        /// Set by [`PointwiseLoss::rescale`].
        scale,
    }
}

impl<R: Real> Differentiable<R> for Huber<R> {
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        let Self { delta, scale } = self;
        let error = scores.own() - label;
        robust::derivatives(error, scale * delta / error.abs().clamp_min(delta))
    }
}

impl PointwiseLoss for Huber {
    fn properties(&self) -> LossProperties {
        robust::PROPERTIES
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        rows.minimize(*self, rows.mean_residual()?)
    }

    fn rescale(&mut self, rows: WeightedRows<'_>, intercepts: &[f64]) -> Result<()> {
        self.scale = robust::scale(rows, intercepts[rows.output], self.delta)?;
        Ok(())
    }
}
