//! XGBoost's `approx_contribs` (Saabas 2014): each split on a row's path gives its column the change that it
//! makes in the mean of the tree's leaves.

use boskage_model::Tree;

use crate::{Booster, Output, Result, Table};

/// For each row and output, the contribution of each column and then the bias. They add up to the margin.
pub fn approximate_contributions(booster: &Booster, table: &Table<'_>) -> Result<Vec<f64>> {
    let model = booster.model();
    let (outputs, width) = (model.outputs(), model.schema.kinds().len() + 1);
    let leaves = booster.predictor().output(Output::Leaf).predict(table)?;
    let mut bias = vec![0.0; outputs * width];
    bias.chunks_mut(width)
        .zip(&model.intercepts)
        .for_each(|(bias, &intercept)| bias[width - 1] = intercept);
    let mut contributions = bias.repeat(table.rows());

    for (index, tree) in model.trees_in_use().iter().enumerate() {
        let mut parents = vec![None; tree.nodes.len()];
        for (node, split) in
            tree.nodes.iter().enumerate().filter_map(|(at, node)| Some((at, node.split.as_ref()?)))
        {
            split
                .children()
                .into_iter()
                .for_each(|child| parents[child] = Some((node, split.feature)));
        }
        for offset in 0..tree.width() {
            let means = means_of_leaves(tree, offset);
            for (row, leaves) in contributions.chunks_mut(outputs * width).zip(leaves.rows()) {
                let (own, mut node) =
                    (&mut row[(tree.output + offset) * width..][..width], leaves[index] as usize);
                while let Some((parent, feature)) = parents[node] {
                    own[feature] += means[node] - means[parent];
                    node = parent;
                }
                own[width - 1] += means[0];
            }
        }
    }
    Ok(contributions)
}

/// For each node, the mean of one output's leaves below it, weighted by their covers.
fn means_of_leaves(tree: &Tree, offset: usize) -> Vec<f64> {
    let mut means = Vec::from_iter((0..tree.nodes.len()).map(|node| tree.values_of(node)[offset]));
    for (index, node) in tree.nodes.iter().enumerate().rev() {
        let Some(split) = &node.split else { continue };
        let [left, right] = split
            .children()
            .map(|child| (means[child], tree.nodes[child].cover.max(f64::MIN_POSITIVE)));
        means[index] = left.0 + (right.0 - left.0) * (right.1 / (left.1 + right.1));
    }
    means
}
