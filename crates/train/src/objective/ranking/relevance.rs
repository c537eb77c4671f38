//! Discounted cumulative gain: what a grade of relevance is worth, and what is left of it at a rank.

use std::f64::consts::LN_2;

use boskage_math::{Real, exp, exp_m1, ln};

/// Beyond this, labels are hardly grades: under exponential gain, all but a query's best would count
/// for nothing.
pub(crate) const MAX_EXPONENTIAL_RELEVANCE: f64 = 31.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelevanceGain {
    /// `2^label - 1`.
    Exponential,
    /// The label itself.
    Linear,
}

impl RelevanceGain {
    /// Turns one query's finite `grades` into their gains, up to a common factor. If any is negative,
    /// they count from the lowest.
    #[inline]
    pub(crate) fn apply(self, grades: &mut [f64]) {
        let lowest = grades.iter().copied().fold(0.0, Real::clamp_max);
        grades.iter_mut().for_each(|grade| *grade -= lowest);
        if self == Self::Linear {
            return;
        }
        let highest = grades.iter().copied().fold(0.0, Real::clamp_min);
        for grade in grades {
            *grade = match *grade {
                // Relative to the highest, so that none overflows.
                grade if highest > MAX_EXPONENTIAL_RELEVANCE => {
                    let halved = |times: f64| exp(-times.min(1e3) * LN_2);
                    halved(highest - grade) - halved(highest)
                }
                whole if f64::from(whole as u8) == whole => whole.power_of_two() - 1.0,
                grade => exp_m1(grade * LN_2),
            };
        }
    }
}

/// Turns each positive grade into 1, and the others into 0.
#[inline]
pub(crate) fn make_relevance(grades: &mut [f64]) {
    grades.iter_mut().for_each(|grade| *grade = f64::from(*grade > 0.0));
}

/// Divides the gains by their greatest, after which no sum of them can overflow.
pub(crate) fn make_relative(gains: &mut [f64]) {
    let greatest = gains.iter().copied().fold(0.0, Real::clamp_min);
    if greatest > 0.0 {
        gains.iter_mut().for_each(|gain| *gain /= greatest);
    }
}

/// `1 / log2(1 + rank)`, from rank 1.
pub(crate) fn discounts(ranks: usize) -> Vec<f64> {
    (0..ranks).map(|above| LN_2 / ln(above as f64 + 2.0)).collect()
}

/// That of the best order, down to the last rank that has a discount. It reorders the gains.
pub(crate) fn ideal(gains: &mut [f64], discounts: &[f64]) -> f64 {
    let (falling, ranks) = (|a: &f64, b: &f64| b.total_cmp(a), gains.len().min(discounts.len()));
    if ranks < gains.len() {
        gains.select_nth_unstable_by(ranks, falling);
    }
    gains[..ranks].sort_unstable_by(falling);
    gains.iter().zip(discounts).map(|(gain, discount)| gain * discount).sum()
}
