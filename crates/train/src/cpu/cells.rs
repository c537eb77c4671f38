//! The binned table: by tile for building histograms, and by column for dividing rows.

use std::ops::Range;

use boskage_data::{Features, Reader};
use boskage_runtime::{Result, Workers, spans};
use bytemuck::Pod;

use super::histogram::{LANES, Line};
use super::layout::{self, Storage, Tile};
use crate::binning::{Bin, BinnedColumn, Binning, ColumnId};

#[derive(Debug)]
pub(super) struct Cells {
    pub block_rows: usize,
    pub tiles: Vec<Tile>,
    pub blocks: Vec<BlockCells>,
    homes: Vec<Home>,
}

/// Which of a block's stores holds a column, and at which index.
#[derive(Clone, Copy, Debug)]
enum Home {
    Bytes(usize),
    Words(usize),
    Sparse(usize),
}

#[derive(Debug, Default)]
pub(super) struct BlockCells {
    pub rows: Range<usize>,
    pub tiles: Vec<TileCells>,
    bytes: Vec<u8>,
    words: Vec<Bin>,
    sparse: Lists<(u16, Bin)>,
}

#[derive(Debug)]
pub(super) enum TileCells {
    /// Row after row, and within a row group after group.
    Dense(Vec<Line>),
    /// The histogram cells of each row.
    Sparse(Lists<u32>),
    /// The column is read as it is.
    Lone,
}

/// One column's bins in one block.
#[derive(Clone, Copy)]
pub(super) enum ColumnCells<'a> {
    Bytes(&'a [u8]),
    Words(&'a [Bin]),
    /// The rows that are not zero, with their bins.
    Sparse(&'a [(u16, Bin)]),
}

impl Cells {
    pub(super) fn new(
        binning: &Binning,
        features: &Features<'_>,
        block_rows: usize,
        workers: &Workers,
    ) -> Result<Self> {
        let mut stores: [Vec<&BinnedColumn>; 3] = Default::default();
        let home = |column| {
            let (store, home): (usize, fn(usize) -> Home) = match layout::storage(column) {
                Storage::Bytes => (0, Home::Bytes),
                Storage::Words | Storage::Lone => (1, Home::Words),
                Storage::Sparse => (2, Home::Sparse),
            };
            stores[store].push(column);
            home(stores[store].len() - 1)
        };
        let homes: Vec<Home> = binning.columns.iter().map(home).collect();
        let [bytes, words, sparse] = stores.map(|columns| Store {
            reader: features.reader(columns.iter().map(|column| column.feature)),
            columns,
        });

        let tiles = layout::tiles(binning);
        let blocks = workers.map(spans(0..features.rows(), block_rows), |rows| {
            let mut block = BlockCells {
                bytes: bytes.bin_dense(rows.clone(), |bin| bin as u8),
                words: words.bin_dense(rows.clone(), |bin| bin),
                sparse: sparse.bin_sparse(rows.clone()),
                tiles: Vec::new(),
                rows,
            };
            block.tiles = tiles.iter().map(|tile| block.arrange(tile, &homes)).collect();
            block
        })?;
        Ok(Self { block_rows, tiles, blocks, homes })
    }

    pub(super) fn column(&self, block: usize, id: ColumnId) -> ColumnCells<'_> {
        self.blocks[block].column(self.homes[id.index()])
    }
}

/// The columns that are stored one way.
struct Store<'a> {
    columns: Vec<&'a BinnedColumn>,
    reader: Reader<'a>,
}

