//! Which columns share a tile, and where each bin's cell is in the tile's histogram.
//!
//! A histogram is an array of cache *lines*, each of eight cells. Columns come in *groups* of eight,
//! one in each *lane* of the line, so that one SIMD vector scans the same bin of them all:
//!
//! ```text
//!            lane 0     lane 1    ...   lane 7
//! line 0    a, bin 0   b, bin 0        h, bin 0   \
//! line 1    a, bin 1   b, bin 1        h, bin 1    | a group: as many lines as
//! line 2    a, bin 2   b, bin 2        (unused)   /  its longest column has bins
//! line 3    i, bin 0   j, bin 0        p, bin 0      the next group
//! ```
//!
//! A bundle takes a lane too, with a cell for each code, and rows are added there. Each of its
//! columns has a lane in a later group, which is then summed from the bundle's cells.

use std::cmp::Reverse;
use std::ops::Range;

use boskage_train::binning::{Bin, Binning, ColumnId};

use super::columns::{Columns, Storage};

/// The cells in a line, and so the columns in a group.
pub(crate) const LANES: usize = 8;
/// A dense tile's row fills at most one cache line: this many 64-bit words.
pub(crate) const MAX_ROW_WORDS: usize = 8;
/// About as many cells as stay in a core's L2 cache.
const CELLS_IN_CACHE: usize = 1 << 15;
/// Each sparse tile visits every row, so it should find about this many entries there.
const ENTRIES_PER_VISIT: f64 = 12.0;
/// The time to fetch a row. All costs are in units of one update of a dense tile's cell.
const ROW_FETCH_COST: f64 = 8.0;

#[derive(Debug)]
pub(crate) struct Tile {
    pub storage: Storage,
    /// What a row adds to, in the order in which a dense tile's row holds it.
    pub fields: Vec<Field>,
    /// What is searched for splits.
    pub groups: Vec<Group>,
    pub unbundling: Unbundling,
    /// The length of the histogram.
    pub lines: usize,
    /// The approximate cost of adding one row to the histogram.
    pub row_cost: f64,
}

/// For each cell of a bundled column, the cells of the bundle's codes that stand for its bin.
#[derive(Debug, Default)]
pub(crate) struct Unbundling {
    /// `(cell, how many of the sources are its own)`.
    sums: Vec<(u32, u32)>,
    sources: Vec<u32>,
}

impl Unbundling {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, &[u32])> {
        let mut rest = &self.sources[..];
        self.sums.iter().map(move |&(cell, count)| {
            let own;
            (own, rest) = rest.split_at(count as usize);
            (cell as usize, own)
        })
    }
}

/// A column or a bundle in a tile's row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Field {
    pub source: FieldSource,
    pub first_cell: usize,
}

/// Where a field's values come from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum FieldSource {
    /// An index into [`Columns::bundles`].
    Bundle(usize),
    /// An index into [`Columns::wide`].
    Wide(usize),
    /// A column that has no dense copy.
    Uncopied(ColumnId),
}

#[derive(Clone, Debug)]
pub(crate) struct Group {
    /// `None` where a lane is unused, or holds a bundle of several columns.
    pub lanes: [Option<LaneColumn>; LANES],
    pub lines: Range<usize>,
    /// Whether nothing is added to the columns' zero bins, which then follow from the node's total.
    pub omits_zero_bins: bool,
    /// Whether each lane in use is a numeric column, whose bins a dense row holds.
    pub has_only_numeric_fields: bool,
}

impl Group {
    #[inline(always)]
    pub(crate) fn columns(&self) -> impl Iterator<Item = &LaneColumn> {
        self.lanes.iter().flatten()
    }
}

/// The column in one lane of a group, with all that a scan needs to know of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LaneColumn {
    pub id: ColumnId,
    first_cell: u32,
    pub bins: u32,
    pub zero_bin: Bin,
    /// Equal to `bins` if the column has no missing values.
    pub missing_bin: Bin,
    pub is_categorical: bool,
}

impl LaneColumn {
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

    /// The index of a bin's cell. Not for [`Storage::ManyBins`], whose cells are contiguous.
    #[inline(always)]
    pub(crate) fn cell(&self, bin: impl Into<usize>) -> usize {
        self.first_cell as usize + bin.into() * LANES
    }
}

/// A column or a bundle that has yet to be given its lane.
#[derive(Clone, Copy)]
struct Unplaced {
    source: FieldSource,
    /// `None` for a bundle of several columns.
    column: Option<ColumnId>,
    cells: usize,
}

