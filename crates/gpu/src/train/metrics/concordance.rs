//! The concordance index: the weighted sum of the [pairs that are in order](crate::train::sort::ordered_pairs).

use boskage_runtime::Result;
use boskage_train::metric::concordance::Concordance;
use boskage_train::sort::ordered_pairs::Stop;

use super::ScoredSet;
use crate::driver::{Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;
use crate::train::sort::ordered_pairs::{PairCounter, PairCounts, WeightedStop};
use crate::train::sums::exact;

shared_structs! {
    struct SumConcordant { counts: PairCounts, sum: Ptr<i64> }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ConcordanceKernel;

impl Program for ConcordanceKernel {
    fn write_source(self, source: &mut Source) {
        exact::write_header(source);
        declare_structs(source);
        source.code(include_str!("concordance.cu"));
    }
}

pub(super) struct DeviceConcordance {
    counter: PairCounter,
    risk_sign: f64,
}

impl DeviceConcordance {
    /// The shard must be the only one.
    pub(super) fn new(stream: &Stream, concordance: &Concordance) -> Result<Self> {
        let Concordance { rows, weights, stops, risk_sign, .. } = concordance;
        let describe = |&Stop { subject, is_failure }: &Stop| WeightedStop {
            weight: weights[subject as usize],
            row: rows[subject as usize],
            is_failure: is_failure.into(),
        };
        let stops = Vec::from_iter(stops.iter().map(describe));
        Ok(Self {
            counter: PairCounter::new(stream, &stops, &[0, stops.len() as u32])?,
            risk_sign: *risk_sign,
        })
    }

    /// Queues a wide `sum` of twice the weight of the concordant pairs.
    pub(super) fn queue(&self, stream: &Stream, set: ScoredSet, sum: Ptr<i64>) -> Result<()> {
        let counts =
            self.counter.count(stream, set.margins.values, self.risk_sign, set.first_nan)?;
        let grid = exact::grid(stream, counts.segments.len as usize, 1);
        stream.launch(ConcordanceKernel, grid, SumConcordant { counts, sum })
    }
}
