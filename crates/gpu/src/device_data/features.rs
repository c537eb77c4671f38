//! Raw feature values on the device.
//!
//! A caller chooses some of a table's features, and kernels refer to each by its *slot*: its index in
//! that list. How a feature gets there depends on where it is:
//!
//! - Dense on the host: uploaded in *chunks* of a power of two of rows, each stored column by column.
//! - Sparse: uploaded as a CSR matrix.
//! - Already on the device, in another library's array: read in place.

use std::ops::Range;

use boskage_data::{Dtype, FeatureLocation, FeatureReader, Features, Float};
use boskage_runtime::{Result, ThreadPool, chunk_ranges, ensure};
use bytemuck::cast_slice_mut;

use crate::driver::transfer::{self, PIECE_BYTES, Piece};
use crate::driver::{Buffer, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

/// Takes the place of a dtype for a feature that is in the CSR matrix.
const DTYPE_SPARSE: u32 = u32::MAX;
/// A table that only passes through the device is sent in batches of about this size.
const BATCH_BYTES: usize = 256 << 20;

shared_structs! {
    /// One feature's value is at `address + chunk × chunk_stride + (row within chunk) × row_stride`.
    struct FeatureLayout { address: u64, row_stride: i64, chunk_stride: i64, dtype: u32 }

    /// What kernels read the chosen features through.
    struct FeatureValues {
        /// By slot.
        layouts: Ptr<FeatureLayout>,
        /// The CSR matrix. Row `r` has the entries `entry_starts[r]..entry_starts[r + 1]`, sorted by slot.
        entry_starts: Ptr<u64>,
        entry_slots: Ptr<u32>,
        entry_values: Ptr<f64>,
        /// A chunk has `2^chunk_bits` rows.
        chunk_bits: u32,
        rows: u32,
    }
}

/// Defines `value_of(values, slot, row)`.
pub(crate) fn write_header(source: &mut Source) {
    use Dtype::*;
    declare_structs(source);
    for dtype in [I8, U16, I16, U32, I32, U64, I64, F32, F64] {
        source.constant(&format!("DTYPE_{dtype:?}"), dtype as u32);
    }
    source.constant("DTYPE_SPARSE", DTYPE_SPARSE);
    source.code(include_str!("features.cuh"));
}

/// Owns the memory that its `values` point to.
pub(crate) struct ResidentFeatures {
    pub values: FeatureValues,
    pub entry_starts: Buffer<u64>,
    pub entry_count: usize,
    layouts: Buffer<FeatureLayout>,
    dense: Buffer<u8>,
    entry_slots: Buffer<u32>,
    entry_values: Buffer<f64>,
}

impl ResidentFeatures {
    fn empty(stream: &Stream) -> Self {
        let gpu = stream.gpu();
        Self {
            values: FeatureValues {
                layouts: Ptr::NULL,
                entry_starts: Ptr::NULL,
                entry_slots: Ptr::NULL,
                entry_values: Ptr::NULL,
                chunk_bits: 0,
                rows: 0,
            },
            entry_starts: Buffer::empty(gpu),
            entry_count: 0,
            layouts: Buffer::empty(gpu),
            dense: Buffer::empty(gpu),
            entry_slots: Buffer::empty(gpu),
            entry_values: Buffer::empty(gpu),
        }
    }
}

/// Puts some features of a table on the device.
pub(crate) struct FeatureUpload<'a> {
    pub stream: &'a Stream,
    pub thread_pool: &'a ThreadPool,
    pub features: &'a Features<'a>,
    /// The feature in each slot, in increasing order.
    pub chosen: &'a [usize],
}