impl Unplaced {
    fn column(binning: &Binning, id: ColumnId, source: FieldSource) -> Self {
        Self { source, column: Some(id), cells: binning.column(id).bins() }
    }

    /// Columns that have no dense copy, longest first.
    fn uncopied(binning: &Binning, ids: impl Iterator<Item = ColumnId>) -> Vec<Self> {
        longest_first(ids.map(|id| Self::column(binning, id, FieldSource::Uncopied(id))))
    }
}

/// Lanes of similar length leave the fewest of a group's cells unused.
fn longest_first(items: impl Iterator<Item = Unplaced>) -> Vec<Unplaced> {
    let mut items = Vec::from_iter(items);
    items.sort_by_key(|item| Reverse(item.cells));
    items
}

/// The tiles of the wanted `bundles`, and of any other dense columns whose bins fit in a byte.
pub(super) fn byte_tiles(
    binning: &Binning,
    columns: &Columns,
    bundles: impl Iterator<Item = usize>,
) -> Vec<Tile> {
    let bundles = bundles.map(|index| {
        let bundle = &columns.bundles[index];
        let column = (!bundle.is_shared()).then_some(bundle.columns[0].id);
        Unplaced { source: FieldSource::Bundle(index), column, cells: bundle.code_count() }
    });
    let items = longest_first(bundles.chain(unbundled(binning, columns, Storage::Dense8)));
    let mut tiles = dense_tiles(Storage::Dense8, &items, binning);
    for tile in &mut tiles {
        tile.add_bundled_columns(binning, columns);
    }
    tiles
}

/// The tiles of all the columns that [`byte_tiles`] leaves out.
pub(super) fn other_tiles(binning: &Binning, columns: &Columns) -> Vec<Tile> {
    let dense16 = unbundled(binning, columns, Storage::Dense16);
    let mut tiles = dense_tiles(Storage::Dense16, &dense16, binning);
    let sparse = Unplaced::uncopied(binning, columns.sparse.iter().copied());
    tiles.extend(sparse_tiles(&sparse, binning));
    tiles.extend(many_bin_tiles(&unbundled(binning, columns, Storage::ManyBins), binning));
    tiles
}

/// The dense columns of one kind of `storage` that are in no bundle, longest first.
fn unbundled(binning: &Binning, columns: &Columns, storage: Storage) -> Vec<Unplaced> {
    let wide =
        columns.wide.iter().enumerate().map(|(index, wide)| (wide.id, FieldSource::Wide(index)));
    let all = wide.chain(columns.uncopied.iter().map(|&id| (id, FieldSource::Uncopied(id))));
    let matching = all.filter(|&(id, _)| Storage::of(binning.column(id)) == storage);
    longest_first(matching.map(|(id, source)| Unplaced::column(binning, id, source)))
}

/// Each column gets a group of its own, and fills its lines in order. They share a tile, and so the work
/// of gathering the rows, while its histogram stays in cache.
fn many_bin_tiles(items: &[Unplaced], binning: &Binning) -> Vec<Tile> {
    /// The cost of fetching one bin, and of an update that is likely to miss the L1 cache.
    const COLUMN_COST: f64 = 5.0;
    let mut tiles = Vec::<Tile>::new();
    for item in items {
        if tiles.last().is_none_or(|tile| tile.lines * LANES + item.cells > CELLS_IN_CACHE) {
            tiles.push(Tile::new(Storage::ManyBins, &[], binning, ROW_FETCH_COST));
        }
        let tile = tiles.last_mut().expect("one was just added");
        // Each column starts a new word in the bitset of touched lines.
        tile.lines = tile.lines.next_multiple_of(u64::BITS as usize);
        let lines = Unplaced { cells: item.cells.div_ceil(LANES), ..*item };
        let field = tile.add_groups(&[lines], binning, false);
        tile.fields.extend(field);
        tile.row_cost += COLUMN_COST;
    }
    tiles
}

/// Each tile takes as many whole groups as keep its histogram in cache and its row in a cache line.
fn dense_tiles(storage: Storage, items: &[Unplaced], binning: &Binning) -> Vec<Tile> {
    let longest = items.first().map_or(1, |item| item.cells);
    let fit_in_cache = CELLS_IN_CACHE / longest / LANES * LANES;
    let fit_in_row = MAX_ROW_WORDS * 64 / storage.bits();
    let tile = |items: &[Unplaced]| {
        Tile::new(storage, items, binning, ROW_FETCH_COST + items.len() as f64)
    };
    items.chunks(fit_in_cache.clamp(LANES, fit_in_row)).map(tile).collect()
}

