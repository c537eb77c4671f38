//! Imports LightGBM's text as a model.

use boskage_data::UnknownCategory;
use boskage_model::{Link, Model, Tree};
use boskage_runtime::{Result, ensure, error};

use super::text::Sections;
use super::tree::{self, ZeroRule};
use super::{objective, params, schema};
use crate::import::{ImportedModel, MAX_OUTPUTS};
use crate::output_names;

pub(crate) fn read(bytes: &[u8]) -> Result<Model> {
    let text =
        str::from_utf8(bytes).map_err(|cause| error!(ModelFile, "it is not UTF-8: {cause}"))?;
    let sections = Sections::new(text)?;
    let (header, parameters) = (&sections.header, &sections.parameters);
    let version = header.text("version").unwrap_or_default();
    ensure!(
        sections.predates_2_3() || matches!(version, "v3" | "v4"),
        ModelFile,
        "its version \"{version:.40}\" is unknown to this release"
    );
    let outputs: usize = header.require("num_tree_per_iteration")?;
    ensure!(
        (1..=MAX_OUTPUTS).contains(&outputs) && header.require::<usize>("num_class")? == outputs,
        ModelFile,
        "it declares {outputs} outputs, which is out of range or not its num_class"
    );
    let (imported_objective, sigmoid) = objective::read(objective_line(&sections), outputs)?;
    let (mut trees, zeros) = read_trees(&sections, outputs)?;

    // A random forest is imported as one round, whose trees are averaged and have no learning rate.
    let is_forest = header.text("average_output").is_some() && !trees.is_empty();
    ensure!(
        !(is_forest && sections.predates_2_3() && imported_objective.link != Link::Identity),
        ModelFile,
        "it is a forest from before LightGBM 2.3, whose leaves may hold margins or predictions, and \
         it does not tell which; train it again with a later LightGBM"
    );
    let (trees_per_round, rate) = match is_forest {
        true => (trees.len(), Some(1.0)),
        false => (outputs, parameters.get("learning_rate")?),
    };
    // This is 1, except in a random forest.
    let tree_weight = outputs as f64 / trees_per_round as f64;
    for tree in &mut trees {
        // LightGBM's parameter `sigmoid` multiplies the margins before the link. It is folded into
        // the leaves, but not into the tree's learning rate.
        let rate = tree.rate * tree_weight;
        tree.scale(tree_weight * sigmoid);
        tree.rate = rate;
    }
    let intercepts = take_intercepts(trees.iter_mut().take(trees_per_round), outputs, rate);
    let mut params = Vec::from_iter(rate.map(|rate| ("learning_rate", rate.into())));
    params.extend(params::read(parameters, imported_objective.name));

    let mut model = Model::from(ImportedModel {
        schema: schema::read(&sections, &mut trees, &zeros)?,
        unknown_category: UnknownCategory::Missing,
        objective: imported_objective,
        intercepts,
        trees,
        trees_per_round,
        params,
    });
    if let Some(text) = sections.output_names {
        output_names::restore(&mut model, text)?;
    }
    Ok(model)
}

/// The header's objective with its options, such as `binary sigmoid:1`.
fn objective_line<'t>(sections: &Sections<'t>) -> &'t str {
    // Up to LightGBM 2.0.6, the last to write `leaf_parent`, Poisson's margins were its predictions.
    let has_parents = sections.trees.first().is_some_and(|tree| tree.text("leaf_parent").is_some());
    match sections.header.text("objective") {
        Some("poisson") if has_parents => "regression",
        line => line.unwrap_or(objective::CUSTOM),
    }
}

fn read_trees(sections: &Sections<'_>, outputs: usize) -> Result<(Vec<Tree>, Vec<ZeroRule>)> {
    let (count, sizes) = (sections.trees.len(), sections.header.text("tree_sizes"));
    ensure!(
        count.is_multiple_of(outputs)
            && sizes.is_none_or(|sizes| sizes.split_ascii_whitespace().count() == count),
        ModelFile,
        "it has {count} trees, which is not what its header says"
    );
    let (mut trees, mut zeros) = (Vec::new(), Vec::new());
    for (index, fields) in sections.trees.iter().enumerate() {
        let tree = tree::read(fields, index % outputs, &mut zeros);
        trees.push(tree.map_err(|error| error.within(format_args!("tree {index}")))?);
    }
    Ok((trees, zeros))
}

/// LightGBM folds the intercepts into the first round, and then gives that round a shrinkage of 1.
/// This takes them out again, and restores the learning `rate`.
fn take_intercepts<'t>(
    first_round: impl Iterator<Item = &'t mut Tree>,
    outputs: usize,
    rate: Option<f64>,
) -> Vec<f64> {
    let mut intercepts = vec![0.0; outputs];
    for tree in first_round {
        // The root's value is the mean of the leaves.
        let mean = tree.values[0];
        intercepts[tree.output] += mean;
        tree.shift(-mean);
        if tree.rate == 1.0 {
            tree.rate = rate.unwrap_or(1.0);
        }
    }
    intercepts
}
