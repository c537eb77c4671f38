//! Which columns share a tile, and where their cells are in its histogram.
//!
//! Columns come in groups of eight. In a histogram, a cache line holds one bin of a group's columns,
//! so a vector scans them all at once.

use std::ops::Range;

use boskage_train::binning::{BYTE_BINS, Bin, BinnedColumn, Binning, ColumnId};

use crate::columns::Columns;
use crate::histogram::LANES;

/// A dense tile's row fills at most one cache line.
pub(crate) const ROW_WORDS: usize = 8;
/// With more bins than this, most are empty at most nodes.
const MAX_DENSE_BINS: usize = 4097;
/// About as many histogram cells as stay in a core's own cache.
const CELLS_IN_CACHE: usize = 1 << 15;
/// Each sparse tile visits every row, so it should find a few entries there.
const ENTRIES_PER_VISIT: f64 = 12.0;
/// The time that it takes to fetch a row, in dense cell updates.
const ROW_COST: f64 = 8.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    /// Each row's bins side by side, a byte each.
    Bytes,
    /// The same with two bytes each.
    Words,
    /// For each row, the cells of its bins that are not their columns' zero bins.
    Sparse,
    /// One column with so many bins that a node has few of them. Its cells lie together.
    Lone,
}

impl Storage {
    /// Of one field of a dense tile's row.
    pub(crate) const fn bits(self) -> usize {
        if matches!(self, Self::Bytes) { 8 } else { 16 }
    }
}

#[derive(Debug)]
pub(crate) struct Tile {
    pub storage: Storage,
    /// What a dense tile's row holds, in order.
    pub fields: Vec<Field>,
    /// What is searched.
    pub groups: Vec<Group>,
    /// Pairs of a bundle's cell and a cell of one of its columns, which holds the same rows.
    pub spreads: Vec<(u32, u32)>,
    /// The size of its histogram.
    pub lines: usize,
    /// Roughly, the time that a row takes, in dense cell updates.
    pub row_cost: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Field {
    pub content: Content,
    pub first_cell: usize,
}

/// Where a field's values are copied from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Content {
    Bundle(usize),
    Words(usize),
    /// The table itself.
    LeftOut(ColumnId),
}

#[derive(Debug)]
pub(crate) struct Group {
    /// By lane. A bundle's lane has none.
    pub members: [Option<Member>; LANES],
    pub lines: Range<usize>,
    /// Whether the members' zero bins are left to follow from the node's total.
    pub implies_zeros: bool,
}

impl Group {
    #[inline(always)]
    pub(crate) fn members(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().flatten()
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub id: ColumnId,
    first_cell: u32,
    pub bins: u32,
    pub zero_bin: Bin,
    pub missing_bin: Bin,
    pub is_categorical: bool,
}

impl Member {
    fn new(binning: &Binning, id: ColumnId, first_cell: usize) -> Self {
        let column = binning.column(id);
        Self {
            id,
            first_cell: first_cell as u32,
            bins: column.bins() as u32,
            zero_bin: column.zero_bin,
            missing_bin: column.missing_bin(),
            is_categorical: column.is_categorical(),
        }
    }

    /// Unless it is a lone column.
    #[inline(always)]
    pub(crate) fn cell(&self, bin: impl Into<usize>) -> usize {
        self.first_cell as usize + bin.into() * LANES
    }
}

pub(crate) fn storage(column: &BinnedColumn) -> Storage {
    match column.bins() {
        bins if bins > BYTE_BINS && column.is_categorical() => Storage::Lone,
        _ if column.is_mostly_zero() => Storage::Sparse,
        ..=BYTE_BINS => Storage::Bytes,
        bins if bins <= MAX_DENSE_BINS => Storage::Words,
        _ => Storage::Lone,
    }
}

/// Something that needs a lane of a group.
#[derive(Clone, Copy)]
struct Claim {
    content: Content,
    /// `None` for a bundle of several.
    column: Option<ColumnId>,
    lines: usize,
}

impl Claim {
    fn of_column(binning: &Binning, id: ColumnId, content: Content) -> Self {
        Self { content, column: Some(id), lines: binning.column(id).bins() }
    }
}

/// Lanes of like lengths waste least of each other's lines.
fn longest_first(claims: impl Iterator<Item = Claim>) -> Vec<Claim> {
    let mut claims = Vec::from_iter(claims);
    claims.sort_by_key(|claim| std::cmp::Reverse(claim.lines));
    claims
}

fn claims_of(binning: &Binning, ids: impl Iterator<Item = ColumnId>) -> Vec<Claim> {
    longest_first(ids.map(|id| Claim::of_column(binning, id, Content::LeftOut(id))))
}

pub(crate) fn tiles(binning: &Binning, columns: &Columns) -> Vec<Tile> {
    let bundles = columns.bundles.iter().enumerate().map(|(index, bundle)| Claim {
        content: Content::Bundle(index),
        column: (bundle.members.len() == 1).then_some(bundle.members[0].0),
        lines: bundle.code_count(),
    });
    let words = columns.words.iter().enumerate();
    let words = words.map(|(index, &(id, _))| Claim::of_column(binning, id, Content::Words(index)));
    let others = Vec::from_iter(words.chain(claims_of(binning, columns.left_out.iter().copied())));
    let stored_as = |wanted| {
        let is_wanted = move |id| storage(binning.column(id)) == wanted;
        others.iter().copied().filter(move |claim| claim.column.is_some_and(is_wanted))
    };

    let bytes = longest_first(bundles.chain(stored_as(Storage::Bytes)));
    let mut tiles = dense_tiles(Storage::Bytes, &bytes, binning);
    tiles.iter_mut().for_each(|tile| tile.unbundle(binning, columns));
    tiles.extend(dense_tiles(Storage::Words, &longest_first(stored_as(Storage::Words)), binning));
    tiles.extend(sparse_tiles(&claims_of(binning, columns.sparse.iter().copied()), binning));
    tiles.extend(stored_as(Storage::Lone).map(|claim| {
        let tile = Tile::of(Storage::Lone, &[claim], binning, ROW_COST);
        Tile { lines: claim.lines.div_ceil(LANES), ..tile }
    }));
    tiles
}

impl Tile {
    fn of(storage: Storage, claims: &[Claim], binning: &Binning, row_cost: f64) -> Self {
        let (groups, spreads) = (Vec::new(), Vec::new());
        let mut tile = Self { storage, fields: Vec::new(), groups, spreads, lines: 0, row_cost };
        tile.fields = tile.add_groups(claims, binning, storage == Storage::Sparse);
        tile
    }

