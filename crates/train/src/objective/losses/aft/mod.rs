//! The accelerated failure time model, as XGBoost has it (Barnwal et al. 2022):
//! `ln(time) = margin + scale × noise`. A label is a lower and an upper bound on the time.
//!
//! XGBoost clips the derivatives of rows that are far off. Here they stay accurate instead, because
//! `likelihood` works with logarithms of probabilities.

mod distributions;
mod likelihood;

use boskage_runtime::ensure;

use self::distributions::Distribution;
pub(crate) use self::distributions::{Extreme, Logistic, Normal};
pub(crate) use self::likelihood::value;
use super::prelude::*;
use crate::params::AftDistribution;

pub(super) const SPEC: ObjectiveSpec = ObjectiveSpec {
    task: TaskKind::Survival,
    labels: Labels::Times(check_times),
    outputs: Outputs::One,
    gradients: GradientSource::Pointwise(|settings, _| {
        let scale = settings.aft_scale;
        match settings.aft_distribution {
            AftDistribution::Normal => Loss::AftNormal(AftNormal { scale }),
            AftDistribution::Logistic => Loss::AftLogistic(AftLogistic { scale }),
            AftDistribution::Extreme => Loss::AftExtreme(AftExtreme { scale }),
        }
    }),
    link: Link::Exp,
    model_link: None,
    metrics: &[MetricKind::AftNll, MetricKind::Concordance],
    forest: ForestSupport::None,
};

fn check_times(row: usize, _lower: f64, upper: f64) -> Result<()> {
    ensure!(
        upper > 0.0,
        Row("label", row),
        "the time is 0, but aft needs its logarithm; give the bounds 0 and \
         the shortest time that could have been measured"
    );
    Ok(())
}

/// Declares the loss for one distribution of the noise.
macro_rules! aft_loss {
    ($name:ident, $distribution:ty) => {
        loss! { $name { scale } }

        impl<R: Real> Differentiable<R> for $name<R> {
            #[inline(always)]
            fn derivatives(self, times: [R; 2], scores: impl RowScores<R>) -> (R, R) {
                likelihood::derivatives::<$distribution, R>(times, scores.own(), self.scale)
            }
        }

        impl PointwiseLoss for $name {
            fn properties(&self) -> LossProperties {
                LossProperties {
                    hessian: Hessian::Other,
                    leaf_quantile: None,
                    length_scale: <$distribution>::CURVATURE_VANISHES.then_some(self.scale),
                    estimates_mean: false,
                }
            }

            fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
                rows.minimize(*self, mean_log_time(rows)?)
            }
        }
    };
}

aft_loss!(AftNormal, Normal);
aft_loss!(AftLogistic, Logistic);
aft_loss!(AftExtreme, Extreme);

/// A starting point for the intercept, which treats a censored time as exact.
fn mean_log_time(rows: WeightedRows<'_>) -> Result<f64> {
    rows.mean(|row| match [row.label, row.second] {
        [0.0, f64::INFINITY] => 0.0,
        [0.0, time] | [time, _] => likelihood::ln_time(time) - row.offset(),
    })
}
