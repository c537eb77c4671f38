//! Leaves for a random forest, which has no later round to correct a step that went too far.
//!
//! At the intercept, the gradient of these losses is linear in the label. So Newton's step tells the
//! mean label of a node's rows, and from that follows the margin that fits them best.

use boskage_math::{ln, sigmoid};
use boskage_model::{Link, Tree};

use crate::{Loss, Problem};

pub(super) fn solve(tree: &mut Tree, problem: &Problem<'_>) {
    let (outputs, mut shares) =
        (tree.output..tree.output + tree.width(), problem.intercepts.clone());
    Link::Softmax.apply(&mut shares);
    let ln_1p = |x: f64| ln((1.0 + x).max(1e-300));
    for (step, output) in tree.values.iter_mut().zip(outputs.cycle()) {
        let tweedie =
            |step: f64, power: f64| ln_1p((2.0 - power) * step) - ln_1p((1.0 - power) * step);
        *step = match problem.task.losses[output] {
            Loss::Poisson { hessian_factor } => tweedie(*step * hessian_factor, 1.0),
            Loss::Gamma => tweedie(*step, 2.0),
            Loss::Tweedie { power } => tweedie(*step, power),
            Loss::Logistic { .. } | Loss::OneVsAll { .. } => {
                let (p, q) = sigmoid(problem.intercepts[output]);
                ln_1p(q * *step) - ln_1p(-p * *step)
            }
            Loss::Softmax { hessian_factor, .. } => {
                ln_1p((1.0 - shares[output]) * hessian_factor * *step)
            }
            _ => return,
        };
    }
    // Our logarithm need not keep the order of values that are a rounding apart.
    super::enforce_monotone(tree, &problem.monotone_constraints);
}
