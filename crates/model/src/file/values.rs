//! Converts parameter values and categories to and from their messages.

use boskage_data::{Level, Levels};
use boskage_runtime::{Error, Result, bail, error};

use super::convert::read_all;
use super::messages::{self, Content};
use crate::Value;

impl From<&Value> for messages::Value {
    fn from(value: &Value) -> Self {
        let content = match value {
            Value::Bool(value) => Content::Bool(*value),
            Value::Integer(value) => i64::try_from(*value)
                .map_or_else(|_| Content::LargeInteger(value.to_string()), Content::Integer),
            Value::Float(value) => Content::Float(*value),
            Value::Text(text) => Content::Text(text.clone()),
            Value::List(values) => {
                Content::List(messages::List { values: values.iter().map(Into::into).collect() })
            }
            Value::Map(pairs) => {
                let values = pairs.iter().flat_map(|(key, value)| [key.into(), value.into()]);
                Content::Map(messages::List { values: values.collect() })
            }
        };
        Self { content: Some(content) }
    }
}

impl TryFrom<messages::Value> for Value {
    type Error = Error;

    fn try_from(value: messages::Value) -> Result<Self> {
        let malformed = || error!(ModelFile, "a value is malformed");
        Ok(match value.content.ok_or_else(malformed)? {
            Content::Bool(value) => Self::Bool(value),
            Content::Integer(value) => value.into(),
            Content::LargeInteger(digits) => {
                Self::Integer(digits.parse().map_err(|_| malformed())?)
            }
            Content::Float(value) => Self::Float(value),
            Content::Text(text) => Self::Text(text),
            Content::List(list) => Self::List(read_all(list.values)?),
            Content::Map(list) => match read_all::<_, Self>(list.values)?.as_chunks() {
                (pairs, []) => {
                    Self::Map(pairs.iter().cloned().map(|[key, value]| (key, value)).collect())
                }
                _ => return Err(malformed()),
            },
        })
    }
}

pub(super) fn write_params(params: &[(String, Value)]) -> Vec<messages::Param> {
    let write = |(name, value): &(String, Value)| messages::Param {
        name: name.clone(),
        value: Some(value.into()),
    };
    params.iter().map(write).collect()
}

pub(super) fn read_params(params: Vec<messages::Param>) -> Result<Vec<(String, Value)>> {
    let read =
        |param: messages::Param| Ok((param.name, param.value.unwrap_or_default().try_into()?));
    params.into_iter().map(read).collect()
}

pub(super) fn write_levels(levels: &Levels) -> Vec<messages::Value> {
    levels.iter().map(|level| (&Value::from(level.clone())).into()).collect()
}

pub(super) fn read_levels(values: Vec<messages::Value>) -> Result<Levels> {
    let levels: Option<Vec<Level>> = read_all(values)?.iter().map(Value::to_level).collect();
    match levels {
        // Codes are positions, so sorting a list that is out of order would change their meaning.
        Some(levels) if levels.is_sorted_by(|a, b| a < b) => Ok(levels.into_iter().collect()),
        _ => bail!(ModelFile, "its categories or classes are out of order"),
    }
}
