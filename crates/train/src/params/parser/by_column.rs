//! The parameters that give each column a value, as `monotone_constraints` does.

use std::fmt::Debug;

use boskage_data::{ColumnKey, Level, Levels, Schema};
use boskage_model::Value;
use boskage_runtime::{Result, ensure};

use super::{Columns, Integers, Parser};

#[derive(Clone, Debug, PartialEq)]
pub enum ByColumn<T> {
    /// One value for each column, in order.
    EveryColumn(Vec<T>),
    Listed(Vec<(ColumnKey, T)>),
}

impl<T: Clone + Debug + PartialEq> ByColumn<T> {
    /// A value for each column of the `schema`. Those that are not listed get the `default`.
    pub(crate) fn resolve(&self, schema: &Schema, default: T) -> Result<Vec<T>> {
        let columns = schema.kinds().len();
        match self {
            Self::EveryColumn(values) => {
                ensure!(
                    values.len() == columns,
                    Parameter,
                    "it has {} entries for {columns} columns; give one for each, or a mapping from \
                     columns to their values",
                    values.len()
                );
                Ok(values.clone())
            }
            Self::Listed(pairs) => {
                // A column can be listed twice: by its name and by its position.
                let mut values = vec![None; columns];
                for (key, value) in pairs {
                    let earlier = *values[schema.position(key)?].get_or_insert(value);
                    ensure!(
                        earlier == value,
                        Parameter,
                        "it gives {key} both {earlier:?} and {value:?}; keep one"
                    );
                }
                Ok(values.into_iter().map(|value| value.unwrap_or(&default).clone()).collect())
            }
        }
    }
}

pub(crate) struct PerColumn<P>(pub(crate) P);

impl<P: Parser> Parser for PerColumn<P> {
    type Output = ByColumn<P::Output>;

    fn expected(&self) -> String {
        format!(
            "a list with an entry for each column, or a mapping from columns to entries, of which each is {}",
            self.0.expected()
        )
    }

    fn parse(&self, value: &Value) -> Option<Self::Output> {
        let parse = |value| self.0.parse(value);
        Some(match value {
            Value::List(values) => {
                ByColumn::EveryColumn(values.iter().map(parse).collect::<Option<_>>()?)
            }
            Value::Map(pairs) => {
                let pairs =
                    pairs.iter().map(|(column, value)| Columns.parse(column).zip(parse(value)));
                ByColumn::Listed(pairs.collect::<Option<_>>()?)
            }
            single => ByColumn::EveryColumn(vec![parse(single)?]),
        })
    }

    fn to_value(&self, by_column: &Self::Output) -> Option<Value> {
        let to_value = |entry| self.0.to_value(entry).unwrap_or(Value::List(Vec::new()));
        Some(match by_column {
            ByColumn::EveryColumn(entries) => Value::List(entries.iter().map(to_value).collect()),
            ByColumn::Listed(pairs) => Value::Map(
                pairs
                    .iter()
                    .map(|(column, entry)| (column.clone().into(), to_value(entry)))
                    .collect(),
            ),
        })
    }
}

/// A monotone constraint: 1 for increasing, -1 for decreasing, or 0 for none.
pub(crate) struct Signs;

impl Parser for Signs {
    type Output = i8;

    fn expected(&self) -> String {
        "-1, 0 or 1".into()
    }

    fn parse(&self, value: &Value) -> Option<i8> {
        Integers(-1..=1).parse(value).map(|sign: i32| sign as i8)
    }

    fn to_value(&self, sign: &i8) -> Option<Value> {
        Some(i32::from(*sign).into())
    }
}

/// A column's categories, from the lowest to the highest.
pub(crate) struct CategoryOrder;

impl Parser for CategoryOrder {
    type Output = Vec<Level>;

    fn expected(&self) -> String {
        format!("a list of up to {} distinct categories", u16::MAX)
    }

    fn parse(&self, value: &Value) -> Option<Vec<Level>> {
        let Value::List(listed) = value else { return None };
        let order: Vec<Level> = listed.iter().map(Value::to_level).collect::<Option<_>>()?;
        let distinct = Levels::from_iter(order.iter().cloned()).len();
        (distinct == order.len() && distinct <= u16::MAX.into()).then_some(order)
    }

    fn to_value(&self, order: &Vec<Level>) -> Option<Value> {
        Some(order.clone().into())
    }
}
