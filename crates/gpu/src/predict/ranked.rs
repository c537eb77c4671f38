//! Prediction with a [`RankedEnsemble`]: one kernel ranks a tile of rows and walks all the trees.

use std::sync::Arc;

use boskage_data::{Dtype, Float};
use boskage_model::{RankSlot, RankedEnsemble, RankedTree};
use boskage_runtime::Result;

use super::tiling::{STAGED_TILE_ROWS, Stage, Tiling};
use crate::device_data::ensemble::StartMargins;
use crate::device_data::features::{self, FeatureValues};
use crate::device_data::margins;
use crate::driver::{Buffer, Grid, Program, Stream};
use crate::repr::{Ptr, impl_repr, shared_structs};
use crate::source::Source;

impl_repr! {
    // With this alignment, the four fields that a walk needs are fetched by one load.
    RankedTree as "alignas(16)" {
        first_node, first_value, valueless_nodes, depth, end_node, end_value, output, number
    }
}

shared_structs! {
    /// Where a slot's thresholds are. They form a perfect search tree that is padded with infinity.
    /// Node `i` is at `start + i`, the root is node 1, and the children of `i` are `2i` and `2i + 1`.
    struct SlotSearch {
        start: u32,
        end: u32,
        /// The feature's slot in the [`FeatureValues`].
        value_slot: u32,
    }

    /// Sets the margins to their `start` plus the trees of the `stages`.
    struct WalkRankedTrees {
        values: FeatureValues,
        start: StartMargins,
        searches: Ptr<SlotSearch>,
        /// They have the kernel's type of value.
        thresholds: Ptr<u8>,
        stages: Ptr<Stage>,
        trees: Ptr<RankedTree>,
        nodes: Ptr<u32>,
        leaf_values: Ptr<f64>,
        slot_count: u32,
        stage_count: u32,
        child_bits: u32,
        tile_rows: u32,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct RankedKernel {
    /// The float in which values are compared.
    dtype: Dtype,
    is_staged: bool,
}

impl RankedKernel {
    fn threads(self) -> usize {
        if self.is_staged { STAGED_TILE_ROWS / 2 } else { Grid::THREADS }
    }
}

impl Program for RankedKernel {
    fn write_source(self, source: &mut Source) {
        features::write_header(source);
        margins::write_header(source);
        declare_structs(source);
        let value = if self.dtype == Dtype::F32 { "float" } else { "double" };
        source.code(&format!("typedef {value} Value;"));
        source.constant("VALUE_DTYPE", self.dtype as u32);
        source.constant("MISSING_RANK", format_args!("{}u", RankSlot::MISSING));
        source.constant("IS_STAGED", self.is_staged);
        source.constant("STAGED_TILE_ROWS", STAGED_TILE_ROWS);
        source.constant("BLOCK_THREADS", self.threads());
        source.code(include_str!("ranked.cu"));
    }
}

pub(super) struct RankedReplica {
    /// The feature in each slot of the values that it is walked on.
    pub features: Vec<usize>,
    searches: Buffer<SlotSearch>,
    /// Their bits.
    f32_thresholds: Buffer<u32>,
    f64_thresholds: Buffer<f64>,
    trees: Buffer<RankedTree>,
    nodes: Buffer<u32>,
    leaf_values: Buffer<f64>,
    slot_count: usize,
    child_bits: u32,
}

impl RankedReplica {
    pub(super) fn upload(stream: &Stream, ensemble: &RankedEnsemble) -> Result<Self> {
        let mut features = Vec::from_iter(ensemble.slots().iter().map(|slot| slot.feature));
        features.dedup();
        let (mut searches, mut thresholds) = (Vec::new(), Vec::new());
        for slot in ensemble.slots() {
            let size = (slot.thresholds.len() + 1).next_power_of_two();
            // Aligned to its size, a search tree lies in the fewest cache lines.
            let start = thresholds.len().next_multiple_of(size);
            thresholds.resize(start + size, f64::INFINITY);
            for (position, &threshold) in (1usize..).zip(&slot.thresholds) {
                // The node that is at this position in sorted order.
                thresholds[start + ((size + position) >> (position.trailing_zeros() + 1))] =
                    threshold;
            }
            let value_slot = features::slot_of(&features, slot.feature);
            searches.push(SlotSearch {
                start: start as u32,
                end: (start + size) as u32,
                value_slot,
            });
        }
        let narrowed = Vec::from_iter(thresholds.iter().map(|&wide| f32::at_most(wide).to_bits()));
        Ok(Self {
            features,
            searches: Buffer::from_slice(stream, &searches)?,
            f32_thresholds: Buffer::from_slice(stream, &narrowed)?,
            f64_thresholds: Buffer::from_slice(stream, &thresholds)?,
            trees: Buffer::from_slice(stream, ensemble.trees())?,
            nodes: Buffer::from_slice(stream, ensemble.nodes())?,
            leaf_values: Buffer::from_slice(stream, ensemble.values())?,
            slot_count: searches.len(),
            child_bits: ensemble.child_bits(),
        })
    }
}

pub(super) struct RankedWalk {
    pub replica: Arc<RankedReplica>,
    tiling: Tiling,
    stages: Buffer<Stage>,
}

impl RankedWalk {
    pub(super) fn new(
        stream: &Stream,
        replica: Arc<RankedReplica>,
        tiling: Tiling,
    ) -> Result<Self> {
        Ok(Self { replica, stages: Buffer::from_slice(stream, &tiling.stages)?, tiling })
    }

    /// `dtype` is a float that holds all the `values` exactly.
    pub(super) fn find_margins(
        &self,
        stream: &Stream,
        values: FeatureValues,
        dtype: Dtype,
        start: StartMargins,
    ) -> Result<()> {
        let Tiling { is_staged, tile_rows, shared_bytes, ref stages } = self.tiling;
        let replica = &self.replica;
        let walk = WalkRankedTrees {
            values,
            start,
            searches: replica.searches.ptr(),
            thresholds: match dtype {
                Dtype::F32 => replica.f32_thresholds.ptr().cast(),
                _ => replica.f64_thresholds.ptr().cast(),
            },
            stages: self.stages.ptr(),
            trees: replica.trees.ptr(),
            nodes: replica.nodes.ptr(),
            leaf_values: replica.leaf_values.ptr(),
            slot_count: replica.slot_count as u32,
            stage_count: stages.len() as u32,
            child_bits: replica.child_bits,
            tile_rows: tile_rows as u32,
        };
        let blocks = (values.rows as usize).div_ceil(tile_rows);
        let kernel = RankedKernel { dtype, is_staged };
        // `any_in_block` needs a word, even if no tree splits.
        let shared_bytes = shared_bytes.max(size_of::<u32>());
        let grid = Grid { threads: kernel.threads(), shared_bytes, ..Grid::of_blocks(blocks) };
        stream.launch(kernel, grid, walk)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::assert_compiles;

    #[test]
    #[ignore = "needs NVRTC, but no GPU"]
    fn every_kernel_compiles() {
        assert_compiles(RankedKernel { dtype: Dtype::F32, is_staged: true });
        assert_compiles(RankedKernel { dtype: Dtype::F64, is_staged: false });
    }
}
