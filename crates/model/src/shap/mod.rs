//! Exact SHAP values and interaction values of the margins.
//!
//! Let each feature be known with probability `t`. A tree then sends a row both ways at each split,
//! and a feature's SHAP value is the integral, over `t` from 0 to 1, of the derivative of the tree's
//! value by that feature's `t`. The integrand is a polynomial, which Gauss-Legendre quadrature
//! integrates exactly, and one [`TreeShapProgram`] down the tree and back gives every derivative.
//!
//! Linear leaves and a background only change which forks a tour has. So each device has one loop.

mod background;
mod batch;
mod compiler;
mod interpreter;
mod program;
mod quadrature;

use boskage_data::Table;
use boskage_math::Simd;
use boskage_runtime::{
    PerThread, Result, ThreadPool, chunk_ranges, ensure_memory, zeroed_in_huge_pages,
};

use self::background::Background;
pub use self::batch::ShapBatch;
use self::interpreter::{Block, MAX_ROWS};
pub use self::program::{Partner, Point, Step, TreeShapProgram};
use crate::{Link, ModelCache, PredictOptions, PredictRequest};

/// An explanation whose inputs have been checked against the model.
pub struct ShapRequest<'a> {
    /// The margins to explain.
    pub request: PredictRequest<'a>,
    /// The feature in each slot: those that any tree reads, in rising order.
    pub features: &'a [usize],
    cache: &'a ModelCache,
    background: Option<Background>,
    interactions: bool,
}

impl<'a> ShapRequest<'a> {
    pub fn new(
        request: PredictRequest<'a>,
        cache: &'a ModelCache,
        background: Option<&Table<'_>>,
        interactions: bool,
    ) -> Result<Self> {
        let model = request.options.model;
        let features = cache.flat_ensemble(model).features();
        let background = background
            .map(|table| Background::new(model, cache, table).map_err(|e| e.within("background")));
        let explanation =
            Self { background: background.transpose()?, request, features, cache, interactions };
        let (rows, width) = (explanation.request.features.rows(), explanation.width());
        let bytes = rows.saturating_mul(width).saturating_mul(size_of::<f64>());
        ensure_memory(bytes, format_args!("{width} values for each of {rows} rows"))?;
        Ok(explanation)
    }

    /// How many numbers each row gets.
    pub fn width(&self) -> usize {
        self.request.options.model.outputs().saturating_mul(self.output_width())
    }

    /// The number of features, and one for the bias.
    fn side(&self) -> usize {
        self.request.features.count() + 1
    }

    fn output_width(&self) -> usize {
        if self.interactions { self.side().saturating_mul(self.side()) } else { self.side() }
    }

    /// Where a row has the interaction of two features or, if they are the same, the value of one.
    fn cell(&self, output: usize, a: usize, b: usize) -> usize {
        let within = if self.interactions { a.min(b) * self.side() + a.max(b) } else { a };
        output * self.output_width() + within
    }

    /// The answer, row after row.
    pub fn run(&self, thread_pool: &ThreadPool) -> Result<Vec<f64>> {
        self.run_on(Simd::best(), thread_pool)
    }

    pub fn run_on(&self, simd: Simd, thread_pool: &ThreadPool) -> Result<Vec<f64>> {
        const TOURS_BETWEEN_CHECKS: usize = 4;
        let (rows, width) = (self.request.features.rows(), self.width());
        let reader = self.request.features.reader(self.features.iter().copied());
        let scratch = PerThread::<(Vec<f64>, Vec<f64>)>::new(thread_pool);
        self.run_with(thread_pool, |batch, answer| {
            let bytes = batch.stack_numbers() * MAX_ROWS * thread_pool.count() * size_of::<f64>();
            ensure_memory(bytes, "explaining trees this deep")?;
            let in_cache = (1 << 15) / (reader.width() + batch.cells.len());
            let stride = in_cache.min(rows / thread_pool.count()).clamp(1, 128);
            let stride = stride.next_multiple_of(MAX_ROWS);
            let blocks = chunk_ranges(0..rows, stride).zip(answer.chunks_mut(stride * width));
            let run_block = |(rows, answer): (std::ops::Range<usize>, _)| {
                let (values, totals) = &mut *scratch.local();
                values.resize(stride * reader.width(), 0.0);
                reader.read(rows.clone(), values, stride);
                totals.clear();
                totals.resize(stride * batch.cells.len(), 0.0);
                // A large model's tours take seconds for one block.
                for programs in batch.programs.chunks(TOURS_BETWEEN_CHECKS) {
                    thread_pool.check_interrupt()?;
                    for program in programs {
                        simd.run(Block { program, values, totals, stride, rows: rows.len() });
                    }
                }
                batch.add((totals, stride), answer, width);
                Ok(())
            };
            thread_pool.try_map(blocks, run_block).map(drop)
        })
    }

