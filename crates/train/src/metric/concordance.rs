//! The concordance index, or C-index (Harrell et al. 1982): of the pairs of rows where one is known to
//! fail first, the fraction in which that one has the higher predicted risk. Tied risks count half.
//!
//! Ours also takes interval-censored times, and weights a pair by the product of its rows' weights. It
//! takes `O(n log n)` time: a sweep over the times keeps the rows that have failed in a Fenwick tree,
//! by the rank of their risk.

use boskage_runtime::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::scored_set::ScoredSet;
use crate::sort::bucket_sort::{Entry, sort_in_bands, ties};
use crate::sort::prefix_sums::{PrefixSums, dense_ranks};
use crate::sort::weight_scale::WeightScale;
use crate::sort::{Shard, checked_score};

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Subject {
    /// The first and the last time at which it may have failed.
    earliest: f64,
    latest: f64,
    risk: f64,
    weight: u64,
}

/// A subject at one of its two times.
struct Stop {
    time: f64,
    /// 0 for the highest risk.
    risk_rank: usize,
    weight: u64,
}

pub(super) fn evaluate(set: ScoredSet<'_>) -> Result<f64> {
    let [lower_bounds, upper_bounds] = set.targets.labels_of(0);
    if set.task.spec.predicts_hazard() {
        return concordance(lower_bounds, upper_bounds, set.margins, set.shard);
    }
    // The model predicts a time, and a later time is a lower risk.
    let risks = Vec::from_iter(set.margins.iter().map(|margin| -margin));
    concordance(lower_bounds, upper_bounds, &risks, set.shard)
}

/// A row whose bounds are equal fails at that time. Any other fails within `(lower, upper]`.
pub(super) fn concordance(
    lower_bounds: &[f64],
    upper_bounds: &[f64],
    risks: &[f64],
    shard: Shard,
) -> Result<f64> {
    let subjects = gather_subjects(lower_bounds, upper_bounds, risks, shard)?;
    let sorted_by = |key: fn(&Subject) -> f64| {
        let chunks = shard.fold_chunks(subjects.len(), |entries: &mut Vec<_>, index| {
            entries.push(Entry::of_index(key(&subjects[index]), index));
            Ok(())
        })?;
        sort_in_bands(chunks, shard.thread_pool)
    };
    let by_risk = sorted_by(|subject| -subject.risk)?;
    let (risk_ranks, distinct_risks) =
        dense_ranks(subjects.len(), by_risk.iter().flat_map(|band| ties(band)));
    // Ranks and weights are looked up beforehand, in parallel. The sweep would wait for each cache miss.
    let stops_by = |time| {
        let stop = |entry: &Entry| Stop {
            time: entry.key,
            risk_rank: risk_ranks[entry.index()] as usize,
            weight: subjects[entry.index()].weight,
        };
        shard.thread_pool.map(sorted_by(time)?, |band| Vec::from_iter(band.iter().map(stop)))
    };

    let mut failures = stops_by(|subject| subject.latest)?.into_iter().flatten().peekable();
    let mut failed = PrefixSums::new(distinct_risks);
    let mut failed_weight = 0;
    // Concordant pairs are counted twice over, so that a tie's half is an integer.
    let (mut twice_concordant, mut comparable) = (0, 0);
    for band in stops_by(|subject| subject.earliest)? {
        for Stop { time, risk_rank, weight } in band {
            while let Some(failure) = failures.next_if(|failure| failure.time < time) {
                failed.add(failure.risk_rank, failure.weight);
                failed_weight += failure.weight;
            }
            let twice_riskier = 2 * failed.below(risk_rank) + failed.at(risk_rank);
            twice_concordant += u128::from(weight) * u128::from(twice_riskier);
            comparable += u128::from(weight) * u128::from(failed_weight);
        }
        shard.thread_pool.check_interrupt()?;
    }
    ensure!(
        comparable > 0,
        Data,
        "no row is known to fail before another, so there is no pair to be concordant; evaluate \
         on more rows, or choose another metric"
    );
    Ok(twice_concordant as f64 / (2 * comparable) as f64)
}

/// The rows that have weight, from all shards.
fn gather_subjects(
    lower_bounds: &[f64],
    upper_bounds: &[f64],
    risks: &[f64],
    shard: Shard,
) -> Result<Vec<Subject>> {
    let weight_scale = WeightScale::for_weights(risks.len(), |row| shard.weight(row), shard)?;
    let chunks = shard.fold_chunks(risks.len(), |subjects: &mut Vec<_>, row| {
        if shard.has_weight(row) {
            let (lower, upper) = (lower_bounds[row], upper_bounds[row]);
            ensure!(lower <= upper, Row("label", row), "its bounds are not in order");
            subjects.push(Subject {
                earliest: if lower < upper { lower.next_up() } else { lower },
                latest: upper,
                risk: checked_score(risks[row], row)?,
                weight: weight_scale.quantize(shard.weight(row)) as u64,
            });
        }
        Ok(())
    })?;
    Ok(shard.context.collective.share(chunks)?.into_iter().flatten().flatten().collect())
}
