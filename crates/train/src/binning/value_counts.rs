//! The distinct values of a column in a sample, and how often each occurs.

use std::cell::Cell;

use boskage_math::SCATTER_WIDTH;
use serde::{Deserialize, Serialize};

use super::radix_sort;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct ValueCount {
    pub value: f64,
    /// The sum of the integer weights of the rows with this value.
    pub count: u64,
}

pub(super) fn total_count(values: &[ValueCount]) -> u64 {
    values.iter().map(|entry| entry.count).sum()
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ValueCounts {
    /// The distinct values, in increasing order.
    pub values: Vec<ValueCount>,
    pub missing: u64,
    /// The sum of all the counts, with `missing`.
    total: u64,
}

impl ValueCounts {
    pub(super) fn merge<'a>(shards: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let mut values: Vec<_> = shards.clone().flat_map(|shard| &shard.values).copied().collect();
        values.sort_by(|a, b| a.value.total_cmp(&b.value));
        Self {
            values: merge_equal_values(values.into_iter()),
            missing: shards.clone().map(|shard| shard.missing).sum(),
            total: shards.map(|shard| shard.total).sum(),
        }
    }

    /// `count` as a fraction of the whole sample.
    fn fraction(&self, count: u64) -> f64 {
        count as f64 / self.total.max(1) as f64
    }

    /// The fraction of the rows that are not zero.
    pub(super) fn density(&self) -> f64 {
        let zero = self.values.binary_search_by(|entry| entry.value.total_cmp(&0.0));
        1.0 - self.fraction(zero.map_or(0, |index| self.values[index].count))
    }

    /// The fraction of the rows that are neither missing nor equal to the most frequent value. Only
    /// those help to place bin edges.
    pub(super) fn varied_fraction(&self) -> f64 {
        let max_count = self.values.iter().map(|entry| entry.count).max().unwrap_or(0);
        self.fraction(self.total - self.missing - max_count)
    }

    /// Whether no split is possible. One value and some missing values are enough for a split.
    pub(super) fn is_constant(&self) -> bool {
        self.values.len() + usize::from(self.missing > 0) < 2
    }
}

/// Builds [`ValueCounts`] from a column's non-zero values. The zeros need not be visited, which is what
/// makes sparse columns cheap.
#[derive(Clone, Default)]
pub(super) struct ValueCounter {
    values: Vec<f64>,
    /// The weight of each value, or empty if all weights are 1.
    weights: Vec<u32>,
    /// The first value to arrive is counted here instead, so that a constant column takes no memory.
    first: ValueCount,
    missing: u64,
}

impl ValueCounter {
    /// `weight` must be `None`, which stands for 1, either in every call or in none.
    #[inline]
    pub(super) fn add(&mut self, value: f64, weight: Option<u32>) {
        let count = u64::from(weight.unwrap_or(1));
        if value.is_nan() {
            self.missing += count;
        } else if value == self.first.value || self.first.count == 0 {
            self.first = ValueCount { value, count: self.first.count + count };
        } else {
            self.values.push(value);
            self.weights.extend(weight);
        }
    }

    /// Adds those of the `values` that are not zero, and overwrites them all.
    pub(super) fn add_all(&mut self, values: &mut [f64], weights: Option<&[u32]>) {
        if weights.is_some() || self.first.count == 0 {
            for (index, &value) in values.iter().enumerate().filter(|&(_, &value)| value != 0.0) {
                self.add(value, weights.map(|weights| weights[index]));
            }
            return;
        }
        let first = self.first.value;
        let count = |is_counted: fn(f64, f64) -> bool| {
            values.iter().filter(|&&value| is_counted(value, first)).count()
        };
        let missing = count(|value, _| value.is_nan());
        let firsts = count(|value, first| value == first);
        let kept = values.len() - missing - firsts - count(|value, _| value == 0.0);
        if 0 < kept && kept < values.len() {
            // Which values are kept is unpredictable, so nothing branches on it.
            let (cells, mut end) = (Cell::from_mut(&mut *values).as_slice_of_cells(), 0);
            for group in cells.chunks(SCATTER_WIDTH) {
                let group: [f64; SCATTER_WIDTH] =
                    std::array::from_fn(|index| group.get(index).map_or(0.0, Cell::get));
                for value in group {
                    cells[end].set(value);
                    end += usize::from((value.abs() > 0.0) & (value != first));
                }
            }
        }
        self.missing += missing as u64;
        self.first.count += firsts as u64;
        self.values.extend_from_slice(&values[..kept]);
    }

