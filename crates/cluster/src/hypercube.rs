//! Which workers exchange messages.
//!
//! With `2^d <= size < 2^(d + 1)`, the first `2^d` workers are the corners of a hypercube: two of
//! them are neighbours if their ranks differ in one bit. Each remaining worker is an *extra*. It
//! talks only to its *proxy*, the corner `rank - 2^d`, which takes part on its behalf.

/// One worker's place in the hypercube.
#[derive(Clone, Copy)]
pub(crate) struct Hypercube {
    pub rank: usize,
    pub size: usize,
}

impl Hypercube {
    /// The number of corners: the largest power of two that is at most `size`.
    pub(crate) fn corners(self) -> usize {
        1 << self.size.ilog2()
    }

    /// The corner that acts for this worker, if this worker is an extra.
    pub(crate) fn proxy(self) -> Option<usize> {
        self.rank.checked_sub(self.corners())
    }

    /// The extra that this worker acts for, if any.
    pub(crate) fn extra(self) -> Option<usize> {
        Some(self.rank + self.corners()).filter(|&extra| extra < self.size)
    }

    /// A corner's partner at each step: the rank that differs in bit 0, then in bit 1, and so on.
    /// An extra has none.
    pub(crate) fn partners(self) -> impl Iterator<Item = usize> {
        let steps = if self.proxy().is_some() { 0 } else { self.size.ilog2() };
        (0..steps).map(move |bit| self.rank ^ (1 << bit))
    }

    /// Every worker that this one needs a connection to.
    pub(crate) fn neighbours(self) -> impl Iterator<Item = usize> {
        self.partners().chain(self.proxy()).chain(self.extra())
    }
}
