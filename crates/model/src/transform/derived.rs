//! The kinds of derived feature.
//!
//! A new kind is a variant of [`DerivedFeature`], its arm in each method here and in the `Deriver`, and
//! its message in the model file. Prediction, SHAP values and importances need no change, and exports refuse it.

use std::slice;

use boskage_data::{ColumnKind, Schema, Zone};

use super::{CalendarPart, InputColumn, Statistic, StatisticKind, Term, TermKind, TextScore};

/// A number that is computed from a row's input columns. A missing text counts as an empty one.
#[derive(Clone, Debug, PartialEq)]
pub enum DerivedFeature {
    /// Two numbers or times, the latter in seconds, combined by an operator. It is missing if either
    /// of them is, or if the result is undefined, as `0 / 0` is.
    Arithmetic(Operator, [InputColumn; 2]),
    /// A part of a date. A column of instants has the zone whose clock it is read on.
    Calendar(CalendarPart, InputColumn, Option<Zone>),
    WordCount(InputColumn),
    /// 1 if the text has the term, and otherwise 0.
    Term(InputColumn, Term),
    Score(InputColumn, TextScore),
    Statistic(Statistic),
    /// The position of a category in an order, for each of the column's codes. Only a fit has such a feature:
    /// its model [lists the categories](crate::Model::with_ranks_as_categories) instead.
    Rank(InputColumn, Vec<u32>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl DerivedFeature {
    /// The input columns that it is computed from.
    pub fn sources(&self) -> &[InputColumn] {
        match self {
            Self::Arithmetic(_, operands) => operands,
            Self::Calendar(_, column, _)
            | Self::WordCount(column)
            | Self::Term(column, _)
            | Self::Score(column, _)
            | Self::Rank(column, _) => slice::from_ref(column),
            Self::Statistic(statistic) => &statistic.combination.columns,
        }
    }

    /// Whether it was fitted to the labels of the training rows, and so is too good on those rows.
    pub fn has_seen_labels(&self) -> bool {
        matches!(self, Self::Score(..) | Self::Statistic(_))
    }

    /// As in `price / area`, `weekday(leaves)`, `mean_by(shop, item)` or `review has "stale"`.
    pub fn name(&self, schema: &Schema) -> String {
        let name_of = |&InputColumn(column): &InputColumn| match schema.names() {
            Some(names) => names[column].clone(),
            None => schema.key(column).to_string(),
        };
        let first = name_of(&self.sources()[0]);
        match self {
            Self::Arithmetic(operator, [_, right]) => {
                format!("{first} {} {}", operator.symbol(), name_of(right))
            }
            Self::Calendar(part, ..) => format!("{}({first})", part.name()),
            Self::Rank(..) => format!("rank({first})"),
            Self::WordCount(_) => format!("words({first})"),
            Self::Term(_, Term { kind: TermKind::Ngram, text }) => {
                format!("{first} contains {text:?}")
            }
            Self::Term(_, Term { text, .. }) => format!("{first} has {text:?}"),
            Self::Score(_, TextScore { target: None, .. }) => format!("score({first})"),
            Self::Score(_, TextScore { target: Some(target), .. }) => {
                format!("score({first}, {target})")
            }
            Self::Statistic(Statistic { kind, .. }) => {
                let columns = Vec::from_iter(self.sources().iter().map(name_of)).join(", ");
                match kind {
                    StatisticKind::Count => format!("count_by({columns})"),
                    StatisticKind::Mean(None) => format!("mean_by({columns})"),
                    StatisticKind::Mean(Some(target)) => format!("mean_by({columns}; {target})"),
                }
            }
        }
    }

    /// What splits may assume of its values.
    pub(crate) fn kind(&self, schema: &Schema) -> &'static ColumnKind {
        let is_date = |column: &InputColumn| schema.kinds()[column.0].is_date();
        match self {
            Self::Arithmetic(Operator::Subtract, operands) if operands.iter().all(is_date) => {
                &ColumnKind::Duration
            }
            _ => &ColumnKind::Number,
        }
    }

    /// Whether it is valid, and the `schema` has its sources with kinds that it can use.
    pub(super) fn fits(&self, schema: &Schema) -> bool {
        let kind_of = |&InputColumn(column): &InputColumn| schema.kinds().get(column);
        let is_text = |column| kind_of(column) == Some(&ColumnKind::Text);
        match self {
            Self::Arithmetic(_, operands) => operands.iter().all(|column| {
                !matches!(kind_of(column), None | Some(ColumnKind::Category(_) | ColumnKind::Text))
            }),
            Self::Calendar(_, column, Some(_)) => kind_of(column) == Some(&ColumnKind::Instant),
            Self::Calendar(_, column, None) => kind_of(column) == Some(&ColumnKind::LocalTime),
            Self::WordCount(column) | Self::Term(column, _) => is_text(column),
            Self::Score(column, score) => is_text(column) && score.is_valid(),
            Self::Statistic(statistic) => statistic.fits(schema),
            Self::Rank(..) => false,
        }
    }

    /// How to get a model that has no such feature.
    pub(crate) fn how_to_avoid(&self, schema: &Schema) -> &'static str {
        match self {
            Self::Arithmetic(..) if *self.kind(schema) == ColumnKind::Number => {
                "train with arithmetic=[], and give it as a column"
            }
            Self::Arithmetic(..) | Self::Calendar(..) => {
                "train with calendar=[], and give any parts of dates as columns of numbers"
            }
            Self::WordCount(_) | Self::Term(..) | Self::Score(..) => {
                "train with text=[], and give any words as columns of numbers"
            }
            Self::Statistic(_) => "train with target_statistics=[]",
            Self::Rank(..) => unreachable!("no model keeps a rank"),
        }
    }
}

impl Operator {
    pub const ALL: [Self; 4] = [Self::Add, Self::Subtract, Self::Multiply, Self::Divide];

    pub fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            // Adding 0 turns -0 into 0. A sparse table has no -0, and must give the same infinity.
            Self::Divide => left / (right + 0.0),
        }
    }

    pub fn symbol(self) -> char {
        match self {
            Self::Add => '+',
            Self::Subtract => '-',
            Self::Multiply => '*',
            Self::Divide => '/',
        }
    }
}
