//! The Fair loss: `c × |error| - c² × ln(1 + |error| / c)`.

use super::prelude::*;
use super::robust;
use crate::objective::LabelRange;

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Regression,
    labels: Labels::Numbers(LabelRange::ANY),
    outputs: Outputs::PerLabelColumn,
    gradients: GradientSource::Pointwise(|settings, _| {
        Loss::Fair(Fair { c: settings.fair_c, scale: 1.0 })
    }),
    link: Link::Identity,
    model_link: None,
    metrics: &[MetricKind::Fair, MetricKind::Mae, MetricKind::Rmse],
    forest: ForestSupport::None,
};

loss! {
    Fair {
        c,
        /// Set by [`PointwiseLoss::rescale`].
        scale,
    }
}

impl<R: Real> Differentiable<R> for Fair<R> {
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        let Self { c, scale } = self;
        let error = scores.own() - label;
        robust::derivatives(error, scale * c / (error.abs() + c))
    }
}

impl PointwiseLoss for Fair {
    fn properties(&self) -> LossProperties {
        robust::PROPERTIES
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        rows.minimize(*self, rows.mean_residual()?)
    }

    fn rescale(&mut self, rows: WeightedRows<'_>, intercepts: &[f64]) -> Result<()> {
        self.scale = robust::scale(rows, intercepts[rows.output], self.c)?;
        Ok(())
    }
}
