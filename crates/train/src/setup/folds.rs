//! Which rows are held out. They stay in the table with weight 0, so that nothing is copied or
//! binned again, and their margins follow the model as those of any other row do.

use std::collections::{BTreeMap, BTreeSet};

use boskage_collective::ShardContext;
use boskage_data::{Column, Level, StoredLevel};
use boskage_math::RandomKey;
use boskage_runtime::{Result, ThreadPool, bail, ensure};

use super::memory;
use crate::dataset::Dataset;
use crate::objective::{ObjectiveSpec, TaskKind};
use crate::params::{Settings, random};

/// How many times each row is trained on, and measured on.
#[derive(Clone, Debug)]
pub struct Fold {
    pub training: Vec<f64>,
    pub held_out: Vec<f64>,
}

/// How to divide a dataset's rows for cross-validation.
///
/// ```
/// # use boskage_train::Folds;
/// let random = Folds::new(5).stratified(false);
/// let forward = Folds::listed([(vec![0, 1], vec![2]), (vec![0, 1, 2], vec![3])]);
/// ```
#[derive(Clone, Debug)]
pub struct Folds<'a> {
    division: Division,
    stratified: Option<bool>,
    groups: Option<Column<'a>>,
}

#[derive(Clone, Debug)]
enum Division {
    /// Into so many folds.
    Dealt(usize),
    Listed(Vec<(Vec<usize>, Vec<usize>)>),
}

impl<'a> Folds<'a> {
    /// Deals the rows out at random, by `random_state`. Each class is spread evenly, and each of
    /// the dataset's queries stays together.
    pub fn new(count: usize) -> Self {
        Self { division: Division::Dealt(count), stratified: None, groups: None }
    }

    /// For each fold, the rows to train on and those to measure on. They are taken as they are, so
    /// it is an error to stratify or to group them.
    pub fn listed(folds: impl IntoIterator<Item = (Vec<usize>, Vec<usize>)>) -> Self {
        let division = Division::Listed(folds.into_iter().collect());
        Self { division, stratified: None, groups: None }
    }

    /// Whether rows with equal labels are spread evenly. By default they are for classification.
    #[must_use]
    pub fn stratified(self, wanted: bool) -> Self {
        Self { stratified: Some(wanted), ..self }
    }

    /// Keeps together the rows that have equal `ids`.
    #[must_use]
    pub fn grouped(self, ids: impl Into<Column<'a>>) -> Self {
        Self { groups: Some(ids.into()), ..self }
    }

    #[doc(hidden)]
    pub fn divide(
        &self,
        data: &Dataset<'_>,
        settings: &Settings,
        thread_pool: &ThreadPool,
    ) -> Result<Vec<Fold>> {
        let rows = data.table.rows();
        let count = match &self.division {
            Division::Listed(folds) => folds.len(),
            Division::Dealt(count) => rows.min(*count),
        };
        memory::ensure_for_folds(rows, count)?;
        match &self.division {
            Division::Listed(folds) => {
                ensure!(!folds.is_empty(), Parameter, "there are no folds");
                ensure!(
                    self.stratified != Some(true) && self.groups.is_none(),
                    Parameter,
                    "listed folds cannot be stratified or grouped; list them so, or use Folds::new"
                );
                let fold = |(training, held_out): &(Vec<usize>, Vec<usize>)| {
                    Ok(Fold {
                        training: times_listed(training, rows)?,
                        held_out: times_listed(held_out, rows)?,
                    })
                };
                folds.iter().map(fold).collect()
            }
            &Division::Dealt(count) => {
                let (groups, context) = (self.groups.as_ref(), &ShardContext::single_process(rows));
                let units = shuffled_units(
                    data,
                    settings,
                    self.stratified,
                    groups,
                    (context, thread_pool),
                )?;
                let units = Vec::from_iter(units.iter().flatten());
                ensure!(
                    (2..=units.len()).contains(&count),
                    Parameter,
                    "there cannot be {count} folds of {} rows or groups; at least 2 are needed",
                    units.len()
                );
                let fold = |first| {
                    thread_pool.check_interrupt()?;
                    Ok(Fold::holding_out(units.iter().copied().skip(first).step_by(count), rows))
                };
                (0..count).map(fold).collect()
            }
        }
    }
}

