//! Changed copies of a model.

use boskage_data::Float;
use boskage_model::{Model, SplitTest, Tree};
use boskage_runtime::{bail, error};

use crate::{Booster, Result};

/// Checks an edited model. Its calibration described the trees before the edit, so that is dropped.
pub(super) fn finish_edit(model: Model) -> Result<Booster> {
    Booster::from_model(Model { calibration: None, ..model })
}

/// The chosen `rounds`, in the order given, on top of new `intercepts`.
pub fn select_rounds(booster: &Booster, rounds: &[usize], intercepts: Vec<f64>) -> Result<Booster> {
    let model = booster.model();
    let mut trees = Vec::new();
    for &round in rounds {
        let Some(trees_of_round) = model.trees.chunks(model.trees_per_round).nth(round) else {
            bail!(Parameter, "there is no round {round}: the model has {}", model.rounds());
        };
        trees.extend_from_slice(trees_of_round);
    }
    finish_edit(Model { trees, intercepts, best_rounds: None, ..model.clone() })
}

/// Replaces the value of one node, in a tree that has one output.
pub fn set_node_value(booster: &Booster, tree: usize, node: usize, value: f64) -> Result<Booster> {
    let mut model = booster.model().clone();
    let slot = model.trees.get_mut(tree).and_then(|tree| tree.values.get_mut(node));
    *slot.ok_or_else(|| error!(Parameter, "the model has no node {node} in tree {tree}"))? = value;
    finish_edit(model)
}

/// Rounds values, covers and thresholds to `f32`, in which XGBoost stores them. Thresholds round
/// down, so that no `f32` input changes sides.
pub fn round_to_f32(booster: &Booster) -> Result<Booster> {
    let mut model = booster.model().clone();
    for tree in &mut model.trees {
        let covers = tree.nodes.iter_mut().map(|node| &mut node.cover);
        for number in covers.chain(&mut tree.values) {
            *number = f64::from(*number as f32);
        }
        for split in tree.splits_mut() {
            if let SplitTest::AtMost(threshold) = &mut split.test {
                *threshold = f32::at_most(*threshold).into();
            }
        }
    }
    finish_edit(model)
}

/// Makes every split send missing values the same way as 0.
pub fn send_missing_with_zeros(booster: &Booster) -> Result<Booster> {
    let mut model = booster.model().clone();
    for split in model.trees.iter_mut().flat_map(Tree::splits_mut) {
        split.missing = split.side(0.0);
    }
    finish_edit(model)
}
