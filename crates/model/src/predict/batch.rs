//! Answers a [`PredictRequest`] on the CPU, a block of rows at a time.

use std::ops::Range;

use boskage_math::{Kernel, Lanes, Simd};
use boskage_runtime::{PerThread, Result, ThreadPool, chunk_ranges};

use super::bitset::{self, BitsetPredictor, Block, ROWS};
use super::{ModelCache, Output, PredictOptions, PredictRequest};
use crate::{FlatEnsemble, Link, best_class};

/// The sieve takes as long for one row as for a whole block. Fewer rows than this are walked.
const MIN_SIFTED: usize = 48;
/// A model is walked too if the sieve would need more memory than this for each thread.
const MAX_SIEVE_BYTES: usize = 64 << 20;

#[derive(Default)]
struct Scratch {
    /// Raw values, slot after slot.
    cells: Vec<f64>,
    /// Output after output.
    margins: Vec<[f64; ROWS]>,
    sieve: bitset::Scratch,
}

impl PredictRequest<'_> {
    /// The answer, row after row.
    pub fn run(&self, cache: &ModelCache, thread_pool: &ThreadPool) -> Result<Vec<f64>> {
        self.run_on(Simd::best(), cache, thread_pool)
    }

    pub fn run_on(
        &self,
        simd: Simd,
        cache: &ModelCache,
        thread_pool: &ThreadPool,
    ) -> Result<Vec<f64>> {
        let (PredictOptions { model, trees, .. }, rows) = (self.options, self.features.rows());
        let (forest, width) = (cache.flat_ensemble(model), self.options.width());
        let mut answer = vec![0.0; rows * width];
        if answer.is_empty() {
            return Ok(answer);
        }
        let reader = self.features.reader(forest.features().iter().copied());
        let cell_bytes = reader.width() * ROWS * size_of::<f64>();
        let fits = |sieve: &&BitsetPredictor| {
            sieve.scratch_bytes() + usize::from(sieve.needs_cells(trees)) * cell_bytes
                <= MAX_SIEVE_BYTES
        };
        let sieve = (rows >= MIN_SIFTED).then(|| cache.sieve(model)).filter(fits);
        let sifter = sieve.map(|sieve| sieve.over(&self.features, simd));
        let needs_cells = sieve.is_none_or(|sieve| sieve.needs_cells(trees));
        let stride = match sieve {
            Some(_) => ROWS,
            None => reader.block_rows().min(ROWS).min(rows),
        };

        let scratch = PerThread::<Scratch>::new(thread_pool);
        let blocks = chunk_ranges(0..rows, stride).zip(answer.chunks_mut(stride * width));
        thread_pool.map(blocks, |(rows, out)| {
            let Scratch { cells, margins, sieve } = &mut *scratch.local();
            if needs_cells {
                cells.resize(stride * reader.width(), 0.0);
                reader.read(rows.clone(), cells, stride);
            }
            let sifted = sifter.as_ref().map(|sifter| sifter.read(rows.clone(), sieve));
            let block = Rows { forest, trees, count: rows.len(), cells: (cells, stride), sifted };
            if self.options.output == Output::Leaf {
                return block.find_leaves(out);
            }
            self.start(rows, margins);
            block.add_trees(margins);
            simd.run(Finish { options: self.options, margins, out });
        })?;
        Ok(answer)
    }

    fn start(&self, rows: Range<usize>, margins: &mut Vec<[f64; ROWS]>) {
        let intercepts = &self.options.model.intercepts;
        margins.resize(intercepts.len(), [0.0; ROWS]);
        for (output, margins) in margins.iter_mut().enumerate() {
            margins[..rows.len()].fill(intercepts[output]);
            let Some(offsets) = &self.offsets else { continue };
            for (margin, row) in margins.iter_mut().zip(rows.clone()) {
                *margin += offsets[row * intercepts.len() + output];
            }
        }
    }
}

/// A block of rows that has been read.
struct Rows<'b> {
    forest: &'b FlatEnsemble,
    trees: usize,
    count: usize,
    cells: (&'b [f64], usize),
    sifted: Option<Block<'b>>,
}

impl Rows<'_> {
    fn add_trees(self, margins: &mut [[f64; ROWS]]) {
        let Self { forest, trees, count, cells, sifted } = self;
        match sifted {
            Some(mut block) => {
                (0..trees).for_each(|tree| block.add((forest, tree), (cells.0, count), margins));
            }
            None => {
                forest.add(0..trees, cells, count, |i, output, value| margins[output][i] += value)
            }
        }
    }

    fn find_leaves(self, out: &mut [f64]) {
        let Self { forest, trees, count, cells, sifted } = self;
        let mut arrive = |tree: usize, first: usize, leaves: &[u32]| {
            for (i, leaf) in (first..).zip(leaves) {
                out[i * trees + tree] = f64::from(leaf - forest.trees()[tree].root);
            }
        };
        let Some(mut block) = sifted else { return forest.walk(0..trees, cells, count, arrive) };
        for tree in 0..trees {
            arrive(tree, 0, &block.leaves((forest, tree), (cells.0, count))[..count]);
        }
    }
}

/// Applies the link, and writes the predictions row after row.
struct Finish<'b> {
    options: PredictOptions<'b>,
    margins: &'b [[f64; ROWS]],
    out: &'b mut [f64],
}

impl Kernel for Finish<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let (link, width) = (self.options.link(), self.options.width());
        let mut lanes = vec![V::from(0.0); self.margins.len()];
        for (first, out) in (0..).step_by(V::WIDTH).zip(self.out.chunks_mut(V::WIDTH * width)) {
            for (lanes, margins) in lanes.iter_mut().zip(self.margins) {
                *lanes = V::load(&margins[first..]);
            }
            if link == Link::BestClass {
                for (out, class) in out.iter_mut().zip(best_class(&lanes).to_array()) {
                    *out = self.options.model.class_number(class as usize);
                }
                continue;
            }
            link.apply(&mut lanes);
            for (output, lanes) in lanes.iter().enumerate() {
                for (row, value) in out.chunks_mut(width).zip(lanes.to_array()) {
                    row[output] = value;
                }
            }
        }
    }
}
