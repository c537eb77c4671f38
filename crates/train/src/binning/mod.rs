//! Quantile binning: each column's values are mapped to a few bins of about equal weight, and trees
//! split only between bins (Chen and Guestrin 2016; Ke et al. 2017).
//!
//! XGBoost takes its quantiles from a sketch. Like LightGBM, we count the distinct values in a sample
//! of the rows instead. Ours is drawn by row number and its counts merge exactly, so the bins do not
//! depend on the threads or the shards. Likely sentinels, such as -999, get bins of their own.
//!
//! | File | Job |
//! |---|---|
//! | `fit` | Runs the next four steps on a table |
//! | `column_kinds` | Makes the shards agree on what each column holds, and reads strings that spell numbers or times |
//! | `categories` | Lists each categorical column's categories, which are its bins |
//! | `sample`, `value_counts`, `radix_sort` | Count each column's distinct values in a sample of the rows |
//! | `edges`, `sentinels`, `limits` | Choose a numeric column's bin edges from those counts, within the parameters |
//! | `rare_categories` | Then removes the categories that are too rare for a fit's parameters |
//! | `derived` | Adds the bins of derived features |
//! | `from_model` | For a refit, takes the edges from the model instead |
//! | `finder` | Finds the bins of many values, once the edges are chosen |

mod categories;
mod column;
mod column_kinds;
mod column_set;
mod derived;
mod edges;
mod finder;
mod fit;
mod from_model;
mod limits;
mod radix_sort;
mod rare_categories;
mod sample;
mod sentinels;
#[cfg(test)]
mod tests;
mod value_counts;

use std::any::Any;
use std::sync::{Arc, Mutex};

use boskage_data::{Column, ColumnKey, Features, Schema, Table, UnknownCategory};
use boskage_model::Transform;
use boskage_runtime::Result;

pub(crate) use self::categories::drop_unused_categories;
pub use self::column::{BYTE_BINS, Bin, BinnedColumn, MAX_CATEGORIES};
pub(crate) use self::column_kinds::{TypedColumns, TypedTable};
pub use self::column_set::{ColumnId, ColumnSet};
pub(crate) use self::derived::{DerivationConfig, DerivedBins};
pub use self::finder::BinFinder;
pub(crate) use self::fit::BinningConfig;
pub(crate) use self::limits::BinLimits;
pub(crate) use self::rare_categories::RareCategoryRule;
use self::rare_categories::RareCategoryStats;
pub(crate) use self::sample::FULL_SAMPLE_ROWS;

/// A selection of features, after the derivation and the ignored features that it was made for.
type Selection = (DerivationConfig, Vec<ColumnKey>, Arc<Binning>);

/// The bins of all the columns of a training table. They are the same on every shard.
#[derive(Debug)]
pub struct Binning {
    pub schema: Schema,
    pub transform: Transform,
    /// The training table's values of each derived feature.
    derived_values: Vec<Column<'static>>,
    /// The columns that trees can split on, by increasing feature. A [`ColumnId`] is an index here.
    pub columns: Vec<BinnedColumn>,
    /// How a category that the schema does not list is read.
    unknown_category: UnknownCategory,
    /// The features that the training table must have. `None` means all of them.
    needed_features: Option<Vec<usize>>,
    /// The features whose categories may have been cut off at [`MAX_CATEGORIES`].
    truncated_features: Vec<usize>,
    rare_category_stats: RareCategoryStats,
    /// The last result of [`without_rare_categories`](Self::without_rare_categories).
    pruned_cache: Mutex<Option<(RareCategoryRule, Arc<Self>)>>,
    /// The last result of [`cached_selection`](Self::cached_selection).
    selection_cache: Mutex<Option<Selection>>,
    /// The bin of every cell, in the layout of the back end that last trained with these bins.
    bin_matrix_cache: Mutex<Option<Arc<dyn Any + Send + Sync>>>,
}

impl Binning {
    pub(crate) fn from_columns(schema: Schema, columns: Vec<BinnedColumn>) -> Self {
        let full = columns.iter().filter(|column| column.categories == Some(MAX_CATEGORIES));
        Self {
            truncated_features: full.map(|column| column.feature).collect(),
            schema,
            transform: Transform::default(),
            derived_values: Vec::new(),
            columns,
            unknown_category: UnknownCategory::Missing,
            needed_features: None,
            rare_category_stats: RareCategoryStats::default(),
            pruned_cache: Mutex::default(),
            selection_cache: Mutex::default(),
            bin_matrix_cache: Mutex::default(),
        }
    }

    /// A copy with other columns, and so with empty caches.
    fn with_columns(&self, schema: Schema, columns: Vec<BinnedColumn>) -> Self {
        Self {
            transform: self.transform.clone(),
            derived_values: self.derived_values.clone(),
            rare_category_stats: self.rare_category_stats,
            unknown_category: self.unknown_category,
            needed_features: self.needed_features.clone(),
            truncated_features: self.truncated_features.clone(),
            ..Self::from_columns(schema, columns)
        }
    }

    /// The same bins for a different set of rows, which must not share the cached bin matrix.
    pub(crate) fn without_bin_matrix(&self) -> Self {
        self.with_columns(self.schema.clone(), self.columns.clone())
    }

    /// Matches the columns of the training table to the schema, and adds its derived features.
    pub(crate) fn features_of<'a>(&self, table: &Table<'a>) -> Result<Features<'a>> {
        let mut features = match &self.needed_features {
            Some(needed) => self.schema.align_needed(table, self.unknown_category, needed)?,
            None => self.schema.align(table, self.unknown_category)?,
        };
        self.derived_values.iter().for_each(|values| features.push(values.clone()));
        Ok(features)
    }

    /// The number of input columns plus the number of derived features.
    pub(crate) fn feature_count(&self) -> usize {
        self.schema.kinds().len() + self.transform.derived.len()
    }

    #[inline]
    pub fn column(&self, id: ColumnId) -> &BinnedColumn {
        &self.columns[id.index()]
    }

    pub fn ids(&self) -> impl Iterator<Item = ColumnId> + use<> {
        (0..self.columns.len() as u32).map(ColumnId)
    }

    /// Returns the bin matrix of an earlier fit if that is a `T` and `is_usable`. Otherwise, calls
    /// `build` and caches the result.
    pub fn cached_bin_matrix<T: Any + Send + Sync>(
        &self,
        is_usable: impl FnOnce(&T) -> bool,
        build: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        // Taking the old matrix out of the cache frees its memory before a new one is built.
        let cached = self.bin_matrix_cache.lock().unwrap().take();
        let cached = cached.and_then(|matrix| matrix.downcast::<T>().ok());
        let matrix = match cached.filter(|matrix| is_usable(matrix)) {
            Some(matrix) => matrix,
            None => Arc::new(build()?),
        };
        *self.bin_matrix_cache.lock().unwrap() = Some(Arc::clone(&matrix) as _);
        Ok(matrix)
    }
}
