//! Changed copies of a model, for the interfaces that follow XGBoost's and LightGBM's conventions.

use boskage::{Booster, Level};
use boskage_data::{Conventions, Float};
use boskage_model::{Link, Model, SplitTest, Tree};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::booster::PyBooster;
use crate::errors::{OrRaise, raise};
use crate::objects;

fn checked(model: Model) -> PyResult<PyBooster> {
    Booster::from_model(Model { calibration: None, ..model }).or_raise().map(PyBooster::from)
}

/// What a model's trees mean.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Form<'py> {
    params: Bound<'py, PyDict>,
    link: String,
    /// Whether the outputs stand for the classes 0, 1, 2 and so on.
    has_classes: bool,
    needs_offset: bool,
    absent_is_missing: bool,
}

/// The same trees, in another form.
#[pyfunction]
pub(crate) fn recast(booster: &PyBooster, form: Form<'_>) -> PyResult<PyBooster> {
    let model = booster.0.model().clone();
    let Some(link) = Link::named(&form.link) else {
        raise!(Parameter, "there is no link {:?}", form.link);
    };
    let param = |(name, value): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
        let name: String = name.extract()?;
        objects::value(&value, &name).map(|value| (name, value))
    };
    let conventions = Conventions {
        absent_is_missing: form.absent_is_missing,
        ..model.schema.conventions().clone()
    };
    let classes = (0..model.outputs() as i64).map(Level::from);
    checked(Model {
        params: form.params.iter().map(param).collect::<PyResult<_>>()?,
        link,
        classes: form.has_classes.then(|| classes.collect()),
        needs_offset: form.needs_offset,
        schema: model.schema.with_conventions(conventions).or_raise()?,
        ..model
    })
}

/// The chosen `rounds`, in that order, on top of these `intercepts`.
#[pyfunction]
pub(crate) fn select_rounds(
    booster: &PyBooster,
    rounds: Vec<usize>,
    intercepts: Vec<f64>,
) -> PyResult<PyBooster> {
    let model = booster.0.model();
    let mut trees = Vec::new();
    for round in rounds {
        let Some(of_round) = model.trees.chunks(model.trees_per_round).nth(round) else {
            raise!(Parameter, "there is no round {round}: the model has {}", model.rounds());
        };
        trees.extend_from_slice(of_round);
    }
    checked(Model { trees, intercepts, best_rounds: None, ..model.clone() })
}

/// With another value in one node of a tree that has one output.
#[pyfunction]
pub(crate) fn set_node_value(
    booster: &PyBooster,
    tree: usize,
    node: usize,
    value: f64,
) -> PyResult<PyBooster> {
    let mut model = booster.0.model().clone();
    match model.trees.get_mut(tree).and_then(|tree| tree.values.get_mut(node)) {
        Some(slot) => *slot = value,
        None => raise!(Parameter, "the model has no node {node} in a tree {tree}"),
    }
    checked(model)
}

/// With every number rounded to `f32`, and thresholds so that no `f32` changes sides.
#[pyfunction]
pub(crate) fn narrow(booster: &PyBooster) -> PyResult<PyBooster> {
    let mut model = booster.0.model().clone();
    for tree in &mut model.trees {
        let covers = tree.nodes.iter_mut().map(|node| &mut node.cover);
        covers.chain(&mut tree.values).for_each(|value| *value = f64::from(*value as f32));
        for split in tree.splits_mut() {
            if let SplitTest::AtMost(threshold) = &mut split.test {
                *threshold = f32::at_most(*threshold).into();
            }
        }
    }
    checked(model)
}

/// With missing values going wherever a zero goes.
#[pyfunction]
pub(crate) fn send_missing_with_zeros(booster: &PyBooster) -> PyResult<PyBooster> {
    let mut model = booster.0.model().clone();
    for split in model.trees.iter_mut().flat_map(Tree::splits_mut) {
        split.missing = split.side(0.0);
    }
    checked(model)
}