impl Fold {
    /// The rows that `validation_fraction` asks for, if it is set.
    pub fn for_validation(
        data: &Dataset<'_>,
        settings: &Settings,
        context: &ShardContext,
        thread_pool: &ThreadPool,
    ) -> Result<Option<Self>> {
        let Some(share) = settings.validation_fraction else { return Ok(None) };
        let fold = Self::in_turn(data, settings, (context, thread_pool), share, 1)?.pop();
        ensure!(
            fold.is_some(),
            Data,
            "there are too few rows or groups to hold out validation_fraction of them"
        );
        Ok(fold)
    }

    /// Up to `count` folds, each of which holds out another `share` of the rows of all shards. A class
    /// keeps a row to train on, so there are fewer folds once no rows are left to give.
    pub(crate) fn in_turn(
        data: &Dataset<'_>,
        settings: &Settings,
        (context, thread_pool): (&ShardContext, &ThreadPool),
        share: f64,
        count: usize,
    ) -> Result<Vec<Self>> {
        memory::ensure_for_folds(data.table.rows(), count)?;
        let strata = shuffled_units(data, settings, None, None, (context, thread_pool))?;
        let mut sizes = Vec::from_iter(strata.iter().map(|units| units.len() as i64));
        context.collective.all_reduce_sum(&mut sizes)?;
        let (mut folds, mut given, mut starts) =
            (Vec::new(), vec![0; sizes.len()], vec![0; sizes.len()]);
        for turn in 1..=count {
            let due = quotas(&sizes, share * turn as f64).zip(&given);
            let due = Vec::from_iter(due.map(|(quota, &given)| quota.max(given)));
            if due == given {
                break;
            }
            let ends = among_lowest(&strata, &due, context)?;
            let places = starts.iter().zip(&ends).map(|(&start, &end)| start..end);
            let held_out = strata.iter().zip(places).flat_map(|(units, places)| &units[places]);
            folds.push(Self::holding_out(held_out, data.table.rows()));
            (given, starts) = (due, ends);
        }
        Ok(folds)
    }

    fn holding_out<'u>(units: impl Iterator<Item = &'u Drawn>, rows: usize) -> Self {
        let mut held_out = vec![0.0; rows];
        units.flat_map(|unit| &unit.1).for_each(|&row| held_out[row as usize] = 1.0);
        Self { training: held_out.iter().map(|is_out| 1.0 - is_out).collect(), held_out }
    }
}

/// How many units each stratum gives, so that together they give their `share`.
fn quotas(sizes: &[i64], share: f64) -> impl Iterator<Item = i64> {
    let (mut taken, mut seen) = (0, 0);
    sizes.iter().map(move |size| {
        seen += size;
        let quota = (((seen as f64 * share).round() as i64).max(1) - taken).min(size - 1);
        taken += quota;
        quota
    })
}

/// For each stratum, how many of this shard's units are among its quota of the lowest lots of all.
fn among_lowest(
    strata: &[Vec<Drawn>],
    quotas: &[i64],
    context: &ShardContext,
) -> Result<Vec<usize>> {
    // Bit by bit, the greatest lot that has no more than the quota below it.
    let below = |units: &[Drawn], lot: u64| units.partition_point(|unit| unit.0 < lot);
    let mut limits = vec![0u64; strata.len()];
    for bit in (0..u64::BITS).rev().map(|bit| 1 << bit) {
        let counts =
            strata.iter().zip(&limits).map(|(units, limit)| below(units, limit | bit) as i64);
        let mut counts = Vec::from_iter(counts);
        context.collective.all_reduce_sum(&mut counts)?;
        for ((limit, count), &quota) in limits.iter_mut().zip(counts).zip(quotas) {
            *limit |= if count <= quota { bit } else { 0 };
        }
    }
    Ok(strata.iter().zip(limits).map(|(units, limit)| below(units, limit)).collect())
}

fn times_listed(listed: &[usize], rows: usize) -> Result<Vec<f64>> {
    let mut times = vec![0.0; rows];
    for &row in listed {
        let Some(times) = times.get_mut(row) else {
            bail!(Parameter, "a fold lists row {row}, but the table has {rows}, counted from 0");
        };
        *times += 1.0;
    }
    Ok(times)
}

