//! Counts the pairs that a model puts in the right order, for the concordance index and for AUC within
//! queries.
//!
//! Each *subject* has an earliest and a latest time at which it may fail. A pair is *comparable* if one
//! subject surely fails before the other can, and *in order* if that one has the higher risk. Only the
//! risks change between rounds, so the times are sorted once, into a list of [`Stop`]s.

use super::bucket_sort::Entry;
use super::prefix_sums::PrefixSums;

/// A subject at one of its two times. A pair is comparable if one's failure comes before the other's
/// arrival.
#[derive(Clone, Copy)]
pub struct Stop {
    pub subject: u32,
    /// True at the subject's latest time. At its earliest time, it *arrives*.
    pub is_failure: bool,
}

/// Merges the subjects' `earliest` and `latest` times, which are both sorted. Failures after the last
/// arrival are left out.
pub(crate) fn stops_in_order(earliest: &[Entry], latest: &[Entry]) -> Vec<Stop> {
    let mut failures = latest.iter().peekable();
    let mut stops = Vec::new();
    for arrival in earliest {
        while let Some(failure) = failures.next_if(|failure| failure.key < arrival.key) {
            stops.push(Stop { subject: failure.index() as u32, is_failure: true });
        }
        stops.push(Stop { subject: arrival.index() as u32, is_failure: false });
    }
    stops
}

/// The total weight of the comparable pairs. A pair's weight is the product of its subjects' weights.
pub(crate) fn comparable_weight(stops: &[Stop], weight_of: impl Fn(usize) -> u64) -> u128 {
    let (mut failed, mut comparable) = (0, 0);
    for stop in stops {
        let weight = weight_of(stop.subject as usize);
        if stop.is_failure {
            failed += weight;
        } else {
            comparable += u128::from(weight) * u128::from(failed);
        }
    }
    comparable
}

/// A sweep over the stops, which keeps the subjects that have failed in a Fenwick tree.
pub(crate) struct PairCounter {
    failed: PrefixSums,
    /// The weight of the pairs in order. It is doubled, so that a tie's half is an integer.
    pub twice_in_order: u128,
}

impl PairCounter {
    pub(crate) fn new(distinct_risks: usize) -> Self {
        Self { failed: PrefixSums::new(distinct_risks), twice_in_order: 0 }
    }

    /// Takes the next stop. The highest risk has the rank 0.
    #[inline]
    pub(crate) fn visit(&mut self, stop: Stop, risk_rank: usize, weight: u64) {
        if stop.is_failure {
            self.failed.add(risk_rank, weight);
        } else {
            let twice_riskier = 2 * self.failed.below(risk_rank) + self.failed.at(risk_rank);
            self.twice_in_order += u128::from(weight) * u128::from(twice_riskier);
        }
    }
}
