//! Which nodes to split next, and which of those splits a tree keeps.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::node::{Node, Nodes, State};
use crate::backend::NodeId;
use crate::{GrowPolicy, Settings};

pub(super) enum Queue {
    /// Every split is kept. The newest nodes go first, which keeps few histograms waiting.
    Unlimited(Vec<NodeId>),
    /// `max_leaves` may stop the tree, so splits are committed in the policy's exact order.
    Limited { ranking: Ranking, splits_left: usize },
}

impl Queue {
    pub(super) fn new(settings: &Settings, root: NodeId) -> Self {
        let Settings { max_depth, max_leaves, grow_policy, .. } = *settings;
        if max_leaves == 0 || (max_depth > 0 && max_depth <= max_leaves.ilog2() as usize) {
            return Self::Unlimited(Vec::new());
        }
        let mut ranking = Ranking { policy: grow_policy, heap: BinaryHeap::new(), arrivals: 0 };
        ranking.add(root);
        Self::Limited { ranking, splits_left: max_leaves - 1 }
    }

    /// Notes that a search found a split for `node`.
    pub(super) fn opened(&mut self, node: NodeId) {
        if let Self::Unlimited(open) = self {
            open.push(node);
        }
    }

    pub(super) fn was_split(&self, node: &mut Node) {
        node.committed = matches!(self, Self::Unlimited(_));
    }

    /// Commits what can be, and appends up to `width` open nodes to `batch`.
    pub(super) fn take_batch(&mut self, nodes: &mut Nodes, width: usize, batch: &mut Vec<NodeId>) {
        let (ranking, splits_left) = match self {
            Self::Unlimited(open) => {
                return batch.extend(open.drain(open.len().saturating_sub(width)..));
            }
            Self::Limited { ranking, splits_left } => (ranking, splits_left),
        };
        while *splits_left > 0
            && let Some(first) = ranking.first(nodes)
            && let State::Split { children, .. } = nodes[first].state
        {
            nodes[first].committed = true;
            *splits_left -= 1;
            ranking.replace_first(&children);
        }
        // Look ahead as if open nodes had no children worth splitting. Some will have, so go only
        // half of the way to the limit.
        let (mut ahead, full) = (ranking.clone(), batch.len() + width);
        for _ in 0..splits_left.div_ceil(2) {
            let Some(first) = ahead.first(nodes).filter(|_| batch.len() < full) else { break };
            if let State::Split { children, .. } = nodes[first].state {
                ahead.replace_first(&children);
            } else {
                batch.push(first);
                ahead.replace_first(&[]);
            }
        }
    }
}

/// A tree's leaves, in the order in which its policy splits them.
#[derive(Clone)]
pub(super) struct Ranking {
    policy: GrowPolicy,
    /// Ranks are brought up to date when they come first. They can only fall.
    heap: BinaryHeap<(Rank, Reverse<usize>, NodeId)>,
    /// Among equal ranks, the earlier arrival goes first.
    arrivals: usize,
}

/// The level, and the gain's bits: positive numbers sort as their bits do.
type Rank = (Reverse<usize>, u64);

impl Ranking {
    fn add(&mut self, node: NodeId) {
        self.heap.push(((Reverse(0), u64::MAX), Reverse(self.arrivals), node));
        self.arrivals += 1;
    }

    /// The first leaf that has a split to make.
    fn first(&mut self, nodes: &Nodes) -> Option<NodeId> {
        loop {
            let &(rank, arrival, id) = self.heap.peek()?;
            let level = if self.policy == GrowPolicy::Depthwise { nodes[id].depth } else { 0 };
            let current =
                nodes[id].proposal().map(|proposal| (Reverse(level), proposal.gain.to_bits()));
            if current == Some(rank) {
                return Some(id);
            }
            self.heap.pop();
            self.heap.extend(current.map(|rank| (rank, arrival, id)));
        }
    }

    fn replace_first(&mut self, children: &[NodeId]) {
        self.heap.pop();
        children.iter().for_each(|&child| self.add(child));
    }
}
