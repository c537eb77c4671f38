//! Numbers, dates and times that are written as text: in the cells of a CSV file, or in a column of
//! strings.

pub mod ambiguity;
mod date_format;
pub mod number;
mod profile;
mod reader;
pub mod time;

pub use self::date_format::DateFormat;
pub use self::profile::SpellingProfile;
pub use self::reader::SpellingReader;
pub(crate) use self::reader::{NEEDS_NO_ZONE, NEEDS_ZONE};

/// What programs write in place of a missing value.
pub const USUAL_MISSING_MARKERS: [&str; 17] = [
    "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "Null", "None",
    "\\N", "-", "?", ".",
];

fn is_missing(cell: &str) -> bool {
    cell.is_empty() || USUAL_MISSING_MARKERS.contains(&cell)
}
