//! Writes and reads the file of a binned dataset. `docs/dataset-format.md` is its specification.
//!
//! The parts are, in order: the magic number, the version, the [`Header`], from version 2 a
//! [`CsvNotation`] and the [`Source`]s, the bins row by row, and a CRC-32 of all that.

use std::ops::Range;
use std::sync::Arc;

use boskage_collective::ShardContext;
use boskage_data::{
    Array, Bins, Column, ColumnKind, Conventions, CsvNotation, Dtype, Features, Table,
};
use boskage_runtime::{MappedFile, Result, ThreadPool, bail, chunk_ranges, ensure, error};

use super::header::Header;
use super::sources::Source;
use super::{Binned, are_dense_on_host};
use crate::binning::{BYTE_BINS, Bin, BinFinder, BinnedColumn, Binning, BinningConfig};
use crate::dataset::{Dataset, memory};
use crate::derive::Shard;

pub(super) const MAGIC: &[u8; 8] = b"\x89BSD\r\n\x1a\n";
/// The writer uses this version only if there is a [`CsvNotation`] or a [`Source`] to store.
const NEWEST_VERSION: u32 = 2;
const CRC_BYTES: usize = size_of::<u32>();

/// Where each column's bin lies among the bytes of one row.
struct RowLayout {
    cells: Vec<Range<usize>>,
    row_bytes: usize,
}

impl RowLayout {
    fn new(columns: &[BinnedColumn]) -> Self {
        let (mut cells, mut row_bytes) = (Vec::new(), 0);
        for column in columns {
            let start = row_bytes;
            row_bytes += bin_dtype(column).size();
            cells.push(start..row_bytes);
        }
        Self { cells, row_bytes }
    }
}

fn bin_dtype(column: &BinnedColumn) -> Dtype {
    if column.bins() <= BYTE_BINS { Dtype::U8 } else { Dtype::U16 }
}

/// Bins `data`, and passes the bytes of its file to `sink`, piece by piece.
pub(super) fn write(
    data: &Dataset<'_>,
    max_bin: usize,
    conventions: Conventions,
    thread_pool: &ThreadPool,
    mut sink: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let rows = data.table.rows();
    ensure!(
        (0..rows).any(|row| data.has_weight(row)),
        Data,
        "there are no rows, or none with any weight"
    );
    memory::ensure_for_file(data, max_bin, thread_pool)?;
    let context = ShardContext::single_process(rows);
    let typed = data.typed_table(None, &*context.collective)?;
    let binning = data.binning(&typed, BinningConfig::new(max_bin), &context, thread_pool)?;
    let features = binning.features_of(&typed.table)?;
    ensure!(
        are_dense_on_host(&features),
        Data,
        "only a dense table in host memory can be saved as bins"
    );

    let mut crc = crc32fast::Hasher::new();
    let mut emit = |bytes: &[u8]| {
        crc.update(bytes);
        sink(bytes)
    };
    let Conventions { missing_numbers, csv_notation, .. } = conventions;
    let csv_notation = csv_notation.or(&typed.notation);
    let shard = Shard { weights: data.weights(), context: &context, thread_pool };
    let sources = Source::all_of(&typed.table, &features, shard)?;
    let version: u32 = if csv_notation.is_unset() && sources.is_empty() { 1 } else { 2 };
    emit(MAGIC)?;
    emit(&version.to_le_bytes())?;
    let header = Header::new(data, &binning, max_bin, missing_numbers)?;
    emit(&postcard::to_allocvec(&header).expect("plain data can be encoded"))?;
    if version >= 2 {
        emit(&postcard::to_allocvec(&(csv_notation, sources)).expect("plain data can be encoded"))?;
    }
    write_bins(&features, &binning.columns, thread_pool, emit)?;
    sink(&crc.finalize().to_le_bytes())
}

/// Encodes the rows in parallel, a few tasks at a time, so that only a few megabytes are in memory.
fn write_bins(
    features: &Features<'_>,
    columns: &[BinnedColumn],
    thread_pool: &ThreadPool,
    mut emit: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    const BYTES_PER_TASK: usize = 1 << 20;
    if columns.is_empty() {
        return Ok(());
    }
    let RowLayout { cells, row_bytes } = RowLayout::new(columns);
    let finders = Vec::from_iter(columns.iter().map(BinFinder::new));
    let reader = features.reader(columns.iter().map(|column| column.feature));
    let block_rows = reader.block_rows();
    let encode = |rows: Range<usize>| {
        let mut bytes = vec![0; rows.len() * row_bytes];
        let mut values = vec![0.0; block_rows * columns.len()];
        let mut bins: Vec<Bin> = vec![0; block_rows];
        let blocks = chunk_ranges(rows, block_rows).zip(bytes.chunks_mut(block_rows * row_bytes));
        for (block, block_bytes) in blocks {
            reader.read(block.clone(), &mut values, block_rows);
            for ((finder, values), cell) in
                finders.iter().zip(values.chunks(block_rows)).zip(&cells)
            {
                finder.find(&values[..block.len()], &mut bins);
                for (row, bin) in block_bytes.chunks_exact_mut(row_bytes).zip(&bins) {
                    // In a cell of one byte, the low byte overwrites the high one. That spares a branch.
                    let [low, high] = bin.to_le_bytes();
                    row[cell.end - 1] = high;
                    row[cell.start] = low;
                }
            }
        }
        bytes
    };
    let rows_per_task = BYTES_PER_TASK.div_ceil(row_bytes);
    for rows in chunk_ranges(0..features.rows(), rows_per_task * 2 * thread_pool.count()) {
        for bytes in thread_pool.map(chunk_ranges(rows, rows_per_task), encode)? {
            emit(&bytes)?;
        }
    }
    Ok(())
}

