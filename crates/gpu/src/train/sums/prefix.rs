//! Inclusive prefix sums and prefix maxima of integers, in place.
//!
//! An array is cut into a tile for each block. One launch finds each tile's total, and a second scans each
//! tile, starting from the totals of those before it.

use std::sync::Arc;

use boskage_runtime::Result;

use crate::driver::{Buffer, Gpu, Grid, Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

const MAX_TILES: usize = 1024;
const MAX_ARRAYS: usize = 2;

shared_structs! {
    /// A layer takes one of the arrays. `tile_len` is a multiple of the threads in a block.
    struct Tiles { first: Ptr<u64>, second: Ptr<u64>, len: u64, tile_len: u64, totals: Ptr<u64> }

    struct CombineTiles { tiles: Tiles }

    struct ScanTiles { tiles: Tiles }
}

/// How two values are combined. Sums wrap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Prefix {
    Sums,
    Maxima,
}

impl Program for Prefix {
    fn write_source(self, source: &mut Source) {
        declare_structs(source);
        source.code(match self {
            Self::Sums => "typedef Plus Combine;",
            Self::Maxima => "typedef Max Combine;",
        });
        source.code(include_str!("prefix.cu"));
    }
}

pub(crate) struct Scanner {
    totals: Buffer<u64>,
}

impl Scanner {
    pub(crate) fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        Ok(Self { totals: Buffer::new(gpu, MAX_ARRAYS * MAX_TILES)? })
    }

    /// Queues the scan of one or two `arrays`, each of length `len`.
    pub(crate) fn scan(
        &self,
        stream: &Stream,
        prefix: Prefix,
        arrays: &[Ptr<u64>],
        len: usize,
    ) -> Result<()> {
        let tile_len =
            len.div_ceil(MAX_TILES).max(4 * Grid::THREADS).next_multiple_of(Grid::THREADS);
        let tiles = Tiles {
            first: arrays[0],
            second: arrays[arrays.len() - 1],
            len: len as u64,
            tile_len: tile_len as u64,
            totals: self.totals.ptr(),
        };
        let grid = Grid::of_blocks(len.div_ceil(tile_len)).with_layers(arrays.len());
        if grid.blocks > 1 {
            stream.launch(prefix, grid, CombineTiles { tiles })?;
        }
        stream.launch(prefix, grid, ScanTiles { tiles })
    }
}
