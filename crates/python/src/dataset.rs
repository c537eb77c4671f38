//! A table with its labels.

use std::path::PathBuf;
use std::sync::Arc;

use boskage::{Batches, Dataset, Params};
use boskage_runtime::Workers;
use boskage_train::Alone;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator};

use crate::cluster::PyCluster;
use crate::column::PyColumn;
use crate::errors::{OrRaise, raise};
use crate::params;
use crate::signals::Signals;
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
        let build = || {
            let table = table.0.clone();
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
                data = data.with_weights(weights.0.clone())?;
            }
            if let Some(groups) = groups {
                data = data.with_groups(groups.0.clone())?;
            }
            if let Some(offsets) = offsets {
                data = data.with_offsets(offsets.0.clone())?;
            }
            Ok(data)
        };
        py.detach(build).or_raise().map(Self)
    }

    /// `params` has `max_bin` and `n_jobs`.
    #[staticmethod]
    fn from_batches(batches: &Bound<'_, PyIterator>, params: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (py, signals) = (params.py(), Signals::default());
        let (params, workers) = with_workers(params, &signals)?;
        let mut joined = Batches::new().or_raise()?;
        for batch in batches {
            let batch = batch?.cast_into::<Self>()?;
            let batch = &batch.get().0;
            joined = py.detach(|| joined.append(batch)).or_raise()?;
        }
        signals.settle(py.detach(|| joined.finish_with(&params, &workers))).map(Self)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| Dataset::load(path)).or_raise().map(Self)
    }

    fn save(&self, path: PathBuf, params: &Bound<'_, PyDict>) -> PyResult<()> {
        let (py, signals) = (params.py(), Signals::default());
        let (params, workers) = with_workers(params, &signals)?;
        signals.settle(py.detach(|| self.0.save_with(&path, &params, &workers)))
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
        py.detach(|| self.0.classifier_objective(&params, cluster.map_or(&Alone, |it| &*it.0)))
            .or_raise()
            .map(|objective| objective.to_string())
    }
}

fn with_workers(params: &Bound<'_, PyDict>, signals: &Signals) -> PyResult<(Params, Workers)> {
    let workers = Workers::for_job(params::settings(params)?.n_jobs, usize::MAX);
    Ok((params::from_dict(params)?, workers.stopping_on(Some(Arc::new(signals.check())))))
}