impl Store<'_> {
    /// Column after column.
    fn bin_dense<B: Copy + Default>(
        &self,
        block: Range<usize>,
        narrow: impl Fn(Bin) -> B,
    ) -> Vec<B> {
        let stride = self.reader.block_rows();
        let mut stored = vec![B::default(); block.len() * self.columns.len()];
        let (mut values, mut bins) = (vec![0.0; stride * self.columns.len()], vec![0; stride]);
        for rows in spans(block.clone(), stride) {
            self.reader.read(rows.clone(), &mut values, stride);
            let sources = self.columns.iter().zip(values.chunks(stride));
            for ((column, values), stored) in sources.zip(stored.chunks_mut(block.len())) {
                column.bin_all(&values[..rows.len()], &mut bins);
                let stored = &mut stored[rows.start - block.start..][..rows.len()];
                stored.iter_mut().zip(&bins).for_each(|(cell, &bin)| *cell = narrow(bin));
            }
        }
        stored
    }

    fn bin_sparse(&self, block: Range<usize>) -> Lists<(u16, Bin)> {
        let mut entries = Vec::new();
        if !self.columns.is_empty() {
            let rows = Vec::from_iter(block);
            self.reader
                .nonzeros(&rows, |row, slot, value| entries.push((slot as u32, row as u16, value)));
        }
        // Sorted by column first, so that each column's edges are fetched once.
        let values = Lists::collect(self.columns.len(), |add| {
            entries.iter().for_each(|&(slot, row, value)| add(slot as usize, (row, value)));
        });
        let binned = self.columns.iter().enumerate().flat_map(|(slot, column)| {
            values.get(slot).iter().map(|&(row, value)| (row, column.bin(value)))
        });
        let mut items = Vec::with_capacity(entries.len());
        items.extend(binned);
        Lists { items, ends: values.ends }
    }
}

impl BlockCells {
    fn column(&self, home: Home) -> ColumnCells<'_> {
        let rows = self.rows.len();
        match home {
            Home::Bytes(index) => ColumnCells::Bytes(&self.bytes[index * rows..][..rows]),
            Home::Words(index) => ColumnCells::Words(&self.words[index * rows..][..rows]),
            Home::Sparse(index) => ColumnCells::Sparse(self.sparse.get(index)),
        }
    }

    fn arrange(&self, tile: &Tile, homes: &[Home]) -> TileCells {
        let (mut bytes, mut words, mut sparse) = (Vec::new(), Vec::new(), Vec::new());
        for member in &tile.members {
            match self.column(homes[member.id.index()]) {
                ColumnCells::Bytes(bins) => bytes.push(bins),
                ColumnCells::Words(bins) => words.push(bins),
                ColumnCells::Sparse(entries) => sparse.push((member, entries)),
            }
        }
        match tile.storage {
            Storage::Bytes => TileCells::Dense(interleave(&bytes)),
            Storage::Words => TileCells::Dense(interleave(&words)),
            Storage::Lone => TileCells::Lone,
            Storage::Sparse => TileCells::Sparse(Lists::collect(self.rows.len(), |add| {
                for (member, entries) in &sparse {
                    for &(row, bin) in entries.iter().filter(|entry| entry.1 != member.zero_bin) {
                        add(row.into(), (member.first_cell + usize::from(bin) * LANES) as u32);
                    }
                }
            })),
        }
    }
}

fn interleave<B: Pod>(columns: &[&[B]]) -> Vec<Line> {
    const ROWS_IN_CACHE: usize = 256;
    let (rows, width) = (columns[0].len(), columns.len().next_multiple_of(LANES));
    let mut lines =
        bytemuck::zeroed_vec((rows * width * size_of::<B>()).div_ceil(size_of::<Line>()));
    let cells: &mut [B] = bytemuck::cast_slice_mut(&mut lines);
    for (rows, out) in spans(0..rows, ROWS_IN_CACHE).zip(cells.chunks_mut(ROWS_IN_CACHE * width)) {
        for (at, column) in columns.iter().enumerate() {
            out.chunks_exact_mut(width)
                .zip(&column[rows.clone()])
                .for_each(|(row, &bin)| row[at] = bin);
        }
    }
    lines
}

/// Many short lists in one allocation.
#[derive(Debug, Default)]
pub(super) struct Lists<T> {
    /// 0, and then where each list ends.
    ends: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    /// `produce` is run twice, and names each item's list both times.
    fn collect(lists: usize, produce: impl Fn(&mut dyn FnMut(usize, T))) -> Self {
        let mut ends = vec![0u32; lists + 1];
        produce(&mut |list, _| ends[list + 1] += 1);
        let mut total = 0;
        ends.iter_mut().for_each(|end| total += std::mem::replace(end, total));
        let mut items = vec![T::default(); total as usize];
        produce(&mut |list, item| {
            items[ends[list + 1] as usize] = item;
            ends[list + 1] += 1;
        });
        Self { ends, items }
    }

    #[inline(always)]
    pub(super) fn get(&self, list: usize) -> &[T] {
        &self.items[self.ends[list] as usize..self.ends[list + 1] as usize]
    }
}
