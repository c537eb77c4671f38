//! Exact weighted quantiles, without sorting.
//!
//! A single process uses quickselect (Hoare 1961), extended to weights. Several shards use radix
//! select, which exchanges only histograms of digits and never the values. The weights are integers,
//! so both find the same value. A [`Bracket`] first narrows a large group down to a few candidates.
//!
//! The value at *rank* `r` is the smallest one at which the cumulative weight reaches `r`. Ranks run
//! from 1 to the total weight.

use std::ops::Range;

use boskage_collective::Collective;
use boskage_math::{from_order_key, to_order_key};
use boskage_runtime::{Result, ThreadPool, chunk_ranges};

use super::ROWS_PER_TASK;

/// The number of bits of a key that one pass of radix select determines.
pub const DIGIT_BITS: u32 = 8;
/// The number of values that a digit can have.
pub const DIGITS: usize = 1 << DIGIT_BITS;

#[derive(Clone, Copy, Debug)]
pub struct WeightedValue {
    /// The value, as an integer that sorts in the same order.
    key: u64,
    pub weight: i64,
}

impl WeightedValue {
    #[inline]
    pub fn new(value: f64, weight: i64) -> Self {
        // Adding 0 turns -0 into 0.
        Self { key: to_order_key(value + 0.0), weight }
    }
}

/// The ranks of the lower and the upper `alpha`-quantile. Every value between those two minimises the
/// pinball loss. They differ only if `alpha * total_weight` is an integer.
pub(crate) fn ranks(alpha: f64, total_weight: i64) -> [i64; 2] {
    let weight_below = alpha * total_weight as f64;
    let (lower, upper) = (weight_below.ceil() as i64, weight_below.floor() as i64 + 1);
    [lower, upper].map(|rank| rank.min(total_weight).max(1))
}

/// Finds two ranks in each of several groups of values, and returns the values group by group.
///
/// `ranks[group]` must not decrease. `values_of(group)` returns this shard's part of a group.
pub fn select(
    ranks: &[[i64; 2]],
    values_of: impl Fn(usize) -> Vec<WeightedValue> + Sync,
    collective: &dyn Collective,
    thread_pool: &ThreadPool,
) -> Result<Vec<f64>> {
    let groups = 0..ranks.len();
    let keys = if collective.size() == 1 {
        thread_pool.map(groups, |group| quickselect(&mut values_of(group), &ranks[group]))?.concat()
    } else {
        radix_select(&thread_pool.map(groups, values_of)?, ranks, collective, thread_pool)?
    };
    Ok(keys.into_iter().map(from_order_key).collect())
}

