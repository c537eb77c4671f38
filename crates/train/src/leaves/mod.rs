//! Gives the leaves of grown trees their final values.

mod bounds;
mod forest;
mod linear;
mod overshoot;
mod residuals;
mod ridge;

use boskage_model::{Tree, is_summable};
use boskage_runtime::{Result, ensure};

pub(crate) use self::bounds::enforce_monotone;
use crate::backend::GrownTree;
use crate::params::Boosting;
use crate::{Backend, Problem};

/// The longest step of a margin that is a logarithm, unless `max_delta_step` says otherwise. Where
/// hessians all but vanish, as they do for a rare class, Newton's step has no bound of its own.
const LONGEST_LOG_STEP: f64 = 10.0;

/// Takes the drafts from Newton's steps to what the model adds at this learning rate.
pub(crate) fn finish(
    grown_trees: &mut [GrownTree],
    rate: f64,
    problem: &Problem<'_>,
    backend: &mut dyn Backend,
) -> Result<()> {
    residuals::set_quantiles(grown_trees, problem, backend)?;
    if problem.settings.boosting == Boosting::Forest {
        grown_trees.iter_mut().for_each(|grown| forest::solve(&mut grown.tree, problem));
    }
    let damp = |grown: &mut GrownTree| overshoot::damp(&mut grown.tree, rate, problem);
    let are_damped = Vec::from_iter(grown_trees.iter_mut().map(damp));
    let reach = reach(problem);
    grown_trees
        .iter_mut()
        .flat_map(|grown| &mut grown.tree.values)
        .for_each(|value| *value = value.clamp(-reach, reach));
    if problem.settings.linear_tree {
        linear::fit(grown_trees, reach, problem, backend)?;
    }
    for (GrownTree { tree, .. }, is_damped) in grown_trees.iter_mut().zip(are_damped) {
        if is_damped {
            // A linear leaf takes Newton's step too.
            tree.nodes.iter_mut().for_each(|node| node.linear = None);
        }
        tree.scale(rate);
        ensure!(
            tree.values.iter().copied().all(is_summable),
            Data,
            "a leaf's value has overflowed; lower learning_rate, or raise reg_lambda"
        );
        settle(tree, problem);
    }
    Ok(())
}

fn reach(problem: &Problem<'_>) -> f64 {
    match problem.settings.max_delta_step {
        None if !problem.task.has_unit() => LONGEST_LOG_STEP,
        None | Some(0.0) => f64::INFINITY,
        Some(step) => step,
    }
}

/// Follows any scaling of a tree. That keeps constants in order, but its rounding may take a linear
/// leaf past its bounds.
pub(crate) fn settle(tree: &mut Tree, problem: &Problem<'_>) {
    if tree.linears().next().is_some() {
        enforce_monotone(tree, &problem.monotone_constraints);
    }
    let outputs = tree.output..tree.output + tree.width();
    problem.quantizer.snap(&mut tree.values, outputs);
}
