//! Bins column by column, which is how rows are divided and how tiles are filled.

use std::ops::Range;

use boskage_collective::Collective;
use boskage_data::{FeatureReader, Features};
use boskage_runtime::{LargeArray, Result, ThreadPool, chunk_ranges, zeroed_in_huge_pages};
use boskage_train::binning::{BYTE_BINS, Bin, BinFinder, Binning, ColumnId};
use bytemuck::Pod;

use crate::blocks::Blocks;
use crate::bundles::{self, Bundle};
use crate::layout::{self, Storage};
use crate::lists::Lists;

/// A table with more dense columns holds them only in its tiles. Dividing rows is then slower, but
/// a small part of the work, and the second copy would be most of the memory.
const MAX_COPIED_COLUMNS: usize = 128;

/// The table that is being binned.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub binning: &'a Binning,
    pub features: &'a Features<'a>,
    pub blocks: Blocks,
    pub thread_pool: &'a ThreadPool,
    pub collective: &'a (dyn Collective + 'static),
}

impl Source<'_> {
    /// Bins that come from a file may not fit in memory, so their copies go to one too.
    pub(crate) fn room<T: Pod + Send + Sync>(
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

/// Bins some of the columns, a strip of rows at a time.
pub(crate) struct Binner<'a> {
    reader: FeatureReader<'a>,
    finders: Vec<BinFinder<'a>>,
}

impl<'a> Binner<'a> {
    pub(crate) fn new(source: Source<'a>, ids: &[ColumnId]) -> Self {
        let columns = ids.iter().map(|&id| source.binning.column(id));
        let reader = source.features.reader(columns.clone().map(|column| column.feature));
        Self { reader, finders: columns.map(BinFinder::new).collect() }
    }

    /// Calls `store(index of the column, rows counted from the block's first, bins)`.
    pub(crate) fn bin(
        &self,
        block: Range<usize>,
        mut store: impl FnMut(usize, Range<usize>, &[Bin]),
    ) {
        // An odd number of cache lines, so that the columns do not compete for one place in cache.
        let stride = self.reader.block_rows().min(256) | 8;
        let (mut values, mut bins) = (vec![0.0; stride * self.finders.len()], vec![0; stride]);
        for rows in chunk_ranges(0..block.len(), stride).filter(|_| !self.finders.is_empty()) {
            let in_table = block.start + rows.start..block.start + rows.end;
            self.reader.read(in_table, &mut values, stride);
            for (at, finder) in self.finders.iter().enumerate() {
                finder.find(&values[at * stride..][..rows.len()], &mut bins);
                store(at, rows.clone(), &bins[..rows.len()]);
            }
        }
    }
}

#[derive(Debug)]
pub(crate) struct Columns {
    pub bundles: Vec<Bundle>,
    pub words: Vec<(ColumnId, LargeArray<Bin>)>,
    pub sparse: Vec<ColumnId>,
    /// For each block and `sparse` column, the rows that are not zero, with their bins.
    pub entries: Vec<Lists<(u16, Bin)>>,
    /// The dense columns that have no copy here.
    pub left_out: Vec<ColumnId>,
}

impl Columns {
    /// A bundle of several columns has at most `max_codes`.
    pub(crate) fn new(source: Source<'_>, max_codes: usize) -> Result<Self> {
        let Source { binning, thread_pool, blocks, .. } = source;
        let storage = |id: ColumnId| layout::storage(binning.column(id));
        let may_share = |id: ColumnId| 2 * binning.column(id).bins() <= BYTE_BINS;
        let (sparse, dense): (Vec<_>, Vec<_>) =
            binning.ids().partition(|&id| storage(id) == Storage::Sparse);
        let are_few = dense.len() <= MAX_COPIED_COLUMNS;
        let (copied, left_out): (Vec<_>, Vec<_>) = dense
            .into_iter()
            .partition(|&id| are_few || may_share(id) || storage(id) == Storage::Lone);
        let (bytes, words): (Vec<_>, Vec<_>) =
            copied.into_iter().partition(|&id| storage(id) == Storage::Bytes);

        let reader = source.features.reader(sparse.iter().map(|&id| binning.column(id).feature));
        let mut columns = Self {
            bundles: Vec::new(),
            words: words.iter().copied().zip(bin_dense(source, &words, |bin| bin)?).collect(),
            entries: thread_pool
                .map(blocks.iter(), |rows| bin_sparse(binning, &sparse, &reader, rows))?,
            sparse,
            left_out,
        };
        columns.bundle_sparse(source, max_codes)?;
        let mut alone = Vec::new();
        for (&id, bins) in bytes.iter().zip(bin_dense(source, &bytes, |bin| bin as u8)?) {
            let new = Bundle::of_one(id, binning.column(id).bins(), bins);
            match may_share(id) {
                true => bundles::add(
                    &mut columns.bundles,
                    new,
                    max_codes,
                    (thread_pool, source.collective),
                )?,
                false => alone.push(new),
            }
        }
        columns.bundles.extend(alone);
        Ok(columns)
    }

