//! Levels that have too few rows to be split on count as never seen.
//!
//! They are names, addresses and ids more often than not. A model that listed them would hand them to
//! whoever gets its file, and gain nothing by it.

use std::sync::{Arc, Mutex};

use boskage_collective::Collective;
use boskage_data::{ColumnKind, Levels, Schema, Table, UnknownCategory};
use boskage_model::Model;
use boskage_runtime::{Result, ThreadPool, chunk_ranges};
use bytemuck::{Pod, Zeroable};

use super::{Bin, BinnedColumn, Binning, shard_kinds};
use crate::fixed_point::multiplicity;
use crate::params::Settings;

/// Which levels are too rare for the split search.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RareCategoryRule {
    max_cat_to_onehot: usize,
    /// The fewest rows of a level that is split off alone.
    alone: u64,
    /// The fewest rows of a level that is put in order among many.
    in_order: u64,
    unknown: UnknownCategory,
}

impl RareCategoryRule {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            max_cat_to_onehot: settings.max_cat_to_onehot,
            alone: settings.min_child_samples as u64,
            in_order: settings.cat_smooth.ceil() as u64,
            unknown: settings.unknown_category,
        }
    }

    /// Whether each level of a column is rare.
    fn of_each(&self, counts: &[Count]) -> Vec<bool> {
        let fewest = match self.unknown {
            // The model must know every level to tell a new one.
            UnknownCategory::Error => return vec![false; counts.len()],
            _ if counts.len() <= self.max_cat_to_onehot => self.alone,
            _ if self.in_order == 1 && hardly_recur(counts.iter().map(|count| count.copies), 0) => {
                2
            }
            _ => self.in_order,
        };
        // A weight makes an id no less an id. Under class weights, it would publish just the rare class.
        let are_ids = are_ids(counts);
        let is_rare =
            |count: &Count| (count.copies as u64) < fewest || (are_ids && count.rows == 1);
        counts.iter().map(is_rare).collect()
    }
}

/// The rows of a level that have any weight; and the same, each counted as often as its weight.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Count {
    rows: i64,
    copies: i64,
}

/// Whether more than `fewest` levels occur once, and far fewer twice. A new row will then hardly ever
/// have one of the former (Good 1953), so a split on it would only memorise its row.
fn hardly_recur(times: impl Iterator<Item = i64> + Clone, fewest: usize) -> bool {
    const FAR: usize = 10;
    let levels_of = |count| times.clone().filter(|&times| times == count).count();
    levels_of(1) > fewest.max(FAR * levels_of(2))
}

/// A short table of totals may well have one heavy row for each level.
fn are_ids(counts: &[Count]) -> bool {
    const MAX_TOTALS: usize = 100;
    hardly_recur(counts.iter().map(|count| count.rows), MAX_TOTALS)
}

/// What a [`Binning`] knows of its levels' rows.
#[derive(Debug, Default)]
pub(super) struct Cache {
    /// The most levels that several rows share, in any column.
    most_repeated: usize,
    /// Whether any column's missing values were joined by rare levels that several rows share.
    blurs_missing: bool,
    /// The last result of [`Binning::without_rare_categories`].
    derived: Mutex<Option<(RareCategoryRule, Arc<Binning>)>>,
}

