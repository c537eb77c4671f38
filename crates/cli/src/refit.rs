//! `boskage refit`.

use std::path::PathBuf;

use boskage::{Booster, Result};
use clap::Args;

use crate::labels::LabelFlags;
use crate::machine::MachineFlags;
use crate::reading::DialectFlags;
use crate::{destination, draft};

/// Keep a model's splits, and move its leaves towards those that fit a new table
#[derive(Args)]
pub(crate) struct Refit {
    /// A model file of Boskage, XGBoost or LightGBM
    model: PathBuf,
    /// A CSV, Parquet or LibSVM file, a Parquet folder, a workbook, or - for standard input
    data: PathBuf,
    /// Where to save the new model
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The share of its old value that a leaf keeps, from 0 to 1
    #[arg(long, value_name = "SHARE", default_value_t = 0.9)]
    decay: f64,
    #[command(flatten)]
    machine: MachineFlags,
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    dialect: DialectFlags,
}

impl Refit {
    pub(crate) fn run(mut self) -> Result<()> {
        destination::check_for_model(&self.output, [&self.data])?;
        let booster = Booster::load(&self.model)?;
        let file = self.labels.read_for(booster.model(), &self.data, &mut self.dialect)?;
        let refitter = booster.refitter().decay(self.decay);
        let refitter = refitter.device(self.machine.device).n_jobs(self.machine.n_jobs.into());
        let refitted = refitter.refit(&file.dataset()?).map_err(|error| file.blame(error))?;
        draft::finishing(&self.output, || self.dialect.save(&refitted, &self.output))
    }
}
