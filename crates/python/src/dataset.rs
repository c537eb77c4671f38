//! A table with its labels, weights, groups and offsets.

use std::path::PathBuf;
use std::sync::Arc;

use boskage::{Batches, Column, Dataset, Table};
use boskage_runtime::{ThreadPool, ensure_memory};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator};

use crate::column::PyColumn;
use crate::errors::{OrRaise, raise};
use crate::files::file_size;
use crate::params;
use crate::signals::{Signals, abandonable};
use crate::table::PyTable;

#[pyclass(name = "Dataset", module = "boskage._native", frozen)]
pub(crate) struct PyDataset(pub Dataset<'static>);

#[pymethods]
impl PyDataset {
    /// `labels` are the label columns and their names, which may be none.
    #[new]
    #[pyo3(signature = (table, labels, *, are_bounds, weights, groups, offsets))]
    fn new(
        py: Python<'_>,
        table: &PyTable,
        labels: (Vec<Py<PyColumn>>, Vec<String>),
        are_bounds: bool,
        weights: Option<&PyColumn>,
        groups: Option<&PyColumn>,
        offsets: Option<&PyColumn>,
    ) -> PyResult<Self> {
        let (labels, target_names) = labels;
        if are_bounds && labels.len() != 2 {
            raise!(Data, "label_bounds must be a pair: the lower bounds, and the upper ones");
        }
        let share = |column: &PyColumn| column.0.clone();
        let parts = Parts {
            table: table.0.clone(),
            labels: labels.iter().map(|column| share(column.get())).collect(),
            target_names,
            are_bounds,
            weights: weights.map(share),
            groups: groups.map(share),
            offsets: offsets.map(share),
        };
        parts.ensure_memory().or_raise()?;
        abandonable(py, parts.cost_in_cells(), || parts.assemble()).map(Self)
    }

    /// `params` has `max_bin` and `n_jobs`.
    #[staticmethod]
    fn from_batches(batches: &Bound<'_, PyIterator>, params: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (py, signals) = (params.py(), Signals::default());
        let thread_pool = thread_pool(params, usize::MAX, &signals)?;
        let params = params::from_dict(params)?;
        let mut joined = Batches::new().or_raise()?;
        for batch in batches {
            let batch = batch?.cast_into::<Self>()?.unbind();
            let cells = batch.get().0.table().stored_cells();
            joined = abandonable(py, cells / 4, move || joined.append(&batch.get().0))?;
        }
        signals.settle(py.detach(|| joined.finish_with(&params, &thread_pool))).map(Self)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        abandonable(py, file_size(&path) / 16, move || Dataset::load(path)).map(Self)
    }

    /// `params` has `max_bin` and `n_jobs`.
    fn save(&self, path: PathBuf, params: &Bound<'_, PyDict>) -> PyResult<()> {
        let (py, signals) = (params.py(), Signals::default());
        let thread_pool = thread_pool(params, usize::MAX, &signals)?;
        let params = params::from_dict(params)?;
        signals.settle(py.detach(|| self.0.save_with(&path, &params, &thread_pool)))
    }

    /// Checksums of the table's memory and of the labels', to detect edits. `params` has `n_jobs`.
    fn checksum(&self, params: &Bound<'_, PyDict>) -> PyResult<[u64; 2]> {
        /// A checksum is this many times faster than the passes that thread counts are tuned for.
        const SPEEDUP: usize = 8;
        let signals = Signals::default();
        let thread_pool = thread_pool(params, self.0.table().stored_cells() / SPEEDUP, &signals)?;
        signals.settle(params.py().detach(|| self.0.checksum(&thread_pool)))
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.0.table().rows(), self.0.table().columns())
    }
}

fn thread_pool(
    params: &Bound<'_, PyDict>,
    cells: usize,
    signals: &Signals,
) -> PyResult<ThreadPool> {
    let thread_pool = ThreadPool::for_job(params::settings(params)?.n_jobs, cells);
    Ok(thread_pool.with_stop_check(Some(Arc::new(signals.check()))))
}

/// The arguments of a dataset, in a form that can move to another thread.
struct Parts {
    table: Table<'static>,
    labels: Vec<Column<'static>>,
    target_names: Vec<String>,
    are_bounds: bool,
    weights: Option<Column<'static>>,
    groups: Option<Column<'static>>,
    offsets: Option<Column<'static>>,
}

impl Parts {
    /// Weights and offsets are copied as `f64`. The table and the labels are only borrowed.
    fn copied_numbers(&self) -> usize {
        self.weights.iter().chain(&self.offsets).map(Column::len).sum()
    }

    fn grouped_rows(&self) -> usize {
        self.groups.as_ref().map_or(0, Column::len)
    }

    fn ensure_memory(&self) -> boskage::Result<()> {
        const BYTES_PER_GROUPED_ROW: usize = 24;
        const BYTES_PER_COLUMN: usize = 200;
        let (rows, columns) = (self.table.rows(), self.table.columns());
        let bytes = size_of::<f64>() * self.copied_numbers()
            + BYTES_PER_GROUPED_ROW * self.grouped_rows()
            + BYTES_PER_COLUMN * columns;
        ensure_memory(bytes, format_args!("a dataset of {rows} rows and {columns} columns"))
    }

    fn cost_in_cells(&self) -> usize {
        self.copied_numbers() / 8 + self.grouped_rows()
    }

    fn assemble(self) -> boskage::Result<Dataset<'static>> {
        let mut data = match &self.labels[..] {
            [lower, upper] if self.are_bounds => {
                Dataset::with_bounds(self.table, lower.clone(), upper.clone())?
            }
            _ => Dataset::with_targets(self.table, self.labels)?,
        };
        if !self.target_names.is_empty() {
            data = data.with_target_names(self.target_names)?;
        }
        if let Some(weights) = self.weights {
            data = data.with_weights(weights)?;
        }
        if let Some(groups) = self.groups {
            data = data.with_groups(groups)?;
        }
        if let Some(offsets) = self.offsets {
            data = data.with_offsets(offsets)?;
        }
        Ok(data)
    }
}
