//! Distributional losses: negative log-likelihoods of a location and a spread, as in GAMLSS (Rigby and
//! Stasinopoulos 2005). Output 0 is the location, and output 1 is the logarithm of the spread.
//!
//! A true hessian with respect to a logarithm can vanish, and the Newton step then has no bound. So these
//! losses use one that grows with the gradient. It is the Fisher information on average, and bounds every step.

mod location_scale;
mod negative_binomial;
#[cfg(test)]
mod tests;

use boskage_model::Family;

pub use self::location_scale::{LogNormal, Normal, StudentT};
pub(crate) use self::location_scale::{lognormal_nll, normal_nll, student_t_nll};
pub use self::negative_binomial::NegativeBinomialLoss;
pub(crate) use self::negative_binomial::negative_binomial_nll;
use super::prelude::*;
use crate::objective::LabelRange;
use crate::objective::line_search::LineSearch;
use crate::objective::spec::OutputIndex;
use crate::params::Settings;

/// Multiplies the spread's hessian. A spread that kept pace with the location would follow the training
/// rows' errors down as the location overfits them, and end the fit early.
const SPREAD_DAMPING: f64 = 3.0;

pub(super) const NORMAL: ObjectiveSpec =
    spec(Family::Normal, LabelRange::ANY, |settings, output| {
        Loss::Normal(Normal::new(settings, output))
    });
pub(super) const LOGNORMAL: ObjectiveSpec =
    spec(Family::LogNormal, LabelRange::POSITIVE, |settings, output| {
        Loss::LogNormal(LogNormal::new(settings, output))
    });
pub(super) const STUDENT_T: ObjectiveSpec =
    spec(Family::StudentT, LabelRange::ANY, |settings, output| {
        Loss::StudentT(StudentT::new(settings, output))
    });
pub(super) const NEGATIVE_BINOMIAL: ObjectiveSpec =
    spec(Family::NegativeBinomial, LabelRange::NOT_NEGATIVE, |settings, output| {
        Loss::NegativeBinomial(NegativeBinomialLoss::new(settings, output))
    });

const fn spec(
    family: Family,
    labels: LabelRange,
    loss: fn(&Settings, OutputIndex) -> Loss,
) -> ObjectiveSpec {
    ObjectiveSpec {
        task: TaskKind::Regression,
        labels: Labels::Numbers(labels),
        outputs: Outputs::LocationAndSpread,
        gradients: GradientSource::Pointwise(loss),
        link: Link::Mean(family),
        model_link: None,
        metrics: &[MetricKind::Nll, MetricKind::Crps, MetricKind::Rmse],
        forest: ForestSupport::None,
    }
}

const PROPERTIES: LossProperties = LossProperties {
    hessian: Hessian::Other,
    leaf_quantile: None,
    length_scale: None,
    estimates_mean: false,
};

/// The gradient and hessian of the location, and then those of the spread.
type BothDerivatives<R> = [(R, R); 2];

/// Those of one `output`, which is 0 or 1.
#[inline(always)]
fn of_output<R: Real>(output: R, [location, spread]: BothDerivatives<R>) -> (R, R) {
    let is_location = output.equals(R::from(0.0));
    (R::select(is_location, location.0, spread.0), R::select(is_location, location.1, spread.1))
}

/// Minimises the loss over one intercept after the other, from the `start`. `derivatives` takes a label and
/// its two margins.
fn fit_intercepts(
    rows: WeightedRows<'_>,
    start: [f64; 2],
    derivatives: impl Fn(f64, [f64; 2]) -> BothDerivatives<f64> + Sync,
) -> Result<Vec<f64>> {
    const MAX_SWEEPS: usize = 20;
    const TOLERANCE: f64 = 1e-9;
    let (mut intercepts, rows) = (start, rows.of_output(0));
    for _ in 0..MAX_SWEEPS {
        let earlier_spread = intercepts[1];
        for output in [1, 0] {
            let mut search = LineSearch::new(intercepts[output]);
            while !search.is_done() {
                intercepts[output] = search.point();
                let [location, log_spread] = intercepts;
                let [gradient, hessian] = rows.sum_each(
                    #[inline(always)]
                    |row| {
                        derivatives(row.label, [location + row.offset(), log_spread])[output].into()
                    },
                )?;
                search.update(gradient.value(), hessian.value());
            }
            intercepts[output] = search.point();
        }
        if (intercepts[1] - earlier_spread).abs() < TOLERANCE {
            break;
        }
    }
    Ok(intercepts.into())
}
