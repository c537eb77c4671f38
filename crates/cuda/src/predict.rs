//! Batch prediction on a GPU. Rows pass through the device in batches, with a thread for each row.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use boskage_model::{FlatEnsemble, Link, Model, Output, PredictRequest};
use boskage_runtime::{Result, ThreadPool, ensure, zeroed_in_huge_pages};

use crate::device_data::ensemble::{
    AddTrees, Ensemble, EnsembleBuffers, FindLeaves, StartMargins, TILE_ROWS, TreeKernels,
};
use crate::device_data::features::{FeatureUpload, FeatureValues};
use crate::device_data::margins::Margins;
use crate::device_data::{ForeignRoom, link};
use crate::driver::{Buffer, Gpu, Grid, Stream, transfer};
use crate::repr::Ptr;

/// One model's copy on each GPU that has predicted with it, by the GPU's number. Uploading a model
/// can take longer than predicting for a million rows.
#[derive(Default)]
pub struct Replicas(Mutex<HashMap<usize, Arc<Replica>>>);

struct Replica {
    ensemble: Ensemble,
    intercepts: Buffer<f64>,
    class_numbers: Buffer<f64>,
    _buffers: EnsembleBuffers,
}

impl Replicas {
    fn get_or_upload(
        &self,
        stream: &Stream,
        model: &Model,
        trees: &FlatEnsemble,
    ) -> Result<Arc<Replica>> {
        let mut replicas = self.0.lock().unwrap();
        if let Some(replica) = replicas.get(&stream.gpu().number) {
            return Ok(Arc::clone(replica));
        }
        let class_numbers =
            Vec::from_iter((0..model.outputs()).map(|output| model.class_number(output)));
        let mut buffers = EnsembleBuffers::new(stream);
        let replica = Arc::new(Replica {
            ensemble: buffers.upload(stream, trees, trees.features())?,
            intercepts: Buffer::from_slice(stream, &model.intercepts)?,
            class_numbers: Buffer::from_slice(stream, &class_numbers)?,
            _buffers: buffers,
        });
        // Other streams will read it.
        stream.synchronize()?;
        replicas.insert(stream.gpu().number, Arc::clone(&replica));
        Ok(replica)
    }
}

/// [`PredictRequest::run`] on a GPU, with the same result.
pub struct Prediction<'a> {
    request: &'a PredictRequest<'a>,
    /// The features that any tree reads.
    used_features: &'a [usize],
    replica: Arc<Replica>,
    stream: Stream,
}

impl<'a> Prediction<'a> {
    /// `trees` and `replicas` must be those of the request's model.
    pub fn new(
        request: &'a PredictRequest<'a>,
        trees: &'a FlatEnsemble,
        replicas: &Replicas,
        device: usize,
    ) -> Result<Self> {
        ensure!(
            request.options.link() != Link::Stacked,
            Device,
            "only the CPU stacks XGBoost's expectiles; predict there, or ask for margins"
        );
        let stream = Stream::new(&Gpu::open(device)?)?;
        let replica = replicas.get_or_upload(&stream, request.options.model, trees)?;
        Ok(Self { request, used_features: trees.features(), replica, stream })
    }

    /// Returns the predictions, row after row.
    pub fn run(&self, thread_pool: &ThreadPool) -> Result<Vec<f64>> {
        let (gpu, width) = (self.stream.gpu(), self.request.options.width());
        let mut predictions = zeroed_in_huge_pages(self.request.features.rows() * width);
        let (mut scratch, mut out) = (Scratch::new(gpu), Buffer::empty(gpu));
        self.in_batches(thread_pool, |rows, values| {
            let out = out.reserve(rows.len() * width)?;
            self.launch(rows.clone(), values, &mut scratch, out)?;
            let on_host = &mut predictions[rows.start * width..rows.end * width];
            transfer::download(&self.stream, thread_pool, out, on_host)
        })?;
        Ok(predictions)
    }

    /// Writes the predictions to another library's array on the GPU.
    pub fn run_into(&self, room: &mut ForeignRoom, thread_pool: &ThreadPool) -> Result<()> {
        let (gpu, width) = (self.stream.gpu(), self.request.options.width());
        let out = room.destination(gpu, self.request.features.rows(), width)?;
        let mut scratch = Scratch::new(gpu);
        self.in_batches(thread_pool, |rows, values| {
            self.launch(rows.clone(), values, &mut scratch, out.plus(rows.start * width))
        })
    }

    fn in_batches(
        &self,
        thread_pool: &ThreadPool,
        consume: impl FnMut(Range<usize>, FeatureValues) -> Result<()>,
    ) -> Result<()> {
        let (options, features) = (self.request.options, &self.request.features);
        // Each row also has its predictions, its margins and its offsets.
        let extra_row_bytes = (options.width() + 2 * options.model.outputs()) * size_of::<f64>();
        FeatureUpload { stream: &self.stream, thread_pool, features, chosen: self.used_features }
            .in_batches(extra_row_bytes, consume)
    }

    /// Queues the kernels for one batch of `rows`, whose features are in `values`.
    fn launch(
        &self,
        rows: Range<usize>,
        values: FeatureValues,
        scratch: &mut Scratch,
        out: Ptr<f64>,
    ) -> Result<()> {
        let Self { request, replica, stream, .. } = self;
        let ensemble = Ensemble { tree_count: request.options.trees as u32, ..replica.ensemble };
        let grid = Grid::of_threads(rows.len());
        if request.options.output == Output::Leaf {
            return stream.launch(TreeKernels, grid, FindLeaves { ensemble, values, out });
        }

        let outputs = request.options.model.outputs();
        let margins =
            Margins::new(scratch.margins.reserve(rows.len() * outputs)?, rows.len(), outputs);
        let offsets =
            request.offsets.as_ref().map(|all| &all[rows.start * outputs..rows.end * outputs]);
        let offsets = scratch.offsets.refill(stream, offsets.unwrap_or_default())?;
        let intercepts = replica.intercepts.ptr();
        stream.launch(TreeKernels, grid, StartMargins { margins, intercepts, offsets })?;

        let (grid, tile_value_bytes) = self.tiled_grid(rows.len()).unwrap_or((grid, 0));
        stream.launch(
            TreeKernels,
            grid,
            AddTrees { ensemble, values, margins, tile_value_bytes },
        )?;
        link::apply(stream, request.options.link(), margins, replica.class_numbers.ptr(), out)
    }

    /// The grid and the [`AddTrees::tile_value_bytes`] for walking from shared memory, which takes half
    /// the time. `None` if a block's rows do not fit there.
    fn tiled_grid(&self, rows: usize) -> Option<(Grid, u32)> {
        let all_fit_f32 =
            self.used_features.iter().all(|&feature| self.request.features.fits_f32(feature));
        let value_bytes = if all_fit_f32 { size_of::<f32>() } else { size_of::<f64>() };
        let shared_bytes = self.used_features.len() * TILE_ROWS * value_bytes;
        let grid =
            Grid { blocks: rows.div_ceil(TILE_ROWS), layers: 1, threads: TILE_ROWS, shared_bytes };
        (shared_bytes <= Grid::DEFAULT_SHARED_BYTES).then_some((grid, value_bytes as u32))
    }
}

/// Device memory that each batch reuses.
struct Scratch {
    margins: Buffer<f64>,
    offsets: Buffer<f64>,
}

impl Scratch {
    fn new(gpu: &Arc<Gpu>) -> Self {
        Self { margins: Buffer::empty(gpu), offsets: Buffer::empty(gpu) }
    }
}
