//! Compares `f32`s with many thresholds at about an eighth of the cost of doing it one by one.
//!
//! The thresholds are cut into eight consecutive groups, and a binary search finds each row's
//! group. Each row then looks up the `i`-th threshold of its own group, so one comparison serves
//! the `i`-th threshold of all eight. For the other seven, the row's group already decides.

use std::array::from_fn;

use boskage_data::Float;
use boskage_math::U32Lanes;

use super::row_set::{BLOCK_ROWS, BlockValues, RowSet};

const GROUPS: usize = 8;
/// This many comparisons share one load of the values.
const COMPARISONS_PER_PASS: usize = 4;

pub(super) struct ThresholdGroups {
    /// For each `i`, the `i`-th threshold of each group. The last ones are padded with infinity.
    limits: Vec<[f32; GROUPS]>,
}

impl ThresholdGroups {
    /// The `thresholds` must be in increasing order.
    pub(super) fn new(thresholds: impl ExactSizeIterator<Item = f64>) -> Self {
        let size = thresholds.len().div_ceil(GROUPS);
        let mut limits = vec![[f32::INFINITY; GROUPS]; size];
        for (index, threshold) in thresholds.enumerate() {
            limits[index % size][index / size] = f32::at_most(threshold);
        }
        Self { limits }
    }

    /// Calls `visit(t, rows)` with the rows that are above threshold `t` or missing, for every
    /// threshold and for the padding.
    #[inline(always)]
    pub(super) fn compare<W: U32Lanes>(
        &self,
        values: &BlockValues<f32>,
        mut visit: impl FnMut(usize, W),
    ) {
        let Some(group_maxima) = self.limits.last() else { return };
        let (vectors, none) = (values.0.as_chunks().0, RowSet::NONE.load::<W>());
        // A binary search for each row's group.
        let mut groups = [none; BLOCK_ROWS / 16];
        for half in [4, 2, 1] {
            let limits = from_fn(|group| group_maxima[(group + half - 1) % GROUPS]);
            for (group, values) in groups.iter_mut().zip(vectors) {
                *group = group.set_bits_above_f32(half as u32, values, group.look_up(&limits));
            }
        }
        let above_group: [W; GROUPS] = values.above_or_missing(group_maxima.map(f64::from));
        for (first, limits) in
            (0..).step_by(COMPARISONS_PER_PASS).zip(self.limits.chunks(COMPARISONS_PER_PASS))
        {
            let tables: [_; COMPARISONS_PER_PASS] =
                from_fn(|index| limits[index.min(limits.len() - 1)]);
            let mut above_own = [none; COMPARISONS_PER_PASS];
            for (bit, (group, values)) in groups.iter().zip(vectors).enumerate() {
                for (above_own, table) in above_own.iter_mut().zip(&tables) {
                    *above_own =
                        above_own.set_bits_above_f32(1 << bit, values, group.look_up(table));
                }
            }
            for (index, &above_own) in (first..).zip(&above_own[..limits.len()]) {
                let mut in_or_above = RowSet::ALL.load::<W>();
                for (group, &above_group) in above_group.iter().enumerate() {
                    visit(
                        group * self.limits.len() + index,
                        above_group | (in_or_above & above_own),
                    );
                    in_or_above = above_group;
                }
            }
        }
    }
}
