//! `boskage predict`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use boskage::{Booster, Device, Error, Output, Result};
use boskage_read::file::{DataFile, Dialect, Selection};
use boskage_runtime::{OutputFile, bail, ensure};
use clap::{Args, ValueEnum};

use crate::reading::{ColumnFlags, DialectFlags, blame, check_offsets, column_names};
use crate::results::{Layout, ResultWriter};
use crate::{console, destination};

/// Write a model's predictions for a table, as CSV
#[derive(Args)]
pub(crate) struct Predict {
    /// A model that train saved
    model: PathBuf,
    /// A CSV, TSV, Parquet or LibSVM file, or - for standard input
    data: PathBuf,
    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write for each row
    #[arg(long, value_enum, default_value_t = ResultKind::Value)]
    kind: ResultKind,
    /// Where to predict: cpu, cuda, or cuda:N for GPU number N
    #[arg(long, default_value_t = Device::Cpu)]
    device: Device,
    /// The number of threads; 0 is as many as help
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    #[arg(value_parser = clap::value_parser!(u16).range(..=1024))]
    n_jobs: u16,
    /// Columns to write before the predictions
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    copy: Vec<String>,
    #[command(flatten)]
    columns: ColumnFlags,
    #[command(flatten)]
    dialect: DialectFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum ResultKind {
    /// The prediction; for a classifier, the class and the probabilities
    Value,
    /// The sum of the trees, before any transform
    Margin,
    /// For each tree, the node where the row ends
    Leaf,
}

impl Predict {
    pub(crate) fn run(self) -> Result<()> {
        let Some(path) = self.output.clone().filter(|path| path != Path::new("-")) else {
            return self.write(io::stdout().lock(), Path::new(console::STANDARD_OUTPUT));
        };
        destination::check(&path, [&self.model, &self.data])?;
        let mut file = OutputFile::create(&path)?;
        self.write(&mut file, &path)?;
        file.commit()
    }

    fn write(self, sink: impl Write, sink_name: &Path) -> Result<()> {
        let booster = Booster::load(&self.model)?;
        let model = booster.model();
        let selection = Selection {
            schema: Some(&model.schema),
            offsets: &column_names(&self.columns.offset),
            ignored: &column_names(&self.columns.ignore),
            copied: &column_names(&self.copy),
            ..Selection::default()
        };
        let layout = match self.kind {
            ResultKind::Value => Layout::of_values(model),
            ResultKind::Margin => Layout::Margins,
            ResultKind::Leaf => Layout::Leaves,
        };
        if layout.output() != Output::Leaf {
            check_offsets(model, selection.offsets)?;
        }
        let names = layout.names(model);
        ensure!(!names.is_empty(), Parameter, "the model has no trees, and so no leaves");
        if let Some(name) = selection.copied.iter().find(|name| names.contains(name)) {
            bail!(Parameter, "--copy would write a second column {name:?}; rename it");
        }

        let dialect = Dialect::from(self.dialect);
        let file = DataFile::open(&self.data, &dialect, console::warn)?;
        let file_name = file.name().to_owned();
        let batches = file.stream(&selection, names.len().max(model.outputs()))?;
        let unwritable = |cause| Error::io("write", sink_name, cause);
        let header = selection.copied.iter().chain(&names).cloned().collect();
        let mut writer = ResultWriter::new(sink, header, layout, model);
        for batch in batches {
            let batch = batch?;
            let mut predictor = booster.predictor().output(layout.output());
            predictor = predictor.device(self.device).n_jobs(self.n_jobs.into());
            if let Some(offsets) = &batch.offsets {
                predictor = predictor.offsets(offsets);
            }
            let predictions = predictor.predict(&batch.table);
            let predictions =
                predictions.map_err(|error| blame(error, &file_name, &batch.places))?;
            writer.write(&batch.copies, predictions.rows()).map_err(unwritable)?;
        }
        writer.finish().map_err(unwritable)
    }
}
