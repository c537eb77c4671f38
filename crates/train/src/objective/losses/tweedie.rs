//! The negative Tweedie log-likelihood with a log link. With `mean = exp(margin)` and the variance power
//! `p`, it is `mean^(2 - p) / (2 - p) - label × mean^(1 - p) / (1 - p)`.
//!
//! The Poisson and gamma losses are its limits at `p = 1` and `p = 2`, and share the functions here.

use boskage_math::{exp, ln};

use super::prelude::*;
use super::{ForestStart, MIN_SHARE, forest_ln_1p};
use crate::objective::LabelRange;

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Regression,
    labels: Labels::Numbers(LabelRange::NOT_NEGATIVE),
    outputs: Outputs::PerLabelColumn,
    gradients: GradientSource::Pointwise(|settings, _| {
        Loss::Tweedie(Tweedie { power: settings.tweedie_variance_power })
    }),
    link: Link::Exp,
    model_link: None,
    metrics: &[MetricKind::TweedieDeviance, MetricKind::Rmse, MetricKind::Mae],
    forest: ForestSupport::ConstantLeaves,
};

loss! { Tweedie { power } }

impl<R: Real> Differentiable<R> for Tweedie<R> {
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        let margin = scores.own();
        let (power_minus_one, two_minus_power) = (self.power - 1.0, R::from(2.0) - self.power);
        let observed = label * exp(-power_minus_one * margin);
        let expected = exp(two_minus_power * margin);
        (expected - observed, power_minus_one * observed + two_minus_power * expected)
    }
}

impl PointwiseLoss for Tweedie {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::PowerOfMean { power: self.power, inflation: 1.0 },
            leaf_quantile: None,
            length_scale: Some(1.0),
            estimates_mean: true,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        intercept(rows, self.power)
    }

    fn forest_leaf(&self, step: f64, _start: ForestStart) -> Option<f64> {
        Some(forest_leaf(step, self.power))
    }
}

/// `ln(Σ label × exp((1 - power) × offset) / Σ exp((2 - power) × offset))`. Without offsets, that is
/// the logarithm of the mean label.
pub(super) fn intercept(rows: WeightedRows<'_>, power: f64) -> Result<f64> {
    let sums = rows.sum(
        2,
        #[inline(always)]
        |row, sums| {
            let offset_factor = |exponent: f64| {
                if row.offset() == 0.0 { 1.0 } else { exp(exponent * row.offset()) }
            };
            sums.add(0, row.label * offset_factor(1.0 - power));
            sums.add(1, offset_factor(2.0 - power));
        },
    )?;
    Ok(match sums[0].ratio(&sums[1]) {
        0.0 => ln(MIN_SHARE),
        // The sums have overflowed, which the caller reports.
        mean if mean.is_nan() => mean,
        mean => ln(mean.clamp(1e-307, 1e307)),
    })
}

/// `ln(leaf's mean label / overall mean)`, from the leaf's Newton `step`.
pub(super) fn forest_leaf(step: f64, power: f64) -> f64 {
    forest_ln_1p((2.0 - power) * step) - forest_ln_1p((1.0 - power) * step)
}
