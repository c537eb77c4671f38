//! Row sampling: uniform bagging, or by gradient as in GOSS (Ke et al. 2017).
//!
//! A uniform sample needs no kernel, only a key and a limit in the [`Selection`]. Sampling by gradient
//! takes two: one counts the rows by the magnitude of their gradients, and once the host or a third kernel
//! has chosen a probability for each bucket, the other writes the new weights.

use boskage_collective::RowNumbers;
use boskage_math::RandomKey;
use boskage_math::trace::{Symbol, device_function};
use boskage_runtime::Result;
use boskage_train::backend::sampling::{self, GradientSampling, MAGNITUDE_BUCKETS, Sample};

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

    /// Each turns the `counts` into `odds`, and clears them for the next round.
    struct ChooseGossOdds { counts: Ptr<u64>, odds: Ptr<BucketOdds>, top_rate: f64, other_rate: f64 }

    struct ChooseMinimalVarianceOdds { counts: Ptr<u64>, odds: Ptr<BucketOdds>, subsample: f64 }

    /// Writes `selection.weights`.
    struct SampleByGradient { population: Population, odds: Ptr<BucketOdds>, selection: Selection }
}

impl Population {
    fn of(gradients: &Gradients, outputs: Ptr<OutputGradients>) -> Self {
        let (weights, rows) = (gradients.targets.weights(), gradients.targets.rows());
        Self { weights, outputs, rows: rows as u64, output_count: gradients.output_count() as u32 }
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
        source.constant("BISECTIONS", format_args!("{}u", sampling::BISECTIONS));
        source.constant("MIN_FACTOR", format_args!("{:e}", sampling::FACTOR_RANGE.0));
        source.constant("MAX_FACTOR", format_args!("{:e}", sampling::FACTOR_RANGE.1));
        let signature = "double goss_probability(double count, double top_rows_left, double top_rate, double other_rate)";
        source.code(&device_function(signature, || {
            let [count, left, top, other] =
                ["count", "top_rows_left", "top_rate", "other_rate"].map(Symbol::read);
            [("return", sampling::goss_probability(count, left, top, other))]
        }));
        let signature = "double minimal_variance_probability(double magnitude, double factor, double subsample)";
        source.code(&device_function(signature, || {
            let [magnitude, factor, subsample] =
                ["magnitude", "factor", "subsample"].map(Symbol::read);
            [("return", sampling::minimal_variance_probability(magnitude, factor, subsample))]
        }));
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
            Sample::Listed(weights) => {
                Selection { weights: self.sampled_weights.refill(stream, weights)?, ..all }
            }
            Sample::GradientBased(by_bucket) => {
                let odds = by_bucket
                    .iter()
                    .map(|&(draw, weight_factor)| BucketOdds { limit: draw.limit, weight_factor });
                self.odds.refill(stream, &Vec::from_iter(odds))?;
                // Every bucket's draw has the same key.
                let population = Population::of(gradients, gradients.device_outputs());
                self.sample_by_odds(stream, population, by_bucket[0].0.key)?
            }
        };
        Ok(())
    }

    /// Replaces the `selection` by sampling on the gradients in `outputs`, without waiting for the device.
    pub(super) fn draw_by_gradient(
        &mut self,
        stream: &Stream,
        gradients: &Gradients,
        outputs: Ptr<OutputGradients>,
        method: GradientSampling,
        key: RandomKey,
    ) -> Result<()> {
        if self.counts.ptr().is_null() {
            self.counts.refill(stream, &[0; MAGNITUDE_BUCKETS])?;
        }
        let (counts, odds) = (self.counts.ptr(), self.odds.reserve(MAGNITUDE_BUCKETS)?);
        let population = Population::of(gradients, outputs);
        self.queue_counting(stream, population)?;
        let grid = Grid { threads: MAGNITUDE_BUCKETS, ..Grid::of_blocks(1) };
        match method {
            GradientSampling::Goss { top_rate, other_rate } => stream.launch(
                SamplingKernels,
                grid,
                ChooseGossOdds { counts, odds, top_rate, other_rate },
            ),
            GradientSampling::MinimalVariance { subsample } => stream.launch(
                SamplingKernels,
                grid,
                ChooseMinimalVarianceOdds { counts, odds, subsample },
            ),
        }?;
        self.selection = self.sample_by_odds(stream, population, key)?;
        Ok(())
    }

    fn sample_by_odds(
        &mut self,
        stream: &Stream,
        population: Population,
        key: RandomKey,
    ) -> Result<Selection> {
        let rows = population.rows as usize;
        let weights = self.sampled_weights.reserve(rows)?;
        let selection = Selection { weights, key: key.bits(), limit: u64::MAX, ..self.selection };
        let sample = SampleByGradient { population, odds: self.odds.ptr(), selection };
        stream.launch(SamplingKernels, Grid::of_threads(rows), sample)?;
        Ok(selection)
    }

    /// Counts the rows that have weight in each bucket of gradient magnitude.
    pub(super) fn count_magnitudes(
        &mut self,
        stream: &Stream,
        gradients: &Gradients,
    ) -> Result<Vec<u64>> {
        let counts = self.counts.refill(stream, &[0; MAGNITUDE_BUCKETS])?;
        self.queue_counting(stream, Population::of(gradients, gradients.device_outputs()))?;
        stream.read(counts, MAGNITUDE_BUCKETS)
    }

    fn queue_counting(&self, stream: &Stream, population: Population) -> Result<()> {
        let blocks = BLOCKS_PER_MULTIPROCESSOR * stream.gpu().multiprocessors;
        let grid = Grid::of_threads(population.rows as usize).with_max_blocks(blocks);
        stream.launch(
            SamplingKernels,
            grid,
            CountMagnitudes { population, counts: self.counts.ptr() },
        )
    }
}
