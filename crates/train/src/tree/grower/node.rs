//! The nodes of the trees that are being grown.

use std::ops::{Index, IndexMut};

use boskage_math::RandomKey;
use boskage_model::Side;

use crate::backend::NodeId;
use crate::fixed_point::GradientPair;
use crate::split::{NodeStats, PerOutput, Rule};

pub(super) struct Node {
    /// The index of its tree among those that grow together.
    pub tree: usize,
    pub depth: usize,
    /// Its parent, and which child of that it is.
    pub parent: Option<(NodeId, Side)>,
    /// The index of its split among the forced ones, until that has failed.
    pub forced: Option<usize>,
    /// Derived from its path, so that its random draws do not depend on the order of growth.
    pub key: RandomKey,
    /// For each output: its gradient sums, its value, and the penalties and bounds of its children.
    pub outputs: PerOutput<NodeStats>,
    pub rows: u64,
    /// The groups of `interaction_constraints` that contain every column on its path. `None` means all.
    pub interaction_groups: Option<Vec<usize>>,
    pub state: State,
    /// Whether the tree keeps its split. An uncommitted split is speculative, and may be discarded.
    pub is_committed: bool,
}

pub(super) enum State {
    /// It has not been searched yet, or has no split that gains enough.
    Leaf,
    /// Its best split is known, and waits in the queue.
    Open(AcceptedSplit),
    /// Its rows have been partitioned.
    Split { split: AcceptedSplit, children: [NodeId; 2] },
}

/// A node's best split, which gains at least `min_split_gain`.
pub(super) struct AcceptedSplit {
    /// Always positive.
    pub gain: f64,
    pub rule: Rule,
    /// The left child's gradient sums.
    pub left: PerOutput<GradientPair>,
}

impl Node {
    pub(super) fn best_split(&self) -> Option<&AcceptedSplit> {
        match &self.state {
            State::Leaf => None,
            State::Open(split) | State::Split { split, .. } => Some(split),
        }
    }

    /// The split that the tree keeps here, and its children.
    pub(super) fn committed_split(&self) -> Option<(&AcceptedSplit, [NodeId; 2])> {
        match &self.state {
            State::Split { split, children } if self.is_committed => Some((split, *children)),
            _ => None,
        }
    }

    /// Takes the split of an open node, which becomes a leaf.
    pub(super) fn take_split(&mut self) -> AcceptedSplit {
        match std::mem::replace(&mut self.state, State::Leaf) {
            State::Open(split) => split,
            _ => unreachable!("only open nodes are put in a batch"),
        }
    }
}

#[derive(Default)]
pub(super) struct Nodes(Vec<Node>);

impl Nodes {
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn push(&mut self, node: Node) -> NodeId {
        self.0.push(node);
        NodeId(self.0.len() - 1)
    }

    /// The splits from the parent of a node up to the root, each with its children and the side that leads
    /// to the node.
    pub(super) fn path(&self, node: &Node) -> impl Iterator<Item = (&Rule, [NodeId; 2], Side)> {
        std::iter::successors(node.parent, |&(parent, _)| self[parent].parent).map(
            |(parent, side)| match &self[parent].state {
                State::Split { split, children } => (&split.rule, *children, side),
                _ => unreachable!("a parent has been split"),
            },
        )
    }
}

impl Index<NodeId> for Nodes {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.0[id.0]
    }
}

impl IndexMut<NodeId> for Nodes {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.0[id.0]
    }
}
