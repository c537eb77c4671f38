//! What one row adds to a metric that is a weighted mean. Back ends sum these where the scores are.

use boskage_math::{Real, exp, ln, ln_1p, ln_factorial};

use crate::objective::formula::formulas;
use crate::objective::losses::{aft, cross_entropy_lambda, focal};

formulas! {
    pub enum Term {
        SquaredError,
        AbsoluteError,
        SquaredLogError,
        RelativeError { floor },
        Pinball { alpha },
        Expectile { alpha },
        Huber { delta },
        PseudoHuber { delta },
        Fair { c },
        /// The negative log-likelihood, without the part that no model can change.
        PoissonKernel,
        PoissonNll,
        PoissonDeviance,
        GammaNll,
        GammaDeviance,
        TweedieNll { power },
        TweedieDeviance { power },
        LogLoss { positive_weight },
        KullbackLeibler,
        Error { threshold },
        Exposure,
        Focal { positive_weight, gamma },
        Hinge { positive_weight },
        Surprise,
        Miss { top },
        AftNormal { scale },
        AftLogistic { scale },
        AftExtreme { scale },
        WithinBounds,
    }
}

/// A term of one output. Those of a row's true class use output 0.
#[derive(Clone, Copy, Debug)]
pub struct MetricTerm {
    pub term: Term,
    pub output: usize,
}

/// What a term reads of a row's scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TermInput {
    Prediction,
    Margin,
    /// The prediction for the class that the label names.
    TrueClass,
    /// How many classes beat that one: by their margin or, if that is equal, by coming first.
    TrueClassRank,
}

const MIN_PROBABILITY: f64 = 1e-16;
/// A mean that is not above 0 has no likelihood, and is scored as this one.
const MIN_MEAN: f64 = 1e-150;

impl<R> Term<R> {
    pub fn input(&self) -> TermInput {
        match self {
            Self::Surprise => TermInput::TrueClass,
            Self::Miss { .. } => TermInput::TrueClassRank,
            Self::Exposure | Self::Focal { .. } | Self::Hinge { .. } => TermInput::Margin,
            Self::AftNormal { .. } | Self::AftLogistic { .. } | Self::AftExtreme { .. } => {
                TermInput::Margin
            }
            _ => TermInput::Prediction,
        }
    }
}

impl Term {
    /// The same, with this factor on the loss of the positive class, if it is the loss of two classes.
    pub(crate) fn with_positive_weight(mut self, factor: f64) -> Self {
        if let Self::LogLoss { positive_weight }
        | Self::Focal { positive_weight, .. }
        | Self::Hinge { positive_weight } = &mut self
        {
            *positive_weight = factor;
        }
        self
    }
}

impl<R: Real> Term<R> {
    #[inline(always)]
    pub fn value(self, labels @ [label, second]: [R; 2], input: R) -> R {
        let (zero, one, error) = (R::from(0.0), R::from(1.0), input - label);
        let mean = input.clamp_min(MIN_MEAN);
        match self {
            Self::SquaredError => error * error,
            Self::AbsoluteError => error.abs(),
            Self::SquaredLogError => {
                let error =
                    ln_1p(input.clamp_min((-1f64).next_up()).clamp_max(1e300)) - ln_1p(label);
                error * error
            }
            Self::RelativeError { floor } => error.abs() / label.abs().clamp_min(floor),
            Self::Pinball { alpha } => R::select(error.below(zero), -alpha, one - alpha) * error,
            Self::Expectile { alpha } => {
                R::select(error.below(zero), alpha, one - alpha) * error * error
            }
            Self::Huber { delta } => {
                let inner = error.abs().clamp_max(delta);
                inner * (error.abs() - inner * 0.5)
            }
            Self::PseudoHuber { delta } => {
                delta * (error * error / ((delta * delta + error * error).sqrt() + delta))
            }
            Self::Fair { c } => c * (error.abs() - c * ln_1p(error.abs() / c)),
            Self::PoissonKernel => mean - label * log(mean),
            Self::PoissonNll => mean - label * log(mean) + ln_factorial(label),
            Self::PoissonDeviance => (mean - label + label * log(label / mean)) * 2.0,
            Self::GammaNll => label / mean + log(mean),
            Self::GammaDeviance => (label / mean - log(label / mean) - 1.0) * 2.0,
            Self::TweedieNll { power } => tweedie(label, mean, power),
            Self::TweedieDeviance { power } => {
                let least = R::select(zero.below(label), tweedie(label, label, power), zero);
                (tweedie(label, mean, power) - least) * 2.0
            }
            Self::LogLoss { positive_weight } => {
                label * positive_weight * surprise(input) + (one - label) * surprise(one - input)
            }
            Self::KullbackLeibler => cross_entropy(label, input) - cross_entropy(label, label),
            Self::Error { threshold } => R::select(threshold.below(input), one - label, label),
            Self::Exposure => {
                cross_entropy(label, cross_entropy_lambda::event_probability(second, input))
            }
            Self::Focal { positive_weight, gamma } => {
                label * positive_weight * focal::value(input, gamma)
                    + (one - label) * focal::value(-input, gamma)
            }
            Self::Hinge { positive_weight } => {
                label * positive_weight * (one - input).clamp_min(0.0)
                    + (one - label) * (one + input).clamp_min(0.0)
            }
            Self::Surprise => surprise(input),
            Self::Miss { top } => R::indicator(top.at_most(input)),
            Self::AftNormal { scale } => aft::value::<aft::Normal, R>(labels, input, scale),
            Self::AftLogistic { scale } => aft::value::<aft::Logistic, R>(labels, input, scale),
            Self::AftExtreme { scale } => aft::value::<aft::Extreme, R>(labels, input, scale),
            Self::WithinBounds => R::indicator(label.at_most(input) & input.at_most(second)),
        }
    }
}

/// [`ln`], kept within its domain.
#[inline(always)]
fn log<R: Real>(x: R) -> R {
    ln(x.clamp_min(1e-307).clamp_max(1e307))
}

#[inline(always)]
fn surprise<R: Real>(probability: R) -> R {
    -ln(probability.clamp_min(MIN_PROBABILITY))
}

#[inline(always)]
fn cross_entropy<R: Real>(label: R, probability: R) -> R {
    let one = R::from(1.0);
    label * surprise(probability) + (one - label) * surprise(one - probability)
}

#[inline(always)]
fn tweedie<R: Real>(label: R, mean: R, power: R) -> R {
    let (falling, rising) = (power - 1.0, R::from(2.0) - power);
    exp(-falling * log(mean)) * (label / falling + mean / rising)
}
