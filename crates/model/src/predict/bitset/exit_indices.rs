//! The index of each row's exit, transposed from one [`RowSet`] for each bit into bytes.

use super::row_set::{BLOCK_ROWS, RowSet};

const QUARTER: usize = BLOCK_ROWS / 4;

/// One byte for each row. Row `r` has byte `r / 128` of word `r % 128`.
type Bytes = [u32; QUARTER];

pub(super) struct ExitIndices {
    low: Bytes,
    /// `None` if every index is below 256.
    high: Option<Bytes>,
}

impl ExitIndices {
    /// From the `bits` of indices below `end`, least significant first.
    #[inline(always)]
    pub(super) fn new(bits: &[[RowSet; 8]; 2], end: usize) -> Self {
        let high = if end > 256 { Some(to_bytes(bits[1])) } else { None };
        Self { low: to_bytes(bits[0]), high }
    }

    /// Calls `visit` with each row's item, and the entry of `table` at that row's index.
    #[inline(always)]
    pub(super) fn look_up<T, E: Copy>(
        &self,
        table: &[E],
        items: &mut [T; BLOCK_ROWS],
        visit: impl Fn(&mut T, E),
    ) {
        // With at least 256 entries, a byte needs no bounds check.
        if let (None, Some(table)) = (&self.high, table.first_chunk::<256>()) {
            for (first, word) in self.low.iter().enumerate() {
                for (quarter, byte) in word.to_le_bytes().into_iter().enumerate() {
                    visit(&mut items[first + quarter * QUARTER], table[usize::from(byte)]);
                }
            }
            return;
        }
        let high = self.high.as_ref().unwrap_or(&[0; QUARTER]);
        for (first, (low, high)) in self.low.iter().zip(high).enumerate() {
            for (quarter, (low, high)) in
                low.to_le_bytes().into_iter().zip(high.to_le_bytes()).enumerate()
            {
                let index = usize::from(u16::from_le_bytes([low, high]));
                visit(&mut items[first + quarter * QUARTER], table[index]);
            }
        }
    }
}

/// Transposes every 8 × 8 square of bits, by three rounds of delta swaps.
#[inline(always)]
fn to_bytes(sets: [RowSet; 8]) -> Bytes {
    let mut sets: [[u32; 16]; 8] = bytemuck::cast(sets);
    for (distance, mask) in [(4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)] {
        for pair in 0..4 {
            let low = pair + (pair & !(distance - 1));
            let (mut a, mut b) = (sets[low], sets[low + distance]);
            for (a, b) in a.iter_mut().zip(&mut b) {
                let swapped = (*a >> distance ^ *b) & mask;
                (*a, *b) = (*a ^ swapped << distance, *b ^ swapped);
            }
            (sets[low], sets[low + distance]) = (a, b);
        }
    }
    bytemuck::cast(sets)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indices_survive_being_split_into_bits() {
        for end in [100, 256, 5000] {
            let indices: [usize; BLOCK_ROWS] = std::array::from_fn(|row| row * row / 7 % end);
            let (mut bits, mut joined) = ([[RowSet::NONE; 8]; 2], [0; BLOCK_ROWS]);
            for (bit, set) in bits.as_flattened_mut().iter_mut().enumerate() {
                (0..BLOCK_ROWS)
                    .filter(|&row| indices[row] >> bit & 1 == 1)
                    .for_each(|row| set.insert(row));
            }
            ExitIndices::new(&bits, end).look_up(
                &Vec::from_iter(0..end),
                &mut joined,
                |item, entry| *item = entry,
            );
            assert_eq!(joined, indices);
        }
    }
}
