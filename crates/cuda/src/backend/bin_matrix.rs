//! The binned table on the device.

use boskage_data::FeatureLocation;
use boskage_runtime::{Result, ensure};
use boskage_train::Problem;
use boskage_train::binning::{BYTE_BINS, BinnedColumn};

use crate::driver::{Buffer, Grid, Stream};
use crate::program::Program;
use crate::repr::{Ptr, shared_structs};
use crate::resident::{Upload, Values};

/// The columns in a tile of bytes: one for each lane of a warp, and each bank of shared memory.
pub(crate) const TILE_COLUMNS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Store {
    /// Tile after tile, and within a tile row after row.
    Bytes,
    /// Column after column.
    Words,
    /// For each row, the histogram cells of its non-zero values, in rising order.
    Lists,
}

shared_structs! {
    struct Column {
        first_edge: u64,
        /// A histogram has each column's bins in turn.
        first_cell: u32,
        value_bins: u32,
        bins: u32,
        zero_bin: u32,
        is_categorical: u32,
        store: u32,
        /// Its place among the members of its store.
        index: u32,
        /// Its slot among the [`Values`] that it is binned from.
        slot: u32,
    }

    /// The columns of one store.
    struct Members { ids: Ptr<u32>, count: u32 }

    struct Bins {
        columns: Ptr<Column>,
        in_bytes: Members,
        in_words: Members,
        bytes: Ptr<u8>,
        /// Null, or the same bins column after column, from which rows are divided faster.
        byte_columns: Ptr<u8>,
        words: Ptr<u16>,
        list_starts: Ptr<u64>,
        lists: Ptr<u32>,
        rows: u64,
    }

    struct BinBytes { bins: Bins, edges: Ptr<f64>, values: Values, first_row: u64 }

    struct BinWords { bins: Bins, edges: Ptr<f64>, values: Values, first_row: u64 }

    struct BinEntries { bins: Bins, edges: Ptr<f64>, values: Values, ids: Ptr<u32>, entries: u64 }
}

pub(crate) struct BinMatrix {
    pub device: usize,
    pub bins: Bins,
    pub histogram_cells: usize,
    _columns: Buffer<Column>,
    _members: [Buffer<u32>; 3],
    _bytes: [Buffer<u8>; 2],
    _words: Buffer<u16>,
    _lists: (Buffer<u64>, Buffer<u32>),
}

/// Where each column goes.
#[derive(Default)]
struct Layout {
    columns: Vec<Column>,
    edges: Vec<f64>,
    /// By store.
    members: [Vec<u32>; 3],
    dense_features: Vec<usize>,
    listed_features: Vec<usize>,
    cells: usize,
}

impl Layout {
    fn add(&mut self, column: &BinnedColumn, place: FeatureLocation) {
        let (store, features) = match column.bins() {
            _ if matches!(place, FeatureLocation::Sparse) && column.is_mostly_zero() => {
                (Store::Lists, &mut self.listed_features)
            }
            ..=BYTE_BINS => (Store::Bytes, &mut self.dense_features),
            _ => (Store::Words, &mut self.dense_features),
        };
        let members = &mut self.members[store as usize];
        members.push(self.columns.len() as u32);
        features.push(column.feature);
        self.columns.push(Column {
            first_edge: self.edges.len() as u64,
            first_cell: self.cells as u32,
            value_bins: column.value_bins() as u32,
            bins: column.bins() as u32,
            zero_bin: column.zero_bin.into(),
            is_categorical: column.is_categorical().into(),
            store: store as u32,
            index: members.len() as u32 - 1,
            slot: features.len() as u32 - 1,
        });
        self.edges.extend(&column.edges);
        self.cells += column.bins();
    }
}

impl BinMatrix {
    pub(crate) fn new(stream: &Stream, problem: &Problem<'_>) -> Result<Self> {
        const MAX_LAYERS: usize = 65_535;
        /// With more, dividing rows is too small a part of the work to repay the memory.
        const MAX_COPIED_COLUMNS: usize = 128;
        let (gpu, features) = (stream.gpu(), &problem.data.training().features);
        let mut layout = Layout::default();
        problem
            .data
            .binning
            .columns
            .iter()
            .for_each(|column| layout.add(column, features.location(column.feature)));
        let [in_bytes, in_words, _] = layout.members.each_ref().map(Vec::len);
        let (tiles, rows) = (in_bytes.div_ceil(TILE_COLUMNS), features.rows());
        ensure!(
            layout.cells <= u32::MAX as usize && tiles.max(in_words) <= MAX_LAYERS,
            Device,
            "the table has too many columns and bins for a GPU; lower max_bin, or use device \"cpu\""
        );

        let (columns, edges) =
            (Buffer::holding(stream, &layout.columns)?, Buffer::holding(stream, &layout.edges)?);
        let [byte_ids, word_ids, list_ids] =
            layout.members.each_ref().map(|ids| Buffer::holding(stream, ids));
        let members = [byte_ids?, word_ids?, list_ids?];
        let (bytes, words) =
            (Buffer::new(gpu, tiles * rows * TILE_COLUMNS)?, Buffer::new(gpu, in_words * rows)?);
        let has_room = in_bytes <= MAX_COPIED_COLUMNS && in_bytes * rows < gpu.free_bytes()? / 8;
        let byte_columns = Buffer::new(gpu, if has_room { in_bytes * rows } else { 0 })?;
        let upload =
            |chosen| Upload { stream, thread_pool: &problem.context.thread_pool, features, chosen };
        let listed = upload(&layout.listed_features).whole()?;
        let lists = Buffer::new(gpu, listed.entries)?;
        let bins = Bins {
            columns: columns.ptr(),
            in_bytes: Members { ids: members[Store::Bytes as usize].ptr(), count: in_bytes as u32 },
            in_words: Members { ids: members[Store::Words as usize].ptr(), count: in_words as u32 },
            bytes: bytes.ptr(),
            byte_columns: byte_columns.ptr(),
            words: words.ptr(),
            list_starts: listed.entry_starts.ptr(),
            lists: lists.ptr(),
            rows: rows as u64,
        };

        let (ids, entries) = (members[Store::Lists as usize].ptr(), listed.entries as u64);
        let bin_entries =
            BinEntries { bins, edges: edges.ptr(), values: listed.values, ids, entries };
        stream.launch(Program::Rows, Grid::of_threads(listed.entries), bin_entries)?;
        upload(&layout.dense_features).in_waves_as_it_lies(|wave, values| {
            let (grid, edges, first_row) =
                (Grid::of_threads(wave.len()), edges.ptr(), wave.start as u64);
            stream.launch(
                Program::Rows,
                grid.by(tiles),
                BinBytes { bins, edges, values, first_row },
            )?;
            stream.launch(
                Program::Rows,
                grid.by(in_words),
                BinWords { bins, edges, values, first_row },
            )
        })?;
        // Later fits read the cells through other streams.
        stream.synchronize()?;
        Ok(Self {
            device: gpu.number,
            bins,
            histogram_cells: layout.cells,
            _columns: columns,
            _members: members,
            _bytes: [bytes, byte_columns],
            _words: words,
            _lists: (listed.entry_starts, lists),
        })
    }
}
