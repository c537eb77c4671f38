//! The binned training table on the device.
//!
//! The host chooses the bin edges. Raw values then pass through the device in batches and are binned
//! there. Each column goes to one of three [`Store`]s. Unlike the CPU, the GPU bundles no features.

use boskage_data::{FeatureLocation, Features};
use boskage_runtime::{Result, ThreadPool, ensure};
use boskage_train::GpuId;
use boskage_train::binning::{BYTE_BINS, BinnedColumn, Binning};

use crate::device_data::features::{self, FeatureUpload, FeatureValues};
use crate::driver::{Buffer, Grid, Program, Stream};
use crate::repr::{Ptr, Repr, shared_structs};
use crate::source::Source;

/// The columns in a tile: one for each lane of a warp, and for each bank of shared memory.
const TILE_COLUMNS: usize = Grid::WARP;
/// With more byte columns, splitting nodes is too small a part of the work to repay a second copy.
const MAX_COPIED_COLUMNS: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Store {
    /// One byte for each value, in *tiles* of 32 columns. Each tile is row-major.
    Bytes,
    /// Two bytes for each value, column-major.
    Wide,
    /// A CSR matrix of the histogram cells that each row's non-zero values fall in, in increasing order.
    Sparse,
}

shared_structs! {
    struct Column {
        first_edge: u64,
        /// A histogram has a *cell* for each bin of each column in turn.
        first_cell: u32,
        /// The bins for values. The missing bin, if there is one, follows them.
        value_bins: u32,
        bins: u32,
        zero_bin: u32,
        is_categorical: u32,
        /// A [`Store`].
        store: u32,
        index_in_store: u32,
        /// Its slot in the [`FeatureValues`] that it is binned from.
        slot: u32,
    }

    /// The columns of one store, as indices into [`Bins::columns`].
    struct ColumnIds { ids: Ptr<u32>, count: u32 }

    /// What kernels read the bins through.
    struct Bins {
        columns: Ptr<Column>,
        byte_columns: ColumnIds,
        wide_columns: ColumnIds,
        tiles: Ptr<u8>,
        /// Null, or a column-major copy of the tiles, from which nodes are split faster.
        bytes_by_column: Ptr<u8>,
        wide: Ptr<u16>,
        sparse_starts: Ptr<u64>,
        /// Null if there are no sparse values.
        sparse_cells: Ptr<u32>,
        rows: u64,
        column_count: u32,
    }

    /// Bins a batch of `values`, which starts at the table's `first_row`.
    struct BinBytes { bins: Bins, edges: Ptr<f64>, values: FeatureValues, first_row: u64 }

    struct BinWide { bins: Bins, edges: Ptr<f64>, values: FeatureValues, first_row: u64 }

    struct BinSparse { bins: Bins, edges: Ptr<f64>, values: FeatureValues, id_of_slot: Ptr<u32>, entries: u64 }
}

impl Bins {
    pub(super) fn tile_count(&self) -> usize {
        (self.byte_columns.count as usize).div_ceil(TILE_COLUMNS)
    }

    /// A histogram takes one pass over its rows for each tile, one for each wide column, and one for all the
    /// sparse columns.
    pub(super) fn passes(&self) -> usize {
        self.tile_count()
            + self.wide_columns.count as usize
            + usize::from(!self.sparse_cells.is_null())
    }

    pub(super) fn has_only_tiles(&self) -> bool {
        self.byte_columns.count == self.column_count
    }
}

