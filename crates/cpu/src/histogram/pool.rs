//! Free lists of planes. Reusing one saves an allocation, and often its cache misses too.
//!
//! Each thread has its own list, with the planes that it used last at the back. It takes another
//! thread's planes only when it has none, because writing to lines in another core's cache is slow.

use std::collections::VecDeque;

use boskage_runtime::{PerThread, ThreadPool};

use super::plane::Plane;
use crate::bin_matrix::{Storage, Tile, TileShape};

/// A smaller sparse histogram is cheaper to process whole than to track.
const MIN_TRACKED_LINES: usize = 512;

type FreeLists = PerThread<VecDeque<Box<Plane>>>;

/// The free lists of each tile. Tiles of the same length share them.
pub(crate) struct TilePools {
    lists: Vec<FreeLists>,
    index_of_tile: Vec<usize>,
}

impl TilePools {
    pub(crate) fn new(shapes: &[TileShape], thread_pool: &ThreadPool) -> Self {
        let mut lengths = Vec::from_iter(shapes.iter().map(|shape| shape.lines));
        lengths.sort_unstable();
        lengths.dedup();
        let index_of = |shape: &TileShape| lengths.partition_point(|&lines| lines < shape.lines);
        Self {
            lists: lengths.iter().map(|_| PerThread::new(thread_pool)).collect(),
            index_of_tile: shapes.iter().map(index_of).collect(),
        }
    }

    /// The pool of a tree's `tile`, which has this `index` among its tiles.
    pub(crate) fn of_tile(&self, index: usize, tile: &Tile) -> PlanePool<'_> {
        let tracks_touches = match tile.storage {
            Storage::Dense8 | Storage::Dense16 => false,
            Storage::Sparse => tile.lines >= MIN_TRACKED_LINES,
            Storage::ManyBins => true,
        };
        PlanePool {
            lines: tile.lines,
            tracks_touches,
            lists: &self.lists[self.index_of_tile[index]],
        }
    }

    /// Takes back planes of a tile that a `thread` used a while ago.
    pub(crate) fn release_cold(
        &self,
        tile: usize,
        thread: usize,
        planes: impl Iterator<Item = Box<Plane>>,
    ) {
        let lists = &self.lists[self.index_of_tile[tile]];
        planes.for_each(|plane| lists.of_thread(thread).push_front(plane));
    }
}

#[derive(Clone, Copy)]
pub(crate) struct PlanePool<'a> {
    pub(super) lines: usize,
    /// Whether writers must mark each line that they touch. Otherwise all are marked from the start.
    pub(super) tracks_touches: bool,
    lists: &'a FreeLists,
}

impl PlanePool<'_> {
    #[inline(always)]
    pub(super) fn take_zeroed(self) -> Box<Plane> {
        let mut plane = self.take_untouched();
        if !self.tracks_touches {
            plane.touch(0..self.lines);
        }
        plane
    }

    /// A plane of zeros, in which the caller must mark any line that it touches.
    #[inline(always)]
    pub(super) fn take_untouched(self) -> Box<Plane> {
        let mut plane = self.take();
        plane.clear();
        plane
    }

    fn take(self) -> Box<Plane> {
        let own = self.lists.local().pop_back();
        let free = own.or_else(|| self.lists.all().find_map(|mut list| list.pop_front()));
        // Under column sampling, a tile's length differs from tree to tree.
        let free = free.filter(|plane| plane.holds(self.lines));
        free.unwrap_or_else(|| Box::new(Plane::new(self.lines)))
    }

    /// Takes back planes that this thread has just used.
    pub(crate) fn release_warm(self, planes: impl IntoIterator<Item = Box<Plane>>) {
        self.lists.local().extend(planes);
    }
}
