//! A table with its labels.

use boskage::Dataset;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::column::PyColumn;
use crate::errors::{OrRaise, raise};
use crate::params;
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
