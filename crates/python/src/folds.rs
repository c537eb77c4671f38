//! How cross-validation divides the rows.

use boskage::Folds;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::column::PyColumn;

type RowIndices<'py> = PyReadonlyArray1<'py, usize>;

#[pyclass(name = "Folds", module = "boskage._native", frozen)]
pub(crate) struct PyFolds(pub Folds<'static>);

#[pymethods]
impl PyFolds {
    #[staticmethod]
    fn random(count: usize, stratified: Option<bool>, groups: Option<&PyColumn>) -> Self {
        let mut folds = Folds::new(count);
        if let Some(stratified) = stratified {
            folds = folds.stratified(stratified);
        }
        if let Some(groups) = groups {
            folds = folds.grouped(groups.0.clone());
        }
        Self(folds)
    }

    /// Each fold is its training rows and its held-out rows.
    #[staticmethod]
    fn listed(folds: Vec<(RowIndices<'_>, RowIndices<'_>)>) -> Self {
        let copy = |rows: &RowIndices<'_>| rows.as_array().to_vec();
        Self(Folds::listed(
            folds.iter().map(|(training, held_out)| (copy(training), copy(held_out))),
        ))
    }
}