/// Groups are dealt round-robin, which gives the tiles similar sizes and numbers of entries.
fn sparse_tiles(items: &[Unplaced], binning: &Binning) -> Vec<Tile> {
    let entries_per_row = |items: &[Unplaced]| -> f64 {
        items.iter().flat_map(|item| item.column).map(|id| binning.column(id).density).sum()
    };
    let cells: usize = items.iter().map(|item| item.cells).sum();
    let to_fit_in_cache = cells.div_ceil(CELLS_IN_CACHE);
    let worth_visiting = (entries_per_row(items) / ENTRIES_PER_VISIT).ceil() as usize;
    let tiles = to_fit_in_cache.min(worth_visiting).max(1).min(items.len().div_ceil(LANES));
    let tile = |index| {
        let items = Vec::from_iter(items.chunks(LANES).skip(index).step_by(tiles)).concat();
        let row_cost = 2.0 * ROW_FETCH_COST + 4.0 * entries_per_row(&items);
        Tile::new(Storage::Sparse, &items, binning, row_cost)
    };
    (0..tiles).map(tile).collect()
}

impl Tile {
    /// `items` must be sorted longest first.
    fn new(storage: Storage, items: &[Unplaced], binning: &Binning, row_cost: f64) -> Self {
        let (fields, groups, unbundling) = Default::default();
        let mut tile = Self { storage, fields, groups, unbundling, lines: 0, row_cost };
        tile.fields = tile.add_groups(items, binning, storage == Storage::Sparse);
        tile
    }

    /// Gives each item a lane in new groups at the end of the histogram.
    fn add_groups(
        &mut self,
        items: &[Unplaced],
        binning: &Binning,
        omits_zero_bins: bool,
    ) -> Vec<Field> {
        let mut fields = Vec::new();
        for items in items.chunks(LANES) {
            let lines = self.lines..self.lines + items[0].cells;
            let mut lanes = [None; LANES];
            for (lane, item) in items.iter().enumerate() {
                let first_cell = lines.start * LANES + lane;
                lanes[lane] = item.column.map(|id| LaneColumn::new(binning, id, first_cell));
                fields.push(Field { source: item.source, first_cell });
            }
            self.lines = lines.end;
            let is_numeric =
                |lane: &Option<LaneColumn>| lane.is_some_and(|column| !column.is_categorical);
            let has_only_numeric_fields =
                !omits_zero_bins && lanes[..items.len()].iter().all(is_numeric);
            self.groups.push(Group { lanes, lines, omits_zero_bins, has_only_numeric_fields });
        }
        fields
    }

    /// Gives each column of a shared bundle its own lane, and lists the cells to add up there.
    fn add_bundled_columns(&mut self, binning: &Binning, columns: &Columns) {
        // Each column, with the first cell of its bundle.
        let mut bundled = Vec::new();
        for field in &self.fields {
            if let FieldSource::Bundle(index) = field.source
                && columns.bundles[index].is_shared()
            {
                let columns = &columns.bundles[index].columns;
                bundled.extend(columns.iter().map(|column| (column, field.first_cell)));
            }
        }
        bundled.sort_by_key(|(column, _)| Reverse(binning.column(column.id).bins()));
        let items = Unplaced::uncopied(binning, bundled.iter().map(|(column, _)| column.id));
        let omits_zero_bins = true;
        let lanes = self.add_groups(&items, binning, omits_zero_bins);

        for ((column, bundle_cell), lane) in bundled.into_iter().zip(lanes) {
            let zero_bin = binning.column(column.id).zero_bin;
            let codes = column.bin_of_code.iter().copied().zip(0..);
            let mut codes: Vec<(u8, usize)> =
                codes.filter(|&(bin, _)| Bin::from(bin) != zero_bin).collect();
            codes.sort_unstable();
            for codes in codes.chunk_by(|a, b| a.0 == b.0) {
                let cell = lane.first_cell + usize::from(codes[0].0) * LANES;
                self.unbundling.sums.push((cell as u32, codes.len() as u32));
                let sources = codes.iter().map(|&(_, code)| (bundle_cell + code * LANES) as u32);
                self.unbundling.sources.extend(sources);
            }
        }
    }

    /// The 64-bit words in a dense tile's row.
    pub(crate) fn row_words(&self) -> usize {
        (self.fields.len() * self.storage.bits()).div_ceil(64)
    }

    /// `(word, shift)`: which word of a dense tile's row holds a field, and its lowest bit there.
    pub(super) fn field_position(&self, field: usize) -> (usize, usize) {
        let bit = field * self.storage.bits();
        (bit / 64, bit % 64)
    }
}
