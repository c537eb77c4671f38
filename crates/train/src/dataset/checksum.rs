//! A fast checksum of the memory that a dataset borrows.
//!
//! In Python, an array can be modified while a dataset still refers to it. Comparing checksums detects
//! that, at the cost of one pass at the speed of memory. Unlike a fingerprint, a checksum depends on
//! the table's memory layout, and is never stored.

use std::ops::Range;

use boskage_data::{FeatureLocation, Features, Levels, Schema, Table, UnknownCategory};
use boskage_math::{CACHE_LINE, RandomKey};
use boskage_runtime::{PerThread, Result, ThreadPool, chunk_ranges};

use super::{Dataset, memory};

const KEY: RandomKey = RandomKey::new(0xc4ec);
const BYTES_PER_TASK: usize = 1 << 22;

impl Dataset<'_> {
    /// The checksums of the table and of the labels. The other parts of a dataset are copies, as are
    /// categorical columns, so they cannot change. Columns on a GPU are left out.
    #[doc(hidden)]
    pub fn checksum(&self, thread_pool: &ThreadPool) -> Result<[u64; 2]> {
        let labels = Table::from_columns(self.labels.clone())?;
        Ok([hash_table(&self.table, thread_pool)?, hash_table(&labels, thread_pool)?])
    }
}

/// Contiguous memory is hashed as raw bytes, which is fastest. Anything else is read cell by cell.
fn hash_table(table: &Table<'_>, thread_pool: &ThreadPool) -> Result<u64> {
    /// For a shorter column, finding out whether it is contiguous costs more than it saves.
    const MIN_CONTIGUOUS_ROWS: usize = 1 << 10;
    if let Some(buffers) = table.sparse_bytes() {
        return hash_buffers(&buffers, thread_pool);
    }
    let features = numeric_features(table)?;
    if let Some((bytes, _)) = features.as_rows() {
        return hash_buffers(&[bytes], thread_pool);
    }

    let (mut contiguous, mut strided, mut sparse) = (Vec::new(), Vec::new(), Vec::new());
    for index in 0..table.columns() {
        let column = table.column(index);
        let is_on_gpu = matches!(features.location(index), FeatureLocation::Device(..));
        if is_on_gpu || column.as_categories().is_some() {
            continue;
        }
        if features.has_entries(index) {
            sparse.push(index);
        } else if table.rows() >= MIN_CONTIGUOUS_ROWS
            && let alone = numeric_features(&Table::from_columns([column.clone()])?)?
            && alone.as_rows().is_some()
        {
            contiguous.push(alone);
        } else {
            strided.push(index);
        }
    }
    let buffers = contiguous.iter().filter_map(Features::as_rows).map(|(bytes, _)| bytes);
    let of_buffers = hash_buffers(&Vec::from_iter(buffers), thread_pool)?;

    let (strided, sparse) = (features.reader(strided), features.reader(sparse));
    let block_rows = strided.block_rows();
    let scratch = PerThread::<Vec<f64>>::new(thread_pool);
    let hash_rows = |rows: Range<usize>| {
        let (cells, mut hash) = (&mut *scratch.local(), 0u64);
        for block in chunk_ranges(rows, block_rows) {
            let key = KEY.child(block.start as u64);
            cells.resize(block.len() * strided.width(), 0.0);
            strided.read(block.clone(), cells, block.len());
            hash = hash.wrapping_add(hash_bytes(key, bytemuck::cast_slice(cells)));
            sparse.entries(block, |row, slot, value| {
                let position = key.draw((slot * block_rows + row) as u64);
                hash = hash.wrapping_add(folded_multiply(position ^ value.to_bits(), KEY.bits()));
            });
        }
        hash
    };
    let cells_per_row = table.stored_cells().div_ceil(table.rows().max(1)).max(1);
    let rows_per_task =
        BYTES_PER_TASK.div_ceil(cells_per_row * size_of::<f64>()).next_multiple_of(block_rows);
    let of_cells = thread_pool.map(chunk_ranges(0..table.rows(), rows_per_task), hash_rows)?;
    Ok(wrapping_sum(of_cells).wrapping_add(of_buffers))
}

fn hash_buffers(buffers: &[&[u8]], thread_pool: &ThreadPool) -> Result<u64> {
    let chunks = (0..).zip(buffers.iter().flat_map(|bytes| bytes.chunks(BYTES_PER_TASK)));
    // The complement keeps these keys apart from those of the blocks in `hash_table`.
    let hashes = thread_pool.map(chunks, |(index, chunk)| hash_bytes(KEY.child(!index), chunk))?;
    Ok(wrapping_sum(hashes))
}

/// Mixes each 16 bytes with their position, and adds up the results. No multiplication depends on the
/// previous one, so the processor overlaps them.
fn hash_bytes(key: RandomKey, bytes: &[u8]) -> u64 {
    /// A core fetches several distant parts of memory side by side faster than it does one.
    const STREAMS: usize = 4;
    let (blocks, tail) = bytes.as_chunks::<16>();
    let (lines, _) = blocks.as_chunks::<{ CACHE_LINE / 16 }>();
    let lines_per_stream = lines.len() / STREAMS;
    let mut padded_tail = [0; 16];
    padded_tail[..tail.len()].copy_from_slice(tail);
    let (mut position, step) = (key.draw(0), key.draw(1) | 1);
    let mut hash = 0u64;
    let mut add = |block: &[u8; 16]| {
        let block = u128::from_ne_bytes(*block);
        let (low, high) = (block as u64, (block >> 64) as u64);
        position = position.wrapping_add(step);
        hash = hash.wrapping_add(folded_multiply(low ^ position, high ^ key.bits()));
    };
    for line in 0..lines_per_stream {
        for stream in 0..STREAMS {
            lines[stream * lines_per_stream + line].iter().for_each(&mut add);
        }
    }
    blocks[STREAMS * lines_per_stream * (CACHE_LINE / 16)..].iter().for_each(&mut add);
    add(&padded_tail);
    hash
}

/// The mixing step of wyhash: the two halves of the 128-bit product, combined by exclusive or.
#[inline(always)]
fn folded_multiply(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

/// A view of the table's numbers, times and bins. Every category reads as missing.
pub(crate) fn numeric_features<'a>(table: &Table<'a>) -> Result<Features<'a>> {
    memory::ensure_for_columns(table)?;
    Schema::of(table, |_| Ok(Levels::default()))?.align(table, UnknownCategory::Missing)
}

/// Combines hashes so that their order does not matter.
pub(crate) fn wrapping_sum(hashes: impl IntoIterator<Item = u64>) -> u64 {
    hashes.into_iter().fold(0, u64::wrapping_add)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn flipping_any_bit_or_swapping_blocks_changes_the_checksum() {
        let bytes = Vec::from_iter((0..613u32).map(|index| (index * index / 7) as u8));
        let mut seen = HashSet::from([hash_bytes(KEY, &bytes)]);
        for bit in 0..8 * bytes.len() {
            let mut edited = bytes.clone();
            edited[bit / 8] ^= 1 << (bit % 8);
            assert!(seen.insert(hash_bytes(KEY, &edited)));
        }
        let swapped = [&bytes[16..32], &bytes[..16], &bytes[32..]].concat();
        assert!(seen.insert(hash_bytes(KEY, &swapped)));
    }
}
