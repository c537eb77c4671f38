//! Training that Python drives, one round or one stretch of time at a call.

use std::sync::Mutex;
use std::time::Instant;

use boskage::{Better, Evaluation, Trainer, Training};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::booster::{Floats, PyBooster, values_and_width};
use crate::checkpoint::SavedFile;
use crate::cluster::Shard;
use crate::custom::{Caller, Function};
use crate::dataset::PyDataset;
use crate::errors::raise;
use crate::folds::PyFolds;
use crate::params;
use crate::signals::Signals;

/// The name of a set, the name of a metric, and a value for each round.
type Series = (String, String, Vec<f64>);

#[pyclass(name = "Training", module = "boskage._native", frozen)]
pub(crate) struct PyTraining {
    /// `None` once training is finished or closed.
    training: Mutex<Option<Training<'static>>>,
    signals: Signals,
}

/// What a fit has besides its parameters and its data, from a dictionary.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Inputs {
    evaluations: Vec<(String, Py<PyDataset>)>,
    #[pyo3(default)]
    init_model: Option<Py<PyBooster>>,
    #[pyo3(default)]
    loss: Option<Function>,
    /// The name of each custom metric, whether higher is better, and its function.
    #[pyo3(default)]
    metrics: Vec<(String, bool, Function)>,
    #[pyo3(default)]
    folds: Option<Py<PyFolds>>,
    #[pyo3(default)]
    shard: Option<Shard>,
    #[pyo3(default)]
    has_checkpoints: bool,
    #[pyo3(default)]
    saved: Option<SavedFile>,
}

impl PyTraining {
    /// Calls `work` on the training. It never waits for the lock, because the thread that holds it
    /// may be waiting for the GIL.
    fn with<T>(&self, work: impl FnOnce(&mut Training<'static>) -> T) -> PyResult<T> {
        match self.training.try_lock().as_deref_mut() {
            Ok(Some(training)) => Ok(work(training)),
            _ => raise!(Parameter, "training can be inspected only between its rounds"),
        }
    }

    fn series(&self, values_of: fn(&Evaluation) -> &[f64]) -> PyResult<Vec<Series>> {
        let convert = |series: &Evaluation| {
            (series.set().into(), series.metric().into(), values_of(series).to_vec())
        };
        self.with(|training| training.history().iter().map(convert).collect())
    }
}

#[pymethods]
impl PyTraining {
    #[new]
    fn new(params: &Bound<'_, PyDict>, data: &PyDataset, inputs: Inputs) -> PyResult<Self> {
        let (py, params, signals) = (params.py(), params::from_dict(params)?, Signals::default());
        let started = py.detach(|| {
            let saved = inputs.saved.map(SavedFile::read).transpose()?;
            let mut trainer = Trainer::new(&params, &data.0).interrupt_when(signals.check());
            for (name, set) in &inputs.evaluations {
                trainer = trainer.evaluate(name, &set.get().0);
            }
            if let Some(booster) = &inputs.init_model {
                trainer = trainer.init_model(&booster.get().0);
            }
            let caller = Caller { signals: signals.clone(), first_gpu: trainer.first_gpu() };
            if let Some(function) = inputs.loss {
                trainer = caller.add_loss(trainer, function);
            }
            for (name, higher_is_better, function) in inputs.metrics {
                let better = if higher_is_better { Better::Higher } else { Better::Lower };
                trainer = caller.add_metric(trainer, name, better, function);
            }
            if let Some(shard) = inputs.shard {
                trainer = trainer.shard(shard.context());
            }
            if inputs.has_checkpoints {
                trainer = trainer.with_checkpoints(saved.as_ref());
            }
            match &inputs.folds {
                Some(folds) => trainer.start_folds(&folds.get().0),
                None => trainer.start(),
            }
        });
        Ok(Self { training: Mutex::new(Some(signals.settle(started)?)), signals })
    }

    /// Trains one round, and more until `seconds` have passed. Returns `false` if training had
    /// already ended.
    fn advance(&self, py: Python<'_>, seconds: f64) -> PyResult<bool> {
        let started = Instant::now();
        let advance = |training: &mut Training<'_>| {
            let has_advanced = training.step()?;
            while started.elapsed().as_secs_f64() < seconds && training.step()? {}
            Ok(has_advanced)
        };
        self.signals.settle(py.detach(|| self.with(advance))?)
    }

    fn set_learning_rate(&self, rate: f64) -> PyResult<()> {
        self.with(|training| training.set_learning_rate(rate))
    }

    fn rounds(&self) -> PyResult<usize> {
        self.with(|training| training.rounds())
    }

    fn first_round(&self) -> PyResult<usize> {
        self.with(|training| training.first_round())
    }

    fn planned_rounds(&self) -> PyResult<usize> {
        self.with(|training| training.planned_rounds())
    }

    fn best_rounds(&self) -> PyResult<usize> {
        self.with(|training| training.best_rounds())
    }

    fn fingerprint(&self) -> PyResult<Option<Vec<u8>>> {
        self.with(|training| training.fingerprint().map(|fingerprint| fingerprint.to_bytes()))
    }

    fn warnings(&self) -> PyResult<Vec<String>> {
        self.with(|training| training.warnings())
    }

    /// For each series: the set, the metric, the last round's value and whether higher is better.
    fn latest(&self) -> PyResult<Vec<(String, String, f64, bool)>> {
        let latest = |series: &Evaluation| {
            let value = *series.values().last()?;
            Some((series.set().into(), series.metric().into(), value, series.higher_is_better()))
        };
        self.with(|training| training.history().iter().filter_map(latest).collect())
    }

    /// Each metric's mean over the folds after every round.
    fn history(&self) -> PyResult<Vec<Series>> {
        self.series(Evaluation::values)
    }

    /// Each metric's standard deviation over the folds after every round.
    fn spreads(&self) -> PyResult<Vec<Series>> {
        self.series(Evaluation::spreads)
    }

    /// A copy of the model so far, or of each fold's.
    fn boosters(&self) -> PyResult<Vec<PyBooster>> {
        self.with(|training| training.boosters().map(PyBooster::from).collect())
    }

    fn out_of_fold<'py>(&self, py: Python<'py>) -> PyResult<(Floats<'py>, usize)> {
        let predictions = py.detach(|| self.with(|training| training.out_of_fold()))?;
        Ok(values_and_width(py, self.signals.settle(predictions)?))
    }

    /// Ends training and returns the model.
    fn finish(&self, py: Python<'_>) -> PyResult<PyBooster> {
        let take = || self.training.try_lock().ok()?.take();
        match py.detach(|| take().map(Training::finish)) {
            Some(booster) => Ok(PyBooster::from(booster)),
            None => raise!(Parameter, "training can be finished only once, between its rounds"),
        }
    }

    /// Frees the threads and the memory, which a traceback would otherwise keep alive.
    fn close(&self, py: Python<'_>) {
        py.detach(|| {
            if let Ok(mut training) = self.training.lock() {
                *training = None;
            }
        });
    }
}
