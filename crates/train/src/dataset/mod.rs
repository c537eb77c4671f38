//! A table with its labels.

mod binned;
pub(crate) mod checksum;
pub(crate) mod memory;
mod queries;

use std::sync::{Arc, Mutex, OnceLock};

use boskage_collective::ShardContext;
use boskage_data::{Categories, Column, Table};
use boskage_runtime::{Result, ThreadPool, bail, ensure};

pub use self::binned::Batches;
pub(crate) use self::binned::Binned;
pub use self::queries::Queries;
use crate::binning::{Binning, BinningConfig};
use crate::params::MAX_CLASSES;

/// The most rows in one shard.
const MAX_ROWS: usize = i32::MAX as usize;
/// Weighted squares must be finite.
const MAX_WEIGHT: f64 = 1e100;

/// Rows to train or to evaluate on.
///
/// It keeps the table that it was given. The first fit bins it, and later fits with the same
/// `max_bin` use those bins again.
///
/// ```
/// # use boskage_data::Table;
/// # use boskage_train::Dataset;
/// let table = Table::from_rows([1.0, 2.0, 3.0], 1)?;
/// let data = Dataset::new(table, [0.5, 1.0, 1.5])?.with_weights([1.0, 2.0, 1.0])?;
/// assert_eq!(data.table().rows(), 3);
/// # Ok::<(), boskage_runtime::Error>(())
/// ```
#[derive(Debug)]
pub struct Dataset<'a> {
    pub(crate) table: Table<'a>,
    pub(crate) labels: Vec<Column<'a>>,
    /// Empty, or one for each of several columns of labels.
    pub(crate) target_names: Vec<String>,
    /// Whether the labels are a lower and an upper bound.
    pub(crate) has_bounds: bool,
    pub(crate) weights: Option<Arc<Vec<f64>>>,
    pub(crate) offsets: Option<Arc<Vec<f64>>>,
    /// Whether they were given as one number, which serves any number of outputs.
    has_one_offset: bool,
    pub(crate) queries: Option<Arc<Queries>>,
    pub(crate) query_ids: Option<Arc<Categories>>,
    /// Present if the table holds only bins.
    pub(crate) binned: Option<Binned>,
    label_categories: OnceLock<Arc<Categories>>,
    binning: Mutex<Option<(BinningConfig, Arc<Binning>)>>,
}

/// What a dataset has beside its table.
pub(crate) struct Parts<'a> {
    pub labels: Vec<Column<'a>>,
    pub target_names: Vec<String>,
    pub has_bounds: bool,
    pub weights: Option<Vec<f64>>,
    pub offsets: Option<Vec<f64>>,
    pub groups: Option<Column<'a>>,
}

impl<'a> Dataset<'a> {
    /// `labels` has a number or a class for each row of `table`.
    pub fn new(table: Table<'a>, labels: impl Into<Column<'a>>) -> Result<Self> {
        Self::with_targets(table, [labels.into()])
    }

