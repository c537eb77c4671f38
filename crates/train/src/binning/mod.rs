//! Each column's values, sorted into a few bins. Splits are searched for between bins.

mod column_set;
mod edges;
mod finder;
mod rare_levels;
mod sample;
mod sentinels;
mod shard_kinds;
mod survey;
mod tally;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use boskage_collective::{Collective, ShardContext};
use boskage_data::{
    Categories, ColumnKind, FeatureLocation, Features, Level, Levels, Schema, StoredLevel, Table,
    UnknownCategory,
};
use boskage_model::{Model, SplitTest};
use boskage_runtime::{Result, ThreadPool, chunk_ranges, ensure};
pub use column_set::ColumnSet;
pub use finder::BinFinder;
pub(crate) use rare_levels::RareCategoryRule;
use sample::BinningInput;

use crate::fixed_point::multiplicity;
use crate::params::Settings;

pub type Bin = u16;

/// The most levels that a categorical column keeps. Rarer ones count as missing.
pub const MAX_CATEGORIES: usize = Bin::MAX as usize;
/// The most bins that one byte tells apart.
pub const BYTE_BINS: usize = 256;

/// The greatest share of non-zero values in a column that counts as mostly zero.
const MOSTLY_ZERO: f64 = 0.1;

/// A column's position among those that can be split on. Constant columns have none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ColumnId(pub u32);

impl ColumnId {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The bins of one column: those of its values in order, and then one for missing values.
#[derive(Clone, Debug, PartialEq)]
pub struct BinnedColumn {
    /// Its position in the schema.
    pub feature: usize,
    /// The greatest value of each bin but the last. Empty for categories, whose codes are bins.
    pub edges: Vec<f64>,
    levels: Option<usize>,
    /// False only where no value is missing, and doing without lets a bin fit in a byte.
    has_missing_bin: bool,
    /// The bin of the value 0.
    pub zero_bin: Bin,
    /// About what share of the rows is not zero.
    pub density: f64,
}

impl BinnedColumn {
    fn new(feature: usize, kind: &ColumnKind, edges: Vec<f64>, density: f64) -> Self {
        let levels =
            if let ColumnKind::Category(levels) = kind { Some(levels.len()) } else { None };
        let zero_bin = edges.partition_point(|&edge| edge < 0.0) as Bin;
        Self { feature, edges, levels, has_missing_bin: true, zero_bin, density }
    }

    /// From a file. `None` if the trainer could not have made it.
    pub(crate) fn checked(
        feature: usize,
        kind: &ColumnKind,
        edges: Vec<f64>,
        density: f64,
        has_missing_bin: bool,
    ) -> Option<Self> {
        let column = Self { has_missing_bin, ..Self::new(feature, kind, edges, density) };
        let edges = &column.edges;
        let is_sound = (*kind != ColumnKind::Empty
            && (edges.is_empty() || !column.is_categorical()))
            && (edges.is_sorted_by(|a, b| a < b) && !edges.iter().any(|edge| edge.is_nan()))
            && (1..=MAX_CATEGORIES).contains(&column.value_bins())
            && (has_missing_bin || column.value_bins() == BYTE_BINS)
            && (0.0..=1.0).contains(&density);
        is_sound.then_some(column)
    }

    #[inline]
    pub fn is_categorical(&self) -> bool {
        self.levels.is_some()
    }

    #[inline]
    pub fn value_bins(&self) -> usize {
        self.levels.unwrap_or(self.edges.len() + 1)
    }

    #[inline]
    pub fn bins(&self) -> usize {
        self.value_bins() + usize::from(self.has_missing_bin)
    }

    #[inline]
    pub fn missing_bin(&self) -> Bin {
        self.value_bins() as Bin
    }

    /// Whether it is cheaper to store only the rows that are not zero.
    pub fn is_mostly_zero(&self) -> bool {
        self.density <= MOSTLY_ZERO
    }

    #[inline]
    pub fn bin(&self, value: f64) -> Bin {
        match self.levels {
            _ if value.is_nan() => self.missing_bin(),
            Some(_) => value as Bin,
            None => self.edges.partition_point(|&edge| edge < value) as Bin,
        }
    }

    /// The greatest value that falls in `bin` or below.
    pub fn threshold(&self, bin: Bin) -> f64 {
        self.edges.get(usize::from(bin)).copied().unwrap_or(f64::INFINITY)
    }
}

/// What a table's bins depend on, beside its rows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BinningConfig {
    pub max_bin: usize,
    /// The schema of a model that is trained on, whose columns and levels must be kept.
    pub base_schema: Option<Schema>,
    /// The features that no tree may use.
    pub excluded_features: Vec<usize>,
}

