//! Which of a back end's histogram slots are in use, and which nodes keep theirs.

use crate::backend::{Capacity, NodeId, Slot};

pub(super) struct Slots {
    /// The last one freed is used first, so that few are ever touched.
    free: Vec<Slot>,
    ever_used: usize,
    /// By node: its slot, and the gain of the split that it waits to make.
    kept: Vec<Option<(Slot, f64)>>,
    max_kept: usize,
    /// The nodes that keep a slot, among others that did.
    keepers: Vec<NodeId>,
}

impl Slots {
    pub(super) fn new(capacity: Capacity) -> Self {
        let (kept, keepers) = (Vec::new(), Vec::new());
        Self { free: Vec::new(), ever_used: 0, kept, max_kept: capacity.kept, keepers }
    }

    pub(super) fn take(&mut self) -> Slot {
        self.free.pop().unwrap_or_else(|| {
            self.ever_used += 1;
            Slot(self.ever_used - 1)
        })
    }

    pub(super) fn release(&mut self, slot: Slot) {
        self.free.push(slot);
    }

    pub(super) fn keep(&mut self, node: NodeId, slot: Slot, gain: f64) {
        self.kept.resize(self.kept.len().max(node.0 + 1), None);
        self.kept[node.0] = Some((slot, gain));
        self.keepers.push(node);
    }

    pub(super) fn take_kept(&mut self, node: NodeId) -> Option<Slot> {
        self.kept.get_mut(node.0)?.take().map(|(slot, _)| slot)
    }

    /// Frees what is kept beyond the capacity, from the nodes that are least likely to be split.
    pub(super) fn make_room(&mut self) {
        let kept = &mut self.kept;
        self.keepers.retain(|node| kept[node.0].is_some());
        if self.keepers.len() > self.max_kept {
            let gain = |node: &NodeId| kept[node.0].map_or(0.0, |(_, gain)| gain);
            self.keepers.select_nth_unstable_by(self.max_kept, |a, b| gain(b).total_cmp(&gain(a)));
            let dropped = self.keepers.drain(self.max_kept..).filter_map(|it| kept[it.0].take());
            self.free.extend(dropped.map(|(slot, _)| slot));
        }
    }
}
