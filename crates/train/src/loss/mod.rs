//! The losses that are sums over rows. Each has its derivatives, written once for every back end,
//! and its best intercept. Those that compare rows with each other are in [`crate::ordered`].

pub(crate) mod aft;
pub(crate) mod binary;
mod log_link;
mod residual;
mod softmax;

use boskage_math::{Real, exp, ln, ln_1p};
use boskage_runtime::Result;

use crate::formula::formulas;
use crate::weighted_sums::{Row, WeightedRows};

pub(crate) use softmax::hessian_factor;

formulas! {
    /// The loss of one output.
    pub enum Loss {
        SquaredError,
        SquaredLogError,
        /// The same of a margin that is the prediction itself, as in XGBoost.
        UnlinkedLogError,
        AbsoluteError,
        RelativeError { floor, scale },
        Huber { delta, scale },
        PseudoHuber { delta, scale },
        Fair { c, scale },
        Quantile { alpha },
        Expectile { alpha },
        Poisson { hessian_factor },
        Gamma,
        Tweedie { power },
        Logistic { positive_weight },
        Focal { positive_weight, gamma },
        Hinge { positive_weight },
        Exposure,
        Softmax { class, hessian_factor },
        OneVsAll { class },
        AftNormal { scale },
        AftLogistic { scale },
        AftExtreme { scale },
        /// The derivatives were found elsewhere, and stand in the place of the labels.
        Precomputed,
    }
}

/// Keeps an intercept finite when a class has no rows.
const MIN_SHARE: f64 = 1e-15;
/// Keeps a leaf's step finite where its rows are all but certain.
const MIN_HESSIAN: f64 = 1e-16;

impl<R> Loss<R> {
    /// Whether [`derivatives`](Self::derivatives) takes softmax probabilities instead of margins.
    pub fn reads_predictions(&self) -> bool {
        matches!(self, Self::Softmax { .. })
    }
}

impl<R: Real> Loss<R> {
    /// The gradient and hessian of one row's loss with respect to its margin. Few losses have a
    /// `second` label.
    #[inline(always)]
    pub fn derivatives(self, [label, second]: [R; 2], input: R) -> (R, R) {
        let (one, error) = (R::from(1.0), input - label);
        let is = |class: R| R::indicator(label.equals(class));
        match self {
            Self::SquaredError => (error, one),
            Self::SquaredLogError => (input - ln_1p(label), one),
            Self::UnlinkedLogError => {
                let size = (input + 1.0).clamp_min(1e-6);
                let error = ln(size) - ln_1p(label);
                (error / size, (one - error).clamp_min(1.0) / (size * size))
            }
            Self::AbsoluteError => (residual::by_side(error, -one, one), one),
            Self::RelativeError { floor, scale } => {
                let weight = scale / label.abs().clamp_min(floor);
                (residual::by_side(error, -weight, weight), weight)
            }
            Self::Huber { delta, scale } => {
                residual::robust(error, scale * delta / error.abs().clamp_min(delta))
            }
            Self::PseudoHuber { delta, scale } => {
                residual::robust(error, scale * delta / (delta * delta + error * error).sqrt())
            }
            Self::Fair { c, scale } => residual::robust(error, scale * c / (error.abs() + c)),
            Self::Quantile { alpha } => (residual::by_side(error, -alpha, one - alpha), one),
            Self::Expectile { alpha } => residual::expectile(error, alpha),
            Self::Poisson { hessian_factor } => log_link::poisson(label, input, hessian_factor),
            Self::Gamma => log_link::gamma(label, input),
            Self::Tweedie { power } => log_link::tweedie(label, input, power),
            Self::Logistic { positive_weight } => binary::logistic(label, input, positive_weight),
            Self::Focal { positive_weight, gamma } => {
                binary::focal(label, input, positive_weight, gamma)
            }
            Self::Hinge { positive_weight } => binary::hinge(label, input, positive_weight),
            Self::Exposure => binary::exposure(label, second, input),
            Self::Softmax { class, hessian_factor } => {
                softmax::derivatives(is(class), input, hessian_factor)
            }
            Self::OneVsAll { class } => binary::logistic(is(class), input, one),
            Self::AftNormal { scale } => {
                aft::derivatives::<aft::Normal, R>([label, second], input, scale)
            }
            Self::AftLogistic { scale } => {
                aft::derivatives::<aft::Logistic, R>([label, second], input, scale)
            }
            Self::AftExtreme { scale } => {
                aft::derivatives::<aft::Extreme, R>([label, second], input, scale)
            }
            Self::Precomputed => (label, second),
        }
    }
}

