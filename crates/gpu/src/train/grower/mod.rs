//! Grows whole trees on the device, so that a round never waits for the host.
//!
//! One kernel launch grows all of a round's trees. Its blocks stay resident, and form a *team* for each tree
//! that grows at a time. A team repeats these steps, with barriers between them:
//!
//! 1. One block takes a batch of nodes from the queue.
//! 2. All partition those nodes' rows. The warp that finishes a node makes its children.
//! 3. All build the children's histograms, scan their columns, and accept their best splits.
//!
//! That is what the trainer's grower does on the host, which is the reference for every file here:
//!
//! | File | Job |
//! |---|---|
//! | `shape` | Decides whether the trees can grow here, and sizes the teams and their memory |
//! | `round_gradients` | Samples the rows, and gives them gradients at a scale that the device chooses |
//! | `kernel`, `grow_trees.cu` | The kernel's data, and its steps |
//! | `team.cuh` | The barriers |
//! | `tree.cuh`, `column_sampler.cuh` | The decisions about one node |
//! | `queue.cuh`, `plan.cuh` | Choosing a batch, and preparing its work |
//! | `split.cuh` | Recording a split, and asking for the searches that follow |
//! | `leaves` | Gives the leaves their values, and adds those to the margins |

mod kernel;
mod leaves;
mod round_gradients;
mod shape;

use boskage_math::RandomKey;
use boskage_model::Side;
use boskage_runtime::Result;
use boskage_train::Problem;
use boskage_train::backend::sampling::SamplePlan;
use boskage_train::backend::{DeviceNode, DeviceSplit, DeviceTree, GrownTree, LeafRule, NodeId};
use boskage_train::binning::{Binning, ColumnId};
use boskage_train::split::{BinTest, Rule};

#[cfg(test)]
pub(super) use self::kernel::GrowerKernel;
use self::kernel::{Node, State, Teams};
#[cfg(test)]
pub(super) use self::leaves::LeafKernels;
use self::leaves::Leaves;
use self::round_gradients::RoundGradients;
pub(super) use self::round_gradients::TrainingRows;
pub(super) use self::shape::Shape;
use super::bin_matrix::BinMatrix;
use super::row_partition::{GrownNode, RowPartition};
use super::split_search::SplitSearcher;
use super::tables::DeviceTable;
use crate::driver::Stream;

pub(super) struct Grower {
    shape: Shape,
    teams: Teams,
    gradients: RoundGradients,
    leaves: Leaves,
    /// Those of the trees that were started last.
    draws: (SamplePlan, RandomKey),
    /// By [`NodeId`]: the index among all nodes on the device.
    places: Vec<usize>,
}

impl Grower {
    pub(super) fn new(
        stream: &Stream,
        problem: &Problem<'_>,
        shape: Shape,
        bin_matrix: &BinMatrix,
        searcher: &SplitSearcher,
        rows: &TrainingRows<'_>,
    ) -> Result<Self> {
        let teams = Teams::new(stream, problem, shape, bin_matrix.bins, searcher, rows.partition)?;
        Ok(Self {
            leaves: Leaves::new(stream, problem, bin_matrix, &teams)?,
            gradients: RoundGradients::new(stream, problem, rows.gradients)?,
            draws: (SamplePlan::All, RandomKey::new(0)),
            places: Vec::new(),
            shape,
            teams,
        })
    }

    pub(super) fn start_trees(
        &mut self,
        stream: &Stream,
        rows: &mut TrainingRows<'_>,
        plan: SamplePlan,
        columns_key: RandomKey,
    ) -> Result<()> {
        self.draws = (plan, columns_key);
        self.gradients.queue(stream, rows, plan)?;
        self.teams.launch(stream, self.gradients.settled(), columns_key)
    }

    /// Waits only for the trees' gradients, and so returns while they grow.
    pub(super) fn finish_trees(
        &mut self,
        stream: &Stream,
        rows: &mut TrainingRows<'_>,
        rule: Option<LeafRule>,
    ) -> Result<()> {
        let (plan, columns_key) = self.draws;
        if !self.gradients.have_right_scales(rows.gradients, plan)? {
            // The scale is wide for the first time, and so the trees have not grown.
            rows.gradients.make_room_for_wide_pairs()?;
            return self
                .start_trees(stream, rows, plan, columns_key)
                .and_then(|()| self.finish_trees(stream, rows, rule));
        }
        self.leaves.finish(stream, self.gradients.settled(), rule)
    }

