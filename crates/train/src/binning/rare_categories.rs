//! Treats the categories that have too few rows to be split on as unknown ones.
//!
//! They are often names, addresses or ids. A model that listed them would reveal them to anyone who has
//! its file, and would be no more accurate for it.

use std::sync::Arc;

use boskage_collective::Collective;
use boskage_data::{ColumnKind, Levels, Schema, Table, UnknownCategory};
use boskage_runtime::{Result, ThreadPool, chunk_ranges};
use bytemuck::{Pod, Zeroable};

use super::{Bin, BinnedColumn, Binning};
use crate::fixed_point::multiplicity;
use crate::params::Settings;

/// Decides which categories are rare, by the same limits that the split search applies.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RareCategoryRule {
    max_cat_to_onehot: usize,
    /// The minimum count of a category in a column that gets only one-vs-rest splits.
    min_count_one_vs_rest: u64,
    /// The minimum count of a category in a column whose categories are sorted for splitting.
    min_count_sorted: u64,
    unknown_category: UnknownCategory,
}

/// How often a category occurs, over all shards.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Count {
    /// The number of rows of positive weight.
    rows: i64,
    /// The sum of their multiplicities.
    copies: i64,
}

impl RareCategoryRule {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            max_cat_to_onehot: settings.max_cat_to_onehot,
            min_count_one_vs_rest: settings
                .min_child_samples
                .max(settings.min_child_estimated_samples)
                as u64,
            min_count_sorted: settings.cat_smooth.ceil() as u64,
            unknown_category: settings.unknown_category,
        }
    }

    /// Whether each category of a column is rare.
    fn apply(&self, counts: &[Count]) -> Vec<bool> {
        /// A short table of totals may well have one heavy row for each category, and those are no ids.
        const MAX_TOTALS: usize = 100;
        if self.unknown_category == UnknownCategory::Error {
            // The model must list every category in order to recognise a new one.
            return vec![false; counts.len()];
        }
        let min_copies = if counts.len() <= self.max_cat_to_onehot {
            self.min_count_one_vs_rest
        } else if self.min_count_sorted == 1
            && singletons_dominate(counts.iter().map(|count| count.copies), 0)
        {
            2
        } else {
            self.min_count_sorted
        };
        // Ids are recognised by their rows, whatever the weights. Otherwise class weights would make the
        // model list the ids of exactly the rare class.
        let are_ids = singletons_dominate(counts.iter().map(|count| count.rows), MAX_TOTALS);
        let is_rare =
            |count: &Count| (count.copies as u64) < min_copies || (are_ids && count.rows == 1);
        counts.iter().map(is_rare).collect()
    }
}

/// Whether more than `threshold` categories occur once, and those far outnumber the ones that occur
/// twice. By the Good-Turing estimate (Good 1953), a new row then hardly ever has one of the former, so
/// a split on one would only memorise its training row.
fn singletons_dominate(counts: impl Iterator<Item = i64> + Clone, threshold: usize) -> bool {
    const RATIO: usize = 10;
    let occurring = |times| counts.clone().filter(|&count| count == times).count();
    occurring(1) > threshold.max(RATIO * occurring(2))
}

/// What the automatic choice of parameters needs to know about the categories before their removal.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RareCategoryStats {
    max_repeated: usize,
    mixes_with_missing: bool,
}

impl RareCategoryStats {
    fn add_column(&mut self, column: &ColumnCounts, are_rare: &[bool], rule: &RareCategoryRule) {
        let repeated = column.categories.iter().zip(are_rare).filter(|(count, _)| count.rows > 1);
        self.max_repeated = self.max_repeated.max(repeated.clone().count());

        // The removed rows matter if they match the missing ones in number, or could form a category.
        let removed_rows: i64 =
            repeated.filter(|&(_, &is_rare)| is_rare).map(|(count, _)| count.rows).sum();
        let enough_rows = column.missing.rows.min(rule.min_count_sorted as i64).max(1);
        self.mixes_with_missing |= column.missing.rows > 0 && removed_rows >= enough_rows;
    }
}

/// The counts of one categorical column.
struct ColumnCounts {
    feature: usize,
    categories: Vec<Count>,
    missing: Count,
}