    /// The part of the sample's `total` weight that was not added belongs to the value 0.
    pub(super) fn finish(self, total: u64) -> ValueCounts {
        let Self { mut values, weights, first, missing } = self;
        let once = |value| ValueCount { value, count: 1 };
        let mut listed_weight = values.len() as u64;
        let mut values = if !weights.is_empty() {
            listed_weight = weights.iter().copied().map(u64::from).sum();
            let weighted = |(value, weight): (f64, u32)| ValueCount { value, count: weight.into() };
            let mut entries = Vec::from_iter(values.into_iter().zip(weights).map(weighted));
            radix_sort::sort_by_value(&mut entries, |entry| entry.value);
            merge_equal_values(entries.into_iter())
        } else if let Some(sorted) = radix_sort::sorted_if_f32(&values) {
            drop(values);
            merge_equal_values(sorted.map(once))
        } else {
            radix_sort::sort_by_value(&mut values, |value| value);
            merge_equal_values(values.into_iter().map(once))
        };
        let zeros = total - missing - first.count - listed_weight;
        for extra in [first, ValueCount { value: 0.0, count: zeros }] {
            if extra.count > 0 {
                values.insert(values.partition_point(|entry| entry.value < extra.value), extra);
            }
        }
        ValueCounts { values, missing, total }
    }
}

/// Replaces each run of equal values by one entry with the sum of their counts.
fn merge_equal_values(mut sorted: impl ExactSizeIterator<Item = ValueCount>) -> Vec<ValueCount> {
    // `ValueCounter::finish` inserts up to two more entries.
    let mut distinct = Vec::with_capacity(sorted.len() + 2);
    let Some(mut run) = sorted.next() else { return distinct };
    // Unlike `push`, this has no call in the loop, around which the values would have to be saved.
    let (places, mut count) = (distinct.spare_capacity_mut(), 0);
    for entry in sorted {
        if entry.value == run.value {
            run.count += entry.count;
        } else {
            places[count].write(std::mem::replace(&mut run, entry));
            count += 1;
        }
    }
    // SAFETY: the loop has written the first `count` places.
    unsafe { distinct.set_len(count) };
    distinct.push(run);
    distinct
}

#[cfg(test)]
mod tests {
    use boskage_math::RandomKey;

    use super::*;

    #[test]
    fn adding_blocks_of_values_equals_adding_them_one_by_one() {
        for seed in 0..200 {
            let key = RandomKey::new(seed);
            let choices = [0.0, 2.5, -0.0, f64::NAN, -1.0, 0.1, 7.0];
            let choices = &choices[seed as usize % 3..][..1 + seed as usize % 5];
            let value = |index| choices[key.draw(index) as usize % choices.len()];
            let mut values = Vec::from_iter((0..100).map(value));

            let (mut one_by_one, mut in_blocks) = <(ValueCounter, ValueCounter)>::default();
            values.iter().filter(|&&value| value != 0.0).for_each(|&v| one_by_one.add(v, None));
            values.chunks_mut(7).for_each(|block| in_blocks.add_all(block, None));
            let [expected, found] =
                [one_by_one, in_blocks].map(|counter| format!("{:?}", counter.finish(100)));
            assert_eq!(found, expected);
        }
    }
}