/// After so many, the caller may have asked to stop.
const UNITS_BETWEEN_CHECKS: usize = 1 << 18;

/// Rows that stay together.
type Unit = smallvec::SmallVec<[u32; 4]>;

/// A unit with its lot, which no other has.
type Drawn = (u64, Unit);

/// This shard's units that have any weight, for each stratum of any shard, and by lot within each.
fn shuffled_units(
    data: &Dataset<'_>,
    settings: &Settings,
    stratified: Option<bool>,
    groups: Option<&Column<'_>>,
    (context, thread_pool): (&ShardContext, &ThreadPool),
) -> Result<Vec<Vec<Drawn>>> {
    let rows = data.table.rows();
    let given = groups.map(|ids| crate::dataset::Queries::from_column(ids, rows)).transpose()?;
    let groups = given.as_ref().or(data.queries.as_deref());
    let units = (0..groups.map_or(rows, |groups| groups.len())).map(|at| match groups {
        Some(groups) => Unit::from(groups.rows(at)),
        None => Unit::from(&[at as u32][..]),
    });
    let task_kind = ObjectiveSpec::for_classes(
        settings.objective,
        settings.classes.as_ref().map(|classes| classes.len()),
    )
    .task;
    let has_classes =
        matches!(task_kind, TaskKind::Binary | TaskKind::Multiclass) && data.labels.len() == 1;
    let labels = stratified.unwrap_or(has_classes).then(|| data.label_categories()).transpose()?;
    // Probabilities as labels are no classes.
    let is_amount = |level: &Level| matches!(level, Level::Float(_));
    let has_amounts = labels.iter().flat_map(|labels| labels.levels()).any(is_amount);
    let are_classes =
        context.collective.total(has_amounts.into())? == 0 || settings.classes.is_some();
    let labels = labels.filter(|_| stratified.is_some() || are_classes);

    let key = RandomKey::new(settings.random_state).child(random::FOLDS);
    let numbers = Vec::from_iter(context.row_numbers.of(0..rows));
    let mut strata = BTreeMap::<_, Vec<Drawn>>::new();
    let units = units.filter(|unit| unit.iter().any(|&row| data.has_weight(row as usize)));
    for (at, unit) in units.enumerate() {
        if at % UNITS_BETWEEN_CHECKS == 0 {
            thread_pool.check_interrupt()?;
        }
        // A group goes by the greatest of its labels, so that those with a rare positive are spread.
        let label = unit.iter().filter_map(|&row| labels.as_ref()?.level(row as usize)).max();
        strata.entry(label).or_default().push((key.draw(numbers[unit[0] as usize]), unit));
    }
    strata.values_mut().try_for_each(|units| sort_by_lot(units, thread_pool))?;
    let mine = Vec::from_iter(strata.keys().map(|label| label.cloned().map(StoredLevel)));
    let all = context.collective.share(mine)?.into_iter().flatten();
    let all = BTreeSet::from_iter(all.map(|label| label.map(|level| level.0)));
    Ok(all.iter().map(|label| strata.remove(&label.as_ref()).unwrap_or_default()).collect())
}

/// In halves, so that a long sort can be stopped.
fn sort_by_lot(units: &mut [Drawn], thread_pool: &ThreadPool) -> Result<()> {
    thread_pool.check_interrupt()?;
    if units.len() <= UNITS_BETWEEN_CHECKS {
        units.sort_unstable_by_key(|unit| unit.0);
        return Ok(());
    }
    let (lower, _, upper) = units.select_nth_unstable_by_key(units.len() / 2, |unit| unit.0);
    sort_by_lot(lower, thread_pool)?;
    sort_by_lot(upper, thread_pool)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sort_in_halves_puts_all_lots_in_order() {
        let lots = (0..UNITS_BETWEEN_CHECKS as u64 + 9).map(|at| RandomKey::new(1).draw(at));
        let mut units = Vec::from_iter(lots.map(|lot| (lot, Unit::new())));
        sort_by_lot(&mut units, &ThreadPool::new(1)).unwrap();
        assert!(units.is_sorted_by_key(|unit| unit.0));
    }
}
