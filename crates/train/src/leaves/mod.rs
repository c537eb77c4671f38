//! Gives the leaves of grown trees their final values.

mod bounds;
mod forest;
mod linear;
mod overshoot;
mod residuals;
mod ridge;

use boskage_model::{Tree, is_summable};
use boskage_runtime::{Result, ensure};

pub(crate) use self::bounds::confine;
use crate::backend::Draft;
use crate::params::Boosting;
use crate::{Backend, Problem};

/// The longest step of a margin that is a logarithm, unless `max_delta_step` says otherwise. Where
/// hessians all but vanish, as they do for a rare class, Newton's step has no bound of its own.
const LONGEST_LOG_STEP: f64 = 10.0;

/// Takes the drafts from Newton's steps to what the model adds at this learning rate.
pub(crate) fn finish(
    drafts: &mut [Draft],
    rate: f64,
    problem: &Problem<'_>,
    backend: &mut dyn Backend,
) -> Result<()> {
    residuals::set_quantiles(drafts, problem, backend)?;
    if problem.settings.boosting == Boosting::Forest {
        drafts.iter_mut().for_each(|draft| forest::solve(&mut draft.tree, problem));
    }
    let damp = |draft: &mut Draft| overshoot::damp(&mut draft.tree, rate, problem);
    let are_damped = Vec::from_iter(drafts.iter_mut().map(damp));
    let reach = reach(problem);
    drafts
        .iter_mut()
        .flat_map(|draft| &mut draft.tree.values)
        .for_each(|value| *value = value.clamp(-reach, reach));
    if problem.settings.linear_tree {
        linear::fit(drafts, reach, problem, backend)?;
    }
    for (Draft { tree, .. }, is_damped) in drafts.iter_mut().zip(are_damped) {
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
        confine(tree, &problem.signs);
    }
    let outputs = tree.output..tree.output + tree.width();
    problem.grid.snap(&mut tree.values, outputs);
}
