//! Which nodes to split next, and which of those splits a tree keeps.

use std::collections::BinaryHeap;

use super::node::{Node, Nodes, State};
use crate::backend::{Capacity, NodeId};
use crate::params::{GrowPolicy, Settings};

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
        let ranking =
            Ranking { policy: grow_policy, heap: [(Rank::MAX, root)].into(), arrivals: 0 };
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

    /// Commits what can be, and appends some open nodes to `batch`.
    pub(super) fn take_batch(
        &mut self,
        nodes: &mut Nodes,
        capacity: Capacity,
        batch: &mut Vec<NodeId>,
    ) {
        let width = capacity.splits;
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
            ranking.replace_first(nodes, &children);
        }
        // Look ahead as if open nodes had no children worth splitting. Some will have, so go only
        // half of the way to the limit, and as much further as costs nothing.
        let (mut ahead, full) = (ranking.clone(), batch.len() + width);
        for _ in 0..(splits_left.div_ceil(2) + capacity.spare_splits).min(*splits_left) {
            let Some(first) = ahead.first(nodes).filter(|_| batch.len() < full) else { break };
            if let State::Split { children, .. } = nodes[first].state {
                ahead.replace_first(nodes, &children);
            } else {
                batch.push(first);
                ahead.replace_first(nodes, &[]);
            }
        }
    }
}

/// A tree's leaves that have a split to make, in the order in which its policy splits them.
#[derive(Clone)]
pub(super) struct Ranking {
    policy: GrowPolicy,
    /// A search with counts may lower a rank, which is brought up to date when it comes first.
    heap: BinaryHeap<(Rank, NodeId)>,
    arrivals: u32,
}

/// From the top: the level, inverted; the gain's bits, since positive numbers sort as those do; and
/// the order of arrival, inverted.
type Rank = u128;

impl Ranking {
    fn rank(&self, node: &Node, inverted_arrival: u32) -> Option<Rank> {
        let level = if self.policy == GrowPolicy::Depthwise { node.depth as u32 } else { 0 };
        let gain = node.accepted()?.gain.to_bits();
        Some(Rank::from(!level) << 96 | Rank::from(gain) << 32 | Rank::from(inverted_arrival))
    }

    fn first(&mut self, nodes: &Nodes) -> Option<NodeId> {
        loop {
            let &(rank, id) = self.heap.peek()?;
            let current = self.rank(&nodes[id], rank as u32);
            if current == Some(rank) {
                return Some(id);
            }
            self.heap.pop();
            self.heap.extend(current.map(|rank| (rank, id)));
        }
    }

    /// The `children` have been searched.
    fn replace_first(&mut self, nodes: &Nodes, children: &[NodeId]) {
        self.heap.pop();
        for &child in children {
            self.arrivals += 1;
            if let Some(rank) = self.rank(&nodes[child], !self.arrivals) {
                self.heap.push((rank, child));
            }
        }
    }
}
