//! The values of parameters, as any interface gives them and as a model records them.

use std::fmt;

use boskage_data::{ColumnKey, Level};

/// The value of a parameter. Numbers, text and lists of them all convert into it.
///
/// ```
/// # use boskage_model::Value;
/// assert_eq!(Value::from([[0, 1], [2, 3]]).to_string(), "[[0, 1], [2, 3]]");
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// Yes or no.
    Bool(bool),
    /// A whole number.
    Integer(i128),
    /// Any number.
    Float(f64),
    /// A name, or a number written as text.
    Text(String),
    /// Several values.
    List(Vec<Value>),
    /// Keys with their values.
    Map(Vec<(Value, Value)>),
}

macro_rules! conversions {
    ($($from:ty => |$value:ident| $converted:expr),+ $(,)?) => {$(
        impl From<$from> for Value {
            fn from($value: $from) -> Self {
                $converted
            }
        }
    )+};
}

conversions! {
    bool => |value| Self::Bool(value),
    i32 => |value| Self::Integer(value.into()),
    i64 => |value| Self::Integer(value.into()),
    u64 => |value| Self::Integer(value.into()),
    usize => |value| Self::Integer(value as i128),
    f64 => |value| Self::Float(value),
    &str => |value| Self::Text(value.to_owned()),
    String => |value| Self::Text(value),
    ColumnKey => |key| match key {
        ColumnKey::Position(position) => position.into(),
        ColumnKey::Name(name) => name.into(),
    },
    Level => |level| match level {
        Level::Bool(value) => Self::Bool(value),
        Level::Integer(value) => Self::Integer(value),
        Level::Text(text) => Self::Text(text.to_string()),
        number => Self::Float(number.as_number().unwrap_or(f64::NAN)),
    },
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(values: Vec<T>) -> Self {
        Self::List(values.into_iter().map(T::into).collect())
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(values: [T; N]) -> Self {
        Vec::from(values).into()
    }
}

impl Value {
    /// The value as a category or class, if it can be one. For this project's other crates; not a
    /// stable interface.
    #[doc(hidden)]
    pub fn to_level(&self) -> Option<Level> {
        match *self {
            Self::Bool(value) => Some(Level::Bool(value)),
            Self::Integer(value) => Some(Level::Integer(value)),
            Self::Float(value) => Level::from_number(value),
            Self::Text(ref text) => Some(text.as_str().into()),
            Self::List(_) | Self::Map(_) => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::List(values) => {
                let values: Vec<String> = values.iter().map(Self::to_string).collect();
                write!(f, "[{}]", values.join(", "))
            }
            Self::Map(pairs) => {
                let pairs: Vec<String> =
                    pairs.iter().map(|(key, value)| format!("{key}: {value}")).collect();
                write!(f, "{{{}}}", pairs.join(", "))
            }
        }
    }
}
