//! What the estimators choose for the user. The rules are in [`boskage::bindings::auto`].

use boskage::bindings::auto::{self, EstimatorKind, LabelHint};
use boskage::{Params, PilotRound, Trainer};
use boskage_collective::SingleProcess;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::booster::{Floats, PyBooster, values_and_width};
use crate::checkpoint::SavedFile;
use crate::cluster::Shard;
use crate::dataset::PyDataset;
use crate::errors::OrRaise;
use crate::params;
use crate::signals::Signals;

/// [`auto::ObjectiveFacts`], as a dictionary.
#[derive(IntoPyObject)]
pub(crate) struct ObjectiveFacts {
    names: &'static [&'static str],
    estimators: Vec<&'static str>,
    is_survival: bool,
    has_probabilities: bool,
    is_scored_by_loss: bool,
}

#[pyfunction]
pub(crate) fn objectives() -> Vec<ObjectiveFacts> {
    let convert = |facts: auto::ObjectiveFacts| {
        let kinds = EstimatorKind::ALL.into_iter().filter(|kind| kind.takes(facts.objective));
        ObjectiveFacts {
            names: facts.names,
            estimators: kinds.map(EstimatorKind::name).collect(),
            is_survival: facts.is_survival,
            has_probabilities: facts.has_probabilities,
            is_scored_by_loss: facts.is_scored_by_loss,
        }
    };
    auto::objective_facts().map(convert).collect()
}

/// The objective of this kind of `estimator` for `data`, and for any other workers' shards.
#[pyfunction]
pub(crate) fn infer_objective(
    params: &Bound<'_, PyDict>,
    data: &PyDataset,
    estimator: &str,
    shard: Option<Shard>,
) -> PyResult<String> {
    let (py, params) = (params.py(), params::from_dict(params)?);
    let hint = LabelHint::Estimator(estimator.parse().or_raise()?);
    let inferred = py.detach(|| match shard {
        Some(shard) => auto::infer_objective(&params, &data.0, hint, &*shard.context().collective),
        None => auto::infer_objective(&params, &data.0, hint, &SingleProcess),
    });
    Ok(inferred.or_raise()?.objective.to_string())
}

#[pyfunction]
#[pyo3(signature = (params, *, has_validation_set))]
pub(crate) fn hold_out_fraction(
    params: &Bound<'_, PyDict>,
    has_validation_set: bool,
) -> PyResult<Option<f64>> {
    auto::hold_out_fraction(&params::from_dict(params)?, has_validation_set).or_raise()
}

/// How a fit with the `given` parameters has validated, and whether that was on random rows.
#[pyfunction]
pub(crate) fn validation_note(
    given: &Bound<'_, PyDict>,
    booster: &PyBooster,
    has_group_ids: bool,
) -> PyResult<(String, bool)> {
    let (given, used) =
        (params::from_dict(given)?, Params::of_model(booster.0.model()).or_raise()?);
    let note = auto::ValidationNote::new(&given, &used, has_group_ids).or_raise()?;
    Ok((note.text, note.is_random))
}

/// [`boskage::Choices`], as a dictionary.
#[derive(IntoPyObject)]
pub(crate) struct Choices<'py> {
    params: Bound<'py, PyDict>,
    cv_score: Option<(String, f64)>,
    /// `None` on a cluster, whose rows stay on its workers.
    out_of_fold: Option<(Floats<'py>, usize)>,
    blend_of_folds: Option<PyBooster>,
    /// The exception that has cut the search for a blend short.
    interrupt: Option<PyErr>,
}

/// Fails if the `params` are those of a blend, which cannot be trained with an `extra`.
#[pyfunction]
pub(crate) fn refuse_in_blend(params: &Bound<'_, PyDict>, extra: &str) -> PyResult<()> {
    params::from_dict(params)?.refuse_in_blend(extra).or_raise()
}

/// Chooses the unset parameters from the data. After each round of the pilot, `on_round` gets the number
/// of the run, its rounds, the metric and its value.
#[pyfunction]
pub(crate) fn choose<'py>(
    params: &Bound<'py, PyDict>,
    data: &PyDataset,
    init_model: Option<&PyBooster>,
    shard: Option<Shard>,
    saved: Option<SavedFile>,
    on_round: Option<Py<PyAny>>,
) -> PyResult<Choices<'py>> {
    let (py, params, signals) = (params.py(), params::from_dict(params)?, Signals::default());
    let outcome = py.detach(|| {
        let saved = saved.map(SavedFile::read).transpose()?;
        let mut trainer = Trainer::new(&params, &data.0).interrupt_when(signals.check());
        if let Some(saved) = &saved {
            trainer = trainer.with_checkpoints(Some(saved));
        }
        if let Some(booster) = init_model {
            trainer = trainer.init_model(&booster.0);
        }
        let is_on_cluster = shard.is_some();
        if let Some(shard) = shard {
            trainer = trainer.shard(shard.context());
        }
        if let Some(on_round) = &on_round {
            trainer = trainer.on_pilot_round(|PilotRound { run, rounds, score, .. }| {
                signals.run(|py| {
                    on_round.call1(py, (run, rounds, &score.metric, score.value)).map(drop)
                })
            });
        }
        let choices = trainer.choose()?;
        let interrupt = choices.is_interrupted().then(|| signals.take()).flatten();
        let out_of_fold =
            if is_on_cluster || choices.is_interrupted() { None } else { choices.out_of_fold()? };
        let blend_of_folds = choices.blend_of_folds()?;
        Ok((
            choices.params().clone(),
            choices.cv_score().cloned(),
            out_of_fold,
            blend_of_folds,
            interrupt,
        ))
    });
    let (params, cv_score, out_of_fold, blend_of_folds, interrupt) = signals.settle(outcome)?;
    Ok(Choices {
        params: params::to_dict(py, &params)?,
        cv_score: cv_score.map(|score| (score.metric, score.value)),
        out_of_fold: out_of_fold.map(|predictions| values_and_width(py, predictions)),
        blend_of_folds: blend_of_folds.map(PyBooster::from),
        interrupt,
    })
}
