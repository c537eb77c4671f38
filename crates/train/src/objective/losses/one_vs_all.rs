//! One-vs-all, or one-vs-rest: a logistic loss for each class against the others.

use super::ForestStart;
use super::logistic::{self, Logistic};
use super::prelude::*;

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Multiclass,
    labels: Labels::Classes,
    outputs: Outputs::PerClass,
    gradients: GradientSource::Pointwise(|_, output| {
        Loss::OneVsAll(OneVsAll { class: output.index as f64 })
    }),
    link: Link::SigmoidShare,
    model_link: None,
    metrics: &[MetricKind::MulticlassLogLoss, MetricKind::MulticlassError],
    forest: ForestSupport::ConstantLeaves,
};

loss! { OneVsAll { class } }

impl<R: Real> Differentiable<R> for OneVsAll<R> {
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        let is_this_class = R::indicator(label.equals(self.class));
        Logistic { positive_weight: R::from(1.0) }.derivatives([is_this_class; 2], scores)
    }
}

impl PointwiseLoss for OneVsAll {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Other,
            leaf_quantile: None,
            length_scale: Some(1.0),
            estimates_mean: false,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        let log_odds = logistic::log_odds(rows, |label| f64::from(label == self.class), 1.0)?;
        if rows.offsets.is_none() { Ok(log_odds) } else { rows.minimize(*self, log_odds) }
    }

    fn forest_leaf(&self, step: f64, start: ForestStart) -> Option<f64> {
        Logistic { positive_weight: 1.0 }.forest_leaf(step, start)
    }
}
