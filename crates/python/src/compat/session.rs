//! Training one round at a time.

use std::sync::{Arc, Mutex};

use boskage::compat::{self, Session, SessionInputs};
use boskage::{Result, Scored};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::model::PyModelSpec;
use crate::booster::PyBooster;
use crate::dataset::PyDataset;
use crate::errors::{OrRaise, raise};
use crate::params;
use crate::signals::Signals;

/// The custom objective of the round that is under way.
///
/// It is let go when the round ends. A script's function often refers to its booster, and Python's
/// garbage collector cannot free a cycle that passes through native code.
type ObjectiveSlot = Arc<Mutex<Option<Py<PyAny>>>>;

#[pyclass(name = "Session", module = "boskage._native", frozen)]
pub(crate) struct PySession {
    /// `None` once it is closed.
    session: Mutex<Option<Session<'static>>>,
    objective: ObjectiveSlot,
    signals: Signals,
}

impl PySession {
    /// This never waits for the lock, whose holder may be waiting for the GIL.
    fn with_session<T>(&self, work: impl FnOnce(&mut Session<'static>) -> T) -> PyResult<T> {
        match self.session.try_lock().as_deref_mut() {
            Ok(Some(session)) => Ok(work(session)),
            _ => raise!(Parameter, "a booster cannot be used while it is adding a round"),
        }
    }
}

#[pymethods]
impl PySession {
    #[new]
    #[pyo3(signature = (params, spec, data, eval_sets, *, intercept, init_model, has_custom_objective))]
    fn new(
        params: &Bound<'_, PyDict>,
        spec: &PyModelSpec,
        data: &PyDataset,
        eval_sets: Vec<(String, Py<PyDataset>)>,
        intercept: f64,
        init_model: Option<&PyBooster>,
        has_custom_objective: bool,
    ) -> PyResult<Self> {
        let (py, params) = (params.py(), params::from_dict(params)?);
        let (objective, signals) = (ObjectiveSlot::default(), Signals::default());
        let inputs = SessionInputs {
            data: &data.0,
            eval_sets: eval_sets.iter().map(|(name, set)| (name.clone(), &set.get().0)).collect(),
            spec: &spec.0,
            intercept,
            init_model: init_model.map(|booster| &booster.0),
        };
        let session = py.detach(|| {
            Session::start(params, inputs, |mut trainer| {
                if has_custom_objective {
                    trainer = trainer.loss(as_loss(Arc::clone(&objective), signals.clone()));
                }
                trainer.interrupt_when(signals.check())
            })
        });
        Ok(Self { session: Mutex::new(Some(signals.settle(session)?)), objective, signals })
    }

    /// A custom `objective` takes the margins, and returns the gradients and the hessians. All three
    /// are flat and row-major. It is called within the round, since DART first drops some trees.
    fn step(
        &self,
        py: Python<'_>,
        learning_rate: f64,
        objective: Option<Py<PyAny>>,
    ) -> PyResult<Vec<f64>> {
        let step = |session: &mut Session<'static>| {
            *self.objective.lock().unwrap() = objective;
            let metric_values = session.step(learning_rate);
            self.objective.lock().unwrap().take();
            metric_values
        };
        self.signals.settle(py.detach(|| self.with_session(step))?)
    }

    fn rounds(&self) -> PyResult<usize> {
        self.with_session(|session| session.rounds())
    }

    fn warnings(&self) -> PyResult<Vec<String>> {
        self.with_session(|session| session.warnings())
    }

    fn margins<'py>(
        &self,
        py: Python<'py>,
        eval_set: usize,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let margins = py.detach(|| self.with_session(|session| session.margins(eval_set)))?;
        Ok(margins.or_raise()?.into_pyarray(py))
    }

    fn copy_rounds(&self, start: usize, end: usize) -> PyResult<PyBooster> {
        let booster = self.with_session(|session| session.copy_rounds(start..end))?;
        booster.or_raise().map(PyBooster::from)
    }

    /// Frees the threads and the memory at once, even if a traceback still refers to the session.
    fn close(&self, py: Python<'_>) {
        py.detach(|| self.session.lock().map(|mut session| *session = None).ok());
    }
}

/// A loss for the trainer, which calls whichever function is in the `slot`.
fn as_loss(
    slot: ObjectiveSlot,
    signals: Signals,
) -> impl Fn(Scored<'_>, &mut [f64], &mut [f64]) -> Result<()> + Send + Sync {
    move |rows, gradients, hessians| {
        signals.run(|py| {
            let Some(objective) = slot.lock().unwrap().take() else {
                raise!(Parameter, "the objective is custom, so each round needs its function");
            };
            let margins = PyArray1::from_slice(py, rows.scores());
            let (given_gradients, given_hessians): (PyReadonlyArray1<f64>, PyReadonlyArray1<f64>) =
                objective.bind(py).call1((margins,))?.extract()?;
            gradients.copy_from_slice(given_gradients.as_slice()?);
            hessians.copy_from_slice(given_hessians.as_slice()?);
            Ok(())
        })
    }
}

#[pyfunction]
pub(crate) fn find_intercepts(params: &Bound<'_, PyDict>, data: &PyDataset) -> PyResult<Vec<f64>> {
    let (py, params, signals) = (params.py(), params::from_dict(params)?, Signals::default());
    signals.settle(py.detach(|| compat::find_intercepts(params, &data.0, signals.check())))
}

#[pyfunction]
pub(crate) fn find_penalty_scale(params: &Bound<'_, PyDict>, data: &PyDataset) -> PyResult<f64> {
    let (py, params, signals) = (params.py(), params::from_dict(params)?, Signals::default());
    signals.settle(py.detach(|| compat::find_penalty_scale(params, &data.0, signals.check())))
}
