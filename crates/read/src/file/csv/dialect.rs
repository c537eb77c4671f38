//! The options for reading a text file. Whatever they leave unset is inferred from the file.

use std::str::FromStr;

use boskage_data::spelling::DateFormat;
use boskage_data::{CsvNotation, DecimalMark};
use boskage_runtime::{Error, Result, bail, error};

#[derive(Clone, Debug, Default)]
pub struct Dialect {
    pub encoding: Encoding,
    pub delimiter: Option<Delimiter>,
    /// The header's line, counted from 1.
    pub header_line: Option<u64>,
    pub has_no_header: bool,
    /// The sheet of a workbook.
    pub sheet: Option<String>,
    pub decimal_mark: Option<DecimalMark>,
    pub date_format: Option<DateFormat>,
    /// Spellings of a missing value, besides the usual ones.
    pub missing: Vec<String>,
    /// Usual spellings of a missing value that are values in this file.
    pub not_missing: Vec<String>,
    /// The notation that a model stored. It applies wherever no flag and no cell says otherwise.
    pub kept: CsvNotation,
}

impl Dialect {
    pub(super) fn may_have_title(&self) -> bool {
        self.header_line.is_none() && !self.has_no_header
    }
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

/// What stands between cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delimiter {
    Character(u8),
    /// One or more spaces, as between fixed-width columns.
    Spaces,
}

impl FromStr for Delimiter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.as_bytes() {
            b"tab" | b"\\t" => Ok(Self::Character(b'\t')),
            b"spaces" => Ok(Self::Spaces),
            &[byte] if !b"\"\r\n".contains(&byte) => Ok(Self::Character(byte)),
            _ => bail!(
                Parameter,
                "it must be tab, spaces, or one ASCII character that is not a quote"
            ),
        }
    }
}