impl Binning {
    /// The bins of `table`, with its rare levels where a level that training never saw will be: among
    /// the missing values or, under [`UnknownCategory::Unlisted`], in one
    /// [extra bin](Self::unlisted_bin). The levels of the `base` model stay.
    pub(crate) fn without_rare_categories(
        self: &Arc<Self>,
        rarity: RareCategoryRule,
        base: Option<&Schema>,
        table: &Table<'_>,
        weights: Option<&[f64]>,
        collective: &(dyn Collective + 'static),
        thread_pool: &ThreadPool,
    ) -> Result<Arc<Self>> {
        if !self.columns.iter().any(BinnedColumn::is_categorical) {
            return Ok(Arc::clone(self));
        }
        let kept = self.rare.derived.lock().unwrap().clone();
        if let Some((_, binning)) = kept.filter(|(rule, _)| *rule == rarity && base.is_none()) {
            return Ok(binning);
        }

        let (mut merged, mut cache) = (Vec::new(), Cache::default());
        for (feature, counts) in self.count_levels(table, weights, collective, thread_pool)? {
            let ColumnKind::Category(levels) = &self.schema.kinds()[feature] else { continue };
            let (missing, counts) =
                counts.split_last().expect("the last is that of missing values");
            let is_in_base = |level| {
                let known = base.map(|base| &base.kinds()[feature]);
                matches!(known, Some(ColumnKind::Category(known)) if known.code(level).is_some())
            };
            let are_rare = rarity.of_each(counts);
            let kept = levels
                .iter()
                .zip(&are_rare)
                .filter(|&(level, is_rare)| !is_rare || is_in_base(level));
            let kept: Levels = kept.map(|(level, _)| level.clone()).collect();

            let repeated = counts.iter().zip(are_rare).filter(|(count, _)| count.rows > 1);
            cache.most_repeated = cache.most_repeated.max(repeated.clone().count());
            let lost: i64 =
                repeated.filter(|&(_, is_rare)| is_rare).map(|(count, _)| count.rows).sum();
            cache.blurs_missing |=
                missing.rows > 0 && lost >= missing.rows.min(rarity.in_order as i64).max(1);
            if kept.len() < levels.len() {
                merged.push((feature, kept));
            }
        }
        let binning = Self { rare: cache, ..self.keeping(merged, rarity.unknown) };
        let binning = Arc::new(binning);
        *self.rare.derived.lock().unwrap() = base.is_none().then(|| (rarity, Arc::clone(&binning)));
        Ok(binning)
    }

    /// Of any categorical column, before the rare ones were left out.
    pub(crate) fn max_repeated_categories(&self) -> usize {
        self.rare.most_repeated
    }

    /// Whether keeping more levels might tell some rows from those with missing values.
    pub(crate) fn mixes_rare_with_missing(&self) -> bool {
        self.rare.blurs_missing
    }

    /// Each categorical feature, with the count on all shards of each level, and then of missing values.
    fn count_levels(
        &self,
        table: &Table<'_>,
        weights: Option<&[f64]>,
        collective: &(dyn Collective + 'static),
        thread_pool: &ThreadPool,
    ) -> Result<Vec<(usize, Vec<Count>)>> {
        const ROWS_AT_ONCE: usize = 1 << 10;
        let features = self.features_of(&*shard_kinds::conformed(table, collective)?)?;
        let columns = Vec::from_iter(self.columns.iter().filter(|column| column.is_categorical()));
        let mut counts = thread_pool.map(columns, |column| {
            let (reader, mut codes) = (features.reader([column.feature]), [0.0; ROWS_AT_ONCE]);
            let mut counts = vec![Count::default(); column.value_bins() + 1];
            for rows in chunk_ranges(0..features.rows(), ROWS_AT_ONCE) {
                reader.read(rows.clone(), &mut codes, ROWS_AT_ONCE);
                for (row, &code) in rows.zip(&codes) {
                    let copies = weights.map_or(1, |weights| multiplicity(weights[row]));
                    let count = &mut counts[usize::from(column.bin(code))];
                    count.rows += i64::from(copies > 0);
                    count.copies += copies as i64;
                }
            }
            (column.feature, counts)
        })?;
        counts.iter_mut().try_for_each(|(_, counts)| {
            collective.all_reduce_sum(bytemuck::cast_slice_mut(counts))
        })?;
        Ok(counts)
    }

    /// With only these levels in these features. A feature that keeps none cannot be split on.
    fn keeping(&self, levels: Vec<(usize, Levels)>, unknown: UnknownCategory) -> Self {
        let (mut kinds, mut columns) = (self.schema.kinds().to_vec(), self.columns.clone());
        let has_extra_bin = unknown == UnknownCategory::Unlisted;
        for (feature, levels) in levels {
            let at = columns.partition_point(|column| column.feature < feature);
            let bins = levels.len() + usize::from(has_extra_bin && !levels.is_empty());
            (columns[at].levels, columns[at].has_missing_bin) = (Some(bins), true);
            kinds[feature] = ColumnKind::Category(levels);
        }
        columns.retain(|column| column.levels != Some(0));
        let unknown = if has_extra_bin { unknown } else { self.unknown };
        Self { unknown, ..self.with(self.schema.with_kinds(kinds), columns) }
    }

    /// The bin that a column's rare levels share, if they have one. A model cannot list it in a split.
    pub(crate) fn unlisted_bin(&self, column: &BinnedColumn) -> Option<Bin> {
        let ColumnKind::Category(levels) = &self.schema.kinds()[column.feature] else {
            return None;
        };
        (levels.len() < column.value_bins()).then_some(levels.len() as Bin)
    }

    /// A `model` of these bins, without the levels of the columns that it does not need.
    pub(crate) fn drop_unused_categories(&self, model: Model) -> Model {
        let is_categorical = |kind: &ColumnKind| matches!(kind, ColumnKind::Category(_));
        if !model.schema.kinds().iter().any(is_categorical) {
            return model;
        }
        let needed = model.needed_features();
        let kind = |(feature, kind): (usize, &ColumnKind)| match kind {
            ColumnKind::Category(_) if needed.binary_search(&feature).is_err() => {
                ColumnKind::Category(Levels::default())
            }
            _ => kind.clone(),
        };
        let kinds = model.schema.kinds().iter().enumerate().map(kind).collect();
        Model { schema: model.schema.with_kinds(kinds), ..model }
    }
}
