//! [`Dataset`]: a table with its labels, weights, offsets and query groups. It corresponds to XGBoost's
//! `DMatrix` and LightGBM's `Dataset`, but borrows the table instead of copying it.

mod binned;
mod caches;
pub(crate) mod checksum;
pub(crate) mod memory;
mod queries;

use std::sync::{Arc, OnceLock};

use boskage_data::{Categories, Column, Table};
use boskage_runtime::{Result, bail, ensure};

pub use self::binned::Batches;
pub(crate) use self::binned::Binned;
use self::caches::Caches;
pub use self::queries::Queries;
use crate::params::MAX_CLASSES;

/// The maximum number of rows in one shard.
const MAX_ROWS: usize = i32::MAX as usize;
/// The limit keeps weighted sums of squares finite.
const MAX_WEIGHT: f64 = 1e100;

/// Labelled rows to train or to evaluate on.
///
/// The first fit bins the table, and later fits with the same `max_bin` reuse those bins. A clone shares
/// the rows and the bins.
///
/// ```
/// # use boskage_data::Table;
/// # use boskage_train::Dataset;
/// let table = Table::from_rows([1.0, 2.0, 3.0], 1)?;
/// let data = Dataset::new(table, [0.5, 1.0, 1.5])?.with_weights([1.0, 2.0, 1.0])?;
/// assert_eq!(data.table().rows(), 3);
/// # Ok::<(), boskage_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dataset<'a> {
    pub(crate) table: Table<'a>,
    pub(crate) labels: Vec<Column<'a>>,
    /// One name for each label column if there are several and they were named. Otherwise empty.
    pub(crate) target_names: Vec<String>,
    /// Whether the two label columns are the lower and the upper bound of a survival time.
    pub(crate) has_bounds: bool,
    pub(crate) weights: Option<Arc<Vec<f64>>>,
    /// Row-major.
    pub(crate) offsets: Option<Arc<Vec<f64>>>,
    /// Whether the offsets were given as a single number, which applies to any number of outputs.
    has_scalar_offset: bool,
    pub(crate) queries: Option<Arc<Queries>>,
    /// The ids that `queries` was made from.
    pub(crate) query_ids: Option<Arc<Categories>>,
    /// Present for a binned dataset, whose table holds bins instead of raw values.
    pub(crate) binned: Option<Binned>,
    label_categories_cache: OnceLock<Arc<Categories>>,
    caches: Arc<Caches>,
}

/// Everything in a dataset apart from its table.
struct Metadata<'a> {
    labels: Vec<Column<'a>>,
    target_names: Vec<String>,
    has_bounds: bool,
    weights: Option<Vec<f64>>,
    offsets: Option<Vec<f64>>,
    groups: Option<Column<'a>>,
}

impl<'a> Dataset<'a> {
    /// `labels` has a number or a class for each row of `table`.
    pub fn new(table: Table<'a>, labels: impl Into<Column<'a>>) -> Result<Self> {
        Self::with_targets(table, [labels.into()])
    }

    /// Takes one column of labels for each output, for multi-output regression or multi-label
    /// classification.
    pub fn with_targets(
        table: Table<'a>,
        labels: impl IntoIterator<Item = Column<'a>>,
    ) -> Result<Self> {
        let (labels, rows) = (Vec::from_iter(labels), table.rows());
        ensure!(rows <= MAX_ROWS, Data, "the table has {rows} rows; the limit is {MAX_ROWS}");
        ensure!(
            (1..=MAX_CLASSES).contains(&labels.len()),
            Data,
            "the labels have {} columns, but must have from 1 to {MAX_CLASSES}",
            labels.len()
        );
        if let Some(mismatched) = labels.iter().find(|column| column.len() != rows) {
            bail!(Data, "there are {} labels for {rows} rows", mismatched.len());
        }
        Ok(Self {
            table,
            labels,
            target_names: Vec::new(),
            has_bounds: false,
            weights: None,
            offsets: None,
            has_scalar_offset: false,
            queries: None,
            query_ids: None,
            binned: None,
            label_categories_cache: OnceLock::new(),
            caches: Arc::default(),
        })
    }

    /// Takes the bounds on a survival time as labels. They are equal for an exact time. `upper` is
    /// infinity for a right-censored row, and `lower` is 0 for a left-censored one.
    pub fn with_bounds(
        table: Table<'a>,
        lower: impl Into<Column<'a>>,
        upper: impl Into<Column<'a>>,
    ) -> Result<Self> {
        Ok(Self { has_bounds: true, ..Self::with_targets(table, [lower.into(), upper.into()])? })
    }

    /// Names the label columns. If there are several, a model keeps their names, and refuses labels
    /// that have them in a different order.
    pub fn with_target_names(
        self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self> {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        let columns = self.labels.len();
        ensure!(
            names.len() == columns,
            Data,
            "there are {} names for {columns} columns of labels",
            names.len()
        );
        let target_names = if self.label_columns() > 1 { names } else { Vec::new() };
        Ok(Self { target_names, ..self })
    }

    /// Gives each row the id of its query, for ranking. A query's rows do not have to be adjacent.
    pub fn with_groups<'g>(self, ids: impl Into<Column<'g>>) -> Result<Self> {
        let query_ids = ids.into().to_categories().map_err(|error| error.within("group"))?;
        let queries = Queries::from_column(&Arc::clone(&query_ids).into(), self.table.rows())?;
        Ok(Self { queries: Some(Arc::new(queries)), query_ids: Some(query_ids), ..self })
    }

