//! `boskage inspect`.

use std::path::PathBuf;

use boskage::{Booster, Importance, Result};
use boskage_data::{ColumnKind, CsvNotation, DateOrder, DecimalMark, Schema};
use boskage_model::{LinearModel, LinearTerm, Side, Split, SplitTest, Tree};
use boskage_read::file::format_time;
use boskage_runtime::{bail, short_list};
use clap::Args;

use crate::console::{counted, print};
use crate::outputs::output_names;

/// Show what a model holds
#[derive(Args)]
pub(crate) struct Inspect {
    /// A model file of Boskage, XGBoost or LightGBM
    model: PathBuf,
    /// Show this tree instead, counted from 0
    #[arg(long, value_name = "NUMBER")]
    tree: Option<usize>,
    /// Write JSON, with every tree or with the one of --tree
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub(crate) fn run(self) -> Result<()> {
        let booster = Booster::load(&self.model)?;
        let model = booster.model();
        let Some(number) = self.tree else {
            return if self.json {
                print(model.to_json(0..model.trees.len()))
            } else {
                print_summary(&booster)
            };
        };
        let Some(tree) = model.trees.get(number) else {
            let trees = counted(model.trees.len(), "tree");
            bail!(Parameter, "there is no tree {number}: the model has {trees}, counted from 0");
        };
        if self.json {
            return print(model.to_json(number..number + 1));
        }
        let outputs = &output_names(model)[tree.output..][..tree.width()];
        let outputs = Vec::from_iter(outputs.iter().map(|name| on_one_line(name))).join(", ");
        let noun = if model.classes.is_some() { "class" } else { "output" };
        match model.outputs() {
            1 => print(format!("Tree {number}"))?,
            _ => print(format!("Tree {number}, for {noun} {outputs}"))?,
        }
        print_tree(tree, &model.schema)
    }
}

fn print_summary(booster: &Booster) -> Result<()> {
    let model = booster.model();
    if let Some(objective) = model.objective() {
        print(format!("Objective: {objective}"))?;
    }
    print(format!("Rounds: {} ({})", booster.rounds(), counted(model.trees.len(), "tree")))?;
    if let Some(best) = model.best_rounds {
        print(format!("Best rounds: {best}"))?;
    }
    if let Some(classes) = booster.classes() {
        print(format!("Classes: {}", short_list(classes)))?;
    } else if model.outputs() > 1 {
        print(format!(
            "Outputs: {}",
            short_list(output_names(model).iter().map(|name| on_one_line(name)))
        ))?;
    }
    if !model.offset_features.is_empty() {
        let columns = model.offset_features.iter().map(|&at| name(&model.schema, at));
        print(format!("Offset: read from {}", short_list(columns)))?;
    }
    if model.needs_offset {
        print("Offset: needed to predict")?;
    }
    if let numbers @ [_, ..] = &model.schema.conventions().missing_numbers[..] {
        print(format!("Numbers that stand for missing: {}", short_list(numbers)))?;
    }
    if booster.is_calibrated() {
        print("Intervals: calibrated")?;
    }
    print_notation(&model.schema.conventions().csv_notation)?;

    print("\nColumns, by share of the gain:")?;
    let gains = booster.importance(Importance::Gain);
    let total = gains.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let mut features: Vec<usize> = (0..gains.len()).collect();
    features.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
    let names: Vec<String> = features.iter().map(|&at| name(&model.schema, at)).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).min(40);
    for (feature, name) in features.into_iter().zip(names) {
        let holds = match &model.schema.kinds()[feature] {
            ColumnKind::Category(levels) if !levels.is_empty() => {
                format!("categories: {}", short_list(levels.iter()))
            }
            kind => kind.description().to_owned(),
        };
        print(format!("  {:5.1}%  {name:width$}  {holds}", 100.0 * gains[feature] / total))?;
    }

    print("\nParameters:")?;
    booster.params().try_for_each(|(name, value)| print(format!("  {name} = {value}")))
}

fn print_notation(notation: &CsvNotation) -> Result<()> {
    match notation.decimal_mark {
        Some(DecimalMark::Point) => print("Decimal mark in CSV files: point")?,
        Some(DecimalMark::Comma) => print("Decimal mark in CSV files: comma")?,
        None => {}
    }
    match (&notation.date_format, notation.date_order) {
        (Some(format), _) => print(format!("Dates in CSV files: {}", on_one_line(format))),
        (None, Some(DateOrder::DayFirst)) => print("Dates in CSV files: day first"),
        (None, Some(DateOrder::MonthFirst)) => print("Dates in CSV files: month first"),
        (None, None) => Ok(()),
    }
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
            None => addition(tree.values_of(index), node.linear.as_deref(), schema),
        };
        print(format!("{}{answer}[{index}] {content}", "  ".repeat(depth)))?;
    }
    Ok(())
}

fn addition(values: &[f64], linear: Option<&LinearModel>, schema: &Schema) -> String {
    let values = Vec::from_iter(values.iter().map(|value| format!("{value:?}"))).join(", ");
    let Some(LinearModel { intercept, terms }) = linear else { return format!("add {values}") };
    let term = |&LinearTerm { feature, slope, centre, lower, upper }: &LinearTerm| {
        let [centre, lower, upper] =
            [centre, lower, upper].map(|value| spell(value, &schema.kinds()[feature]));
        format!(" + {slope:?} * (clamp({}, {lower}, {upper}) - {centre})", name(schema, feature))
    };
    format!(
        "add {intercept:?}{}, or {values} if any is missing",
        String::from_iter(terms.iter().map(term))
    )
}

fn spell(value: f64, kind: &ColumnKind) -> String {
    format_time(kind, value).unwrap_or_else(|| format!("{value:?}"))
}

fn question(split: &Split, schema: &Schema) -> String {
    let test = match (&split.test, &schema.kinds()[split.feature]) {
        (SplitTest::AtMost(limit), kind) => format!("<= {}", spell(*limit, kind)),
        (SplitTest::OneOf(codes), ColumnKind::Category(levels)) => {
            let levels: Vec<_> = codes.iter().map(|&at| levels[at as usize].to_string()).collect();
            format!("in {{{}}}", levels.join(", "))
        }
        (SplitTest::OneOf(_), _) => unreachable!("a model is checked when it is loaded"),
    };
    let or_missing = if split.missing == Side::Left { " or missing" } else { "" };
    format!("{} {test}{or_missing}?", name(schema, split.feature))
}

fn name(schema: &Schema, feature: usize) -> String {
    schema.names().map_or_else(|| format!("column {feature}"), |names| on_one_line(&names[feature]))
}

/// A line break in a name is shown and not obeyed.
fn on_one_line(name: &str) -> String {
    if name.contains(char::is_control) { format!("{name:?}") } else { name.to_owned() }
}
