//! The running margins of a block of rows.

use std::ops::Range;

use boskage_data::FeatureReader;
use boskage_math::{Lanes, MAX_WIDTH};
use boskage_model::{ColumnBlock, FlatEnsemble};
use boskage_runtime::{Result, ThreadPool, chunk_ranges};
use boskage_train::{Problem, ScoredTable};

pub(crate) struct Scores {
    rows: Range<usize>,
    /// Output after output, each padded to whole vectors.
    margins: Vec<f64>,
    stride: usize,
}

impl Scores {
    pub(crate) fn starting(
        problem: &Problem<'_>,
        set: &ScoredTable<'_>,
        rows: Range<usize>,
    ) -> Self {
        Self::new(rows, problem.outputs(), |row, output| problem.starting_margin(set, row, output))
    }

    pub(crate) fn new(
        rows: Range<usize>,
        outputs: usize,
        margin_of: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let stride = rows.len().next_multiple_of(MAX_WIDTH);
        let mut margins = vec![0.0; stride * outputs];
        for (output, margins) in margins.chunks_mut(stride).enumerate() {
            rows.clone().zip(margins).for_each(|(row, margin)| *margin = margin_of(row, output));
        }
        Self { rows, margins, stride }
    }

    pub(crate) fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    /// Adds `trees` by the raw values that `reader` reads, which are of their features.
    pub(crate) fn add_trees(
        &mut self,
        reader: &FeatureReader<'_>,
        trees: &FlatEnsemble,
        thread_pool: &ThreadPool,
    ) -> Result<()> {
        let (block, stride) = (self.rows(), reader.block_rows());
        let mut cells = vec![0.0; stride * reader.width()];
        for rows in chunk_ranges(block.clone(), stride) {
            // An initial model may have enough trees to take seconds for one block.
            thread_pool.check_interrupt()?;
            reader.read(rows.clone(), &mut cells, stride);
            let margins = &mut self.margins[rows.start - block.start..];
            let block = ColumnBlock { values: &cells, stride };
            trees.add(0..trees.trees().len(), block, rows.len(), |i, output, value| {
                margins[output * self.stride + i] += value;
            });
        }
        Ok(())
    }

    pub(crate) fn outputs(&self) -> usize {
        self.margins.len() / self.stride
    }

    #[inline(always)]
    pub(crate) fn margins(&self, output: usize) -> &[f64] {
        &self.margins[output * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub(crate) fn margins_mut(&mut self, output: usize) -> &mut [f64] {
        &mut self.margins[output * self.stride..][..self.stride]
    }

    /// Every output's margins for the vector of rows that starts at `first`.
    #[inline(always)]
    pub(crate) fn load<V: Lanes>(&self, first: usize, by_output: &mut [V]) {
        for (output, margins) in by_output.iter_mut().enumerate() {
            *margins = V::load(&self.margins(output)[first..]);
        }
    }
}
