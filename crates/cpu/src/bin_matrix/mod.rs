//! The binned training table, in which each value has become the number of its bin.
//!
//! It is stored in two ways. Building a histogram reads many columns of each row, so [`tiles`] hold
//! the bins row by row. Splitting a node reads one column, so [`columns`] holds them column by column.
//!
//! A tree that may use only a sample of the columns does better with tiles of just those: its rows are
//! shorter, and so are its histograms. So where the column-major copy has all the columns whose bins
//! fit in a byte, their tiles are filled from it on demand.

mod binner;
mod bundles;
mod columns;
mod fill;
mod jagged;
mod tiles;

use std::sync::{Arc, Mutex};

use boskage_runtime::{LargeArray, Result};
use boskage_train::binning::{Bin, ColumnId, ColumnSet};

pub(crate) use self::binner::Binner;
use self::columns::Columns;
pub(crate) use self::columns::{RawTable, Storage};
use self::jagged::Jagged;
pub(crate) use self::tiles::{
    Field, FieldSource, Group, LANES, LaneColumn, MAX_ROW_WORDS, Tile, Unbundling,
};
use crate::blocks::RowBlocks;

#[derive(Debug)]
pub(crate) struct BinMatrix {
    pub blocks: RowBlocks,
    /// The limit that its bundles were made under.
    pub max_codes: usize,
    /// Of the tiles for all columns: those that are filled on demand, and then the `fixed_tiles`.
    pub shapes: Vec<TileShape>,
    fixed_tiles: Vec<FilledTile>,
    /// The tiles that were last filled on demand. The folds of a cross-validation ask for the same ones.
    latest: Mutex<Option<Arc<ByteTiles>>>,
    pub columns: Columns,
    /// By [`ColumnId`].
    locations: Vec<ColumnLocation>,
}

/// How large a [`Tile`] is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TileShape {
    pub lines: usize,
    pub row_cost: f64,
    /// 0 for a sparse tile.
    pub row_bytes: usize,
}

#[derive(Debug)]
pub(crate) struct FilledTile {
    pub layout: Tile,
    pub bins: TileBins,
}

/// The tiles that were filled on demand, for some of the [`Columns::bundles`].
#[derive(Debug, Default)]
pub(crate) struct ByteTiles {
    bundles: Vec<usize>,
    tiles: Vec<FilledTile>,
}

/// The contents of a tile.
#[derive(Debug)]
pub(crate) enum TileBins {
    /// [`Tile::row_words`] words for each row, and perhaps some that are unused.
    Dense(LargeArray<u64>),
    /// For each block, a list for each row: the histogram cells that it adds to.
    Sparse(Vec<Jagged<u32>>),
    /// The column-major copy serves.
    ManyBins,
}

