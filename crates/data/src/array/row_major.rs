//! Reads the columns of a row-major matrix together, so that each cache line is fetched once.

use std::ops::Range;

use boskage_math::{CACHE_LINE, prefetch_far, transpose_f32};
use boskage_runtime::chunk_ranges;

use super::Array;
use crate::dtype::with_stored_type;
use crate::{Dtype, Float};

/// This many rows are read at a time.
const STRIP: usize = 16;
/// This many `f32` columns are read at a time, where they lie side by side.
const NEIGHBOURS: usize = 4;

/// One column, or [`NEIGHBOURS`] columns.
struct ColumnGroup {
    /// Their positions among the columns that are read.
    positions: Range<usize>,
    first: *const u8,
    row_stride: isize,
    /// Whether it prefetches the next strip, for itself and the other groups in its cache line.
    prefetches: bool,
}

impl Array<'_> {
    /// Whether the `columns` have one type and none is contiguous, as in a row-major matrix.
    pub(crate) fn are_interleaved(columns: &[&Self]) -> bool {
        let is_strided = |column: &&Self| column.stride.unsigned_abs() > column.dtype.size();
        columns.iter().all(|column| column.dtype == columns[0].dtype && is_strided(column))
    }

    /// Transposes some `rows` of the `columns`, which must have one type, into parts of `out` that
    /// are `stride` apart.
    #[allow(clippy::unnecessary_cast, reason = "one of the types is already f64")]
    pub(crate) fn read_across<F: Float>(
        columns: &[&Self],
        rows: Range<usize>,
        out: &mut [F],
        stride: usize,
    ) {
        let Some(dtype) = columns.first().map(|column| column.dtype) else { return };
        assert!(columns.iter().all(|column| column.dtype == dtype && rows.end <= column.len));
        let rows_in_strips = rows.len() / STRIP * STRIP;
        let groups = if rows_in_strips > 0 { group_columns(columns) } else { Vec::new() };
        with_stored_type!(dtype, Stored => for first_row in (0..rows_in_strips).step_by(STRIP) {
            for &ColumnGroup { ref positions, first, row_stride, prefetches } in &groups {
                let strip = first.wrapping_offset((rows.start + first_row) as isize * row_stride);
                let address_in = |row: usize| strip.wrapping_offset(row as isize * row_stride);
                if prefetches {
                    (STRIP..2 * STRIP).for_each(|row| prefetch_far(address_in(row).addr()));
                }
                let out = &mut out[positions.start * stride + first_row..];
                if dtype == Dtype::F32 && positions.len() == NEIGHBOURS {
                    // SAFETY: the rows were checked, and the group's columns lie side by side.
                    transpose_strip(|row| unsafe { &*address_in(row).cast() }, out, stride);
                    continue;
                }
                for (row, cell) in out[..STRIP].iter_mut().enumerate() {
                    // SAFETY: the rows and the type were checked.
                    let stored = unsafe { address_in(row).cast::<Stored>().read_unaligned() };
                    *cell = F::from_f64(stored as f64);
                }
            }
        });
        if rows_in_strips == rows.len() {
            return;
        }
        for (position, column) in columns.iter().enumerate() {
            column.read(
                rows.start + rows_in_strips,
                &mut out[position * stride..][rows_in_strips..rows.len()],
            );
        }
    }
}

fn group_columns(columns: &[&Array<'_>]) -> Vec<ColumnGroup> {
    let are_neighbours = |left: &&Array<'_>, right: &&Array<'_>| {
        let after_left = left.first.wrapping_add(size_of::<f32>());
        (left.dtype, after_left, left.stride) == (Dtype::F32, right.first, right.stride)
    };
    let (mut groups, mut start, mut last_prefetched) = (Vec::new(), 0, 0usize);
    for run in columns.chunk_by(are_neighbours) {
        let (singles, end) = (start + run.len() / NEIGHBOURS * NEIGHBOURS, start + run.len());
        for positions in
            chunk_ranges(start..singles, NEIGHBOURS).chain(chunk_ranges(singles..end, 1))
        {
            let (first, last) = (columns[positions.start], columns[positions.end - 1]);
            // Rows start anywhere in a cache line, so the last group may reach into one more.
            let prefetches = last.first.addr().abs_diff(last_prefetched) >= CACHE_LINE
                || positions.end == columns.len();
            if prefetches {
                last_prefetched = first.first.addr();
            }
            groups.push(ColumnGroup {
                positions,
                first: first.first,
                row_stride: first.stride,
                prefetches,
            });
        }
        start = end;
    }
    groups
}

/// Writes a strip of neighbours to parts of `out` that are `stride` apart. `bytes_in` gives a row of it.
#[inline(always)]
fn transpose_strip<'a, F: Float>(
    bytes_in: impl Fn(usize) -> &'a [u8; 16],
    out: &mut [F],
    stride: usize,
) {
    assert!(stride < out.len() && (NEIGHBOURS - 1) * stride + STRIP <= out.len());
    for first_row in (0..STRIP).step_by(NEIGHBOURS) {
        let square = transpose_f32(std::array::from_fn(|row| bytes_in(first_row + row)));
        for (column, cells) in square.into_iter().enumerate() {
            let start = column * stride + first_row;
            // SAFETY: the length was checked above.
            let out = unsafe { out.get_unchecked_mut(start..start + NEIGHBOURS) };
            out.copy_from_slice(&cells.map(|cell| F::from_f64(cell.into())));
        }
    }
}
