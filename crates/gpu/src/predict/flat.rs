//! Prediction with a [`FlatEnsemble`], with a thread for each row.

use std::sync::Arc;

use boskage_data::Dtype;
use boskage_model::FlatEnsemble;
use boskage_runtime::Result;

use crate::device_data::ensemble::{
    AddTrees, Ensemble, EnsembleBuffers, FindLeaves, StartMargins, TILE_ROWS, TreeKernels,
};
use crate::device_data::features::FeatureValues;
use crate::driver::{Grid, Stream};
use crate::repr::Ptr;

pub(super) struct FlatReplica {
    /// The feature in each slot of the values that it is walked on.
    pub features: Vec<usize>,
    ensemble: Ensemble,
    _buffers: EnsembleBuffers,
}

impl FlatReplica {
    pub(super) fn upload(stream: &Stream, ensemble: &FlatEnsemble) -> Result<Self> {
        let (features, mut buffers) = (ensemble.features().to_vec(), EnsembleBuffers::new(stream));
        let ensemble = buffers.upload(stream, ensemble, &features)?;
        Ok(Self { features, ensemble, _buffers: buffers })
    }
}

pub(super) struct FlatWalk {
    pub replica: Arc<FlatReplica>,
    /// How many of the trees take part.
    pub trees: usize,
}

impl FlatWalk {
    fn ensemble(&self) -> Ensemble {
        Ensemble { tree_count: self.trees as u32, ..self.replica.ensemble }
    }

    pub(super) fn find_leaves(
        &self,
        stream: &Stream,
        values: FeatureValues,
        out: Ptr<f64>,
    ) -> Result<()> {
        let grid = Grid::of_threads(values.rows as usize);
        stream.launch(TreeKernels, grid, FindLeaves { ensemble: self.ensemble(), values, out })
    }

    /// `dtype` is a float that holds all the `values` exactly.
    pub(super) fn find_margins(
        &self,
        stream: &Stream,
        values: FeatureValues,
        dtype: Dtype,
        start: StartMargins,
    ) -> Result<()> {
        let rows = values.rows as usize;
        let mut grid = Grid::of_threads(rows);
        stream.launch(TreeKernels, grid, start)?;

        let mut add = AddTrees {
            ensemble: self.ensemble(),
            values,
            margins: start.margins,
            tile_value_bytes: 0,
        };
        // Walking from shared memory takes half the time, if a block's rows fit there.
        let shared_bytes = self.replica.features.len() * TILE_ROWS * dtype.size();
        if shared_bytes <= Grid::DEFAULT_SHARED_BYTES {
            grid = Grid {
                threads: TILE_ROWS,
                shared_bytes,
                ..Grid::of_blocks(rows.div_ceil(TILE_ROWS))
            };
            add.tile_value_bytes = dtype.size() as u32;
        }
        stream.launch(TreeKernels, grid, add)
    }
}
