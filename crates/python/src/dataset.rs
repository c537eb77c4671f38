//! A table with its labels.

use std::path::PathBuf;
use std::sync::Arc;

use boskage::{Batches, Column, Dataset, Params};
use boskage_collective::SingleProcess;
use boskage_runtime::{ThreadPool, ensure_memory};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator};

use crate::cluster::PyCluster;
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
        let labels = Vec::from_iter(labels.iter().map(|column| column.get().0.clone()));
        if are_bounds && labels.len() != 2 {
            raise!(Data, "label_bounds must be a pair: the lower bounds, and the upper ones");
        }
        let (rows, columns) = (table.0.rows(), table.0.columns());
        let [weights, groups, offsets] = [weights, groups, offsets].map(|it| Some(it?.0.clone()));
        let numbers = [&weights, &offsets].into_iter().flatten().map(Column::len).sum::<usize>();
        let bytes = 8 * numbers + 24 * groups.as_ref().map_or(0, Column::len) + 200 * columns;
        ensure_memory(bytes, format_args!("a dataset of {rows} rows and {columns} columns"))
            .or_raise()?;
        let (table, work) = (table.0.clone(), numbers / 8 + groups.as_ref().map_or(0, Column::len));
        let build = move || {
            let mut data = match &labels[..] {
                [lower, upper] if are_bounds => {
                    Dataset::with_bounds(table, lower.clone(), upper.clone())
                }
                _ => Dataset::with_targets(table, labels),
            }?;
            if !target_names.is_empty() {
                data = data.with_target_names(target_names)?;
            }
            if let Some(weights) = weights {
                data = data.with_weights(weights)?;
            }
            if let Some(groups) = groups {
                data = data.with_groups(groups)?;
            }
            if let Some(offsets) = offsets {
                data = data.with_offsets(offsets)?;
            }
            Ok(data)
        };
        abandonable(py, work, build).map(Self)
    }

    /// Of the table's memory and of the labels', to notice edits. `params` has `n_jobs`.
    fn checksum(&self, params: &Bound<'_, PyDict>) -> PyResult<[u64; 2]> {
        /// It is so many times quicker than the passes over a table that threads are counted for.
        const SPEED: usize = 8;
        let (n_jobs, signals) = (params::settings(params)?.n_jobs, Signals::default());
        let thread_pool = ThreadPool::for_job(n_jobs, self.0.table().stored_cells() / SPEED);
        let thread_pool = thread_pool.with_stop_check(Some(Arc::new(signals.check())));
        signals.settle(params.py().detach(|| self.0.checksum(&thread_pool)))
    }

    /// `params` has `max_bin` and `n_jobs`.
    #[staticmethod]
    fn from_batches(batches: &Bound<'_, PyIterator>, params: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (py, signals) = (params.py(), Signals::default());
        let (params, thread_pool) = with_workers(params, &signals)?;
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

    fn save(&self, path: PathBuf, params: &Bound<'_, PyDict>) -> PyResult<()> {
        let (py, signals) = (params.py(), Signals::default());
        let (params, thread_pool) = with_workers(params, &signals)?;
        signals.settle(py.detach(|| self.0.save_with(&path, &params, &thread_pool)))
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.0.table().rows(), self.0.table().columns())
    }

    /// The objective for a classifier of these labels, and of those of any other workers.
    #[pyo3(signature = (params, cluster=None))]
    fn classifier_objective(
        &self,
        params: &Bound<'_, PyDict>,
        cluster: Option<&PyCluster>,
    ) -> PyResult<String> {
        let (py, params) = (params.py(), params::from_dict(params)?);
        py.detach(|| {
            self.0.classifier_objective(&params, cluster.map_or(&SingleProcess, |it| &*it.0))
        })
        .or_raise()
        .map(|objective| objective.to_string())
    }
}

fn with_workers(params: &Bound<'_, PyDict>, signals: &Signals) -> PyResult<(Params, ThreadPool)> {
    let thread_pool = ThreadPool::for_job(params::settings(params)?.n_jobs, usize::MAX);
    Ok((params::from_dict(params)?, thread_pool.with_stop_check(Some(Arc::new(signals.check())))))
}
