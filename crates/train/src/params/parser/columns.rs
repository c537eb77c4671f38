//! Parsers of the parameters that refer to columns. Whether the columns exist is checked later, in
//! `setup`, when the table is known.

use boskage_data::ColumnKey;
use boskage_model::Value;

use super::numbers::to_integer;
use super::{Integers, Parser};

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

/// The value of `monotone_constraints`. A sign is 1 for increasing, -1 for decreasing, or 0 for no
/// constraint.
#[derive(Clone, Debug, PartialEq)]
pub enum Monotone {
    /// One sign for each column, in order.
    EveryColumn(Vec<i8>),
    /// A column that is not listed has no constraint.
    Listed(Vec<(ColumnKey, i8)>),
}

pub(crate) struct MonotoneConstraints;

impl Parser for MonotoneConstraints {
    type Output = Monotone;

    fn expected(&self) -> String {
        "a list with -1, 0 or 1 for each column, or a mapping from columns to those".into()
    }

    fn parse(&self, value: &Value) -> Option<Monotone> {
        let parse_sign = |sign: &Value| Integers(-1..=1).parse(sign).map(|sign: i32| sign as i8);
        let parse_entry =
            |(column, sign): &(Value, Value)| Some((Columns.parse(column)?, parse_sign(sign)?));
        Some(match value {
            Value::List(signs) => {
                Monotone::EveryColumn(signs.iter().map(parse_sign).collect::<Option<_>>()?)
            }
            Value::Map(entries) => {
                Monotone::Listed(entries.iter().map(parse_entry).collect::<Option<_>>()?)
            }
            single => Monotone::EveryColumn(vec![parse_sign(single)?]),
        })
    }

    fn to_value(&self, constraints: &Monotone) -> Option<Value> {
        let sign_value = |sign: &i8| Value::from(i32::from(*sign));
        let entry = |(column, sign): &(ColumnKey, i8)| (column.clone().into(), sign_value(sign));
        Some(match constraints {
            Monotone::EveryColumn(signs) => Value::List(signs.iter().map(sign_value).collect()),
            Monotone::Listed(entries) => Value::Map(entries.iter().map(entry).collect()),
        })
    }
}
