//! Datasets, and training on them.

use boskage::{Dataset, Trainer};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::booster::PyBooster;
use crate::column::PyColumn;
use crate::errors::OrRaise;
use crate::params;
use crate::signals::Signals;
use crate::table::PyTable;

#[pyclass(name = "Dataset", module = "boskage._native", frozen)]
pub(crate) struct PyDataset(Dataset<'static>);

#[pymethods]
impl PyDataset {
    #[new]
    fn new(
        py: Python<'_>,
        table: &PyTable,
        labels: &PyColumn,
        weights: Option<&PyColumn>,
        offsets: Option<&PyColumn>,
    ) -> PyResult<Self> {
        let build = || {
            let mut data = Dataset::new(table.0.clone(), labels.0.clone())?;
            if let Some(weights) = weights {
                data = data.with_weights(weights.0.clone())?;
            }
            offsets.into_iter().try_fold(data, |data, offsets| data.with_offsets(offsets.0.clone()))
        };
        py.detach(build).or_raise().map(Self)
    }

    /// The objective for a classifier of these labels.
    fn classifier_objective(&self, py: Python<'_>, params: &Bound<'_, PyDict>) -> PyResult<String> {
        let params = params::from_dict(params)?;
        py.detach(|| self.0.classifier_objective(&params))
            .or_raise()
            .map(|objective| objective.to_string())
    }
}

#[pyfunction]
pub(crate) fn train(
    py: Python<'_>,
    params: &Bound<'_, PyDict>,
    data: &PyDataset,
    evaluations: Vec<(String, Py<PyDataset>)>,
) -> PyResult<PyBooster> {
    let (params, signals) = (params::from_dict(params)?, Signals::default());
    let outcome = py.detach(|| {
        let trainer = Trainer::new(&params, &data.0).interrupt_when(signals.check());
        evaluations
            .iter()
            .fold(trainer, |trainer, (name, set)| trainer.evaluate(name, &set.get().0))
            .run()
    });
    signals.settle(outcome).map(PyBooster)
}
