//! `boskage inspect`.

use std::path::PathBuf;

use boskage::bindings::{Condition, LinearModel, LinearTerm, Side, Split, SplitTest};
use boskage::{Booster, Importance, Result};
use boskage_data::spelling::time::format_time;
use boskage_data::{ColumnKind, CsvNotation, DateOrder, DecimalMark};
use boskage_runtime::short_list;
use clap::Args;

use crate::output::console::{counted, print};

/// Longer column names are not padded, so that one of them does not widen the whole table.
const MAX_NAME_WIDTH: usize = 40;
const MAX_DERIVED_SHOWN: usize = 20;

/// Show a model's summary, or its trees
#[derive(Args)]
pub(crate) struct Inspect {
    /// A model file of Boskage, XGBoost or LightGBM
    model: PathBuf,
    /// Show this tree instead of the summary, counted from 0
    #[arg(long, value_name = "NUMBER")]
    tree: Option<usize>,
    /// Write JSON, with every tree or only that of --tree
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub(crate) fn run(self) -> Result<()> {
        let booster = Booster::load(&self.model)?;
        match self.tree {
            Some(index) if self.json => print(booster.tree_to_json(index)?),
            Some(index) => print_tree(&booster, index),
            None if self.json => print(booster.to_json()),
            None => {
                print_overview(&booster)?;
                print_notation(&booster.schema().conventions().csv_notation)?;
                print_columns(&booster)?;
                print_derived_features(&booster)?;
                print("\nParameters:")?;
                booster.params().try_for_each(|(name, value)| print(format!("  {name} = {value}")))
            }
        }
    }
}

