//! Raw feature values on the device: uploaded from the host, or found there already.

use std::ops::Range;

use boskage_data::{Dtype, FeatureLocation, FeatureReader, Features, Float};
use boskage_runtime::{Result, ThreadPool, chunk_ranges, ensure};
use bytemuck::cast_slice_mut;

use crate::driver::{Buffer, Staging, Stream};
use crate::repr::{Ptr, shared_structs};

pub(crate) const DTYPES: [Dtype; 11] = {
    use Dtype::*;
    [Bool, U8, I8, U16, I16, U32, I32, U64, I64, F32, F64]
};
/// In place of a dtype, for a feature that is among a row's listed entries.
pub(crate) const SPARSE: u32 = u32::MAX;
/// The most raw data on the device at once, where a table is only passing through.
const WAVE_BYTES: usize = 256 << 20;

shared_structs! {
    /// Where one feature's values are. Rows come in chunks of a power of two.
    struct Source {
        address: u64,
        row_stride: i64,
        chunk_stride: i64,
        dtype: u32,
    }

    struct Values {
        /// By slot.
        sources: Ptr<Source>,
        /// Row `r` lists the entries from `entry_starts[r]` up to `entry_starts[r + 1]`, by rising slot.
        entry_starts: Ptr<u64>,
        entry_slots: Ptr<u32>,
        entry_values: Ptr<f64>,
        chunk_bits: u32,
        rows: u32,
    }
}

/// Some features of some rows. A feature's slot is its index in the list that was chosen.
pub(crate) struct Resident {
    pub values: Values,
    pub entry_starts: Buffer<u64>,
    pub entries: usize,
    sources: Buffer<Source>,
    dense: Buffer<u8>,
    entry_slots: Buffer<u32>,
    entry_values: Buffer<f64>,
}

/// What to put on the device.
pub(crate) struct Upload<'a> {
    pub stream: &'a Stream,
    pub thread_pool: &'a ThreadPool,
    pub features: &'a Features<'a>,
    /// In rising order.
    pub chosen: &'a [usize],
}

