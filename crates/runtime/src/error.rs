//! The error type of every crate. A message names the thing, the value and the way out.

use std::{fmt, io, path::Path};

use crate::ColumnKey;

/// The result of anything in Boskage that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A parameter is unknown, out of range or in conflict with another.
    Parameter,
    /// A table, label, weight or offset cannot be used as it is, or is
    /// [too large for memory](Error::is_out_of_memory).
    Data,
    /// Bytes that should hold a model do not, or hold one that this release cannot read.
    ModelFile,
    /// The operating system refused to read or write.
    Io,
    /// The GPU is missing, full or failed.
    Device,
    /// Another worker of the fit has failed, or cannot be reached.
    Cluster,
    /// The caller asked for the work to stop.
    Interrupted,
}

/// A failure, with a message that says what to do about it.
///
/// A program should rely on its [`kind`](Self::kind) and on fields such as [`row`](Self::row). The
/// message is for people, and a later release may word it differently. A custom loss or metric can
/// return one too:
///
/// ```
/// # use boskage_runtime::{Error, ErrorKind};
/// let error = Error::new(ErrorKind::Data, "a price is negative");
/// assert_eq!(error.kind(), ErrorKind::Data);
/// ```
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    /// Where the error arose, innermost first. These are printed before the message.
    contexts: Vec<Context>,
    message: String,
    io_error: Option<io::Error>,
    is_out_of_memory: bool,
    worker: Option<usize>,
}

