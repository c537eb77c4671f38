//! Squared log error: `(ln(1 + prediction) - ln(1 + label))² / 2`.

use boskage_math::{ln, ln_1p};

use super::prelude::*;
use crate::objective::LabelRange;

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Regression,
    labels: Labels::Numbers(LabelRange::ABOVE_MINUS_ONE),
    outputs: Outputs::PerLabelColumn,
    gradients: GradientSource::Pointwise(|_, _| Loss::SquaredLogError(SquaredLogError)),
    link: Link::ExpMinusOne,
    model_link: None,
    metrics: &[MetricKind::Rmsle, MetricKind::Rmse, MetricKind::Mae],
    forest: ForestSupport::AnyLeaves,
};

loss! {
    /// The margin is `ln(1 + prediction)`, which makes the loss a plain squared error.
    SquaredLogError
}

impl<R: Real> Differentiable<R> for SquaredLogError {
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        (scores.own() - ln_1p(label), R::from(1.0))
    }
}

impl PointwiseLoss for SquaredLogError {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Other,
            leaf_quantile: None,
            length_scale: None,
            estimates_mean: false,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        rows.mean(|row| ln_1p(row.label) - row.offset())
    }
}

loss! {
    /// The margin is the prediction itself, as in XGBoost. It continues the training of such models.
    UnlinkedLogError
}

impl<R: Real> Differentiable<R> for UnlinkedLogError {
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        let shifted = (scores.own() + 1.0).clamp_min(1e-6);
        let error = ln(shifted) - ln_1p(label);
        // The loss is concave for large errors, so the true factor `1 - error` gets a floor.
        let hessian = (R::from(1.0) - error).clamp_min(1.0) / (shifted * shifted);
        (error / shifted, hessian)
    }
}

impl PointwiseLoss for UnlinkedLogError {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Other,
            leaf_quantile: None,
            length_scale: None,
            estimates_mean: false,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        rows.minimize(*self, rows.mean_residual()?)
    }
}
