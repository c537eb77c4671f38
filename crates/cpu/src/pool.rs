//! Planes that are not in use.

use std::sync::Mutex;

use boskage_runtime::{PerThread, ThreadPool};

use crate::histogram::{Histogram, Plane};
use crate::layout::{Storage, Tile};

/// Spare planes for all the tiles of one shape.
pub(crate) struct Pool {
    lines: usize,
    tracks_touches: bool,
    /// The last two that each thread used, which are likely still in its cache.
    warm: PerThread<Vec<Plane>>,
    cold: Mutex<Vec<Plane>>,
}

impl Pool {
    /// The pools, and the index of each tile's.
    pub(crate) fn for_tiles(tiles: &[Tile], thread_pool: &ThreadPool) -> (Vec<Self>, Vec<usize>) {
        const LINES_WORTH_TRACKING: usize = 512;
        let mut pools = Vec::<Self>::new();
        let index_of = |tile: &Tile| {
            let tracks_touches = matches!(tile.storage, Storage::Sparse | Storage::Lone)
                && tile.lines >= LINES_WORTH_TRACKING;
            let fits = |it: &Self| (it.lines, it.tracks_touches) == (tile.lines, tracks_touches);
            pools.iter().position(fits).unwrap_or_else(|| {
                let (warm, cold) = (PerThread::new(thread_pool), Mutex::default());
                pools.push(Self { lines: tile.lines, tracks_touches, warm, cold });
                pools.len() - 1
            })
        };
        let indices = tiles.iter().map(index_of).collect();
        (pools, indices)
    }

    pub(crate) fn lines(&self) -> usize {
        self.lines
    }

    /// Whether whoever writes to a plane must mark the lines as touched.
    pub(crate) fn tracks_touches(&self) -> bool {
        self.tracks_touches
    }

    /// A plane of zeros.
    #[inline(always)]
    pub(crate) fn take(&self) -> Plane {
        let warm = self.warm.local().pop();
        let spare = warm.or_else(|| self.cold.lock().unwrap().pop());
        let mut plane = spare.unwrap_or_else(|| Plane::new(self.lines));
        plane.clear();
        if !self.tracks_touches {
            plane.touch_first(self.lines);
        }
        plane
    }

    /// Takes back what this thread has just used.
    pub(crate) fn recycle(&self, histogram: Histogram) {
        let mut warm = self.warm.local();
        warm.extend(histogram.into_planes());
        if let surplus @ 1.. = warm.len().saturating_sub(2) {
            self.cold.lock().unwrap().extend(warm.drain(..surplus));
        }
    }

    /// Takes back what has not been used for a while.
    pub(crate) fn retire(&self, histogram: Histogram) {
        self.cold.lock().unwrap().extend(histogram.into_planes());
    }
}