    /// Sparse columns need a pass of their own over the rows. Where a few bytes can hold them all,
    /// that is spared.
    fn bundle_sparse(&mut self, source: Source<'_>, max_codes: usize) -> Result<()> {
        /// Each takes a pass over all the rows here, and more would outlast a few trees.
        const MAX_COLUMNS: usize = 256;
        let Source { binning, blocks, thread_pool, .. } = source;
        let columns = || self.sparse.iter().map(|&id| binning.column(id));
        let max_bytes = 8 + 2 * columns().map(|column| column.density).sum::<f64>() as usize;
        if self.sparse.len() > MAX_COLUMNS
            || columns().any(|column| column.bins() > BYTE_BINS)
            || columns().map(|column| column.value_bins() - 1).sum::<usize>()
                > max_bytes * BYTE_BINS
        {
            return Ok(());
        }
        let mut bundles = Vec::new();
        for (slot, (&id, column)) in self.sparse.iter().zip(columns()).enumerate() {
            let mut bins = vec![column.zero_bin as u8; blocks.rows];
            for (bins, entries) in bins.chunks_mut(blocks.length).zip(&self.entries) {
                entries.get(slot).iter().for_each(|&(row, bin)| bins[usize::from(row)] = bin as u8);
            }
            bundles::add(
                &mut bundles,
                Bundle::of_one(id, column.bins(), bins.into()),
                max_codes,
                (thread_pool, source.collective),
            )?;
            if bundles.len() > max_bytes {
                return Ok(());
            }
        }
        (self.bundles, self.sparse, self.entries) = (bundles, Vec::new(), Vec::new());
        Ok(())
    }
}

fn bin_dense<B: Pod + Send + Sync>(
    source: Source<'_>,
    ids: &[ColumnId],
    narrow: impl Fn(Bin) -> B + Sync,
) -> Result<Vec<LargeArray<B>>> {
    let (Source { blocks, thread_pool, .. }, binner) = (source, Binner::new(source, ids));
    let room = |_| source.room(blocks.rows, |rows| zeroed_in_huge_pages(rows).into());
    let mut columns: Vec<LargeArray<B>> = ids.iter().map(room).collect::<Result<_>>()?;
    let parts = blocks.deal(columns.iter_mut().map(|column| &mut column[..]));
    thread_pool.map(
        blocks.iter().zip(parts).filter(|_| !ids.is_empty()),
        |(block, mut columns)| {
            binner.bin(block, |at, rows, bins| {
                columns[at][rows].iter_mut().zip(bins).for_each(|(cell, &bin)| *cell = narrow(bin));
            });
        },
    )?;
    Ok(columns)
}

fn bin_sparse(
    binning: &Binning,
    ids: &[ColumnId],
    reader: &FeatureReader<'_>,
    block: Range<usize>,
) -> Lists<(u16, Bin)> {
    let mut entries = Vec::new();
    if !ids.is_empty() {
        let rows = Vec::from_iter(block);
        reader.nonzeros(&rows, |row, slot, value| entries.push((slot as u32, row as u16, value)));
    }
    // Sorted by column first, so that each column's edges are fetched once.
    let values = Lists::collect(ids.len(), |add| {
        entries.iter().for_each(|&(slot, row, value)| add(slot as usize, (row, value)));
    });
    drop(entries);
    values.map(|slot, (row, value)| (row, binning.column(ids[slot]).bin(value)))
}
