//! The running margins of one of the problem's tables, and its raw features once they are needed.

use boskage_model::FlatEnsemble;
use boskage_runtime::Result;
use boskage_train::Problem;

use crate::device_data::ensemble::{AddTrees, EnsembleBuffers, StartMargins, TreeKernels};
use crate::device_data::features::{FeatureUpload, FeatureValues, ResidentFeatures};
use crate::device_data::margins::Margins;
use crate::driver::{Buffer, Grid, Stream};

pub(super) struct DeviceTable {
    /// Its index among the problem's tables.
    index: usize,
    pub margins: Margins,
    /// The training table needs them only for linear leaves and for trees that were grown elsewhere.
    raw: Option<RawFeatures>,
    _margins: Buffer<f64>,
}

struct RawFeatures {
    /// In increasing order.
    chosen: Vec<usize>,
    resident: ResidentFeatures,
}

impl DeviceTable {
    pub(super) fn new(stream: &Stream, problem: &Problem<'_>, index: usize) -> Result<Self> {
        let table = &problem.data.tables[index];
        let (rows, outputs) = (table.features.rows(), problem.outputs());
        let buffer = Buffer::new(stream.gpu(), rows * outputs)?;
        let margins = Margins::new(buffer.ptr(), rows, outputs);
        let intercepts = Buffer::from_slice(stream, &problem.objective.intercepts)?;
        let offsets =
            Buffer::from_slice(stream, table.offsets.as_deref().map_or(&[][..], Vec::as_slice))?;
        let start = StartMargins { margins, intercepts: intercepts.ptr(), offsets: offsets.ptr() };
        stream.launch(TreeKernels, Grid::of_threads(rows), start)?;
        stream.synchronize()?;
        Ok(Self { index, margins, raw: None, _margins: buffer })
    }

    pub(super) fn read_margins(&self, stream: &Stream) -> Result<Vec<f64>> {
        stream.read(self.margins.values, self.margins.rows as usize * self.margins.outputs as usize)
    }

    /// Uploads the `wanted` features and all that can be split on, unless they are on the device
    /// already. Returns their values, and the feature in each slot.
    pub(super) fn raw_features(
        &mut self,
        stream: &Stream,
        problem: &Problem<'_>,
        wanted: &[usize],
    ) -> Result<(FeatureValues, &[usize])> {
        let has_all = |raw: &RawFeatures| {
            wanted.iter().all(|feature| raw.chosen.binary_search(feature).is_ok())
        };
        let raw = match self.raw.take().filter(has_all) {
            Some(raw) => raw,
            None => {
                let splittable = problem.data.binning.columns.iter().map(|column| column.feature);
                let mut chosen = Vec::from_iter(splittable.chain(wanted.iter().copied()));
                chosen.sort_unstable();
                chosen.dedup();
                let thread_pool = &problem.context.thread_pool;
                let features = &problem.data.tables[self.index].features;
                let resident =
                    FeatureUpload { stream, thread_pool, features, chosen: &chosen }.whole()?;
                RawFeatures { chosen, resident }
            }
        };
        let raw = self.raw.insert(raw);
        Ok((raw.resident.values, &raw.chosen))
    }

    /// Adds `trees` by walking them on raw values. They are uploaded to `buffers`.
    pub(super) fn add_trees(
        &mut self,
        stream: &Stream,
        problem: &Problem<'_>,
        trees: &FlatEnsemble,
        buffers: &mut EnsembleBuffers,
    ) -> Result<()> {
        let margins = self.margins;
        let (values, chosen) = self.raw_features(stream, problem, trees.features())?;
        let ensemble = buffers.upload(stream, trees, chosen)?;
        let add = AddTrees { ensemble, values, margins, tile_value_bytes: 0 };
        stream.launch(TreeKernels, Grid::of_threads(margins.rows as usize), add)
    }
}
