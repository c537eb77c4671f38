//! Parsers of the parameters that refer to columns. Whether the columns exist is checked later, in
//! `setup`, when the table is known.

use boskage_data::ColumnKey;
use boskage_model::{Operator, Value};

use super::numbers::to_integer;
use super::{OneOrMany, Parser};

pub(crate) struct Columns;

impl Parser for Columns {
    type Output = ColumnKey;

    fn expected(&self) -> String {
        "a column, by name or by position".into()
    }

    fn parse(&self, value: &Value) -> Option<ColumnKey> {
        match value {
            Value::Text(name) => Some(name.as_str().into()),
            position => usize::try_from(to_integer(position)?).ok().map(ColumnKey::Position),
        }
    }

    fn to_value(&self, column: &ColumnKey) -> Option<Value> {
        Some(column.clone().into())
    }
}

/// Columns that are either listed or left to be found in the table.
#[derive(Clone, Debug, PartialEq)]
pub enum ColumnChoice {
    /// It is replaced by a list before a fit is set up.
    Auto,
    Listed(Vec<ColumnKey>),
}

impl ColumnChoice {
    pub(crate) const NONE: Self = Self::Listed(Vec::new());

    pub(crate) fn listed(&self) -> &[ColumnKey] {
        if let Self::Listed(columns) = self { columns } else { &[] }
    }
}

/// A column that is named `auto` or `none` is given in a list.
pub(crate) enum AutoOr {
    OneColumn,
    Columns,
}

impl Parser for AutoOr {
    type Output = ColumnChoice;

    fn expected(&self) -> String {
        match self {
            Self::OneColumn => format!("auto, none, or {}", Columns.expected()),
            Self::Columns => format!("auto, none, or {}", OneOrMany(Columns).expected()),
        }
    }

    fn parse(&self, value: &Value) -> Option<ColumnChoice> {
        match value {
            Value::Text(word) if word == "auto" => Some(ColumnChoice::Auto),
            Value::Text(word) if word == "none" => Some(ColumnChoice::NONE),
            _ => (OneOrMany(Columns).parse(value))
                .filter(|columns| columns.len() <= 1 || matches!(self, Self::Columns))
                .map(ColumnChoice::Listed),
        }
    }

    fn to_value(&self, choice: &ColumnChoice) -> Option<Value> {
        let ColumnChoice::Listed(columns) = choice else { return Some("auto".into()) };
        let only = columns.first().and_then(|column| Columns.to_value(column));
        let is_plain = |only: &Value| self.parse(only).as_ref() == Some(choice);
        let only = only.filter(|only| matches!(self, Self::OneColumn) && is_plain(only));
        only.or_else(|| OneOrMany(Columns).to_value(columns))
    }
}

pub(crate) struct ColumnGroups;

impl Parser for ColumnGroups {
    type Output = Vec<Vec<ColumnKey>>;

    fn expected(&self) -> String {
        "a list of lists of columns, by name or by position".into()
    }

    fn parse(&self, value: &Value) -> Option<Self::Output> {
        let Value::List(groups) = value else { return None };
        let parse_group = |group: &Value| {
            let Value::List(columns) = group else { return None };
            columns.iter().map(|column| Columns.parse(column)).collect()
        };
        groups.iter().map(parse_group).collect()
    }

    fn to_value(&self, groups: &Self::Output) -> Option<Value> {
        (!groups.is_empty()).then(|| groups.clone().into())
    }
}

/// One feature of `arithmetic`.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    pub(crate) operator: Operator,
    pub(crate) operands: [ColumnKey; 2],
}

impl From<Formula> for Value {
    fn from(Formula { operator, operands: [left, right] }: Formula) -> Self {
        Self::List(vec![left.into(), operator.symbol().to_string().into(), right.into()])
    }
}

pub(crate) struct Formulas;

impl Parser for Formulas {
    type Output = Vec<Formula>;

    fn expected(&self) -> String {
        "a list of lists, each of a column, one of +, -, * and /, and another column".into()
    }

    fn parse(&self, value: &Value) -> Option<Self::Output> {
        let Value::List(formulas) = value else { return None };
        let parse_formula = |formula: &Value| {
            let Value::List(parts) = formula else { return None };
            let [left, Value::Text(symbol), right] = &parts[..] else { return None };
            let is_named = |operator: &Operator| symbol.parse() == Ok(operator.symbol());
            let operator = Operator::ALL.into_iter().find(is_named)?;
            Some(Formula { operator, operands: [Columns.parse(left)?, Columns.parse(right)?] })
        };
        formulas.iter().map(parse_formula).collect()
    }

    fn to_value(&self, formulas: &Self::Output) -> Option<Value> {
        (!formulas.is_empty()).then(|| formulas.clone().into())
    }
}
