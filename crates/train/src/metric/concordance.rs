//! The concordance index, or C-index (Harrell et al. 1982): of the pairs of rows where one is known to
//! fail first, the fraction in which that one has the higher predicted risk. Tied risks count half.
//!
//! Ours also takes interval-censored times, and weights a pair by the product of its rows' weights. It
//! takes `O(n log n)` time; see [`ordered_pairs`](crate::sort::ordered_pairs).

use boskage_runtime::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::sort::bucket_sort::{Entry, sort_in_parallel, ties};
use crate::sort::ordered_pairs::{PairCounter, Stop, comparable_weight, stops_in_order};
use crate::sort::prefix_sums::dense_ranks;
use crate::sort::weight_scale::WeightScale;
use crate::sort::{ROWS_PER_TASK, Shard, checked_score};

/// The metric, prepared for the labels of all shards. Its subjects are the first shard's rows that have
/// weight, then those of the second, and so on.
pub struct Concordance {
    /// This shard's rows that have weight.
    pub rows: Vec<u32>,
    /// A row's risk is its margin times this: 1 if the model predicts a hazard, and -1 for a time.
    pub risk_sign: f64,
    /// For each subject.
    pub weights: Vec<u64>,
    pub stops: Vec<Stop>,
    comparable_weight: u128,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Subject {
    /// The first and the last time at which it may have failed.
    earliest: f64,
    latest: f64,
    weight: u64,
}

impl Concordance {
    /// A row whose bounds are equal fails at that time. Any other fails within `(lower, upper]`.
    pub(super) fn new(
        [lower_bounds, upper_bounds]: [&[f64]; 2],
        risk_sign: f64,
        shard: Shard,
    ) -> Result<Self> {
        /// The subjects, their two orders and the stops, with room for a sort.
        const BYTES_PER_ROW: usize = 128;
        let purpose = format_args!("sorting the times of {} rows", lower_bounds.len());
        shard.thread_pool.ensure_memory(lower_bounds.len() * BYTES_PER_ROW, purpose)?;
        let rows = shard.rows_with_weight(lower_bounds.len());
        let scale = WeightScale::for_weights(lower_bounds.len(), |row| shard.weight(row), shard)?;
        let subject = |&row: &u32| {
            let row = row as usize;
            let (lower, upper) = (lower_bounds[row], upper_bounds[row]);
            ensure!(lower <= upper, Row("label", row), "its bounds are not in order");
            let earliest = if lower < upper { lower.next_up() } else { lower };
            Ok(Subject {
                earliest,
                latest: upper,
                weight: scale.quantize(shard.weight(row)) as u64,
            })
        };
        let own = rows.iter().map(subject).collect::<Result<Vec<_>>>()?;
        let subjects = shard.context.collective.share(own)?.concat();
        let sorted_by = |time: fn(&Subject) -> f64| {
            let entry_at = |index: usize| Entry::of_index(time(&subjects[index]), index);
            sort_in_parallel(subjects.len(), entry_at, shard.thread_pool)
        };
        let stops = stops_in_order(
            &sorted_by(|subject| subject.earliest)?,
            &sorted_by(|subject| subject.latest)?,
        );
        let weights = Vec::from_iter(subjects.iter().map(|subject| subject.weight));
        let comparable_weight = comparable_weight(&stops, |subject| weights[subject]);
        ensure!(
            comparable_weight > 0,
            Data,
            "no row is known to fail before another, so there is no pair to be concordant; evaluate \
             on more rows, or choose another metric"
        );
        Ok(Self { rows, risk_sign, weights, stops, comparable_weight })
    }

    pub(super) fn evaluate(&self, margins: &[f64], shard: Shard) -> Result<f64> {
        let risk = |&row: &u32| checked_score(self.risk_sign * margins[row as usize], row as usize);
        let own = self.rows.iter().map(risk).collect::<Result<Vec<_>>>()?;
        let risks = shard.context.collective.share(own)?.concat();
        let entry_at = |subject: usize| Entry::of_index(-risks[subject], subject);
        let by_risk = sort_in_parallel(risks.len(), entry_at, shard.thread_pool)?;
        let (risk_ranks, distinct_risks) = dense_ranks(risks.len(), ties(&by_risk));

        let mut counter = PairCounter::new(distinct_risks);
        for stops in self.stops.chunks(ROWS_PER_TASK) {
            // Ranks and weights are looked up beforehand. The sweep would wait for each cache miss.
            let subjects = stops.iter().map(|stop| stop.subject as usize);
            let looked_up =
                Vec::from_iter(subjects.map(|index| (risk_ranks[index], self.weights[index])));
            for (&stop, (risk_rank, weight)) in stops.iter().zip(looked_up) {
                counter.visit(stop, risk_rank as usize, weight);
            }
            shard.thread_pool.check_interrupt()?;
        }
        Ok(self.value(counter.twice_in_order))
    }

    /// The metric's value, given twice the weight of the concordant pairs. A tie then counts once.
    pub fn value(&self, twice_concordant: u128) -> f64 {
        twice_concordant as f64 / (2 * self.comparable_weight) as f64
    }
}
