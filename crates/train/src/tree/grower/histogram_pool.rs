//! Allocates a back end's histogram slots, and decides which open nodes keep their histogram for
//! subtraction. When too many do, those with the lowest gain lose it: they are the least likely to be
//! split.

use crate::backend::{Capacity, NodeId, Slot};

#[derive(Default)]
pub(super) struct HistogramPool {
    /// A stack, so that the same few slots are reused and stay in cache.
    free: Vec<Slot>,
    /// The number of slots that have ever been allocated.
    slot_count: usize,
    /// Indexed by node.
    kept: Vec<Option<KeptHistogram>>,
    /// The nodes that keep a histogram, and some that no longer do.
    keeping_nodes: Vec<NodeId>,
    max_kept: usize,
}

#[derive(Clone, Copy)]
struct KeptHistogram {
    slot: Slot,
    /// The gain of the split that its node is waiting to make.
    gain: f64,
}

impl HistogramPool {
    pub(super) fn new(capacity: Capacity) -> Self {
        Self { max_kept: capacity.kept, ..Self::default() }
    }

    pub(super) fn allocate(&mut self) -> Slot {
        self.free.pop().unwrap_or_else(|| {
            self.slot_count += 1;
            Slot(self.slot_count - 1)
        })
    }

    pub(super) fn release(&mut self, slot: Slot) {
        self.free.push(slot);
    }

    pub(super) fn keep(&mut self, node: NodeId, slot: Slot, gain: f64) {
        self.kept.resize(self.kept.len().max(node.0 + 1), None);
        self.kept[node.0] = Some(KeptHistogram { slot, gain });
        self.keeping_nodes.push(node);
    }

    /// The slot of a node's histogram, if it is still kept. The caller must reuse or release it.
    pub(super) fn take_kept(&mut self, node: NodeId) -> Option<Slot> {
        self.kept.get_mut(node.0)?.take().map(|histogram| histogram.slot)
    }

    /// Releases the kept histograms beyond the back end's capacity.
    pub(super) fn evict_surplus(&mut self) {
        let Self { free, kept, keeping_nodes, max_kept, .. } = self;
        keeping_nodes.retain(|node| kept[node.0].is_some());
        if keeping_nodes.len() > *max_kept {
            let gain = |node: &NodeId| kept[node.0].map_or(0.0, |histogram| histogram.gain);
            keeping_nodes.select_nth_unstable_by(*max_kept, |a, b| gain(b).total_cmp(&gain(a)));
            let evicted = keeping_nodes.drain(*max_kept..).filter_map(|node| kept[node.0].take());
            free.extend(evicted.map(|histogram| histogram.slot));
        }
    }
}
