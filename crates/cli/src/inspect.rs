//! `boskage inspect`.

use std::path::PathBuf;

use boskage::{Booster, Importance, Result};
use boskage_data::{Kind, Schema};
use boskage_model::{Side, Split, Test, Tree};
use boskage_read::file::spell_time;
use boskage_runtime::{bail, short_list};
use clap::Args;

use crate::console::{counted, print};

/// Show what a model holds
#[derive(Args)]
pub(crate) struct Inspect {
    /// A model that train saved
    model: PathBuf,
    /// Show this tree instead, counted from 0
    #[arg(long, value_name = "NUMBER")]
    tree: Option<usize>,
}

impl Inspect {
    pub(crate) fn run(self) -> Result<()> {
        let booster = Booster::load(&self.model)?;
        let model = booster.model();
        let Some(number) = self.tree else { return print_summary(&booster) };
        let Some(tree) = model.trees.get(number) else {
            let trees = counted(model.trees.len(), "tree");
            bail!(Parameter, "there is no tree {number}: the model has {trees}, counted from 0");
        };
        match model.classes.as_ref().filter(|_| model.outputs() > 1) {
            Some(classes) => print(format!("Tree {number}, for class {}", classes[tree.output]))?,
            None => print(format!("Tree {number}"))?,
        }
        print_tree(tree, &model.schema)
    }
}

fn print_summary(booster: &Booster) -> Result<()> {
    let model = booster.model();
    if let Some((_, objective)) = booster.params().find(|(name, _)| *name == "objective") {
        print(format!("Objective: {}", objective.to_string().trim_matches('"')))?;
    }
    print(format!("Rounds: {} ({})", booster.rounds(), counted(model.trees.len(), "tree")))?;
    if let Some(classes) = booster.classes() {
        print(format!("Classes: {}", short_list(classes)))?;
    }
    if model.needs_offset {
        print("Offset: needed to predict")?;
    }

    print("\nColumns, by share of the gain:")?;
    let gains = booster.importance(Importance::Gain);
    let total = gains.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let mut features: Vec<usize> = (0..gains.len()).collect();
    features.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
    let names: Vec<String> = features.iter().map(|&at| name(&model.schema, at)).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).min(40);
    for (feature, name) in features.into_iter().zip(names) {
        let holds = match &model.schema.kinds()[feature] {
            Kind::Category(levels) => format!("categories: {}", short_list(levels.iter())),
            kind => kind.description().to_owned(),
        };
        print(format!("  {:5.1}%  {name:width$}  {holds}", 100.0 * gains[feature] / total))?;
    }

    print("\nParameters:")?;
    booster.params().try_for_each(|(name, value)| print(format!("  {name} = {value}")))
}

/// One node on each line, with its children indented below it.
fn print_tree(tree: &Tree, schema: &Schema) -> Result<()> {
    let mut pending = vec![(0, 0, "")];
    while let Some((index, depth, answer)) = pending.pop() {
        let node = &tree.nodes[index];
        let content = match &node.split {
            Some(split) => {
                pending.push((split.left + 1, depth + 1, "no: "));
                pending.push((split.left, depth + 1, "yes: "));
                question(split, schema)
            }
            None => format!("add {:?}", tree.values_of(index)[0]),
        };
        print(format!("{}{answer}[{index}] {content}", "  ".repeat(depth)))?;
    }
    Ok(())
}

fn question(split: &Split, schema: &Schema) -> String {
    let test = match (&split.test, &schema.kinds()[split.feature]) {
        (Test::AtMost(limit), kind) => {
            format!("<= {}", spell_time(kind, *limit).unwrap_or_else(|| format!("{limit:?}")))
        }
        (Test::OneOf(codes), Kind::Category(levels)) => {
            let levels: Vec<_> = codes.iter().map(|&at| levels[at as usize].to_string()).collect();
            format!("in {{{}}}", levels.join(", "))
        }
        (Test::OneOf(_), _) => unreachable!("a model is checked when it is loaded"),
    };
    let or_missing = if split.missing == Side::Left { " or missing" } else { "" };
    format!("{} {test}{or_missing}?", name(schema, split.feature))
}

/// A line break in a name is shown and not obeyed.
fn name(schema: &Schema, feature: usize) -> String {
    match schema.names().map(|names| &names[feature]) {
        Some(name) if name.contains(char::is_control) => format!("{name:?}"),
        Some(name) => name.clone(),
        None => format!("column {feature}"),
    }
}
