//! `boskage explain`.

use std::path::{Path, PathBuf};

use boskage::{Booster, Result, Table};
use boskage_read::file::{ColumnSelection, DataFile};
use clap::Args;

use super::note_on_binary_margin;
use super::row_stream::RowStream;
use crate::input::{column_names, locate};
use crate::output::{CsvWriter, console};

/// Write the SHAP values of each row, its features' contributions to its margin, as CSV
#[derive(Args)]
pub(crate) struct Explain {
    /// Write SHAP interaction values, with a line for each feature
    #[arg(long)]
    interactions: bool,
    /// Give the features that are derived from dates and text their own values
    #[arg(long)]
    derived: bool,
    /// Rows to measure against [default: the training rows, whose cover the trees record]
    #[arg(long, value_name = "FILE")]
    background: Option<PathBuf>,
    #[command(flatten)]
    stream: RowStream,
}

impl Explain {
    pub(crate) fn run(self) -> Result<()> {
        let stream = &self.stream;
        let booster = stream.load_model(self.background.as_ref())?;
        let rounds = stream.rounds(&booster)?;
        stream.columns.check_offsets(&booster)?;
        let background = self.background.as_ref().map(|path| self.read_background(path, &booster));
        let background = background.transpose()?;
        let mut explainer = booster
            .explainer()
            .interactions(self.interactions)
            .derived(self.derived)
            .rounds(rounds)
            .device(stream.run_on.device)
            .n_jobs(stream.run_on.n_jobs.into());
        if let Some(table) = &background {
            explainer = explainer.background(table);
        }

        note_on_binary_margin(&booster).into_iter().for_each(console::note);
        let layout = Layout::new(&booster, &self);
        let numbers_per_row = layout.lines_per_row() * layout.numbers_per_line();
        let mut rows_written = 0;
        stream.for_each_batch(&booster, &layout.column_names(), numbers_per_row, |batch, csv| {
            let explanations = match &batch.offsets {
                Some(offsets) => explainer.clone().offsets(offsets).explain(&batch.table),
                None => explainer.explain(&batch.table),
            }?;
            for (row, values) in explanations.rows().enumerate() {
                rows_written += 1;
                for (line, numbers) in values.chunks(layout.numbers_per_line()).enumerate() {
                    batch.copies.iter().try_for_each(|column| csv.text(&column[row]))?;
                    layout.write_keys(rows_written, line, csv)?;
                    csv.numbers(numbers)?;
                    csv.end_line()?;
                }
            }
            Ok(())
        })
    }

    /// The table is checked here so that an error names this file and not the one to explain.
    fn read_background(&self, path: &Path, booster: &Booster) -> Result<Table<'static>> {
        let columns = &self.stream.columns;
        let selection = ColumnSelection {
            schema: Some(booster.schema()),
            needed: Some(booster.needed_features()),
            ignored: &column_names(&[&columns.ignore[..], &columns.offset].concat()),
            ..ColumnSelection::default()
        };
        let dialect = self.stream.dialect.dialect(Some(booster));
        let file = DataFile::open(path, &dialect, console::warn)?;
        let name = file.name().to_owned();
        let batch = file.read(&selection)?;
        booster
            .check_table(&batch.table)
            .map_err(|error| locate(error, &name, &batch.locations))?;
        Ok(batch.table)
    }
}

/// The shape of the CSV. Each input row gets a line for each output or, with interactions, one for
/// each output and each feature or bias. The key columns `row`, `output` and `feature` then tell the
/// lines apart.
struct Layout {
    features: Vec<String>,
    outputs: Vec<String>,
    has_interactions: bool,
}

impl Layout {
    fn new(booster: &Booster, flags: &Explain) -> Self {
        let has_interactions = flags.interactions;
        let features = match booster.feature_names() {
            _ if flags.derived => booster.derived_feature_names(),
            Some(names) => names.to_vec(),
            None => (0..booster.features()).map(|position| position.to_string()).collect(),
        };
        // A binary classifier has two class names for its one output.
        let mut outputs = booster.output_names();
        outputs.truncate(booster.outputs());
        Self { features, outputs, has_interactions }
    }

    fn numbers_per_line(&self) -> usize {
        self.features.len() + 1
    }

    fn lines_per_output(&self) -> usize {
        if self.has_interactions { self.numbers_per_line() } else { 1 }
    }

    fn lines_per_row(&self) -> usize {
        self.outputs.len() * self.lines_per_output()
    }

    fn column_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        names.extend((self.lines_per_row() > 1).then(|| "row".to_owned()));
        names.extend((self.outputs.len() > 1).then(|| "output".to_owned()));
        names.extend(self.has_interactions.then(|| "feature".to_owned()));
        names.extend(self.features.iter().map(|feature| format!("shap_{feature}")));
        names.push("bias".to_owned());
        names
    }

    /// `row_number` counts from 1, and `line` from 0 within the row.
    fn write_keys(&self, row_number: usize, line: usize, csv: &mut CsvWriter<'_>) -> Result<()> {
        if self.lines_per_row() > 1 {
            csv.text(&row_number.to_string())?;
        }
        if self.outputs.len() > 1 {
            csv.text(&self.outputs[line / self.lines_per_output()])?;
        }
        if self.has_interactions {
            let feature = self.features.get(line % self.lines_per_output());
            csv.text(feature.map_or("bias", String::as_str))?;
        }
        Ok(())
    }
}
