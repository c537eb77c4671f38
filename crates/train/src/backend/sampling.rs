//! Row sampling: which rows a tree learns from.
//!
//! Uniform sampling is that of stochastic gradient boosting (Friedman 2002). Two other methods favour
//! the rows with large gradients: GOSS (Ke et al. 2017) and minimal variance sampling (Ibragimov and
//! Gusev 2019). Both divide a sampled row's weight by its probability, so that every sum stays unbiased.
//!
//! The papers sort or select among the rows' gradients. Here the rows are only counted in buckets by
//! the magnitude of their gradient, and each bucket gets one probability. Counts add up exactly over
//! shards, and each row is drawn by its own number, so the sample is the same on any device or cluster.

use boskage_math::{Bernoulli, RandomKey, Real};

use crate::params::{SamplingMethod, Settings};

pub enum Sample {
    /// Every row that has weight.
    All,
    /// Each row is drawn with the same probability.
    Uniform(Bernoulli),
    /// For each [`magnitude_bucket`], the draw and the factor on the weight of a row that is drawn. It
    /// reads the gradients of a preceding pass over [`All`](Self::All) rows.
    GradientBased(Vec<(Bernoulli, f64)>),
    /// The trainer has drawn the rows. Each has its weight here if it was drawn, and otherwise 0.
    Listed(Vec<f64>),
}

/// How a [`Sample`] is to be drawn.
#[derive(Clone, Copy)]
pub enum SamplePlan {
    All,
    Uniform(Bernoulli),
    GradientBased(GradientSampling, RandomKey),
}

#[derive(Clone, Copy)]
pub enum GradientSampling {
    Goss { top_rate: f64, other_rate: f64 },
    MinimalVariance { subsample: f64 },
}

impl SamplePlan {
    pub(crate) fn new(settings: &Settings, key: RandomKey) -> Self {
        let Settings { subsample, top_rate, other_rate, .. } = *settings;
        match (settings.sampling_method, subsample) {
            (SamplingMethod::Uniform | SamplingMethod::Gradient, 1.0) => Self::All,
            (SamplingMethod::Uniform, _) => Self::Uniform(Bernoulli::new(key, subsample)),
            (SamplingMethod::Gradient, _) => {
                Self::GradientBased(GradientSampling::MinimalVariance { subsample }, key)
            }
            (SamplingMethod::Goss, _) => {
                Self::GradientBased(GradientSampling::Goss { top_rate, other_rate }, key)
            }
        }
    }
}

/// Minimal variance sampling bisects the logarithm of its factor so many times, within this range.
pub const BISECTIONS: usize = 20;
pub const FACTOR_RANGE: (f64, f64) = (1e-30, 2.0);

/// There are eight buckets for each power of two.
pub const MAGNITUDE_BUCKETS: usize = 512;

/// A row's `magnitude` is the sum, over its outputs, of the absolute values of its fixed-point gradients.
/// Its bucket is like a float with three bits of mantissa.
#[inline]
pub fn magnitude_bucket(magnitude: u64) -> usize {
    let shift = (magnitude | 8).ilog2() - 3;
    8 * shift as usize + (magnitude >> shift) as usize
}

/// The magnitude in the middle of a bucket.
fn bucket_midpoint(bucket: usize) -> f64 {
    let shift = (bucket / 8).saturating_sub(1);
    ((bucket - 8 * shift) as f64 + 0.5) * (1u128 << shift) as f64
}

impl Sample {
    /// `counts` has the number of rows in each bucket, over all shards.
    pub(crate) fn gradient_based(method: GradientSampling, key: RandomKey, counts: &[u64]) -> Self {
        let counts = Vec::from_iter(counts.iter().map(|&count| count as f64));
        let probabilities = match method {
            GradientSampling::Goss { top_rate, other_rate } => goss(&counts, top_rate, other_rate),
            GradientSampling::MinimalVariance { subsample } => minimal_variance(&counts, subsample),
        };
        let draw = |probability| (Bernoulli::new(key, probability), 1.0 / probability);
        Self::GradientBased(probabilities.into_iter().map(draw).collect())
    }
}

