//! The distinct values of a column in a sample, and how often each occurs.

use boskage_math::{from_order_key, to_order_key};
use serde::{Deserialize, Serialize};

use crate::sort::prefix_sums::counts_to_offsets;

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
}

impl ValueCounts {
    pub(super) fn merge<'a>(shards: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let mut values: Vec<_> = shards.clone().flat_map(|shard| &shard.values).copied().collect();
        values.sort_by(|a, b| a.value.total_cmp(&b.value));
        Self {
            values: merge_equal_values(values.into_iter()),
            missing: shards.map(|shard| shard.missing).sum(),
        }
    }

    /// `count` as a fraction of the whole sample.
    fn fraction(&self, count: u64) -> f64 {
        count as f64 / (total_count(&self.values) + self.missing).max(1) as f64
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
        self.fraction(total_count(&self.values) - max_count)
    }

    /// Whether no split is possible. One value and some missing values are enough for a split.
    pub(super) fn is_constant(&self) -> bool {
        self.values.len() + usize::from(self.missing > 0) < 2
    }
}

/// Builds [`ValueCounts`] from a column's non-zero values. The zeros are never visited, which is what
/// makes sparse columns cheap.
#[derive(Clone, Default)]
pub(super) struct ValueCounter {
    /// The values, as integers that sort in the same order.
    keys: Vec<u64>,
    /// The weight of each key, or empty if all weights are 1.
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
            self.keys.push(to_order_key(value));
            self.weights.extend(weight);
        }
    }

    /// The part of the sample's `total_weight` that was not added belongs to the value 0.
    pub(super) fn finish(self, total_weight: u64) -> ValueCounts {
        let Self { mut keys, weights, first, missing } = self;
        let entry =
            |key, weight: u32| ValueCount { value: from_order_key(key), count: weight.into() };
        let mut values = if weights.is_empty() {
            sort_keys(&mut keys);
            merge_equal_values(keys.into_iter().map(|key| entry(key, 1)))
        } else {
            let mut weighted: Vec<(u64, u32)> = keys.into_iter().zip(weights).collect();
            weighted.sort_unstable_by_key(|&(key, _)| key);
            merge_equal_values(weighted.into_iter().map(|(key, weight)| entry(key, weight)))
        };
        let zeros = total_weight - missing - first.count - total_count(&values);
        for extra in [first, ValueCount { value: 0.0, count: zeros }] {
            if extra.count > 0 {
                values.insert(values.partition_point(|entry| entry.value < extra.value), extra);
            }
        }
        ValueCounts { values, missing }
    }
}

/// Values that came from `f32`s differ only in their upper 35 bits. Three passes of a radix sort over
/// those bits take a third of the time of a comparison sort, which handles all other values.
fn sort_keys(keys: &mut Vec<u64>) {
    const DIGIT_BITS: u32 = 12;
    const SHIFTS: [u32; 3] = [28, 40, 52];
    let has_no_low_bits = |&key: &u64| from_order_key(key).to_bits().trailing_zeros() >= SHIFTS[0];
    if keys.len() < 1 << DIGIT_BITS || !keys.iter().all(has_no_low_bits) {
        return keys.sort_unstable();
    }
    let digit = |key: u64, pass: usize| (key >> SHIFTS[pass]) as usize % (1 << DIGIT_BITS);
    let mut histograms = [[0u32; 1 << DIGIT_BITS]; SHIFTS.len()];
    for &key in &*keys {
        for (pass, histogram) in histograms.iter_mut().enumerate() {
            histogram[digit(key, pass)] += 1;
        }
    }
    let mut sorted = vec![0; keys.len()];
    for (pass, cursors) in histograms.iter_mut().enumerate() {
        counts_to_offsets(cursors);
        for &key in &*keys {
            sorted[cursors[digit(key, pass)] as usize] = key;
            cursors[digit(key, pass)] += 1;
        }
        std::mem::swap(keys, &mut sorted);
    }
}

/// Replaces each run of equal values by one entry with the sum of their counts.
fn merge_equal_values(sorted: impl ExactSizeIterator<Item = ValueCount>) -> Vec<ValueCount> {
    // `ValueCounter::finish` inserts up to two more entries.
    let mut distinct: Vec<ValueCount> = Vec::with_capacity(sorted.len() + 2);
    for entry in sorted {
        match distinct.last_mut() {
            Some(last) if last.value == entry.value => last.count += entry.count,
            _ => distinct.push(entry),
        }
    }
    distinct
}

#[cfg(test)]
mod tests {
    use boskage_math::RandomKey;

    use super::*;

    #[test]
    fn the_radix_sort_equals_a_comparison_sort() {
        let random = RandomKey::new(2);
        let mut keys: Vec<u64> = (0..20_000)
            .map(|n| f32::from_bits(random.draw(n % 15_000) as u32))
            .filter(|value| !value.is_nan())
            .map(|value| to_order_key(value.into()))
            .collect();
        let mut expected = keys.clone();
        expected.sort_by(|&a, &b| from_order_key(a).total_cmp(&from_order_key(b)));
        sort_keys(&mut keys);
        assert_eq!(keys, expected);
    }
}
