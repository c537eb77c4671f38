//! Sorts the rows into strata by label, and shuffles each stratum.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use boskage_collective::ShardContext;
use boskage_data::{Categories, Level, StoredLevel};
use boskage_math::RandomKey;
use boskage_runtime::{Result, ThreadPool};
use smallvec::{SmallVec, smallvec};

use super::groups::{Group, RowFacts, find_groups};
use crate::dataset::Dataset;
use crate::objective::{ObjectiveSpec, TaskKind};
use crate::params::{Settings, random};

const UNITS_BETWEEN_INTERRUPT_CHECKS: usize = 1 << 18;

/// What is assigned to a fold as a whole: a group of rows, or a single row.
pub(super) struct Unit {
    /// A random number that decides its position in the shuffle. No two units have the same, and it does
    /// not depend on the shards.
    pub draw: u64,
    pub rows: SmallVec<[u32; 4]>,
}

/// The units by stratum, and then by increasing draw. Units without weight are left out. With `group_ids`
/// they are the groups of all shards, and otherwise this shard's rows.
///
/// Every shard gets the same strata in the same order, including those that it has no units of. Without
/// stratification there is one.
pub(super) fn shuffled_strata(
    data: &Dataset<'_>,
    settings: &Settings,
    stratified: Option<bool>,
    group_ids: Option<&Categories>,
    shard: &ShardContext,
    thread_pool: &ThreadPool,
) -> Result<Vec<Vec<Unit>>> {
    let labels = labels_to_stratify_by(data, settings, stratified, shard)?;
    let labels = labels.as_deref();
    let key = RandomKey::new(settings.random_state).child(random::FOLDS);
    let facts = RowFacts { labels, ..RowFacts::default() };
    let groups = group_ids.map(|ids| find_groups(ids, data, facts, shard)).transpose()?;

    let mut strata = BTreeMap::<Option<&Level>, Vec<Unit>>::new();
    let mut add = |label, number, rows| {
        strata.entry(label).or_default().push(Unit { draw: key.draw(number), rows });
    };
    if let Some(groups) = &groups {
        for Group { summary, rows } in groups.iter().filter(|group| group.summary.has_weight) {
            add(summary.label.as_ref().map(|label| &label.0), summary.first_number, rows.clone());
        }
    } else {
        for (row, number) in shard.row_numbers.of(0..data.table.rows()).enumerate() {
            if row % UNITS_BETWEEN_INTERRUPT_CHECKS == 0 {
                thread_pool.check_interrupt()?;
            }
            if data.has_weight(row) {
                add(labels.and_then(|labels| labels.level(row)), number, smallvec![row as u32]);
            }
        }
    }
    strata.values_mut().try_for_each(|units| sort_by_draw(units, thread_pool))?;

    let local_labels = Vec::from_iter(strata.keys().map(|label| label.cloned().map(StoredLevel)));
    let all_labels = shard.collective.share(local_labels)?.into_iter().flatten();
    let all_labels = BTreeSet::from_iter(all_labels.map(|label| label.map(|stored| stored.0)));
    Ok(all_labels.iter().map(|label| strata.remove(&label.as_ref()).unwrap_or_default()).collect())
}

/// Unless the user has said whether to stratify, that is done if the labels are one column of classes.
fn labels_to_stratify_by(
    data: &Dataset<'_>,
    settings: &Settings,
    stratified: Option<bool>,
    shard: &ShardContext,
) -> Result<Option<Arc<Categories>>> {
    if let Some(stratified) = stratified {
        return stratified.then(|| data.label_categories()).transpose();
    }
    let class_count = settings.classes.as_ref().map(|classes| classes.len());
    let task = ObjectiveSpec::for_classes(settings.objective, class_count).task;
    if !matches!(task, TaskKind::Binary | TaskKind::Multiclass) || data.labels.len() != 1 {
        return Ok(None);
    }
    // Fractional labels are probabilities, unless they are listed as the classes.
    let labels = data.label_categories()?;
    let has_fractions = labels.levels().iter().any(|level| matches!(level, Level::Float(_)));
    let are_classes =
        shard.collective.total(has_fractions.into())? == 0 || settings.classes.is_some();
    Ok(are_classes.then_some(labels))
}

/// Sorts a long list in halves, so that the sort can be interrupted.
fn sort_by_draw(units: &mut [Unit], thread_pool: &ThreadPool) -> Result<()> {
    thread_pool.check_interrupt()?;
    if units.len() <= UNITS_BETWEEN_INTERRUPT_CHECKS {
        units.sort_unstable_by_key(|unit| unit.draw);
        return Ok(());
    }
    let (lower, _, upper) = units.select_nth_unstable_by_key(units.len() / 2, |unit| unit.draw);
    sort_by_draw(lower, thread_pool)?;
    sort_by_draw(upper, thread_pool)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_is_sorted_in_halves_ends_up_in_order() {
        let unit = |index| Unit { draw: RandomKey::new(1).draw(index), rows: SmallVec::new() };
        let mut units = Vec::from_iter((0..UNITS_BETWEEN_INTERRUPT_CHECKS as u64 + 9).map(unit));
        sort_by_draw(&mut units, &ThreadPool::new(1)).unwrap();
        assert!(units.is_sorted_by_key(|unit| unit.draw));
    }
}