fn print_overview(booster: &Booster) -> Result<()> {
    let model = booster.model();
    if let Some(objective) = booster.objective() {
        print(format!("Objective: {objective}"))?;
    }
    print(format!("Rounds: {} ({})", booster.rounds(), counted(model.trees.len(), "tree")))?;
    if model.best_rounds.is_some() {
        print(format!("Best rounds: {}", booster.best_rounds()))?;
    }
    if let Some(classes) = booster.classes() {
        print(format!("Classes: {}", short_list(classes)))?;
    } else if booster.outputs() > 1 {
        let names = booster.output_names();
        print(format!("Outputs: {}", short_list(names.iter().map(|name| on_one_line(name)))))?;
    }
    if let features @ [_, ..] = &model.offset_features[..] {
        let names = features.iter().map(|&feature| feature_name(booster, feature));
        print(format!("Offset: read from {}", short_list(names)))?;
    }
    if model.needs_offset {
        print("Offset: needed to predict")?;
    }
    if let numbers @ [_, ..] = &booster.schema().conventions().missing_numbers[..] {
        print(format!("Numbers that stand for missing: {}", short_list(numbers)))?;
    }
    if booster.is_calibrated() {
        print(if booster.predicts_sets() {
            "Sets of classes: calibrated"
        } else {
            "Intervals: calibrated"
        })?;
    }
    if let Some(profile) = &model.profile {
        print(format!("Profile for drift: {}", counted(profile.columns.len(), "column")))?;
    }
    if !booster.metadata().is_empty() {
        print("\nMetadata:")?;
    }
    for (key, text) in booster.metadata() {
        print(format!("  {} = {}", on_one_line(key), on_one_line(text)))?;
    }
    Ok(())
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

fn print_columns(booster: &Booster) -> Result<()> {
    let gains = booster.importance(Importance::Gain);
    let total_gain = gains.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let mut by_gain = Vec::from_iter(0..gains.len());
    by_gain.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
    let names = Vec::from_iter((0..gains.len()).map(|feature| feature_name(booster, feature)));
    let longest_name = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
    let width = longest_name.min(MAX_NAME_WIDTH);

    print("\nColumns, by share of the gain:")?;
    for feature in by_gain {
        let content = match booster.feature_kind(feature) {
            ColumnKind::Category(categories) if !categories.is_empty() => {
                format!("categories: {}", short_list(categories.iter()))
            }
            kind => kind.description().to_owned(),
        };
        let percent = 100.0 * gains[feature] / total_gain;
        print(format!("  {percent:5.1}%  {:width$}  {content}", names[feature]))?;
    }
    Ok(())
}

fn print_derived_features(booster: &Booster) -> Result<()> {
    let gains = booster.derived_importance(Importance::Gain);
    let total_gain = gains.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let mut by_gain = Vec::from_iter(booster.features()..gains.len());
    if by_gain.is_empty() {
        return Ok(());
    }
    by_gain.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
    print("\nDerived features, whose gain is part of their columns':")?;
    for &feature in by_gain.iter().take(MAX_DERIVED_SHOWN) {
        let percent = 100.0 * gains[feature] / total_gain;
        print(format!("  {percent:5.1}%  {}", feature_name(booster, feature)))?;
    }
    match by_gain.len().saturating_sub(MAX_DERIVED_SHOWN) {
        0 => Ok(()),
        more => print(format!("  and {more} more")),
    }
}

/// Prints one node on each line, with its children indented below it.
fn print_tree(booster: &Booster, index: usize) -> Result<()> {
    let tree = booster.tree(index)?;
    if booster.outputs() == 1 {
        print(format!("Tree {index}"))?;
    } else {
        let noun = if booster.classes().is_some() { "class" } else { "output" };
        let names = &booster.output_names()[tree.output..][..tree.width()];
        let names = Vec::from_iter(names.iter().map(|name| on_one_line(name))).join(", ");
        print(format!("Tree {index}, for {noun} {names}"))?;
    }

    let mut stack = vec![(0, 0, "")];
    while let Some((position, depth, branch)) = stack.pop() {
        let node = &tree.nodes[position];
        let description = match &node.split {
            Some(split) => {
                let Condition { text, side, or_missing } = condition_of(split, booster);
                let child = |side: Side| split.children()[side as usize];
                stack.push((child(side.opposite()), depth + 1, "no: "));
                stack.push((child(side), depth + 1, "yes: "));
                format!("{text}{}?", if or_missing { " or missing" } else { "" })
            }
            None => describe_leaf(tree.values_of(position), node.linear.as_deref(), booster),
        };
        print(format!("{}{branch}[{position}] {description}", "  ".repeat(depth)))?;
    }
    Ok(())
}

fn condition_of(split: &Split, booster: &Booster) -> Condition {
    if let Some(condition) = booster.model().condition_of(split) {
        return Condition { text: on_one_line(&condition.text), ..condition };
    }
    let test = match (&split.test, booster.feature_kind(split.feature)) {
        (SplitTest::AtMost(threshold), kind) => format!("<= {}", format_value(*threshold, kind)),
        (SplitTest::OneOf(codes), ColumnKind::Category(categories)) => {
            let names = codes.iter().map(|&code| categories[code as usize].to_string());
            format!("in {{{}}}", Vec::from_iter(names).join(", "))
        }
        (SplitTest::OneOf(_), _) => unreachable!("a model is checked when it is loaded"),
    };
    let text = format!("{} {test}", feature_name(booster, split.feature));
    Condition { text, side: Side::Left, or_missing: split.missing == Side::Left }
}

fn describe_leaf(values: &[f64], linear: Option<&LinearModel>, booster: &Booster) -> String {
    let values = Vec::from_iter(values.iter().map(|value| format!("{value:?}"))).join(", ");
    let Some(LinearModel { intercept, terms }) = linear else { return format!("add {values}") };
    let describe_term = |&LinearTerm { feature, slope, centre, lower, upper }: &LinearTerm| {
        let name = feature_name(booster, feature);
        let [centre, lower, upper] =
            [centre, lower, upper].map(|value| format_value(value, booster.feature_kind(feature)));
        format!(" + {slope:?} * (clamp({name}, {lower}, {upper}) - {centre})")
    };
    let terms = String::from_iter(terms.iter().map(describe_term));
    format!("add {intercept:?}{terms}, or {values} if any is missing")
}

fn format_value(value: f64, kind: &ColumnKind) -> String {
    format_time(kind, value).unwrap_or_else(|| format!("{value:?}"))
}

fn feature_name(booster: &Booster, feature: usize) -> String {
    booster
        .feature_name(feature)
        .map_or_else(|| format!("column {feature}"), |name| on_one_line(&name))
}

/// Quotes and escapes a name that has a line break or another control character.
fn on_one_line(name: &str) -> String {
    if name.contains(char::is_control) { format!("{name:?}") } else { name.to_owned() }
}
