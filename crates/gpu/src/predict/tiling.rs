//! Divides the rows and the ranked trees of a prediction so that they fit in shared memory.
//!
//! A block keeps the ranks of a *tile* of rows there. If the trees are small and a large tile fits, the
//! block also copies the trees there, a *stage* of them at a time. Otherwise the copies would cost more
//! than they save, and it reads the trees in place.

use boskage_data::FeatureLocation;
use boskage_model::{ModelCache, Output, PredictRequest, RankSlot, RankedEnsemble, RankedTree};

use crate::driver::{Gpu, Grid};
use crate::repr::impl_repr;

pub(super) const STAGED_TILE_ROWS: usize = 1024;
const MAX_STAGE_BYTES: usize = 16 << 10;
/// The most for a tile and a stage. Two such blocks fit on the largest multiprocessors, so that one can
/// walk while the other copies.
const MAX_STAGED_BYTES: usize = 112 << 10;
/// The sizes of a tile whose trees are read in place, in order of preference.
const IN_PLACE_TILE_ROWS: [usize; 4] =
    [Grid::THREADS, Grid::THREADS / 2, Grid::THREADS / 4, Grid::THREADS / 8];
/// Several such tiles fit on a multiprocessor, and leave some of its cache for the trees.
const IN_PLACE_TILE_BYTES: usize = 32 << 10;
/// With more slots than this for each step of a walk, ranking them takes longer than it saves.
const MAX_SLOTS_PER_STEP: usize = 4;

/// Consecutive trees of one output, with their nodes and their values.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Stage {
    first_tree: u32,
    end_tree: u32,
    first_node: u32,
    end_node: u32,
    first_value: u32,
    end_value: u32,
    output: u32,
}

impl_repr! {
    Stage { first_tree, end_tree, first_node, end_node, first_value, end_value, output }
}

impl Stage {
    fn of_tree(index: u32, tree: &RankedTree) -> Self {
        let RankedTree { first_node, end_node, first_value, end_value, output, .. } = *tree;
        let (first_tree, end_tree) = (index, index + 1);
        Self { first_tree, end_tree, first_node, end_node, first_value, end_value, output }
    }

    fn extended_to(self, Self { end_tree, end_node, end_value, .. }: Self) -> Self {
        Self { end_tree, end_node, end_value, ..self }
    }

    fn bytes(&self) -> usize {
        (self.end_node - self.first_node) as usize * size_of::<u32>()
            + (self.end_value - self.first_value) as usize * size_of::<f64>()
    }
}

pub(super) struct Tiling {
    pub is_staged: bool,
    pub tile_rows: usize,
    pub shared_bytes: usize,
    pub stages: Vec<Stage>,
}

impl Tiling {
    /// The ranked trees and their tiling, or `None` if the request needs the flat trees or is faster
    /// with them.
    pub(super) fn for_request<'c>(
        request: &PredictRequest<'_>,
        cache: &'c ModelCache,
        gpu: &Gpu,
    ) -> Option<(&'c RankedEnsemble, Self)> {
        let PredictRequest { options, features, .. } = request;
        if options.output == Output::Leaf {
            return None;
        }
        let ensemble = cache.ranked_ensemble(options.model)?;
        // The terms of a text are sparse, even where no input column is.
        let is_sparse =
            |slot: &RankSlot| matches!(features.location(slot.feature), FeatureLocation::Sparse);
        if ensemble.slots().iter().any(is_sparse) {
            return None;
        }
        let used_trees =
            (0..).zip(ensemble.trees()).filter(|(_, tree)| (tree.number as usize) < options.trees);
        let steps: usize = used_trees.clone().map(|(_, tree)| tree.depth as usize).sum();
        let slots = ensemble.slots().len();
        if slots == 0 || slots > MAX_SLOTS_PER_STEP * steps {
            return None;
        }
        let trees = Vec::from_iter(used_trees.map(|(index, tree)| Stage::of_tree(index, tree)));
        let shape = Shape { rows: features.rows(), slots, trees: &trees, gpu };
        Some((ensemble, shape.staged().or_else(|| shape.in_place())?))
    }
}

struct Shape<'s> {
    rows: usize,
    slots: usize,
    /// A stage for each tree that takes part.
    trees: &'s [Stage],
    gpu: &'s Gpu,
}

impl Shape<'_> {
    fn staged(&self) -> Option<Tiling> {
        let (tile_rows, stages) = (STAGED_TILE_ROWS, self.stages(MAX_STAGE_BYTES));
        let stage_bytes = stages.iter().map(Stage::bytes).max()?;
        let shared_bytes = self.slots * tile_rows + stage_bytes;
        let suits = self.fills_gpu(tile_rows)
            && stage_bytes <= MAX_STAGE_BYTES
            && shared_bytes <= MAX_STAGED_BYTES.min(self.gpu.max_shared_bytes);
        suits.then_some(Tiling { is_staged: true, tile_rows, shared_bytes, stages })
    }

    fn in_place(&self) -> Option<Tiling> {
        let [preferred @ .., smallest] = IN_PLACE_TILE_ROWS;
        let suits = |&tile_rows: &usize| {
            self.fills_gpu(tile_rows) && self.slots * tile_rows <= IN_PLACE_TILE_BYTES
        };
        let tile_rows = preferred.into_iter().find(suits).unwrap_or(smallest);
        let (shared_bytes, stages) = (self.slots * tile_rows, self.stages(usize::MAX));
        let tiling = Tiling { is_staged: false, tile_rows, shared_bytes, stages };
        (shared_bytes <= self.gpu.max_shared_bytes).then_some(tiling)
    }

    fn fills_gpu(&self, tile_rows: usize) -> bool {
        self.rows >= tile_rows * self.gpu.multiprocessors
    }

    /// Only a stage of one tree can be larger than `max_bytes`.
    fn stages(&self, max_bytes: usize) -> Vec<Stage> {
        let mut stages: Vec<Stage> = Vec::new();
        for &tree in self.trees {
            match stages.last_mut() {
                Some(last)
                    if last.output == tree.output
                        && last.extended_to(tree).bytes() <= max_bytes =>
                {
                    *last = last.extended_to(tree);
                }
                _ => stages.push(tree),
            }
        }
        stages
    }
}
