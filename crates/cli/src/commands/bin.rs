//! `boskage bin`.

use std::path::PathBuf;

use boskage::{Batches, Params, Result};
use boskage_data::CsvNotation;
use boskage_read::file::ColumnSelection;
use clap::Args;

use crate::input::{DialectFlags, LabelFlags, column_names};
use crate::output::console::{self, counted};
use crate::output::{paths, signals};

/// Bin tables of any size into one dataset file, which train can read instead of them
#[derive(Args)]
pub(crate) struct Bin {
    /// CSV files, workbooks, or Parquet files or folders with the same columns, or - for standard input
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Where to save the dataset
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The maximum number of bins for a numeric column, not counting the one for missing values
    #[arg(long, value_name = "COUNT", default_value_t = 255)]
    #[arg(value_parser = clap::value_parser!(u16).range(2..))]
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
        paths::check_output(&self.output, &self.data)?;
        let selection = ColumnSelection {
            categorical: &column_names(&self.categorical),
            ..ColumnSelection::default()
        };
        let dialect = self.dialect.dialect(None);
        let mut batches = Batches::new()?;
        let mut notations = Vec::new();
        for path in &self.data {
            for batch in self.labels.stream(path, &dialect, selection)? {
                let batch = batch?;
                notations.extend(batch.notation.clone());
                batches = batches.append(&batch.data).map_err(|error| batch.locate(error))?;
            }
        }

        let params = Params::new().max_bin(self.max_bin.into());
        let data = batches
            .read_with(self.dialect.missing_numbers(None), CsvNotation::shared_by(&notations))
            .finish(&params)?;
        signals::save_uninterrupted(&self.output, || data.save(&self.output, &params))?;
        let rows = counted(data.table().rows(), "row");
        let features = counted(data.table().columns(), "feature");
        console::note(format_args!("Saved {rows} and {features} to {}", self.output.display()));
        Ok(())
    }
}
