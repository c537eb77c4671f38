//! Which columns share a tile, and where their cells are in its histogram.
//!
//! A dense tile holds each row's bins side by side, in groups of eight columns. In its histogram,
//! a cache line holds one bin of a group's eight columns, so a vector scans them all at once.
//! A sparse tile lists only the cells of each row that are not its columns' zero bins.

use super::histogram::LANES;
use crate::binning::{BYTE_BINS, BinnedColumn, Binning, ColumnId};

/// A dense tile's row fills at most one cache line.
const ROW_BYTES: usize = 64;
/// With more bins than this, most are empty at most nodes.
const MOST_DENSE_BINS: usize = 4097;
/// About as many histogram cells as stay in a core's own cache.
const CELLS_IN_CACHE: usize = 1 << 15;
/// Each sparse tile visits every row, so it should find a few entries there.
const ENTRIES_PER_VISIT: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Storage {
    Bytes,
    Words,
    Sparse,
}

#[derive(Debug)]
pub(super) struct Tile {
    pub storage: Storage,
    /// In the order of their first cells.
    pub members: Vec<Member>,
    /// The size of its histogram.
    pub lines: usize,
    /// Roughly, the time that a row takes, in dense cell updates.
    pub row_cost: f64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Member {
    pub id: ColumnId,
    pub first_cell: usize,
    pub bins: usize,
}

impl Tile {
    /// The members of each group of a dense tile. The first has the most bins.
    pub(super) fn groups(&self) -> impl ExactSizeIterator<Item = &[Member]> {
        self.members.chunks(LANES)
    }
}

fn storage(column: &BinnedColumn) -> Storage {
    match column.bins() {
        _ if column.is_mostly_zero() => Storage::Sparse,
        ..=BYTE_BINS => Storage::Bytes,
        ..=MOST_DENSE_BINS if !column.is_categorical() => Storage::Words,
        _ => Storage::Sparse,
    }
}

pub(super) fn tiles(binning: &Binning) -> Vec<Tile> {
    let stored_as = |wanted| {
        let ids = binning.ids().filter(|&id| storage(binning.column(id)) == wanted);
        Vec::from_iter(ids.map(|id| Member { id, first_cell: 0, bins: binning.column(id).bins() }))
    };
    let mut tiles = dense_tiles(Storage::Bytes, stored_as(Storage::Bytes), ROW_BYTES);
    tiles.extend(dense_tiles(Storage::Words, stored_as(Storage::Words), ROW_BYTES / 2));
    tiles.extend(sparse_tiles(stored_as(Storage::Sparse), binning));
    tiles
}

fn dense_tiles(storage: Storage, mut members: Vec<Member>, most_columns: usize) -> Vec<Tile> {
    // Columns with like numbers of bins waste least of each other's lines.
    members.sort_by_key(|member| std::cmp::Reverse(member.bins));
    let largest = members.first().map_or(1, |member| member.bins);
    let columns = (CELLS_IN_CACHE / largest / LANES * LANES).clamp(LANES, most_columns);
    let tile = |members: &mut [Member]| {
        let mut lines = 0;
        for group in members.chunks_mut(LANES) {
            group
                .iter_mut()
                .zip(lines * LANES..)
                .for_each(|(member, cell)| member.first_cell = cell);
            lines += group[0].bins;
        }
        Tile { storage, members: members.to_vec(), lines, row_cost: members.len() as f64 + 4.0 }
    };
    members.chunks_mut(columns).map(tile).collect()
}

fn sparse_tiles(members: Vec<Member>, binning: &Binning) -> Vec<Tile> {
    let density = |member: &Member| binning.column(member.id).density;
    let cells: usize = members.iter().map(|member| member.bins).sum();
    let visits = members.iter().map(density).sum::<f64>() / ENTRIES_PER_VISIT;
    let cells_each = cells.div_ceil(cells.div_ceil(CELLS_IN_CACHE).min(visits as usize).max(1));

    let mut tiles: Vec<Tile> = Vec::new();
    let mut first_cell = cells_each;
    for member in members {
        if first_cell >= cells_each {
            tiles.push(Tile {
                storage: Storage::Sparse,
                members: Vec::new(),
                lines: 0,
                row_cost: 8.0,
            });
            first_cell = 0;
        }
        let last = tiles.len() - 1;
        tiles[last].members.push(Member { first_cell, ..member });
        tiles[last].row_cost += 4.0 * density(&member);
        first_cell += member.bins;
        tiles[last].lines = first_cell.div_ceil(LANES);
    }
    tiles
}
