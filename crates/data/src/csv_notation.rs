//! How a CSV file writes its numbers and dates.

use std::str::FromStr;

use boskage_runtime::{Error, Result, bail};
use serde::{Deserialize, Serialize};

/// What a model stores about its training file, so that it reads `1,234` or `03/04/2025` in a later
/// file in the same way. For a file with nothing ambiguous, every field is unset.
///
/// The order of fields and variants is part of the dataset format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CsvNotation {
    pub decimal_mark: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
    /// A `strftime` pattern.
    pub date_format: Option<String>,
}

/// What stands before the fraction of a number. The other mark may group its thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// How to read a date such as 03/04/2025.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl CsvNotation {
    pub fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    /// Takes whatever it leaves unset from `other`.
    #[must_use]
    pub fn or(self, other: &Self) -> Self {
        Self {
            decimal_mark: self.decimal_mark.or(other.decimal_mark),
            date_order: self.date_order.or(other.date_order),
            date_format: self.date_format.or_else(|| other.date_format.clone()),
        }
    }

    /// The notation of several files together: each convention on which all that have one agree.
    pub fn shared_by(files: &[Self]) -> Self {
        fn agreed<T: PartialEq>(mut given: impl Iterator<Item = T>) -> Option<T> {
            given.next().filter(|first| given.all(|other| other == *first))
        }
        Self {
            decimal_mark: agreed(files.iter().filter_map(|file| file.decimal_mark)),
            date_order: agreed(files.iter().filter_map(|file| file.date_order)),
            date_format: agreed(files.iter().filter_map(|file| file.date_format.clone())),
        }
    }
}

impl FromStr for DecimalMark {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => bail!(Parameter, "it must be point or comma"),
        }
    }
}
