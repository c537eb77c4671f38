//! Row sampling: uniform bagging, or by gradient as in GOSS (Ke et al. 2017).
//!
//! A uniform sample needs no kernel, only a key and a limit in the [`Selection`]. Sampling by gradient
//! takes two: one counts the rows by the magnitude of their gradients, and once the host has chosen a
//! probability for each bucket, the other writes the new weights.

use boskage_collective::RowNumbers;
use boskage_runtime::Result;
use boskage_train::backend::sampling::{MAGNITUDE_BUCKETS, Sample};

use super::gradients::{self, BLOCKS_PER_MULTIPROCESSOR, Gradients, OutputGradients};
use super::selection::{self, RowNumberRun, Selection};
use crate::driver::{Buffer, Grid, Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

shared_structs! {
    /// All the rows before sampling, with every output's gradients. `weights` is null if all are 1.
    struct Population { weights: Ptr<f64>, outputs: Ptr<OutputGradients>, rows: u64, output_count: u32 }

    struct CountMagnitudes { population: Population, counts: Ptr<u64> }

    /// A row of this bucket is kept if its draw is at most `limit`, with its weight multiplied.
    struct BucketOdds { limit: u64, weight_factor: f64 }

    /// Writes `selection.weights`.
    struct SampleByGradient { population: Population, odds: Ptr<BucketOdds>, selection: Selection }
}

impl Population {
    fn of(gradients: &Gradients) -> Self {
        let (outputs, output_count) = gradients.device_outputs();
        let (weights, rows) = (gradients.targets.weights(), gradients.targets.rows());
        Self { weights, outputs, rows: rows as u64, output_count: output_count as u32 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct SamplingKernels;

impl Program for SamplingKernels {
    fn write_source(self, source: &mut Source) {
        selection::write_header(source);
        gradients::write_header(source);
        declare_structs(source);
        source.constant("MAGNITUDE_BUCKETS", MAGNITUDE_BUCKETS);
        source.code(include_str!("sampling.cu"));
    }
}

pub(super) struct Sampler {
    /// The current sample.
    pub selection: Selection,
    sampled_weights: Buffer<f64>,
    odds: Buffer<BucketOdds>,
    counts: Buffer<u64>,
    _runs: Buffer<RowNumberRun>,
}

impl Sampler {
    pub(super) fn new(stream: &Stream, row_numbers: &RowNumbers) -> Result<Self> {
        let runs = Vec::from_iter(row_numbers.runs().iter().map(|&(ref rows, first_number)| {
            RowNumberRun { first_row: rows.start as u64, first_number }
        }));
        let run_count = runs.len() as u64;
        let runs = Buffer::from_slice(stream, &runs)?;
        Ok(Self {
            selection: Selection {
                weights: Ptr::NULL,
                runs: runs.ptr(),
                run_count,
                key: 0,
                limit: u64::MAX,
            },
            sampled_weights: Buffer::empty(stream.gpu()),
            odds: Buffer::empty(stream.gpu()),
            counts: Buffer::empty(stream.gpu()),
            _runs: runs,
        })
    }

    /// Replaces the `selection`.
    pub(super) fn draw(
        &mut self,
        stream: &Stream,
        gradients: &Gradients,
        sample: &Sample,
    ) -> Result<()> {
        let all =
            Selection { weights: gradients.targets.weights(), limit: u64::MAX, ..self.selection };
        self.selection = match sample {
            Sample::All => all,
            Sample::Uniform(draw) => Selection { key: draw.key.bits(), limit: draw.limit, ..all },
            Sample::GradientBased(by_bucket) => {
                let odds = by_bucket
                    .iter()
                    .map(|&(draw, weight_factor)| BucketOdds { limit: draw.limit, weight_factor });
                let odds = self.odds.refill(stream, &Vec::from_iter(odds))?;
                // Every bucket's draw has the same key.
                let key = by_bucket[0].0.key.bits();
                let rows = gradients.targets.rows();
                let selection =
                    Selection { weights: self.sampled_weights.reserve(rows)?, key, ..all };
                let sample =
                    SampleByGradient { population: Population::of(gradients), odds, selection };
                stream.launch(SamplingKernels, Grid::of_threads(rows), sample)?;
                selection
            }
        };
        Ok(())
    }

    /// Counts the rows that have weight in each bucket of gradient magnitude.
    pub(super) fn count_magnitudes(
        &mut self,
        stream: &Stream,
        gradients: &Gradients,
    ) -> Result<Vec<u64>> {
        let counts = self.counts.refill(stream, &[0; MAGNITUDE_BUCKETS])?;
        let blocks = BLOCKS_PER_MULTIPROCESSOR * stream.gpu().multiprocessors;
        let grid = Grid::of_threads(gradients.targets.rows()).with_max_blocks(blocks);
        stream.launch(
            SamplingKernels,
            grid,
            CountMagnitudes { population: Population::of(gradients), counts },
        )?;
        stream.read(counts, MAGNITUDE_BUCKETS)
    }
}
