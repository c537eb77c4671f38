//! The running margins (raw scores) of one block of rows.

use std::ops::Range;

use boskage_data::FeatureReader;
use boskage_math::MAX_WIDTH;
use boskage_model::{ColumnBlock, FlatEnsemble};
use boskage_runtime::{Result, ThreadPool, chunk_ranges};

pub(crate) struct Margins {
    rows: Range<usize>,
    /// One run of `stride` values for each output.
    values: Vec<f64>,
    /// The number of rows, rounded up to whole SIMD vectors.
    stride: usize,
}

impl Margins {
    /// Starts the table's `rows` at `margin_of(row, output)`.
    pub(crate) fn new(
        rows: Range<usize>,
        outputs: usize,
        margin_of: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let stride = rows.len().next_multiple_of(MAX_WIDTH);
        let mut values = vec![0.0; stride * outputs];
        for (output, margins) in values.chunks_mut(stride).enumerate() {
            rows.clone().zip(margins).for_each(|(row, margin)| *margin = margin_of(row, output));
        }
        Self { rows, values, stride }
    }

    /// The block's rows within its table.
    pub(crate) fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    pub(crate) fn outputs(&self) -> usize {
        self.values.len() / self.stride
    }

    /// One output's margins, followed by padding.
    #[inline(always)]
    pub(crate) fn of_output(&self, output: usize) -> &[f64] {
        &self.values[output * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub(crate) fn of_output_mut(&mut self, output: usize) -> &mut [f64] {
        &mut self.values[output * self.stride..][..self.stride]
    }

    /// Adds `trees` by walking them on raw values. `reader` must read `trees.features()`.
    pub(crate) fn add_trees(
        &mut self,
        reader: &FeatureReader<'_>,
        trees: &FlatEnsemble,
        thread_pool: &ThreadPool,
    ) -> Result<()> {
        let chunk_rows = reader.block_rows();
        let mut features = vec![0.0; chunk_rows * reader.width()];
        for chunk in chunk_ranges(self.rows(), chunk_rows) {
            // An initial model may have enough trees to take seconds for one block.
            thread_pool.check_interrupt()?;
            reader.read(chunk.clone(), &mut features, chunk_rows);
            let margins = &mut self.values[chunk.start - self.rows.start..];
            let all_trees = 0..trees.trees().len();
            let block = ColumnBlock { values: &features, stride: chunk_rows };
            trees.add(all_trees, block, chunk.len(), |row, output, value| {
                margins[output * self.stride + row] += value;
            });
        }
        Ok(())
    }
}
