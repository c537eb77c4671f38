//! `boskage report`.

use std::path::PathBuf;

use boskage::{Booster, Result};
use boskage_runtime::OutputFile;
use clap::Args;

use crate::input::{DialectFlags, LabelFlags};
use crate::output::{console, paths, signals};

/// Write a report on a model for a reviewer, as one HTML file
#[derive(Args)]
pub(crate) struct Report {
    /// A model file of Boskage, XGBoost or LightGBM
    model: PathBuf,
    /// A CSV, Parquet or LibSVM file, a Parquet folder, a workbook, or - for standard input
    data: PathBuf,
    /// Where to write it
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    dialect: DialectFlags,
}

impl Report {
    pub(crate) fn run(mut self) -> Result<()> {
        let output = &self.output;
        paths::check_output(output, [&self.model, &self.data])?;
        let booster = Booster::load(&self.model)?;
        let file = self.labels.read_for_model(&booster, &self.data, &mut self.dialect)?;
        let page = booster.report(&file.data).map_err(|error| file.locate(error))?;
        signals::save_uninterrupted(output, || {
            OutputFile::create(output)?.finish_with(page.as_bytes())
        })?;
        console::note(format_args!("Wrote {}", output.display()));
        Ok(())
    }
}
