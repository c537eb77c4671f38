//! The nodes of trees that are still growing.

use std::ops::{Index, IndexMut};

use boskage_math::RandomKey;

use crate::backend::NodeId;
use crate::fixed_point::GradientPair;
use crate::split::{NodeStats, PerOutput, Rule};

pub(super) struct Node {
    /// Which of the trees that grow together it belongs to.
    pub tree: usize,
    pub depth: usize,
    /// Follows from the path from the root.
    pub key: RandomKey,
    /// Its sums and value, and the rules for its children's.
    pub outputs: PerOutput<NodeStats>,
    pub rows: u64,
    /// The interaction groups that hold every column on the path; `None` for all.
    pub groups: Option<Vec<usize>>,
    pub state: State,
    /// Whether the tree keeps its split. Until then, the split is a speculation.
    pub committed: bool,
}

pub(super) enum State {
    /// It has no split to make, or awaits its search.
    Leaf,
    Open(AcceptedSplit),
    Split {
        accepted: AcceptedSplit,
        children: [NodeId; 2],
    },
}

pub(super) struct AcceptedSplit {
    pub gain: f64,
    pub rule: Rule,
    pub left: PerOutput<GradientPair>,
}

impl Node {
    pub(super) fn accepted(&self) -> Option<&AcceptedSplit> {
        match &self.state {
            State::Leaf => None,
            State::Open(accepted) | State::Split { accepted, .. } => Some(accepted),
        }
    }

    pub(super) fn committed_split(&self) -> Option<(&AcceptedSplit, [NodeId; 2])> {
        match &self.state {
            State::Split { accepted, children } if self.committed => Some((accepted, *children)),
            _ => None,
        }
    }

    /// Leaves an open node a leaf.
    pub(super) fn take_accepted(&mut self) -> AcceptedSplit {
        match std::mem::replace(&mut self.state, State::Leaf) {
            State::Open(accepted) => accepted,
            _ => unreachable!("only open nodes are put in a batch"),
        }
    }
}

#[derive(Default)]
pub(super) struct Nodes(Vec<Node>);

impl Nodes {
    pub(super) fn emptied(&mut self) -> &mut Self {
        self.0.clear();
        self
    }

    pub(super) fn push(&mut self, node: Node) -> NodeId {
        self.0.push(node);
        NodeId(self.0.len() - 1)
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
