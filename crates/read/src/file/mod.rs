//! Data files, told apart by their content and read whole or in batches.
//!
//! Only the command line reads files, so messages name its flags as the way out.

mod batch;
mod csv;
mod flags;
mod input;
mod libsvm;
mod missing;
mod panics;
mod parquet;
mod selection;
mod warnings;
mod workbook;

use std::io::Read;
use std::iter;
use std::path::{Path, PathBuf};

use boskage_runtime::{Result, error};

pub use batch::{FileBatch, RowLocations};
use csv::Origin;
pub use csv::{DateFormat, Delimiter, Dialect, Encoding, format_time, is_number, kind_spelled_by};
pub use flags::{bare_flag, flag, is_unprintable};
use input::{Input, unreadable};
pub use selection::{ColumnSelection, fold_name};
use warnings::Warnings;

/// About how many cells a streamed batch has, and how many numbers are predicted for it.
const CELLS_PER_BATCH: usize = 1 << 20;

/// A file whose format is known, and whose rows are still to be read.
pub struct DataFile<'d> {
    name: String,
    content: Content,
    dialect: &'d Dialect,
    warnings: Warnings,
}

enum Content {
    Csv(Input),
    Workbook(Input),
    Parquet(Input),
    ParquetFolder(PathBuf),
    Libsvm(Input),
}

/// How much of a file one batch holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    Whole,
    /// At most this many rows, and fewer if they are wide.
    Rows(usize),
}

impl Extent {
    fn rows(self, width: usize) -> usize {
        match self {
            Self::Whole => usize::MAX,
            Self::Rows(rows) => rows.min(CELLS_PER_BATCH / width.max(1)).max(1),
        }
    }

    /// The most text that a batch is made from.
    fn bytes(self) -> usize {
        if self == Self::Whole { usize::MAX } else { 32 * CELLS_PER_BATCH }
    }
}

/// The reader of one format.
trait Source {
    /// The next rows, of which there is at least one, unless the file has ended.
    fn next_batch(&mut self) -> Result<Option<FileBatch>>;
}

impl<'d> DataFile<'d> {
    /// Opens the file or folder at `path`, or standard input for `-`. `warn` hears of what is read in a way
    /// that the user may not expect.
    pub fn open(path: &Path, dialect: &'d Dialect, warn: fn(&str)) -> Result<Self> {
        let (name, content) = if path.is_dir() {
            (path.display().to_string(), Content::ParquetFolder(path.into()))
        } else {
            let (name, input) = Input::open(path)?;
            let content = Content::of(input).map_err(|error| error.within(&name))?;
            (name, content)
        };
        let warnings = Warnings::new(&name, warn);
        for list in dialect.missing.iter().filter(|word| word.contains(',')) {
            let flag = flag("missing", list);
            warnings.say(format_args!("{flag} is one value; for several, repeat the flag"));
        }
        Ok(Self { name, content, dialect, warnings })
    }

    /// How messages refer to the file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// All the rows, of which there is at least one.
    pub fn read(self, selection: &ColumnSelection<'_>) -> Result<FileBatch> {
        let name = self.name.clone();
        let read = || {
            let batch = self.into_source(selection, Extent::Whole)?.next_batch()?;
            batch.ok_or_else(|| error!(Data, "it has no rows of data"))
        };
        read().map_err(|error: boskage_runtime::Error| error.within(name))
    }

    /// The rows in batches of bounded size, which leave room for `outputs` results for each row.
    pub fn stream(
        self,
        selection: &ColumnSelection<'_>,
        outputs: usize,
    ) -> Result<impl Iterator<Item = Result<FileBatch>> + use<'d>> {
        let name = self.name.clone();
        let extent = Extent::Rows(CELLS_PER_BATCH / outputs.max(1));
        let mut source =
            self.into_source(selection, extent).map_err(|error| error.within(&name))?;
        let mut next = move || source.next_batch().map_err(|error| error.within(&name));
        Ok(iter::from_fn(move || next().transpose()))
    }

    fn into_source(
        self,
        selection: &ColumnSelection<'_>,
        extent: Extent,
    ) -> Result<Box<dyn Source + 'd>> {
        let Self { content, dialect, warnings, .. } = self;
        let origin = match content {
            Content::Csv(input) => Origin::Text(input),
            Content::Workbook(input) => {
                Origin::Sheet(workbook::choose_sheet(input, dialect, selection, &warnings)?)
            }
            Content::Parquet(input) => {
                return Ok(Box::new(parquet::Reader::of_file(
                    input, dialect, selection, extent, warnings,
                )?));
            }
            Content::ParquetFolder(path) => {
                return Ok(Box::new(parquet::Reader::of_folder(
                    &path, dialect, selection, extent, warnings,
                )?));
            }
            Content::Libsvm(input) => {
                return Ok(Box::new(libsvm::Reader::new(
                    input, dialect, selection, extent, warnings,
                )?));
            }
        };
        Ok(Box::new(csv::Reader::new(origin, dialect, selection, extent, warnings)?))
    }
}

impl Content {
    fn of(mut input: Input) -> Result<Self> {
        let mut start = Vec::new();
        input.preview()?.take(1 << 16).read_to_end(&mut start).map_err(unreadable)?;
        Ok(match &start[..] {
            // The magic number of Parquet is also a likely name for a column.
            [b'P', b'A', b'R', b'1', next, ..] if !matches!(next, b' '..|b'\t'| b'\n' | b'\r') => {
                Self::Parquet(input)
            }
            // A zip archive, as .xlsx and .ods are, or the compound file of .xls.
            [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => Self::Workbook(input),
            text if libsvm::recognizes(&String::from_utf8_lossy(text)) => Self::Libsvm(input),
            _ => Self::Csv(input),
        })
    }
}
