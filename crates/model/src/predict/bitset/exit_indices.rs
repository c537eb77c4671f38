//! The index of each row's exit from a tree, and the look-ups that it serves.

use super::row_set::{BLOCK_ROWS, RowBytes};

/// Trees with at most this many exits need only the low byte of each index.
pub(super) const BYTE_EXITS: usize = 256;

#[derive(Clone, Copy, Default)]
pub(super) struct ExitIndices {
    pub low: RowBytes,
    /// It is left as it was for a tree with at most [`BYTE_EXITS`].
    pub high: RowBytes,
}

impl ExitIndices {
    /// Calls `visit` with each row's item, and the entry of `table` at that row's index. The tree has
    /// this many `exits`.
    #[inline(always)]
    pub(super) fn look_up<T, E: Copy>(
        &self,
        exits: usize,
        table: &[E],
        items: &mut [T; BLOCK_ROWS],
        visit: impl Fn(&mut T, E),
    ) {
        let Self { low, high } = self;
        match table.first_chunk::<BYTE_EXITS>() {
            _ if exits > BYTE_EXITS => RowBytes::for_each_row(|row, position| {
                let index = u16::from_le_bytes([low.0[position], high.0[position]]);
                visit(&mut items[row], table[usize::from(index)]);
            }),
            // With that many entries, a byte needs no bounds check.
            Some(table) => RowBytes::for_each_row(|row, position| {
                visit(&mut items[row], table[usize::from(low.0[position])]);
            }),
            None => RowBytes::for_each_row(|row, position| {
                visit(&mut items[row], table[usize::from(low.0[position])]);
            }),
        }
    }

    /// Adds the `values` of several trees, each of at most [`BYTE_EXITS`], while a row's margin stays
    /// in a register. Not inlined: with vector instructions the compiler uses gathers, which are slower.
    #[inline(never)]
    pub(super) fn add_values<const TREES: usize>(
        indices: &[Self; TREES],
        values: [&[f64; BYTE_EXITS]; TREES],
        margins: &mut [f64; BLOCK_ROWS],
    ) {
        RowBytes::for_each_row(|row, position| {
            let mut margin = margins[row];
            for (indices, values) in indices.iter().zip(values) {
                margin += values[usize::from(indices.low.0[position])];
            }
            margins[row] = margin;
        });
    }
}
