//! What the user says of a text file. Whatever is left unsaid, the file must make clear.

use std::str::FromStr;

use boskage_runtime::{Error, Result, bail, error};
use jiff::civil::{Date, date};
use jiff::fmt::strtime::BrokenDownTime;

#[derive(Clone, Debug, Default)]
pub struct Dialect {
    pub encoding: Encoding,
    pub delimiter: Option<Delimiter>,
    /// Counted from 1.
    pub header_line: Option<u64>,
    pub decimal_mark: Option<DecimalMark>,
    pub date_format: Option<DateFormat>,
    /// Spellings of a missing value, besides the usual ones.
    pub missing: Vec<String>,
    /// Usual spellings of a missing value that are values in this file.
    pub not_missing: Vec<String>,
}

/// The encoding of a file that has no byte-order mark.
#[derive(Clone, Copy, Debug)]
pub struct Encoding(pub(super) &'static encoding_rs::Encoding);

impl Default for Encoding {
    fn default() -> Self {
        Self(encoding_rs::UTF_8)
    }
}

impl FromStr for Encoding {
    type Err = Error;

    fn from_str(label: &str) -> Result<Self> {
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(Self).ok_or_else(
            || {
                error!(
                    Parameter,
                    "it must be a name such as utf-8, utf-16le, windows-1252 or shift_jis"
                )
            },
        )
    }
}

/// The character between cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delimiter(pub(super) u8);

impl FromStr for Delimiter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.as_bytes() {
            b"tab" | b"\\t" => Ok(Self(b'\t')),
            &[byte] if !b"\"\r\n".contains(&byte) => Ok(Self(byte)),
            _ => bail!(Parameter, "it must be tab, or one ASCII character that is not a quote"),
        }
    }
}

/// What stands before the fraction of a number. The other mark may group its thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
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

/// A `strftime` pattern for the date at the start of a cell.
#[derive(Clone, Debug)]
pub struct DateFormat(String);

impl DateFormat {
    /// The date, and the rest of the text.
    pub(super) fn read<'t>(&self, text: &'t str) -> Option<(Date, &'t str)> {
        let (fields, length) = BrokenDownTime::parse_prefix(&self.0, text).ok()?;
        Some((fields.to_date().ok()?, text.get(length..)?))
    }
}

impl FromStr for DateFormat {
    type Err = Error;

    fn from_str(pattern: &str) -> Result<Self> {
        const SAMPLE: Date = date(2001, 11, 23);
        let format = Self(pattern.to_owned());
        // A pattern with a time in it cannot write a bare date, and one without a day loses it.
        let written = BrokenDownTime::from(SAMPLE).to_string(pattern).ok();
        match written.and_then(|text| Some(format.read(&text)?.0)) {
            Some(SAMPLE) => Ok(format),
            _ => bail!(
                Parameter,
                "it must give the day, month and year and no time, as %d/%m/%Y does"
            ),
        }
    }
}
