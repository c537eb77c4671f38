//! Compares `f32`s with many thresholds at about an eighth of the cost.
//!
//! The thresholds are cut into eight groups, and each row finds the one that it lies in. One
//! comparison, with a limit that each row looks up, then serves a threshold of every group.

use std::array::from_fn;

use boskage_data::Float;
use boskage_math::U32Lanes;

use super::row_set::{ROWS, RowSet, Values};

const GROUPS: usize = 8;
/// Comparisons that share their loads.
const TOGETHER: usize = 4;

pub(super) struct Groups {
    /// For each `i`, the `i`-th threshold of each group. The last ones are padded with infinity.
    limits: Vec<[f32; GROUPS]>,
}

impl Groups {
    /// The `thresholds` are in rising order.
    pub(super) fn new(thresholds: impl ExactSizeIterator<Item = f64>) -> Self {
        let size = thresholds.len().div_ceil(GROUPS);
        let mut limits = vec![[f32::INFINITY; GROUPS]; size];
        for (at, threshold) in thresholds.enumerate() {
            limits[at % size][at / size] = f32::at_most(threshold);
        }
        Self { limits }
    }

    /// Calls `found(t, rows)` with the rows that are above threshold `t` or missing, for every
    /// threshold and for the padding.
    #[inline(always)]
    pub(super) fn compare<W: U32Lanes>(
        &self,
        values: &Values<f32>,
        mut found: impl FnMut(usize, W),
    ) {
        let Some(lasts) = self.limits.last() else { return };
        let (vectors, none) = (values.0.as_chunks().0, RowSet::NONE.load::<W>());
        let mut groups = [none; ROWS / 16];
        for half in [4, 2, 1] {
            let limits = from_fn(|group| lasts[(group + half - 1) % GROUPS]);
            for (group, values) in groups.iter_mut().zip(vectors) {
                *group = group.set_bits_above_f32(half as u32, values, group.look_up(&limits));
            }
        }
        let beyond: [W; GROUPS] = values.beyond(lasts.map(f64::from));
        for (first, limits) in (0..).step_by(TOGETHER).zip(self.limits.chunks(TOGETHER)) {
            let tables: [_; TOGETHER] = from_fn(|at| limits[at.min(limits.len() - 1)]);
            let mut within = [none; TOGETHER];
            for (bit, (group, values)) in groups.iter().zip(vectors).enumerate() {
                for (within, table) in within.iter_mut().zip(&tables) {
                    *within = within.set_bits_above_f32(1 << bit, values, group.look_up(table));
                }
            }
            for (index, &within) in (first..).zip(&within[..limits.len()]) {
                let mut reached = RowSet::ALL.load::<W>();
                for (group, &beyond) in beyond.iter().enumerate() {
                    found(group * self.limits.len() + index, beyond | reached & within);
                    reached = beyond;
                }
            }
        }
    }
}
