//! The column-major copy of the bins. Nodes are split from it, and the tiles are filled from it.

use std::ops::Range;

use boskage_collective::Collective;
use boskage_data::{FeatureReader, Features};
use boskage_runtime::{LargeArray, Result, ThreadPool, zeroed_in_huge_pages};
use boskage_train::binning::{BYTE_BINS, Bin, BinnedColumn, Binning, ColumnId};
use bytemuck::Pod;

use super::binner::Binner;
use super::bundles::{Bundle, Bundler};
use super::jagged::Jagged;
use crate::blocks::RowBlocks;

/// A table with more dense columns than this holds them only in its tiles. Splitting nodes is then
/// slower, but it is a small part of the work, and the copy would be most of the memory.
const MAX_COPIED_COLUMNS: usize = 128;
/// With more bins than this, most of a column's cells are empty at most nodes.
const MAX_DENSE_BINS: usize = 4097;

/// How a column is stored in its tile. A tile's columns are all of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    /// A byte for each row, beside those of the tile's other columns.
    Dense8,
    /// The same with two bytes.
    Dense16,
    /// Only the values outside the column's zero bin.
    Sparse,
    /// So many bins that a node occupies few of them. The column is a group by itself, and its cells
    /// are contiguous.
    ManyBins,
}

impl Storage {
    pub(super) fn of(column: &BinnedColumn) -> Self {
        match column.bins() {
            bins if bins > BYTE_BINS && column.is_categorical() => Self::ManyBins,
            _ if column.is_mostly_zero() => Self::Sparse,
            ..=BYTE_BINS => Self::Dense8,
            bins if bins <= MAX_DENSE_BINS => Self::Dense16,
            _ => Self::ManyBins,
        }
    }

    /// The size of one field in a dense tile's row.
    pub(crate) const fn bits(self) -> usize {
        if matches!(self, Self::Dense8) { 8 } else { 16 }
    }
}

/// A shard's table before binning, with all that binning it needs.
#[derive(Clone, Copy)]
pub(crate) struct RawTable<'a> {
    pub binning: &'a Binning,
    pub features: &'a Features<'a>,
    pub blocks: RowBlocks,
    pub thread_pool: &'a ThreadPool,
    pub collective: &'a (dyn Collective + 'static),
}

impl RawTable<'_> {
    /// A zeroed array for bins. A table that was read from a binned file may be larger than memory,
    /// so its arrays are backed by a file too.
    pub(super) fn allocate<T: Pod + Send + Sync>(
        &self,
        len: usize,
        in_memory: impl FnOnce(usize) -> LargeArray<T>,
    ) -> Result<LargeArray<T>> {
        if self.features.are_binned() {
            LargeArray::zeroed_in_file(len)
        } else {
            Ok(in_memory(len))
        }
    }
}

/// A column whose bins need 16 bits.
#[derive(Debug)]
pub(crate) struct WideColumn {
    pub id: ColumnId,
    pub bin_count: usize,
    /// By row.
    pub bins: LargeArray<Bin>,
}

/// Each column of the table is in one of `bundles`, `wide`, `sparse` and `uncopied`.
#[derive(Debug)]
pub(crate) struct Columns {
    pub bundles: Vec<Bundle>,
    pub wide: Vec<WideColumn>,
    pub sparse: Vec<ColumnId>,
    /// For each block, a list for each `sparse` column: `(row, bin)` of its non-zero values.
    pub sparse_entries: Vec<Jagged<(u16, Bin)>>,
    /// The dense columns that only the tiles hold.
    pub uncopied: Vec<ColumnId>,
}

