//! The distributions that a model of a location and a spread predicts.
//!
//! Such a model has two margins for each row. The first is the location, or its logarithm, and the second is
//! the logarithm of the spread.

mod negative_binomial;
mod standard;

use std::f64::consts::SQRT_2;

use boskage_math::{Real, exp, ln, normal_cdf};

pub use self::negative_binomial::NegativeBinomial;
use self::standard::Standard;
use crate::{Model, Value};

/// A family of distributions, of which a model predicts one for each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// The location is the mean, and the spread is the standard deviation.
    Normal,
    /// The logarithm of the label is normal.
    LogNormal,
    /// Student's t, shifted by the location and scaled by the spread.
    StudentT,
    /// Counts. The location is the mean, and the variance is `mean + (spread × mean)²`.
    NegativeBinomial,
}

#[doc(hidden)]
impl Family {
    /// The mean, from a row's two margins.
    #[inline(always)]
    pub fn mean<R: Real>(self, [location, log_spread]: [R; 2]) -> R {
        match self {
            Self::Normal | Self::StudentT => location,
            Self::LogNormal => exp(location + exp(log_spread * 2.0) * 0.5),
            Self::NegativeBinomial => exp(location),
        }
    }

    /// Whether the location is in the unit of the labels, and not a logarithm.
    pub fn has_label_unit(self) -> bool {
        matches!(self, Self::Normal | Self::StudentT)
    }
}

/// A family with its constants. Its methods take a row's two margins.
#[derive(Clone, Copy, Debug)]
pub struct Distribution {
    pub family: Family,
    /// The degrees of freedom of Student's t.
    pub df: f64,
}

impl Distribution {
    /// The default of `student_t_df`. Its tails are heavy, and yet it has a variance.
    pub const DEFAULT_DF: f64 = 4.0;
    /// The range of `student_t_df`. At 1 there would be no mean.
    pub const DF_RANGE: [f64; 2] = [1.1, 1000.0];

    /// The quantile function at one `level`, between 0 and 1. It is quick for each of many rows.
    pub fn quantile_at(self, level: f64) -> impl Fn([f64; 2]) -> f64 + Sync {
        let z = self.standard().quantile(level);
        move |margins @ [location, log_spread]| match self.family {
            Family::Normal | Family::StudentT => location + exp(log_spread) * z,
            Family::LogNormal => exp(location + exp(log_spread) * z),
            Family::NegativeBinomial => NegativeBinomial::new(margins).quantile(level),
        }
    }

    /// The ends of the central interval that leaves out the probability `tail` on either side.
    pub(crate) fn central_interval(self, tail: f64) -> impl Fn([f64; 2]) -> [f64; 2] + Sync {
        // `1 - tail` would round a tiny tail away.
        let z = -self.standard().quantile(tail);
        move |margins @ [location, log_spread]| {
            let ends = [-z, z].map(|z| location + exp(log_spread) * z);
            match self.family {
                Family::Normal | Family::StudentT => ends,
                Family::LogNormal => ends.map(exp),
                Family::NegativeBinomial => NegativeBinomial::new(margins).central_interval(tail),
            }
        }
    }

    /// The largest tail whose [central interval](Self::central_interval) contains the `label`.
    pub(crate) fn tail_of(self, margins @ [location, log_spread]: [f64; 2], label: f64) -> f64 {
        let beyond = |value: f64| self.standard().cdf(-(value - location).abs() * exp(-log_spread));
        match self.family {
            Family::Normal | Family::StudentT => beyond(label),
            Family::LogNormal => beyond(ln(label.max(1e-300))),
            Family::NegativeBinomial => NegativeBinomial::new(margins).tail_of(label),
        }
    }

    /// The continuous ranked probability score, `∫ (F(x) - 1{label ≤ x})² dx`. Jordan, Krüger and Lerch
    /// (2019) list its closed forms.
    pub fn crps(self, margins @ [location, log_spread]: [f64; 2], label: f64) -> f64 {
        let spread = exp(log_spread);
        match self.family {
            Family::Normal | Family::StudentT => self.standard().crps(label - location, spread),
            Family::LogNormal => {
                let z = (ln(label.max(1e-300)) - location) / spread;
                let shares = normal_cdf(z - spread) - normal_cdf(-spread / SQRT_2);
                label * (2.0 * normal_cdf(z) - 1.0) - 2.0 * self.family.mean(margins) * shares
            }
            Family::NegativeBinomial => NegativeBinomial::new(margins).crps(label),
        }
    }

    fn standard(self) -> Standard {
        if self.family == Family::StudentT { Standard::StudentT(self.df) } else { Standard::Normal }
    }
}

impl Model {
    /// `None` unless the model predicts a location and a spread.
    pub fn distribution(&self) -> Option<Distribution> {
        let df = match self.param("student_t_df") {
            Some(&Value::Float(df)) => df,
            _ => Distribution::DEFAULT_DF,
        };
        Some(Distribution { family: self.link.family()?, df })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FAMILIES: [Family; 4] =
        [Family::Normal, Family::LogNormal, Family::StudentT, Family::NegativeBinomial];

    #[test]
    fn crps_is_twice_the_mean_pinball_loss_of_all_quantiles() {
        const LEVELS: u32 = 2000;
        for family in FAMILIES {
            let distribution = Distribution { family, df: 4.0 };
            let levels = (0..LEVELS).map(|step| (f64::from(step) + 0.5) / f64::from(LEVELS));
            let quantiles =
                Vec::from_iter(levels.map(|level| (level, distribution.quantile_at(level))));
            for (margins, label) in [([1.0, -0.5], 2.0), ([0.2, -2.0], 1.0), ([4.0, -0.3], 90.0)] {
                let errors = quantiles.iter().map(|(level, at)| (level, label - at(margins)));
                let losses =
                    errors.map(|(level, error)| (level * error).max((level - 1.0) * error));
                let expected = 2.0 * losses.sum::<f64>() / f64::from(LEVELS);
                let found = distribution.crps(margins, label);
                assert!((found / expected - 1.0).abs() < 2e-3, "{family:?}: {found}, {expected}");
            }
        }
    }

    #[test]
    fn a_label_lies_in_the_intervals_of_smaller_tails_only() {
        for family in FAMILIES {
            let (distribution, margins) = (Distribution { family, df: 3.0 }, [2.0, -1.0]);
            for label in [1.0, 4.0, 12.0] {
                let contains = |factor: f64| {
                    let tail = factor * distribution.tail_of(margins, label);
                    let [lower, upper] = distribution.central_interval(tail)(margins);
                    (lower..=upper).contains(&label)
                };
                assert!(contains(0.999) && !contains(1.001), "{family:?} at {label}");
            }
        }
    }
}
