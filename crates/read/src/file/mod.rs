//! Data files, told apart by their content and read whole or in batches.
//!
//! Only the command line reads files, so messages name its flags as the way out.

mod batch;
mod csv;
mod input;
mod libsvm;
mod panics;
mod parquet;
mod selection;
mod warnings;

use std::io::Read;
use std::iter;
use std::path::Path;

use boskage_runtime::{Result, bail, ensure};

pub use batch::{Batch, Places};
pub use csv::{
    DateFormat, DecimalMark, Delimiter, Dialect, Encoding, disguise, is_number, spell_time,
};
use input::{Input, unreadable};
pub use selection::Selection;
use warnings::Warnings;

/// About how many cells a streamed batch has, and how many numbers are predicted for it.
const CELLS_PER_BATCH: usize = 1 << 20;

/// A file whose format is known, and whose rows are still to be read.
pub struct DataFile<'d> {
    name: String,
    input: Input,
    format: Format,
    dialect: &'d Dialect,
    warnings: Warnings,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Csv,
    Parquet,
    Libsvm,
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
    /// The next rows. There are none only at the end of the file.
    fn next_batch(&mut self) -> Result<Batch>;
}

impl<'d> DataFile<'d> {
    /// Opens the file at `path`, or standard input for `-`. `warn` hears of what is read in a way
    /// that the user may not expect.
    pub fn open(path: &Path, dialect: &'d Dialect, warn: fn(&str)) -> Result<Self> {
        let (name, mut input) = Input::open(path)?;
        let format = Format::of(&mut input).map_err(|error| error.within(&name))?;
        let warnings = Warnings::new(&name, warn);
        if format != Format::Csv && !dialect.missing.is_empty() {
            warnings.say("it is not a CSV file, so --missing does not apply to it");
        }
        for list in dialect.missing.iter().filter(|word| word.contains(',')) {
            warnings
                .say(format_args!("--missing {list:?} is one value; for several, repeat the flag"));
        }
        Ok(Self { name, input, format, dialect, warnings })
    }

    /// How messages refer to the file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// All the rows, of which there is at least one.
    pub fn read(self, selection: &Selection<'_>) -> Result<Batch> {
        let name = self.name.clone();
        let read = || {
            let batch = self.into_source(selection, Extent::Whole)?.next_batch()?;
            ensure!(batch.table.rows() > 0, Data, "it has no rows of data");
            Ok(batch)
        };
        read().map_err(|error: boskage_runtime::Error| error.within(name))
    }

    /// The rows in batches of bounded size, which leave room for `outputs` results for each row.
    pub fn stream(
        self,
        selection: &Selection<'_>,
        outputs: usize,
    ) -> Result<impl Iterator<Item = Result<Batch>> + use<'d>> {
        let name = self.name.clone();
        let extent = Extent::Rows(CELLS_PER_BATCH / outputs.max(1));
        let mut source =
            self.into_source(selection, extent).map_err(|error| error.within(&name))?;
        Ok(iter::from_fn(move || match source.next_batch() {
            Ok(batch) if batch.table.rows() == 0 => None,
            outcome => Some(outcome.map_err(|error| error.within(&name))),
        }))
    }

    fn into_source(
        self,
        selection: &Selection<'_>,
        extent: Extent,
    ) -> Result<Box<dyn Source + 'd>> {
        let Self { input, dialect, warnings, .. } = self;
        Ok(match self.format {
            Format::Csv => Box::new(csv::Reader::new(input, dialect, selection, extent, warnings)?),
            Format::Parquet => Box::new(parquet::Reader::new(input, selection, extent, warnings)?),
            Format::Libsvm => {
                Box::new(libsvm::Reader::new(input, dialect, selection, extent, warnings)?)
            }
        })
    }
}

impl Format {
    fn of(input: &mut Input) -> Result<Self> {
        let mut start = Vec::new();
        input.preview()?.take(1 << 16).read_to_end(&mut start).map_err(unreadable)?;
        Ok(match &start[..] {
            // The magic number of Parquet is also a likely name for a column.
            [b'P', b'A', b'R', b'1', next, ..] if !matches!(next, b' '..|b'\t'| b'\n' | b'\r') => {
                Self::Parquet
            }
            [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => {
                bail!(Data, "it is a workbook or a zip archive; save or unpack the table as CSV")
            }
            text if libsvm::recognizes(&String::from_utf8_lossy(text)) => Self::Libsvm,
            _ => Self::Csv,
        })
    }
}
