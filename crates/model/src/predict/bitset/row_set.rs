//! A block of rows: bitsets of them, and their values of one feature.

use boskage_data::Float;
use boskage_math::U32Lanes;
use bytemuck::{Pod, Zeroable};

/// A [`RowSet`] of this size fills one cache line, or one AVX-512 register.
pub(crate) const BLOCK_ROWS: usize = 512;
const WORDS: usize = BLOCK_ROWS / u32::BITS as usize;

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

/// One feature's value for each row of a block.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
pub(super) struct BlockValues<F>(pub [F; BLOCK_ROWS]);

// SAFETY: the array's size is a multiple of the alignment, so there is no padding.
unsafe impl<F: Pod> Pod for BlockValues<F> {}

/// A type in which values are compared.
pub(super) trait Comparable: Float + Pod {
    fn set_bits_above<W: U32Lanes>(words: W, bits: u32, values: &[Self; WORDS], limit: Self) -> W;

    fn as_f32(_: &BlockValues<Self>) -> Option<&BlockValues<f32>> {
        None
    }
}

impl Comparable for f32 {
    #[inline(always)]
    fn set_bits_above<W: U32Lanes>(words: W, bits: u32, values: &[f32; WORDS], limit: f32) -> W {
        words.set_bits_above_f32(bits, values, [limit; WORDS])
    }

    #[inline(always)]
    fn as_f32(values: &BlockValues<f32>) -> Option<&BlockValues<f32>> {
        Some(values)
    }
}

impl Comparable for f64 {
    #[inline(always)]
    fn set_bits_above<W: U32Lanes>(words: W, bits: u32, values: &[f64; WORDS], limit: f64) -> W {
        words.set_bits_above_f64(bits, values, limit)
    }
}

impl<F: Comparable> BlockValues<F> {
    /// For each of the `limits`, the rows that are above it or missing.
    #[inline(always)]
    pub(super) fn above_or_missing<W: U32Lanes, const N: usize>(&self, limits: [f64; N]) -> [W; N] {
        let (mut sets, limits) = ([RowSet::NONE.load::<W>(); N], limits.map(F::at_most));
        for (bit, values) in self.0.as_chunks().0.iter().enumerate() {
            for (set, &limit) in sets.iter_mut().zip(&limits) {
                *set = F::set_bits_above(*set, 1 << bit, values, limit);
            }
        }
        sets
    }
}
