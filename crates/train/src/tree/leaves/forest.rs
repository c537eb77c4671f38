//! The leaves of a random forest (Breiman 2001). A forest has no later round to correct a Newton step,
//! so each leaf needs the value that minimises the loss of its rows.

use boskage_model::{Link, Tree};

use super::{LeafFitter, enforce_monotone};
use crate::objective::losses::ForestStart;

/// Replaces the Newton steps of `tree` by the optimal values, if the two differ under its loss.
pub(super) fn set_leaves(tree: &mut Tree, fitter: LeafFitter<'_>) {
    let (intercepts, losses) = (&fitter.objective.intercepts, &fitter.objective.task.losses);
    let mut probabilities = intercepts.clone();
    Link::Softmax.apply(&mut probabilities);

    let outputs = tree.output..tree.output + tree.width();
    for (value, output) in tree.values.iter_mut().zip(outputs.cycle()) {
        let start = ForestStart {
            intercept: intercepts[output],
            softmax_probability: probabilities[output],
        };
        let Some(optimum) = losses[output].pointwise().forest_leaf(*value, start) else { return };
        *value = optimum;
    }
    // Our logarithm may swap the order of values that differ only in their last bit.
    enforce_monotone(tree, &fitter.config.monotone_constraints);
}