/// Gradient-based one-side sampling: keeps the fraction `top_rate` of the rows that have the largest
/// gradients, and draws `other_rate` of all rows from the rest. Returns each bucket's probability.
fn goss(counts: &[f64], top_rate: f64, other_rate: f64) -> Vec<f64> {
    let mut top_rows_left = top_rate * counts.iter().sum::<f64>();
    let mut probabilities = vec![1.0; counts.len()];
    for (probability, &count) in probabilities.iter_mut().zip(counts).rev() {
        *probability = goss_probability(count, top_rows_left, top_rate, other_rate);
        top_rows_left = (top_rows_left - count).max(0.0);
    }
    probabilities
}

/// For a bucket of `count` rows, once the higher buckets have left `top_rows_left` to be kept.
pub fn goss_probability<R: Real>(count: R, top_rows_left: R, top_rate: R, other_rate: R) -> R {
    let one = R::from(1.0);
    let other_probability = (other_rate / (one - top_rate)).clamp_max(one);
    let top_fraction = R::select(top_rows_left.below(count), top_rows_left / count, one);
    top_fraction + (one - top_fraction) * other_probability
}

/// A row with no gradient still has a hessian, and so must have some probability. The paper adds the
/// hessian to the magnitude for that; here the probability has a floor.
#[inline]
pub fn minimal_variance_probability<R: Real>(magnitude: R, factor: R, subsample: R) -> R {
    (magnitude * factor).clamp_min(subsample * 0.125).clamp_max(1.0)
}

/// Minimal variance sampling: the probability `min(1, factor × magnitude)` gives the sums of gradients
/// the lowest variance for the size of the sample. Returns each bucket's probability, with the factor
/// that keeps the fraction `subsample` of the rows.
fn minimal_variance(counts: &[f64], subsample: f64) -> Vec<f64> {
    let probability =
        |bucket, factor| minimal_variance_probability(bucket_midpoint(bucket), factor, subsample);
    let occupied = Vec::from_iter(counts.iter().enumerate().filter(|&(_, &count)| count > 0.0));
    let expected_rows = |factor| -> f64 {
        occupied.iter().map(|&(bucket, count)| count * probability(bucket, factor)).sum()
    };

    let wanted_rows = subsample * counts.iter().sum::<f64>();
    let (mut low, mut high) = FACTOR_RANGE;
    for _ in 0..BISECTIONS {
        let middle = (low * high).sqrt();
        if expected_rows(middle) < wanted_rows {
            low = middle;
        } else {
            high = middle;
        }
    }
    (0..counts.len()).map(|bucket| probability(bucket, high)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_are_in_order_and_their_midpoints_are_near_their_magnitudes() {
        let all_ones = (6..64).map(|top_bit| u64::MAX >> (63 - top_bit));
        let magnitudes = Vec::from_iter((0..40).chain(all_ones));
        assert!(magnitudes.iter().copied().map(magnitude_bucket).is_sorted());
        assert!(magnitude_bucket(u64::MAX) < MAGNITUDE_BUCKETS);
        for magnitude in magnitudes {
            let error = bucket_midpoint(magnitude_bucket(magnitude)) - magnitude as f64;
            assert!(error.abs() <= 0.5 + magnitude as f64 / 16.0);
        }
    }

    #[test]
    fn both_methods_keep_the_fraction_that_is_asked_for_and_favour_large_gradients() {
        let count_of = |bucket| if bucket < 130 { (bucket * 7 % 5) as f64 } else { 0.0 };
        let counts = Vec::from_iter((0..MAGNITUDE_BUCKETS).map(count_of));
        let rows: f64 = counts.iter().sum();
        for probabilities in [goss(&counts, 0.2, 0.1), minimal_variance(&counts, 0.3)] {
            let buckets = probabilities.iter().zip(&counts);
            let kept: f64 = buckets.map(|(probability, count)| probability * count).sum();
            assert!((kept / rows - 0.3).abs() < 1e-3);
            assert!(0.0 < probabilities[1] && probabilities[1] < probabilities[129]);
        }
    }
}
