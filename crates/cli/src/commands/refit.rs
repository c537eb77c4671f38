//! `boskage refit`.

use std::path::PathBuf;

use boskage::{Booster, Refitter, Result};
use clap::Args;

use super::device_flags::DeviceFlags;
use crate::input::{DialectFlags, LabelFlags};
use crate::output::{paths, signals};

/// Keep a model's splits, and fit its leaf values to a new table
#[derive(Args)]
pub(crate) struct Refit {
    /// A model file of Boskage, XGBoost or LightGBM
    model: PathBuf,
    /// A CSV, Parquet or LibSVM file, a Parquet folder, a workbook, or - for standard input
    data: PathBuf,
    /// Where to save the new model
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The fraction of its old value that a leaf keeps, from 0 to 1
    #[arg(long, value_name = "FRACTION", default_value_t = Refitter::DEFAULT_DECAY)]
    decay: f64,
    #[command(flatten)]
    run_on: DeviceFlags,
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    dialect: DialectFlags,
}

impl Refit {
    pub(crate) fn run(mut self) -> Result<()> {
        paths::check_model_output(&self.output, [&self.data])?;
        let booster = Booster::load(&self.model)?;
        let file = self.labels.read_for_model(&booster, &self.data, &mut self.dialect)?;
        let refitted = booster
            .refitter()
            .decay(self.decay)
            .device(self.run_on.device)
            .n_jobs(self.run_on.n_jobs.into())
            .refit(&file.data)
            .map_err(|error| file.locate(error))?;
        let refitted = self.dialect.record_in(&refitted)?;
        signals::save_uninterrupted(&self.output, || refitted.save(&self.output))
    }
}
