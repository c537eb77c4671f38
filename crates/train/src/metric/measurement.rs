//! What a back end finds out about an evaluation set after a round.

use boskage_math::ExactSum;
use boskage_runtime::Result;

/// A back end always sums the terms. It may leave any of the rest, as `None`, to the host, which then
/// fetches the margins.
#[derive(Default)]
pub struct Measurement {
    /// The weighted sum of each of the evaluator's [terms](super::MetricTerm), over this shard.
    pub term_sums: Vec<ExactSum>,
    /// The weighted sum of each of its ranking metrics, over this shard's queries.
    pub query_sums: Option<Vec<ExactSum>>,
    /// The value of each of its [sorting metrics](super::SortingMetric), over all shards.
    pub sorting_values: Option<Vec<Result<f64>>>,
    /// The value of each custom metric. It may be empty in place of all `None`.
    pub custom_values: Vec<Option<f64>>,
}

impl Measurement {
    /// One that leaves all but the terms to the host.
    pub fn of_terms(term_sums: Vec<ExactSum>) -> Self {
        Self { term_sums, ..Self::default() }
    }

    /// The measurement of two devices' rows together. Only sums can be combined.
    pub(crate) fn merged(self, other: Self) -> Self {
        let add = |a: Vec<ExactSum>, b| ExactSum::merge_all(a.len(), &[a, b]);
        Self {
            query_sums: self.query_sums.zip(other.query_sums).map(|(a, b)| add(a, b)),
            ..Self::of_terms(add(self.term_sums, other.term_sums))
        }
    }
}
