//! The loop `sum = sum × factor + term`, in parallel and yet with the loop's own rounding.
//!
//! Between two neighbouring powers of two, which is called a *binade*, floating-point numbers lie on an
//! even grid. While the sum stays in one binade, an addition therefore rounds its term to that grid,
//! whatever the sum is. Only a tie looks at the sum, and only at its last bit. So a *chunk* of terms adds
//! the same amount to any even sum in the binade, and likewise to any odd one:
//!
//! 1. A rough sum finds the binade that each chunk probably starts in.
//! 2. Each chunk is run from an even and from an odd number in that binade, to find the two amounts.
//! 3. One block adds up the amounts, as a prefix sum. It stops to go term by term only at a chunk that
//!    leaves its binade, or has a negative term or a factor other than 1.
//! 4. Each chunk is run from its true start, and writes its sums.
//!
//! The result is right for any input. It is fast if few chunks are walked term by term.

use boskage_runtime::Result;

use crate::driver::{Buffer, Grid, Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

const CHUNK_LEN: usize = Grid::THREADS;

shared_structs! {
    /// The i-th term is `terms[i × step]`, and likewise for `factors`, which is null if all are 1.
    struct Series { terms: Ptr<f64>, factors: Ptr<f64>, len: u64, step: i64 }

    /// It takes a sum to about `sum × factor + amount`.
    struct RoughStep { factor: f64, amount: f64 }

    /// What is added to the bits of an even sum, and to those of an odd one.
    struct Amounts { if_even: u64, if_odd: u64 }

    struct Chunk {
        /// The sum before the chunk: at first a rough one, and in the end the true one.
        start: f64,
        rough: RoughStep,
        /// They are right if the bits of the sum start and end in `low..high`.
        amounts: Amounts,
        low: u64,
        high: u64,
        /// Whether all its factors are 1, and none of its terms is negative.
        is_plain: u32,
    }

    /// A layer takes one series, and has `chunks_per_series` of the chunks.
    struct AllSeries { series: Ptr<Series>, chunks: Ptr<Chunk>, chunks_per_series: u64 }

    struct SumChunksRoughly { all: AllSeries }

    struct GuessStarts { all: AllSeries }

    struct FindAmounts { all: AllSeries }

    /// `totals` is null, or receives the last sum of each series.
    struct WalkChunks { all: AllSeries, totals: Ptr<f64> }

    struct WriteSums { all: AllSeries }
}

impl Series {
    pub(crate) fn forward(terms: Ptr<f64>, factors: Ptr<f64>, len: usize) -> Self {
        Self { terms, factors, len: len as u64, step: 1 }
    }

    /// From the last of the `terms` and `factors` to the first.
    pub(crate) fn backward(terms: Ptr<f64>, factors: Ptr<f64>, len: usize) -> Self {
        let last = len.saturating_sub(1);
        Self { terms: terms.plus(last), factors: factors.plus(last), len: len as u64, step: -1 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RunningSumKernels;

impl Program for RunningSumKernels {
    fn write_source(self, source: &mut Source) {
        declare_structs(source);
        source.constant("CHUNK_LEN", format_args!("{CHUNK_LEN}u"));
        source.code(include_str!("running.cu"));
    }
}

/// Some series at fixed places, whose sums start from 0.
pub(crate) struct RunningSums {
    all: AllSeries,
    count: usize,
    _buffers: (Buffer<Series>, Buffer<Chunk>),
}

impl RunningSums {
    pub(crate) fn new(stream: &Stream, series: &[Series]) -> Result<Self> {
        let longest = series.iter().map(|series| series.len).max().unwrap_or(0);
        let (count, chunks_per_series) = (series.len(), longest.div_ceil(CHUNK_LEN as u64));
        let chunks = Buffer::new(stream.gpu(), count * chunks_per_series as usize)?;
        let series = Buffer::from_slice(stream, series)?;
        let all = AllSeries { series: series.ptr(), chunks: chunks.ptr(), chunks_per_series };
        Ok(Self { all, count, _buffers: (series, chunks) })
    }

    /// Queues the writing of each series' last sum to `totals`, unless that is null.
    pub(crate) fn find_totals(&self, stream: &Stream, totals: Ptr<f64>) -> Result<()> {
        let (all, by_chunk) = (self.all, self.warp_for_each_chunk());
        let by_series = Grid::of_blocks(1).with_layers(self.count);
        stream.launch(RunningSumKernels, by_chunk, SumChunksRoughly { all })?;
        stream.launch(RunningSumKernels, by_series, GuessStarts { all })?;
        stream.launch(RunningSumKernels, by_chunk, FindAmounts { all })?;
        stream.launch(RunningSumKernels, by_series, WalkChunks { all, totals })
    }

    /// The same, and replaces each term with the sum up to and including it.
    pub(crate) fn find_sums(&self, stream: &Stream, totals: Ptr<f64>) -> Result<()> {
        self.find_totals(stream, totals)?;
        stream.launch(RunningSumKernels, self.warp_for_each_chunk(), WriteSums { all: self.all })
    }

    fn warp_for_each_chunk(&self) -> Grid {
        let blocks = Grid::of_blocks(self.all.chunks_per_series as usize);
        Grid { threads: Grid::WARP, ..blocks.with_layers(self.count) }
    }
}

#[cfg(test)]
mod gpu {
    use boskage_math::{RandomKey, ldexp};

    use super::*;
    use crate::driver::Gpu;

    #[test]
    #[ignore = "needs a GPU"]
    fn every_sum_has_the_bits_of_a_loop() -> Result<()> {
        let stream = &Stream::new(&Gpu::open(boskage_train::GpuId::cuda(0))?)?;
        let random = RandomKey::new(1);
        let fractions = |n| random.fraction(n);
        // Beside the first term, these are a quarter, a half or three quarters of the last place.
        let ties = |n| if n == 0 { 1.0 } else { ldexp((random.draw(n) % 8) as f64, -54) };
        let growing = |n| ldexp(random.fraction(n), n as i32 / 2700);
        let mostly_zero = |n| f64::from(n % 3000 == 2500) * random.fraction(n);
        let some_negative = |n| random.fraction(n) - 1e-3;
        let subnormal = |n| ldexp(random.fraction(n), -1034);
        let terms: [&dyn Fn(u64) -> f64; 6] =
            [&fractions, &ties, &growing, &mostly_zero, &some_negative, &subnormal];
        for (kind, term) in terms.into_iter().enumerate() {
            for len in [1, CHUNK_LEN + 1, CHUNK_LEN * (Grid::THREADS + 40)] {
                let terms = Vec::from_iter((0..len as u64).map(term));
                let factors =
                    Vec::from_iter((1..=len).map(|n| if n % 6007 == 0 { 0.3 } else { 1.0 }));
                let mut sum = 0.0;
                let expected = Vec::from_iter(terms.iter().zip(&factors).map(|(term, factor)| {
                    sum = sum * factor + term;
                    sum
                }));

                let both_ways = |values: &[f64]| {
                    Vec::from_iter(values.iter().chain(values.iter().rev()).copied())
                };
                let terms = Buffer::from_slice(stream, &both_ways(&terms))?;
                let factors = Buffer::from_slice(stream, &both_ways(&factors))?;
                let totals = Buffer::new(stream.gpu(), 2)?;
                let forward = Series::forward(terms.ptr(), factors.ptr(), len);
                let backward =
                    Series::backward(terms.ptr().plus(len), factors.ptr().plus(len), len);
                RunningSums::new(stream, &[forward, backward])?.find_sums(stream, totals.ptr())?;
                assert!(
                    stream.read(terms.ptr(), 2 * len)? == both_ways(&expected),
                    "{kind}, {len}"
                );
                assert_eq!(stream.read(totals.ptr(), 2)?, [sum; 2]);
            }
        }
        Ok(())
    }
}