    /// Adds the finished trees to the margins of the problem's `tables`.
    pub(super) fn add_to_tables(
        &mut self,
        stream: &Stream,
        problem: &Problem<'_>,
        tables: &mut [DeviceTable],
    ) -> Result<()> {
        let (training, others) = tables.split_first_mut().expect("a problem has a training table");
        self.leaves.add_by_bins(stream, training.margins)?;
        self.leaves.add_by_values(stream, problem, others)
    }

    /// Adds the trees that were last taken to the training margins, with the values that the host has chosen.
    pub(super) fn add_leaves(
        &self,
        stream: &Stream,
        training: &DeviceTable,
        trees: &[GrownTree],
    ) -> Result<()> {
        let mut values = vec![0.0; self.places.iter().max().map_or(0, |last| last + 1)];
        for grown in trees {
            for leaf in grown.leaves() {
                values[self.places[leaf.node.0]] = grown.tree.values[leaf.value_index];
            }
        }
        self.leaves.set_values(stream, &values)?;
        self.leaves.add_by_bins(stream, training.margins)
    }

    /// If the leaves need their rows, this also tells the `partition` where those are.
    pub(super) fn take_trees(
        &mut self,
        binning: &Binning,
        partition: &mut RowPartition,
    ) -> Result<Vec<DeviceTree>> {
        let Shape { max_nodes, max_categories, keeps_leaf_rows, .. } = self.shape;
        let (all_nodes, categories) = self.leaves.read_trees()?;
        self.places.clear();
        partition.clear_trees();
        let mut trees = Vec::new();
        for (output, &(gradients, count)) in self.gradients.outputs().iter().enumerate() {
            let (root, first_id) = (output * max_nodes, self.places.len());
            let (mut nodes, mut with_rows) = (Vec::new(), Vec::new());
            self.places.push(root);
            while let Some(&place) = self.places.get(first_id + nodes.len()) {
                let (node, left) = (&all_nodes[place], self.places.len() - first_id);
                let is_committed = node.state == State::Committed as u32;
                // The rows of a leaf whose split was discarded are with its descendants.
                let has_children =
                    is_committed || (keeps_leaf_rows && node.state == State::Split as u32);
                if has_children {
                    self.places.extend([0, 1].map(|side| root + node.left_child as usize + side));
                }
                let split = is_committed.then(|| {
                    let rule = rule_of(node, binning, &categories[place * max_categories..]);
                    DeviceSplit { gain: node.gain, rule, left }
                });
                let id = NodeId(first_id + nodes.len());
                nodes.push(DeviceNode { id, total: node.total, value: node.value, split });
                if keeps_leaf_rows {
                    let rows = node.start as usize..(node.start + node.rows) as usize;
                    let left_child = has_children.then_some(first_id + left);
                    with_rows.push(GrownNode { depth: node.depth as usize, rows, left_child });
                }
            }
            if keeps_leaf_rows {
                partition.adopt_tree(output, self.teams.row_lists(output), with_rows);
            }
            trees.push(DeviceTree { gradients, count, nodes });
        }
        Ok(trees)
    }

    /// The time that the first team has spent in each phase so far.
    pub(super) fn phase_seconds(&self, stream: &Stream) -> Result<Vec<(&'static str, f64)>> {
        self.teams.phase_seconds(stream)
    }
}

fn rule_of(node: &Node, binning: &Binning, categories: &[u16]) -> Rule {
    let (column, count_or_last_bin) = (ColumnId(node.rule.column), node.rule.count_or_last_bin);
    let test = if binning.column(column).is_categorical() {
        BinTest::OneOf(categories[..count_or_last_bin as usize].to_vec())
    } else {
        BinTest::AtMost(count_or_last_bin as u16)
    };
    let missing = if node.rule.missing_goes_left != 0 { Side::Left } else { Side::Right };
    Rule { column, test, missing: Some(missing) }
}
