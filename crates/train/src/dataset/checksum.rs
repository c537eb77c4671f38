//! A quick checksum of the memory that a dataset borrows.
//!
//! In Python, an array can be edited while a dataset reads it in place. Comparing checksums notices
//! that, for the price of a pass at the speed of memory. Unlike a fingerprint, a checksum depends on
//! the container, and is never stored.

use std::ops::Range;

use boskage_data::{FeatureLocation, Features, Schema, Table, UnknownCategory};
use boskage_math::RandomKey;
use boskage_runtime::{PerThread, Result, ThreadPool, chunk_ranges};

use super::{Dataset, memory};

const KEY: RandomKey = RandomKey::new(0xc4ec);
const BYTES_IN_TASK: usize = 1 << 22;

impl Dataset<'_> {
    /// Of the table and the labels. The other parts are copies, as are categories. A table on a GPU
    /// is left out.
    #[doc(hidden)]
    pub fn checksum(&self, thread_pool: &ThreadPool) -> Result<[u64; 2]> {
        let labels = Table::from_columns(self.labels.clone())?;
        Ok([of_table(&self.table, thread_pool)?, of_table(&labels, thread_pool)?])
    }
}

fn of_table(table: &Table<'_>, thread_pool: &ThreadPool) -> Result<u64> {
    if let Some(stretches) = table.sparse_bytes() {
        return of_stretches(&stretches, thread_pool);
    }
    let features = numeric_features(table)?;
    if let Some((bytes, _)) = features.as_rows() {
        return of_stretches(&[bytes], thread_pool);
    }
    let borrowed = (0..table.columns()).filter(|&at| table.column(at).as_categories().is_none());
    let on_host =
        borrowed.filter(|&at| !matches!(features.location(at), FeatureLocation::Device(..)));
    let (sparse, dense): (Vec<_>, Vec<_>) = on_host.partition(|&at| features.has_entries(at));

    // A long column whose cells lie side by side, as in a data frame, is quickest read as bytes.
    const LONG: usize = 1 << 10;
    let (mut columns, mut scattered) = (Vec::new(), Vec::new());
    for at in dense {
        let alone = || numeric_features(&Table::from_columns([table.column(at).clone()])?);
        match (table.rows() >= LONG).then(alone).transpose()? {
            Some(column) if column.as_rows().is_some() => columns.push(column),
            _ => scattered.push(at),
        }
    }
    let stretches = Vec::from_iter(columns.iter().filter_map(|it| Some(it.as_rows()?.0)));
    let (sparse, dense) = (features.reader(sparse), features.reader(scattered));

    let (stride, scratch) = (dense.block_rows(), PerThread::<Vec<f64>>::new(thread_pool));
    let of_rows = |rows: Range<usize>| {
        let (cells, mut total) = (&mut *scratch.local(), 0u64);
        for rows in chunk_ranges(rows, stride) {
            let key = KEY.child(rows.start as u64);
            cells.resize(rows.len() * dense.width(), 0.0);
            dense.read(rows.clone(), cells, rows.len());
            total = total.wrapping_add(of_bytes(key, bytemuck::cast_slice(cells)));
            sparse.entries(rows, |i, slot, value| {
                let place = key.draw((slot * stride + i) as u64);
                total = total.wrapping_add(folded_product(place ^ value.to_bits(), KEY.bits()));
            });
        }
        total
    };
    let row_bytes = size_of::<f64>() * table.stored_cells().div_ceil(table.rows().max(1)).max(1);
    let task_rows = BYTES_IN_TASK.div_ceil(row_bytes).next_multiple_of(stride);
    let by_rows = wrapping_sum(thread_pool.map(chunk_ranges(0..table.rows(), task_rows), of_rows)?);
    Ok(by_rows.wrapping_add(of_stretches(&stretches, thread_pool)?))
}

fn of_stretches(stretches: &[&[u8]], thread_pool: &ThreadPool) -> Result<u64> {
    let parts = (0..).zip(stretches.iter().flat_map(|bytes| bytes.chunks(BYTES_IN_TASK)));
    Ok(wrapping_sum(thread_pool.map(parts, |(at, part)| of_bytes(KEY.child(!at), part))?))
}

/// Each 16 bytes are mixed with their position. No step waits for the one before it.
fn of_bytes(key: RandomKey, bytes: &[u8]) -> u64 {
    let (pairs, rest) = bytes.as_chunks::<16>();
    let mut last = [0; 16];
    last[..rest.len()].copy_from_slice(rest);
    let (mut position, step, mut total) = (key.draw(0), key.draw(1) | 1, 0u64);
    let mut add = |pair: &[u8; 16]| {
        let pair = u128::from_ne_bytes(*pair);
        position = position.wrapping_add(step);
        let mixed = folded_product(pair as u64 ^ position, (pair >> 64) as u64 ^ key.bits());
        total = total.wrapping_add(mixed);
    };
    pairs.iter().for_each(&mut add);
    add(&last);
    total
}

/// The mixing step of wyhash.
#[inline(always)]
fn folded_product(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

/// The table's numbers, times and bins as they are. Its categories are all missing.
pub(crate) fn numeric_features<'a>(table: &Table<'a>) -> Result<Features<'a>> {
    memory::ensure_for_columns(table)?;
    Schema::of(table, |_| Ok(Default::default()))?.align(table, UnknownCategory::Missing)
}

pub(crate) fn wrapping_sum(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0, u64::wrapping_add)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_flipped_bit_and_every_swap_changes_the_checksum() {
        let bytes = Vec::from_iter(0..37u8);
        let mut seen = HashSet::from([of_bytes(KEY, &bytes)]);
        for bit in 0..8 * bytes.len() {
            let mut edited = bytes.clone();
            edited[bit / 8] ^= 1 << (bit % 8);
            assert!(seen.insert(of_bytes(KEY, &edited)));
        }
        let swapped = [&bytes[16..32], &bytes[..16], &bytes[32..]].concat();
        assert!(seen.insert(of_bytes(KEY, &swapped)));
    }
}
