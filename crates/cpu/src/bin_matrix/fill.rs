//! Fills tiles with bins: from the column-major copy where there is one, and else from the raw table.

use std::ops::Range;

use boskage_math::Simd;
use boskage_runtime::{LargeArray, Result, chunk_ranges};

use super::binner::Binner;
use super::columns::Columns;
use super::jagged::Jagged;
use super::{ColumnLocation, FieldSource, Group, RawTable, Storage, Tile};

/// Each strip of rows stays in cache while all its words are written.
const STRIP_ROWS: usize = 512;
/// The rows that are transposed together: eight in each of four lanes.
const TRANSPOSED_ROWS: usize = 32;

/// Interleaves a dense tile's fields, so that `words` gets [`Tile::row_words`] for each row.
pub(super) fn fill_dense(
    tile: &Tile,
    columns: &Columns,
    table: RawTable<'_>,
    words: &mut LargeArray<u64>,
) -> Result<()> {
    let uncopied = Vec::from_iter(tile.fields.iter().filter_map(|field| match field.source {
        FieldSource::Uncopied(id) => Some(id),
        _ => None,
    }));
    let binner = Binner::new(table.binning, table.features, &uncopied);
    let (blocks, stride) = (table.blocks, tile.row_words());
    let by_block = blocks.iter().zip(words.chunks_mut(blocks.block_rows * stride));
    let nanoseconds = (blocks.rows * (stride + 2 * uncopied.len())) as f64;
    table.thread_pool.for_work(nanoseconds).map(by_block, |(block, words)| {
        let words = &mut words[..block.len() * stride];
        match tile.storage {
            Storage::Dense8 => fill_bytes(tile, columns, &binner, block, words),
            _ => fill_pairs_of_bytes(tile, columns, &binner, block, words),
        }
    })?;
    Ok(())
}

/// One block of a tile of [`Storage::Dense8`].
fn fill_bytes(
    tile: &Tile,
    columns: &Columns,
    binner: &Binner<'_>,
    block: Range<usize>,
    words: &mut [u64],
) {
    /// Columns that have no copy are binned for this many rows at once.
    const BINNED_ROWS: usize = 4 * STRIP_ROWS;
    let stride = tile.row_words();
    let mut binned = vec![[0u8; BINNED_ROWS + 64]; binner.width()];
    for (part, words) in
        chunk_ranges(block, BINNED_ROWS).zip(words.chunks_mut(BINNED_ROWS * stride))
    {
        binner.bin_block(part.clone(), |index, strip, bins| {
            binned[index][strip].iter_mut().zip(bins).for_each(|(out, &bin)| *out = bin as u8);
        });
        let mut binned = binned.iter();
        let fields = Vec::from_iter(tile.fields.iter().map(|field| match field.source {
            FieldSource::Bundle(index) => &columns.bundles[index].codes[part.clone()],
            _ => &binned.next().expect("the other fields have just been binned")[..part.len()],
        }));
        for (strip, words) in
            chunk_ranges(0..part.len(), STRIP_ROWS).zip(words.chunks_mut(STRIP_ROWS * stride))
        {
            for (word, fields) in fields.chunks(8).enumerate() {
                let field = |byte: usize| match fields.get(byte) {
                    Some(&field) => &field[strip.clone()],
                    None => &[0; STRIP_ROWS][..strip.len()],
                };
                let fields: [&[u8]; 8] = std::array::from_fn(field);
                Simd::best().inline(
                    #[inline(always)]
                    || interleave(fields, &mut words[word..], stride),
                );
            }
        }
    }
}

/// Writes `words[row * stride]` for each row, with `fields[i][row]` as its byte `i`.
#[inline(always)]
fn interleave(fields: [&[u8]; 8], words: &mut [u64], stride: usize) {
    let rows = fields[0].len();
    assert!(rows == 0 || (rows - 1) * stride < words.len());
    let whole = rows - rows % TRANSPOSED_ROWS;
    for first in (0..whole).step_by(TRANSPOSED_ROWS) {
        // Each lane holds a matrix of 8 fields by 8 rows.
        let mut matrix = [[0u64; TRANSPOSED_ROWS / 8]; 8];
        for (lanes, field) in matrix.iter_mut().zip(fields) {
            let (eights, _) = field[first..][..TRANSPOSED_ROWS].as_chunks();
            *lanes = std::array::from_fn(|lane| u64::from_le_bytes(eights[lane]));
        }
        swap_corners::<1>(&mut matrix, 0x00ff_00ff_00ff_00ff);
        swap_corners::<2>(&mut matrix, 0x0000_ffff_0000_ffff);
        swap_corners::<4>(&mut matrix, 0x0000_0000_ffff_ffff);
        // Through memory, or else the compiler would rather not vectorise the swaps.
        let matrix = std::hint::black_box(&matrix);
        for (lane, first) in (first..).step_by(8).take(TRANSPOSED_ROWS / 8).enumerate() {
            for (row, lanes) in (first..).zip(matrix) {
                // SAFETY: `row` is below `rows`, so the assertion covers it.
                unsafe { *words.get_unchecked_mut(row * stride) = lanes[lane] };
            }
        }
    }
    for row in whole..rows {
        words[row * stride] = u64::from_le_bytes(fields.map(|field| field[row]));
    }
}