/// Defines `bin_of_row`, and the constants that describe [`Bins`].
pub(super) fn write_header(source: &mut Source) {
    source.once("bin_matrix", |source| {
        source.constant("BYTE_BINS", BYTE_BINS);
        source.constant("TILE_COLUMNS", format_args!("{TILE_COLUMNS}u"));
        source.constant("STORE_BYTES", Store::Bytes as u32);
        source.constant("STORE_WIDE", Store::Wide as u32);
        Bins::declare(source);
        source.code(include_str!("bin_matrix.cuh"));
    });
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct BinningKernels;

impl Program for BinningKernels {
    fn write_source(self, source: &mut Source) {
        features::write_header(source);
        write_header(source);
        declare_structs(source);
        source.code(include_str!("bin_matrix.cu"));
    }
}

/// Where each column goes.
#[derive(Default)]
struct Layout {
    columns: Vec<Column>,
    edges: Vec<f64>,
    byte_ids: Vec<u32>,
    wide_ids: Vec<u32>,
    sparse_ids: Vec<u32>,
    /// The features to upload for the first two stores, and for the third.
    dense_features: Vec<usize>,
    sparse_features: Vec<usize>,
    histogram_cells: usize,
}

impl Layout {
    fn add(&mut self, column: &BinnedColumn, location: FeatureLocation) {
        let is_sparse = matches!(location, FeatureLocation::Sparse) && column.is_mostly_zero();
        let (store, ids, features) = if is_sparse {
            (Store::Sparse, &mut self.sparse_ids, &mut self.sparse_features)
        } else if column.bins() <= BYTE_BINS {
            (Store::Bytes, &mut self.byte_ids, &mut self.dense_features)
        } else {
            (Store::Wide, &mut self.wide_ids, &mut self.dense_features)
        };
        let id = self.columns.len() as u32;
        self.columns.push(Column {
            first_edge: self.edges.len() as u64,
            first_cell: self.histogram_cells as u32,
            value_bins: column.value_bins() as u32,
            bins: column.bins() as u32,
            zero_bin: column.zero_bin.into(),
            is_categorical: column.is_categorical().into(),
            store: store as u32,
            index_in_store: ids.len() as u32,
            slot: features.len() as u32,
        });
        ids.push(id);
        features.push(column.feature);
        self.edges.extend(&column.edges);
        self.histogram_cells += column.bins();
    }
}

/// Owns the memory that its `bins` point to.
pub(super) struct BinMatrix {
    /// The number of the GPU that it is on.
    pub device: GpuId,
    pub bins: Bins,
    pub histogram_cells: usize,
    /// From each column's [`first_edge`](Column::first_edge) on.
    pub edges: Buffer<f64>,
    _columns: (Buffer<Column>, Buffer<u32>, Buffer<u32>),
    _dense: (Buffer<u8>, Buffer<u8>, Buffer<u16>),
    _sparse: (Buffer<u64>, Buffer<u32>),
}

impl BinMatrix {
    pub(super) fn new(
        stream: &Stream,
        binning: &Binning,
        features: &Features<'_>,
        thread_pool: &ThreadPool,
    ) -> Result<Self> {
        let (gpu, rows) = (stream.gpu(), features.rows());
        let mut layout = Layout::default();
        for column in &binning.columns {
            layout.add(column, features.location(column.feature));
        }
        let (byte_count, wide_count) = (layout.byte_ids.len(), layout.wide_ids.len());
        let tile_count = byte_count.div_ceil(TILE_COLUMNS);
        ensure!(
            layout.histogram_cells <= u32::MAX as usize
                && tile_count + wide_count < Grid::MAX_LAYERS,
            Device,
            "the table has too many columns and bins for a GPU; lower max_bin, or use device \"cpu\""
        );

        let columns = Buffer::from_slice(stream, &layout.columns)?;
        let edge_buffer = Buffer::from_slice(stream, &layout.edges)?;
        let byte_ids = Buffer::from_slice(stream, &layout.byte_ids)?;
        let wide_ids = Buffer::from_slice(stream, &layout.wide_ids)?;
        let sparse_ids = Buffer::from_slice(stream, &layout.sparse_ids)?;
        let tiles = Buffer::new(gpu, tile_count * rows * TILE_COLUMNS)?;
        let wide = Buffer::new(gpu, wide_count * rows)?;
        let has_room_for_copy =
            byte_count <= MAX_COPIED_COLUMNS && byte_count * rows < gpu.free_bytes()? / 8;
        let bytes_by_column =
            Buffer::new(gpu, if has_room_for_copy { byte_count * rows } else { 0 })?;
        let upload = |chosen| FeatureUpload { stream, thread_pool, features, chosen };
        let sparse = upload(&layout.sparse_features).whole()?;
        let sparse_cells = Buffer::new(gpu, sparse.entry_count)?;
        let bins = Bins {
            columns: columns.ptr(),
            byte_columns: ColumnIds { ids: byte_ids.ptr(), count: byte_count as u32 },
            wide_columns: ColumnIds { ids: wide_ids.ptr(), count: wide_count as u32 },
            tiles: tiles.ptr(),
            bytes_by_column: bytes_by_column.ptr(),
            wide: wide.ptr(),
            sparse_starts: sparse.entry_starts.ptr(),
            sparse_cells: sparse_cells.ptr(),
            rows: rows as u64,
            column_count: layout.columns.len() as u32,
        };

        let edges = edge_buffer.ptr();
        let (id_of_slot, entries) = (sparse_ids.ptr(), sparse.entry_count as u64);
        let bin_sparse = BinSparse { bins, edges, values: sparse.values, id_of_slot, entries };
        stream.launch(BinningKernels, Grid::of_threads(sparse.entry_count), bin_sparse)?;
        upload(&layout.dense_features).in_batches_read_once(|batch, values| {
            let (grid, first_row) = (Grid::of_threads(batch.len()), batch.start as u64);
            let bin_bytes = BinBytes { bins, edges, values, first_row };
            stream.launch(BinningKernels, grid.with_layers(tile_count), bin_bytes)?;
            let bin_wide = BinWide { bins, edges, values, first_row };
            stream.launch(BinningKernels, grid.with_layers(wide_count), bin_wide)
        })?;
        // Later fits read the bins through other streams.
        stream.synchronize()?;
        Ok(Self {
            device: gpu.id,
            bins,
            histogram_cells: layout.histogram_cells,
            edges: edge_buffer,
            _columns: (columns, byte_ids, wide_ids),
            _dense: (tiles, bytes_by_column, wide),
            _sparse: (sparse.entry_starts, sparse_cells),
        })
    }
}
