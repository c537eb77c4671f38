//! Batch prediction on a GPU. Rows pass through the device in batches.
//!
//! Most models are walked as [`ranked`] trees. The [`flat`] trees take any model and any table.

mod flat;
mod ranked;
mod replicas;
mod tiling;

use std::ops::Range;
use std::sync::Arc;

use boskage_data::Dtype;
use boskage_model::{ModelCache, Output, PredictRequest};
use boskage_runtime::{Result, ThreadPool};
use boskage_train::GpuId;

use self::flat::FlatWalk;
use self::ranked::RankedWalk;
use self::replicas::OutputsReplica;
pub use self::replicas::Replicas;
use self::tiling::Tiling;
use crate::device_data::ensemble::StartMargins;
use crate::device_data::features::{FeatureUpload, FeatureValues};
use crate::device_data::margins::Margins;
use crate::device_data::{ForeignRoom, link};
use crate::driver::{Buffer, Gpu, Stream, transfer};
use crate::repr::Ptr;

/// [`PredictRequest::run`] on a GPU, with the same result.
pub struct Prediction<'a> {
    request: &'a PredictRequest<'a>,
    outputs: Arc<OutputsReplica>,
    walk: Walk,
    stream: Stream,
}

enum Walk {
    Flat(FlatWalk),
    Ranked(RankedWalk),
}

impl<'a> Prediction<'a> {
    /// `cache` and `replicas` must be those of the request's model.
    pub fn new(
        request: &'a PredictRequest<'a>,
        cache: &ModelCache,
        replicas: &Replicas,
        device: GpuId,
    ) -> Result<Self> {
        let stream = Stream::new(&Gpu::open(device)?)?;
        let (model, trees) = (request.options.model, request.options.trees);
        let walk = match Tiling::for_request(request, cache, stream.gpu()) {
            Some((ensemble, tiling)) => {
                Walk::Ranked(RankedWalk::new(&stream, replicas.ranked(&stream, ensemble)?, tiling)?)
            }
            None => {
                let replica = replicas.flat(&stream, cache.flat_ensemble(model))?;
                Walk::Flat(FlatWalk { replica, trees })
            }
        };
        Ok(Self { request, outputs: replicas.outputs(&stream, model)?, walk, stream })
    }

    /// Returns the predictions, row after row.
    pub fn run(&self, thread_pool: &ThreadPool) -> Result<Vec<f64>> {
        let (gpu, width) = (self.stream.gpu(), self.request.options.width());
        let mut predictions = self.request.allocate_predictions()?;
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
        FeatureUpload { stream: &self.stream, thread_pool, features, chosen: self.used_features() }
            .in_batches(extra_row_bytes, consume)
    }

    /// The features that any tree reads.
    fn used_features(&self) -> &[usize] {
        match &self.walk {
            Walk::Flat(walk) => &walk.replica.features,
            Walk::Ranked(walk) => &walk.replica.features,
        }
    }

    /// The narrowest float that holds all of them exactly.
    fn value_dtype(&self) -> Dtype {
        let fits_f32 = |&feature: &usize| self.request.features.fits_f32(feature);
        if self.used_features().iter().all(fits_f32) { Dtype::F32 } else { Dtype::F64 }
    }

    /// Queues the kernels for one batch of `rows`, whose features are in `values`.
    fn launch(
        &self,
        rows: Range<usize>,
        values: FeatureValues,
        scratch: &mut Scratch,
        out: Ptr<f64>,
    ) -> Result<()> {
        let Self { request, stream, .. } = self;
        if let (Walk::Flat(walk), Output::Leaf) = (&self.walk, request.options.output) {
            return walk.find_leaves(stream, values, out);
        }
        let outputs = request.options.model.outputs();
        // With one output, the link can work in place.
        let room =
            if outputs == 1 { out } else { scratch.margins.reserve(rows.len() * outputs)? };
        let margins = Margins::new(room, rows.len(), outputs);
        let offsets =
            request.offsets.as_ref().map(|all| &all[rows.start * outputs..rows.end * outputs]);
        let offsets = scratch.offsets.refill(stream, offsets.unwrap_or_default())?;
        let start = StartMargins { margins, intercepts: self.outputs.intercepts.ptr(), offsets };
        match &self.walk {
            Walk::Flat(walk) => walk.find_margins(stream, values, self.value_dtype(), start)?,
            Walk::Ranked(walk) => walk.find_margins(stream, values, self.value_dtype(), start)?,
        }
        link::apply(stream, request.options.link(), margins, self.outputs.class_numbers.ptr(), out)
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
