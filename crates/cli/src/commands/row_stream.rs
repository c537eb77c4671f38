//! What `predict` and `explain` share: batches of rows stream through a model, and CSV comes out.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use boskage::{Booster, Result};
use boskage_read::file::{ColumnSelection, DataFile, FileBatch};
use boskage_runtime::{bail, ensure};
use clap::Args;

use super::device_flags::DeviceFlags;
use crate::input::{ColumnFlags, DialectFlags, column_names, locate};
use crate::output::{CsvWriter, console, paths, signals};

#[derive(Args)]
pub(crate) struct RowStream {
    /// A model file of Boskage, XGBoost or LightGBM
    model: PathBuf,
    /// A CSV, Parquet or LibSVM file, a Parquet folder, a workbook, or - for standard input
    data: PathBuf,
    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The number of rounds to use [default: the best under early stopping, or else all]
    #[arg(long, value_name = "COUNT")]
    rounds: Option<usize>,
    #[command(flatten)]
    pub(crate) run_on: DeviceFlags,
    /// Columns to copy to the output, before the results
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    copy: Vec<String>,
    #[command(flatten)]
    pub(crate) columns: ColumnFlags,
    #[command(flatten)]
    pub(crate) dialect: DialectFlags,
}

impl RowStream {
    /// Loads the model, after checking that the output is none of the inputs, `other_input` included.
    pub(crate) fn load_model(&self, other_input: Option<&PathBuf>) -> Result<Booster> {
        if let Some(path) = self.output_path() {
            let inputs = [&self.model, &self.data].into_iter().chain(other_input);
            paths::check_csv_output(path, inputs)?;
        }
        Booster::load(&self.model)
    }

    /// The number of the model's rounds to use.
    pub(crate) fn rounds(&self, booster: &Booster) -> Result<usize> {
        let (rounds, trained) = (self.rounds.unwrap_or(booster.best_rounds()), booster.rounds());
        ensure!(rounds <= trained, Parameter, "--rounds is {rounds}, but the model has {trained}");
        Ok(rounds)
    }

    /// `None` stands for standard output.
    fn output_path(&self) -> Option<&Path> {
        self.output.as_deref().filter(|&path| path != Path::new("-"))
    }

    /// Writes the header, and calls `write_batch` for each batch of rows. Each line that it writes
    /// must have the copied columns and then the `result_names`.
    ///
    /// `numbers_per_row` is how many results it holds in memory for a row, which sizes the batches.
    pub(crate) fn for_each_batch(
        &self,
        booster: &Booster,
        result_names: &[String],
        numbers_per_row: usize,
        mut write_batch: impl FnMut(&FileBatch, &mut CsvWriter<'_>) -> Result<()>,
    ) -> Result<()> {
        let selection = ColumnSelection {
            schema: Some(booster.schema()),
            needed: Some(booster.needed_features()),
            offsets: &column_names(&self.columns.offset),
            ignored: &column_names(&self.columns.ignore),
            copied: &column_names(&self.copy),
            ..ColumnSelection::default()
        };
        if let Some(name) = selection.copied.iter().find(|name| result_names.contains(name)) {
            bail!(Parameter, "--copy would write a second column {name:?}; rename it");
        }
        let dialect = self.dialect.dialect(Some(booster));
        let file = DataFile::open(&self.data, &dialect, console::warn)?;
        let file_name = file.name().to_owned();

        let write_all = |sink: &mut dyn Write, sink_name, is_terminal| {
            let header = [selection.copied, result_names].concat();
            let mut csv = CsvWriter::new(sink, sink_name, header).for_terminal(is_terminal);
            for batch in file.stream(&selection, numbers_per_row)? {
                let batch = batch?;
                write_batch(&batch, &mut csv)
                    .map_err(|error| locate(error, &file_name, &batch.locations))?;
                csv.flush()?;
            }
            csv.flush()
        };
        match self.output_path() {
            Some(path) => signals::write_whole_file(path, |sink, is_terminal| {
                write_all(sink, path, is_terminal)
            }),
            None => {
                let name = Path::new(console::STANDARD_OUTPUT);
                write_all(&mut io::stdout().lock(), name, io::stdout().is_terminal())
            }
        }
    }
}