/// How a training table is binned. It is the same on every shard.
#[derive(Debug)]
pub struct Binning {
    pub schema: Schema,
    pub columns: Vec<BinnedColumn>,
    /// What becomes of the levels that the schema leaves out.
    unknown: UnknownCategory,
    /// The features that a table must have, if not all.
    needed: Option<Vec<usize>>,
    /// The features that may have had more than [`MAX_CATEGORIES`] levels.
    crowded: Vec<usize>,
    rare: rare_levels::Cache,
    /// The table's cells as the last back end stored them.
    stored: Mutex<Option<Arc<dyn Any + Send + Sync>>>,
}

impl Binning {
    pub(crate) fn of(schema: Schema, columns: Vec<BinnedColumn>) -> Self {
        let is_full = |column: &&BinnedColumn| column.levels == Some(MAX_CATEGORIES);
        Self {
            crowded: columns.iter().filter(is_full).map(|column| column.feature).collect(),
            schema,
            columns,
            unknown: UnknownCategory::Missing,
            needed: None,
            rare: Default::default(),
            stored: Mutex::default(),
        }
    }

    pub(crate) fn new(
        table: &Table<'_>,
        weights: Option<&[f64]>,
        BinningConfig { max_bin, base_schema: base, excluded_features: unused }: &BinningConfig,
        context: &ShardContext,
        thread_pool: &ThreadPool,
    ) -> Result<Self> {
        let collective = &*context.collective;
        let table = &*shard_kinds::conformed(table, collective)?;
        let mut was_cut = false;
        let mut levels = |categories: &Categories, known: &Levels| {
            let commonest = commonest_levels(categories, known, weights, collective)?;
            was_cut |= commonest.len() > MAX_CATEGORIES;
            Ok(commonest.into_iter().take(MAX_CATEGORIES).collect())
        };
        let schema = match base {
            Some(base) => base.extended(table, levels)?,
            None => Schema::of(table, |categories| levels(categories, &Levels::default()))?,
        };
        let features = schema.align(table, UnknownCategory::Missing)?;
        let (source, mut kinds) = (
            BinningInput { features: &features, weights, context, thread_pool },
            schema.kinds().to_vec(),
        );
        let mut columns = survey::columns(source, &mut kinds, *max_bin)?;
        columns.retain(|column| !unused.contains(&column.feature));
        for (feature, earlier) in base.iter().flat_map(Schema::kinds).enumerate() {
            if kinds[feature] == ColumnKind::Empty {
                kinds[feature] = earlier.clone();
            }
        }
        drop_needless_missing_bins(&mut columns, &features, collective, thread_pool)?;
        let mut binning = Self::of(schema.with_kinds(kinds), columns);
        binning.crowded.retain(|_| was_cut);
        Ok(binning)
    }

    /// Bins between the model's own thresholds, so that each of its splits is one between bins.
    pub(crate) fn of_model(model: &Model, table: &Table<'_>) -> Result<Self> {
        let (schema, mut thresholds) = (model.schema.clone(), BTreeMap::<usize, Vec<f64>>::new());
        for split in model.trees.iter().flat_map(|tree| tree.splits()) {
            let of_feature = thresholds.entry(split.feature).or_default();
            if let SplitTest::AtMost(threshold) = split.test {
                of_feature.push(threshold + 0.0);
            }
        }
        let (unknown, needed) = (model.unknown_category, model.needed_features());
        let features = schema.align_needed(table, unknown, &needed)?;
        let column = |(feature, mut edges): (usize, Vec<f64>)| {
            edges.sort_by(f64::total_cmp);
            edges.dedup();
            ensure!(
                edges.len() < MAX_CATEGORIES,
                Data,
                "the model has {} thresholds on {}; the limit for a refit is {}",
                edges.len(),
                schema.key(feature),
                MAX_CATEGORIES - 1
            );
            let density = if matches!(features.location(feature), FeatureLocation::Sparse) {
                0.0
            } else {
                1.0
            };
            let column = BinnedColumn::new(feature, &schema.kinds()[feature], edges, density);
            // Unlisted categories have the code after the last level's.
            let spare = usize::from(unknown == UnknownCategory::Unlisted);
            Ok(BinnedColumn { levels: column.levels.map(|levels| levels + spare), ..column })
        };
        let columns = thresholds.into_iter().map(column).collect::<Result<_>>()?;
        Ok(Self { unknown, needed: Some(needed), crowded: Vec::new(), ..Self::of(schema, columns) })
    }

    /// The same bins, for other rows than those that are [`stored`](Self::cached_bin_matrix).
    pub(crate) fn without_bin_matrix(&self) -> Self {
        self.with(self.schema.clone(), self.columns.clone())
    }

