//! Stable sorts by a floating-point key: a bucket sort for one thread, and a sample sort that divides
//! larger inputs among threads. No key may be NaN, and -0 equals 0.

use boskage_runtime::{PerThread, Result, ThreadPool};
use serde::{Deserialize, Serialize};

use super::prefix_sums::counts_to_offsets;

/// A sort key with a payload, which is an index or an integer weight.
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

/// Splits sorted entries into runs of equal keys.
#[inline]
pub(crate) fn ties(sorted: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    sorted.chunk_by(|a, b| a.key == b.key)
}

/// A bucket sort that reuses its buffers from one call to the next.
#[derive(Default)]
pub(crate) struct Sorter {
    input: Vec<Entry>,
    buckets: Buckets,
}

impl Sorter {
    /// Sorts by increasing key.
    ///
    /// The range of the keys is cut into about two equally wide buckets for each entry. Most buckets
    /// then hold at most one, so a single insertion sort over all of them finishes the job.
    pub(crate) fn sort(&mut self, entries: impl Iterator<Item = Entry>) -> &[Entry] {
        /// A larger bucket is sorted beforehand, to keep the insertion sort from taking quadratic time.
        const MAX_FOR_INSERTION: usize = 24;
        let Self { input, buckets } = self;
        input.clear();
        // Adding 0 turns -0 into 0.
        entries.for_each(|entry| input.push(Entry { key: entry.key + 0.0, ..entry }));

        let (min, max) = key_range(input);
        let last = (2 * input.len()).min(Buckets::MAX - 1);
        // Even if this is 0 or infinite, a greater key never gets an earlier bucket.
        let buckets_per_unit = last as f64 / (max - min);
        buckets.fill(input, last + 1, |key| (((key - min) * buckets_per_unit) as usize).min(last));

        let Buckets { entries, starts, .. } = buckets;
        let is_large = |bounds: &&[u32]| (bounds[1] - bounds[0]) as usize > MAX_FOR_INSERTION;
        for bounds in starts.windows(2).filter(is_large) {
            entries[bounds[0] as usize..bounds[1] as usize].sort_by(|a, b| a.key.total_cmp(&b.key));
        }
        insertion_sort(entries);
        entries
    }
}

/// The minimum and the maximum key. Plain comparisons spare the handling of NaN in `f64::min`.
#[inline(always)]
fn key_range(entries: &[Entry]) -> (f64, f64) {
    entries.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(min, max), &Entry { key, .. }| {
        (if key < min { key } else { min }, if key > max { key } else { max })
    })
}

#[inline(always)]
fn insertion_sort(entries: &mut [Entry]) {
    for next in 1..entries.len() {
        let (entry, mut hole) = (entries[next], next);
        while hole > 0 && entry.key < entries[hole - 1].key {
            entries[hole] = entries[hole - 1];
            hole -= 1;
        }
        entries[hole] = entry;
    }
}

/// Sorts the entries of all `parts` by increasing key, in parallel.
///
/// The result comes in consecutive pieces, or *bands*, between splitters that are taken from a sample
/// of the keys. Equal keys always lie in the same band.
pub(crate) fn sort_in_bands(
    parts: Vec<Vec<Entry>>,
    thread_pool: &ThreadPool,
) -> Result<Vec<Vec<Entry>>> {
    /// A band of this size fits in the cache, and its keys are spread about evenly.
    const BAND_SIZE: usize = 1 << 13;
    const MAX_BANDS: usize = 1 << 10;
    const SAMPLES_PER_BAND: usize = 16;
    let count: usize = parts.iter().map(Vec::len).sum();
    let stride = BAND_SIZE.max(count / MAX_BANDS) / SAMPLES_PER_BAND;
    let mut sample = Vec::from_iter(parts.iter().flatten().step_by(stride).map(|entry| entry.key));
    sample.sort_unstable_by(f64::total_cmp);
    let splitters = Vec::from_iter(sample.into_iter().step_by(SAMPLES_PER_BAND).skip(1));
    let bands = splitters.len() + 1;

    let parts_by_band = thread_pool.map(parts, |part| {
        let mut buckets = Buckets::default();
        buckets.fill(&part, bands, |key| splitters.partition_point(|&splitter| splitter <= key));
        buckets
    })?;
    let sorters = PerThread::<Sorter>::new(thread_pool);
    thread_pool.map(0..bands, |band| {
        let entries = parts_by_band.iter().flat_map(|part| part.bucket(band));
        sorters.local().sort(entries.copied()).to_vec()
    })
}

/// Entries that are grouped by bucket.
#[derive(Default)]
struct Buckets {
    entries: Vec<Entry>,
    /// Bucket `b` is `entries[starts[b]..starts[b + 1]]`.
    starts: Vec<u32>,
    /// Scratch space for the bucket of each input entry.
    bucket_of_entry: Vec<u16>,
}

impl Buckets {
    const MAX: usize = 1 << u16::BITS;

    /// Replaces the contents by a counting sort of `input` into `count` buckets.
    #[inline]
    fn fill(&mut self, input: &[Entry], count: usize, bucket_of_key: impl Fn(f64) -> usize) {
        let Self { entries, starts, bucket_of_entry } = self;
        bucket_of_entry.clear();
        bucket_of_entry.extend(input.iter().map(|entry| bucket_of_key(entry.key) as u16));
        starts.clear();
        starts.resize(count + 1, 0);
        // Each bucket's cursor ends where the next bucket starts, which completes `starts`.
        let cursors = &mut starts[1..];
        bucket_of_entry.iter().for_each(|&bucket| cursors[usize::from(bucket)] += 1);
        counts_to_offsets(cursors);
        entries.resize(input.len(), Entry::default());
        for (&entry, &bucket) in input.iter().zip(&*bucket_of_entry) {
            let cursor = &mut cursors[usize::from(bucket)];
            entries[*cursor as usize] = entry;
            *cursor += 1;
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
    fn the_parallel_sort_equals_the_standard_one_and_splits_no_tie() {
        let random = RandomKey::new(5);
        let special = [0.0, -0.0, 5e-324, f64::MAX, f64::MIN, f64::INFINITY, f64::NEG_INFINITY];
        let uniform = |n| random.fraction(n) - 0.5;
        let many_ties = |n| (random.draw(n) % 9) as f64;
        let any_finite = |n| f64::from_bits(random.draw(n) & !(1 << 52));
        let near_zero = |n| special[random.draw(n) as usize % 3];
        let mixed =
            |n| special.get(random.draw(n) as usize % 20).copied().unwrap_or(random.fraction(n));
        let distributions: [&dyn Fn(u64) -> f64; 5] =
            [&uniform, &many_ties, &any_finite, &near_zero, &mixed];

        for draw_key in distributions {
            for count in [0, 1, 7, 300, 40_000] {
                let mut entries =
                    Vec::from_iter((0..count).map(|n| Entry::of_index(draw_key(n as u64), n)));
                let parts = entries.chunks(9_000).map(<[_]>::to_vec).collect();
                let bands = sort_in_bands(parts, &ThreadPool::new(3)).unwrap();
                entries.sort_by(|a, b| a.key.partial_cmp(&b.key).unwrap());
                assert!(bands.iter().flat_map(|band| ties(band)).eq(ties(&entries)));
            }
        }
    }
}