/// One step of a recursive transposition (Eklundh 1972): in each square of side `2 × SIDE`, swaps the
/// two quarters that are off its diagonal. `mask` has the left half of each square's bytes.
#[inline(always)]
fn swap_corners<const SIDE: usize>(matrix: &mut [[u64; TRANSPOSED_ROWS / 8]; 8], mask: u64) {
    for pair in 0..4 {
        let upper = pair / SIDE * 2 * SIDE + pair % SIDE;
        let (a, b) = (matrix[upper], matrix[upper + SIDE]);
        let changes: [_; TRANSPOSED_ROWS / 8] =
            std::array::from_fn(|lane| (a[lane] >> (8 * SIDE) ^ b[lane]) & mask);
        matrix[upper] = std::array::from_fn(|lane| a[lane] ^ changes[lane] << (8 * SIDE));
        matrix[upper + SIDE] = std::array::from_fn(|lane| b[lane] ^ changes[lane]);
    }
}

/// One block of a tile of [`Storage::Dense16`]. The `words` must be zero.
fn fill_pairs_of_bytes(
    tile: &Tile,
    columns: &Columns,
    binner: &Binner<'_>,
    block: Range<usize>,
    words: &mut [u64],
) {
    let stride = tile.row_words();
    let mut write = |field: usize, rows: Range<usize>, bins: &[u16]| {
        let (word, shift) = tile.field_position(field);
        let words = words[rows.start * stride + word..].iter_mut().step_by(stride);
        words.zip(bins).for_each(|(word, &bin)| *word |= u64::from(bin) << shift);
    };
    let is_uncopied =
        |&field: &usize| matches!(tile.fields[field].source, FieldSource::Uncopied(_));
    let uncopied = Vec::from_iter((0..tile.fields.len()).filter(is_uncopied));
    binner.bin_block(block.clone(), |index, strip, bins| write(uncopied[index], strip, bins));
    for strip in chunk_ranges(0..block.len(), STRIP_ROWS) {
        for (field, source) in tile.fields.iter().map(|field| field.source).enumerate() {
            if let FieldSource::Wide(index) = source {
                write(
                    field,
                    strip.clone(),
                    &columns.wide[index].bins[block.clone()][strip.clone()],
                );
            }
        }
    }
}

/// Transposes one block of a sparse tile's columns into a list of cells for each of its `rows`.
pub(super) fn fill_sparse(
    tile: &Tile,
    entries: &Jagged<(u16, u16)>,
    locations: &[ColumnLocation],
    rows: usize,
) -> Jagged<u32> {
    Jagged::collect(rows, |add| {
        for column in tile.groups.iter().flat_map(Group::columns) {
            let ColumnLocation::Sparse(index) = locations[column.id.index()] else {
                unreachable!("a sparse tile has only sparse columns");
            };
            for &(row, bin) in entries.get(index).iter().filter(|&&(_, bin)| bin != column.zero_bin)
            {
                add(row.into(), column.cell(bin) as u32);
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use boskage_math::RandomKey;

    use super::*;

    #[test]
    fn each_field_becomes_one_byte_of_each_row() {
        for (rows, stride) in [(0, 1), (31, 2), (32, 1), (100, 3)] {
            let byte =
                |field: usize, row: usize| RandomKey::new(field as u64).draw(row as u64) as u8;
            let fields: [Vec<u8>; 8] =
                std::array::from_fn(|field| (0..rows).map(|row| byte(field, row)).collect());
            let mut words = vec![0; rows * stride];
            interleave(fields.each_ref().map(Vec::as_slice), &mut words, stride);
            for (row, words) in words.chunks(stride).enumerate() {
                assert_eq!(words[0].to_le_bytes(), std::array::from_fn(|field| byte(field, row)));
                assert!(words[1..].iter().all(|&word| word == 0));
            }
        }
    }
}