impl Columns {
    /// No bundle of several columns gets more than `max_codes` codes.
    pub(super) fn new(table: RawTable<'_>, max_codes: usize) -> Result<Self> {
        let RawTable { binning, features, blocks, thread_pool, collective } = table;
        let storage = |id: ColumnId| Storage::of(binning.column(id));
        // A byte must have room for at least a binary column beside it.
        let may_bundle = |id: ColumnId| 2 * binning.column(id).bins() <= BYTE_BINS;
        let (sparse, dense): (Vec<_>, Vec<_>) =
            binning.ids().partition(|&id| storage(id) == Storage::Sparse);
        let copies_all = dense.len() <= MAX_COPIED_COLUMNS;
        let (copied, uncopied): (Vec<_>, Vec<_>) = dense
            .into_iter()
            .partition(|&id| copies_all || may_bundle(id) || storage(id) == Storage::ManyBins);
        let (narrow, wide): (Vec<_>, Vec<_>) =
            copied.into_iter().partition(|&id| storage(id) == Storage::Dense8);

        let wide = wide.iter().zip(bin_dense(table, &wide, |bin| bin)?);
        let reader = features.reader(sparse.iter().map(|&id| binning.column(id).feature));
        let bin_block = |rows| bin_sparse(binning, &sparse, &reader, rows);
        let mut columns = Self {
            bundles: Vec::new(),
            wide: wide
                .map(|(&id, bins)| WideColumn { id, bin_count: binning.column(id).bins(), bins })
                .collect(),
            sparse_entries: thread_pool.map(blocks.iter(), bin_block)?,
            sparse,
            uncopied,
        };

        let mut bundler = Bundler::new(max_codes, thread_pool, collective);
        if columns.try_bundling_sparse(table, &mut bundler)? {
            (columns.sparse, columns.sparse_entries) = (Vec::new(), Vec::new());
        } else {
            bundler.bundles.clear();
        }
        let mut unbundled = Vec::new();
        for (&id, bins) in narrow.iter().zip(bin_dense(table, &narrow, |bin| bin as u8)?) {
            let column = Bundle::of_one(id, binning.column(id).bins(), bins);
            if may_bundle(id) {
                bundler.add(column)?;
            } else {
                unbundled.push(column);
            }
        }
        columns.bundles = bundler.bundles;
        columns.bundles.extend(unbundled);
        Ok(columns)
    }

    /// Adds the sparse columns to `bundler`, and returns whether a few bytes hold them all. That
    /// saves every histogram the extra pass over the rows that a sparse tile needs.
    fn try_bundling_sparse(&self, table: RawTable<'_>, bundler: &mut Bundler<'_>) -> Result<bool> {
        /// Trying a column takes a pass over the rows. Trying more would cost as much as several trees.
        const MAX_COLUMNS: usize = 256;
        let columns = || self.sparse.iter().map(|&id| table.binning.column(id));
        let entries_per_row: f64 = columns().map(|column| column.density).sum();
        let max_bundles = 8 + 2 * entries_per_row as usize;
        if self.sparse.len() > MAX_COLUMNS || columns().any(|column| column.bins() > BYTE_BINS) {
            return Ok(false);
        }
        let non_zero_bins: usize = columns().map(|column| column.value_bins() - 1).sum();
        if non_zero_bins > max_bundles * BYTE_BINS {
            return Ok(false);
        }
        for (index, (&id, column)) in self.sparse.iter().zip(columns()).enumerate() {
            let mut bins = vec![column.zero_bin as u8; table.blocks.rows];
            for (bins, entries) in
                bins.chunks_mut(table.blocks.block_rows).zip(&self.sparse_entries)
            {
                entries
                    .get(index)
                    .iter()
                    .for_each(|&(row, bin)| bins[usize::from(row)] = bin as u8);
            }
            bundler.add(Bundle::of_one(id, column.bins(), bins.into()))?;
            if bundler.bundles.len() > max_bundles {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// An array of bins for each of the columns, in the type that `convert` gives.
fn bin_dense<B: Pod + Send + Sync>(
    table: RawTable<'_>,
    ids: &[ColumnId],
    convert: impl Fn(Bin) -> B + Sync,
) -> Result<Vec<LargeArray<B>>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let (blocks, binner) = (table.blocks, Binner::new(table.binning, table.features, ids));
    let allocate = |_| table.allocate(blocks.rows, |rows| zeroed_in_huge_pages(rows).into());
    let mut columns: Vec<LargeArray<B>> = ids.iter().map(allocate).collect::<Result<_>>()?;
    let by_block = blocks.split_arrays(columns.iter_mut().map(|column| &mut column[..]));
    table.thread_pool.map(blocks.iter().zip(by_block), |(block, mut columns)| {
        binner.bin_block(block, |index, strip, bins| {
            columns[index][strip].iter_mut().zip(bins).for_each(|(out, &bin)| *out = convert(bin));
        });
    })?;
    Ok(columns)
}

/// One block's [`Columns::sparse_entries`]. `reader` must read the features of `ids`.
fn bin_sparse(
    binning: &Binning,
    ids: &[ColumnId],
    reader: &FeatureReader<'_>,
    block: Range<usize>,
) -> Jagged<(u16, Bin)> {
    let mut entries = Vec::new();
    if !ids.is_empty() {
        let rows = Vec::from_iter(block);
        reader.nonzeros(&rows, |row, index, value| entries.push((index as u32, row as u16, value)));
    }
    // Grouping by column before binning brings each column's edges into cache only once.
    let by_column = Jagged::collect(ids.len(), |add| {
        entries.iter().for_each(|&(index, row, value)| add(index as usize, (row, value)));
    });
    drop(entries);
    by_column.map(|index, (row, value)| (row, binning.column(ids[index]).bin(value)))
}
