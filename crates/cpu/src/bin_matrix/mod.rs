//! The binned training table, in which each value has become the number of its bin.
//!
//! It is stored in two ways. Building a histogram reads many columns of each row, so [`tiles`] hold
//! the bins row by row. Splitting a node reads one column, so [`columns`] holds them column by column.

mod bundles;
mod columns;
mod jagged;
mod tiles;

use std::ops::Range;

use boskage_runtime::{LargeArray, Result, chunk_ranges};
use boskage_train::binning::{Bin, ColumnId};

use self::columns::{Binner, Columns};
pub(crate) use self::columns::{RawTable, Storage};
use self::jagged::Jagged;
pub(crate) use self::tiles::{Field, FieldSource, Group, LANES, LaneColumn, MAX_ROW_WORDS, Tile};
use crate::blocks::RowBlocks;

#[derive(Debug)]
pub(crate) struct BinMatrix {
    pub blocks: RowBlocks,
    /// The limit that its bundles were made under.
    pub max_codes: usize,
    pub tiles: Vec<Tile>,
    /// One for each tile.
    pub tile_bins: Vec<TileBins>,
    pub columns: Columns,
    /// By [`ColumnId`].
    locations: Vec<ColumnLocation>,
}

/// The contents of a tile.
#[derive(Debug)]
pub(crate) enum TileBins {
    /// [`Tile::row_words`] words for each row.
    Dense(LargeArray<u64>),
    /// For each block, a list for each row: the histogram cells that it adds to.
    Sparse(Vec<Jagged<u32>>),
    /// The tile is one column, so the column-major copy serves.
    ManyBins,
}

/// Where a column is read from to split a node. Each index is into that field of [`Columns`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ColumnLocation {
    Bundle(usize),
    Wide(usize),
    Sparse(usize),
    InTile { tile: usize, field: usize },
}