    /// The same on any device, where `add(batch, answer)` runs a batch's tours for every row.
    pub fn run_with(
        &self,
        thread_pool: &ThreadPool,
        mut add: impl FnMut(&ShapBatch, &mut [f64]) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let width = self.width();
        let mut answer = zeroed_in_huge_pages(self.request.features.rows() * width);
        if answer.is_empty() {
            return Ok(answer);
        }
        let mut biases = self.request.options.model.intercepts.clone();
        self.for_each_batch(thread_pool, |batch| {
            batch.programs.iter().for_each(|program| biases[program.output] += program.bias);
            if batch.cells.is_empty() { Ok(()) } else { add(batch, &mut answer) }
        })?;
        let rows_in_task = (1usize << 16).div_ceil(width);
        thread_pool.map(answer.chunks_mut(rows_in_task * width).enumerate(), |(task, rows)| {
            for (row, cells) in (task * rows_in_task..).zip(rows.chunks_mut(width)) {
                self.finish(row, cells, &biases);
            }
        })?;
        Ok(answer)
    }

    /// Planning takes as long as a hundred rows do, so the usual plan is kept for calls with few.
    fn for_each_batch(
        &self,
        thread_pool: &ThreadPool,
        mut run: impl FnMut(&ShapBatch) -> Result<()>,
    ) -> Result<()> {
        const FEW_ROWS: usize = 1000;
        let PredictOptions { model, trees, .. } = self.request.options;
        let is_usual =
            self.background.is_none() && !self.interactions && trees == model.trees_in_use().len();
        if let Some(batch) = self.cache.programs.get().filter(|_| is_usual) {
            return run(batch);
        }
        let schedule = batch::schedule(self);
        let is_kept = is_usual && schedule.len() == 1 && self.request.features.rows() <= FEW_ROWS;
        schedule.into_iter().try_for_each(|parts| {
            let batch = ShapBatch::plan(self, parts, thread_pool)?;
            run(if is_kept { self.cache.programs.get_or_init(|| batch) } else { &batch })
        })
    }

    /// Adds to a row's `cells` what does not come from the forks.
    fn finish(&self, row: usize, cells: &mut [f64], biases: &[f64]) {
        let (model, last) = (self.request.options.model, self.side() - 1);
        for (output, &bias) in biases.iter().enumerate() {
            let offsets = self.request.offsets.as_ref();
            let offset = offsets.map_or(0.0, |offsets| offsets[row * biases.len() + output]);
            let mut in_bias = offset;
            if let Some(&column) = model.offset_features.get(output) {
                in_bias = self.background.as_ref().map_or(0.0, |rows| rows.mean_offsets[output]);
                cells[self.cell(output, column, column)] += offset - in_bias;
            }
            cells[self.cell(output, last, last)] = bias + in_bias;
        }
        if self.interactions {
            cells.chunks_mut(self.output_width()).for_each(|matrix| self.share_out(matrix));
        }
        if model.link == Link::Sorted {
            let margin = |cells: &[f64]| (cells.iter().sum::<f64>(), cells.to_vec());
            let mut outputs = Vec::from_iter(cells.chunks(self.output_width()).map(margin));
            outputs.sort_by(|a, b| a.0.total_cmp(&b.0));
            for (cells, (_, sorted)) in cells.chunks_mut(self.output_width()).zip(outputs) {
                cells.copy_from_slice(&sorted);
            }
        }
    }

    /// Gives each feature half of a pair's interaction, and leaves on the diagonal what remains of
    /// its value.
    fn share_out(&self, matrix: &mut [f64]) {
        let side = self.side();
        for (slot, &a) in self.features.iter().enumerate() {
            for &b in &self.features[slot + 1..] {
                let half = matrix[a * side + b] / 2.0;
                (matrix[a * side + b], matrix[b * side + a]) = (half, half);
                matrix[a * side + a] -= half;
                matrix[b * side + b] -= half;
            }
        }
    }
}
