//! Stable sorts by a floating-point key: a bucket sort for one thread, and a sample sort that divides
//! larger inputs among threads. No key may be NaN, and -0 equals 0.

use std::ops::Range;

use boskage_math::SearchTree;
use boskage_runtime::{PerThread, Result, ThreadPool, chunk_ranges};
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

impl From<Entry> for f64 {
    #[inline(always)]
    fn from(entry: Entry) -> Self {
        entry.key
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
        let Self { input, buckets } = self;
        input.clear();
        input.extend(entries);
        Self::sort_into(buckets, input)
    }

    /// The same, for the entries of several slices.
    fn sort_slices<'a>(&mut self, slices: impl Iterator<Item = &'a [Entry]>) -> &[Entry] {
        let Self { input, buckets } = self;
        input.clear();
        slices.for_each(|slice| input.extend_from_slice(slice));
        Self::sort_into(buckets, input)
    }

    fn sort_into<'b>(buckets: &'b mut Buckets, input: &[Entry]) -> &'b [Entry] {
        /// A larger bucket is sorted beforehand, to keep the insertion sort from taking quadratic time.
        const MAX_FOR_INSERTION: u32 = 24;
        /// Adding this to a small number leaves its nearest integer in the lowest bits.
        const SHIFTER: f64 = (1u64 << 52) as f64;
        let (min, max) = key_range(input);
        let last = (2 * input.len()).min(Buckets::MAX - 1);
        // Even if this is 0 or infinite, a greater key never gets an earlier bucket.
        let buckets_per_unit = last as f64 / (max - min);
        let bucket_of = |entry: &Entry| {
            let place = (entry.key - min) * buckets_per_unit;
            let place = if place > 0.0 { place } else { 0.0 };
            let place = if place < last as f64 { place } else { last as f64 };
            (place + SHIFTER).to_bits() as u16
        };
        buckets.bucket_of_entry.clear();
        buckets.bucket_of_entry.extend(input.iter().map(bucket_of));
        let largest = buckets.fill(input, last + 1);

        let Buckets { entries, starts, .. } = buckets;
        if largest > MAX_FOR_INSERTION {
            let is_large = |bounds: &&[u32]| bounds[1] - bounds[0] > MAX_FOR_INSERTION;
            for bounds in starts.windows(2).filter(is_large) {
                // Adding 0 turns -0 into 0.
                let by_key = |a: &Entry, b: &Entry| (a.key + 0.0).total_cmp(&(b.key + 0.0));
                entries[bounds[0] as usize..bounds[1] as usize].sort_by(by_key);
            }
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

/// A sample sort that reuses its largest buffers from one call to the next.
#[derive(Default)]
pub(crate) struct SampleSorter {
    /// For each part of the input, its entries by band.
    parts: Vec<Buckets>,
}

impl SampleSorter {
    /// Sorts by increasing key, in parallel. `entries_of` appends the entries that a range of the indices
    /// `0..count` stands for.
    ///
    /// The result comes in consecutive pieces, or *bands*, between splitters that are taken from a sample
    /// of the keys. Equal keys always lie in the same band. Each is passed to `read_band` while it is in
    /// the cache.
    pub(crate) fn sort<T: Send>(
        &mut self,
        count: usize,
        entries_of: impl Fn(Range<usize>, &mut Vec<Entry>) -> Result<()> + Sync,
        read_band: impl Fn(&[Entry]) -> T + Sync,
        thread_pool: &ThreadPool,
    ) -> Result<Vec<T>> {
        /// A band of this size fits in the cache, and its keys are spread about evenly.
        const BAND_SIZE: usize = 1 << 12;
        const MAX_BANDS: usize = 1 << 10;
        const MAX_PARTS: usize = 1 << 8;
        const SAMPLES_PER_BAND: usize = 16;
        let mut sample = Vec::new();
        for index in (0..count).step_by(BAND_SIZE.max(count / MAX_BANDS) / SAMPLES_PER_BAND) {
            // An error recurs below, where the earliest one is reported.
            let _ = entries_of(index..index + 1, &mut sample);
        }
        sample.sort_unstable_by(|a, b| a.key.total_cmp(&b.key));
        let splitters = sample.iter().step_by(SAMPLES_PER_BAND).skip(1);
        let (bands, splitters) =
            (splitters.len() + 1, SearchTree::new(splitters.map(|entry| entry.key)));

        let part_size = BAND_SIZE.max(count / MAX_PARTS);
        self.parts.resize_with(count.div_ceil(part_size), Buckets::default);
        let sorters = PerThread::<Sorter>::new(thread_pool);
        let parts = chunk_ranges(0..count, part_size).zip(&mut self.parts);
        thread_pool.try_map(parts, |(indices, part)| {
            let input = &mut sorters.local().input;
            input.clear();
            entries_of(indices, input)?;
            part.bucket_of_entry.resize(input.len(), 0);
            let band_of_entry = &mut part.bucket_of_entry[..];
            splitters.rank(input, |index, band| band_of_entry[index] = band as u16);
            part.fill(input, bands);
            Ok(())
        })?;
        thread_pool.map(0..bands, |band| {
            read_band(sorters.local().sort_slices(self.parts.iter().map(|part| part.bucket(band))))
        })
    }
}

/// Sorts `entry_at(0), ..., entry_at(count - 1)` by increasing key, in parallel.
pub(crate) fn sort_in_parallel(
    count: usize,
    entry_at: impl Fn(usize) -> Entry + Sync,
    thread_pool: &ThreadPool,
) -> Result<Vec<Entry>> {
    let entries_of = |indices: Range<usize>, entries: &mut Vec<Entry>| {
        entries.extend(indices.map(&entry_at));
        Ok(())
    };
    let bands = SampleSorter::default().sort(count, entries_of, <[_]>::to_vec, thread_pool)?;
    Ok(bands.concat())
}

/// Entries that are grouped by bucket.
#[derive(Default)]
struct Buckets {
    entries: Vec<Entry>,
    /// Bucket `b` is `entries[starts[b]..starts[b + 1]]`.
    starts: Vec<u32>,
    /// The bucket of each entry of the next input.
    bucket_of_entry: Vec<u16>,
}

impl Buckets {
    const MAX: usize = 1 << u16::BITS;

    /// Replaces the contents by a counting sort of `input` into `count` buckets, and returns the size of
    /// the largest.
    #[inline]
    fn fill(&mut self, input: &[Entry], count: usize) -> u32 {
        const BATCH: usize = 8;
        let Self { entries, starts, bucket_of_entry } = self;
        starts.clear();
        starts.resize(count + 1, 0);
        // Each bucket's cursor ends where the next bucket starts, which completes `starts`.
        let cursors = &mut starts[1..];
        // A processor may hold back each load until it knows the addresses of all earlier stores. So these
        // loops read a batch, and only then write it.
        let (batches, rest) = bucket_of_entry.as_chunks::<BATCH>();
        for &batch in batches {
            batch.into_iter().for_each(|bucket| cursors[usize::from(bucket)] += 1);
        }
        rest.iter().for_each(|&bucket| cursors[usize::from(bucket)] += 1);
        let largest = counts_to_offsets(cursors);

        entries.resize(input.len(), Entry::default());
        let entries = &mut entries[..];
        let mut take_place = |bucket: u16| {
            let cursor = &mut cursors[usize::from(bucket)];
            std::mem::replace(cursor, *cursor + 1) as usize
        };
        let (input_batches, input_rest) = input.as_chunks::<BATCH>();
        for (&batch, &buckets) in input_batches.iter().zip(batches) {
            let mut places = [0; BATCH];
            places.iter_mut().zip(buckets).for_each(|(place, bucket)| *place = take_place(bucket));
            places.into_iter().zip(batch).for_each(|(place, entry)| entries[place] = entry);
        }
        for (&entry, &bucket) in input_rest.iter().zip(rest) {
            entries[take_place(bucket)] = entry;
        }
        largest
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

        let (mut sorter, thread_pool) = (SampleSorter::default(), &ThreadPool::new(3));
        for draw_key in distributions {
            for count in [0, 1, 7, 300, 40_000] {
                let mut entries =
                    Vec::from_iter((0..count).map(|n| Entry::of_index(draw_key(n as u64), n)));
                let entries_of = |indices, copies: &mut Vec<_>| {
                    copies.extend_from_slice(&entries[indices]);
                    Ok(())
                };
                let bands = sorter.sort(count, entries_of, <[_]>::to_vec, thread_pool).unwrap();
                entries.sort_by(|a, b| a.key.partial_cmp(&b.key).unwrap());
                assert!(bands.iter().flat_map(|band| ties(band)).eq(ties(&entries)));
            }
        }
    }
}
