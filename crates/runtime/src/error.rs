//! The one error type. A message names the thing, the value and the way out.

use std::{fmt, io, path::Path};

/// The result of anything in Boskage that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A parameter is unknown, out of range or at odds with another.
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
/// A program should go by its [`kind`](Self::kind). The message is for people, and a later release
/// may word it otherwise. A loss or a metric of your own can fail with one too:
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
    /// Where it arose, from the innermost outwards.
    places: Vec<Place>,
    message: String,
    cause: Option<io::Error>,
    is_out_of_memory: bool,
}

/// Rows and sets are kept apart from text, for a caller that knows them by other names.
#[derive(Debug)]
enum Place {
    Text(String),
    Set(String),
    Row(usize),
    /// A row, as the caller knows it.
    Line(String),
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let (places, message) = (Vec::new(), message.into());
        Self(Box::new(Details { kind, places, message, cause: None, is_out_of_memory: false }))
    }

    /// A failure to `action` ("read", "write") the file at `path`.
    #[doc(hidden)]
    pub fn io(action: &str, path: &Path, cause: io::Error) -> Self {
        let mut error =
            Self::new(ErrorKind::Io, format!("cannot {action} {}: {cause}", path.display()));
        error.0.cause = Some(cause);
        error
    }

    /// A job that was refused because it would not fit in memory.
    pub(crate) fn out_of_memory(message: String) -> Self {
        let mut error = Self::new(ErrorKind::Data, message);
        error.0.is_out_of_memory = true;
        error
    }

    /// The same error, with the place where it arose put in front of its message.
    #[doc(hidden)]
    #[must_use]
    pub fn within(self, place: impl fmt::Display) -> Self {
        self.at(Place::Text(place.to_string()))
    }

    /// The same for a row, by its index in the table.
    #[doc(hidden)]
    #[must_use]
    pub fn in_row(self, row: usize) -> Self {
        self.at(Place::Row(row))
    }

    /// The same for an evaluation set.
    #[doc(hidden)]
    #[must_use]
    pub fn in_set(self, name: &str) -> Self {
        self.at(Place::Set(name.into()))
    }

    fn at(mut self, place: Place) -> Self {
        self.0.places.push(place);
        self
    }

    /// The same error, with its row under the `name` that the user would look for, if it has one.
    #[doc(hidden)]
    #[must_use]
    pub fn name_row(mut self, name: impl Fn(usize) -> Option<String>) -> Self {
        for place in &mut self.0.places {
            if let Place::Row(row) = place
                && let Some(line) = name(*row)
            {
                *place = Place::Line(line);
            }
        }
        self
    }

    /// Whether it arose in the evaluation set `wanted`, which it then no longer names.
    #[doc(hidden)]
    pub fn take_set(&mut self, wanted: &str) -> bool {
        self.0.places.pop_if(|place| matches!(place, Place::Set(name) if name == wanted)).is_some()
    }

    /// The same failure, laid at the door of the parameter `name`.
    #[doc(hidden)]
    #[must_use]
    pub fn about_parameter(mut self, name: &str) -> Self {
        self.0.kind = ErrorKind::Parameter;
        self.within(name)
    }

    /// What the error is about.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the job was refused because it needs more memory than the process can have.
    pub fn is_out_of_memory(&self) -> bool {
        self.0.is_out_of_memory
    }

    /// The operating system's own error, for an [`ErrorKind::Io`].
    pub fn io_error(&self) -> Option<&io::Error> {
        self.0.cause.as_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for place in self.0.places.iter().rev() {
            let before_row = if separator.is_empty() { "" } else { ", " };
            match place {
                Place::Text(text) => write!(f, "{separator}{text}"),
                Place::Set(name) => write!(f, "{separator}set {name:?}"),
                Place::Row(row) => write!(f, "{before_row}row {row}"),
                Place::Line(line) => write!(f, "{before_row}{line}"),
            }?;
            separator = ": ";
        }
        write!(f, "{separator}{}", self.0.message)
    }
}

impl std::error::Error for Error {}

/// Makes an [`Error`] from an [`ErrorKind`] variant and a format string. For the data of one row,
/// `Row(row)` or `Row("label", row)` stands in place of the kind.
#[macro_export]
macro_rules! error {
    (Row($row:expr), $($message:tt)+) => {
        $crate::error!(Data, $($message)+).in_row($row)
    };
    (Row($column:expr, $row:expr), $($message:tt)+) => {
        $crate::error!(Row($row), $($message)+).within($column)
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
    fn a_row_is_renamed_whatever_the_text_around_it_says() {
        let mut error = error!(Row("row 1: a", 2), "row 0: b").in_set("new.csv");
        assert_eq!(error.to_string(), "set \"new.csv\": row 1: a, row 2: row 0: b");
        assert!(!error.take_set("old.csv") && error.take_set("new.csv"));
        let error = error.name_row(|row| Some(format!("line {}", row + 5)));
        assert_eq!(error.to_string(), "row 1: a, line 7: row 0: b");
    }
}
