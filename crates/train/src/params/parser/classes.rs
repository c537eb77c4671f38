//! Parsers of the parameters that list a classifier's classes.

use boskage_data::{Level, Levels};
use boskage_model::Value;

use super::{Integers, Numbers, Parser};
use crate::params::MAX_CLASSES;

/// The labels of the classes, or their number. Predicted probabilities are returned in the sorted
/// order of the labels, so a list in any other order would mislead and is refused.
pub(crate) struct Classes;

impl Parser for Classes {
    type Output = Levels;

    fn expected(&self) -> String {
        format!("a sorted list of 2 to {MAX_CLASSES} labels, or a count K for labels 0 to K - 1")
    }

    fn parse(&self, value: &Value) -> Option<Levels> {
        let allowed_counts = 2..=MAX_CLASSES;
        let Value::List(labels) = value else {
            let count = Integers(allowed_counts).parse(value)?;
            return Some((0..count as i64).map(Level::from).collect());
        };
        let labels: Vec<Level> = labels.iter().map(Value::to_level).collect::<Option<_>>()?;
        let is_valid = labels.is_sorted_by(|a, b| a < b) && allowed_counts.contains(&labels.len());
        is_valid.then(|| labels.into_iter().collect())
    }

    fn to_value(&self, classes: &Levels) -> Option<Value> {
        Some(classes.to_vec().into())
    }
}

/// The value of `class_weight`: a factor on the weights of each class's rows.
#[derive(Clone, Debug, PartialEq)]
pub enum ClassWeight {
    /// The factors that give all classes the same total weight.
    Balanced,
    /// A class that is not listed has the factor 1.
    Listed(Vec<(Level, f64)>),
}

pub(crate) struct ClassWeights;

impl Parser for ClassWeights {
    type Output = ClassWeight;

    fn expected(&self) -> String {
        "balanced, or a mapping from labels to weights of 0 or more".into()
    }

    fn parse(&self, value: &Value) -> Option<ClassWeight> {
        let parse_entry = |(label, weight): &(Value, Value)| {
            Some((label.to_level()?, Numbers::NonNegative.parse(weight)?))
        };
        match value {
            Value::Text(text) if text == "balanced" => Some(ClassWeight::Balanced),
            Value::Map(entries) => {
                Some(ClassWeight::Listed(entries.iter().map(parse_entry).collect::<Option<_>>()?))
            }
            _ => None,
        }
    }

    fn to_value(&self, class_weight: &ClassWeight) -> Option<Value> {
        let ClassWeight::Listed(entries) = class_weight else { return Some("balanced".into()) };
        let mut entries = entries.clone();
        entries.sort_by(|(a, _), (b, _)| a.cmp(b));
        let entries = entries.into_iter().map(|(label, weight)| (label.into(), weight.into()));
        Some(Value::Map(entries.collect()))
    }
}
