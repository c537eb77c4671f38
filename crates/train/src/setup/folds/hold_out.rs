//! Hold-out sets of a given size, for `validation_fraction` and the pilot cross-validation.
//!
//! Unless they go forward in time, each stratum holds out its units with the lowest random draws. The
//! shards agree on the cut-off without exchanging any rows, so a cluster holds out the same rows as a
//! single process.

use boskage_collective::{Collective, ShardContext, SingleProcess};
use boskage_runtime::{Result, ThreadPool, ensure};

use super::Fold;
use super::forward::Timeline;
use super::groups::group_ids;
use super::strata::shuffled_strata;
use crate::dataset::Dataset;
use crate::params::Settings;
use crate::setup::memory;

impl Fold {
    /// The fold that `validation_fraction` asks for, if it is set.
    pub fn for_validation(
        data: &Dataset<'_>,
        settings: &Settings,
        shard: &ShardContext,
        thread_pool: &ThreadPool,
    ) -> Result<Option<Self>> {
        let Some(fraction) = settings.validation_fraction else { return Ok(None) };
        let fold = Self::hold_outs(data, settings, shard, thread_pool, fraction, 1)?.pop();
        ensure!(
            fold.is_some(),
            Data,
            "there are too few rows, groups or times to hold out validation_fraction of them; unset it, or \
             give an evaluation set instead"
        );
        Ok(fold)
    }

    /// Up to `count` folds, each of which holds out a different `fraction` of the rows. A stratum's last
    /// unit is never held out, so a small table may get fewer folds.
    pub(crate) fn hold_outs(
        data: &Dataset<'_>,
        settings: &Settings,
        shard: &ShardContext,
        thread_pool: &ThreadPool,
        fraction: f64,
        count: usize,
    ) -> Result<Vec<Self>> {
        memory::ensure_for_folds(data.table.rows(), count)?;
        let groups = group_ids(data, settings)?;
        if let [column] = settings.time_column.listed() {
            let starts = (1..=count).rev().map(|folds| 1.0 - fraction * folds as f64);
            let timeline = Timeline::new(column, groups.as_deref(), data, settings, shard)?;
            return timeline.folds(&Vec::from_iter(starts));
        }
        let strata = shuffled_strata(data, settings, None, groups.as_deref(), shard, thread_pool)?;
        // Every shard has all the groups, but only its own rows.
        let collective = if groups.is_some() { &SingleProcess } else { &*shard.collective };
        let mut sizes = Vec::from_iter(strata.iter().map(|units| units.len() as i64));
        collective.all_reduce_sum(&mut sizes)?;
        let count_below =
            |index: usize, cutoff| strata[index].partition_point(|unit| unit.draw < cutoff);

        let mut folds = Vec::new();
        // For each stratum, how many units the earlier folds have taken from all shards, and from this.
        let mut taken = vec![0; strata.len()];
        let mut starts = vec![0; strata.len()];
        for fold_count in 1..=count {
            let quotas = quotas(&sizes, fraction * fold_count as f64).into_iter().zip(&taken);
            let quotas = Vec::from_iter(quotas.map(|(quota, &taken)| quota.max(taken)));
            if quotas == taken {
                break;
            }
            let cutoffs =
                highest_cutoffs(&quotas, count_below, collective)?.into_iter().enumerate();
            let ends = Vec::from_iter(cutoffs.map(|(index, cutoff)| count_below(index, cutoff)));
            let held_out =
                (0..strata.len()).flat_map(|index| &strata[index][starts[index]..ends[index]]);
            folds.push(Self::holding_out(held_out, data.table.rows()));
            (taken, starts) = (quotas, ends);
        }
        Ok(folds)
    }
}

/// How many units to take from each stratum, so as to take a `fraction` of all. Rounding the running
/// total, and not each quota, keeps many small strata from adding up their rounding errors.
fn quotas(sizes: &[i64], fraction: f64) -> Vec<i64> {
    let (mut seen, mut taken) = (0, 0);
    let quota = |&size: &i64| {
        seen += size;
        let target = ((seen as f64 * fraction).round() as i64).max(1);
        let quota = (target - taken).min(size - 1);
        taken += quota;
        quota
    };
    sizes.iter().map(quota).collect()
}

/// For each of the `quotas`, the highest cut-off that has at most so many keys below it on all shards.
/// `count_below(index, cutoff)` counts this shard's.
pub(super) fn highest_cutoffs(
    quotas: &[i64],
    count_below: impl Fn(usize, u64) -> usize,
    collective: &(dyn Collective + 'static),
) -> Result<Vec<u64>> {
    // A binary search, from the top bit down.
    let mut cutoffs = vec![0_u64; quotas.len()];
    for bit in (0..u64::BITS).rev().map(|position| 1 << position) {
        let searches = cutoffs.iter().enumerate();
        let mut counts =
            Vec::from_iter(searches.map(|(index, cutoff)| count_below(index, cutoff | bit) as i64));
        collective.all_reduce_sum(&mut counts)?;
        for ((cutoff, count), &quota) in cutoffs.iter_mut().zip(counts).zip(quotas) {
            if count <= quota {
                *cutoff |= bit;
            }
        }
    }
    Ok(cutoffs)
}
