//! What `predict` and `explain` share: rows stream through a model, and CSV comes out.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use boskage::{Booster, Result};
use boskage_model::Model;
use boskage_read::file::{ColumnSelection, DataFile, FileBatch};
use boskage_runtime::bail;
use clap::Args;

use crate::machine::MachineFlags;
use crate::reading::{ColumnFlags, DialectFlags, blame, column_names};
use crate::sheet::Sheet;
use crate::{console, destination, draft};

#[derive(Args)]
pub(crate) struct Query {
    /// A model file of Boskage, XGBoost or LightGBM
    model: PathBuf,
    /// A CSV, Parquet or LibSVM file, a Parquet folder, a workbook, or - for standard input
    data: PathBuf,
    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How many of the model's rounds to use [default: its best, or else all]
    #[arg(long, value_name = "COUNT")]
    rounds: Option<usize>,
    #[command(flatten)]
    pub(crate) machine: MachineFlags,
    /// Columns to write before the results
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    copy: Vec<String>,
    #[command(flatten)]
    pub(crate) columns: ColumnFlags,
    #[command(flatten)]
    pub(crate) dialect: DialectFlags,
}

impl Query {
    /// The model, and how many of its rounds to use. The output may not be one of `more_inputs`.
    pub(crate) fn load(&self, more_inputs: Option<&PathBuf>) -> Result<(Booster, usize)> {
        if let Some(path) = self.output() {
            destination::check_for_sheet(
                path,
                [&self.model, &self.data].into_iter().chain(more_inputs),
            )?;
        }
        let booster = Booster::load(&self.model)?;
        let (rounds, trained) =
            (self.rounds.unwrap_or(booster.model().rounds_in_use()), booster.rounds());
        if rounds > trained {
            bail!(Parameter, "--rounds is {rounds}, but the model has {trained}");
        }
        Ok((booster, rounds))
    }

    fn output(&self) -> Option<&Path> {
        self.output.as_deref().filter(|&path| path != Path::new("-"))
    }

    /// Has `answer` write the copied columns, and those with the `names`, for each batch of rows.
    /// It may hold `width` numbers for each.
    pub(crate) fn answer(
        &self,
        model: &Model,
        names: &[String],
        width: usize,
        mut answer: impl FnMut(&FileBatch, &mut Sheet<'_>) -> Result<()>,
    ) -> Result<()> {
        let selection = ColumnSelection {
            schema: Some(&model.schema),
            needed: Some(&model.needed_features()),
            offsets: &column_names(&self.columns.offset),
            ignored: &column_names(&self.columns.ignore),
            copied: &column_names(&self.copy),
            ..ColumnSelection::default()
        };
        if let Some(name) = selection.copied.iter().find(|name| names.contains(name)) {
            bail!(Parameter, "--copy would write a second column {name:?}; rename it");
        }
        let dialect = self.dialect.dialect(Some(model));
        let file = DataFile::open(&self.data, &dialect, console::warn)?;
        let file_name = file.name().to_owned();
        let write = |sink: &mut dyn Write, sink_name, is_terminal| {
            let header = [selection.copied, names].concat();
            let mut sheet = Sheet::new(sink, sink_name, header).for_terminal(is_terminal);
            for batch in file.stream(&selection, width)? {
                let batch = batch?;
                answer(&batch, &mut sheet)
                    .map_err(|error| blame(error, &file_name, &batch.locations))?;
                sheet.flush()?;
            }
            sheet.flush()
        };
        let Some(path) = self.output() else {
            let (mut sink, name) = (io::stdout().lock(), Path::new(console::STANDARD_OUTPUT));
            return write(&mut sink, name, io::stdout().is_terminal());
        };
        draft::stream_to(path, |sink, is_terminal| write(sink, path, is_terminal))
    }
}
