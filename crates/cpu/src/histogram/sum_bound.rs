//! Decides whether a histogram's cells can stay [packed](crate::packed) without overflow.

use std::ops::Add;

use super::batch::BATCH_ROWS;
use crate::bin_matrix::LANES;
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
        // summed in 32-bit lanes. The lanes take hessians and gradients in turn.
        const DROPPED_BITS: u32 = BATCH_ROWS.ilog2();
        let mut sums = [0u32; 2 * LANES];
        let (vectors, rest) = bytemuck::cast_slice::<i64, i32>(packed).as_chunks::<{ 2 * LANES }>();
        let mut add = |halves: &[i32]| {
            for (sum, half) in sums.iter_mut().zip(halves) {
                *sum += (half.unsigned_abs() >> DROPPED_BITS) + 1;
            }
        };
        vectors.iter().for_each(|vector| add(vector));
        add(rest);
        let total = unpack(bytemuck::cast::<_, [i64; LANES]>(sums).iter().sum());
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
