//! Damps Newton steps that would make boosting diverge, under losses whose margins are logarithms.
//!
//! The hessian of such a loss falls exponentially with the margin. Where it all but vanishes, as for a
//! rare class, the Newton step `s` goes far past the leaf's optimum, which is near `ln(1 + s)`. The rows
//! that it overshoots are left with yet smaller hessians, so the next step is longer still.
//!
//! Steps are measured in *length scales*: the change in a margin that changes the hessian by a factor
//! of e.

use boskage_model::Tree;

use super::{LeafFitter, enforce_monotone};
use crate::params::Boosting;

/// Damps all the steps of `tree` if any of them overshoots by far, and returns whether it did.
pub(super) fn damp(tree: &mut Tree, learning_rate: f64, fitter: LeafFitter<'_>) -> bool {
    let rule = fitter.rule(learning_rate);
    let max_step = rule.max_undamped_step();
    if rule.length_scale == 0.0 || tree.values.iter().all(|step| step.abs() <= max_step) {
        return false;
    }
    tree.values.iter_mut().for_each(|step| *step = rule.damped(*step));
    // Our logarithm may swap the order of values that differ only in their last bit.
    enforce_monotone(tree, &fitter.config.monotone_constraints);
    true
}

/// `None` if the steps need no damping.
pub(super) fn length_scale(fitter: LeafFitter<'_>) -> Option<f64> {
    let task = &fitter.objective.task;
    // A forest's leaves are solved exactly, and no later round builds on them.
    if task.has_label_unit(0) || fitter.config.settings.boosting == Boosting::Forest {
        return None;
    }
    task.losses[0].properties().length_scale
}