/// The lower and the upper `alpha`-quantile of one large group, over all shards. `values_of` returns the values
/// that a range of this shard's `rows` stands for.
pub(crate) fn of_rows(
    alpha: f64,
    rows: usize,
    values_of: impl Fn(Range<usize>) -> Vec<WeightedValue> + Sync,
    collective: &(dyn Collective + 'static),
    thread_pool: &ThreadPool,
) -> Result<[f64; 2]> {
    let chunks = chunk_ranges(0..rows, ROWS_PER_TASK);
    let mut sample = Vec::new();
    if collective.size() == 1 {
        sample.extend(
            (0..rows).step_by(Bracket::thinning(rows)).flat_map(|row| values_of(row..row + 1)),
        );
    }
    let sample_weight = weight_of(&sample);
    if let Some(bracket) = Bracket::around(ranks(alpha, sample_weight), sample_weight, &mut sample)
    {
        let (mut total_weight, mut weight_below, mut within) = (0, 0, Vec::new());
        let sift = |chunk| bracket.sift(&values_of(chunk));
        for (weight, below, values) in thread_pool.map(chunks.clone(), sift)? {
            total_weight += weight;
            weight_below += below;
            within.extend(values);
        }
        if let Some(found) = Bracket::select(ranks(alpha, total_weight), weight_below, &mut within)
        {
            return Ok(found);
        }
    }
    let values = thread_pool.map(chunks, values_of)?;
    let total_weight =
        collective.total(values.iter().map(|values| weight_of(values) as u64).sum())?;
    let found =
        select(&[ranks(alpha, total_weight as i64)], |_| values.concat(), collective, thread_pool)?;
    Ok([found[0], found[1]])
}

fn weight_of(values: &[WeightedValue]) -> i64 {
    values.iter().map(|value| value.weight).sum()
}

/// A range of values that very likely holds the wanted ranks, judging by a sample (Floyd and Rivest 1975).
/// One pass can then sum the weights below it, and collect the few values within it.
#[derive(Clone, Copy)]
pub struct Bracket {
    pub low: f64,
    pub high: f64,
}

impl Bracket {
    /// The sample should have one in this many of a group's values. With about `count^(2/3)`, it costs as
    /// much as those that fall within its bracket.
    pub fn thinning(count: usize) -> usize {
        1 + (1 << (count.max(1).ilog2() / 3))
    }

    /// `None` if it would leave out too few values to save time.
    pub fn around(
        ranks: [i64; 2],
        total_weight: i64,
        sample: &mut [WeightedValue],
    ) -> Option<Self> {
        /// In standard errors. About one bracket in a hundred misses.
        const HALF_WIDTH: f64 = 2.6;
        if sample.is_empty() {
            return None;
        }
        let weights = sample.iter().map(|value| value.weight as f64);
        let sample_weight: f64 = weights.clone().sum();
        // The reciprocal of Kish's effective sample size.
        let resolution =
            weights.map(|weight| weight * weight).sum::<f64>() / sample_weight / sample_weight;
        let [first, last] = [(ranks[0], -1.0), (ranks[1], 1.0)].map(|(rank, side)| {
            let fraction = rank as f64 / total_weight as f64;
            let standard_error = (fraction * (1.0 - fraction) * resolution).sqrt();
            fraction + side * (HALF_WIDTH * standard_error + resolution)
        });
        let in_sample = [first, last].map(|end| (end.clamp(0.0, 1.0) * sample_weight) as i64);
        let keys = quickselect(sample, &in_sample);
        let low = if in_sample[0] > 0 { from_order_key(keys[0]) } else { f64::NEG_INFINITY };
        let high = if last < 1.0 { from_order_key(keys[1]) } else { f64::INFINITY };
        let within =
            sample.iter().filter(|value| (low..=high).contains(&from_order_key(value.key)));
        (2 * within.count() < sample.len()).then_some(Self { low, high })
    }

    /// The weight of all the `values`, the weight of those below the bracket, and those within it.
    fn sift(self, values: &[WeightedValue]) -> (i64, i64, Vec<WeightedValue>) {
        let [low, high] = [self.low, self.high].map(to_order_key);
        let weight_below =
            values.iter().map(|value| value.weight & -i64::from(value.key < low)).sum();
        let within = values.iter().filter(|value| value.key.wrapping_sub(low) <= high - low);
        (weight_of(values), weight_below, within.copied().collect())
    }

    /// The values at two `ranks`, given the values `within` a bracket and the weight below it. `None` if
    /// the bracket has missed.
    pub fn select(
        ranks: [i64; 2],
        weight_below: i64,
        within: &mut [WeightedValue],
    ) -> Option<[f64; 2]> {
        let ranks = ranks.map(|rank| rank - weight_below);
        let has_hit = ranks[0] > 0 && ranks[1] <= weight_of(within);
        let keys = has_hit.then(|| quickselect(within, &ranks))?;
        Some([keys[0], keys[1]].map(from_order_key))
    }
}

/// The keys at the given `ranks`, which must not decrease. Each search continues from the previous one.
fn quickselect(values: &mut [WeightedValue], ranks: &[i64]) -> Vec<u64> {
    let total_weight = weight_of(values);
    // `values[..start]` are the smallest values, and `key` is the greatest key among them.
    let (mut start, mut weight_to_start, mut key) = (0, 0, 0);
    let find = |&rank: &i64| {
        // The search narrows `start..end` until `values[..start]` reach the rank.
        let (mut end, mut weight_to_end) = (values.len(), total_weight);
        for attempt in 0.. {
            if weight_to_start >= rank || start == end {
                break;
            }
            // Interpolation hits the rank at once if the weights are equal. Bisection bounds the work
            // if they are not.
            let interpolated =
                (rank - weight_to_start - 1) as f64 / (weight_to_end - weight_to_start) as f64;
            let fraction = if attempt < 2 { interpolated } else { 0.5 };
            let offset = (((end - start) as f64 * fraction) as usize).min(end - start - 1);
            let (smaller, pivot, _) =
                values[start..end].select_nth_unstable_by_key(offset, |value| value.key);
            let weight_to_pivot = weight_to_start + weight_of(smaller);
            if weight_to_pivot >= rank {
                end = start + offset;
                weight_to_end = weight_to_pivot;
            } else {
                start += offset + 1;
                weight_to_start = weight_to_pivot + pivot.weight;
                key = pivot.key;
            }
        }
        key
    };
    ranks.iter().map(find).collect()
}

/// The keys at each group's `ranks`, over all shards. Each pass determines one more digit of every key,
/// starting with the most significant.
fn radix_select(
    groups: &[Vec<WeightedValue>],
    ranks: &[[i64; 2]],
    collective: &dyn Collective,
    thread_pool: &ThreadPool,
) -> Result<Vec<u64>> {
    let mut searches = Vec::new();
    for (values, ranks) in groups.iter().zip(ranks) {
        searches.extend(ranks.map(|rank| RadixSearch { values, prefix: 0, rank }));
    }
    for shift in (0..u64::BITS).step_by(DIGIT_BITS as usize).rev() {
        let mut histograms = thread_pool.map(&searches, |search| search.weight_by_digit(shift))?;
        collective.all_reduce_sum(histograms.as_flattened_mut())?;
        for (search, histogram) in searches.iter_mut().zip(&histograms) {
            search.append_digit(histogram);
        }
    }
    Ok(searches.into_iter().map(|search| search.prefix).collect())
}

struct RadixSearch<'a> {
    values: &'a [WeightedValue],
    /// The leading digits of the wanted key, as far as they are known.
    prefix: u64,
    /// The rank of the wanted key among those that start with `prefix`.
    rank: i64,
}

