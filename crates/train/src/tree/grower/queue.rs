//! The growth policy: which nodes to split next, and which of those splits the tree keeps.
//!
//! The order matters only if `max_leaves` can stop the tree. Leaf-wise growth then splits the leaf with
//! the highest gain. Depth-wise growth splits the shallowest leaf, and among those the one with the
//! highest gain. Ties go to the older leaf. Forced splits come before all others.
//!
//! One split at a time would leave threads and GPUs idle. So a batch also holds the splits that are
//! likely to come next. Each is *committed* when its turn comes, and discarded if that never happens.

use std::collections::BinaryHeap;

use super::node::{Node, Nodes, State};
use crate::backend::{Capacity, NodeId};
use crate::params::{GrowPolicy, Settings};

pub(super) enum SplitQueue {
    /// Every split is kept, so any order will do. A stack keeps few histograms waiting.
    Unlimited { open_nodes: Vec<NodeId> },
    /// `max_leaves` may stop the tree, so splits are committed in the policy's exact order.
    Limited { frontier: Frontier, splits_left: usize },
    /// Each split may change the best splits of other leaves, so none is made before its turn.
    Sequential { frontier: Frontier, splits_left: usize },
}

impl SplitQueue {
    pub(super) fn new(settings: &Settings, root: NodeId) -> Self {
        let Settings { max_depth, max_leaves, grow_policy, .. } = *settings;
        if settings.bounds_leaves_by_each_other() {
            let splits_left = max_leaves.checked_sub(1).unwrap_or(usize::MAX);
            return Self::Sequential { frontier: Frontier::new(grow_policy, root), splits_left };
        }
        // A tree has at most 2^max_depth leaves.
        if max_leaves == 0 || (max_depth > 0 && max_depth <= max_leaves.ilog2() as usize) {
            return Self::Unlimited { open_nodes: Vec::new() };
        }
        Self::Limited { frontier: Frontier::new(grow_policy, root), splits_left: max_leaves - 1 }
    }

    pub(super) fn keeps_every_split(&self) -> bool {
        matches!(self, Self::Unlimited { .. })
    }

    /// Call when a search has found a split for `node`. A [`Frontier`] needs no notice: it takes in a
    /// node when the parent's split is committed.
    pub(super) fn push(&mut self, node: NodeId) {
        if let Self::Unlimited { open_nodes } = self {
            open_nodes.push(node);
        }
    }

    /// Commits the splits whose turn has come, and appends the next open nodes to `batch`.
    pub(super) fn take_batch(
        &mut self,
        nodes: &mut Nodes,
        capacity: Capacity,
        batch: &mut Vec<NodeId>,
    ) {
        match self {
            Self::Unlimited { open_nodes } => {
                let start = open_nodes.len().saturating_sub(capacity.splits);
                batch.extend(open_nodes.drain(start..));
            }
            Self::Limited { frontier, splits_left } => {
                *splits_left -= frontier.commit(nodes, *splits_left);
                // Children that do not exist yet will take some of the remaining splits. So speculate
                // on only half of them, plus as many as the back end makes for free.
                let horizon = (splits_left.div_ceil(2) + capacity.spare_splits).min(*splits_left);
                batch.extend(frontier.upcoming_open_nodes(nodes, horizon).take(capacity.splits));
            }
            Self::Sequential { frontier, splits_left } => {
                *splits_left -= frontier.commit(nodes, *splits_left);
                batch.extend(frontier.peek(nodes).filter(|_| *splits_left > 0));
            }
        }
    }
}

/// The leaves of the committed tree that have a split to make, in the order of the growth policy.
#[derive(Clone)]
pub(super) struct Frontier {
    policy: GrowPolicy,
    /// A second search, with counts, may lower a node's gain. Its priority here is then too high, and
    /// is corrected when it reaches the top.
    heap: BinaryHeap<(Priority, NodeId)>,
    /// The number of children that have been added, which is the newest one's serial number.
    added: u32,
}

/// Three keys packed for one comparison, most significant first: `!level` (32 bits), the bits of the
/// gain (64), and `!serial_number` (32). Positive floats sort as their bits do.
type Priority = u128;

impl Frontier {
    fn new(policy: GrowPolicy, root: NodeId) -> Self {
        // The root has not been searched yet, so its priority is corrected later.
        Self { policy, heap: [(Priority::MAX, root)].into(), added: 0 }
    }

    /// Commits splits in order, up to `limit` of them or the first that is not made yet. Returns their
    /// number.
    fn commit(&mut self, nodes: &mut Nodes, limit: usize) -> usize {
        let mut committed = 0;
        while committed < limit
            && let Some(best) = self.peek(nodes)
            && let State::Split { children, .. } = nodes[best].state
        {
            nodes[best].is_committed = true;
            committed += 1;
            self.replace_best(nodes, &children);
        }
        committed
    }

    /// The open nodes among the next `horizon` splits, if their own children were never split.
    fn upcoming_open_nodes(&self, nodes: &Nodes, horizon: usize) -> impl Iterator<Item = NodeId> {
        let mut simulated = self.clone();
        let upcoming = std::iter::from_fn(move || {
            let best = simulated.peek(nodes)?;
            match &nodes[best].state {
                State::Split { children, .. } => simulated.replace_best(nodes, children),
                _ => simulated.replace_best(nodes, &[]),
            }
            Some(best)
        });
        upcoming.take(horizon).filter(|&id| matches!(nodes[id].state, State::Open(_)))
    }

    /// `None` if the node has no split to make.
    fn priority(&self, node: &Node, serial_number: u32) -> Option<Priority> {
        let level = match (node.forced, self.policy) {
            (Some(_), _) => 0,
            (None, GrowPolicy::Lossguide) => 1,
            (None, _) => 1 + node.depth as u32,
        };
        let gain = node.best_split()?.gain.to_bits();
        Some(u128::from(!level) << 96 | u128::from(gain) << 32 | u128::from(!serial_number))
    }

    /// The leaf whose turn it is.
    fn peek(&mut self, nodes: &Nodes) -> Option<NodeId> {
        loop {
            let &(stored, id) = self.heap.peek()?;
            let serial_number = !(stored as u32);
            let current = self.priority(&nodes[id], serial_number);
            if current == Some(stored) {
                return Some(id);
            }
            self.heap.pop();
            self.heap.extend(current.map(|priority| (priority, id)));
        }
    }

    /// Replaces the leaf that [`peek`](Self::peek) returned by its `children`, which have been searched.
    fn replace_best(&mut self, nodes: &Nodes, children: &[NodeId]) {
        self.heap.pop();
        for &child in children {
            self.added += 1;
            if let Some(priority) = self.priority(&nodes[child], self.added) {
                self.heap.push((priority, child));
            }
        }
    }
}
