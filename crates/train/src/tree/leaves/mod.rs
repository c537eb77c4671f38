//! Gives the leaves of a grown tree their final values.
//!
//! The grower gives each leaf its Newton step, `-G / (H + lambda)`. These steps follow, where they apply:
//!
//! 1. [`quantile`]: a loss without curvature takes a quantile of the leaf's residuals instead.
//! 2. [`forest`]: a random forest takes the value that minimises the leaf's loss instead.
//! 3. [`overshoot`]: steps that would diverge are damped.
//! 4. The value is clamped to `max_delta_step`.
//! 5. [`linear`]: the leaf gets a linear model.
//! 6. The tree is multiplied by the learning rate.

mod forest;
mod linear;
mod monotone;
mod overshoot;
mod quantile;

use boskage_collective::Collective;
use boskage_model::{Tree, is_summable};
use boskage_runtime::{Result, ensure};

pub(crate) use self::monotone::enforce_monotone;
use crate::backend::{GrownTree, Leaf, LeafBackend, LeafRule};
use crate::params::Boosting;
use crate::setup::{PreparedObjective, Problem, TreeConfig};

/// The default `max_delta_step` where margins are logarithms. Hessians there can all but vanish, as they
/// do for a rare class, and the Newton step then has no bound of its own.
const MAX_LOG_STEP: f64 = 10.0;

/// The parts of a [`Problem`] that leaves depend on.
#[derive(Clone, Copy)]
pub(crate) struct LeafFitter<'p> {
    config: &'p TreeConfig,
    objective: &'p PreparedObjective<'p>,
    collective: &'p (dyn Collective + 'static),
}

impl<'p> LeafFitter<'p> {
    pub(crate) fn new(problem: &'p Problem<'_>) -> Self {
        let collective = problem.context.collective();
        Self { config: &problem.trees, objective: &problem.objective, collective }
    }

    /// Turns the Newton steps of `trees` into what the model adds. The back end still has their rows.
    pub(crate) fn fit(
        self,
        trees: &mut [GrownTree],
        learning_rate: f64,
        backend: &mut dyn LeafBackend,
    ) -> Result<()> {
        let (settings, max_step) = (&self.config.settings, self.max_step());
        quantile::set_leaves(trees, self, backend)?;
        let mut were_damped = Vec::with_capacity(trees.len());
        for GrownTree { tree, .. } in trees.iter_mut() {
            if settings.boosting == Boosting::Forest {
                forest::set_leaves(tree, self);
            }
            were_damped.push(overshoot::damp(tree, learning_rate, self));
            tree.values.iter_mut().for_each(|value| *value = value.clamp(-max_step, max_step));
        }
        if settings.linear_tree {
            linear::fit(trees, self, backend)?;
        }

        for (GrownTree { tree, .. }, was_damped) in trees.iter_mut().zip(were_damped) {
            if was_damped {
                // A linear leaf is a Newton step too, and would overshoot as well.
                tree.nodes.iter_mut().for_each(|node| node.linear = None);
            }
            tree.scale(learning_rate);
            ensure!(
                tree.values.iter().copied().all(is_summable),
                Data,
                "a leaf's value has overflowed; lower learning_rate, or raise reg_lambda"
            );
            self.after_scaling(tree);
        }
        Ok(())
    }

    /// What [`fit`](Self::fit) does to a constant leaf of plain boosting, if the loss has curvature.
    pub(crate) fn rule(self, learning_rate: f64) -> LeafRule {
        LeafRule {
            learning_rate,
            length_scale: overshoot::length_scale(self).unwrap_or(0.0),
            max_step: self.max_step(),
            rounder: self.objective.quantizer.first_rounder(),
        }
    }

    /// Call after scaling a tree. Rounding can push a linear leaf past its monotone bounds, so this
    /// clamps it again. It also puts the values back on the quantizer's grid.
    pub(crate) fn after_scaling(self, tree: &mut Tree) {
        if tree.linears().next().is_some() {
            enforce_monotone(tree, &self.config.monotone_constraints);
        }
        let outputs = tree.output..tree.output + tree.width();
        self.objective.quantizer.snap(&mut tree.values, outputs);
    }

    /// The quantile that the leaves of this output take, if its loss has no curvature.
    fn leaf_quantile(self, output: usize) -> Option<f64> {
        self.objective.task.losses[output].leaf_quantile()
    }

    /// The limit on the size of a leaf's value, before the learning rate.
    fn max_step(self) -> f64 {
        match self.config.settings.max_delta_step {
            None if !self.objective.task.has_label_unit(0) => MAX_LOG_STEP,
            None | Some(0.0) => f64::INFINITY,
            Some(step) => step,
        }
    }
}

/// One output of a leaf that has rows.
#[derive(Clone, Copy)]
struct NonEmptyLeaf {
    /// The index of its tree among those being fitted.
    tree: usize,
    leaf: Leaf,
    /// The fixed-point sum over its rows.
    hessian: i64,
}

fn non_empty_leaves(trees: &[GrownTree]) -> impl Iterator<Item = NonEmptyLeaf> {
    let leaves = trees.iter().enumerate().flat_map(|(tree, grown)| {
        let hessian = |leaf: Leaf| grown.sums[leaf.value_index].hessian;
        grown.leaves().map(move |leaf| NonEmptyLeaf { tree, leaf, hessian: hessian(leaf) })
    });
    leaves.filter(|leaf| leaf.hessian > 0)
}
