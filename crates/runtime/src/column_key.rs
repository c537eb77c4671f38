//! How users and errors refer to a column of a table.

use std::fmt;

/// A column, by position from 0 or by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ColumnKey {
    /// By position, from 0.
    Position(usize),
    /// By name.
    Name(String),
}

impl From<usize> for ColumnKey {
    fn from(position: usize) -> Self {
        Self::Position(position)
    }
}

impl From<&str> for ColumnKey {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl From<String> for ColumnKey {
    fn from(name: String) -> Self {
        Self::Name(name)
    }
}

impl fmt::Display for ColumnKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Position(position) => write!(f, "column {position}"),
            Self::Name(name) => write!(f, "column {name:?}"),
        }
    }
}
