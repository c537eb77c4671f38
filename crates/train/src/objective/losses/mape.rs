//! Mean absolute percentage error: `|margin - label| / max(|label|, floor)`.
//!
//! It is the absolute error with a weight on each row, so leaves take a weighted median.

use super::prelude::*;
use super::quantile;
use crate::objective::LabelRange;

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Regression,
    labels: Labels::Numbers(LabelRange::ANY),
    outputs: Outputs::PerLabelColumn,
    gradients: GradientSource::Pointwise(|settings, _| {
        Loss::Mape(Mape { floor: settings.mape_floor, scale: 1.0 })
    }),
    link: Link::Identity,
    model_link: None,
    metrics: &[MetricKind::Mape, MetricKind::Mae, MetricKind::Rmse],
    forest: ForestSupport::AnyLeaves,
};

loss! {
    Mape {
        floor,
        /// Set by [`PointwiseLoss::rescale`].
        scale,
    }
}

impl<R: Real> Differentiable<R> for Mape<R> {
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        let weight = self.scale / label.abs().clamp_min(self.floor);
        (quantile::by_sign(scores.own() - label, -weight, weight), weight)
    }
}

impl PointwiseLoss for Mape {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Robust,
            leaf_quantile: Some(0.5),
            length_scale: None,
            estimates_mean: false,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        quantile::of_residuals(rows, 0.5, &|label| self.derivatives([label; 2], 0.0).1)
    }

    fn rescale(&mut self, rows: WeightedRows<'_>, _intercepts: &[f64]) -> Result<()> {
        self.scale = 1.0 / rows.mean(|row| 1.0 / row.label.abs().max(self.floor))?;
        Ok(())
    }

    fn training_labels(&self) -> Option<LabelRange> {
        (self.floor == 0.0).then_some(LabelRange::NOT_ZERO)
    }
}
