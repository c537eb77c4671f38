//! Finds the [ranks](RankSlot) of a block's values, and from those the rows above each threshold.
//!
//! The thresholds are cut into groups of 16. Vectors of rows are compared with each group's last
//! threshold, which gives each row's group. Each row is then compared with all of its group at once.

use boskage_data::Float;
use boskage_math::U32Lanes;

use super::row_set::{BLOCK_ROWS, BlockValues, Comparable, Group, RowBytes, RowSet};
use crate::RankSlot;

const GROUP: usize = 16;
/// This many vectors of values, and their group numbers, stay in registers.
const VECTORS_PER_PASS: usize = 2;

/// The same thresholds for either type of value. The last group always ends with infinity.
pub(super) struct RankSearch {
    f32_groups: Vec<Group<f32>>,
    f64_groups: Vec<Group<f64>>,
}

impl RankSearch {
    pub(super) fn new(slot: &RankSlot) -> Self {
        Self { f32_groups: groups(&slot.thresholds), f64_groups: groups(&slot.thresholds) }
    }

    #[inline(always)]
    pub(super) fn rank<W: U32Lanes, F: Comparable>(
        &self,
        values: &BlockValues<F>,
        out: &mut RowBytes,
    ) {
        let groups = F::groups(&self.f32_groups, &self.f64_groups);
        let (_, bounded_groups) = groups.split_last().expect("there is always a last group");
        // At first, each row has the number of its group.
        let mut ranks = [0; BLOCK_ROWS];
        let passes = values.0.as_chunks::<16>().0.as_chunks::<VECTORS_PER_PASS>().0;
        for (numbers, vectors) in ranks.chunks_exact_mut(16 * VECTORS_PER_PASS).zip(passes) {
            let mut counts = [W::new([0; 16]); VECTORS_PER_PASS];
            for group in bounded_groups {
                for (count, values) in counts.iter_mut().zip(vectors) {
                    *count = F::add_where_above(*count, 1, values, group.0[GROUP - 1]);
                }
            }
            for (numbers, count) in numbers.as_chunks_mut().0.iter_mut().zip(counts) {
                *numbers = count.to_array();
            }
        }
        for (ranks, values) in ranks.as_chunks_mut::<8>().0.iter_mut().zip(values.0.as_chunks().0) {
            // SAFETY: a count is at most the number of groups before the last.
            let own_groups =
                ranks.map(|number| unsafe { &groups.get_unchecked(number as usize).0 });
            for (rank, count) in ranks.iter_mut().zip(F::count_below::<W>(own_groups, values)) {
                *rank = *rank * GROUP as u32 + count;
            }
        }
        for (rank, &value) in ranks.iter_mut().zip(&values.0) {
            *rank |= if value.into().is_nan() { RankSlot::MISSING.into() } else { 0 };
        }
        out.store_narrowed(&ranks);
    }
}

fn groups<F: Float>(thresholds: &[f64]) -> Vec<Group<F>> {
    let mut groups = vec![Group([F::from_f64(f64::INFINITY); GROUP]); thresholds.len() / GROUP + 1];
    for (index, &threshold) in thresholds.iter().enumerate() {
        groups[index / GROUP].0[index % GROUP] = F::at_most(threshold);
    }
    groups
}

/// The ranks of a block, as two hexadecimal digits. Entry `d` of each list has the rows whose digit is
/// at least `d`.
pub(super) struct RankDigits {
    low: [RowSet; 17],
    high: [RowSet; 17],
}

impl RankDigits {
    pub(super) const EMPTY: Self = Self { low: [RowSet::NONE; 17], high: [RowSet::NONE; 17] };

    /// It is filled in place, since a copy would take as long.
    #[inline(always)]
    pub(super) fn fill<W: U32Lanes>(&mut self, ranks: &RowBytes) {
        let bits = ranks.load_bits::<W>();
        fill_at_least(&mut self.low, &bits[..4]);
        fill_at_least(&mut self.high, &bits[4..]);
    }

    #[inline(always)]
    pub(super) fn missing<W: U32Lanes>(&self) -> W {
        self.above(RankSlot::MISSING - 1)
    }

    /// The rows whose rank is above `index`.
    #[inline(always)]
    pub(super) fn above<W: U32Lanes>(&self, index: u8) -> W {
        let (high, low) = (usize::from(index / 16), usize::from(index % 16));
        self.high[high + 1].load::<W>() | (self.high[high].load::<W>() & self.low[low + 1].load())
    }
}

/// From the four `bits` of each row's digit, least significant first.
#[inline(always)]
fn fill_at_least<W: U32Lanes>(at_least: &mut [RowSet; 17], bits: &[W]) {
    at_least[0] = RowSet::ALL;
    for (position, &bit) in bits.iter().enumerate() {
        for lower in 0..1 << position {
            let by_lower_bits = at_least[lower].load::<W>();
            at_least[lower].store(bit | by_lower_bits);
            at_least[(1 << position) + lower].store(bit & by_lower_bits);
        }
    }
}