    fn with(&self, schema: Schema, columns: Vec<BinnedColumn>) -> Self {
        let (needed, crowded) = (self.needed.clone(), self.crowded.clone());
        Self { unknown: self.unknown, needed, crowded, ..Self::of(schema, columns) }
    }

    /// The features of the training table.
    pub(crate) fn features_of<'a>(&self, table: &Table<'a>) -> Result<Features<'a>> {
        match &self.needed {
            Some(needed) => self.schema.align_needed(table, self.unknown, needed),
            None => self.schema.align(table, self.unknown),
        }
    }

    /// A warning for each column that has more levels than can be told apart. It is an error if the
    /// model would have to know them all.
    pub(crate) fn check_category_limit(&self, settings: &Settings) -> Result<Vec<String>> {
        let tell = |&feature: &usize| {
            let column = self.schema.key(feature);
            ensure!(
                settings.unknown_category != UnknownCategory::Error,
                Data,
                "{column} has more categories than the 65,535 that a model can list, so under \
                 unknown_category=\"error\" it would refuse its own rows; drop the column or that setting"
            );
            Ok(format!(
                "{column} has more categories than the 65,535 that a model tells apart, so all but \
                 the commonest count as never seen; if it is an id, drop it"
            ))
        };
        let warnings: Vec<String> = self.crowded.iter().map(tell).collect::<Result<_>>()?;
        // Levels of one row each are no loss.
        Ok(if self.max_repeated_categories() == MAX_CATEGORIES { warnings } else { Vec::new() })
    }

    #[inline]
    pub fn column(&self, id: ColumnId) -> &BinnedColumn {
        &self.columns[id.index()]
    }

    pub fn ids(&self) -> impl Iterator<Item = ColumnId> + use<> {
        (0..self.columns.len() as u32).map(ColumnId)
    }

    /// The cells that an earlier fit stored, if they are `usable`; otherwise new ones.
    pub fn cached_bin_matrix<T: Any + Send + Sync>(
        &self,
        usable: impl FnOnce(&T) -> bool,
        store: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let earlier = self.stored.lock().unwrap().take().and_then(|any| any.downcast::<T>().ok());
        let cells =
            earlier.filter(|cells| usable(cells)).map_or_else(|| store().map(Arc::new), Ok)?;
        *self.stored.lock().unwrap() = Some(Arc::clone(&cells) as _);
        Ok(cells)
    }
}

/// The `known` levels, and then those that any row with weight holds on any shard, commonest first.
fn commonest_levels(
    categories: &Categories,
    known: &Levels,
    weights: Option<&[f64]>,
    collective: &(dyn Collective + 'static),
) -> Result<Vec<Level>> {
    let mine = categories.totals(|row| weights.map_or(1, |weights| multiplicity(weights[row])));
    let mine = Vec::from_iter(mine.into_iter().map(|(level, count)| (StoredLevel(level), count)));
    let mut totals = BTreeMap::<Level, u64>::new();
    for (StoredLevel(level), count) in collective.share(mine)?.into_iter().flatten() {
        // So that true and 1 give one model.
        let level =
            if let Level::Bool(flag) = level { Level::from(i64::from(flag)) } else { level };
        *totals.entry(level).or_default() += count;
    }
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let new = totals
        .into_iter()
        .map(|(level, _)| level)
        .filter(|level| known.code_at_any_width(level).is_none());
    Ok(known.iter().cloned().chain(new).collect())
}

fn drop_needless_missing_bins(
    columns: &mut [BinnedColumn],
    features: &Features<'_>,
    collective: &dyn Collective,
    thread_pool: &ThreadPool,
) -> Result<()> {
    let mut full: Vec<_> =
        columns.iter_mut().filter(|column| column.value_bins() == BYTE_BINS).collect();
    let on_device = |column: &&mut BinnedColumn| {
        matches!(features.location(column.feature), FeatureLocation::Device(..))
    };
    let mut missing = vec![i64::from(full.iter().any(on_device)); full.len()];
    if missing.contains(&0) {
        let reader = features.reader(full.iter().map(|column| column.feature));
        let found = thread_pool.map(chunk_ranges(0..features.rows(), 1 << 14), |rows| {
            let mut found = vec![false; reader.width()];
            reader.nonzeros(&Vec::from_iter(rows), |_, slot, value| found[slot] |= value.is_nan());
            found
        })?;
        for found in found {
            missing.iter_mut().zip(found).for_each(|(any, here)| *any |= i64::from(here));
        }
    }
    collective.all_reduce_sum(&mut missing)?;
    full.iter_mut().zip(missing).for_each(|(column, any)| column.has_missing_bin = any > 0);
    Ok(())
}

#[cfg(test)]
mod tests;
