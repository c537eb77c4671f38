//! Sets of the rows of a block, with one bit for each.

use boskage_data::Float;
use boskage_math::U32Lanes;
use bytemuck::{Pod, Zeroable};

/// The rows in a block.
pub(crate) const ROWS: usize = 512;
const WORDS: usize = ROWS / u32::BITS as usize;

/// Row `r` is bit `r / 16` of word `r % 16`, so one comparison of 16 rows sets a bit in each word.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct RowSet([u32; WORDS]);

impl RowSet {
    pub(super) const NONE: Self = Self([0; WORDS]);
    pub(super) const ALL: Self = Self([u32::MAX; WORDS]);

    #[inline(always)]
    pub(super) fn load<W: U32Lanes>(&self) -> W {
        W::new(self.0)
    }

    #[inline(always)]
    pub(super) fn store<W: U32Lanes>(&mut self, words: W) {
        self.0 = words.to_array();
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, row: usize) {
        self.0[row % WORDS] |= 1 << (row / WORDS);
    }
}

/// A value for each row.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Values<F>(pub [F; ROWS]);

// SAFETY: the array's size is a multiple of the alignment, so there is no padding.
unsafe impl<F: Pod> Pod for Values<F> {}

/// A type in which values are compared.
pub(super) trait Compared: Float + Pod {
    fn mark<W: U32Lanes>(words: W, bits: u32, values: &[Self; WORDS], limit: Self) -> W;

    fn as_singles(_: &Values<Self>) -> Option<&Values<f32>> {
        None
    }
}

impl Compared for f32 {
    #[inline(always)]
    fn mark<W: U32Lanes>(words: W, bits: u32, values: &[f32; WORDS], limit: f32) -> W {
        words.set_bits_above_f32(bits, values, [limit; WORDS])
    }

    #[inline(always)]
    fn as_singles(values: &Values<f32>) -> Option<&Values<f32>> {
        Some(values)
    }
}

impl Compared for f64 {
    #[inline(always)]
    fn mark<W: U32Lanes>(words: W, bits: u32, values: &[f64; WORDS], limit: f64) -> W {
        words.set_bits_above_f64(bits, values, limit)
    }
}

impl<F: Compared> Values<F> {
    /// For each of the `limits`, the rows that are above it or missing.
    #[inline(always)]
    pub(super) fn beyond<W: U32Lanes, const N: usize>(&self, limits: [f64; N]) -> [W; N] {
        let (mut sets, limits) = ([RowSet::NONE.load::<W>(); N], limits.map(F::at_most));
        for (bit, values) in self.0.as_chunks().0.iter().enumerate() {
            for (set, &limit) in sets.iter_mut().zip(&limits) {
                *set = F::mark(*set, 1 << bit, values, limit);
            }
        }
        sets
    }
}
