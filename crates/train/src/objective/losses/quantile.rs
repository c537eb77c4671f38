//! The quantile or pinball loss: `alpha × |error|` for a prediction that is too low, and
//! `(1 - alpha) × |error|` for one that is too high.
//!
//! It has no curvature. As in Friedman 2001, a tree's structure is fitted to the gradients, and each
//! leaf then takes the quantile of its rows' residuals.

use boskage_math::Simd;

use super::prelude::*;
use crate::fixed_point::Weight;
use crate::objective::{LabelRange, Row};
use crate::sort::quantiles::{self, WeightedValue};

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Regression,
    labels: Labels::Numbers(LabelRange::ANY),
    outputs: Outputs::PerQuantile,
    gradients: GradientSource::Pointwise(|settings, output| {
        Loss::Quantile(Quantile { alpha: settings.quantile_level(output.index) })
    }),
    link: Link::Identity,
    model_link: None,
    metrics: &[MetricKind::Quantile],
    forest: ForestSupport::AnyLeaves,
};

loss! { Quantile { alpha } }

impl<R: Real> Differentiable<R> for Quantile<R> {
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        let one = R::from(1.0);
        (by_sign(scores.own() - label, -self.alpha, one - self.alpha), one)
    }
}

impl PointwiseLoss for Quantile {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Constant,
            leaf_quantile: Some(self.alpha),
            length_scale: None,
            estimates_mean: false,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        of_residuals(rows, self.alpha, &|_| 1.0)
    }
}

/// `if_negative`, `if_positive` or 0, by the sign of `error`.
#[inline(always)]
pub(super) fn by_sign<R: Real>(error: R, if_negative: R, if_positive: R) -> R {
    let zero = R::from(0.0);
    R::select(error.below(zero), if_negative, R::select(zero.below(error), if_positive, zero))
}

/// The `alpha` quantile of `label - offset`, with each row's weight multiplied by `weight_of(label)`.
pub(super) fn of_residuals(
    rows: WeightedRows<'_>,
    alpha: f64,
    weight_of: &(dyn Fn(f64) -> f64 + Sync),
) -> Result<f64> {
    of_values(rows, alpha, &|row| row.label - row.offset(), weight_of)
}

/// The same for any value of each row.
pub(super) fn of_values(
    rows: WeightedRows<'_>,
    alpha: f64,
    value_of: &(dyn Fn(Row<'_>) -> f64 + Sync),
    weight_of: &(dyn Fn(f64) -> f64 + Sync),
) -> Result<f64> {
    // Selection needs whole weights. A power of two brings their total to about 2^50.
    let total = rows.sum(1, |row, sums| sums.add(0, weight_of(row.label)))?[0].value();
    let factor = (50.0 - total.exponent()).clamp(-1022.0, 1023.0).power_of_two();
    let item = |(row, weight): (Row<'_>, Weight<f64>)| {
        let each_copy = (weight_of(row.label) * weight.unit * factor).round_ties_even().max(1.0);
        WeightedValue::new(value_of(row), each_copy as i64 * weight.multiplicity as i64)
    };
    let values_of = |range| {
        Simd::best().inline(
            #[inline(always)]
            || rows.iter_range(range).map(item).collect(),
        )
    };
    let [lower, upper] =
        quantiles::of_rows(alpha, rows.targets.rows, values_of, rows.collective, rows.thread_pool)?;
    Ok(lower.midpoint(upper))
}
