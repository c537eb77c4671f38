//! Damps Newton steps that would make boosting diverge, under losses whose margins are logarithms.
//!
//! The hessian of such a loss falls exponentially with the margin. Where it all but vanishes, as for a
//! rare class, the Newton step `s` goes far past the leaf's optimum, which is near `ln(1 + s)`. The rows
//! that it overshoots are left with yet smaller hessians, so the next step is longer still.
//!
//! Steps are measured in *length scales*: the change in a margin that changes the hessian by a factor
//! of e.

use boskage_math::ln_1p;
use boskage_model::Tree;

use super::{LeafFitter, enforce_monotone};
use crate::params::Boosting;

/// A leaf that would change a margin by more length scales than this has overshot by far. XGBoost and
/// LightGBM stay below it at their default learning rates, unless a class has under 2% of the rows.
const MAX_LENGTH_SCALES: f64 = 16.0;
/// A damped leaf goes at most this fraction of the way to its optimum. Under softmax, the other classes
/// move at the same time.
const MAX_FRACTION_OF_OPTIMUM: f64 = 0.5;

/// Damps all the steps of `tree` if any of them overshoots by far, and returns whether it did.
pub(super) fn damp(tree: &mut Tree, learning_rate: f64, fitter: LeafFitter<'_>) -> bool {
    let Some(scale) = length_scale(fitter) else { return false };
    // A learning rate above 1 asks for an overshoot, which is not undone.
    let learning_rate = learning_rate.min(1.0);
    let max_step = MAX_LENGTH_SCALES * scale / learning_rate;
    if tree.values.iter().all(|step| step.abs() <= max_step) {
        return false;
    }
    for step in &mut tree.values {
        let length_scales = (step.abs() / scale).min(1e300);
        let max_change = MAX_FRACTION_OF_OPTIMUM * scale * ln_1p(length_scales);
        *step = step.abs().min(max_change / learning_rate).min(max_step).copysign(*step);
    }
    // Our logarithm may swap the order of values that differ only in their last bit.
    enforce_monotone(tree, &fitter.config.monotone_constraints);
    true
}

/// `None` if the steps need no damping.
fn length_scale(fitter: LeafFitter<'_>) -> Option<f64> {
    let task = &fitter.objective.task;
    // A forest's leaves are solved exactly, and no later round builds on them.
    if task.has_label_unit() || fitter.config.settings.boosting == Boosting::Forest {
        return None;
    }
    task.losses[0].properties().length_scale
}
