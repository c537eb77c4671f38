//! Prediction on a GPU.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use boskage_model::{FlatEnsemble, Link, Model, Output, PredictRequest};
use boskage_runtime::{Result, ThreadPool, ensure, zeroed_in_huge_pages};

use crate::ForeignRoom;
use crate::driver::{Buffer, Gpu, Grid, Staging, Stream};
use crate::forest::{AddTrees, Answer, DeviceForest, FindLeaves, Margins, StartMargins, Trees};
use crate::program::Program;
use crate::repr::Ptr;
use crate::resident::{Upload, Values};

/// The rows of a block whose values are first copied to shared memory.
pub(crate) const TILE_ROWS: usize = 128;

/// One model's copy on each GPU that has predicted with it. Sending one can take longer than
/// predicting for a million rows.
#[derive(Default)]
pub struct Replicas(Mutex<Vec<(usize, Arc<Replica>)>>);

struct Replica {
    trees: Trees,
    intercepts: Buffer<f64>,
    class_numbers: Buffer<f64>,
    _forest: DeviceForest,
}

impl Replicas {
    fn on(&self, stream: &Stream, model: &Model, forest: &FlatEnsemble) -> Result<Arc<Replica>> {
        let (mut replicas, number) = (self.0.lock().unwrap(), stream.gpu().number);
        if let Some((_, replica)) = replicas.iter().find(|(holder, _)| *holder == number) {
            return Ok(Arc::clone(replica));
        }
        let class_numbers = Vec::from_iter((0..model.outputs()).map(|k| model.class_number(k)));
        let mut room = DeviceForest::new(stream);
        let replica = Arc::new(Replica {
            trees: room.refill(stream, forest, forest.features())?,
            intercepts: Buffer::holding(stream, &model.intercepts)?,
            class_numbers: Buffer::holding(stream, &class_numbers)?,
            _forest: room,
        });
        // Other streams will read it.
        stream.synchronize()?;
        replicas.push((number, Arc::clone(&replica)));
        Ok(replica)
    }
}

/// [`PredictRequest::run`] on a GPU, with the same result.
pub struct Prediction<'a> {
    request: &'a PredictRequest<'a>,
    /// The features that any tree reads.
    chosen: &'a [usize],
    replica: Arc<Replica>,
    stream: Stream,
}

impl<'a> Prediction<'a> {
    /// The `forest` and the `replicas` are those of the request's model.
    pub fn new(
        request: &'a PredictRequest<'a>,
        forest: &'a FlatEnsemble,
        replicas: &Replicas,
        device: usize,
    ) -> Result<Self> {
        ensure!(
            request.options.link() != Link::Stacked,
            Device,
            "only the CPU stacks XGBoost's expectiles; predict there, or ask for margins"
        );
        let stream = Stream::new(&Gpu::open(device)?)?;
        let replica = replicas.on(&stream, request.options.model, forest)?;
        Ok(Self { request, chosen: forest.features(), replica, stream })
    }

    /// The answer, row after row.
    pub fn run(&self, thread_pool: &ThreadPool) -> Result<Vec<f64>> {
        let (gpu, width) = (self.stream.gpu(), self.request.options.width());
        let mut answer = zeroed_in_huge_pages(self.request.features.rows() * width);
        let (mut scratch, mut out) = (Scratch::new(gpu), Buffer::empty(gpu));
        self.in_waves(thread_pool, |rows, values| {
            let out = out.reserve(rows.len() * width)?;
            self.launch(rows.clone(), values, &mut scratch, out)?;
            let answer = &mut answer[rows.start * width..rows.end * width];
            Staging::receive((&self.stream, thread_pool), out, answer)
        })?;
        Ok(answer)
    }

    /// Leaves the answer on the GPU.
    pub fn run_into(&self, room: &mut ForeignRoom, thread_pool: &ThreadPool) -> Result<()> {
        let (gpu, width) = (self.stream.gpu(), self.request.options.width());
        let out = room.for_answer(gpu, self.request.features.rows(), width)?;
        let mut scratch = Scratch::new(gpu);
        self.in_waves(thread_pool, |rows, values| {
            self.launch(rows.clone(), values, &mut scratch, out.plus(rows.start * width))
        })
    }

    fn in_waves(
        &self,
        thread_pool: &ThreadPool,
        consume: impl FnMut(Range<usize>, Values) -> Result<()>,
    ) -> Result<()> {
        let (options, features) = (self.request.options, &self.request.features);
        Upload { stream: &self.stream, thread_pool, features, chosen: self.chosen }
            .in_waves((options.width() + 2 * options.model.outputs()) * size_of::<f64>(), consume)
    }

    fn launch(
        &self,
        rows: Range<usize>,
        values: Values,
        scratch: &mut Scratch,
        out: Ptr<f64>,
    ) -> Result<()> {
        let Self { request, replica, stream, .. } = self;
        let trees = Trees { count: request.options.trees as u32, ..replica.trees };
        let (grid, outputs) = (Grid::of_threads(rows.len()), request.options.model.outputs());
        if request.options.output == Output::Leaf {
            return stream.launch(Program::Walk, grid, FindLeaves { trees, values, out });
        }
        let all = scratch.margins.reserve(rows.len() * outputs)?;
        let margins = Margins { all, rows: rows.len() as u64, outputs: outputs as u32 };
        let given =
            request.offsets.as_ref().map(|all| &all[rows.start * outputs..rows.end * outputs]);
        let offsets = scratch.offsets.refill(stream, given.unwrap_or_default())?;
        let intercepts = replica.intercepts.ptr();
        stream.launch(Program::Walk, grid, StartMargins { margins, intercepts, offsets })?;

        let (tile, walkers) = self.tiling(rows.len());
        stream.launch(Program::Walk, walkers, AddTrees { trees, values, margins, tile })?;
        let answer = Answer { margins, class_numbers: replica.class_numbers.ptr(), out };
        stream.launch(Program::Link(request.options.link()), grid, answer)
    }

    /// The `tile` and the grid of [`AddTrees`]. Shared memory halves its time, where rows fit there.
    fn tiling(&self, rows: usize) -> (u32, Grid) {
        let are_single = self.chosen.iter().all(|&it| self.request.features.fits_f32(it));
        let size = if are_single { size_of::<f32>() } else { size_of::<f64>() };
        let shared_bytes = self.chosen.len() * TILE_ROWS * size;
        if shared_bytes > Grid::USUAL_SHARED_BYTES {
            return (0, Grid::of_threads(rows));
        }
        let blocks = (rows.div_ceil(TILE_ROWS), 1);
        (size as u32, Grid { blocks, threads: TILE_ROWS, shared_bytes })
    }
}

struct Scratch {
    margins: Buffer<f64>,
    offsets: Buffer<f64>,
}

impl Scratch {
    fn new(gpu: &Arc<Gpu>) -> Self {
        Self { margins: Buffer::empty(gpu), offsets: Buffer::empty(gpu) }
    }
}
