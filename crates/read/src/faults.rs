//! One error for all the columns that cannot be read, so that the user can mend them in one go.

use std::fmt::Write;

use boskage_runtime::{Error, Result};

/// The columns after so many are only named, since they likely fail for the same reasons.
const EXPLAINED: usize = 20;

/// The value of each named column, or else an error about all those that failed. Each of their
/// errors names its column already.
pub(crate) fn every_column<'n, T>(
    outcomes: impl IntoIterator<Item = (&'n str, Result<T>)>,
) -> Result<Vec<T>> {
    let (mut values, mut faults) = (Vec::new(), Vec::new());
    for (name, outcome) in outcomes {
        match outcome {
            Ok(value) => values.push(value),
            Err(error) => faults.push((name, error)),
        }
    }
    if faults.len() <= 1 {
        return faults.pop().map_or(Ok(values), |(_, error)| Err(error));
    }
    let mut message = format!("{} columns cannot be read:", faults.len());
    for (index, (name, error)) in faults.iter().enumerate() {
        let written = match index {
            ..EXPLAINED => write!(message, "\n  {error}"),
            EXPLAINED => write!(message, "\n  and also {name:?}"),
            _ => write!(message, ", {name:?}"),
        };
        written.expect("a string takes any text");
    }
    Err(Error::new(faults[0].1.kind(), message))
}
