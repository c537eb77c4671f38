//! Decides whether a histogram's cells can stay [packed](crate::packed) without overflow.

use std::ops::Add;

use super::batch::BATCH_ROWS;
use crate::packed::unpack;

/// Upper bounds on `Σ |gradient|` and `Σ hessian` over some rows, and so on any sum of those rows.
#[derive(Clone, Copy, Default)]
pub(crate) struct SumBound {
    pub gradient: u64,
    pub hessian: u64,
}

impl SumBound {
    /// For rows whose values are not packed. It stays unknown under addition and subtraction.
    pub(super) const UNKNOWN: Self = Self { gradient: u64::MAX, hessian: u64::MAX };

    /// For at most [`BATCH_ROWS`] packed pairs.
    #[inline(always)]
    pub(crate) fn of_batch(packed: &[i64]) -> Self {
        // Each magnitude is rounded up to a multiple of 2^DROPPED_BITS, so that a whole batch can be
        // summed as packed pairs.
        const DROPPED_BITS: u32 = BATCH_ROWS.ilog2();
        const KEPT_BITS: u64 = (u32::MAX >> DROPPED_BITS) as u64 * 0x1_0000_0001;
        let rounded_down = |&pair: &i64| {
            // Flipping the bits of a negative gradient gives its magnitude, less 1.
            let magnitudes = pair ^ (pair >> 63) << 32;
            (magnitudes as u64 >> DROPPED_BITS) & KEPT_BITS
        };
        let sum: u64 = packed.iter().map(rounded_down).sum();
        let total = unpack((sum + packed.len() as u64 * 0x1_0000_0001) as i64);
        Self {
            gradient: u64::from(total.gradient as u32) << DROPPED_BITS,
            hessian: (total.hessian as u64) << DROPPED_BITS,
        }
    }

    pub(super) fn is_unknown(self) -> bool {
        self.gradient == Self::UNKNOWN.gradient
    }

    pub(super) fn fits_packed(self) -> bool {
        self.gradient.max(self.hessian) < 1 << 31
    }

    /// The bound once some of the rows are removed. It holds because each row adds a fixed amount.
    pub(super) fn without(self, part: Self) -> Self {
        if self.is_unknown() {
            return self;
        }
        Self { gradient: self.gradient - part.gradient, hessian: self.hessian - part.hessian }
    }
}

impl Add for SumBound {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            gradient: self.gradient.saturating_add(other.gradient),
            hessian: self.hessian.saturating_add(other.hessian),
        }
    }
}
