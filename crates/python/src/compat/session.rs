//! Training one round at a time.

use std::sync::{Arc, Mutex};

use boskage::compat::{self, LinearSession, Session, SessionInputs};
use boskage::{Result, Scored, Trainer};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::model::PyModelSpec;
use crate::booster::PyBooster;
use crate::cluster::Shard;
use crate::dataset::PyDataset;
use crate::errors::{OrRaise, raise};
use crate::params;
use crate::signals::Signals;

/// The custom objective of the round that is under way.
///
/// It is let go when the round ends. A script's function often refers to its booster, and Python's
/// garbage collector cannot free a cycle that passes through native code.
type ObjectiveSlot = Arc<Mutex<Option<Py<PyAny>>>>;

/// What a script's calls need around a native session `S`.
struct Driver<S> {
    /// `None` once it is closed.
    session: Mutex<Option<S>>,
    objective: ObjectiveSlot,
    signals: Signals,
}

type Configure<'c> = &'c dyn for<'t> Fn(Trainer<'t, 'static>) -> Trainer<'t, 'static>;

impl<S: Send> Driver<S> {
    fn start(
        py: Python<'_>,
        has_custom_objective: bool,
        start: impl FnOnce(Configure<'_>) -> Result<S> + Send,
    ) -> PyResult<Self> {
        let (objective, signals) = (ObjectiveSlot::default(), Signals::default());
        let session = py.detach(|| {
            start(&|mut trainer| {
                if has_custom_objective {
                    trainer = trainer.loss(as_loss(Arc::clone(&objective), signals.clone()));
                }
                trainer.interrupt_when(signals.check())
            })
        });
        Ok(Self { session: Mutex::new(Some(signals.settle(session)?)), objective, signals })
    }

    /// This never waits for the lock, whose holder may be waiting for the GIL.
    fn with_session<T>(&self, work: impl FnOnce(&mut S) -> T) -> PyResult<T> {
        match self.session.try_lock().as_deref_mut() {
            Ok(Some(session)) => Ok(work(session)),
            _ => raise!(Parameter, "a booster cannot be used while it is adding a round"),
        }
    }

    /// A custom `objective` takes the margins, and returns the gradients and the hessians. All three
    /// are flat and row-major. It is called within the round, since DART first drops some trees.
    fn step<T: Send>(
        &self,
        py: Python<'_>,
        objective: Option<Py<PyAny>>,
        step: impl FnOnce(&mut S) -> Result<T> + Send,
    ) -> PyResult<T> {
        let step = |session: &mut S| {
            *self.objective.lock().unwrap() = objective;
            let outcome = step(session);
            self.objective.lock().unwrap().take();
            outcome
        };
        self.signals.settle(py.detach(|| self.with_session(step))?)
    }
}

#[pyclass(name = "LinearSession", module = "boskage._native", frozen)]
pub(crate) struct PyLinearSession(Driver<LinearSession<'static>>);

#[pymethods]
impl PyLinearSession {
    #[new]
    #[pyo3(signature = (params, data, weights, *, has_custom_objective))]
    fn new(
        params: &Bound<'_, PyDict>,
        data: &PyDataset,
        weights: Vec<Vec<f64>>,
        has_custom_objective: bool,
    ) -> PyResult<Self> {
        let (py, params) = (params.py(), params::from_dict(params)?);
        Driver::start(py, has_custom_objective, |configure| {
            LinearSession::start(params, &data.0, weights, configure)
        })
        .map(Self)
    }

    fn step(
        &self,
        py: Python<'_>,
        learning_rate: f64,
        objective: Option<Py<PyAny>>,
    ) -> PyResult<Vec<Vec<f64>>> {
        self.0.step(py, objective, |session| session.step(learning_rate))
    }
}

/// The [`SessionInputs`] that are neither tables nor models.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct SessionOptions<'py> {
    intercept: f64,
    has_custom_objective: bool,
    has_independent_rounds: bool,
    positions: Option<PyReadonlyArray1<'py, f64>>,
    shard: Option<Shard>,
}

#[pyclass(name = "Session", module = "boskage._native", frozen)]
pub(crate) struct PySession(Driver<Session<'static>>);

#[pymethods]
impl PySession {
    #[new]
    fn new(
        params: &Bound<'_, PyDict>,
        spec: &PyModelSpec,
        data: &PyDataset,
        eval_sets: Vec<(String, Py<PyDataset>)>,
        init_model: Option<&PyBooster>,
        options: SessionOptions<'_>,
    ) -> PyResult<Self> {
        let (py, params) = (params.py(), params::from_dict(params)?);
        let inputs = SessionInputs {
            data: &data.0,
            eval_sets: eval_sets.iter().map(|(name, set)| (name.clone(), &set.get().0)).collect(),
            spec: &spec.0,
            intercept: options.intercept,
            init_model: init_model.map(|booster| &booster.0),
            has_independent_rounds: options.has_independent_rounds,
            positions: options
                .positions
                .as_ref()
                .map(|positions| positions.as_slice())
                .transpose()?,
        };
        let shard = options.shard;
        Driver::start(py, options.has_custom_objective, |configure| {
            Session::start(params, inputs, |trainer| on_shard(configure(trainer), shard))
        })
        .map(Self)
    }

    fn step(
        &self,
        py: Python<'_>,
        learning_rate: f64,
        objective: Option<Py<PyAny>>,
    ) -> PyResult<Vec<f64>> {
        self.0.step(py, objective, |session| session.step(learning_rate))
    }

    fn rounds(&self) -> PyResult<usize> {
        self.0.with_session(|session| session.rounds())
    }

    fn warnings(&self) -> PyResult<Vec<String>> {
        self.0.with_session(|session| session.warnings())
    }

    fn margins<'py>(
        &self,
        py: Python<'py>,
        eval_set: usize,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let margins = py.detach(|| self.0.with_session(|session| session.margins(eval_set)))?;
        Ok(margins.or_raise()?.into_pyarray(py))
    }

    fn copy_rounds(&self, start: usize, end: usize) -> PyResult<PyBooster> {
        let booster = self.0.with_session(|session| session.copy_rounds(start..end))?;
        booster.or_raise().map(PyBooster::from)
    }

    /// Frees the threads and the memory at once, even if a traceback still refers to the session.
    fn close(&self, py: Python<'_>) {
        py.detach(|| self.0.session.lock().map(|mut session| *session = None).ok());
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

fn on_shard<'t>(trainer: Trainer<'t, 'static>, shard: Option<Shard>) -> Trainer<'t, 'static> {
    match shard {
        Some(shard) => trainer.shard(shard.context()),
        None => trainer,
    }
}

/// What `find` works out from a trainer of `data`, and of any other workers' shards.
fn with_trainer<T: Send>(
    params: &Bound<'_, PyDict>,
    data: &PyDataset,
    shard: Option<Shard>,
    find: fn(Trainer<'_, '_>) -> Result<T>,
) -> PyResult<T> {
    let (py, params, signals) = (params.py(), params::from_dict(params)?, Signals::default());
    signals.settle(py.detach(|| {
        find(on_shard(Trainer::new(&params, &data.0).interrupt_when(signals.check()), shard))
    }))
}

#[pyfunction]
pub(crate) fn find_intercepts(
    params: &Bound<'_, PyDict>,
    data: &PyDataset,
    shard: Option<Shard>,
) -> PyResult<Vec<f64>> {
    with_trainer(params, data, shard, compat::find_intercepts)
}

#[pyfunction]
pub(crate) fn find_penalty_scale(
    params: &Bound<'_, PyDict>,
    data: &PyDataset,
    shard: Option<Shard>,
) -> PyResult<f64> {
    with_trainer(params, data, shard, compat::find_penalty_scale)
}

#[pyfunction]
pub(crate) fn find_bin_edges(
    params: &Bound<'_, PyDict>,
    data: &PyDataset,
) -> PyResult<Vec<Option<Vec<f64>>>> {
    let (py, params) = (params.py(), params::from_dict(params)?);
    py.detach(|| compat::find_bin_edges(params, &data.0)).or_raise()
}
