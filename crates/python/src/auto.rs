//! What the estimators choose for the user. The rules are in [`boskage::bindings::auto`].

use boskage::bindings::auto::{self, EstimatorKind, LabelHint};
use boskage::{Params, Trainer};
use boskage_collective::SingleProcess;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::booster::PyBooster;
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

/// The parameters, with the unset ones chosen from the data.
#[pyfunction]
pub(crate) fn choose_params<'py>(
    params: &Bound<'py, PyDict>,
    data: &PyDataset,
    init_model: Option<&PyBooster>,
    shard: Option<Shard>,
    saved: Option<SavedFile>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, params, signals) = (params.py(), params::from_dict(params)?, Signals::default());
    let chosen = py.detach(|| {
        let saved = saved.map(SavedFile::read).transpose()?;
        let mut trainer = Trainer::new(&params, &data.0)
            .with_checkpoints(saved.as_ref())
            .interrupt_when(signals.check());
        if let Some(booster) = init_model {
            trainer = trainer.init_model(&booster.0);
        }
        if let Some(shard) = shard {
            trainer = trainer.shard(shard.context());
        }
        trainer.choose_params()
    });
    params::to_dict(py, &signals.settle(chosen)?)
}
