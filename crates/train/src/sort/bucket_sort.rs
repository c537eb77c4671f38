//! Sorting by distribution: entries are dealt to about as many buckets as there are entries, which
//! leaves little to compare.

use boskage_runtime::{PerThread, Result, ThreadPool};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub key: f64,
    pub value: i64,
}

impl Entry {
    #[inline(always)]
    pub(crate) fn of_index(key: f64, index: usize) -> Self {
        Self { key, value: index as i64 }
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.value as usize
    }
}

/// The runs of equal keys.
#[inline]
pub(crate) fn ties(sorted: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    sorted.chunk_by(|a, b| a.key == b.key)
}

/// Keeps its memory from one sort to the next.
#[derive(Default)]
pub(crate) struct Sorter {
    given: Vec<Entry>,
    buckets: Buckets,
}

impl Sorter {
    /// The entries by rising key. Those with equal keys keep their order, and -0 equals 0.
    pub(crate) fn sort(&mut self, entries: impl Iterator<Item = Entry>) -> &[Entry] {
        const MAX_BUCKETS: usize = 1 << 16;
        /// Insertion is the fastest way to sort up to this many.
        const FEW: usize = 24;
        let Self { given, buckets } = self;
        given.clear();
        entries.for_each(|entry| given.push(Entry { key: entry.key + 0.0, ..entry }));
        let (least, most) = given.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(a, b), it| {
            (if it.key < a { it.key } else { a }, if it.key > b { it.key } else { b })
        });
        let last = (2 * given.len()).min(MAX_BUCKETS - 1);
        // Where this is 0 or infinite, a bucket still never falls as the key rises.
        let density = last as f64 / (most - least);
        buckets.deal(given, last + 1, |key| (((key - least) * density) as usize).min(last));

        let Buckets { entries, starts, .. } = buckets;
        for bucket in starts.windows(2).filter(|ends| (ends[1] - ends[0]) as usize > FEW) {
            entries[bucket[0] as usize..bucket[1] as usize].sort_by(|a, b| a.key.total_cmp(&b.key));
        }
        for next in 1..entries.len() {
            let (entry, mut at) = (entries[next], next);
            while at > 0 && entry.key < entries[at - 1].key {
                entries[at] = entries[at - 1];
                at -= 1;
            }
            entries[at] = entry;
        }
        entries
    }
}

/// The entries of all `parts` by rising key, cut into bands that divide no tie. No key is NaN.
pub(crate) fn sort_in_bands(
    parts: Vec<Vec<Entry>>,
    thread_pool: &ThreadPool,
) -> Result<Vec<Vec<Entry>>> {
    /// A band of this many is sorted within the cache, and its keys lie about evenly.
    const BAND: usize = 1 << 13;
    const MAX_BANDS: usize = 1 << 10;
    const SAMPLES_PER_BAND: usize = 16;
    let count: usize = parts.iter().map(Vec::len).sum();
    let stride = BAND.max(count / MAX_BANDS) / SAMPLES_PER_BAND;
    let mut sample = Vec::from_iter(parts.iter().flatten().step_by(stride).map(|entry| entry.key));
    sample.sort_unstable_by(f64::total_cmp);
    let bounds = Vec::from_iter(sample.into_iter().step_by(SAMPLES_PER_BAND).skip(1));

    let dealt = thread_pool.map(parts, |part| {
        let mut bands = Buckets::default();
        bands.deal(&part, bounds.len() + 1, |key| bounds.partition_point(|&bound| bound <= key));
        bands
    })?;
    let sorters = PerThread::<Sorter>::new(thread_pool);
    thread_pool.map(0..=bounds.len(), |band| {
        sorters.local().sort(dealt.iter().flat_map(|part| part.bucket(band)).copied()).to_vec()
    })
}

#[derive(Default)]
struct Buckets {
    entries: Vec<Entry>,
    /// Where each bucket begins, and then where the last ends.
    starts: Vec<u32>,
    choices: Vec<u16>,
}

impl Buckets {
    /// A counting sort into `count` buckets, at most 2^16.
    #[inline]
    fn deal(&mut self, given: &[Entry], count: usize, bucket_of: impl Fn(f64) -> usize) {
        let Self { entries, starts, choices } = self;
        choices.clear();
        choices.extend(given.iter().map(|entry| bucket_of(entry.key) as u16));
        starts.clear();
        starts.resize(count + 1, 0);
        let next = &mut starts[1..];
        choices.iter().for_each(|&bucket| next[usize::from(bucket)] += 1);
        next.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        entries.resize(given.len(), Entry::default());
        for (&entry, &bucket) in given.iter().zip(&*choices) {
            let next = &mut next[usize::from(bucket)];
            entries[*next as usize] = entry;
            *next += 1;
        }
    }

    fn bucket(&self, bucket: usize) -> &[Entry] {
        &self.entries[self.starts[bucket] as usize..self.starts[bucket + 1] as usize]
    }
}

#[cfg(test)]
mod tests {
    use boskage_math::RandomKey;

    use super::*;

    #[test]
    fn the_sort_equals_the_plain_one() {
        let key = RandomKey::new(5);
        let odd = [0.0, -0.0, 5e-324, f64::MAX, f64::MIN, f64::INFINITY, f64::NEG_INFINITY];
        let shapes: [&dyn Fn(u64) -> f64; 5] = [
            &|n| key.fraction(n) - 0.5,
            &|n| (key.draw(n) % 9) as f64,
            &|n| f64::from_bits(key.draw(n) & !(1 << 52)),
            &|n| odd[key.draw(n) as usize % 3],
            &|n| odd.get(key.draw(n) as usize % 20).copied().unwrap_or(key.fraction(n)),
        ];
        for (shape, count) in shapes.iter().flat_map(|it| [0, 1, 7, 300, 40_000].map(|n| (it, n))) {
            let mut entries =
                Vec::from_iter((0..count).map(|n| Entry::of_index(shape(n as u64), n)));
            let parts = entries.chunks(9_000).map(<[_]>::to_vec).collect();
            let bands = sort_in_bands(parts, &ThreadPool::new(3)).unwrap();
            entries.sort_by(|a, b| a.key.partial_cmp(&b.key).unwrap());
            assert!(bands.iter().flat_map(|band| ties(band)).eq(ties(&entries)));
        }
    }
}
