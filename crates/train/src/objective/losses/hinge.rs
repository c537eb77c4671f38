//! The hinge loss of a support vector machine: `max(0, 1 - margin)` for a positive row, and
//! `max(0, 1 + margin)` for a negative one.

use super::prelude::*;
use crate::objective::LabelRange;

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Binary,
    labels: Labels::Numbers(LabelRange::UNIT),
    outputs: Outputs::PerLabelColumn,
    gradients: GradientSource::Pointwise(|settings, _| {
        Loss::Hinge(Hinge { positive_weight: settings.scale_pos_weight })
    }),
    link: Link::Step,
    model_link: None,
    metrics: &[MetricKind::Hinge, MetricKind::Error],
    forest: ForestSupport::AnyLeaves,
};

loss! { Hinge { positive_weight } }

impl<R: Real> Differentiable<R> for Hinge<R> {
    /// The loss has no curvature. As in XGBoost, each row that has any loss gets the hessian 1.
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        let (one, margin) = (R::from(1.0), scores.own());
        let positive = label * self.positive_weight * R::indicator(margin.below(one));
        let negative = (one - label) * R::indicator((-one).below(margin));
        (negative - positive, negative + positive)
    }
}

impl PointwiseLoss for Hinge {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Other,
            leaf_quantile: None,
            length_scale: None,
            estimates_mean: false,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        // The true minimum is at a kink, where one class would have no gradient at all. Start from the
        // mean of the labels as -1 and 1 instead.
        rows.mean(|row| 2.0 * row.label - 1.0 - row.offset())
    }
}
