//! Keeps boosting from diverging where margins are logarithms.
//!
//! The hessians of such losses fall exponentially away from a row's label. Where they all but vanish, as
//! for a rare class, Newton's step `s` goes far past the leaf's best value, which is near `ln(1 + s)`.
//! The rows that it overshoots are left with yet smaller hessians, so the next step is longer still.

use boskage_math::ln_1p;
use boskage_model::Tree;

use super::LeafFitter;
use crate::params::Boosting;

/// A step that changes a margin by more [length scales](length_scale) than this is a gross overshoot.
/// XGBoost and LightGBM stay below it at their default rates, unless a class has under 2% of the rows.
const LONGEST: f64 = 16.0;
/// The share of the way to its best value that a damped leaf may go. Under softmax, all classes
/// step at once.
const DAMPED: f64 = 0.5;

/// The change in a margin by which a hessian changes `e`-fold; `None` if hessians do not vanish.
fn length_scale(fitter: LeafFitter<'_>) -> Option<f64> {
    let task = &fitter.objective.task;
    // A forest's leaves are solved exactly, and no later round builds on them.
    if task.has_label_unit() || fitter.config.settings.boosting == Boosting::Forest {
        return None;
    }
    task.losses[0].properties().length_scale
}

/// If any leaf of the `tree` would overshoot by far at this learning `rate`, shortens each step that
/// would go most of the way to its best value, or past it, and says so. Other trees stay as they are.
pub(super) fn damp(tree: &mut Tree, rate: f64, fitter: LeafFitter<'_>) -> bool {
    let Some(scale) = length_scale(fitter) else { return false };
    // A rate above 1 asks for an overshoot.
    let rate = rate.min(1.0);
    let longest = LONGEST * scale / rate;
    if tree.values.iter().all(|step| step.abs() <= longest) {
        return false;
    }
    for step in &mut tree.values {
        let farthest = DAMPED * scale * ln_1p((step.abs() / scale).min(1e300));
        *step = step.abs().min(farthest / rate).min(longest).copysign(*step);
    }
    // Our logarithm need not keep the order of values that are a rounding apart.
    super::enforce_monotone(tree, &fitter.config.monotone_constraints);
    true
}