impl FeatureUpload<'_> {
    /// Uploads all the rows at once, to stay.
    pub(crate) fn whole(&self) -> Result<ResidentFeatures> {
        let mut resident = ResidentFeatures::empty(self.stream);
        self.fill(&mut resident, 0..self.features.rows())?;
        Ok(resident)
    }

    /// Uploads a batch of rows at a time, and calls `consume` with each. Batches are small enough to
    /// leave it `extra_row_bytes` of device memory for each row.
    pub(crate) fn in_batches(
        &self,
        extra_row_bytes: usize,
        mut consume: impl FnMut(Range<usize>, FeatureValues) -> Result<()>,
    ) -> Result<()> {
        let row_bytes = self.dense_on_host().count() * self.upload_dtype().size() + extra_row_bytes;
        let batch_rows = (BATCH_BYTES / row_bytes.max(1)).max(1);
        let mut resident = ResidentFeatures::empty(self.stream);
        for rows in chunk_ranges(0..self.features.rows(), batch_rows) {
            self.fill(&mut resident, rows.clone())?;
            consume(rows, resident.values)?;
            self.stream.synchronize()?;
            self.thread_pool.check_interrupt()?;
        }
        Ok(())
    }

    /// The same for kernels that read each value only once. A row-major table is then sent as it is,
    /// because transposing would cost the host more than the strided reads cost the kernel.
    pub(crate) fn in_batches_read_once(
        &self,
        mut consume: impl FnMut(Range<usize>, FeatureValues) -> Result<()>,
    ) -> Result<()> {
        let is_mostly_chosen = 2 * self.chosen.len() > self.features.count();
        let Some((bytes, dtype)) = self.features.as_rows().filter(|_| is_mostly_chosen) else {
            return self.in_batches(0, consume);
        };
        let row_bytes = self.features.count() * dtype.size();
        // One batch arrives while the kernels read the one before it, so there is room for two.
        let batch_rows = (BATCH_BYTES / 2 / row_bytes).max(1);
        let mut resident = ResidentFeatures::empty(self.stream);
        let dense =
            resident.dense.reserve((2 * batch_rows).min(self.features.rows()) * row_bytes)?;
        let rooms = [dense, dense.plus(batch_rows * row_bytes)];
        // With `chunk_bits` left at 0, each row is a chunk.
        let layouts_in = |room: Ptr<u8>| {
            self.chosen.iter().map(move |&feature| FeatureLayout {
                address: room.plus(feature * dtype.size()).address(),
                row_stride: row_bytes as i64,
                chunk_stride: row_bytes as i64,
                dtype: dtype as u32,
            })
        };
        let layouts = Vec::from_iter(rooms.into_iter().flat_map(layouts_in));
        let layouts = resident.layouts.refill(self.stream, &layouts)?;
        for (rows, room) in chunk_ranges(0..self.features.rows(), batch_rows).zip((0..2).cycle()) {
            let bytes = &bytes[rows.start * row_bytes..rows.end * row_bytes];
            transfer::upload(self.stream.gpu(), self.thread_pool, rooms[room], bytes)?;
            self.stream.synchronize()?;
            let layouts = layouts.plus(room * self.chosen.len());
            consume(
                rows.clone(),
                FeatureValues { layouts, rows: rows.len() as u32, ..resident.values },
            )?;
        }
        self.stream.synchronize()
    }

    fn dense_on_host(&self) -> impl Iterator<Item = usize> {
        let is_dense_on_host =
            |&feature: &usize| matches!(self.features.location(feature), FeatureLocation::Host);
        self.chosen.iter().copied().filter(is_dense_on_host)
    }

    /// The narrowest float that holds all the dense values exactly.
    fn upload_dtype(&self) -> Dtype {
        let all_fit = self.dense_on_host().all(|feature| self.features.fits_f32(feature));
        if all_fit { Dtype::F32 } else { Dtype::F64 }
    }

    /// Replaces the content of `resident` with some `rows`, the first of which becomes row 0.
    fn fill(&self, resident: &mut ResidentFeatures, rows: Range<usize>) -> Result<()> {
        /// A thread's share of the rows counts as at least this many.
        const MIN_THREAD_ROWS: usize = 4096;
        let reader = self.features.reader(self.dense_on_host());
        let dtype = self.upload_dtype();
        let row_bytes = reader.width() * dtype.size();
        // A chunk fits one staging buffer, and there are enough of them for all the threads.
        let thread_rows = rows.len().div_ceil(self.thread_pool.count()).next_power_of_two();
        let max_chunk_rows = thread_rows.max(MIN_THREAD_ROWS);
        let chunk_bits = (PIECE_BYTES / row_bytes.max(1)).clamp(1, max_chunk_rows).ilog2();
        let chunk_rows = 1 << chunk_bits;
        let chunk_bytes = row_bytes * chunk_rows;
        let dense = resident.dense.reserve(rows.len().div_ceil(chunk_rows) * chunk_bytes)?;
        if row_bytes > 0 {
            let pieces =
                chunk_ranges(rows.clone(), chunk_rows).enumerate().map(|(index, chunk)| Piece {
                    to: dense.plus(index * chunk_bytes),
                    bytes: chunk_bytes,
                    content: chunk,
                });
            transfer::upload_pieces(self.stream.gpu(), self.thread_pool, pieces, |chunk, out| {
                match dtype {
                    Dtype::F32 => {
                        read_chunk::<f32>(&reader, chunk, cast_slice_mut(out), chunk_rows)
                    }
                    _ => read_chunk::<f64>(&reader, chunk, cast_slice_mut(out), chunk_rows),
                }
            })?;
        }

        let mut next_column = dense;
        let mut layout_of = |&feature: &usize| match self.features.location(feature) {
            FeatureLocation::Host => Result::Ok(FeatureLayout {
                address: next_column.take(chunk_rows * dtype.size()).address(),
                row_stride: dtype.size() as i64,
                chunk_stride: chunk_bytes as i64,
                dtype: dtype as u32,
            }),
            FeatureLocation::Sparse => Ok(FeatureLayout {
                address: 0,
                row_stride: 0,
                chunk_stride: 0,
                dtype: DTYPE_SPARSE,
            }),
            FeatureLocation::Device(matrix, column) => {
                let matrix = matrix.layout();
                let (theirs, ours) =
                    (boskage_train::GpuId::cuda(matrix.device), self.stream.gpu().id);
                ensure!(
                    theirs == ours,
                    Device,
                    "the table is on {theirs}, but the device is {ours}"
                );
                let offset =
                    column as i64 * matrix.column_stride + rows.start as i64 * matrix.row_stride;
                Ok(FeatureLayout {
                    address: matrix.address.wrapping_add_signed(offset),
                    row_stride: matrix.row_stride,
                    chunk_stride: matrix.row_stride << chunk_bits,
                    dtype: matrix.dtype as u32,
                })
            }
        };
        let mut layouts = Vec::with_capacity(self.chosen.len());
        for feature in self.chosen {
            layouts.push(layout_of(feature)?);
        }
        resident.values.layouts = resident.layouts.refill(self.stream, &layouts)?;
        resident.values.chunk_bits = chunk_bits;
        resident.values.rows = rows.len() as u32;
        self.fill_sparse(resident, rows)
    }

    fn fill_sparse(&self, resident: &mut ResidentFeatures, rows: Range<usize>) -> Result<()> {
        const ROWS_PER_TASK: usize = 1 << 14;
        let is_sparse = |&slot: &usize| {
            matches!(self.features.location(self.chosen[slot]), FeatureLocation::Sparse)
        };
        let sparse_slots = Vec::from_iter((0..self.chosen.len()).filter(is_sparse));
        if sparse_slots.is_empty() {
            return Ok(());
        }
        let reader = self.features.reader(sparse_slots.iter().map(|&slot| self.chosen[slot]));
        let parts = self.thread_pool.map(chunk_ranges(rows, ROWS_PER_TASK), |rows| {
            let mut row_lengths = vec![0; rows.len()];
            let (mut slots, mut values) = (Vec::new(), Vec::new());
            reader.nonzeros(&Vec::from_iter(rows), |row, index, value| {
                row_lengths[row] += 1;
                slots.push(sparse_slots[index] as u32);
                values.push(value);
            });
            (row_lengths, slots, values)
        })?;

        resident.entry_count = parts.iter().map(|(_, slots, _)| slots.len()).sum();
        resident.values.entry_slots = resident.entry_slots.reserve(resident.entry_count)?;
        resident.values.entry_values = resident.entry_values.reserve(resident.entry_count)?;
        let mut starts = vec![0u64];
        let mut end = 0;
        for (row_lengths, slots, values) in parts {
            self.stream.write(resident.values.entry_slots.plus(end as usize), &slots)?;
            self.stream.write(resident.values.entry_values.plus(end as usize), &values)?;
            for length in row_lengths {
                end += length;
                starts.push(end);
            }
        }
        resident.values.entry_starts = resident.entry_starts.refill(self.stream, &starts)?;
        Ok(())
    }
}

/// Writes a chunk's columns to `out`, `stride` apart.
fn read_chunk<F: Float>(
    reader: &FeatureReader<'_>,
    chunk: Range<usize>,
    out: &mut [F],
    stride: usize,
) {
    for rows in chunk_ranges(chunk.clone(), reader.block_rows()) {
        reader.read(rows.clone(), &mut out[rows.start - chunk.start..], stride);
    }
}

/// The slot of a feature among the `chosen`, which must include it.
pub(crate) fn slot_of(chosen: &[usize], feature: usize) -> u32 {
    chosen.partition_point(|&other| other < feature) as u32
}
