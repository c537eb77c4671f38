//! Changed copies of a model.

use boskage_data::Float;
use boskage_model::{Model, Split, SplitTest, Tree};
use boskage_runtime::{bail, ensure, error};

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

/// Turns each tree's values `v` into `factor × v + shifts[output]`, and the intercepts into their multiples.
pub fn rescale_trees(booster: &Booster, factor: f64, shifts: &[f64]) -> Result<Booster> {
    let mut model = booster.model().clone();
    ensure!(shifts.len() == model.outputs(), Parameter, "each output needs a shift");
    model.intercepts.iter_mut().for_each(|intercept| *intercept *= factor);
    for tree in &mut model.trees {
        let rate = tree.rate;
        tree.scale(factor);
        tree.shift(shifts[tree.output]);
        tree.rate = rate;
    }
    finish_edit(model)
}

/// Turns into leaves the splits that are too deep, and those just above leaves that gain too little. A new
/// leaf takes its node's value.
pub fn prune(booster: &Booster, min_gain: f64, max_depth: usize) -> Result<Booster> {
    let mut model = booster.model().clone();
    for tree in &mut model.trees {
        for (index, depth) in tree.depths().into_iter().enumerate().rev() {
            let is_leaf = |child: usize| tree.nodes[child].split.is_none();
            let is_pruned = |split: &Split| {
                depth >= max_depth
                    || (split.gain < min_gain && split.children().into_iter().all(is_leaf))
            };
            if tree.nodes[index].split.as_ref().is_some_and(is_pruned) {
                tree.nodes[index].split = None;
            }
        }
        // Keep the nodes that can still be reached, in breadth-first order.
        let (mut order, mut nodes) = (vec![0], Vec::new());
        while let Some(&index) = order.get(nodes.len()) {
            let mut node = tree.nodes[index].clone();
            if let Some(split) = &mut node.split {
                order.extend(split.children());
                split.left = order.len() - 2;
            }
            nodes.push(node);
        }
        tree.values = order.into_iter().flat_map(|index| tree.values_of(index)).copied().collect();
        tree.nodes = nodes;
    }
    finish_edit(model)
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
