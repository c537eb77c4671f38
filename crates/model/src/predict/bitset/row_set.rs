//! A block of rows: bitsets of them, a byte for each, and their values of one feature.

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

/// One byte for each row, in the order that transposing eight [`RowSet`]s gives.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct RowBytes(pub [u8; BLOCK_ROWS]);

impl Default for RowBytes {
    fn default() -> Self {
        Self::zeroed()
    }
}

impl RowBytes {
    /// Each word has a byte from each quarter of the rows.
    const QUARTER: usize = BLOCK_ROWS / 4;

    #[inline(always)]
    pub(super) fn position_of(row: usize) -> usize {
        4 * (row % Self::QUARTER) + Self::byte_order(row / Self::QUARTER)
    }

    /// The row of one of the four bytes of a word.
    #[inline(always)]
    pub(super) fn row_at(word: usize, byte: usize) -> usize {
        word + Self::byte_order(byte) * Self::QUARTER
    }

    /// Converts between a byte's significance and its place in memory.
    #[inline(always)]
    fn byte_order(byte: usize) -> usize {
        if cfg!(target_endian = "little") { byte } else { 3 - byte }
    }

    /// Calls `visit(row, position)` for each row.
    #[inline(always)]
    pub(super) fn for_each_row(mut visit: impl FnMut(usize, usize)) {
        for word in 0..Self::QUARTER {
            for byte in 0..4 {
                visit(Self::row_at(word, byte), 4 * word + byte);
            }
        }
    }

    /// Fills it from the set of rows that have each bit, least significant first.
    #[inline(always)]
    pub(super) fn store_bits<W: U32Lanes>(&mut self, bits: &[RowSet; 8]) {
        let lines: &mut [RowSet; 8] = bytemuck::cast_mut(self);
        for (line, words) in lines.iter_mut().zip(transpose::<W>(bits)) {
            line.store(words);
        }
    }

    /// The inverse of [`store_bits`](Self::store_bits).
    #[inline(always)]
    pub(super) fn load_bits<W: U32Lanes>(&self) -> [W; 8] {
        transpose(bytemuck::cast_ref(self))
    }

    /// Fills it from a number below 256 for each row.
    #[inline(always)]
    pub(super) fn store_narrowed(&mut self, numbers: &[u32; BLOCK_ROWS]) {
        let words: &mut [u32; Self::QUARTER] = bytemuck::cast_mut(self);
        for (index, word) in words.iter_mut().enumerate() {
            let byte = |quarter: usize| numbers[index + quarter * Self::QUARTER] << (8 * quarter);
            *word = byte(0) | byte(1) | byte(2) | byte(3);
        }
    }
}

/// Transposes every 8 × 8 square of bits, by three rounds of delta swaps.
#[inline(always)]
fn transpose<W: U32Lanes>([a, b, c, d, e, f, g, h]: &[RowSet; 8]) -> [W; 8] {
    let [a, e] = swap_bits(a.load(), e.load(), 4);
    let [c, g] = swap_bits(c.load(), g.load(), 4);
    let [b, f] = swap_bits(b.load(), f.load(), 4);
    let [d, h] = swap_bits(d.load(), h.load(), 4);
    let ([a, c], [b, d]) = (swap_bits(a, c, 2), swap_bits(b, d, 2));
    let ([a, b], [c, d]) = (swap_bits(a, b, 1), swap_bits(c, d, 1));
    let ([e, g], [f, h]) = (swap_bits(e, g, 2), swap_bits(f, h, 2));
    let ([e, f], [g, h]) = (swap_bits(e, f, 1), swap_bits(g, h, 1));
    [a, b, c, d, e, f, g, h]
}

/// Swaps the odd groups of `width` bits in `low` with the even groups in `high`.
#[inline(always)]
fn swap_bits<W: U32Lanes>(low: W, high: W, width: u32) -> [W; 2] {
    let even_groups = W::new([u32::MAX / ((1 << width) + 1); WORDS]);
    let difference = (low.shift_right(width) ^ high) & even_groups;
    [low ^ difference.shift_left(width), high ^ difference]
}

/// One feature's value for each row of a block.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
pub(super) struct BlockValues<F>(pub [F; BLOCK_ROWS]);

// SAFETY: the array's size is a multiple of the alignment, so there is no padding.
unsafe impl<F: Pod> Pod for BlockValues<F> {}

