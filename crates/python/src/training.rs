//! Training that Python drives, a round or a stretch of time at once.

use std::sync::Mutex;
use std::time::Instant;

use boskage::{Better, Trainer, Training};
use boskage_collective::{RowNumbers, ShardContext};
use boskage_train::Saved;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;

use crate::booster::PyBooster;
use crate::cluster::PyCluster;
use crate::dataset::PyDataset;
use crate::errors::raise;
use crate::folds::PyFolds;
use crate::signals::Signals;
use crate::{custom, params};

#[pyclass(name = "Training", module = "boskage._native", frozen)]
pub(crate) struct PyTraining {
    /// `None` once it is closed.
    training: Mutex<Option<Training<'static>>>,
    signals: Signals,
}

type Shard = (Py<PyCluster>, Vec<(u64, u64)>);

fn context((cluster, ranges): Shard) -> ShardContext {
    let row_numbers = RowNumbers::new(ranges.into_iter().map(|(start, end)| start..end));
    ShardContext { collective: cluster.get().0.clone(), row_numbers }
}

/// The parameters, with those that are unset chosen from the data.
#[pyfunction]
pub(crate) fn choose_params<'py>(
    given: &Bound<'py, PyDict>,
    data: &PyDataset,
    init_model: Option<&PyBooster>,
    shard: Option<Shard>,
    saved: Option<(String, PyBackedBytes)>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, given, signals) = (given.py(), params::from_dict(given)?, Signals::default());
    let chosen = py.detach(|| {
        let saved = saved.map(|(name, bytes)| Saved::read(name, &bytes)).transpose()?;
        let mut trainer = Trainer::new(&given, &data.0)
            .with_checkpoints(saved.as_ref())
            .interrupt_when(signals.check());
        if let Some(booster) = init_model {
            trainer = trainer.init_model(&booster.0);
        }
        if let Some(shard) = shard {
            trainer = trainer.context(context(shard));
        }
        trainer.choose_params()
    });
    params::to_dict(py, &signals.settle(chosen)?)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Inputs {
    evaluations: Vec<(String, Py<PyDataset>)>,
    init_model: Option<Py<PyBooster>>,
    loss: Option<Py<PyAny>>,
    /// Each with its name, and whether higher is better.
    metrics: Vec<(String, bool, Py<PyAny>)>,
    folds: Option<Py<PyFolds>>,
    /// The other workers, and the stretches of the whole table that this one holds.
    #[pyo3(default)]
    shard: Option<Shard>,
    #[pyo3(default)]
    has_checkpoints: bool,
    /// The name and the content of a checkpoint to resume.
    #[pyo3(default)]
    saved: Option<(String, PyBackedBytes)>,
}

impl PyTraining {
    /// It never waits for the lock, whose holder may be waiting for the GIL.
    fn with<T>(&self, work: impl FnOnce(&mut Training<'static>) -> T) -> PyResult<T> {
        match self.training.try_lock().as_deref_mut() {
            Ok(Some(training)) => Ok(work(training)),
            _ => raise!(Parameter, "training can be looked at only between its rounds"),
        }
    }
}

#[pymethods]
impl PyTraining {
    #[new]
    fn new(params: &Bound<'_, PyDict>, data: &PyDataset, inputs: Inputs) -> PyResult<Self> {
        let (py, params, signals) = (params.py(), params::from_dict(params)?, Signals::default());
        let started = py.detach(|| {
            let saved = inputs.saved.map(|(name, bytes)| Saved::read(name, &bytes)).transpose()?;
            let mut trainer = Trainer::new(&params, &data.0).interrupt_when(signals.check());
            for (name, set) in &inputs.evaluations {
                trainer = trainer.evaluate(name, &set.get().0);
            }
            if let Some(booster) = &inputs.init_model {
                trainer = trainer.init_model(&booster.get().0);
            }
            if let Some(function) = inputs.loss {
                trainer = trainer.loss(custom::loss(function, signals.clone()));
            }
            for (name, higher_is_better, function) in inputs.metrics {
                let better = if higher_is_better { Better::Higher } else { Better::Lower };
                trainer = trainer.metric(name, better, custom::metric(function, signals.clone()));
            }
            if let Some(shard) = inputs.shard {
                trainer = trainer.context(context(shard));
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

    /// Adds a round, and more until `seconds` have passed. It gives `false` if there was none to add.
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

    fn fingerprint(&self) -> PyResult<Option<Vec<u8>>> {
        self.with(|training| training.fingerprint().map(|it| it.to_bytes()))
    }

    fn planned_rounds(&self) -> PyResult<usize> {
        self.with(|training| training.planned_rounds())
    }

    fn best_rounds(&self) -> PyResult<usize> {
        self.with(|training| training.best_rounds())
    }

    fn warnings(&self) -> PyResult<Vec<String>> {
        self.with(|training| training.warnings())
    }

    /// The last round's sets, metrics and values, and whether higher is better.
    fn latest(&self) -> PyResult<Vec<(String, String, f64, bool)>> {
        self.with(|training| {
            let latest = training.history().iter().filter_map(|series| {
                let value = *series.values().last()?;
                Some((
                    series.set().into(),
                    series.metric().into(),
                    value,
                    series.higher_is_better(),
                ))
            });
            latest.collect()
        })
    }

    /// For each set and metric, its mean over the folds after each round.
    fn history(&self) -> PyResult<Vec<(String, String, Vec<f64>)>> {
        self.with(|training| {
            let history = training.history().iter();
            history.map(|it| (it.set().into(), it.metric().into(), it.values().to_vec())).collect()
        })
    }

    /// For each set and metric, its standard deviation over the folds after each round.
    fn spreads(&self) -> PyResult<Vec<(String, String, Vec<f64>)>> {
        self.with(|training| {
            let history = training.history().iter();
            history.map(|it| (it.set().into(), it.metric().into(), it.spreads().to_vec())).collect()
        })
    }

    /// The model so far, or each fold's.
    fn boosters(&self) -> PyResult<Vec<PyBooster>> {
        self.with(|training| training.boosters().map(PyBooster::from).collect())
    }

    /// A copy of the rounds from `start` to `end` alone.
    fn booster_of(&self, start: usize, end: usize) -> PyResult<PyBooster> {
        match self.with(|training| training.booster_of(start..end))? {
            Some(booster) => Ok(booster.into()),
            None => raise!(Parameter, "the model lacks some of the rounds from {start} to {end}"),
        }
    }

    /// The values row after row, and how many each row has.
    fn out_of_fold<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyArray1<f64>>, usize)> {
        let predictions = self.signals.settle(py.detach(|| self.with(|it| it.out_of_fold()))?)?;
        let width = predictions.width();
        Ok((predictions.into_values().into_pyarray(py), width))
    }

    /// Closes it, and gives its model.
    fn finish(&self, py: Python<'_>) -> PyResult<PyBooster> {
        let take = || self.training.try_lock().ok()?.take();
        match py.detach(|| take().map(Training::finish)) {
            Some(booster) => Ok(PyBooster::from(booster)),
            None => raise!(Parameter, "training can be finished only once, between its rounds"),
        }
    }

    /// Gives back the threads and the memory, which a traceback would otherwise keep.
    fn close(&self, py: Python<'_>) {
        py.detach(|| self.training.lock().map(|mut training| *training = None).ok());
    }
}