impl Binning {
    /// These bins without the rare categories of `table`. Their rows go where an unknown category will
    /// go in prediction: with the missing values or, under [`UnknownCategory::Unlisted`], to one
    /// [extra bin](Self::unlisted_bin). The categories of `base_schema` are always kept.
    pub(crate) fn without_rare_categories(
        self: &Arc<Self>,
        rule: RareCategoryRule,
        base_schema: Option<&Schema>,
        table: &Table<'_>,
        weights: Option<&[f64]>,
        collective: &(dyn Collective + 'static),
        thread_pool: &ThreadPool,
    ) -> Result<Arc<Self>> {
        if !self.columns.iter().any(BinnedColumn::is_categorical) {
            return Ok(Arc::clone(self));
        }
        let is_cacheable = base_schema.is_none();
        if is_cacheable
            && let Some((cached_rule, cached)) = &*self.pruned_cache.lock().unwrap()
            && *cached_rule == rule
        {
            return Ok(Arc::clone(cached));
        }

        let mut stats = RareCategoryStats::default();
        let mut kept_by_feature = Vec::new();
        for counts in self.count_categories(table, weights, collective, thread_pool)? {
            let feature = counts.feature;
            let ColumnKind::Category(all) = &self.schema.kinds()[feature] else { continue };
            let is_in_base = |category| match base_schema.map(|base| &base.kinds()[feature]) {
                Some(ColumnKind::Category(known)) => known.code(category).is_some(),
                _ => false,
            };
            let are_rare = rule.apply(&counts.categories);
            stats.add_column(&counts, &are_rare, &rule);
            let kept: Levels = (all.iter().zip(are_rare))
                .filter(|&(category, is_rare)| !is_rare || is_in_base(category))
                .map(|(category, _)| category.clone())
                .collect();
            if kept.len() < all.len() {
                kept_by_feature.push((feature, kept));
            }
        }
        let mut pruned = self.with_categories(kept_by_feature, rule.unknown_category);
        pruned.rare_category_stats = stats;
        let pruned = Arc::new(pruned);
        *self.pruned_cache.lock().unwrap() = is_cacheable.then(|| (rule, Arc::clone(&pruned)));
        Ok(pruned)
    }

    /// The maximum number of categories with more than one row in any column, counting the rare ones.
    pub(crate) fn max_repeated_categories(&self) -> usize {
        self.rare_category_stats.max_repeated
    }

    /// Whether some column has both missing values and a notable number of rows in rare categories that
    /// do repeat. Keeping those categories would let trees separate the two.
    pub(crate) fn mixes_rare_with_missing(&self) -> bool {
        self.rare_category_stats.mixes_with_missing
    }

    /// The bin that a column's rare categories share, if it has one. A model's splits cannot list it.
    pub(crate) fn unlisted_bin(&self, column: &BinnedColumn) -> Option<Bin> {
        let ColumnKind::Category(listed) = self.schema.kinds().get(column.feature)? else {
            return None;
        };
        (listed.len() < column.value_bins()).then_some(listed.len() as Bin)
    }

    /// Counts the categories of every categorical column, over all rows of all shards.
    fn count_categories(
        &self,
        table: &Table<'_>,
        weights: Option<&[f64]>,
        collective: &(dyn Collective + 'static),
        thread_pool: &ThreadPool,
    ) -> Result<Vec<ColumnCounts>> {
        const ROWS_PER_READ: usize = 1 << 10;
        let features = self.features_of(table)?;
        let columns = Vec::from_iter(self.columns.iter().filter(|column| column.is_categorical()));
        let local_counts = thread_pool.map(&columns, |column| {
            let reader = features.reader([column.feature]);
            let mut codes = [0.0; ROWS_PER_READ];
            let mut by_bin = vec![Count::default(); column.value_bins() + 1];
            for rows in chunk_ranges(0..features.rows(), ROWS_PER_READ) {
                reader.read(rows.clone(), &mut codes, ROWS_PER_READ);
                for (row, &code) in rows.zip(&codes) {
                    let copies = weights.map_or(1, |weights| multiplicity(weights[row]));
                    let count = &mut by_bin[usize::from(column.bin(code))];
                    count.rows += i64::from(copies > 0);
                    count.copies += copies as i64;
                }
            }
            by_bin
        })?;
        let sum_over_shards = |(column, mut by_bin): (&&BinnedColumn, Vec<Count>)| {
            collective.all_reduce_sum(bytemuck::cast_slice_mut(&mut by_bin))?;
            let missing = by_bin.pop().expect("the last bin is for missing values");
            Ok(ColumnCounts { feature: column.feature, categories: by_bin, missing })
        };
        columns.iter().zip(local_counts).map(sum_over_shards).collect()
    }

    /// Replaces the categories of some features. A feature that is left with none is no longer binned.
    fn with_categories(
        &self,
        kept_by_feature: Vec<(usize, Levels)>,
        unknown_category: UnknownCategory,
    ) -> Self {
        let has_unlisted_bin = unknown_category == UnknownCategory::Unlisted;
        let (mut kinds, mut columns) = (self.schema.kinds().to_vec(), self.columns.clone());
        for (feature, kept) in kept_by_feature {
            let index = columns.partition_point(|column| column.feature < feature);
            let column = &mut columns[index];
            column.categories =
                Some(kept.len() + usize::from(has_unlisted_bin && !kept.is_empty()));
            column.has_missing_bin = true;
            kinds[feature] = ColumnKind::Category(kept);
        }
        columns.retain(|column| column.categories != Some(0));
        let mut binning = self.with_columns(self.schema.with_kinds(kinds), columns);
        if has_unlisted_bin {
            binning.unknown_category = unknown_category;
        }
        binning
    }
}
