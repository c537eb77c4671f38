//! Harrell's concordance index: how often the row that fails first has the greater risk.

use boskage_runtime::{Result, ensure};
use serde::{Deserialize, Serialize};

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

/// A row fails at its lower bound if the two are equal, and else after it and by its upper bound.
/// A pair counts if it is certain which fails first, and weighs the product of its weights. Tied
/// risks count half.
pub(crate) fn concordance(
    lowers: &[f64],
    uppers: &[f64],
    risks: &[f64],
    shard: Shard,
) -> Result<f64> {
    let subjects = gather(lowers, uppers, risks, shard)?;
    let sorted = |key: fn(&Subject) -> f64| {
        let parts = shard.fold_chunks(subjects.len(), |entries: &mut Vec<_>, index| {
            entries.push(Entry::of_index(key(&subjects[index]), index));
            Ok(())
        })?;
        sort_in_bands(parts, shard.thread_pool)
    };
    let by_risk = sorted(|subject| -subject.risk)?;
    let (ranks, distinct) = dense_ranks(subjects.len(), by_risk.iter().flat_map(|band| ties(band)));
    // Looked up ahead of the scan, where each miss of the cache would be waited for in turn.
    let placed = |time| {
        let place = |it: &Entry| (it.key, ranks[it.index()] as usize, subjects[it.index()].weight);
        shard.thread_pool.map(sorted(time)?, |band| Vec::from_iter(band.iter().map(place)))
    };

    let mut failures = placed(|subject| subject.latest)?.into_iter().flatten().peekable();
    let (mut failed, mut failed_weight) = (PrefixSums::new(distinct), 0);
    let (mut doubled, mut comparable) = (0, 0);
    for band in placed(|subject| subject.earliest)? {
        for (earliest, rank, weight) in band {
            while let Some((_, rank, weight)) = failures.next_if(|failure| failure.0 < earliest) {
                failed.add(rank, weight);
                failed_weight += weight;
            }
            doubled += u128::from(weight) * u128::from(2 * failed.below(rank) + failed.at(rank));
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
    Ok(doubled as f64 / (2 * comparable) as f64)
}

fn gather(lowers: &[f64], uppers: &[f64], risks: &[f64], shard: Shard) -> Result<Vec<Subject>> {
    let weight_scale = WeightScale::for_weights(risks.len(), |row| shard.weight(row), shard)?;
    let parts = shard.fold_chunks(risks.len(), |subjects: &mut Vec<_>, row| {
        if shard.has_weight(row) {
            let (lower, upper) = (lowers[row], uppers[row]);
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
    Ok(shard.context.collective.share(parts)?.into_iter().flatten().flatten().collect())
}
