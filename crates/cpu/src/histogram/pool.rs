//! Free lists of planes. Reusing one saves an allocation, and often its cache misses too.

use std::sync::Mutex;

use boskage_runtime::{PerThread, ThreadPool};

use super::plane::Plane;
use crate::bin_matrix::{Storage, Tile};

/// Each thread keeps this many planes for itself.
const WARM_PLANES: usize = 2;
/// A smaller histogram is cheaper to process whole than to track.
const MIN_TRACKED_LINES: usize = 512;

/// A pool for each tile. Tiles of the same shape share one.
pub(crate) struct TilePools {
    pools: Vec<PlanePool>,
    index_of_tile: Vec<usize>,
}

impl TilePools {
    pub(crate) fn new(tiles: &[Tile], thread_pool: &ThreadPool) -> Self {
        let mut pools = Vec::<PlanePool>::new();
        let mut index_of_tile = Vec::new();
        for &Tile { storage, lines, .. } in tiles {
            let tracks_touches = matches!(storage, Storage::Sparse | Storage::ManyBins)
                && lines >= MIN_TRACKED_LINES;
            let suits =
                |pool: &PlanePool| pool.lines == lines && pool.tracks_touches == tracks_touches;
            let index = pools.iter().position(suits).unwrap_or(pools.len());
            if index == pools.len() {
                let (warm, cold) = (PerThread::new(thread_pool), Mutex::default());
                pools.push(PlanePool { lines, tracks_touches, warm, cold });
            }
            index_of_tile.push(index);
        }
        Self { pools, index_of_tile }
    }

    pub(crate) fn of_tile(&self, tile: usize) -> &PlanePool {
        &self.pools[self.index_of_tile[tile]]
    }
}

pub(crate) struct PlanePool {
    pub(super) lines: usize,
    /// Whether writers must mark each line that they touch. Otherwise all are marked from the start.
    pub(super) tracks_touches: bool,
    /// The planes that each thread used last, which are probably still in its cache.
    warm: PerThread<Vec<Plane>>,
    cold: Mutex<Vec<Plane>>,
}

impl PlanePool {
    #[inline(always)]
    pub(super) fn take_zeroed(&self) -> Plane {
        let warm = self.warm.local().pop();
        let free = warm.or_else(|| self.cold.lock().unwrap().pop());
        let mut plane = free.unwrap_or_else(|| Plane::new(self.lines));
        plane.clear();
        if !self.tracks_touches {
            plane.touch_first(self.lines);
        }
        plane
    }

    /// Takes back planes that this thread has just used.
    pub(crate) fn release_warm(&self, planes: impl IntoIterator<Item = Plane>) {
        let mut warm = self.warm.local();
        warm.extend(planes);
        if warm.len() > WARM_PLANES {
            let surplus = warm.len() - WARM_PLANES;
            self.cold.lock().unwrap().extend(warm.drain(..surplus));
        }
    }

    /// Takes back planes that have not been used for a while.
    pub(crate) fn release_cold(&self, planes: impl IntoIterator<Item = Plane>) {
        self.cold.lock().unwrap().extend(planes);
    }
}
