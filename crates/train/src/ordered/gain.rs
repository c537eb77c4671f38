//! Discounted cumulative gain: what a grade of relevance is worth, and what is left of it at a rank.

use std::f64::consts::LN_2;

use boskage_math::{Real, exp_m1, ln};
use boskage_runtime::{Result, ensure};

/// Beyond this, labels are hardly grades, and all but a query's best would count for nothing.
const MOST_EXPONENTIAL_GRADE: f64 = 31.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gain {
    /// `2^label - 1`.
    Exponential,
    /// The label itself.
    Linear,
}

impl Gain {
    #[inline]
    pub(super) fn of(self, label: f64, row: usize) -> Result<f64> {
        ensure!(
            label.is_finite() && label >= 0.0,
            Row("label", row),
            "{label:?} is not a grade of relevance, which is finite and at least 0"
        );
        if self == Self::Linear {
            return Ok(label);
        }
        ensure!(
            label <= MOST_EXPONENTIAL_GRADE,
            Row("label", row),
            "the grade {label:?} is above {MOST_EXPONENTIAL_GRADE}, the limit \
             under exponential gain; linear gain has none"
        );
        let is_whole = f64::from(label as u8) == label;
        Ok(if is_whole { label.power_of_two() - 1.0 } else { exp_m1(label * LN_2) })
    }
}

/// 1 for any positive grade, else 0.
#[inline]
pub(super) fn relevance(label: f64, row: usize) -> Result<f64> {
    Ok(f64::from(Gain::Linear.of(label, row)? > 0.0))
}

/// Divides the gains by their greatest, after which no sum of them can overflow.
pub(super) fn make_relative(gains: &mut [f64]) {
    let greatest = gains.iter().copied().fold(0.0, Real::raised_to);
    if greatest > 0.0 {
        gains.iter_mut().for_each(|gain| *gain /= greatest);
    }
}

/// `1 / log2(1 + rank)`, from rank 1.
pub(super) fn discounts(ranks: usize) -> Vec<f64> {
    (0..ranks).map(|above| LN_2 / ln(above as f64 + 2.0)).collect()
}

/// That of the best order, down to the last rank that has a discount. It reorders the gains.
pub(super) fn ideal(gains: &mut [f64], discounts: &[f64]) -> f64 {
    let (falling, ranks) = (|a: &f64, b: &f64| b.total_cmp(a), gains.len().min(discounts.len()));
    if ranks < gains.len() {
        gains.select_nth_unstable_by(ranks, falling);
    }
    gains[..ranks].sort_unstable_by(falling);
    gains.iter().zip(discounts).map(|(gain, discount)| gain * discount).sum()
}
