//! Which rows a tree learns from.
//!
//! Sampling by gradient gives each row a chance that depends on the size of its gradients, and
//! divides its weight by that chance, so that every sum stays right on average.

use boskage_math::{Bernoulli, RandomKey};

use crate::params::{SamplingMethod, Settings};

pub enum Sample {
    /// Every row that has weight.
    All,
    /// Those that are picked by their row numbers.
    Uniform(Bernoulli),
    /// The same, with a chance for each [`magnitude_bucket`], and a factor on the weight of a row that is
    /// picked. It follows a pass over [`All`](Self::All) rows, whose gradients it reads.
    GradientBased(Vec<(Bernoulli, f64)>),
}

/// Eight for each power of two.
pub const MAGNITUDE_BUCKETS: usize = 512;

/// `size` is the sum over a row's outputs of the sizes of its rounded gradients.
#[inline]
pub fn magnitude_bucket(size: u64) -> usize {
    let shift = (size | 8).ilog2() - 3;
    8 * shift as usize + (size >> shift) as usize
}

fn middle_of_class(class: usize) -> f64 {
    let shift = (class / 8).saturating_sub(1);
    ((class - 8 * shift) as f64 + 0.5) * (1u128 << shift) as f64
}

impl Sample {
    /// `rows` counts those of each size class.
    pub(crate) fn gradient_based(settings: &Settings, key: RandomKey, rows: &[u64]) -> Self {
        let rows: Vec<f64> = rows.iter().map(|&count| count as f64).collect();
        let probabilities = match settings.sampling_method {
            SamplingMethod::Goss => goss(&rows, settings.top_rate, settings.other_rate),
            _ => in_proportion(&rows, settings.subsample),
        };
        Self::GradientBased(
            probabilities
                .into_iter()
                .map(|probability| (Bernoulli::new(key, probability), 1.0 / probability))
                .collect(),
        )
    }
}

/// The `top` share of the rows is kept, and an `other` share of all is drawn from the rest.
fn goss(rows: &[f64], top: f64, other: f64) -> Vec<f64> {
    let (rest, mut room) = ((other / (1.0 - top)).min(1.0), top * rows.iter().sum::<f64>());
    let mut probabilities = vec![1.0; rows.len()];
    for (probability, &count) in probabilities.iter_mut().zip(rows).rev() {
        let in_top = if count > room { room / count } else { 1.0 };
        (*probability, room) = (in_top + (1.0 - in_top) * rest, (room - count).max(0.0));
    }
    probabilities
}

/// Chances in proportion to size vary the sums of gradients least, for the `share` that is kept.
fn in_proportion(rows: &[f64], share: f64) -> Vec<f64> {
    // Rows with no gradient still have hessians.
    let least = share / 8.0;
    let probability = |class, factor: f64| (middle_of_class(class) * factor).clamp(least, 1.0);
    let occupied = Vec::from_iter(rows.iter().enumerate().filter(|(_, count)| **count > 0.0));
    let kept = |factor| {
        occupied.iter().map(|&(class, count)| count * probability(class, factor)).sum::<f64>()
    };
    let (wanted, mut low, mut high) = (share * rows.iter().sum::<f64>(), 1e-30f64, 2.0f64);
    for _ in 0..20 {
        let middle = (low * high).sqrt();
        (low, high) = if kept(middle) < wanted { (middle, high) } else { (low, middle) };
    }
    (0..rows.len()).map(|class| probability(class, high)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn size_classes_rise_and_stay_near_their_sizes() {
        let sizes = Vec::from_iter((0..40).chain((6..64).map(|bit| u64::MAX >> (63 - bit))));
        assert!(sizes.iter().map(|&size| magnitude_bucket(size)).is_sorted());
        assert!(magnitude_bucket(u64::MAX) < MAGNITUDE_BUCKETS);
        for size in sizes {
            assert!(
                (middle_of_class(magnitude_bucket(size)) - size as f64).abs()
                    <= 0.5 + size as f64 / 16.0
            );
        }
    }

    #[test]
    fn both_methods_keep_the_share_that_is_asked_for() {
        let rows = Vec::from_iter(
            (0..MAGNITUDE_BUCKETS).map(|class| (class * 7 % 5 * usize::from(class < 130)) as f64),
        );
        for probabilities in [goss(&rows, 0.2, 0.1), in_proportion(&rows, 0.3)] {
            let kept: f64 = probabilities
                .iter()
                .zip(&rows)
                .map(|(probability, count)| probability * count)
                .sum();
            assert!((kept / rows.iter().sum::<f64>() - 0.3).abs() < 1e-3);
            assert!(probabilities[1] > 0.0 && probabilities[1] < probabilities[129]);
        }
    }
}
