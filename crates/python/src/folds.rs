//! How cross-validation divides the rows.

use boskage::Folds;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::column::PyColumn;

type Rows<'py> = PyReadonlyArray1<'py, usize>;

#[pyclass(name = "Folds", module = "boskage._native", frozen)]
pub(crate) struct PyFolds(pub Folds<'static>);

#[pymethods]
impl PyFolds {
    #[staticmethod]
    fn dealt(count: usize, stratified: Option<bool>, groups: Option<&PyColumn>) -> Self {
        let folds = stratified.into_iter().fold(Folds::new(count), Folds::stratified);
        Self(groups.into_iter().fold(folds, |folds, ids| folds.grouped(ids.0.clone())))
    }

    #[staticmethod]
    fn listed(folds: Vec<(Rows<'_>, Rows<'_>)>) -> Self {
        let copy = |rows: &Rows<'_>| rows.as_array().to_vec();
        Self(Folds::listed(
            folds.iter().map(|(training, held_out)| (copy(training), copy(held_out))),
        ))
    }
}
