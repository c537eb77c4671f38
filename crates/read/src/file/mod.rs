//! Data files, recognised by their content and read whole or in batches.
//!
//! Messages name the command's flags as the remedy. Its only other user, the compatibility layers, reads
//! plain files of numbers.

mod batch;
mod column_names;
mod csv;
mod flags;
mod input;
mod libsvm;
mod missing;
mod panics;
mod parquet;
mod plan;
mod selection;
mod side_files;
mod warnings;
mod workbook;

use std::io::Read;
use std::iter;
use std::path::{Path, PathBuf};

use boskage_runtime::{Result, error};

pub use batch::{FileBatch, RowLocations};
pub use column_names::fold_name;
use csv::RecordSource;
pub use csv::{Delimiter, Dialect, Encoding};
pub use flags::{bare_flag, flag, is_unprintable};
use input::{Input, read_error};
pub use panics::is_catching_panics;
pub use selection::ColumnSelection;
use side_files::WithSideFiles;
use warnings::Warnings;

/// The approximate maximum of cells in a streamed batch, and of values predicted for it.
const CELLS_PER_BATCH: usize = 1 << 20;

/// A file whose format is known, and whose rows are still to be read.
pub struct DataFile<'d> {
    name: String,
    path: PathBuf,
    format: Format,
    dialect: &'d Dialect,
    warnings: Warnings,
}

/// A file's format, with its input.
enum Format {
    Csv(Input),
    Workbook(Input),
    Parquet(Input),
    ParquetFolder(PathBuf),
    Libsvm(Input),
}

/// How much of a file one batch holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BatchSize {
    Whole,
    /// At most this many rows, and fewer if they are wide.
    Rows(usize),
}

impl BatchSize {
    /// The maximum number of rows, if each has `width` cells.
    fn rows(self, width: usize) -> usize {
        match self {
            Self::Whole => usize::MAX,
            Self::Rows(rows) => rows.min(CELLS_PER_BATCH / width.max(1)).max(1),
        }
    }

    /// The maximum amount of text.
    fn bytes(self) -> usize {
        if self == Self::Whole { usize::MAX } else { 32 * CELLS_PER_BATCH }
    }
}

/// What the reader of every format is made from, besides its input.
struct ReaderSetup<'d, 's> {
    dialect: &'d Dialect,
    selection: &'s ColumnSelection<'s>,
    batch_size: BatchSize,
    warnings: Warnings,
}

/// The reader of one format.
trait BatchReader {
    /// The next batch, which has at least one row. `None` at the end of the file.
    fn next_batch(&mut self) -> Result<Option<FileBatch>>;
}

impl<'d> DataFile<'d> {
    /// Opens the file or folder at `path`, or standard input for `-`. `warn` receives a message
    /// about anything that is read in a way that the user may not expect.
    pub fn open(path: &Path, dialect: &'d Dialect, warn: fn(&str)) -> Result<Self> {
        let (name, format) = if path.is_dir() {
            (path.display().to_string(), Format::ParquetFolder(path.into()))
        } else {
            let (name, input) = Input::open(path)?;
            let format = Format::detect(input).map_err(|error| error.within(&name))?;
            (name, format)
        };
        let warnings = Warnings::new(&name, warn);
        for list in dialect.missing.iter().filter(|word| word.contains(',')) {
            let flag = flag("missing", list);
            warnings.warn(format_args!("{flag} is one value; for several, repeat the flag"));
        }
        Ok(Self { name, path: path.into(), format, dialect, warnings })
    }

    /// How messages refer to the file.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_libsvm(&self) -> bool {
        matches!(self.format, Format::Libsvm(_))
    }

    /// All the rows, of which there is at least one.
    pub fn read(self, selection: &ColumnSelection<'_>) -> Result<FileBatch> {
        let name = self.name.clone();
        let read = || {
            let batch = self.into_batch_reader(selection, BatchSize::Whole)?.next_batch()?;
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
        let batch_size = BatchSize::Rows(CELLS_PER_BATCH / outputs.max(1));
        let mut reader =
            self.into_batch_reader(selection, batch_size).map_err(|error| error.within(&name))?;
        let mut next = move || reader.next_batch().map_err(|error| error.within(&name));
        Ok(iter::from_fn(move || next().transpose()))
    }

    fn into_batch_reader(
        self,
        selection: &ColumnSelection<'_>,
        batch_size: BatchSize,
    ) -> Result<Box<dyn BatchReader + 'd>> {
        let Self { path, format, dialect, warnings, .. } = self;
        let may_have_side_files =
            matches!(format, Format::Csv(_) | Format::Libsvm(_)) && path.is_file();
        let setup = ReaderSetup { dialect, selection, batch_size, warnings: warnings.clone() };
        let reader: Box<dyn BatchReader + 'd> = match format {
            Format::Csv(input) => Box::new(csv::Reader::new(RecordSource::Text(input), setup)?),
            Format::Workbook(input) => {
                let sheet = workbook::choose_sheet(input, dialect, selection, &setup.warnings)?;
                Box::new(csv::Reader::new(RecordSource::Sheet(sheet), setup)?)
            }
            Format::Parquet(input) => Box::new(parquet::Reader::of_file(input, setup)?),
            Format::ParquetFolder(path) => Box::new(parquet::Reader::of_folder(&path, setup)?),
            Format::Libsvm(input) => Box::new(libsvm::Reader::new(input, setup)?),
        };
        if may_have_side_files && (selection.needs_labels || selection.needs_side_files) {
            return Ok(Box::new(WithSideFiles::new(reader, &path, batch_size, warnings)?));
        }
        Ok(reader)
    }
}

impl Format {
    /// Detects the format from the first bytes.
    fn detect(mut input: Input) -> Result<Self> {
        let mut start = Vec::new();
        input.preview()?.take(1 << 16).read_to_end(&mut start).map_err(read_error)?;
        Ok(match &start[..] {
            // Parquet's magic number is also a plausible column name, so the next byte must not be
            // text.
            [b'P', b'A', b'R', b'1', next, ..] if !matches!(next, b' '..|b'\t'| b'\n' | b'\r') => {
                Self::Parquet(input)
            }
            // A zip archive, as .xlsx and .ods are, or the compound file of .xls.
            [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => Self::Workbook(input),
            text if libsvm::recognises(&String::from_utf8_lossy(text)) => Self::Libsvm(input),
            _ => Self::Csv(input),
        })
    }
}
