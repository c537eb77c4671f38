//! Counts the pairs that are in order, among the [stops](boskage_train::sort::ordered_pairs) of each
//! segment.
//!
//! The host sweeps the stops with a Fenwick tree. Here they are merge-sorted by risk instead, as when
//! counting inversions: each pair meets in exactly one merge, with the earlier stop in the earlier run.

use boskage_runtime::Result;

use super::segments::{self, SegmentTable, Segments};
use crate::driver::{Buffer, Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

shared_structs! {
    struct WeightedStop { weight: u64, row: u32, is_failure: u32 }

    /// A stop in a run that is sorted by risk. `failed` is the weight of the run's failures up to and
    /// including it.
    struct RunEntry { key: u64, failed: u64, stop: u32 }

    /// For each stop, the weight of the earlier failures that have a higher risk. It is doubled, so that
    /// a tie's half is an integer.
    struct PairCounts { stops: Ptr<WeightedStop>, twice_riskier: Ptr<u64>, segments: Segments }

    /// Makes each stop a run of its own. A risk is `risk_sign × margin`.
    struct StartRuns {
        counts: PairCounts,
        margins: Ptr<f64>,
        risk_sign: f64,
        to: Ptr<RunEntry>,
        first_nan: Ptr<i64>,
    }

    /// Merges pairs of runs. `run_len` is a power of two.
    struct CountAndMerge { counts: PairCounts, from: Ptr<RunEntry>, to: Ptr<RunEntry>, run_len: u32 }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PairKernels;

impl Program for PairKernels {
    fn write_source(self, source: &mut Source) {
        segments::write_header(source);
        declare_structs(source);
        source.code(include_str!("ordered_pairs.cu"));
    }
}

pub(crate) struct PairCounter {
    table: SegmentTable,
    stops: Buffer<WeightedStop>,
    twice_riskier: Buffer<u64>,
    /// Each merge reads one and writes the other.
    runs: [Buffer<RunEntry>; 2],
}

impl PairCounter {
    /// `starts` divides the `stops` into [segments](SegmentTable::new).
    pub(crate) fn new(stream: &Stream, stops: &[WeightedStop], starts: &[u32]) -> Result<Self> {
        let (gpu, len) = (stream.gpu(), stops.len());
        Ok(Self {
            table: SegmentTable::new(stream, starts)?,
            stops: Buffer::from_slice(stream, stops)?,
            twice_riskier: Buffer::new(gpu, len)?,
            runs: [Buffer::new(gpu, len)?, Buffer::new(gpu, len)?],
        })
    }

    /// Queues the counting, and returns where its results will be.
    pub(crate) fn count(
        &self,
        stream: &Stream,
        margins: Ptr<f64>,
        risk_sign: f64,
        first_nan: Ptr<i64>,
    ) -> Result<PairCounts> {
        let (segments, grid) = (self.table.segments, self.table.grid());
        let counts = PairCounts {
            stops: self.stops.ptr(),
            twice_riskier: self.twice_riskier.ptr(),
            segments,
        };
        let [mut from, mut to] = self.runs.each_ref().map(Buffer::ptr);
        stream.launch(
            PairKernels,
            grid,
            StartRuns { counts, margins, risk_sign, to: from, first_nan },
        )?;
        for level in 0..self.table.longest.next_power_of_two().ilog2() {
            stream.launch(
                PairKernels,
                grid,
                CountAndMerge { counts, from, to, run_len: 1 << level },
            )?;
            std::mem::swap(&mut from, &mut to);
        }
        Ok(counts)
    }
}
