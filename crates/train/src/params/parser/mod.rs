//! Parsers that turn a user's untyped [`Value`] into a typed, range-checked one, and back.
//!
//! Each entry of the parameter table names its parser, as in `Optional(Numbers::Positive)`.

mod by_column;
mod classes;
mod columns;
mod forced_splits;
mod members;
mod names;
mod numbers;

use boskage_model::Value;
use boskage_runtime::{Error, Result, error};

pub(crate) use self::by_column::ByColumn;
pub(super) use self::by_column::{CategoryOrder, PerColumn, Signs};
pub(crate) use self::classes::ClassWeight;
pub(super) use self::classes::{ClassWeights, Classes};
pub(super) use self::columns::{AutoOr, ColumnGroups, Columns, Formulas};
pub(crate) use self::columns::{ColumnChoice, Formula};
pub(crate) use self::forced_splits::ForcedSplit;
pub(super) use self::forced_splits::ForcedSplits;
pub(crate) use self::members::MemberSettings;
pub(super) use self::members::Members;
pub(super) use self::names::{Devices, Metrics, one_of};
pub(super) use self::numbers::{Flag, Integers, Limit, Numbers, QuantileLevels};

pub(super) trait Parser {
    type Output;

    /// The allowed values, in words that complete "it must be ...".
    fn expected(&self) -> String;

    /// Returns `None` for a value that is not allowed.
    fn parse(&self, value: &Value) -> Option<Self::Output>;

    /// The canonical form of a parsed value, which models record. `None` stands for "not set".
    fn to_value(&self, parsed: &Self::Output) -> Option<Value>;

    /// Like [`parse`](Self::parse), with an error that names the parameter.
    fn parse_parameter(&self, name: &str, value: &Value) -> Result<Self::Output> {
        self.parse(value).ok_or_else(|| invalid_value(name, value, &self.expected()))
    }
}

pub(super) fn invalid_value(name: &str, value: &Value, expected: &str) -> Error {
    error!(Parameter, "{name} is {value}, but must be {expected}")
}

/// A list. A single item counts as a list of one.
pub(super) struct OneOrMany<P>(pub(super) P);

impl<P: Parser> Parser for OneOrMany<P> {
    type Output = Vec<P::Output>;

    fn expected(&self) -> String {
        format!("{}; or a list of those", self.0.expected())
    }

    fn parse(&self, value: &Value) -> Option<Self::Output> {
        match value {
            Value::List(items) => items.iter().map(|item| self.0.parse(item)).collect(),
            single => self.0.parse(single).map(|item| vec![item]),
        }
    }

    fn to_value(&self, items: &Self::Output) -> Option<Value> {
        let values: Vec<Value> = items.iter().filter_map(|item| self.0.to_value(item)).collect();
        (!values.is_empty()).then_some(values.into())
    }
}

/// A parameter whose default is `None`.
pub(super) struct Optional<P>(pub(super) P);

impl<P: Parser> Parser for Optional<P> {
    type Output = Option<P::Output>;

    fn expected(&self) -> String {
        self.0.expected()
    }

    fn parse(&self, value: &Value) -> Option<Self::Output> {
        self.0.parse(value).map(Some)
    }

    fn to_value(&self, parsed: &Self::Output) -> Option<Value> {
        // Here an empty list differs from "not set", so it must be recorded.
        Some(self.0.to_value(parsed.as_ref()?).unwrap_or(Value::List(Vec::new())))
    }
}
