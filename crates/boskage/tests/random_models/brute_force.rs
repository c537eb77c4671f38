//! SHAP values by their definition: a weighted sum over every subset of the features. A subset is a
//! bit mask, and a *game* has the model's expected margin for each subset of known features.

use boskage_model::{Link, Model, Tree};

use crate::case::{Case, ShapMode};

/// What the explainer should give for one row.
pub(crate) fn explain(
    case: &Case,
    row: usize,
    ShapMode { interactions, background }: ShapMode,
) -> Vec<f64> {
    let (model, values) = (case.booster.model(), &case.rows.values[row]);
    let margins_by_subset = (0..1usize << values.len()).map(|subset| {
        let known = |feature: usize| (subset >> feature & 1 == 1).then(|| values[feature]);
        let mut margins = match background {
            true => expected_over_background(model, &case.background.values, known),
            false => expected_by_covers(model, known),
        };
        if let Some(offsets) = &case.offsets {
            add(&mut margins, &offsets[row * model.outputs()..], 1.0);
        }
        margins
    });
    let margins_by_subset: Vec<Vec<f64>> = margins_by_subset.collect();
    let mut outputs = Vec::from_iter(0..model.outputs());
    if model.link == Link::Sorted {
        let margins = margins_by_subset.last().unwrap();
        outputs.sort_by(|&a, &b| margins[a].total_cmp(&margins[b]));
    }
    let explain_output = |output: usize| {
        let game = Vec::from_iter(margins_by_subset.iter().map(|margins| margins[output]));
        if interactions { interaction_values(&game) } else { shap_values(&game) }
    };
    outputs.into_iter().flat_map(explain_output).collect()
}

/// The mean margins of the background, with the known features put into each of its rows.
fn expected_over_background(
    model: &Model,
    rows: &[Vec<f64>],
    known: impl Fn(usize) -> Option<f64>,
) -> Vec<f64> {
    let mut means = model.intercepts.clone();
    for row in rows {
        let value_of = |feature: usize| known(feature).unwrap_or(row[feature]);
        let mut margins =
            Vec::from_iter(model.offset_features.iter().map(|&column| value_of(column)));
        margins.resize(model.outputs(), 0.0);
        model.trees_in_use().iter().for_each(|tree| tree.add_to(&mut margins, value_of));
        add(&mut means, &margins, 1.0 / rows.len() as f64);
    }
    means
}

fn expected_by_covers(model: &Model, known: impl Fn(usize) -> Option<f64>) -> Vec<f64> {
    let mut margins = model.intercepts.clone();
    let offsets = Vec::from_iter(model.offset_features.iter().filter_map(|&column| known(column)));
    add(&mut margins, &offsets, 1.0);
    for tree in model.trees_in_use() {
        add(&mut margins[tree.output..], &expected(tree, 0, &known), 1.0);
    }
    margins
}

fn expected(tree: &Tree, node: usize, known: &impl Fn(usize) -> Option<f64>) -> Vec<f64> {
    if let Some(linear) = &tree.nodes[node].linear {
        let terms = linear.terms.iter().filter_map(|term| Some(term.at(known(term.feature)?)));
        let value = linear.intercept + terms.sum::<f64>();
        return vec![if value.is_nan() { tree.values[node] } else { value }];
    }
    let Some(split) = &tree.nodes[node].split else { return tree.values_of(node).to_vec() };
    if let Some(value) = known(split.feature) {
        return expected(tree, split.left + split.side(value) as usize, known);
    }
    let (children, mut mean) = ([split.left, split.left + 1], vec![0.0; tree.width()]);
    let total: f64 = children.iter().map(|&child| tree.nodes[child].cover).sum();
    for child in children {
        let share = if total > 0.0 { tree.nodes[child].cover / total } else { 0.5 };
        add(&mut mean, &expected(tree, child, known), share);
    }
    mean
}

fn add(sums: &mut [f64], terms: &[f64], factor: f64) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

/// The Shapley-weighted mean of `gain` over the subsets without the `excluded` bits: every size of
/// subset has the same total weight.
fn shapley_mean(game: &[f64], excluded: usize, gain: impl Fn(usize) -> f64) -> f64 {
    let factorial = |n: u32| (1..=n).map(f64::from).product::<f64>();
    let others = game.len().ilog2() - excluded.count_ones();
    let weight = |size| factorial(size) * factorial(others - size) / factorial(others + 1);
    let subsets = (0..game.len()).filter(|subset| subset & excluded == 0);
    subsets.map(|subset| weight(subset.count_ones()) * gain(subset)).sum()
}

fn shap_values(game: &[f64]) -> Vec<f64> {
    let value = |bit| shapley_mean(game, bit, |subset| game[subset | bit] - game[subset]);
    (0..game.len().ilog2()).map(|feature| value(1 << feature)).chain([game[0]]).collect()
}

fn interaction_values(game: &[f64]) -> Vec<f64> {
    let values = shap_values(game);
    let side = values.len();
    let mut matrix = vec![0.0; side * side];
    for (i, row) in matrix.chunks_mut(side).enumerate() {
        for j in (0..side - 1).filter(|&j| j != i && i < side - 1) {
            let (a, b) = (1 << i, 1 << j);
            let gain = |s: usize| game[s | a | b] - game[s | a] - game[s | b] + game[s];
            row[j] = shapley_mean(game, a | b, gain) / 2.0;
        }
        row[i] = values[i] - row.iter().sum::<f64>();
    }
    matrix
}
