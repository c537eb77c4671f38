//! `boskage bin`.

use std::path::PathBuf;

use boskage::{Batches, Params, Result};
use boskage_data::CsvNotation;
use boskage_read::file::ColumnSelection;
use clap::Args;

use crate::console::{self, counted};
use crate::labels::LabelFlags;
use crate::reading::{DialectFlags, column_names};
use crate::{destination, draft};

/// Turn tables of any size into one binned dataset, which train reads in their place
#[derive(Args)]
pub(crate) struct Bin {
    /// CSV files, workbooks, or Parquet files or folders with the same columns, or - for standard input
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Where to save the dataset
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The most bins for a numeric column, not counting the one for missing values
    #[arg(long, value_name = "COUNT", default_value_t = 255, value_parser = clap::value_parser!(u16).range(2..))]
    max_bin: u16,
    #[command(flatten)]
    labels: LabelFlags,
    /// Columns whose values are categories, even if they look like numbers
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    categorical: Vec<String>,
    #[command(flatten)]
    dialect: DialectFlags,
}

impl Bin {
    pub(crate) fn run(self) -> Result<()> {
        destination::check(&self.output, &self.data)?;
        let selection = ColumnSelection {
            categorical: &column_names(&self.categorical),
            ..ColumnSelection::default()
        };
        let dialect = self.dialect.dialect(None);
        let mut batches = Batches::new()?;
        let mut notations = Vec::new();
        for path in &self.data {
            for part in self.labels.stream(path, &dialect, selection)? {
                let part = part?;
                notations.extend(part.notation.clone());
                batches = batches.append(&part.dataset()?).map_err(|error| part.blame(error))?;
            }
        }
        let params = Params::new().max_bin(self.max_bin.into());
        let notation = CsvNotation::shared_by(&notations);
        let data =
            batches.read_with(self.dialect.missing_numbers(None), notation).finish(&params)?;
        draft::finishing(&self.output, || data.save(&self.output, &params))?;
        let (rows, columns) =
            (counted(data.table().rows(), "row"), counted(data.table().columns(), "feature"));
        console::note(format_args!("Saved {rows} and {columns} to {}", self.output.display()));
        Ok(())
    }
}
