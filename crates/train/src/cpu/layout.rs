//! Which columns share a tile, and where their cells are in its histogram.
//!
//! Columns come in groups of eight. In a histogram, a cache line holds one bin of a group's columns,
//! so a vector scans them all at once.

use std::ops::Range;

use super::histogram::LANES;
use crate::binning::{BYTE_BINS, Bin, BinnedColumn, Binning, ColumnId};

/// A dense tile's row fills at most one cache line.
const ROW_BYTES: usize = 64;
/// With more bins than this, most are empty at most nodes.
const MOST_DENSE_BINS: usize = 4097;
/// About as many histogram cells as stay in a core's own cache.
const CELLS_IN_CACHE: usize = 1 << 15;
/// Each sparse tile visits every row, so it should find a few entries there.
const ENTRIES_PER_VISIT: f64 = 12.0;
/// The time that it takes to fetch a row, in dense cell updates.
const ROW_COST: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Storage {
    /// Each row's bins side by side, a byte each.
    Bytes,
    /// The same with two bytes each.
    Words,
    /// For each row, the cells of its bins that are not their columns' zero bins.
    Sparse,
    /// One column with so many bins that a node has few of them. Its cells lie together.
    Lone,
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
    pub zero_bin: Bin,
    pub missing_bin: Bin,
    pub is_categorical: bool,
}

impl Member {
    /// The lines that hold its cells, if it is in a group.
    #[inline(always)]
    pub(super) fn lines(&self) -> Range<usize> {
        self.first_cell / LANES..self.first_cell / LANES + self.bins
    }
}

impl Tile {
    /// The size of a dense tile's row.
    pub(super) fn row_bytes(&self) -> usize {
        self.groups().len() * LANES * if self.storage == Storage::Words { 2 } else { 1 }
    }

    /// The members of each group. The first has the most bins.
    pub(super) fn groups(&self) -> impl ExactSizeIterator<Item = &[Member]> {
        self.members.chunks(LANES)
    }
}

pub(super) fn storage(column: &BinnedColumn) -> Storage {
    match column.bins() {
        bins if bins > BYTE_BINS && column.is_categorical() => Storage::Lone,
        _ if column.is_mostly_zero() => Storage::Sparse,
        ..=BYTE_BINS => Storage::Bytes,
        bins if bins <= MOST_DENSE_BINS => Storage::Words,
        _ => Storage::Lone,
    }
}

pub(super) fn tiles(binning: &Binning) -> Vec<Tile> {
    let stored_as = |wanted| {
        let columns =
            binning.ids().zip(&binning.columns).filter(|(_, column)| storage(column) == wanted);
        let mut members = Vec::from_iter(columns.map(|(id, column)| Member {
            id,
            first_cell: 0,
            bins: column.bins(),
            zero_bin: column.zero_bin,
            missing_bin: column.missing_bin(),
            is_categorical: column.is_categorical(),
        }));
        // Columns with like numbers of bins waste least of each other's lines.
        members.sort_by_key(|member| std::cmp::Reverse(member.bins));
        members
    };
    let lone = |member: Member| Tile {
        storage: Storage::Lone,
        members: vec![member],
        lines: member.bins.div_ceil(LANES),
        row_cost: 2.0 * ROW_COST,
    };
    let mut tiles = dense_tiles(Storage::Bytes, &stored_as(Storage::Bytes), ROW_BYTES);
    tiles.extend(dense_tiles(Storage::Words, &stored_as(Storage::Words), ROW_BYTES / 2));
    tiles.extend(sparse_tiles(&stored_as(Storage::Sparse), binning));
    tiles.extend(stored_as(Storage::Lone).into_iter().map(lone));
    tiles
}

fn grouped(storage: Storage, members: &[Member], row_cost: f64) -> Tile {
    let (mut members, mut lines) = (members.to_vec(), 0);
    for group in members.chunks_mut(LANES) {
        group.iter_mut().zip(lines * LANES..).for_each(|(member, cell)| member.first_cell = cell);
        lines += group[0].bins;
    }
    Tile { storage, members, lines, row_cost }
}

fn dense_tiles(storage: Storage, members: &[Member], most_columns: usize) -> Vec<Tile> {
    let largest = members.first().map_or(1, |member| member.bins);
    let columns = (CELLS_IN_CACHE / largest / LANES * LANES).clamp(LANES, most_columns);
    members
        .chunks(columns)
        .map(|members| grouped(storage, members, ROW_COST + members.len() as f64))
        .collect()
}

/// The groups are dealt out in turn, which gives the tiles like sizes and like numbers of entries.
fn sparse_tiles(members: &[Member], binning: &Binning) -> Vec<Tile> {
    let entries =
        |members: &[Member]| members.iter().map(|it| binning.column(it.id).density).sum::<f64>();
    let cells: usize = members.iter().map(|member| member.bins).sum();
    let groups = members.len().div_ceil(LANES);
    let count = cells
        .div_ceil(CELLS_IN_CACHE)
        .min((entries(members) / ENTRIES_PER_VISIT).ceil() as usize)
        .clamp(1, groups.max(1));
    let tile = |first| {
        let members = members.chunks(LANES).skip(first).step_by(count).collect::<Vec<_>>().concat();
        grouped(Storage::Sparse, &members, 4.0 * (ROW_COST + entries(&members)))
    };
    (0..count.min(groups)).map(tile).collect()
}
