//! Runs a [`PredictRequest`] on the CPU, one block of rows at a time.

use std::ops::Range;

use boskage_math::{Kernel, Lanes, Simd};
use boskage_runtime::{PerThread, Result, ThreadPool, chunk_ranges};

use super::bitset::{self, BLOCK_ROWS, BitsetPredictor, TestedBlock};
use super::{ColumnBlock, ModelCache, Output, PredictOptions, PredictRequest};
use crate::{FlatEnsemble, Link, best_class};

/// Bitsets take as long for one row as for a whole block, so fewer rows than this are walked.
const MIN_BITSET_ROWS: usize = 48;
/// A model is walked, too, if bitsets would need more memory than this on each thread.
const MAX_BITSET_BYTES: usize = 64 << 20;

#[derive(Default)]
struct Scratch {
    /// The block's values, slot after slot.
    columns: Vec<f64>,
    /// Output after output.
    margins: Vec<[f64; BLOCK_ROWS]>,
    bitsets: bitset::Scratch,
}

impl PredictRequest<'_> {
    /// The predictions, row after row.
    pub fn run(&self, cache: &ModelCache, thread_pool: &ThreadPool) -> Result<Vec<f64>> {
        self.run_on(Simd::best(), cache, thread_pool)
    }

    /// Like [`run`](Self::run), with the given instruction set.
    pub fn run_on(
        &self,
        simd: Simd,
        cache: &ModelCache,
        thread_pool: &ThreadPool,
    ) -> Result<Vec<f64>> {
        let PredictOptions { model, trees, output } = self.options;
        let (rows, width) = (self.features.rows(), self.options.width());
        let mut predictions = self.allocate_predictions()?;
        if predictions.is_empty() {
            return Ok(predictions);
        }
        let ensemble = cache.flat_ensemble(model);
        let reader = self.features.reader(ensemble.features().iter().copied());
        let predictor = self.bitset_predictor(cache, reader.width());
        let bitset_reader = predictor.map(|predictor| predictor.reader(&self.features, simd));
        let needs_values = predictor.is_none_or(|predictor| predictor.needs_values(trees, output));
        let stride = match predictor {
            Some(_) => BLOCK_ROWS,
            None => reader.block_rows().min(BLOCK_ROWS).min(rows),
        };

        let scratch = PerThread::<Scratch>::new(thread_pool);
        let blocks = chunk_ranges(0..rows, stride).zip(predictions.chunks_mut(stride * width));
        thread_pool.map(blocks, |(rows, out)| {
            let Scratch { columns, margins, bitsets } = &mut *scratch.local();
            if needs_values {
                columns.resize(stride * reader.width(), 0.0);
                reader.read(rows.clone(), columns, stride);
            }
            let block = Block {
                ensemble,
                trees,
                rows: rows.len(),
                columns: ColumnBlock { values: columns, stride },
                tested: bitset_reader.as_ref().map(|reader| reader.read(rows.clone(), bitsets)),
            };
            if output == Output::Leaf {
                return block.find_leaves(out);
            }
            self.start_margins(rows, margins);
            match self.early_stop {
                Some(rule) => {
                    rule.add_trees(self.options, ensemble, (block.columns, block.rows), margins)
                }
                None => block.add_trees(margins),
            }
            simd.run(ApplyLink { options: self.options, margins, out });
        })?;
        Ok(predictions)
    }

    /// `None` if walking the trees is better. They read this many `slots`.
    fn bitset_predictor<'c>(
        &self,
        cache: &'c ModelCache,
        slots: usize,
    ) -> Option<&'c BitsetPredictor> {
        if self.features.rows() < MIN_BITSET_ROWS || self.early_stop.is_some() {
            return None;
        }
        let predictor = cache.bitset_predictor(self.options.model);
        let mut bytes = predictor.scratch_bytes();
        if predictor.needs_values(self.options.trees, self.options.output) {
            bytes += slots * BLOCK_ROWS * size_of::<f64>();
        }
        (bytes <= MAX_BITSET_BYTES).then_some(predictor)
    }

    /// Sets the `margins` of some `rows` to the intercepts plus any offsets.
    fn start_margins(&self, rows: Range<usize>, margins: &mut Vec<[f64; BLOCK_ROWS]>) {
        let intercepts = &self.options.model.intercepts;
        margins.resize(intercepts.len(), [0.0; BLOCK_ROWS]);
        for (output, margins) in margins.iter_mut().enumerate() {
            margins[..rows.len()].fill(intercepts[output]);
            let Some(offsets) = &self.offsets else { continue };
            for (margin, row) in margins.iter_mut().zip(rows.clone()) {
                *margin += offsets[row * intercepts.len() + output];
            }
        }
    }
}

/// A block of rows that has been read, and the trees to apply to it.
struct Block<'b> {
    ensemble: &'b FlatEnsemble,
    trees: usize,
    rows: usize,
    columns: ColumnBlock<'b>,
    /// `None` if the rows are to be walked.
    tested: Option<TestedBlock<'b>>,
}

impl Block<'_> {
    fn add_trees(self, margins: &mut [[f64; BLOCK_ROWS]]) {
        let Self { ensemble, trees, rows, columns, tested } = self;
        let Some(mut tested) = tested else {
            let add = |row: usize, output: usize, value| margins[output][row] += value;
            return ensemble.add(0..trees, columns, rows, add);
        };
        tested.add_trees(ensemble, trees, columns.values, margins);
    }

    fn find_leaves(self, out: &mut [f64]) {
        let Self { ensemble, trees, rows, columns, tested } = self;
        let mut write = |tree: usize, first_row: usize, leaves: &[u32]| {
            for (row, leaf) in (first_row..).zip(leaves) {
                out[row * trees + tree] = f64::from(leaf - ensemble.trees()[tree].root);
            }
        };
        let Some(mut tested) = tested else { return ensemble.walk(0..trees, columns, rows, write) };
        for tree in 0..trees {
            write(tree, 0, &tested.leaves(ensemble, tree, columns.values)[..rows]);
        }
    }
}

/// Applies the link to a block's margins, and writes the predictions row after row.
struct ApplyLink<'b> {
    options: PredictOptions<'b>,
    margins: &'b [[f64; BLOCK_ROWS]],
    out: &'b mut [f64],
}

impl Kernel for ApplyLink<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let (link, width) = (self.options.link(), self.options.width());
        // One vector for each output, with a row in each lane.
        let mut vectors = vec![V::from(0.0); self.margins.len()];
        for (first, out) in (0..).step_by(V::WIDTH).zip(self.out.chunks_mut(V::WIDTH * width)) {
            for (vector, margins) in vectors.iter_mut().zip(self.margins) {
                *vector = V::load(&margins[first..]);
            }
            if link == Link::BestClass {
                for (out, class) in out.iter_mut().zip(best_class(&vectors).to_array()) {
                    *out = self.options.model.class_number(class as usize);
                }
                continue;
            }
            link.apply(&mut vectors);
            if out.len() == V::WIDTH && width == 1 {
                vectors[0].store(out);
                continue;
            }
            for (output, vector) in vectors[..width].iter().enumerate() {
                for (lane, value) in vector.to_array().into_iter().enumerate().take(V::WIDTH) {
                    if let Some(cell) = out.get_mut(lane * width + output) {
                        *cell = value;
                    }
                }
            }
        }
    }
}
