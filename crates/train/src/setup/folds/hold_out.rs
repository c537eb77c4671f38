//! Stratified hold-out sets of a given size, for `validation_fraction` and the pilot cross-validation.
//!
//! Each stratum holds out its units with the lowest random draws. The shards agree on the cut-off
//! without exchanging any rows, so a cluster holds out the same rows as a single process.

use boskage_collective::ShardContext;
use boskage_runtime::{Result, ThreadPool, ensure};

use super::Fold;
use super::strata::{Unit, shuffled_strata};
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
            "there are too few rows or groups to hold out validation_fraction of them; unset it, or \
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
        let groups = data.queries.as_deref();
        let strata = shuffled_strata(data, settings, None, groups, shard, thread_pool)?;
        let mut sizes = Vec::from_iter(strata.iter().map(|units| units.len() as i64));
        shard.collective.all_reduce_sum(&mut sizes)?;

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
            let ends = count_among_lowest_draws(&strata, &quotas, shard)?;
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

/// For each stratum, how many of this shard's units are among the `quota` lowest draws of all shards.
fn count_among_lowest_draws(
    strata: &[Vec<Unit>],
    quotas: &[i64],
    shard: &ShardContext,
) -> Result<Vec<usize>> {
    let count_below =
        |units: &[Unit], cutoff: u64| units.partition_point(|unit| unit.draw < cutoff);
    // A binary search, from the top bit down, for the highest cut-off with at most `quota` draws below.
    let mut cutoffs = vec![0_u64; strata.len()];
    for bit in (0..u64::BITS).rev().map(|position| 1 << position) {
        let searches = strata.iter().zip(&cutoffs);
        let mut counts =
            Vec::from_iter(searches.map(|(units, cutoff)| count_below(units, cutoff | bit) as i64));
        shard.collective.all_reduce_sum(&mut counts)?;
        for ((cutoff, count), &quota) in cutoffs.iter_mut().zip(counts).zip(quotas) {
            if count <= quota {
                *cutoff |= bit;
            }
        }
    }
    Ok(strata.iter().zip(cutoffs).map(|(units, cutoff)| count_below(units, cutoff)).collect())
}