/// Checks a file and returns its dataset, whose table reads the bins in place.
pub(super) fn read(file: MappedFile) -> Result<Dataset<'static>> {
    if let Some((content, crc)) = file.split_last_chunk::<CRC_BYTES>()
        && let Some(after_magic) = content.strip_prefix(MAGIC)
        && let Some((version, body)) = after_magic.split_first_chunk()
    {
        ensure!(
            crc32fast::hash(content) == u32::from_le_bytes(*crc),
            Data,
            "the dataset is damaged or cut short: its checksum does not match"
        );
        let version = u32::from_le_bytes(*version);
        ensure!(
            version <= NEWEST_VERSION,
            Data,
            "the dataset is in format {version}, and this release reads up to {NEWEST_VERSION}; \
             upgrade Boskage"
        );
        return read_body(&file, version, body)
            .map_err(|error| error.within("the dataset is not valid"));
    }
    bail!(Data, "this is not a Boskage dataset")
}

/// `body` is the part of `file` between the version and the CRC.
fn read_body(file: &MappedFile, version: u32, body: &[u8]) -> Result<Dataset<'static>> {
    let malformed = |cause| error!(Data, "{cause}");
    let (header, rest) = postcard::take_from_bytes::<Header>(body).map_err(malformed)?;
    let ((csv_notation, sources), bins) = match version {
        2.. => postcard::take_from_bytes(rest).map_err(malformed)?,
        _ => ((CsvNotation::default(), Vec::<Source>::new()), rest),
    };
    let max_bin = header.max_bin;
    let (binning, metadata) = header.restore(csv_notation)?;

    let rows = metadata.labels.first().map_or(0, Column::len);
    let bins_end = file.len() - CRC_BYTES;
    let mut table = map_table(&binning, rows, file, bins_end - bins.len()..bins_end)?;
    sources.into_iter().try_for_each(|source| source.restore(&mut table, &binning.schema))?;
    let mut data = Dataset::from_parts(table, metadata)?;
    data.binned = Some(Binned { max_bin, binning: Arc::new(binning), file: file.clone() });
    Ok(data)
}

/// A table whose columns are strided views of the bins, which occupy this `range` of the file.
fn map_table(
    binning: &Binning,
    rows: usize,
    file: &MappedFile,
    range: Range<usize>,
) -> Result<Table<'static>> {
    const { assert!(cfg!(target_endian = "little"), "bins are read in place") };
    let RowLayout { cells, row_bytes } = RowLayout::new(&binning.columns);
    ensure!(
        rows.checked_mul(row_bytes) == Some(range.len()),
        Data,
        "it has {} bytes of bins for {rows} rows of {row_bytes} bytes each",
        range.len()
    );
    let bytes = Array::new(file.clone());
    let map_column = |(feature, kind): (usize, &ColumnKind)| {
        let kind = kind.clone();
        let Ok(index) = binning.columns.binary_search_by_key(&feature, |column| column.feature)
        else {
            // The column is not stored. With a stride of 0 and no values, every row reads as missing.
            let no_bins = Bins { kind, edges: None, values: Vec::new() };
            return Column::binned(bytes.within(Dtype::U8, 0, 0, rows), no_bins);
        };
        let column = &binning.columns[index];
        // Each bin reads as one value inside it. Zeros stay zeros, so that a sparse column stays sparse.
        let value_in = |bin| if bin == column.zero_bin { 0.0 } else { column.threshold(bin) };
        let values = (0..column.value_bins()).map(|bin| value_in(bin as Bin)).collect();
        let bins =
            bytes.within(bin_dtype(column), range.start + cells[index].start, row_bytes, rows);
        Column::binned(bins, Bins { kind, edges: Some(column.edges.clone()), values })
    };
    let table = Table::from_columns(binning.schema.kinds().iter().enumerate().map(map_column))?;
    match binning.schema.names() {
        Some(names) => table.with_names(names),
        None => Ok(table),
    }
}