    fn add_groups(
        &mut self,
        claims: &[Claim],
        binning: &Binning,
        implies_zeros: bool,
    ) -> Vec<Field> {
        let mut fields = Vec::new();
        for claims in claims.chunks(LANES) {
            let (mut members, lines) = ([None; LANES], self.lines..self.lines + claims[0].lines);
            for ((claim, member), first_cell) in
                claims.iter().zip(&mut members).zip(lines.start * LANES..)
            {
                *member = claim.column.map(|id| Member::new(binning, id, first_cell));
                fields.push(Field { content: claim.content, first_cell });
            }
            self.lines = lines.end;
            self.groups.push(Group { members, lines, implies_zeros });
        }
        fields
    }

    /// Gives cells of their own to the columns of its bundles.
    fn unbundle(&mut self, binning: &Binning, columns: &Columns) {
        let mut members = Vec::new();
        for field in &self.fields {
            if let Content::Bundle(index) = field.content
                && let shared @ [_, _, ..] = &columns.bundles[index].members[..]
            {
                members.extend(shared.iter().map(|(id, bins)| (*id, field.first_cell, bins)));
            }
        }
        members.sort_by_key(|&(id, ..)| std::cmp::Reverse(binning.column(id).bins()));
        let own =
            self.add_groups(&claims_of(binning, members.iter().map(|it| it.0)), binning, true);
        for ((id, shared_cell, bins), own) in members.into_iter().zip(own) {
            let zero_bin = usize::from(binning.column(id).zero_bin);
            let pairs = bins.iter().map(|&bin| usize::from(bin)).enumerate();
            self.spreads.extend(pairs.filter(|&(_, bin)| bin != zero_bin).map(|(code, bin)| {
                ((shared_cell + code * LANES) as u32, (own.first_cell + bin * LANES) as u32)
            }));
        }
    }

    /// The 64-bit words in a dense tile's row.
    pub(crate) fn row_words(&self) -> usize {
        (self.fields.len() * self.storage.bits()).div_ceil(64)
    }

    /// The word of a dense tile's row that holds a field, and the field's lowest bit there.
    pub(crate) fn place_of(&self, field: usize) -> (usize, usize) {
        (field * self.storage.bits() / 64, field * self.storage.bits() % 64)
    }
}

fn dense_tiles(storage: Storage, claims: &[Claim], binning: &Binning) -> Vec<Tile> {
    let longest = claims.first().map_or(1, |claim| claim.lines);
    let fields =
        (CELLS_IN_CACHE / longest / LANES * LANES).clamp(LANES, ROW_WORDS * 64 / storage.bits());
    let tile =
        |claims: &[Claim]| Tile::of(storage, claims, binning, ROW_COST + claims.len() as f64);
    claims.chunks(fields).map(tile).collect()
}

/// The groups are dealt out in turn, which gives the tiles like sizes and like numbers of entries.
fn sparse_tiles(claims: &[Claim], binning: &Binning) -> Vec<Tile> {
    let entries = |claims: &[Claim]| {
        claims.iter().flat_map(|it| it.column).map(|id| binning.column(id).density).sum::<f64>()
    };
    let cells: usize = claims.iter().map(|claim| claim.lines).sum();
    let groups = claims.len().div_ceil(LANES);
    let count = cells
        .div_ceil(CELLS_IN_CACHE)
        .min((entries(claims) / ENTRIES_PER_VISIT).ceil() as usize)
        .clamp(1, groups.max(1));
    let tile = |first| {
        let claims = claims.chunks(LANES).skip(first).step_by(count).collect::<Vec<_>>().concat();
        Tile::of(Storage::Sparse, &claims, binning, 2.0 * ROW_COST + 4.0 * entries(&claims))
    };
    (0..count.min(groups)).map(tile).collect()
}
