//! The accelerated failure time model, as XGBoost has it (Barnwal et al. 2022):
//! `ln(time) = margin + scale × noise`. A label is a lower and an upper bound on the time.
//!
//! XGBoost clips the derivatives of rows that are far off. Here probabilities are kept as logarithms of
//! the survival function instead, so that none underflows.

mod distributions;

use boskage_math::{exp_m1, ln};
use boskage_runtime::ensure;

use self::distributions::{Distribution, Point};
pub(crate) use self::distributions::{Extreme, Logistic, Normal};
use super::MIN_HESSIAN;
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
         the least time that could have been measured"
    );
    Ok(())
}

loss! { AftNormal { scale } }

impl<R: Real> Differentiable<R> for AftNormal<R> {
    #[inline(always)]
    fn derivatives(self, times: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        derivatives::<Normal, R>(times, scores.own(), self.scale)
    }
}

impl PointwiseLoss for AftNormal {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Other,
            leaf_quantile: None,
            length_scale: None,
            estimates_mean: false,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        rows.minimize(*self, mean_log_time(rows)?)
    }
}

loss! { AftLogistic { scale } }

impl<R: Real> Differentiable<R> for AftLogistic<R> {
    #[inline(always)]
    fn derivatives(self, times: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        derivatives::<Logistic, R>(times, scores.own(), self.scale)
    }
}

impl PointwiseLoss for AftLogistic {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Other,
            leaf_quantile: None,
            length_scale: Some(self.scale),
            estimates_mean: false,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        rows.minimize(*self, mean_log_time(rows)?)
    }
}

loss! { AftExtreme { scale } }

impl<R: Real> Differentiable<R> for AftExtreme<R> {
    #[inline(always)]
    fn derivatives(self, times: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        derivatives::<Extreme, R>(times, scores.own(), self.scale)
    }
}

impl PointwiseLoss for AftExtreme {
    fn properties(&self) -> LossProperties {
        LossProperties {
            hessian: Hessian::Other,
            leaf_quantile: None,
            length_scale: Some(self.scale),
            estimates_mean: false,
        }
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        rows.minimize(*self, mean_log_time(rows)?)
    }
}

/// Bounds that are closer than this, in units of the noise, count as one exact time.
const MIN_WIDTH: f64 = 1e-5;

/// A row's bounds on the noise, `z = (ln(time) - margin) / scale`. A symmetric distribution is mirrored
/// so that they lie mostly above 0, where its survival function is accurate.
struct Bounds<R: Real> {
    low: R,
    high: R,
    /// -1 if they were mirrored.
    sign: R,
    is_exact: R::Mask,
}

impl<R: Real> Bounds<R> {
    #[inline(always)]
    fn new<N: Distribution>([lower, upper]: [R; 2], margin: R, scale: R) -> Self {
        let infinity = R::from(f64::INFINITY);
        let low =
            R::select(lower.equals(R::from(0.0)), -infinity, (ln_time(lower) - margin) / scale);
        let high = R::select(upper.equals(infinity), infinity, (ln_time(upper) - margin) / scale);
        let is_exact = (high - low).below(R::from(MIN_WIDTH));
        if !N::IS_SYMMETRIC {
            return Self { low, high, sign: R::from(1.0), is_exact };
        }
        let mirrored = high.below(-low);
        Self {
            low: R::select(mirrored, -high, low),
            high: R::select(mirrored, -low, high),
            sign: R::select(mirrored, R::from(-1.0), R::from(1.0)),
            is_exact,
        }
    }

    /// The distribution at both bounds, and `P(z <= high | z > low)`.
    #[inline(always)]
    fn within<N: Distribution>(&self, (min, max): (f64, f64)) -> (Point<R>, Point<R>, R) {
        let low = self.low.clamp_min(min).clamp_max(max);
        let high = self.high.clamp_min(low + MIN_WIDTH).clamp_max(max + 1.0);
        let (low, high) = (N::at(low), N::at(high));
        let is_open = self.high.equals(R::from(f64::INFINITY));
        (low, high, R::select(is_open, R::from(1.0), -exp_m1(high.ln_survival - low.ln_survival)))
    }
}

#[inline(always)]
fn ln_time<R: Real>(time: R) -> R {
    ln(time.clamp_min(1e-307).clamp_max(1e307))
}

#[inline(always)]
fn derivatives<N: Distribution, R: Real>(times: [R; 2], margin: R, scale: R) -> (R, R) {
    let bounds = Bounds::new::<N>(times, margin, scale);
    let (low, high, conditional) = bounds.within::<N>(N::ACCURATE_RANGE);
    let (entering, leaving) =
        (low.hazard / conditional, high.hazard * (R::from(1.0) - conditional) / conditional);
    let slope = entering - leaving;
    let curvature = slope * slope - low.slope * entering + high.slope * leaving;
    let (slope, curvature) = (
        R::select(bounds.is_exact, low.slope, slope),
        R::select(bounds.is_exact, low.curvature, curvature),
    );
    (-bounds.sign * slope / scale, (curvature / (scale * scale)).clamp_min(MIN_HESSIAN))
}

/// The negative log-likelihood: of the interval between the bounds, or of the density at an exact time.
#[inline(always)]
pub(crate) fn value<N: Distribution, R: Real>(times: [R; 2], margin: R, scale: R) -> R {
    let bounds = Bounds::new::<N>(times, margin, scale);
    let (low, _, conditional) = bounds.within::<N>((-1e8, 1e8));
    let width = R::select(times[0].equals(times[1]), R::from(1.0), times[1] - times[0]);
    let of_exact = ln_time(scale * times[0] / width) - low.ln_density;
    R::select(bounds.is_exact, of_exact, -low.ln_survival - ln(conditional.clamp_min(1e-300)))
}

/// A starting point for the intercept, which treats a censored time as exact.
fn mean_log_time(rows: WeightedRows<'_>) -> Result<f64> {
    rows.mean(|row| match [row.label, row.second] {
        [0.0, f64::INFINITY] => 0.0,
        [0.0, time] | [time, _] => ln_time(time) - row.offset(),
    })
}
