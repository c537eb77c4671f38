//! The metrics that are weighted means over rows, each as the formula of one row's term.
//!
//! Like a loss, a term is written once over [`Real`], for `f64`, vector lanes and CUDA. So it cannot
//! branch on a value: use `R::select`, `clamp_min` and `clamp_max`.

use boskage_math::{Real, exp, ln, ln_1p, ln_beta, ln_factorial};
use boskage_model::{Distribution, Family};

use crate::objective::losses::{aft, cross_entropy_lambda, distributional, focal};

/// Declares the enum `Term`, from a list of `Variant { constants } reads Input`.
macro_rules! terms {
    ($($(#[$doc:meta])* $variant:ident $({ $($constant:ident),+ })? reads $input:ident,)+) => {
        /// A formula with its constants. Their type `R` is `f64` on the host, and vector lanes or
        /// kernel arguments inside a back end.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Term<R = f64> { $($(#[$doc])* $variant $({ $($constant: R),+ })?,)+ }

        impl Term<()> {
            /// Every formula, without its constants.
            pub const ALL: &[Self] = &[$(Self::$variant $({ $($constant: ()),+ })?),+];
        }

        impl<R> Term<R> {
            /// What a back end must pass to [`value`](Self::value).
            pub fn input(&self) -> TermInput {
                match self { $(Self::$variant { .. } => TermInput::$input,)+ }
            }

            /// The same formula with each constant converted, in the order of their declaration.
            #[inline(always)]
            pub fn map<S>(self, mut convert: impl FnMut(R) -> S) -> Term<S> {
                match self {$(
                    Self::$variant $({ $($constant),+ })? =>
                        Term::$variant $({ $($constant: convert($constant)),+ })?,
                )+}
            }
        }
    };
}

terms! {
    SquaredError reads Prediction,
    AbsoluteError reads Prediction,
    SquaredLogError reads Prediction,
    RelativeError { floor } reads Prediction,
    Pinball { alpha } reads Prediction,
    Expectile { alpha } reads Prediction,
    Huber { delta } reads Prediction,
    PseudoHuber { delta } reads Prediction,
    Fair { c } reads Prediction,
    /// The negative log-likelihood without `ln(label!)`, which no model can change.
    PoissonLoss reads Prediction,
    PoissonNll reads Prediction,
    PoissonDeviance reads Prediction,
    GammaNll reads Prediction,
    GammaDeviance reads Prediction,
    TweedieNll { power } reads Prediction,
    TweedieDeviance { power } reads Prediction,
    /// Each of these four adds `log_factor` to the logarithm of the spread.
    NormalNll { log_factor } reads LocationAndSpread,
    LogNormalNll { log_factor } reads LocationAndSpread,
    StudentTNll { log_factor, df, constant } reads LocationAndSpread,
    NegativeBinomialNll { log_factor } reads LocationAndSpread,
    LogLoss { positive_weight } reads Prediction,
    KullbackLeibler reads Prediction,
    BinaryError { threshold } reads Prediction,
    CrossEntropyLambda reads Margin,
    Focal { positive_weight, gamma } reads Margin,
    Hinge { positive_weight } reads Margin,
    MulticlassLogLoss reads TrueClass,
    /// 1 if the true class is not among the `k` with the highest margins.
    TopKError { k } reads TrueClassRank,
    AftNormal { scale } reads Margin,
    AftLogistic { scale } reads Margin,
    AftExtreme { scale } reads Margin,
    /// 1 if the predicted time lies between the label's bounds.
    WithinBounds reads Prediction,
}

/// A term, and the output that it is summed for. That is 0 for a term of the true class.
#[derive(Clone, Copy, Debug)]
pub struct MetricTerm {
    pub term: Term,
    pub output: usize,
}

/// What a term reads of a row's scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TermInput {
    /// The output's margin after the link.
    Prediction,
    Margin,
    /// Both margins of a distribution. No other term reads a second input.
    LocationAndSpread,
    /// The predicted probability of the class that the label names.
    TrueClass,
    /// How many classes outrank that one. Of two with equal margins, the earlier ranks higher.
    TrueClassRank,
}

/// Log losses clip probabilities at this.
const MIN_PROBABILITY: f64 = 1e-16;
/// A Poisson, gamma or Tweedie mean must be positive, so predictions are clipped at this.
const MIN_MEAN: f64 = 1e-150;

impl<R: Real> Term<R> {
    /// One row's term, before its weight is applied. The second label is an upper bound or an exposure.
    #[inline(always)]
    pub fn value(self, labels: [R; 2], [input, log_spread]: [R; 2]) -> R {
        let [label, second_label] = labels;
        let (zero, one) = (R::from(0.0), R::from(1.0));
        let error = input - label;
        let mean = input.clamp_min(MIN_MEAN);
        match self {
            Self::SquaredError => error * error,
            Self::AbsoluteError => error.abs(),
            Self::SquaredLogError => {
                let prediction = input.clamp_min((-1f64).next_up()).clamp_max(1e300);
                let log_error = ln_1p(prediction) - ln_1p(label);
                log_error * log_error
            }
            Self::RelativeError { floor } => error.abs() / label.abs().clamp_min(floor),
            Self::Pinball { alpha } => R::select(error.below(zero), -alpha, one - alpha) * error,
            Self::Expectile { alpha } => {
                R::select(error.below(zero), alpha, one - alpha) * error * error
            }
            Self::Huber { delta } => {
                let clipped = error.abs().clamp_max(delta);
                clipped * (error.abs() - clipped * 0.5)
            }
            // `delta² × (sqrt(1 + (error / delta)²) - 1)`, in a form that does not cancel.
            Self::PseudoHuber { delta } => {
                delta * (error * error / ((delta * delta + error * error).sqrt() + delta))
            }
            Self::Fair { c } => c * (error.abs() - c * ln_1p(error.abs() / c)),
            Self::PoissonLoss => mean - label * clamped_ln(mean),
            Self::PoissonNll => mean - label * clamped_ln(mean) + ln_factorial(label),
            Self::PoissonDeviance => (mean - label + label * clamped_ln(label / mean)) * 2.0,
            Self::GammaNll => label / mean + clamped_ln(mean),
            Self::GammaDeviance => (label / mean - clamped_ln(label / mean) - 1.0) * 2.0,
            Self::TweedieNll { power } => tweedie_nll(label, mean, power),
            Self::TweedieDeviance { power } => {
                let saturated =
                    R::select(zero.below(label), tweedie_nll(label, label, power), zero);
                (tweedie_nll(label, mean, power) - saturated) * 2.0
            }
            Self::NormalNll { log_factor } => {
                distributional::normal_nll(label, [input, log_spread + log_factor])
            }
            Self::LogNormalNll { log_factor } => {
                distributional::lognormal_nll(label, [input, log_spread + log_factor])
            }
            Self::StudentTNll { log_factor, df, constant } => {
                distributional::student_t_nll(label, [input, log_spread + log_factor], df)
                    + constant
            }
            Self::NegativeBinomialNll { log_factor } => {
                distributional::negative_binomial_nll(label, [input, log_spread + log_factor])
            }
            Self::LogLoss { positive_weight } => {
                label * positive_weight * log_loss(input) + (one - label) * log_loss(one - input)
            }
            Self::KullbackLeibler => cross_entropy(label, input) - cross_entropy(label, label),
            Self::BinaryError { threshold } => {
                R::select(threshold.below(input), one - label, label)
            }
            Self::CrossEntropyLambda => {
                cross_entropy(label, cross_entropy_lambda::event_probability(second_label, input))
            }
            Self::Focal { positive_weight, gamma } => {
                label * positive_weight * focal::value(input, gamma)
                    + (one - label) * focal::value(-input, gamma)
            }
            Self::Hinge { positive_weight } => {
                label * positive_weight * (one - input).clamp_min(0.0)
                    + (one - label) * (one + input).clamp_min(0.0)
            }
            Self::MulticlassLogLoss => log_loss(input),
            Self::TopKError { k } => R::indicator(k.at_most(input)),
            Self::AftNormal { scale } => aft::value::<aft::Normal, R>(labels, input, scale),
            Self::AftLogistic { scale } => aft::value::<aft::Logistic, R>(labels, input, scale),
            Self::AftExtreme { scale } => aft::value::<aft::Extreme, R>(labels, input, scale),
            Self::WithinBounds => R::indicator(label.at_most(input) & input.at_most(second_label)),
        }
    }
}

impl Term {
    /// The negative log-likelihood of a `distribution` whose spread is multiplied by `exp(log_factor)`.
    pub(super) fn nll(Distribution { family, df }: Distribution, log_factor: f64) -> Self {
        match family {
            Family::Normal => Self::NormalNll { log_factor },
            Family::LogNormal => Self::LogNormalNll { log_factor },
            Family::StudentT => Self::StudentTNll {
                log_factor,
                df,
                constant: ln_beta(0.5, 0.5 * df) + 0.5 * ln(df),
            },
            Family::NegativeBinomial => Self::NegativeBinomialNll { log_factor },
        }
    }

    /// For the loss of a binary objective, the same with `scale_pos_weight` applied. Other terms are
    /// unchanged.
    pub(crate) fn with_positive_weight(mut self, weight: f64) -> Self {
        if let Self::LogLoss { positive_weight }
        | Self::Focal { positive_weight, .. }
        | Self::Hinge { positive_weight } = &mut self
        {
            *positive_weight = weight;
        }
        self
    }
}

/// [`ln`], with its argument kept within its domain.
#[inline(always)]
fn clamped_ln<R: Real>(x: R) -> R {
    ln(x.clamp_min(1e-307).clamp_max(1e307))
}

/// The loss of an outcome that was given this `probability`.
#[inline(always)]
fn log_loss<R: Real>(probability: R) -> R {
    -ln(probability.clamp_min(MIN_PROBABILITY))
}

#[inline(always)]
fn cross_entropy<R: Real>(label: R, probability: R) -> R {
    let one = R::from(1.0);
    label * log_loss(probability) + (one - label) * log_loss(one - probability)
}

/// `label × mean^(1 - power) / (power - 1) + mean^(2 - power) / (2 - power)`.
#[inline(always)]
fn tweedie_nll<R: Real>(label: R, mean: R, power: R) -> R {
    let (above_one, below_two) = (power - 1.0, R::from(2.0) - power);
    exp(-above_one * clamped_ln(mean)) * (label / above_one + mean / below_two)
}
