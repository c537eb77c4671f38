//! How often each value of a column occurs in the sample.

use boskage_math::{from_order_key, to_order_key};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ValueCounts {
    /// Distinct values in rising order, each with its count.
    pub values: Vec<(f64, u64)>,
    pub missing: u64,
}

impl ValueCounts {
    pub(super) fn merge<'a>(shards: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let mut values: Vec<_> = shards.clone().flat_map(|shard| &shard.values).copied().collect();
        values.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self {
            values: combine(values.into_iter()),
            missing: shards.map(|shard| shard.missing).sum(),
        }
    }

    fn total(&self) -> u64 {
        self.missing + self.values.iter().map(|&(_, count)| count).sum::<u64>()
    }

    /// The share of the rows that are not zero.
    pub(super) fn density(&self) -> f64 {
        let zeros = self.values.binary_search_by(|(value, _)| value.total_cmp(&0.0));
        1.0 - zeros.map_or(0, |at| self.values[at].1) as f64 / self.total().max(1) as f64
    }

    /// The share of the rows that are neither missing nor the commonest value.
    pub(super) fn variety(&self) -> f64 {
        let commonest = self.values.iter().map(|&(_, count)| count).max().unwrap_or(0);
        (self.total() - self.missing - commonest) as f64 / self.total().max(1) as f64
    }

    /// Missing counts as a value.
    pub(super) fn is_constant(&self) -> bool {
        self.values.len() + usize::from(self.missing > 0) < 2
    }
}

/// Takes in a column's values other than zero.
#[derive(Clone, Default)]
pub(super) struct Collector {
    keys: Vec<u64>,
    /// One for each key, or empty if all are 1.
    counts: Vec<u32>,
    /// The first value is only counted, so that a constant column takes no memory.
    first: (f64, u64),
    missing: u64,
}

impl Collector {
    #[inline]
    pub(super) fn push(&mut self, value: f64, count: Option<u32>) {
        if value.is_nan() {
            self.missing += u64::from(count.unwrap_or(1));
        } else if value == self.first.0 || self.first.1 == 0 {
            self.first = (value, self.first.1 + u64::from(count.unwrap_or(1)));
        } else {
            self.keys.push(to_order_key(value));
            self.counts.extend(count);
        }
    }

    /// Whatever is short of `total` was zero.
    pub(super) fn finish(self, total: u64) -> ValueCounts {
        let Self { mut keys, counts, first, missing } = self;
        let mut values = if counts.is_empty() {
            sort(&mut keys);
            combine(keys.into_iter().map(|key| (from_order_key(key), 1)))
        } else {
            let mut pairs: Vec<(u64, u32)> = keys.into_iter().zip(counts).collect();
            pairs.sort_unstable_by_key(|&(key, _)| key);
            combine(pairs.into_iter().map(|(key, count)| (from_order_key(key), count.into())))
        };
        let zeros = total - missing - first.1 - values.iter().map(|&(_, count)| count).sum::<u64>();
        for apart in [first, (0.0, zeros)].into_iter().filter(|&(_, count)| count > 0) {
            values.insert(values.partition_point(|&(value, _)| value < apart.0), apart);
        }
        ValueCounts { values, missing }
    }
}

/// Keys of values that came from `f32`s differ only in their upper 35 bits, and three passes of a
/// radix sort take a third of the time of comparing them.
fn sort(keys: &mut Vec<u64>) {
    const DIGIT_BITS: u32 = 12;
    const SHIFTS: [u32; 3] = [28, 40, 52];
    let is_short = |&key: &u64| from_order_key(key).to_bits().trailing_zeros() >= SHIFTS[0];
    if keys.len() < 1 << DIGIT_BITS || !keys.iter().all(is_short) {
        return keys.sort_unstable();
    }
    let digit = |key: u64, pass: usize| (key >> SHIFTS[pass]) as usize % (1 << DIGIT_BITS);
    let mut next = [[0u32; 1 << DIGIT_BITS]; SHIFTS.len()];
    keys.iter()
        .for_each(|&key| (0..SHIFTS.len()).for_each(|pass| next[pass][digit(key, pass)] += 1));
    let mut sorted = vec![0; keys.len()];
    for (pass, next) in next.iter_mut().enumerate() {
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for &key in &*keys {
            sorted[next[digit(key, pass)] as usize] = key;
            next[digit(key, pass)] += 1;
        }
        std::mem::swap(keys, &mut sorted);
    }
}

/// Adds up the counts of equal neighbours.
fn combine(sorted: impl ExactSizeIterator<Item = (f64, u64)>) -> Vec<(f64, u64)> {
    let mut distinct: Vec<(f64, u64)> = Vec::with_capacity(sorted.len() + 2);
    for (value, count) in sorted {
        match distinct.last_mut() {
            Some(last) if last.0 == value => last.1 += count,
            _ => distinct.push((value, count)),
        }
    }
    distinct
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_radix_sort_equals_the_plain_one() {
        let key = boskage_math::RandomKey::new(2);
        let values = (0..20_000)
            .map(|n| f32::from_bits(key.draw(n % 15_000) as u32))
            .filter(|it| !it.is_nan());
        let mut keys: Vec<u64> = values.map(|value| to_order_key(value.into())).collect();
        let mut expected = keys.clone();
        expected.sort_by(|&a, &b| from_order_key(a).total_cmp(&from_order_key(b)));
        sort(&mut keys);
        assert_eq!(keys, expected);
    }
}