    /// With a column of labels for each output: several amounts, or several yes-or-no labels.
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
        if let Some(odd) = labels.iter().find(|column| column.len() != rows) {
            bail!(Data, "there are {} labels for {rows} rows", odd.len());
        }
        Ok(Self {
            table,
            labels,
            target_names: Vec::new(),
            has_bounds: false,
            weights: None,
            offsets: None,
            has_one_offset: false,
            queries: None,
            query_ids: None,
            binned: None,
            label_categories: OnceLock::new(),
            binning: Mutex::default(),
        })
    }

    /// With bounds on a survival time. They are equal for an exact time. `upper` is infinity for a
    /// row that has had no event yet, and `lower` is 0 for one that had it before it was first seen.
    pub fn with_bounds(
        table: Table<'a>,
        lower: impl Into<Column<'a>>,
        upper: impl Into<Column<'a>>,
    ) -> Result<Self> {
        Ok(Self { has_bounds: true, ..Self::with_targets(table, [lower.into(), upper.into()])? })
    }

    /// Names several columns of labels. A model keeps the names, and refuses labels that have them
    /// in another order.
    pub fn with_target_names(
        self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self> {
        let (names, columns) =
            (Vec::from_iter(names.into_iter().map(Into::into)), self.labels.len());
        ensure!(
            names.len() == columns,
            Data,
            "there are {} names for {columns} columns of labels",
            names.len()
        );
        Ok(Self { target_names: if self.label_columns() > 1 { names } else { Vec::new() }, ..self })
    }

    /// Gives each row the id of its query, for ranking. Rows of a query need not lie together.
    pub fn with_groups<'g>(self, ids: impl Into<Column<'g>>) -> Result<Self> {
        let query_ids = ids.into().to_categories().map_err(|error| error.within("group"))?;
        let queries = Queries::from_column(&Arc::clone(&query_ids).into(), self.table.rows())?;
        Ok(Self { queries: Some(Arc::new(queries)), query_ids: Some(query_ids), ..self })
    }

    /// Gives each row a weight. A row of weight 0 takes no part in anything.
    pub fn with_weights<'w>(self, weights: impl Into<Column<'w>>) -> Result<Self> {
        ensure!(
            self.binned.is_none(),
            Data,
            "weights shape the bins, so give them before those are made"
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
        Ok(Self { weights: Some(Arc::new(weights)), binning: Mutex::default(), ..self })
    }

    /// Gives each row a margin for the model to build on; for several outputs, one for each, row
    /// after row. A single number is the offset of them all. A model that is trained with offsets needs
    /// them to predict.
    pub fn with_offsets<'o>(self, offsets: impl Into<Column<'o>>) -> Result<Self> {
        let offsets = offsets.into().to_numbers().map_err(|error| error.within("offset"))?;
        let has_one_offset = offsets.len() == 1;
        let offsets = if has_one_offset { offsets.repeat(self.table.rows()) } else { offsets };
        Ok(Self { offsets: Some(Arc::new(offsets)), has_one_offset, ..self })
    }

    /// Puts a dataset together again from what was stored of it.
    pub(crate) fn from_parts(table: Table<'a>, parts: Parts<'a>) -> Result<Self> {
        let mut data = Self::with_targets(table, parts.labels)?;
        data.has_bounds = parts.has_bounds;
        data.offsets = parts.offsets.map(Arc::new);
        if !parts.target_names.is_empty() {
            data = data.with_target_names(parts.target_names)?;
        }
        if let Some(weights) = parts.weights {
            data = data.with_weights(weights)?;
        }
        if let Some(groups) = parts.groups {
            data = data.with_groups(groups)?;
        }
        Ok(data)
    }

    /// The table that it was made from. If it holds only bins, so does that.
    pub fn table(&self) -> &Table<'a> {
        &self.table
    }

    #[doc(hidden)]
    pub fn labels(&self) -> &[Column<'a>] {
        &self.labels
    }

    /// Whether the labels are a lower and an upper bound.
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
            has_one_offset: self.has_one_offset,
            queries: self.queries.clone(),
            query_ids: self.query_ids.clone(),
            binned: self.binned.clone(),
            ..Self::with_targets(self.table.clone(), labels)?
        })
    }

    /// A pair of bounds counts as one.
    pub(crate) fn label_columns(&self) -> usize {
        if self.has_bounds { 1 } else { self.labels.len() }
    }

    /// Targets are matched by position, so a name that has moved is a mistake.
    pub(crate) fn check_target_names(&self, trained_on: &[String]) -> Result<()> {
        let names = &self.target_names;
        ensure!(
            names
                .iter()
                .zip(trained_on)
                .all(|(name, known)| name == known || !trained_on.contains(name)),
            Data,
            "the labels are {names:?}, but those of training {trained_on:?}; reorder them"
        );
        Ok(())
    }

    pub(crate) fn label_categories(&self) -> Result<Arc<Categories>> {
        let known = self.label_categories.get().cloned();
        let categories = known.map_or_else(|| self.labels[0].to_categories(), Ok)?;
        Ok(Arc::clone(self.label_categories.get_or_init(|| categories)))
    }

    pub(crate) fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref().map(Vec::as_slice)
    }

    #[inline]
    pub(crate) fn has_weight(&self, row: usize) -> bool {
        self.weights().is_none_or(|weights| weights[row] > 0.0)
    }

    #[doc(hidden)]
    pub fn offsets(&self) -> Option<&[f64]> {
        self.offsets.as_deref().map(Vec::as_slice)
    }

    /// The offsets for a model with so many `outputs`.
    #[doc(hidden)]
    pub fn offsets_for(&self, outputs: usize) -> Option<Arc<Vec<f64>>> {
        let offsets = self.offsets.as_ref()?;
        Some(if self.has_one_offset {
            Arc::new(offsets.repeat(outputs))
        } else {
            Arc::clone(offsets)
        })
    }

    /// The bins of the last fit, if they were made in the same way.
    pub(crate) fn binning(
        &self,
        config: BinningConfig,
        context: &ShardContext,
        thread_pool: &ThreadPool,
    ) -> Result<Arc<Binning>> {
        if let Some(binned) = &self.binned {
            return Ok(Arc::clone(&binned.binning));
        }
        // Bins depend on the other shards too, which may have changed.
        let may_keep = context.collective.size() == 1;
        let kept = self.binning.lock().unwrap().clone().filter(|_| may_keep);
        if let Some((_, binning)) = kept.filter(|(earlier, _)| *earlier == config) {
            return Ok(binning);
        }
        let binning =
            Arc::new(Binning::new(&self.table, self.weights(), &config, context, thread_pool)?);
        *self.binning.lock().unwrap() = may_keep.then(|| (config, Arc::clone(&binning)));
        Ok(binning)
    }
}
