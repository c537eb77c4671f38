//! Sorts the rows into strata by label, and shuffles each stratum.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use boskage_collective::ShardContext;
use boskage_data::{Categories, Level, StoredLevel};
use boskage_math::RandomKey;
use boskage_runtime::{Result, ThreadPool};
use smallvec::SmallVec;

use crate::dataset::{Dataset, Queries};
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

/// This shard's units, by stratum and then by increasing draw. Units without weight are left out.
///
/// Every shard gets the same strata in the same order, including those that it has no units of. Without
/// stratification there is one.
pub(super) fn shuffled_strata(
    data: &Dataset<'_>,
    settings: &Settings,
    stratified: Option<bool>,
    groups: Option<&Queries>,
    shard: &ShardContext,
    thread_pool: &ThreadPool,
) -> Result<Vec<Vec<Unit>>> {
    let labels = labels_to_stratify_by(data, settings, stratified, shard)?;
    let key = RandomKey::new(settings.random_state).child(random::FOLDS);
    let row_numbers = Vec::from_iter(shard.row_numbers.of(0..data.table.rows()));

    let mut strata = BTreeMap::<Option<&Level>, Vec<Unit>>::new();
    for index in 0..groups.map_or(data.table.rows(), Queries::len) {
        if index % UNITS_BETWEEN_INTERRUPT_CHECKS == 0 {
            thread_pool.check_interrupt()?;
        }
        let single_row = [index as u32];
        let rows = groups.map_or(&single_row[..], |groups| groups.rows(index));
        if rows.iter().any(|&row| data.has_weight(row as usize)) {
            // A group counts as its highest label, so that groups with a rare positive are spread out.
            let label = rows.iter().filter_map(|&row| labels.as_ref()?.level(row as usize)).max();
            let draw = key.draw(row_numbers[rows[0] as usize]);
            strata.entry(label).or_default().push(Unit { draw, rows: rows.into() });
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
