//! Which of a back end's histogram slots are in use.

use crate::backend::{Capacity, Slot};

pub(super) struct Slots {
    /// The last one freed is used first, so that few are ever touched.
    free: Vec<Slot>,
    ever_used: usize,
    room_to_keep: usize,
}

impl Slots {
    pub(super) fn new(capacity: Capacity) -> Self {
        Self { free: Vec::new(), ever_used: 0, room_to_keep: capacity.kept }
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

    /// Whether one more histogram may outlast its batch. If so, it is counted.
    pub(super) fn start_keeping(&mut self) -> bool {
        self.room_to_keep.checked_sub(1).map(|room| self.room_to_keep = room).is_some()
    }

    pub(super) fn stop_keeping(&mut self, was_kept: bool) {
        self.room_to_keep += usize::from(was_kept);
    }
}
