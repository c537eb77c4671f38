//! Forward validation: each fold holds out a window of time, and trains on what came before it. Rows
//! with equal times are on the same side, and a row without a time counts as the earliest.

use boskage_collective::{Collective, ShardContext};
use boskage_data::{Categories, ColumnKey, ColumnKind, Levels, Schema, Table, UnknownCategory};
use boskage_math::RandomKey;
use boskage_runtime::{Result, ensure};

use super::Fold;
use super::groups::{Group, RowFacts, find_groups};
use super::hold_out::highest_cutoffs;
use crate::dataset::Dataset;
use crate::params::{Settings, random};

/// A fold holds out the groups that are new in its window, and one in this many of the older ones.
const OLD_GROUPS_PER_HELD_OUT: usize = 4;

/// The values of a column of times or numbers, with times in seconds.
pub(crate) fn times_of(table: &Table<'_>, position: usize) -> Result<Vec<f64>> {
    let alone = Table::from_columns([table.column(position)])?;
    let schema = Schema::of(&alone, |_| Ok(Levels::default()))?;
    let (features, key) = (schema.align(&alone, UnknownCategory::Missing)?, table.key(position));
    ensure!(
        !features.are_binned(),
        Parameter,
        "a binned dataset holds only the bins of {key}; give it as dates, or give the rows themselves"
    );
    ensure!(
        !matches!(schema.kinds()[0], ColumnKind::Category(_)),
        Parameter,
        "{key} holds categories, which have no order; give it as dates or numbers"
    );
    features.column(0)
}

/// For each row, an integer that sorts as its time in the `time_column` does.
pub(in crate::setup) fn time_keys(table: &Table<'_>, time_column: &ColumnKey) -> Result<Vec<u64>> {
    let times = table.position(time_column).and_then(|position| times_of(table, position));
    let times = times.map_err(|error| error.about_parameter("time_column"))?;
    Ok(times.into_iter().map(sort_key).collect())
}

/// The rows of a dataset in the order of a column.
pub(super) struct Timeline<'t> {
    data: &'t Dataset<'t>,
    /// For each row, an integer that sorts as its time does.
    keys: Vec<u64>,
    /// Those with any weight, in random order.
    groups: Vec<Group>,
    collective: &'t (dyn Collective + 'static),
}

impl<'t> Timeline<'t> {
    pub(super) fn new(
        column: &ColumnKey,
        group_ids: Option<&Categories>,
        data: &'t Dataset<'t>,
        settings: &Settings,
        shard: &'t ShardContext,
    ) -> Result<Self> {
        let collective = &*shard.collective;
        let table = data.typed_table(None, collective)?.table;
        let keys = time_keys(&table, column)?;

        let facts = RowFacts { time_keys: Some(&keys), ..RowFacts::default() };
        let groups = group_ids.map(|ids| find_groups(ids, data, facts, shard)).transpose()?;
        let mut groups = groups.unwrap_or_default();
        groups.retain(|group| group.summary.has_weight);
        let key = RandomKey::new(settings.random_state).child(random::FOLDS);
        groups.sort_by_cached_key(|group| key.draw(group.summary.first_number));
        Ok(Self { data, keys, groups, collective })
    }

    /// A fold for each window, unless ties leave it no rows on one side. The windows start after these
    /// increasing fractions of the rows.
    pub(super) fn folds(&self, starts: &[f64]) -> Result<Vec<Fold>> {
        let weighted = (0..self.keys.len()).filter(|&row| self.data.has_weight(row));
        let mut sorted = Vec::from_iter(weighted.map(|row| self.keys[row]));
        sorted.sort_unstable();
        let rows = self.collective.total(sorted.len() as u64)? as i64;
        let quota = |start: &f64| ((start * rows as f64).round() as i64).min(rows - 1);
        let quotas = Vec::from_iter(starts.iter().map(quota));
        let count_below = |_, cutoff| sorted.partition_point(|&key| key < cutoff);
        let mut cutoffs = highest_cutoffs(&quotas, count_below, self.collective)?;
        cutoffs.push(u64::MAX);

        let mut folds = Vec::new();
        for (index, window) in cutoffs.windows(2).enumerate() {
            let fold = self.fold(index, window[0], window[1]);
            if self.has_weight(&fold.training)? && self.has_weight(&fold.held_out)? {
                folds.push(fold);
            }
        }
        Ok(folds)
    }

    fn fold(&self, index: usize, start: u64, end: u64) -> Fold {
        let within = |times: std::ops::Range<u64>| {
            Vec::from_iter(self.keys.iter().map(|key| f64::from(times.contains(key))))
        };
        let mut fold = Fold { training: within(0..start), held_out: within(start..end) };
        for (rank, Group { summary, rows }) in (index + 1..).zip(&self.groups) {
            let is_held_out = summary.start >= start || rank % OLD_GROUPS_PER_HELD_OUT == 0;
            let other_side = if is_held_out { &mut fold.training } else { &mut fold.held_out };
            rows.iter().for_each(|&row| other_side[row as usize] = 0.0);
        }
        fold
    }

    fn has_weight(&self, counts: &[f64]) -> Result<bool> {
        let has_weight =
            (0..counts.len()).any(|row| counts[row] > 0.0 && self.data.has_weight(row));
        Ok(self.collective.total(has_weight.into())? > 0)
    }
}

/// A missing time gets 0.
fn sort_key(time: f64) -> u64 {
    let bits = (time + 0.0).to_bits();
    match time {
        _ if time.is_nan() => 0,
        0.0.. => bits | 1 << 63,
        _ => !bits,
    }
}
