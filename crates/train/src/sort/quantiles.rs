//! Exact weighted quantiles. Weights are integers, so shards agree on them.
//!
//! The value of *rank* `r` is the least at which the weights of all values up to it reach `r`.

use boskage_collective::Collective;
use boskage_math::{from_order_key, to_order_key};
use boskage_runtime::{Result, ThreadPool};

/// The bits of a key that one pass of a search by digits settles.
pub const DIGIT_BITS: u32 = 8;
pub const DIGITS: usize = 1 << DIGIT_BITS;

#[derive(Clone, Copy, Debug)]
pub struct WeightedValue {
    /// Sorts as the value does.
    key: u64,
    pub weight: i64,
}

impl WeightedValue {
    #[inline]
    pub fn new(value: f64, weight: i64) -> Self {
        Self { key: to_order_key(value + 0.0), weight }
    }
}

/// The ranks of the least and the greatest value that minimise the pinball loss.
pub(crate) fn ranks(alpha: f64, total: i64) -> [i64; 2] {
    let below = alpha * total as f64;
    [below.ceil() as i64, below.floor() as i64 + 1].map(|rank| rank.min(total).max(1))
}

/// The values of each group's `ranks`, which rise, group after group. `items` gives this shard's
/// part of a group.
pub fn select(
    ranks: &[[i64; 2]],
    items: impl Fn(usize) -> Vec<WeightedValue> + Sync,
    collective: &dyn Collective,
    thread_pool: &ThreadPool,
) -> Result<Vec<f64>> {
    let keys = match collective.size() {
        1 => thread_pool
            .map(0..ranks.len(), |group| by_pivots(&mut items(group), &ranks[group]))?
            .concat(),
        _ => by_digits(&thread_pool.map(0..ranks.len(), items)?, ranks, collective, thread_pool)?,
    };
    Ok(keys.into_iter().map(from_order_key).collect())
}

/// Each pivot is where the rank would be if all weights were equal, so that then one is enough.
fn by_pivots(items: &mut [WeightedValue], ranks: &[i64]) -> Vec<u64> {
    let weigh = |items: &[WeightedValue]| items.iter().map(|item| item.weight).sum::<i64>();
    let total = weigh(items);
    // The items before `start` are the least, and weigh `passed`.
    let (mut start, mut passed, mut key) = (0, 0, 0);
    let key_of = |&rank: &i64| {
        let (mut end, mut reached) = (items.len(), total);
        for attempt in 0.. {
            if passed >= rank || start == end {
                break;
            }
            let even = (rank - passed - 1) as f64 / (reached - passed) as f64;
            let share = if attempt < 2 { even } else { 0.5 };
            let pivot = (((end - start) as f64 * share) as usize).min(end - start - 1);
            let (less, middle, _) =
                items[start..end].select_nth_unstable_by_key(pivot, |it| it.key);
            match passed + weigh(less) {
                before if before >= rank => (end, reached) = (start + pivot, before),
                before => {
                    (start, passed, key) = (start + pivot + 1, before + middle.weight, middle.key)
                }
            }
        }
        key
    };
    ranks.iter().map(key_of).collect()
}

/// Settles the keys from their highest digit down, by the weight of each digit over all shards.
fn by_digits(
    groups: &[Vec<WeightedValue>],
    ranks: &[[i64; 2]],
    collective: &dyn Collective,
    thread_pool: &ThreadPool,
) -> Result<Vec<u64>> {
    let of_group = |(items, ranks): (_, &[i64; 2])| ranks.map(|rank| (items, rank, 0u64));
    let mut searches: Vec<(&Vec<WeightedValue>, i64, u64)> =
        groups.iter().zip(ranks).flat_map(of_group).collect();
    for shift in (0..u64::BITS).step_by(DIGIT_BITS as usize).rev() {
        let mut tallies = thread_pool.map(&searches, |&(items, _, prefix)| {
            let mut tally = [0; DIGITS];
            for item in items.iter().filter(|item| item.key >> shift >> DIGIT_BITS == prefix) {
                tally[(item.key >> shift) as usize % DIGITS] += item.weight;
            }
            tally
        })?;
        collective.all_reduce_sum(tallies.as_flattened_mut())?;
        for ((_, rank, prefix), tally) in searches.iter_mut().zip(tallies) {
            let mut digit = 0;
            while digit + 1 < DIGITS && tally[digit] < *rank {
                (*rank, digit) = (*rank - tally[digit], digit + 1);
            }
            *prefix = *prefix << DIGIT_BITS | digit as u64;
        }
    }
    Ok(searches.into_iter().map(|(_, _, key)| key).collect())
}

#[cfg(test)]
mod tests {
    use boskage_collective::SingleProcess;
    use boskage_math::RandomKey;

    use super::*;

    #[test]
    fn both_searches_find_what_sorting_does() {
        for seed in 0..300 {
            let key = RandomKey::new(seed);
            let weight = |at: u64| if seed % 2 == 0 { 4 } else { 1 << (key.draw(!at) % 12) };
            let value = |at| (key.draw(at) % (2 + seed)) as f64 - 20.0;
            let mut items =
                Vec::from_iter((0..=seed).map(|at| WeightedValue::new(value(at), weight(at))));
            let total = items.iter().map(|item| item.weight).sum();
            let mut wanted = [0.01, 0.25, 0.5, 0.99].map(|alpha| ranks(alpha, total)).concat();
            wanted.sort_unstable();

            let digits = by_digits(
                &vec![items.clone(); 4],
                wanted.as_chunks().0,
                &SingleProcess,
                &ThreadPool::new(1),
            )
            .unwrap();
            assert_eq!(by_pivots(&mut items, &wanted), digits, "seed {seed}");
            items.sort_by(|a, b| from_order_key(a.key).total_cmp(&from_order_key(b.key)));
            let repeated =
                items.iter().flat_map(|it| std::iter::repeat_n(it.key, it.weight as usize));
            let repeated = Vec::from_iter(repeated);
            assert_eq!(
                Vec::from_iter(wanted.iter().map(|&rank| repeated[rank as usize - 1])),
                digits
            );
        }
    }
}
