//! Exact SHAP values and interaction values of the margins: TreeSHAP (Lundberg et al. 2020).
//!
//! The values are those of the paper's path-dependent algorithm or, given a background, of its
//! interventional one. The method differs. The paper tracks the weight of every subset size along
//! each path. Here each feature is instead *known* with probability `t`, so a tree sends a row both
//! ways at a split, and has an expected value `f(t₁, ..., tₙ)`. By Owen (1972),
//!
//! ```text
//! φᵢ = ∫₀¹ ∂f/∂tᵢ (t, ..., t) dt
//! ```
//!
//! The integrand is a polynomial, which Gauss-Legendre quadrature integrates exactly. One pass down
//! the tree and back gives every derivative, as in backpropagation.
//!
//! The `compiler` turns trees into [`TreeShapProgram`]s, which are the same for every row. Linear
//! leaves and a background only change a program's steps, so each device needs just one
//! `interpreter`.

mod attribution;
mod background;
mod batch;
mod compiler;
mod interpreter;
mod program;
mod quadrature;

use boskage_math::Simd;
use boskage_runtime::{
    PerThread, Result, ThreadPool, chunk_ranges, ensure_memory, zeroed_in_huge_pages,
};

pub use self::attribution::Attribution;
pub use self::background::Background;
pub use self::batch::ShapBatch;
use self::interpreter::{Block, MAX_ROWS};
pub use self::program::{Partner, Point, Step, TreeShapProgram};
use crate::{ColumnBlock, FeatureId, Link, ModelCache, PredictOptions, PredictRequest};

/// A table that has been checked against the model, and what to explain about it.
pub struct ShapRequest<'a> {
    /// The margins to explain.
    pub request: PredictRequest<'a>,
    /// The features that any tree reads, in increasing order. Programs refer to one by its index
    /// here, its *slot*.
    pub features: &'a [FeatureId],
    cache: &'a ModelCache,
    background: Option<&'a Background>,
    interactions: bool,
}

impl<'a> ShapRequest<'a> {
    pub fn new(
        request: PredictRequest<'a>,
        cache: &'a ModelCache,
        background: Option<&'a Background>,
        interactions: bool,
    ) -> Result<Self> {
        let model = request.options.model;
        let features = cache.flat_ensemble(model).features();
        let shap = Self { background, request, features, cache, interactions };
        let (rows, width) = (shap.request.features.rows(), shap.width());
        let bytes = rows.saturating_mul(width).saturating_mul(size_of::<f64>());
        ensure_memory(bytes, format_args!("{width} values for each of {rows} rows"))?;
        Ok(shap)
    }

    /// How many values each row has.
    pub fn width(&self) -> usize {
        self.request.options.model.outputs().saturating_mul(self.cells_per_output())
    }

    /// A value for each feature, and the bias.
    fn values_per_output(&self) -> usize {
        self.request.features.count() + 1
    }

    /// With interactions, each of those values becomes a line of a square matrix.
    fn cells_per_output(&self) -> usize {
        if self.interactions {
            self.values_per_output().saturating_mul(self.values_per_output())
        } else {
            self.values_per_output()
        }
    }

    /// The position in a row of the interaction of two features or, if they are the same, of its
    /// value.
    fn cell(&self, output: usize, a: usize, b: usize) -> usize {
        let within =
            if self.interactions { a.min(b) * self.values_per_output() + a.max(b) } else { a };
        output * self.cells_per_output() + within
    }

    /// For each row and output, a value for each feature and then the bias. With interactions,
    /// it is a matrix with such a line for each of those.
    pub fn run(&self, thread_pool: &ThreadPool) -> Result<Vec<f64>> {
        self.run_on(Simd::best(), thread_pool)
    }

    /// Like [`run`](Self::run), with the given instruction set.
    pub fn run_on(&self, simd: Simd, thread_pool: &ThreadPool) -> Result<Vec<f64>> {
        const PROGRAMS_PER_INTERRUPT_CHECK: usize = 4;
        let (rows, width) = (self.request.features.rows(), self.width());
        let reader = self.request.features.reader(self.features.iter().copied());
        let scratch = PerThread::<(Vec<f64>, Vec<f64>)>::new(thread_pool);
        self.run_with(thread_pool, |batch, result| {
            let bytes = batch.stack_numbers() * MAX_ROWS * thread_pool.count() * size_of::<f64>();
            ensure_memory(bytes, "explaining trees this deep")?;
            // As many rows as keep their values and totals in cache, and leave a block for each thread.
            let rows_in_cache = (1 << 15) / (reader.width() + batch.cells.len());
            let block_rows = rows_in_cache.min(rows / thread_pool.count()).clamp(1, 128);
            let stride = block_rows.next_multiple_of(MAX_ROWS);
            let blocks = chunk_ranges(0..rows, stride).zip(result.chunks_mut(stride * width));
            let run_block = |(rows, result): (std::ops::Range<usize>, _)| {
                let (values, totals) = &mut *scratch.local();
                values.resize(stride * reader.width(), 0.0);
                reader.read(rows.clone(), values, stride);
                totals.clear();
                totals.resize(stride * batch.cells.len(), 0.0);
                // A large model's programs take seconds for one block.
                for programs in batch.programs.chunks(PROGRAMS_PER_INTERRUPT_CHECK) {
                    thread_pool.check_interrupt()?;
                    for program in programs {
                        simd.run(Block { program, values, totals, stride, rows: rows.len() });
                    }
                }
                batch.add(ColumnBlock { values: totals, stride }, result, width);
                Ok(())
            };
            thread_pool.try_map(blocks, run_block).map(drop)
        })
    }

