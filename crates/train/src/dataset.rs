//! A table with its labels.

use std::sync::{Arc, Mutex};

use boskage_data::{Column, Table};
use boskage_runtime::{Result, bail, ensure};

use crate::binning::Binning;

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
    pub(crate) labels: Column<'a>,
    pub(crate) weights: Option<Arc<Vec<f64>>>,
    pub(crate) offsets: Option<Arc<Vec<f64>>>,
    /// With the `max_bin` that it was made for.
    binning: Mutex<Option<(usize, Arc<Binning>)>>,
}

impl<'a> Dataset<'a> {
    /// `labels` has a number or a class for each row of `table`.
    pub fn new(table: Table<'a>, labels: impl Into<Column<'a>>) -> Result<Self> {
        let (labels, rows) = (labels.into(), table.rows());
        ensure!(rows <= MAX_ROWS, Data, "the table has {rows} rows; the limit is {MAX_ROWS}");
        ensure!(labels.len() == rows, Data, "there are {} labels for {rows} rows", labels.len());
        Ok(Self { table, labels, weights: None, offsets: None, binning: Mutex::default() })
    }

    /// Gives each row a weight. A row of weight 0 takes no part in anything.
    pub fn with_weights<'w>(self, weights: impl Into<Column<'w>>) -> Result<Self> {
        let weights = weights.into().to_numbers().map_err(|error| error.within("weight"))?;
        let (given, rows) = (weights.len(), self.table.rows());
        ensure!(given == rows, Data, "there are {given} weights for {rows} rows");
        if let Some(row) = weights.iter().position(|weight| !(0.0..=MAX_WEIGHT).contains(weight)) {
            bail!(
                Data,
                "weight, row {row}: {:?} is not a number from 0 to {MAX_WEIGHT:e}",
                weights[row]
            );
        }
        Ok(Self { weights: Some(Arc::new(weights)), binning: Mutex::default(), ..self })
    }

    /// Gives each row a margin for the model to build on; for several outputs, one for each, row
    /// after row. A model that is trained with offsets needs them to predict.
    pub fn with_offsets<'o>(self, offsets: impl Into<Column<'o>>) -> Result<Self> {
        let offsets = offsets.into().to_numbers().map_err(|error| error.within("offset"))?;
        Ok(Self { offsets: Some(Arc::new(offsets)), ..self })
    }

    /// The table that it was made from.
    pub fn table(&self) -> &Table<'a> {
        &self.table
    }

    pub(crate) fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref().map(Vec::as_slice)
    }

    pub(crate) fn offsets(&self) -> Option<&[f64]> {
        self.offsets.as_deref().map(Vec::as_slice)
    }

    pub(crate) fn cached_binning(
        &self,
        max_bin: usize,
        build: impl FnOnce() -> Result<Binning>,
    ) -> Result<Arc<Binning>> {
        let cached = self.binning.lock().unwrap().clone().filter(|(key, _)| *key == max_bin);
        if let Some((_, binning)) = cached {
            return Ok(binning);
        }
        let binning = Arc::new(build()?);
        *self.binning.lock().unwrap() = Some((max_bin, Arc::clone(&binning)));
        Ok(binning)
    }
}