/// One block's part of a column. Rows are counted from the block's first.
#[derive(Clone, Copy)]
pub(crate) enum BlockColumn<'a> {
    /// Bins, or the codes of a bundle.
    Bytes(&'a [u8]),
    Wide(&'a [Bin]),
    /// `(row, bin)` of each non-zero value.
    Sparse(&'a [(u16, Bin)]),
    /// The bin of row `i` is `words[i * stride] >> shift & mask`.
    InTile {
        words: &'a [u64],
        stride: usize,
        shift: usize,
        mask: u64,
    },
}

impl BinMatrix {
    pub(crate) fn new(table: RawTable<'_>, max_codes: usize) -> Result<Self> {
        let columns = Columns::new(table, max_codes)?;
        let tiles = tiles::lay_out(table.binning, &columns);
        let locations = locate_columns(table.binning.columns.len(), &columns, &tiles);
        let mut matrix = Self {
            blocks: table.blocks,
            max_codes,
            tiles,
            tile_bins: Vec::new(),
            columns,
            locations,
        };
        let tile_bins = matrix.tiles.iter().map(|tile| match tile.storage {
            Storage::Dense8 | Storage::Dense16 => {
                matrix.fill_dense(tile, table).map(TileBins::Dense)
            }
            Storage::Sparse => {
                let fill_block = |block| matrix.fill_sparse(tile, block);
                table.thread_pool.map(0..table.blocks.count(), fill_block).map(TileBins::Sparse)
            }
            Storage::ManyBins => Ok(TileBins::ManyBins),
        });
        matrix.tile_bins = tile_bins.collect::<Result<_>>()?;
        Ok(matrix)
    }

    pub(crate) fn location(&self, id: ColumnId) -> ColumnLocation {
        self.locations[id.index()]
    }

    /// The column's bin for each code, if it shares a bundle with others.
    pub(crate) fn bin_of_code(&self, id: ColumnId) -> Option<&[u8]> {
        let ColumnLocation::Bundle(index) = self.location(id) else { return None };
        let bundle = &self.columns.bundles[index];
        let column = bundle.columns.iter().find(|column| column.id == id)?;
        bundle.is_shared().then_some(&column.bin_of_code)
    }

    #[inline(always)]
    pub(crate) fn column(&self, block: usize, location: ColumnLocation) -> BlockColumn<'_> {
        let (columns, rows) = (&self.columns, self.blocks.get(block));
        match location {
            ColumnLocation::Bundle(index) => {
                BlockColumn::Bytes(&columns.bundles[index].codes[rows])
            }
            ColumnLocation::Wide(index) => BlockColumn::Wide(&columns.wide[index].bins[rows]),
            ColumnLocation::Sparse(index) => {
                BlockColumn::Sparse(columns.sparse_entries[block].get(index))
            }
            ColumnLocation::InTile { tile, field } => {
                let TileBins::Dense(words) = &self.tile_bins[tile] else {
                    unreachable!("columns are read only from dense tiles");
                };
                let tile = &self.tiles[tile];
                let stride = tile.row_words();
                let (word, shift) = tile.field_position(field);
                let words = &words[rows.start * stride + word..rows.end * stride];
                BlockColumn::InTile { words, stride, shift, mask: (1 << tile.storage.bits()) - 1 }
            }
        }
    }

    /// Roughly the memory that the tiles take, without the sparse ones.
    pub(crate) fn dense_bytes(&self) -> usize {
        let dense = self.tiles.iter().filter(|tile| tile.storage != Storage::Sparse);
        self.blocks.rows * dense.map(|tile| size_of::<u64>() * tile.row_words()).sum::<usize>()
    }

    /// Interleaves a dense tile's fields. Those that have no column-major copy are binned here.
    fn fill_dense(&self, tile: &Tile, table: RawTable<'_>) -> Result<LargeArray<u64>> {
        /// Each strip of rows stays in cache while all its fields are written.
        const STRIP_ROWS: usize = 256;
        let (mut uncopied_fields, mut uncopied_ids) = (Vec::new(), Vec::new());
        for (field, Field { source, .. }) in tile.fields.iter().enumerate() {
            if let FieldSource::Uncopied(id) = *source {
                uncopied_fields.push(field);
                uncopied_ids.push(id);
            }
        }
        let binner = Binner::new(table, &uncopied_ids);
        let stride = tile.row_words();
        let mut words = table.allocate(self.blocks.rows * stride, LargeArray::zeroed)?;
        let by_block = self.blocks.iter().zip(words.chunks_mut(self.blocks.block_rows * stride));
        table.thread_pool.map(by_block, |(block, words)| {
            binner.bin_block(block.clone(), |index, strip, bins| {
                write_field(tile, uncopied_fields[index], words, strip, bins);
            });
            for strip in chunk_ranges(0..block.len(), STRIP_ROWS) {
                for (field, Field { source, .. }) in tile.fields.iter().enumerate() {
                    let in_shard = block.start + strip.start..block.start + strip.end;
                    match *source {
                        FieldSource::Bundle(index) => {
                            let codes = &self.columns.bundles[index].codes[in_shard];
                            write_field(tile, field, words, strip.clone(), codes);
                        }
                        FieldSource::Wide(index) => {
                            let bins = &self.columns.wide[index].bins[in_shard];
                            write_field(tile, field, words, strip.clone(), bins);
                        }
                        FieldSource::Uncopied(_) => {}
                    }
                }
            }
        })?;
        Ok(words)
    }

    /// Transposes one block of a sparse tile's columns into a list of cells for each row.
    fn fill_sparse(&self, tile: &Tile, block: usize) -> Jagged<u32> {
        Jagged::collect(self.blocks.get(block).len(), |add| {
            for column in tile.groups.iter().flat_map(Group::columns) {
                let BlockColumn::Sparse(entries) = self.column(block, self.location(column.id))
                else {
                    unreachable!("a sparse tile has only sparse columns");
                };
                for &(row, bin) in entries.iter().filter(|&&(_, bin)| bin != column.zero_bin) {
                    add(row.into(), column.cell(bin) as u32);
                }
            }
        })
    }
}

/// The location of each of `count` columns.
fn locate_columns(count: usize, columns: &Columns, tiles: &[Tile]) -> Vec<ColumnLocation> {
    let mut locations = vec![ColumnLocation::Sparse(0); count];
    let mut set = |id: ColumnId, location| locations[id.index()] = location;
    for (tile, Tile { fields, .. }) in tiles.iter().enumerate() {
        for (field, Field { source, .. }) in fields.iter().enumerate() {
            match *source {
                FieldSource::Bundle(index) => {
                    for column in &columns.bundles[index].columns {
                        set(column.id, ColumnLocation::Bundle(index));
                    }
                }
                FieldSource::Wide(index) => {
                    set(columns.wide[index].id, ColumnLocation::Wide(index))
                }
                FieldSource::Uncopied(id) => set(id, ColumnLocation::InTile { tile, field }),
            }
        }
    }
    // Sparse columns have no dense copy either, but their entries serve instead of the tile.
    for (index, &id) in columns.sparse.iter().enumerate() {
        set(id, ColumnLocation::Sparse(index));
    }
    locations
}

/// Writes one field of some of a block's `rows` into `words`, where it is still zero.
#[inline(always)]
fn write_field<B: Copy + Into<u64>>(
    tile: &Tile,
    field: usize,
    words: &mut [u64],
    rows: Range<usize>,
    values: &[B],
) {
    let stride = tile.row_words();
    let (word, shift) = tile.field_position(field);
    let words = words[rows.start * stride + word..].iter_mut().step_by(stride);
    words.zip(values).for_each(|(word, &value)| *word |= value.into() << shift);
}