/// Where a column is read from to split a node. Each index is into that field of [`Columns`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ColumnLocation {
    Bundle(usize),
    Wide(usize),
    Sparse(usize),
    /// `tile` is an index among the fixed tiles.
    InTile {
        tile: usize,
        field: usize,
    },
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
        let mut on_demand = tiles::byte_tiles(table.binning, &columns, 0..columns.bundles.len());
        let mut fixed = tiles::other_tiles(table.binning, &columns);
        let shapes = on_demand.iter().chain(&fixed).map(TileShape::of).collect();
        // Tiles in a file would take too long to fill for each tree. All shards must choose alike.
        let is_in_file = table.collective.total(table.features.are_binned().into())? > 0;
        if is_in_file || !columns.uncopied.is_empty() {
            fixed.splice(..0, on_demand.drain(..));
        }

        let locations = locate_columns(table.binning.columns.len(), &columns, &fixed);
        let fill = |layout: Tile| {
            let bins = match layout.storage {
                Storage::Dense8 | Storage::Dense16 => {
                    let length = table.blocks.rows * layout.row_words();
                    let mut words = table.allocate(length, LargeArray::zeroed)?;
                    fill::fill_dense(&layout, &columns, table, &mut words)?;
                    TileBins::Dense(words)
                }
                Storage::Sparse => {
                    let blocks = columns.sparse_entries.iter().zip(table.blocks.iter());
                    TileBins::Sparse(table.thread_pool.map(blocks, |(entries, rows)| {
                        fill::fill_sparse(&layout, entries, &locations, rows.len())
                    })?)
                }
                Storage::ManyBins => TileBins::ManyBins,
            };
            Ok(FilledTile { layout, bins })
        };
        Ok(Self {
            blocks: table.blocks,
            max_codes,
            shapes,
            fixed_tiles: fixed.into_iter().map(fill).collect::<Result<_>>()?,
            latest: Mutex::default(),
            columns,
            locations,
        })
    }

    /// The tiles on demand for a `sample` of the columns, or for all of them.
    pub(crate) fn byte_tiles(
        &self,
        table: RawTable<'_>,
        sample: Option<&ColumnSet>,
    ) -> Result<Arc<ByteTiles>> {
        if self.fixed_tiles.len() == self.shapes.len() {
            return Ok(Arc::default());
        }
        let is_wanted = |&index: &usize| {
            let mut columns = self.columns.bundles[index].columns.iter();
            sample.is_none_or(|sample| columns.any(|column| sample.contains(column.id)))
        };
        let bundles = Vec::from_iter((0..self.columns.bundles.len()).filter(is_wanted));
        let mut latest = self.latest.lock().unwrap();
        if let Some(latest) = latest.as_ref().filter(|latest| latest.bundles == bundles) {
            return Ok(Arc::clone(latest));
        }

        // Fresh memory takes longer to fault in than to fill, so the last tiles' is reused if it is free.
        let spent = latest.take().and_then(Arc::into_inner).unwrap_or_default();
        let mut spent = spent.tiles.into_iter();
        let fill = |layout: Tile| {
            let length = self.blocks.rows * layout.row_words();
            let mut words = match spent.next().map(|tile| tile.bins) {
                Some(TileBins::Dense(words)) if words.len() >= length => words,
                _ => LargeArray::zeroed(length),
            };
            fill::fill_dense(&layout, &self.columns, table, &mut words)?;
            Ok(FilledTile { layout, bins: TileBins::Dense(words) })
        };
        let layouts = tiles::byte_tiles(table.binning, &self.columns, bundles.iter().copied());
        let tiles = layouts.into_iter().map(fill).collect::<Result<_>>()?;
        Ok(Arc::clone(latest.insert(Arc::new(ByteTiles { bundles, tiles }))))
    }

    /// The tile at an `index` of [`shapes`](Self::shapes). A sample of the columns may need fewer.
    pub(crate) fn tile<'a>(
        &'a self,
        on_demand: &'a ByteTiles,
        index: usize,
    ) -> Option<&'a FilledTile> {
        match index.checked_sub(self.shapes.len() - self.fixed_tiles.len()) {
            Some(index) => self.fixed_tiles.get(index),
            None => on_demand.tiles.get(index),
        }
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
                let FilledTile { layout: tile, bins: TileBins::Dense(words) } =
                    &self.fixed_tiles[tile]
                else {
                    unreachable!("columns are read only from dense tiles");
                };
                let stride = tile.row_words();
                let (word, shift) = tile.field_position(field);
                let words = &words[rows.start * stride + word..rows.end * stride];
                BlockColumn::InTile { words, stride, shift, mask: (1 << tile.storage.bits()) - 1 }
            }
        }
    }

    /// Roughly the memory that the tiles take, without the sparse ones.
    pub(crate) fn dense_bytes(&self) -> usize {
        self.blocks.rows * self.shapes.iter().map(|shape| shape.row_bytes).sum::<usize>()
    }
}

impl TileShape {
    fn of(tile: &Tile) -> Self {
        let row_words = if tile.storage == Storage::Sparse { 0 } else { tile.row_words() };
        Self { lines: tile.lines, row_cost: tile.row_cost, row_bytes: size_of::<u64>() * row_words }
    }
}

/// The location of each of `count` columns.
fn locate_columns(count: usize, columns: &Columns, fixed_tiles: &[Tile]) -> Vec<ColumnLocation> {
    let mut locations = vec![ColumnLocation::Sparse(0); count];
    let mut set = |id: ColumnId, location| locations[id.index()] = location;
    for (tile, Tile { fields, .. }) in fixed_tiles.iter().enumerate() {
        for (field, Field { source, .. }) in fields.iter().enumerate() {
            if let FieldSource::Uncopied(id) = *source {
                set(id, ColumnLocation::InTile { tile, field });
            }
        }
    }
    for (index, bundle) in columns.bundles.iter().enumerate() {
        bundle.columns.iter().for_each(|column| set(column.id, ColumnLocation::Bundle(index)));
    }
    for (index, wide) in columns.wide.iter().enumerate() {
        set(wide.id, ColumnLocation::Wide(index));
    }
    // Sparse columns have no dense copy either, but their entries serve instead of the tile.
    for (index, &id) in columns.sparse.iter().enumerate() {
        set(id, ColumnLocation::Sparse(index));
    }
    locations
}
