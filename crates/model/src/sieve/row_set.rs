//! Sets of the rows of a block, with one bit for each.

use boskage_data::Float;
use boskage_math::Words;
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
    pub(super) fn load<W: Words>(&self) -> W {
        W::new(self.0)
    }

    #[inline(always)]
    pub(super) fn store<W: Words>(&mut self, words: W) {
        self.0 = words.to_array();
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, row: usize) {
        self.0[row % WORDS] |= 1 << (row / WORDS);
    }
}

/// A value for each row.
#[derive(Clone)]
#[repr(C, align(64))]
pub(super) struct Values<F>(pub [F; ROWS]);

/// A type in which values are compared.
pub(super) trait Compared: Float {
    fn mark<W: Words>(words: W, bits: u32, values: &[Self; WORDS], limit: Self) -> W;
}

impl Compared for f32 {
    #[inline(always)]
    fn mark<W: Words>(words: W, bits: u32, values: &[f32; WORDS], limit: f32) -> W {
        words.mark_singles(bits, values, limit)
    }
}

impl Compared for f64 {
    #[inline(always)]
    fn mark<W: Words>(words: W, bits: u32, values: &[f64; WORDS], limit: f64) -> W {
        words.mark_doubles(bits, values, limit)
    }
}

impl<F: Compared> Values<F> {
    /// For each of the `limits`, the rows that are above it or missing.
    #[inline(always)]
    pub(super) fn beyond<W: Words, const N: usize>(&self, limits: [f64; N]) -> [W; N] {
        let (mut sets, limits) = ([RowSet::NONE.load::<W>(); N], limits.map(F::at_most));
        for (bit, values) in self.0.as_chunks().0.iter().enumerate() {
            for (set, &limit) in sets.iter_mut().zip(&limits) {
                *set = F::mark(*set, 1 << bit, values, limit);
            }
        }
        sets
    }
}

/// A byte for each row. Row `r` has byte `r / 128` of word `r % 128`.
pub(super) struct RowBytes([RowSet; 8]);

impl RowBytes {
    const QUARTER: usize = ROWS / 4;

    /// From the rows that have each bit set. That is a transposition of every 8 by 8 square of bits.
    #[inline(always)]
    pub(super) fn from_bits(mut sets: [RowSet; 8]) -> Self {
        for (distance, mask) in [(4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)] {
            for pair in 0..4 {
                let low = pair + (pair & !(distance - 1));
                let (mut a, mut b) = (sets[low], sets[low + distance]);
                for (a, b) in a.0.iter_mut().zip(&mut b.0) {
                    let swapped = (*a >> distance ^ *b) & mask;
                    (*a, *b) = (*a ^ swapped << distance, *b ^ swapped);
                }
                (sets[low], sets[low + distance]) = (a, b);
            }
        }
        Self(sets)
    }

    /// Calls `visit` with each row's item and its byte.
    #[inline(always)]
    pub(super) fn zip<T>(&self, items: &mut [T; ROWS], mut visit: impl FnMut(&mut T, u8)) {
        let words: &[u32; Self::QUARTER] = bytemuck::cast_ref(&self.0);
        for (first, word) in words.iter().enumerate() {
            for (quarter, byte) in word.to_le_bytes().into_iter().enumerate() {
                visit(&mut items[first + quarter * Self::QUARTER], byte);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::array::from_fn;

    use super::*;

    #[test]
    fn bytes_survive_being_split_into_bits() {
        let bytes: [u8; ROWS] = from_fn(|row| (row * row / 7) as u8);
        let mut bits = [RowSet::NONE; 8];
        for (bit, set) in bits.iter_mut().enumerate() {
            (0..ROWS).filter(|&row| bytes[row] >> bit & 1 == 1).for_each(|row| set.insert(row));
        }
        let mut joined = [0; ROWS];
        RowBytes::from_bits(bits).zip(&mut joined, |item, byte| *item = byte);
        assert_eq!(joined, bytes);
    }
}
