//! A naive, slow trainer for the real one to be compared with.
//!
//! It shares the formulas and the bin edges with the real trainer, and nothing else. It has no
//! histograms, no subtraction, no batches and no speculation: it makes one split at a time, and scores
//! every candidate by going through the node's rows.

mod gradients;
mod grower;
mod leaves;
mod splits;

use boskage_math::{Bernoulli, RandomKey};
use boskage_model::Tree;
use boskage_train::Problem;

use self::gradients::Gradients;
use self::grower::Grower;

// The trainer's random streams.
const ROW_STREAM: u64 = 0;
const COLUMN_STREAM: u64 = 1;

pub(crate) fn train(problem: &Problem<'_>) -> Vec<Tree> {
    let (table, targets) = (problem.data.training(), &problem.data.targets);
    let (rows, outputs) = (targets.rows, problem.outputs());
    let mut column_major = vec![0.0; rows * table.features.count()];
    table.features.reader(0..table.features.count()).read(0..rows, &mut column_major, rows);
    let features = Vec::from_iter(column_major.chunks(rows));
    let starting_margins = |row| {
        Vec::from_iter((0..outputs).map(|output| problem.starting_margin(table, row, output)))
    };
    let mut margins = Vec::from_iter((0..rows).map(starting_margins));

    let seed = RandomKey::new(problem.settings.random_state);
    let mut trees = Vec::new();
    for round in 0..problem.settings.n_estimators as u64 {
        let bagging =
            Bernoulli::new(seed.child(ROW_STREAM).child(round), problem.settings.subsample);
        let has_weight = |row: usize| targets.weights().is_none_or(|weights| weights[row] > 0.0);
        let sample = (0..rows).filter(|&row| has_weight(row) && bagging.picks(row as u64));
        let sample = Vec::from_iter(sample);

        let grow_tree = |output: usize| {
            let gradients = Gradients::new(problem, &margins, &sample, output);
            let key = seed.child(COLUMN_STREAM).child(round).child(output as u64);
            let grower = Grower { problem, features: &features, gradients: &gradients, key };
            let (tree, rows_by_node) = grower.grow(sample.clone(), output);

            let labels = targets.labels_of(output)[0];
            let residual = |&row: &usize| leaves::Residual {
                value: labels[row] - margins[row][output],
                weight: gradients.by_row[row].hessian,
            };
            let residuals = rows_by_node.iter().map(|rows| rows.iter().map(residual).collect());
            leaves::fit(problem, tree, &Vec::from_iter(residuals))
        };
        let new_trees = Vec::from_iter((0..outputs).map(grow_tree));
        for tree in &new_trees {
            for (row, margins) in margins.iter_mut().enumerate() {
                tree.add_to(margins, |feature| features[feature][row]);
            }
        }
        trees.extend(new_trees);
    }
    trees
}
