//! The negative binomial loss, for counts whose variance is `mean + (spread × mean)²`.

use boskage_math::{digamma, ln, ln_1p, ln_factorial, ln_gamma};
use boskage_model::NegativeBinomial;

use super::super::prelude::*;
use super::super::tweedie;
use super::{BothDerivatives, PROPERTIES, SPREAD_DAMPING, fit_intercepts, of_output};
use crate::objective::spec::OutputIndex;
use crate::params::Settings;

/// Counts that vary no more than Poisson's have no best spread above 0. They start from this logarithm of
/// one, where trees can still find rows that vary more.
const MIN_INTERCEPT: f64 = -3.0;

loss! {
    NegativeBinomialLoss {
        output,
        /// The logarithms of `mean_factor` and `spread_factor`, which the margins include and the loss does
        /// not see.
        log_mean_factor,
        log_factor,
    }
}

impl NegativeBinomialLoss {
    pub(super) fn new(settings: &Settings, output: OutputIndex) -> Self {
        let [log_mean_factor, log_factor] =
            [settings.mean_factor[0], settings.spread_factor].map(ln);
        Self { output: output.index as f64, log_mean_factor, log_factor }
    }
}

impl<R: Real> NegativeBinomialLoss<R> {
    #[inline(always)]
    fn both(self, label: R, [log_mean, log_spread]: [R; 2]) -> BothDerivatives<R> {
        let NegativeBinomial { mean, size } =
            NegativeBinomial::new([log_mean - self.log_mean_factor, log_spread - self.log_factor]);
        // The shares of the variance that come from the Poisson draw, and from its rate.
        let (of_draw, of_rate) = (size / (size + mean), mean / (size + mean));
        let location_gradient = of_draw * (mean - label);
        let of_size = digamma(label + size) - digamma(size) - ln_1p(mean / size);
        let spread_gradient = (size * of_size + location_gradient) * 2.0;
        // `2 of_rate²` is near the Fisher information, which has no closed form.
        let spread_hessian = of_rate * of_rate + spread_gradient.abs();
        [
            (location_gradient, of_draw * (mean + label) * 0.5),
            (spread_gradient, spread_hessian * SPREAD_DAMPING),
        ]
    }
}

impl<R: Real> Differentiable<R> for NegativeBinomialLoss<R> {
    #[inline(always)]
    fn derivatives(self, [label, _]: [R; 2], scores: impl RowScores<R>) -> (R, R) {
        of_output(self.output, self.both(label, [scores.margin_of(0), scores.margin_of(1)]))
    }
}

impl PointwiseLoss for NegativeBinomialLoss {
    fn properties(&self) -> LossProperties {
        PROPERTIES
    }

    fn intercept(&self, rows: WeightedRows<'_>) -> Result<f64> {
        Ok(self.joint_intercepts(rows)?.expect("it has them")[rows.output])
    }

    fn joint_intercepts(&self, rows: WeightedRows<'_>) -> Result<Option<Vec<f64>>> {
        let floor = MIN_INTERCEPT + self.log_factor;
        let start = [tweedie::intercept(rows.of_output(0), 1.0)?, floor];
        let mut intercepts = fit_intercepts(
            rows,
            start,
            #[inline(always)]
            |label, [log_mean, log_spread]| self.both(label, [log_mean, log_spread.max(floor)]),
        )?;
        intercepts[1] = intercepts[1].max(floor);
        Ok(Some(intercepts))
    }
}

#[inline(always)]
pub(crate) fn negative_binomial_nll<R: Real>(label: R, margins: [R; 2]) -> R {
    let NegativeBinomial { mean, size } = NegativeBinomial::new(margins);
    let ways = ln_gamma(label + size) - ln_gamma(size) - ln_factorial(label);
    size * ln_1p(mean / size) + label * ln_1p(size / mean) - ways
}
