//! The leaves of a random forest. It has no later round to correct a Newton step, so each leaf needs
//! the value that is best for its rows.

use boskage_model::{Link, Tree};

use super::{LeafFitter, enforce_monotone};
use crate::objective::losses::ForestStart;

/// Replaces the Newton steps of `tree` by the best values, if its loss tells the two apart.
pub(super) fn solve(tree: &mut Tree, fitter: LeafFitter<'_>) {
    let (intercepts, losses) = (&fitter.objective.intercepts, &fitter.objective.task.losses);
    let mut probabilities = intercepts.clone();
    Link::Softmax.apply(&mut probabilities);

    let outputs = tree.output..tree.output + tree.width();
    for (value, output) in tree.values.iter_mut().zip(outputs.cycle()) {
        let start = ForestStart {
            intercept: intercepts[output],
            softmax_probability: probabilities[output],
        };
        let Some(best) = losses[output].pointwise().forest_leaf(*value, start) else { return };
        *value = best;
    }
    // Our logarithm may swap the order of values that differ only in their last bit.
    enforce_monotone(tree, &fitter.config.monotone_constraints);
}
