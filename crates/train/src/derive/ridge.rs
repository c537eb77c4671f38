//! Ridge regression on TF-IDF vectors, by dual coordinate descent (Shalev-Shwartz and Zhang 2013).
//!
//! It fits one model for each fold at once, and each leaves out the examples of its fold. A term's
//! weights in all of them lie side by side, so they cost little more than one.

use std::array;

use boskage_math::RandomKey;
use boskage_runtime::{Result, ThreadPool};

pub(super) const FOLDS: usize = 8;
/// The L2 penalty, for examples of length 1 and of mean weight 1.
const PENALTY: f32 = 2.0;
const EPOCHS: u64 = 5;
const ORDER_KEY: RandomKey = RandomKey::new(0x21d6e);

/// A number for the model of each fold.
pub(super) type PerFold = [f32; FOLDS];

pub(super) struct Example<'e> {
    /// The ids of its terms.
    pub terms: &'e [u32],
    pub fold: usize,
    /// Positive.
    pub weight: f32,
}

/// Each term's weights. The `targets`, one for each example, should have a mean of 0.
pub(super) fn cross_fit(
    examples: &[Example<'_>],
    targets: &[f32],
    idfs: &[f32],
    thread_pool: &ThreadPool,
) -> Result<Vec<PerFold>> {
    let mut weights = vec![PerFold::default(); idfs.len()];
    let mut duals = vec![PerFold::default(); examples.len()];
    let mut order =
        Vec::from_iter((0..examples.len()).filter(|&at| !examples[at].terms.is_empty()));
    for epoch in 0..EPOCHS {
        thread_pool.check_interrupt()?;
        order.sort_by_cached_key(|&index| ORDER_KEY.child(epoch).draw(index as u64));
        for &index in &order {
            let (example, dual) = (&examples[index], &mut duals[index]);
            let (mut sums, mut squares) = (PerFold::default(), 0.0);
            for &term in example.terms {
                let idf = idfs[term as usize];
                add_scaled(&mut sums, &weights[term as usize], idf);
                squares += idf * idf;
            }
            let (scale, penalty) = (1.0 / f32::sqrt(squares), PENALTY / example.weight);
            let mut steps: PerFold = array::from_fn(|fold| {
                (targets[index] - scale * sums[fold] - penalty * dual[fold]) / (1.0 + penalty)
            });
            steps[example.fold] = 0.0;
            add_scaled(dual, &steps, 1.0);
            for &term in example.terms {
                add_scaled(&mut weights[term as usize], &steps, scale * idfs[term as usize]);
            }
        }
    }
    Ok(weights)
}

#[inline(always)]
fn add_scaled(sums: &mut PerFold, terms: &PerFold, factor: f32) {
    for fold in 0..FOLDS {
        sums[fold] += factor * terms[fold];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(examples: &[(u32, usize, f32, f32)]) -> Vec<PerFold> {
        let targets = Vec::from_iter(examples.iter().map(|&(.., target)| target));
        let examples = Vec::from_iter(examples.iter().map(|(term, fold, weight, _)| Example {
            terms: std::slice::from_ref(term),
            fold: *fold,
            weight: *weight,
        }));
        cross_fit(&examples, &targets, &[2.0, 5.0], &ThreadPool::for_job(1, 0)).unwrap()
    }

    #[test]
    fn a_lone_term_gets_its_shrunk_weighted_mean() {
        let weights = fit(&[(0, 0, 1.0, 0.5), (0, 1, 2.0, 0.2), (1, 0, 1.0, -0.9)]);
        let expected = [(0.5 + 2.0 * 0.2) / (3.0 + PENALTY), -0.9 / (1.0 + PENALTY)];
        for (weights, expected) in weights.iter().zip(expected) {
            assert!((weights[2] - expected).abs() < 1e-3, "{weights:?} {expected}");
        }
    }

    #[test]
    fn a_fold_s_model_does_not_see_its_targets() {
        let [one, other] = [0.5, -3.0].map(|target| fit(&[(0, 0, 1.0, target), (0, 1, 1.0, 0.2)]));
        assert_eq!(one[0][0], other[0][0]);
        assert_ne!(one[0][1], other[0][1]);
    }
}
