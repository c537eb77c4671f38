//! XE-NDCG (Bruch 2021), a listwise loss that bounds NDCG. It is the cross entropy between the softmax
//! `p` of a query's margins and a target distribution, which is in proportion to each row's gain plus a
//! random fraction that is drawn anew in every round.
//!
//! The softmax couples the rows, so the hessian is the full matrix `diag(p) - p pᵀ`, of which a tree sees
//! only the diagonal. As in the paper and in LightGBM, the gradient makes up for that: it includes the
//! first terms of the Neumann series of the inverse hessian.

use boskage_math::{Real, exp};

use super::relevance::divide_by_max;

/// The terms of the series that follow the plain gradient.
pub const CORRECTIONS: usize = 2;
/// The floor on a margin less the query's highest, which keeps every probability above 0.
pub const MIN_RELATIVE_MARGIN: f64 = -300.0;

/// The query has at least two rows. Its `targets` are positive, need not sum to 1, and are overwritten.
#[inline(always)]
pub(super) fn compute_gradients(
    margins: &[f64],
    targets: &mut [f64],
    derivatives: &mut [(f64, f64)],
    scratch: &mut Vec<f64>,
) {
    let rows = margins.len();
    scratch.resize(3 * rows, 0.0);
    let mut columns = scratch.chunks_exact_mut(rows);
    let [probabilities, complements, other_terms] =
        std::array::from_fn(|_| columns.next().unwrap_or_default());

    let max_margin = margins.iter().copied().fold(f64::NEG_INFINITY, Real::clamp_min);
    for (probability, margin) in probabilities.iter_mut().zip(margins) {
        *probability = exp((margin - max_margin).clamp_min(MIN_RELATIVE_MARGIN));
    }
    divide_by_sum(probabilities);
    // A complement is `1 - p`.
    sum_of_others(probabilities, complements);
    divide_by_max(targets);
    divide_by_sum(targets);

    // The first term is the gradient, `p - target`.
    let terms = targets;
    for row in 0..rows {
        terms[row] = probabilities[row] - terms[row];
        derivatives[row] = (terms[row], probabilities[row] * complements[row]);
    }
    // Each further term is `p[i] × Σ term[j] / (1 - p[j])`, over all `j` but `i`.
    for _ in 0..CORRECTIONS {
        terms.iter_mut().zip(&*complements).for_each(|(term, complement)| *term /= complement);
        sum_of_others(terms, other_terms);
        for row in 0..rows {
            terms[row] = probabilities[row] * other_terms[row];
            derivatives[row].0 += terms[row];
        }
    }
}

#[inline(always)]
fn divide_by_sum(values: &mut [f64]) {
    let factor = 1.0 / values.iter().sum::<f64>();
    values.iter_mut().for_each(|value| *value *= factor);
}

/// For each value, the sum of all the others. Subtracting the value from the total would cancel to
/// nothing where one value dominates, so it adds those before it to those after it.
#[inline(always)]
fn sum_of_others(values: &[f64], sums: &mut [f64]) {
    let mut before = 0.0;
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum = before;
        before += value;
    }
    let mut after = 0.0;
    for (sum, value) in sums.iter_mut().zip(values).rev() {
        *sum += after;
        after += value;
    }
}
