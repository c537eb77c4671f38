//! Folds for cross-validation, and the hold-out set of `validation_fraction`.
//!
//! Random folds are stratified by class and keep each group together, like scikit-learn's
//! `StratifiedKFold` and `GroupKFold`. Under `time_column` they go forward, like its `TimeSeriesSplit`.
//!
//! A fold is only a pair of weight vectors: its held-out rows stay in
//! the table with weight 0. So nothing is copied or binned again, and their margins are updated along
//! with the training rows'.

mod forward;
mod groups;
mod hold_out;
mod strata;

use boskage_collective::ShardContext;
use boskage_data::Column;
use boskage_runtime::{Result, ThreadPool, bail, ensure};

use self::forward::Timeline;
pub(super) use self::forward::time_keys;
pub(crate) use self::forward::times_of;
pub(super) use self::groups::draws_by_group;
use self::groups::group_ids;
use self::strata::{Unit, shuffled_strata};
use super::memory;
use crate::dataset::{Dataset, Queries};
use crate::params::Settings;

/// For each row, how many times it is among the training rows, and among the held-out rows.
#[derive(Clone, Debug)]
pub struct Fold {
    pub training: Vec<f64>,
    pub held_out: Vec<f64>,
}

impl Fold {
    /// Trains on all the other rows of a table that has so many `rows`.
    fn holding_out<'u>(units: impl Iterator<Item = &'u Unit>, rows: usize) -> Self {
        let mut held_out = vec![0.0; rows];
        for &row in units.flat_map(|unit| &unit.rows) {
            held_out[row as usize] = 1.0;
        }
        Self { training: held_out.iter().map(|is_held_out| 1.0 - is_held_out).collect(), held_out }
    }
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
    Counted { count: usize },
    Listed(Vec<ListedFold>),
}

#[derive(Clone, Debug)]
struct ListedFold {
    training: Vec<usize>,
    held_out: Vec<usize>,
}

impl<'a> Folds<'a> {
    /// Random k-fold cross-validation, seeded by `random_state`. The folds are stratified by class, and
    /// each of the dataset's queries, or each group of `group_column`, stays in one fold.
    ///
    /// With the parameter `time_column` the rows are instead cut into `count + 1` windows of time. Each
    /// fold holds out one after the first, and trains on those before it.
    pub fn new(count: usize) -> Self {
        Self { division: Division::Counted { count }, stratified: None, groups: None }
    }

    /// For each fold, the rows to train on and the rows to evaluate on. They are used as they are, so
    /// it is an error to stratify or to group them.
    pub fn listed(folds: impl IntoIterator<Item = (Vec<usize>, Vec<usize>)>) -> Self {
        let folds = folds.into_iter().map(|(training, held_out)| ListedFold { training, held_out });
        Self { division: Division::Listed(folds.collect()), stratified: None, groups: None }
    }

    /// Whether each label is spread evenly over the folds. By default it is for classification.
    #[must_use]
    pub fn stratified(self, stratified: bool) -> Self {
        Self { stratified: Some(stratified), ..self }
    }

    /// Keeps rows that have equal `ids` in the same fold.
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
        match &self.division {
            &Division::Counted { count } => self.counted_folds(count, data, settings, thread_pool),
            Division::Listed(folds) => self.listed_folds(folds, data.table.rows()),
        }
    }

    fn counted_folds(
        &self,
        count: usize,
        data: &Dataset<'_>,
        settings: &Settings,
        thread_pool: &ThreadPool,
    ) -> Result<Vec<Fold>> {
        let rows = data.table.rows();
        memory::ensure_for_folds(rows, count.min(rows))?;
        let groups = match &self.groups {
            Some(ids) => Some(Queries::from_column(ids, rows).and_then(|_| ids.to_categories())?),
            None => group_ids(data, settings)?,
        };
        let (groups, shard) = (groups.as_deref(), ShardContext::single_process(rows));
        if let [column] = settings.time_column.listed() {
            return self.forward_folds(
                count,
                &Timeline::new(column, groups, data, settings, &shard)?,
                rows,
            );
        }
        let strata = shuffled_strata(data, settings, self.stratified, groups, &shard, thread_pool)?;

        let units = Vec::from_iter(strata.iter().flatten());
        ensure!(
            (2..=units.len()).contains(&count),
            Parameter,
            "there cannot be {count} folds of {} rows or groups; use at least 2 folds, and no more \
             than there are rows or groups",
            units.len()
        );
        // Assigning the units in turn spreads each stratum evenly.
        let fold = |index| {
            thread_pool.check_interrupt()?;
            Ok(Fold::holding_out(units.iter().copied().skip(index).step_by(count), rows))
        };
        (0..count).map(fold).collect()
    }

    fn forward_folds(
        &self,
        count: usize,
        timeline: &Timeline<'_>,
        rows: usize,
    ) -> Result<Vec<Fold>> {
        ensure!(
            self.stratified != Some(true),
            Parameter,
            "folds that go forward in time cannot be stratified; drop that option, or time_column"
        );
        let starts = (1..=count.min(rows)).map(|windows| windows as f64 / (count + 1) as f64);
        let folds = timeline.folds(&Vec::from_iter(starts))?;
        ensure!(
            count > 0 && folds.len() == count,
            Parameter,
            "there cannot be {count} folds forward in time, since each needs rows of its own times, \
             and earlier ones of other groups; use at least 1 fold, and fewer than there are times"
        );
        Ok(folds)
    }

    fn listed_folds(&self, folds: &[ListedFold], rows: usize) -> Result<Vec<Fold>> {
        memory::ensure_for_folds(rows, folds.len())?;
        ensure!(!folds.is_empty(), Parameter, "there are no folds; list at least one");
        ensure!(
            self.stratified != Some(true) && self.groups.is_none(),
            Parameter,
            "listed folds cannot be stratified or grouped; drop those options, or use Folds::new"
        );
        let fold = |listed: &ListedFold| {
            let training = count_occurrences(&listed.training, rows)?;
            Ok(Fold { training, held_out: count_occurrences(&listed.held_out, rows)? })
        };
        folds.iter().map(fold).collect()
    }
}

fn count_occurrences(listed_rows: &[usize], rows: usize) -> Result<Vec<f64>> {
    let mut counts = vec![0.0; rows];
    for &row in listed_rows {
        let Some(count) = counts.get_mut(row) else {
            bail!(
                Parameter,
                "a fold lists row {row}, but the table has {rows} rows, counted from 0"
            );
        };
        *count += 1.0;
    }
    Ok(counts)
}
