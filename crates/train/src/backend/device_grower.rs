//! For a back end that can grow whole trees by itself, so that it never waits for the trainer.
//!
//! It then makes the decisions of the trainer's grower, by the same [formulas](crate::tree::formulas), and
//! must arrive at the same trees.

use boskage_math::RandomKey;
use boskage_runtime::Result;

use super::NodeId;
use super::sampling::SamplePlan;
use crate::fixed_point::{GradientPair, QuantizedOutput, RowCount};
use crate::split::Rule;

/// The calls come in this order for each set of trees, which has one for each output. Only the last waits
/// for the trees. The next set may be started before it.
pub trait DeviceGrower {
    /// Queues the sampling of rows, their gradients, and the growth of the trees. The key of each tree is
    /// the child of `columns_key` at its output.
    fn start_trees(&mut self, rows: SamplePlan, columns_key: RandomKey) -> Result<()>;

    /// Queues the sending of the trees to the host. With a `rule` for the leaves, it also queues adding the
    /// trees to the margins of every table. Without one, the back end keeps their rows for the
    /// [`LeafBackend`](super::LeafBackend), until [`add_leaves`](super::ScoreBackend::add_leaves).
    fn finish_trees(&mut self, rule: Option<LeafRule>) -> Result<()>;

    /// Returns the trees that were last finished, with their Newton steps.
    fn take_trees(&mut self) -> Result<Vec<DeviceTree>>;

    /// For benchmarks, which cannot see into the device: the time that each phase of growth has taken so far.
    fn phase_seconds(&self) -> Result<Vec<(&'static str, f64)>>;
}

/// How a Newton step becomes the value of a leaf, in a fit whose leaves need nothing else of their rows.
#[derive(Clone, Copy)]
pub struct LeafRule<R = f64> {
    pub learning_rate: R,
    /// The change in a margin that changes the hessian by a factor of e. It is 0 if steps are never damped.
    pub length_scale: R,
    /// The limit on the size of a step.
    pub max_step: R,
    /// Adding this and subtracting it again puts a value on the fit's grid.
    pub rounder: R,
}

/// A tree with one output, in that output's fixed-point units.
pub struct DeviceTree {
    pub gradients: QuantizedOutput,
    pub count: RowCount,
    /// The root is first.
    pub nodes: Vec<DeviceNode>,
}

pub struct DeviceNode {
    pub id: NodeId,
    pub total: GradientPair,
    pub value: f64,
    pub split: Option<DeviceSplit>,
}

pub struct DeviceSplit {
    pub gain: f64,
    pub rule: Rule,
    /// The index of the left child in [`DeviceTree::nodes`]. The right child follows it.
    pub left: usize,
}
