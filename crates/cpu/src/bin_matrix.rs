//! The binned table: by tile for building histograms, and by column for dividing rows.

use std::ops::Range;

use boskage_runtime::{LargeArray, Result, chunk_ranges};
use boskage_train::binning::{Bin, ColumnId};

use crate::blocks::Blocks;
use crate::columns::{Binner, Columns, Source};
use crate::layout::{self, Content, Storage, Tile};
use crate::lists::Lists;

#[derive(Debug)]
pub(crate) struct BinMatrix {
    pub blocks: Blocks,
    pub max_codes: usize,
    pub tiles: Vec<Tile>,
    pub by_tile: Vec<TileCells>,
    pub columns: Columns,
    homes: Vec<Home>,
}

#[derive(Debug)]
pub(crate) enum TileCells {
    /// Row after row.
    Dense(LargeArray<u64>),
    /// For each block, the histogram cells of each row.
    Sparse(Vec<Lists<u32>>),
    /// The column is read as it is.
    Lone,
}

/// Where a column is read from to divide rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Home {
    Bundle(usize),
    Words(usize),
    Sparse(usize),
    Field { tile: usize, field: usize },
}

/// One home's values in one block.
#[derive(Clone, Copy)]
pub(crate) enum ColumnCells<'a> {
    Bytes(&'a [u8]),
    Words(&'a [Bin]),
    /// The rows that are not zero, with their bins.
    Sparse(&'a [(u16, Bin)]),
    /// Row `i` has `words[i * stride] >> shift & mask`.
    Field {
        words: &'a [u64],
        stride: usize,
        shift: usize,
        mask: u64,
    },
}

impl BinMatrix {
    pub(crate) fn new(source: Source<'_>, max_codes: usize) -> Result<Self> {
        let columns = Columns::new(source, max_codes)?;
        let tiles = layout::tiles(source.binning, &columns);
        let mut homes = vec![Home::Sparse(0); source.binning.columns.len()];
        let mut settle = |id: ColumnId, home| homes[id.index()] = home;
        for (tile, fields) in tiles.iter().map(|tile| &tile.fields).enumerate() {
            for (field, content) in fields.iter().map(|field| field.content).enumerate() {
                match content {
                    Content::Bundle(index) => {
                        let members = &columns.bundles[index].members;
                        members.iter().for_each(|member| settle(member.0, Home::Bundle(index)));
                    }
                    Content::Words(index) => settle(columns.words[index].0, Home::Words(index)),
                    Content::LeftOut(id) => settle(id, Home::Field { tile, field }),
                }
            }
        }
        columns.sparse.iter().enumerate().for_each(|(slot, &id)| settle(id, Home::Sparse(slot)));

        let blocks = source.blocks;
        let mut bin_matrix = Self { blocks, max_codes, tiles, by_tile: Vec::new(), columns, homes };
        let by_tile = bin_matrix.tiles.iter().map(|tile| match tile.storage {
            Storage::Bytes | Storage::Words => {
                bin_matrix.interleave(tile, source).map(TileCells::Dense)
            }
            Storage::Sparse => {
                let lists =
                    source.thread_pool.map(0..blocks.count(), |block| bin_matrix.list(tile, block));
                lists.map(TileCells::Sparse)
            }
            Storage::Lone => Ok(TileCells::Lone),
        });
        bin_matrix.by_tile = by_tile.collect::<Result<_>>()?;
        Ok(bin_matrix)
    }

    pub(crate) fn home(&self, id: ColumnId) -> Home {
        self.homes[id.index()]
    }

    /// The column's bin for each value in its home, if those are not bins themselves.
    pub(crate) fn bins_of_codes(&self, id: ColumnId) -> Option<&[u8]> {
        let Home::Bundle(index) = self.home(id) else { return None };
        let shared @ [_, _, ..] = &self.columns.bundles[index].members[..] else { return None };
        shared.iter().find(|member| member.0 == id).map(|member| &member.1[..])
    }

    #[inline(always)]
    pub(crate) fn column(&self, block: usize, home: Home) -> ColumnCells<'_> {
        let rows = self.blocks.get(block);
        match home {
            Home::Bundle(index) => ColumnCells::Bytes(&self.columns.bundles[index].codes[rows]),
            Home::Words(index) => ColumnCells::Words(&self.columns.words[index].1[rows]),
            Home::Sparse(slot) => ColumnCells::Sparse(self.columns.entries[block].get(slot)),
            Home::Field { tile, field } => {
                let (TileCells::Dense(words), tile) = (&self.by_tile[tile], &self.tiles[tile])
                else {
                    unreachable!("only a dense tile is a column's home");
                };
                let (stride, (word, shift)) = (tile.row_words(), tile.place_of(field));
                let words = &words[rows.start * stride + word..rows.end * stride];
                ColumnCells::Field { words, stride, shift, mask: (1 << tile.storage.bits()) - 1 }
            }
        }
    }

    /// The bins that all tiles and copies hold.
    pub(crate) fn dense_bytes(&self) -> usize {
        let dense = self.tiles.iter().filter(|tile| tile.storage != Storage::Sparse);
        self.blocks.rows * dense.map(|tile| 8 * tile.row_words()).sum::<usize>()
    }

    fn interleave(&self, tile: &Tile, source: Source<'_>) -> Result<LargeArray<u64>> {
        const ROWS_IN_CACHE: usize = 256;
        let left_out =
            tile.fields.iter().enumerate().filter_map(|(at, field)| match field.content {
                Content::LeftOut(id) => Some((at, id)),
                _ => None,
            });
        let (places, ids): (Vec<_>, Vec<_>) = left_out.unzip();
        let (binner, stride) = (Binner::new(source, &ids), tile.row_words());
        let mut words = source.room(self.blocks.rows * stride, LargeArray::zeroed)?;
        let parts = self.blocks.iter().zip(words.chunks_mut(self.blocks.length * stride));
        source.thread_pool.map(parts, |(block, words)| {
            binner.bin(block.clone(), |at, rows, bins| {
                write_field(tile, places[at], words, rows, bins)
            });
            for rows in chunk_ranges(0..block.len(), ROWS_IN_CACHE) {
                let in_shard = block.start + rows.start..block.start + rows.end;
                for (at, field) in tile.fields.iter().enumerate() {
                    let (rows, in_shard) = (rows.clone(), in_shard.clone());
                    match field.content {
                        Content::Bundle(index) => {
                            let codes = &self.columns.bundles[index].codes[in_shard];
                            write_field(tile, at, words, rows, codes);
                        }
                        Content::Words(index) => {
                            write_field(
                                tile,
                                at,
                                words,
                                rows,
                                &self.columns.words[index].1[in_shard],
                            );
                        }
                        Content::LeftOut(_) => {}
                    }
                }
            }
        })?;
        Ok(words)
    }

    fn list(&self, tile: &Tile, block: usize) -> Lists<u32> {
        Lists::collect(self.blocks.get(block).len(), |add| {
            for member in tile.groups.iter().flat_map(|group| group.members()) {
                let ColumnCells::Sparse(entries) = self.column(block, self.home(member.id)) else {
                    unreachable!("a sparse tile has only sparse columns");
                };
                for &(row, bin) in entries.iter().filter(|entry| entry.1 != member.zero_bin) {
                    add(row.into(), member.cell(bin) as u32);
                }
            }
        })
    }
}

#[inline(always)]
fn write_field<B: Copy + Into<u64>>(
    tile: &Tile,
    field: usize,
    words: &mut [u64],
    rows: Range<usize>,
    values: &[B],
) {
    let (stride, (word, shift)) = (tile.row_words(), tile.place_of(field));
    let words = words[rows.start * stride + word..].iter_mut().step_by(stride);
    words.zip(values).for_each(|(word, &value)| *word |= value.into() << shift);
}
