//! The logistic loss, or binary cross entropy: `-label × ln(p) - (1 - label) × ln(1 - p)`, where
//! `p = sigmoid(margin)`. A label between 0 and 1 counts as partly positive and partly negative.

use boskage_math::{ln, sigmoid};

use super::prelude::*;
use super::{ForestStart, MIN_HESSIAN, MIN_SHARE, forest_ln_1p};
use crate::objective::LabelRange;

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Binary,
    labels: Labels::Numbers(LabelRange::UNIT),
    outputs: Outputs::PerLabelColumn,
    gradients: GradientSource::Pointwise(|settings, _| {
        Loss::Logistic(Logistic { positive_weight: settings.scale_pos_weight })
    }),
    link: Link::Sigmoid,
    model_link: None,
    metrics: &[MetricKind::LogLoss, MetricKind::Auc, MetricKind::Error, MetricKind::Rmse],
    forest: ForestSupport::ConstantLeaves,
};

pub(super) const RAW_SPEC: ObjectiveSpec =
    ObjectiveSpec { model_link: Some(Link::Identity), ..SPEC };

loss! { Logistic { positive_weight } }

impl<R: Real> Differentiable<R> for Logistic<R> {
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        let (p, q) = sigmoid(scores.own());
        let (positive, negative) = (label * self.positive_weight, R::from(1.0) - label);
        let hessian = (positive + negative) * (p * q);
        (negative * p - positive * q, hessian.clamp_min(MIN_HESSIAN))
    }
}

impl PointwiseLoss for Logistic {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Other,
            leaf_quantile: None,
            length_scale: Some(1.0),
            estimates_mean: false,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        let log_odds = log_odds(rows, |label| label, self.positive_weight)?;
        if rows.offsets.is_none() { Ok(log_odds) } else { rows.minimize(*self, log_odds) }
    }

    fn forest_leaf(&self, step: f64, start: ForestStart) -> Option<f64> {
        let (p, q) = sigmoid(start.intercept);
        Some(forest_ln_1p(q * step) - forest_ln_1p(-p * step))
    }
}

/// The log-odds of a positive row. `target` turns a label into a number from 0 to 1.
pub(super) fn log_odds(
    rows: WeightedRows<'_>,
    target: impl Fn(f64) -> f64 + Sync,
    positive_weight: f64,
) -> Result<f64> {
    let [positive, negative] =
        rows.sum_each(|row| [target(row.label) * positive_weight, 1.0 - target(row.label)])?;
    Ok(ln(positive.ratio(&negative).clamp(MIN_SHARE, 1.0 / MIN_SHARE)))
}