impl Upload<'_> {
    pub(crate) fn whole(&self) -> Result<Resident> {
        let mut resident = self.vacant();
        self.fill(&mut resident, 0..self.features.rows()).map(|()| resident)
    }

    /// Hands `consume` the rows a stretch at a time. Each needs `more_bytes` for a row there.
    pub(crate) fn in_waves(
        &self,
        more_bytes: usize,
        mut consume: impl FnMut(Range<usize>, Values) -> Result<()>,
    ) -> Result<()> {
        let row_bytes = self.on_host().count() * self.host_dtype().size() + more_bytes;
        let mut resident = self.vacant();
        for rows in chunk_ranges(0..self.features.rows(), (WAVE_BYTES / row_bytes.max(1)).max(1)) {
            self.fill(&mut resident, rows.clone())?;
            consume(rows, resident.values)?;
            self.stream.synchronize()?;
            self.thread_pool.check_interrupt()?;
        }
        Ok(())
    }

    /// The same for a kernel that reads each value once. A table that lies row after row is then
    /// sent as it is, which spares the host more time than it costs the kernel.
    pub(crate) fn in_waves_as_it_lies(
        &self,
        mut consume: impl FnMut(Range<usize>, Values) -> Result<()>,
    ) -> Result<()> {
        let is_mostly_chosen = 2 * self.chosen.len() > self.features.count();
        let Some((bytes, dtype)) = self.features.as_rows().filter(|_| is_mostly_chosen) else {
            return self.in_waves(0, consume);
        };
        let (row_bytes, mut resident) = (self.features.count() * dtype.size(), self.vacant());
        let wave = (WAVE_BYTES / row_bytes).clamp(1, self.features.rows());
        let dense = resident.dense.reserve(wave * row_bytes)?;
        let source = |&feature: &usize| Source {
            address: dense.plus(feature * dtype.size()).address(),
            row_stride: row_bytes as i64,
            chunk_stride: row_bytes as i64,
            dtype: dtype as u32,
        };
        let sources = Vec::from_iter(self.chosen.iter().map(source));
        let sources = resident.sources.refill(self.stream, &sources)?;
        for rows in chunk_ranges(0..self.features.rows(), wave) {
            let bytes = &bytes[rows.start * row_bytes..rows.end * row_bytes];
            Staging::copy((self.stream.gpu(), self.thread_pool), dense, bytes)?;
            consume(rows.clone(), Values { sources, rows: rows.len() as u32, ..resident.values })?;
            self.stream.synchronize()?;
        }
        Ok(())
    }

    fn vacant(&self) -> Resident {
        let gpu = self.stream.gpu();
        let (sources, entry_starts, entry_slots, entry_values) =
            (Ptr::NULL, Ptr::NULL, Ptr::NULL, Ptr::NULL);
        Resident {
            values: Values {
                sources,
                entry_starts,
                entry_slots,
                entry_values,
                chunk_bits: 0,
                rows: 0,
            },
            entry_starts: Buffer::empty(gpu),
            entries: 0,
            sources: Buffer::empty(gpu),
            dense: Buffer::empty(gpu),
            entry_slots: Buffer::empty(gpu),
            entry_values: Buffer::empty(gpu),
        }
    }

    fn on_host(&self) -> impl Iterator<Item = usize> {
        self.chosen
            .iter()
            .copied()
            .filter(|&feature| matches!(self.features.location(feature), FeatureLocation::Host))
    }

    fn host_dtype(&self) -> Dtype {
        if self.on_host().all(|feature| self.features.fits_f32(feature)) {
            Dtype::F32
        } else {
            Dtype::F64
        }
    }

    fn fill(&self, resident: &mut Resident, rows: Range<usize>) -> Result<()> {
        let (reader, dtype) = (self.features.reader(self.on_host()), self.host_dtype());
        let row_bytes = reader.width() * dtype.size();
        let fair_share =
            rows.len().div_ceil(self.thread_pool.count()).next_power_of_two().max(4096);
        let chunk_bits = (Staging::BYTES / row_bytes.max(1)).clamp(1, fair_share).ilog2();
        let chunk_bytes = row_bytes << chunk_bits;
        let dense = resident.dense.reserve(rows.len().div_ceil(1 << chunk_bits) * chunk_bytes)?;
        let chunks =
            chunk_ranges(rows.clone(), 1 << chunk_bits).enumerate().filter(|_| row_bytes > 0);
        let pieces = chunks.map(|(at, rows)| (dense.plus(at * chunk_bytes), chunk_bytes, rows));
        Staging::send_all(
            (self.stream.gpu(), self.thread_pool),
            pieces,
            |rows, words| match dtype {
                Dtype::F32 => {
                    read_chunk::<f32>(&reader, rows, cast_slice_mut(words), 1 << chunk_bits)
                }
                _ => read_chunk::<f64>(&reader, rows, cast_slice_mut(words), 1 << chunk_bits),
            },
        )?;

        let mut next_column = dense;
        let source = |&feature: &usize| match self.features.location(feature) {
            FeatureLocation::Host => {
                let address = next_column.address();
                next_column = next_column.plus(dtype.size() << chunk_bits);
                Ok(Source {
                    address,
                    row_stride: dtype.size() as i64,
                    chunk_stride: chunk_bytes as i64,
                    dtype: dtype as u32,
                })
            }
            FeatureLocation::Sparse => {
                Ok(Source { address: 0, row_stride: 0, chunk_stride: 0, dtype: SPARSE })
            }
            FeatureLocation::Device(layout, column) => {
                let (theirs, ours) = (layout.device, self.stream.gpu().number);
                ensure!(
                    theirs == ours,
                    Device,
                    "the table is on cuda:{theirs}, but the device is cuda:{ours}"
                );
                let offset =
                    column as i64 * layout.column_stride + rows.start as i64 * layout.row_stride;
                Ok(Source {
                    address: layout.address.wrapping_add_signed(offset),
                    row_stride: layout.row_stride,
                    chunk_stride: layout.row_stride << chunk_bits,
                    dtype: layout.dtype as u32,
                })
            }
        };
        let sources: Vec<Source> = self.chosen.iter().map(source).collect::<Result<_>>()?;
        resident.values.sources = resident.sources.refill(self.stream, &sources)?;
        (resident.values.chunk_bits, resident.values.rows) = (chunk_bits, rows.len() as u32);
        self.fill_entries(resident, rows)
    }

    fn fill_entries(&self, resident: &mut Resident, rows: Range<usize>) -> Result<()> {
        let is_sparse = |&slot: &usize| {
            matches!(self.features.location(self.chosen[slot]), FeatureLocation::Sparse)
        };
        let slots: Vec<usize> = (0..self.chosen.len()).filter(is_sparse).collect();
        if slots.is_empty() {
            return Ok(());
        }
        let reader = self.features.reader(slots.iter().map(|&slot| self.chosen[slot]));
        let parts = self.thread_pool.map(chunk_ranges(rows, 1 << 14), |rows| {
            let (mut lengths, mut entry_slots, mut values) =
                (vec![0; rows.len()], Vec::new(), Vec::new());
            reader.nonzeros(&Vec::from_iter(rows), |row, index, value| {
                lengths[row] += 1;
                entry_slots.push(slots[index] as u32);
                values.push(value);
            });
            (lengths, entry_slots, values)
        })?;

        resident.entries = parts.iter().map(|part| part.2.len()).sum();
        resident.values.entry_slots = resident.entry_slots.reserve(resident.entries)?;
        resident.values.entry_values = resident.entry_values.reserve(resident.entries)?;
        let (mut starts, mut end) = (vec![0u64], 0);
        for (lengths, entry_slots, values) in parts {
            self.stream.write(resident.values.entry_slots.plus(end as usize), &entry_slots)?;
            self.stream.write(resident.values.entry_values.plus(end as usize), &values)?;
            for length in lengths {
                end += length;
                starts.push(end);
            }
        }
        resident.values.entry_starts = resident.entry_starts.refill(self.stream, &starts)?;
        Ok(())
    }
}

/// Column after column, each `stride` long.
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