#[derive(Debug)]
enum Context {
    Text(String),
    EvalSet(String),
    Column(ColumnKey),
    /// The `name`, such as "line 7", is printed in place of the index.
    Row {
        index: usize,
        name: Option<String>,
    },
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            contexts: Vec::new(),
            message: message.into(),
            io_error: None,
            is_out_of_memory: false,
            worker: None,
        }))
    }

    /// What the error is about.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The index, from 0, of the row at fault in the table that was given. On a cluster, it counts
    /// only one worker's rows.
    pub fn row(&self) -> Option<usize> {
        self.0.contexts.iter().find_map(|context| match context {
            Context::Row { index, .. } => Some(*index),
            _ => None,
        })
    }

    /// The table's column at fault. Labels, weights and offsets that come beside the table have none.
    pub fn column(&self) -> Option<&ColumnKey> {
        self.0.contexts.iter().find_map(|context| match context {
            Context::Column(column) => Some(column),
            _ => None,
        })
    }

    /// The name of the evaluation set at fault.
    pub fn set(&self) -> Option<&str> {
        self.0.contexts.iter().find_map(|context| match context {
            Context::EvalSet(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// The rank of the cluster's worker at fault.
    pub fn worker(&self) -> Option<usize> {
        self.0.worker
    }

    /// Whether the job was refused because it needs more memory than the process can have.
    pub fn is_out_of_memory(&self) -> bool {
        self.0.is_out_of_memory
    }

    /// The operating system's own error, for an [`ErrorKind::Io`].
    pub fn io_error(&self) -> Option<&io::Error> {
        self.0.io_error.as_ref()
    }
}

/// How Boskage's own crates build errors.
#[doc(hidden)]
impl Error {
    /// A failure to `action` ("read", "write") the file at `path`.
    pub fn io(action: &str, path: &Path, cause: io::Error) -> Self {
        let message = format!("cannot {action} {}: {cause}", path.display());
        let mut error = Self::new(ErrorKind::Io, message);
        error.0.io_error = Some(cause);
        error
    }

    pub(crate) fn out_of_memory(message: String) -> Self {
        let mut error = Self::new(ErrorKind::Data, message);
        error.0.is_out_of_memory = true;
        error
    }

    /// Puts `context`, such as a file's name, in front of the message.
    #[must_use]
    pub fn within(self, context: impl fmt::Display) -> Self {
        self.with_context(Context::Text(context.to_string()))
    }

    #[must_use]
    pub fn in_row(self, index: usize) -> Self {
        self.with_context(Context::Row { index, name: None })
    }

    #[must_use]
    pub fn in_column(self, column: impl Into<ColumnKey>) -> Self {
        self.with_context(Context::Column(column.into()))
    }

    #[must_use]
    pub fn in_set(self, name: &str) -> Self {
        self.with_context(Context::EvalSet(name.into()))
    }

    fn with_context(mut self, context: Context) -> Self {
        self.0.contexts.push(context);
        self
    }

    /// Records the worker at fault. The message must name it already.
    #[must_use]
    pub fn on_worker(mut self, rank: usize) -> Self {
        self.0.worker = Some(rank);
        self
    }

    /// Prints the row under the name that `name_of` gives its index, such as "line 7".
    #[must_use]
    pub fn name_row(mut self, name_of: impl Fn(usize) -> Option<String>) -> Self {
        for context in &mut self.0.contexts {
            if let Context::Row { index, name: name @ None } = context {
                *name = name_of(*index);
            }
        }
        self
    }

    /// Removes the outermost context if it is the evaluation set `name`, and returns whether it was.
    pub fn take_set(&mut self, name: &str) -> bool {
        let is_set =
            |context: &mut Context| matches!(context, Context::EvalSet(set) if set == name);
        self.0.contexts.pop_if(is_set).is_some()
    }

    /// Turns the error into one about the parameter `name`.
    #[must_use]
    pub fn about_parameter(mut self, name: &str) -> Self {
        self.0.kind = ErrorKind::Parameter;
        self.within(name)
    }
}

/// As in `set "valid": column "age", row 17: the message`.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, context) in self.0.contexts.iter().rev().enumerate() {
            if position > 0 {
                f.write_str(if matches!(context, Context::Row { .. }) { ", " } else { ": " })?;
            }
            match context {
                Context::Text(text) | Context::Row { name: Some(text), .. } => f.write_str(text),
                Context::EvalSet(name) => write!(f, "set {name:?}"),
                Context::Column(column) => write!(f, "{column}"),
                Context::Row { index, name: None } => write!(f, "row {index}"),
            }?;
        }
        if !self.0.contexts.is_empty() {
            f.write_str(": ")?;
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// Makes an [`Error`] from an [`ErrorKind`] variant and a format string. For bad data in one row,
/// write `Row(row)` or `Row("label", row)` in place of the kind.
#[macro_export]
macro_rules! error {
    (Row($row:expr), $($message:tt)+) => {
        $crate::error!(Data, $($message)+).in_row($row)
    };
    (Row($context:expr, $row:expr), $($message:tt)+) => {
        $crate::error!(Row($row), $($message)+).within($context)
    };
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`error!`] from the enclosing function.
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

/// Returns an [`error!`] from the enclosing function unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::bail!($($error)+);
        }
    }};
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_row_column_set_and_worker_can_be_read_back() {
        let error =
            error!(Row(17), "it is no number").in_column("age").in_set("valid").on_worker(2);
        assert_eq!(error.to_string(), "set \"valid\": column \"age\", row 17: it is no number");
        assert_eq!((error.row(), error.column()), (Some(17), Some(&"age".into())));
        assert_eq!((error.set(), error.worker()), (Some("valid"), Some(2)));

        let plain = error!(Data, "row 3 is only mentioned");
        assert_eq!((plain.row(), plain.column(), plain.set()), (None, None, None));
    }

    #[test]
    fn a_row_is_renamed_whatever_the_text_around_it_says() {
        let mut error = error!(Row("row 1: a", 2), "row 0: b").in_set("new.csv");
        assert_eq!(error.to_string(), "set \"new.csv\": row 1: a, row 2: row 0: b");
        assert!(!error.take_set("old.csv") && error.take_set("new.csv"));
        let error = error.name_row(|row| Some(format!("line {}", row + 5)));
        assert_eq!(error.to_string(), "row 1: a, line 7: row 0: b");
        assert_eq!(error.row(), Some(2));
    }
}