/// Thresholds that a value is compared with at once.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Group<F>(pub [F; WORDS]);

/// A type in which values are compared.
pub(super) trait Comparable: Float + Pod {
    fn add_where_above<W: U32Lanes>(
        words: W,
        amount: u32,
        values: &[Self; WORDS],
        limit: Self,
    ) -> W;
    fn count_below<W: U32Lanes>(limits: [&[Self; WORDS]; 8], values: &[Self; 8]) -> [u32; 8];
    /// The one of two lists of thresholds that has this type.
    fn groups<'g>(of_f32: &'g [Group<f32>], of_f64: &'g [Group<f64>]) -> &'g [Group<Self>];
}

impl Comparable for f32 {
    #[inline(always)]
    fn add_where_above<W: U32Lanes>(words: W, amount: u32, values: &[f32; WORDS], limit: f32) -> W {
        words.add_where_above_f32(amount, values, limit)
    }

    #[inline(always)]
    fn count_below<W: U32Lanes>(limits: [&[f32; WORDS]; 8], values: &[f32; 8]) -> [u32; 8] {
        W::count_below_f32(limits, values)
    }

    #[inline(always)]
    fn groups<'g>(of_f32: &'g [Group<f32>], _: &'g [Group<f64>]) -> &'g [Group<f32>] {
        of_f32
    }
}

impl Comparable for f64 {
    #[inline(always)]
    fn add_where_above<W: U32Lanes>(words: W, amount: u32, values: &[f64; WORDS], limit: f64) -> W {
        words.add_where_above_f64(amount, values, limit)
    }

    #[inline(always)]
    fn count_below<W: U32Lanes>(limits: [&[f64; WORDS]; 8], values: &[f64; 8]) -> [u32; 8] {
        W::count_below_f64(limits, values)
    }

    #[inline(always)]
    fn groups<'g>(_: &'g [Group<f32>], of_f64: &'g [Group<f64>]) -> &'g [Group<f64>] {
        of_f64
    }
}

impl<F: Comparable> BlockValues<F> {
    #[inline(always)]
    pub(super) fn missing<W: U32Lanes>(&self) -> W {
        let (low, high) = self.0.split_at(BLOCK_ROWS / 2);
        // One instruction tests two vectors for NaN.
        let is_nan = |(&a, &b): (&F, &F)| u32::from(a.partial_cmp(&b).is_none()).wrapping_neg();
        if low.iter().zip(high).map(is_nan).fold(0, |any, nan| any | nan) == 0 {
            return RowSet::NONE.load();
        }
        // No number is above infinity.
        self.above_or_missing::<W, 1>([F::from_f64(f64::INFINITY)])[0]
    }

    /// For each of the `limits`, the rows that are above it or missing.
    #[inline(always)]
    pub(super) fn above_or_missing<W: U32Lanes, const N: usize>(&self, limits: [F; N]) -> [W; N] {
        let mut sets = [RowSet::NONE.load::<W>(); N];
        for (bit, values) in self.0.as_chunks().0.iter().enumerate() {
            for (set, &limit) in sets.iter_mut().zip(&limits) {
                // Each bit is added once, and so never carries.
                *set = F::add_where_above(*set, 1 << bit, values, limit);
            }
        }
        sets
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Words = <f64 as boskage_math::Lanes>::U32;

    #[test]
    fn bytes_survive_being_split_into_bits() {
        let byte_of = |row: usize| (row * row / 7) as u8;
        let mut bits = [RowSet::NONE; 8];
        for (bit, set) in bits.iter_mut().enumerate() {
            let has_bit = |&row: &usize| byte_of(row) >> bit & 1 == 1;
            (0..BLOCK_ROWS).filter(has_bit).for_each(|row| set.insert(row));
        }
        let (mut bytes, mut narrowed) = (RowBytes::default(), RowBytes::default());
        bytes.store_bits::<Words>(&bits);
        RowBytes::for_each_row(|row, position| {
            assert_eq!((bytes.0[position], position), (byte_of(row), RowBytes::position_of(row)));
        });
        narrowed.store_narrowed(&std::array::from_fn(|row| byte_of(row).into()));
        assert_eq!(narrowed.load_bits().map(Words::to_array), bits.map(|set| set.0));
    }
}