impl Loss {
    /// The quantile of its rows' residuals that a leaf takes, for a loss that has no curvature.
    /// The hessians are then the rows' weights in that quantile.
    pub fn leaf_quantile(self) -> Option<f64> {
        match self {
            Self::AbsoluteError | Self::RelativeError { .. } => Some(0.5),
            Self::Quantile { alpha } => Some(alpha),
            _ => None,
        }
    }

    /// The same loss times the `scale`, if it has one, that gives a typical row a hessian near 1 at
    /// the `intercept`. Penalties then mean the same in any unit.
    pub(crate) fn rescaled(mut self, rows: WeightedRows<'_>, intercept: f64) -> Result<Self> {
        match &mut self {
            Self::RelativeError { floor, scale } => {
                *scale = 1.0 / rows.mean(|row| 1.0 / row.label.abs().max(*floor))?;
            }
            Self::Huber { delta, scale }
            | Self::PseudoHuber { delta, scale }
            | Self::Fair { c: delta, scale } => {
                // A geometric mean, since these losses are chosen for labels with outliers.
                let size = |row: Row<'_>| (intercept + row.offset() - row.label).abs().max(*delta);
                *scale = exp(rows.mean(
                    #[inline(always)]
                    |row| ln(size(row) / *delta),
                )?);
            }
            _ => {}
        }
        Ok(self)
    }

    /// The constant margins, on top of any offsets, that give the least of each output's loss.
    pub(crate) fn intercepts(losses: &[Self], rows: WeightedRows<'_>) -> Result<Vec<f64>> {
        if losses[0].reads_predictions() {
            return softmax::intercepts(rows);
        }
        let intercept = |(output, loss): (usize, &Self)| loss.intercept(rows.of_output(output));
        losses.iter().enumerate().map(intercept).collect()
    }

    pub(crate) fn intercept(self, rows: WeightedRows<'_>) -> Result<f64> {
        let mean = || rows.mean(|row| row.label - row.offset());
        let start = match self {
            Self::SquaredError => return mean(),
            Self::SquaredLogError => return rows.mean(|row| ln_1p(row.label) - row.offset()),
            Self::AbsoluteError | Self::RelativeError { .. } | Self::Quantile { .. } => {
                return residual::quantile_intercept(self, rows);
            }
            Self::Poisson { .. } => return log_link::intercept(rows, 1.0),
            Self::Gamma => return log_link::intercept(rows, 2.0),
            Self::Tweedie { power } => return log_link::intercept(rows, power),
            Self::Softmax { .. } | Self::Precomputed => return Ok(0.0),
            // Its minimum is at a kink, where one class would have no gradient at all.
            Self::Hinge { .. } => return rows.mean(|row| 2.0 * row.label - 1.0 - row.offset()),

            Self::Huber { .. }
            | Self::PseudoHuber { .. }
            | Self::Fair { .. }
            | Self::UnlinkedLogError
            | Self::Expectile { .. } => mean()?,
            Self::Logistic { positive_weight } | Self::Focal { positive_weight, .. } => {
                binary::log_odds(rows, |label| label, positive_weight)?
            }
            Self::Exposure => binary::log_odds(rows, |label| label, 1.0)?,
            Self::OneVsAll { class } => {
                binary::log_odds(rows, |label| f64::from(label == class), 1.0)?
            }
            Self::AftNormal { .. } | Self::AftLogistic { .. } | Self::AftExtreme { .. } => {
                aft::mean_log_time(rows)?
            }
        };
        if matches!(self, Self::Logistic { .. } | Self::OneVsAll { .. }) && rows.offsets.is_none() {
            return Ok(start);
        }
        rows.minimize(self, start)
    }
}

#[cfg(test)]
mod tests;
