//! The weighted average of a tree's old and refitted values: `decay × old + (1 - decay) × new`.

use boskage_model::{LinearModel, LinearTerm, Tree};

use crate::backend::GrownTree;

/// Updates each node of `tree` that got any of the new rows.
pub(super) fn blend(tree: &mut Tree, new: &GrownTree, decay: f64) {
    let width = tree.width();
    for node in 0..tree.nodes.len() {
        if new.sums[node * width].hessian > 0 {
            let linear = blend_linear(as_linear(tree, node), as_linear(&new.tree, node), decay);
            tree.nodes[node].linear = (!linear.terms.is_empty()).then(|| Box::new(linear));
            for index in node * width..(node + 1) * width {
                let (old_value, new_value) = (tree.values[index], new.tree.values[index]);
                tree.values[index] = decay * old_value + (1.0 - decay) * new_value;
            }
        }
    }
}

/// A constant leaf is a linear model without terms.
fn as_linear(tree: &Tree, node: usize) -> LinearModel {
    match &tree.nodes[node].linear {
        Some(linear) => LinearModel::clone(linear),
        None => LinearModel { intercept: tree.values_of(node)[0], terms: Vec::new() },
    }
}

fn blend_linear(old: LinearModel, new: LinearModel, decay: f64) -> LinearModel {
    let mut intercept = decay * old.intercept + (1.0 - decay) * new.intercept;
    let mut terms = new.terms;
    terms.iter_mut().for_each(|term| term.slope *= 1.0 - decay);
    if decay > 0.0 {
        for mut old_term in old.terms {
            old_term.slope *= decay;
            match terms.binary_search_by_key(&old_term.feature, |term| term.feature) {
                Ok(index) => terms[index] = add_terms(old_term, terms[index], &mut intercept),
                Err(index) => terms.insert(index, old_term),
            }
        }
    }
    LinearModel { intercept, terms }
}

/// Merges two terms of one feature, and corrects the `intercept` for the move of their centres.
///
/// The centre and the range are averages, weighted by the slopes. Far outside the range, the merged term
/// then adds what the two would have added together or, if their slopes have opposite signs, no more
/// than the steeper one.
fn add_terms(old: LinearTerm, new: LinearTerm, intercept: &mut f64) -> LinearTerm {
    let slope = old.slope + new.slope;
    let old_weight = (old.slope / slope).clamp(0.0, 1.0);
    let average = |old: f64, new: f64| old * old_weight + new * (1.0 - old_weight);
    let centre = average(old.centre, new.centre);
    *intercept += old.slope * (centre - old.centre) + new.slope * (centre - new.centre);
    LinearTerm {
        feature: old.feature,
        slope,
        centre,
        lower: average(old.lower, new.lower),
        upper: average(old.upper, new.upper),
    }
}
