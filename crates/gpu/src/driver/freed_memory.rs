//! Keeps some freed device memory for the next buffers of the same sizes.
//!
//! The driver takes longer to map and unmap memory than a small fit takes to use it, and such fits come
//! in long series of the same shape.

use std::collections::VecDeque;

/// The most that is kept, in all.
const MAX_BYTES: usize = 32 << 20;
const MAX_ALLOCATIONS: usize = 512;
/// The driver maps memory in pages of this size, which smaller allocations share.
const PAGE_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Allocation {
    pub address: u64,
    pub bytes: usize,
}

/// Allocations that no queued work uses, oldest first.
#[derive(Default)]
pub(super) struct FreedMemory {
    allocations: VecDeque<Allocation>,
    bytes: usize,
}

impl FreedMemory {
    /// The address of an allocation of exactly this size, so that checkers still see any overrun.
    pub(super) fn take(&mut self, bytes: usize) -> Option<u64> {
        let index = self.allocations.iter().rposition(|kept| kept.bytes == bytes)?;
        self.bytes -= bytes;
        self.allocations.remove(index).map(|kept| kept.address)
    }

    /// Returns the allocations that the caller must now free, which may include this one.
    pub(super) fn keep(&mut self, allocation: Allocation) -> Vec<Allocation> {
        if allocation.bytes > MAX_BYTES {
            return vec![allocation];
        }
        self.allocations.push_back(allocation);
        self.bytes += allocation.bytes;
        let oldest_surplus = || {
            let is_over = self.bytes > MAX_BYTES || self.allocations.len() > MAX_ALLOCATIONS;
            let oldest = is_over.then(|| self.allocations.pop_front())??;
            self.bytes -= oldest.bytes;
            Some(oldest)
        };
        std::iter::from_fn(oldest_surplus).collect()
    }

    /// Returns the allocations to free before making a new one of this size, so that what is kept
    /// hardly adds to the peak.
    pub(super) fn make_way_for(&mut self, bytes: usize) -> Vec<Allocation> {
        if bytes < PAGE_BYTES {
            return Vec::new();
        }
        let has_own_pages = |kept: &Allocation| kept.bytes >= PAGE_BYTES || bytes > MAX_BYTES;
        let (large, small): (Vec<_>, Vec<_>) = self.allocations.drain(..).partition(has_own_pages);
        self.bytes = small.iter().map(|kept| kept.bytes).sum();
        self.allocations = small.into();
        large
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_allocations_go_when_too_much_is_kept() {
        let [old, small, new] = [(1, MAX_BYTES / 2), (2, 100), (3, MAX_BYTES / 2)]
            .map(|(address, bytes)| Allocation { address, bytes });
        let mut freed = FreedMemory::default();
        assert_eq!([old, small, new].map(|next| freed.keep(next)), [vec![], vec![], vec![old]]);
        assert_eq!(freed.make_way_for(PAGE_BYTES), [new]);
        assert_eq!([99, 100, 100].map(|bytes| freed.take(bytes)), [None, Some(2), None]);
    }
}