    /// Gives each row a weight. A row of weight 0 is ignored.
    pub fn with_weights<'w>(self, weights: impl Into<Column<'w>>) -> Result<Self> {
        ensure!(
            self.binned.is_none(),
            Data,
            "the dataset is already binned, and weights affect the bins; add the weights before binning"
        );
        let weights = weights.into().to_numbers().map_err(|error| error.within("weight"))?;
        let (given, rows) = (weights.len(), self.table.rows());
        ensure!(given == rows, Data, "there are {given} weights for {rows} rows");
        if let Some(row) = weights.iter().position(|weight| !(0.0..=MAX_WEIGHT).contains(weight)) {
            bail!(
                Row("weight", row),
                "{:?} is not a number from 0 to {MAX_WEIGHT:e}",
                weights[row]
            );
        }
        Ok(Self { weights: Some(Arc::new(weights)), caches: Arc::default(), ..self })
    }

    /// Gives each row an initial margin, like XGBoost's `base_margin` and LightGBM's `init_score`.
    ///
    /// With several outputs, give one offset for each row and output, in row-major order. A single
    /// number applies to all rows and outputs. A model that is trained with offsets needs them to predict.
    pub fn with_offsets<'o>(self, offsets: impl Into<Column<'o>>) -> Result<Self> {
        let offsets = offsets.into().to_numbers().map_err(|error| error.within("offset"))?;
        let has_scalar_offset = offsets.len() == 1;
        let offsets = if has_scalar_offset { offsets.repeat(self.table.rows()) } else { offsets };
        Ok(Self { offsets: Some(Arc::new(offsets)), has_scalar_offset, ..self })
    }

    /// Reassembles a dataset that was stored, and checks it as the constructors do.
    fn from_parts(table: Table<'a>, metadata: Metadata<'a>) -> Result<Self> {
        let mut data = Self::with_targets(table, metadata.labels)?;
        data.has_bounds = metadata.has_bounds;
        data.offsets = metadata.offsets.map(Arc::new);
        if !metadata.target_names.is_empty() {
            data = data.with_target_names(metadata.target_names)?;
        }
        if let Some(weights) = metadata.weights {
            data = data.with_weights(weights)?;
        }
        if let Some(groups) = metadata.groups {
            data = data.with_groups(groups)?;
        }
        Ok(data)
    }

    /// The table of features. In a binned dataset, its cells are bins instead of raw values.
    pub fn table(&self) -> &Table<'a> {
        &self.table
    }

    #[doc(hidden)]
    pub fn labels(&self) -> &[Column<'a>] {
        &self.labels
    }

    /// Whether the labels are the lower and the upper bound of a survival time.
    #[doc(hidden)]
    pub fn has_bounds(&self) -> bool {
        self.has_bounds
    }

    /// The same rows, with other labels of the same shape.
    pub(crate) fn relabelled(&self, labels: Vec<Column<'a>>) -> Result<Self> {
        Ok(Self {
            target_names: self.target_names.clone(),
            has_bounds: self.has_bounds,
            weights: self.weights.clone(),
            offsets: self.offsets.clone(),
            has_scalar_offset: self.has_scalar_offset,
            queries: self.queries.clone(),
            query_ids: self.query_ids.clone(),
            binned: self.binned.clone(),
            ..Self::with_targets(self.table.clone(), labels)?
        })
    }

    /// The number of label columns. A pair of bounds counts as one.
    pub(crate) fn label_columns(&self) -> usize {
        if self.has_bounds { 1 } else { self.labels.len() }
    }

    /// Label columns are matched by position, so a known name in a new position is a mistake.
    pub(crate) fn check_target_names(&self, trained_on: &[String]) -> Result<()> {
        let names = &self.target_names;
        let has_moved =
            |(name, expected): (&String, &String)| name != expected && trained_on.contains(name);
        ensure!(
            !names.iter().zip(trained_on).any(has_moved),
            Data,
            "the label columns are {names:?}, but were {trained_on:?} in training; reorder them"
        );
        Ok(())
    }

    /// The first label column, read as classes.
    pub(crate) fn label_categories(&self) -> Result<Arc<Categories>> {
        if let Some(cached) = self.label_categories_cache.get() {
            return Ok(Arc::clone(cached));
        }
        let categories = self.labels[0].to_categories()?;
        Ok(Arc::clone(self.label_categories_cache.get_or_init(|| categories)))
    }

    pub(crate) fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref().map(Vec::as_slice)
    }

    /// False for a row of weight 0, which is ignored.
    #[inline]
    pub(crate) fn has_weight(&self, row: usize) -> bool {
        self.weights().is_none_or(|weights| weights[row] > 0.0)
    }

    #[doc(hidden)]
    pub fn offsets(&self) -> Option<&[f64]> {
        self.offsets.as_deref().map(Vec::as_slice)
    }

    /// The offsets, row-major, for a model that takes this many for each row.
    #[doc(hidden)]
    pub fn offsets_for(&self, per_row: usize) -> Option<Arc<Vec<f64>>> {
        let offsets = self.offsets.as_ref()?;
        Some(if self.has_scalar_offset {
            Arc::new(offsets.repeat(per_row))
        } else {
            Arc::clone(offsets)
        })
    }
}
