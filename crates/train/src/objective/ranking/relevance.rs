//! The parts of discounted cumulative gain, `DCG = Σ gain(relevance) / log2(1 + rank)`, which the ranking
//! losses and metrics share.

use std::f64::consts::LN_2;

use boskage_math::{Real, exp, exp_m1, ln};

use crate::params::Settings;

/// Labels that span more than this do not suit exponential gain: all but a query's best rows would count
/// for nothing.
pub(crate) const MAX_EXPONENTIAL_RELEVANCE: f64 = 31.0;

/// What a relevance is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelevanceGain {
    /// `2^relevance - 1`.
    Exponential,
    /// The relevance itself.
    Linear,
}

impl RelevanceGain {
    pub(crate) fn of(settings: &Settings) -> Self {
        if settings.ndcg_exp_gain { Self::Exponential } else { Self::Linear }
    }

    /// Turns one query's finite `labels` into their gains, up to a common factor, which NDCG cancels. If
    /// any label is negative, relevance is counted from the lowest.
    #[inline]
    pub(crate) fn apply(self, labels: &mut [f64]) {
        let lowest = labels.iter().copied().fold(0.0, Real::clamp_max);
        labels.iter_mut().for_each(|label| *label -= lowest);
        if self == Self::Linear {
            return;
        }
        let highest = labels.iter().copied().fold(0.0, Real::clamp_min);
        let two_to_minus = |exponent: f64| exp(-exponent.min(1e3) * LN_2);
        for label in labels {
            let relevance = *label;
            let is_integer = f64::from(relevance as u8) == relevance;
            *label = if highest > MAX_EXPONENTIAL_RELEVANCE {
                // Divided by `2^highest`, so that no gain overflows.
                two_to_minus(highest - relevance) - two_to_minus(highest)
            } else if is_integer {
                relevance.power_of_two() - 1.0
            } else {
                exp_m1(relevance * LN_2)
            };
        }
    }
}

/// Turns each positive label into 1, and the others into 0.
#[inline]
pub(crate) fn binarize(labels: &mut [f64]) {
    labels.iter_mut().for_each(|label| *label = f64::from(*label > 0.0));
}

/// Divides the gains by their maximum, after which no sum of them can overflow.
pub(crate) fn divide_by_max(gains: &mut [f64]) {
    let max = gains.iter().copied().fold(0.0, Real::clamp_min);
    if max > 0.0 {
        gains.iter_mut().for_each(|gain| *gain /= max);
    }
}

/// `1 / log2(1 + rank)` for each rank from 1 to `ranks`.
pub(crate) fn discounts(ranks: usize) -> Vec<f64> {
    (1..=ranks).map(|rank| LN_2 / ln(rank as f64 + 1.0)).collect()
}

/// The DCG of the best order, down to the last rank that has a discount. It reorders the gains.
pub(crate) fn ideal_dcg(gains: &mut [f64], discounts: &[f64]) -> f64 {
    let decreasing = |a: &f64, b: &f64| b.total_cmp(a);
    let ranks = gains.len().min(discounts.len());
    if ranks < gains.len() {
        gains.select_nth_unstable_by(ranks, decreasing);
    }
    gains[..ranks].sort_unstable_by(decreasing);
    gains.iter().zip(discounts).map(|(gain, discount)| gain * discount).sum()
}
