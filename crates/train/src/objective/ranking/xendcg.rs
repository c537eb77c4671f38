//! Bruch's cross-entropy bound on NDCG: the softmax of a query's margins is held to its rows'
//! shares of the gain, each of which is raised by a random fraction in every round.
//!
//! The softmax couples the rows, which a tree's step ignores. So the gradient takes in the first
//! terms of the series for the inverse of the whole hessian.

use boskage_math::{Real, exp};

use super::relevance::make_relative;

/// Terms of the series after the plain gradient.
const CORRECTIONS: usize = 2;
/// A margin this far below the query's greatest counts as no lower, so that no share underflows.
const MIN_MARGIN: f64 = -300.0;

/// `targets` are positive, and are overwritten. There are at least two rows.
#[inline(always)]
pub(crate) fn compute_gradients(
    margins: &[f64],
    targets: &mut [f64],
    derivatives: &mut [(f64, f64)],
    scratch: &mut Vec<f64>,
) {
    let rows = margins.len();
    scratch.resize(3 * rows, 0.0);
    let mut columns = scratch.chunks_exact_mut(rows);
    let [shares, complements, others] = std::array::from_fn(|_| columns.next().unwrap_or_default());

    let peak = margins.iter().copied().fold(f64::NEG_INFINITY, Real::clamp_min);
    for (share, margin) in shares.iter_mut().zip(margins) {
        *share = exp((margin - peak).clamp_min(MIN_MARGIN));
    }
    make_shares(shares);
    sum_others(shares, complements);
    make_relative(targets);
    make_shares(targets);

    let terms = targets;
    for row in 0..rows {
        terms[row] = shares[row] - terms[row];
        derivatives[row] = (terms[row], shares[row] * complements[row]);
    }
    for _ in 0..CORRECTIONS {
        terms.iter_mut().zip(&*complements).for_each(|(term, complement)| *term /= complement);
        sum_others(terms, others);
        for row in 0..rows {
            terms[row] = shares[row] * others[row];
            derivatives[row].0 += terms[row];
        }
    }
}

#[inline(always)]
fn make_shares(values: &mut [f64]) {
    let factor = 1.0 / values.iter().sum::<f64>();
    values.iter_mut().for_each(|value| *value *= factor);
}

/// For each value, the sum of all the others. Taking it from the total would lose them beside a
/// great one.
#[inline(always)]
fn sum_others(values: &[f64], others: &mut [f64]) {
    let (mut before, mut after) = (0.0, 0.0);
    for (sum, value) in others.iter_mut().zip(values) {
        (*sum, before) = (before, before + value);
    }
    for (sum, value) in others.iter_mut().zip(values).rev() {
        (*sum, after) = (*sum + after, after + value);
    }
}
