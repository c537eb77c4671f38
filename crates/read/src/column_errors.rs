//! One error for all the columns that cannot be read, so that the user can fix them all at once.

use std::fmt::Write;

use boskage_runtime::{Error, Result};

/// Further columns are only named, since they probably fail for the same reasons.
const MAX_EXPLAINED: usize = 20;

/// The value of each named column, or one error about all that failed. Each column's own error must
/// name the column already.
pub(crate) fn collect_columns<'n, T>(
    outcomes: impl IntoIterator<Item = (&'n str, Result<T>)>,
) -> Result<Vec<T>> {
    let (mut values, mut failures) = (Vec::new(), Vec::new());
    for (name, outcome) in outcomes {
        match outcome {
            Ok(value) => values.push(value),
            Err(error) => failures.push((name, error)),
        }
    }
    if failures.len() <= 1 {
        return failures.pop().map_or(Ok(values), |(_, error)| Err(error));
    }
    let mut message = format!("{} columns cannot be read:", failures.len());
    for (index, (name, error)) in failures.iter().enumerate() {
        let written = match index {
            ..MAX_EXPLAINED => write!(message, "\n  {error}"),
            MAX_EXPLAINED => write!(message, "\n  and also {name:?}"),
            _ => write!(message, ", {name:?}"),
        };
        written.expect("a string takes any text");
    }
    Err(Error::new(failures[0].1.kind(), message))
}