    /// Like [`run`](Self::run) on any device. `add(batch, result)` runs a batch's programs for
    /// every row.
    pub fn run_with(
        &self,
        thread_pool: &ThreadPool,
        mut add: impl FnMut(&ShapBatch, &mut [f64]) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let (model, width) = (self.request.options.model, self.width());
        let mut result = zeroed_in_huge_pages(self.request.features.rows() * width);
        if result.is_empty() {
            return Ok(result);
        }
        let mut biases = model.intercepts.clone();
        self.for_each_batch(thread_pool, |batch| {
            batch.programs.iter().for_each(|program| biases[program.output] += program.bias);
            if batch.cells.is_empty() { Ok(()) } else { add(batch, &mut result) }
        })?;
        let rows_in_task = (1usize << 16).div_ceil(width);
        thread_pool.map(result.chunks_mut(rows_in_task * width).enumerate(), |(task, rows)| {
            for (row, cells) in (task * rows_in_task..).zip(rows.chunks_mut(width)) {
                self.finish_row(row, cells, &biases);
            }
        })?;
        Ok(result)
    }

    /// Calls `run` on each batch. Compiling takes as long as explaining a hundred rows, so a call with
    /// few rows and the default options caches its batch.
    fn for_each_batch(
        &self,
        thread_pool: &ThreadPool,
        mut run: impl FnMut(&ShapBatch) -> Result<()>,
    ) -> Result<()> {
        const MAX_ROWS_TO_CACHE: usize = 1000;
        let PredictOptions { model, trees, .. } = self.request.options;
        let has_default_options =
            self.background.is_none() && !self.interactions && trees == model.trees_in_use().len();
        if let Some(batch) = self.cache.shap_batch.get().filter(|_| has_default_options) {
            return run(batch);
        }
        let schedule = batch::schedule(self);
        let is_cached = has_default_options
            && schedule.len() == 1
            && self.request.features.rows() <= MAX_ROWS_TO_CACHE;
        schedule.into_iter().try_for_each(|specs| {
            let batch = ShapBatch::compile(self, specs, thread_pool)?;
            run(if is_cached { self.cache.shap_batch.get_or_init(|| batch) } else { &batch })
        })
    }

    /// Adds to a row's `cells` what does not come from the trees: the bias and the offsets.
    fn finish_row(&self, row: usize, cells: &mut [f64], biases: &[f64]) {
        let (model, last) = (self.request.options.model, self.values_per_output() - 1);
        for (output, &bias) in biases.iter().enumerate() {
            let offsets = self.request.offsets.as_ref();
            let offset = offsets.map_or(0.0, |offsets| offsets[row * biases.len() + output]);
            // An offset that is a column is explained as one. Any other is part of the bias.
            let mut offset_in_bias = offset;
            if let Some(&column) = model.offset_features.get(output) {
                offset_in_bias =
                    self.background.as_ref().map_or(0.0, |rows| rows.mean_offsets[output]);
                cells[self.cell(output, column, column)] += offset - offset_in_bias;
            }
            cells[self.cell(output, last, last)] = bias + offset_in_bias;
        }
        if self.interactions {
            cells
                .chunks_mut(self.cells_per_output())
                .for_each(|matrix| self.split_interactions(matrix));
        }
        // Quantiles are sorted by margin, and their explanations must follow.
        if model.link == Link::Sorted {
            let with_margin = |cells: &[f64]| (cells.iter().sum::<f64>(), cells.to_vec());
            let mut outputs =
                Vec::from_iter(cells.chunks(self.cells_per_output()).map(with_margin));
            outputs.sort_by(|(a, _), (b, _)| a.total_cmp(b));
            for (cells, (_, sorted)) in cells.chunks_mut(self.cells_per_output()).zip(outputs) {
                cells.copy_from_slice(&sorted);
            }
        }
    }

    /// Gives each feature half of a pair's interaction, and leaves on the diagonal what remains of
    /// its value.
    fn split_interactions(&self, matrix: &mut [f64]) {
        let side = self.values_per_output();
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