impl RadixSearch<'_> {
    /// A histogram of the digit at bit `shift`, over this shard's keys that start with the prefix.
    fn weight_by_digit(&self, shift: u32) -> [i64; DIGITS] {
        let mut histogram = [0; DIGITS];
        let has_prefix = |value: &&WeightedValue| value.key >> shift >> DIGIT_BITS == self.prefix;
        for value in self.values.iter().filter(has_prefix) {
            histogram[(value.key >> shift) as usize % DIGITS] += value.weight;
        }
        histogram
    }

    /// Extends the prefix by the digit at which the cumulative weight reaches the rank.
    fn append_digit(&mut self, histogram: &[i64; DIGITS]) {
        let mut digit = 0;
        while digit + 1 < DIGITS && histogram[digit] < self.rank {
            self.rank -= histogram[digit];
            digit += 1;
        }
        self.prefix = self.prefix << DIGIT_BITS | digit as u64;
    }
}

#[cfg(test)]
mod tests {
    use std::iter::repeat_n;

    use boskage_collective::SingleProcess;
    use boskage_math::RandomKey;

    use super::*;

    /// The reference: repeats each value as often as its weight, and sorts.
    fn select_by_sorting(values: &[WeightedValue], ranks: &[i64]) -> Vec<u64> {
        let mut values = values.to_vec();
        values.sort_by(|a, b| from_order_key(a.key).total_cmp(&from_order_key(b.key)));
        let keys: Vec<u64> =
            values.iter().flat_map(|value| repeat_n(value.key, value.weight as usize)).collect();
        ranks.iter().map(|&rank| keys[rank as usize - 1]).collect()
    }

    #[test]
    fn quickselect_and_radix_select_agree_with_sorting() {
        for seed in 0..300 {
            let random = RandomKey::new(seed);
            let weight = |n: u64| if seed % 2 == 0 { 4 } else { 1 << (random.draw(!n) % 12) };
            let value = |n| (random.draw(n) % (2 + seed)) as f64 - 20.0;
            let mut values =
                Vec::from_iter((0..=seed).map(|n| WeightedValue::new(value(n), weight(n))));
            let total_weight = values.iter().map(|value| value.weight).sum();
            let mut wanted =
                [0.01, 0.25, 0.5, 0.99].map(|alpha| ranks(alpha, total_weight)).concat();
            wanted.sort_unstable();
            let expected = select_by_sorting(&values, &wanted);

            let (pairs, _) = wanted.as_chunks();
            let groups = vec![values.clone(); pairs.len()];
            let by_radix = radix_select(&groups, pairs, &SingleProcess, &ThreadPool::new(1));
            assert_eq!(by_radix.unwrap(), expected, "seed {seed}");
            assert_eq!(quickselect(&mut values, &wanted), expected, "seed {seed}");
        }
    }

    #[test]
    fn a_bracket_nearly_always_holds_the_ranks_and_is_never_wrong() {
        let mut hits = 0;
        for seed in 0..200 {
            let random = RandomKey::new(seed);
            let weight = |n: u64| if seed % 2 == 0 { 1 } else { 1 << (random.draw(!n) % 4) };
            let value = |n| (random.draw(n) % (20 + seed * seed)) as f64;
            let values = Vec::from_iter((0..2000).map(|n| WeightedValue::new(value(n), weight(n))));
            let total_weight = values.iter().map(|value| value.weight).sum();
            let wanted = ranks([0.0001, 0.1, 0.5, 0.9, 0.9999][seed as usize % 5], total_weight);

            let mut sample = Vec::from_iter(values.iter().step_by(9).copied());
            let bracket = Bracket::around(wanted, total_weight, &mut sample).unwrap();
            let (_, weight_below, mut within) = bracket.sift(&values);
            if let Some(found) = Bracket::select(wanted, weight_below, &mut within) {
                assert_eq!(
                    found.map(to_order_key)[..],
                    select_by_sorting(&values, &wanted),
                    "seed {seed}"
                );
                hits += 1;
            }
        }
        assert!(hits >= 190, "{hits}");
    }

    #[test]
    fn the_quantiles_of_rows_are_right_even_if_the_sample_misleads() {
        const ROWS: usize = 40_000;
        for shift_of_sample in [0.0, 9.0] {
            let value_at = |row: usize| {
                let shift =
                    if row.is_multiple_of(Bracket::thinning(ROWS)) { shift_of_sample } else { 0.0 };
                WeightedValue::new(
                    RandomKey::new(1).fraction(row as u64) + shift,
                    1 + row as i64 % 2,
                )
            };
            let values_of = |rows: Range<usize>| Vec::from_iter(rows.map(value_at));
            let found = of_rows(0.3, ROWS, values_of, &SingleProcess, &ThreadPool::new(2)).unwrap();
            let all = values_of(0..ROWS);
            assert_eq!(
                found.map(to_order_key)[..],
                select_by_sorting(&all, &ranks(0.3, weight_of(&all)))
            );
        }
    }
}
