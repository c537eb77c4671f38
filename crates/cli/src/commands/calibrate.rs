//! `boskage calibrate`.

use std::path::PathBuf;

use boskage::{Booster, IntervalWidth, Result};
use clap::Args;

use crate::input::{DialectFlags, LabelFlags};
use crate::output::{paths, signals};

/// Measure a model's errors on held-out rows, so that predict --coverage gives intervals or sets of classes
#[derive(Args)]
pub(crate) struct Calibrate {
    /// A model file of Boskage, XGBoost or LightGBM
    model: PathBuf,
    /// A CSV, Parquet or LibSVM file, a Parquet folder, a workbook, or - for standard input
    data: PathBuf,
    /// Where to save the calibrated model
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Do not let the intervals' width follow the noise
    #[arg(long)]
    constant_width: bool,
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    dialect: DialectFlags,
}

impl Calibrate {
    pub(crate) fn run(mut self) -> Result<()> {
        paths::check_model_output(&self.output, [&self.data])?;
        let booster = Booster::load(&self.model)?;
        // The noise may depend on a column that the predictions do not.
        let columns = booster.monitored_features();
        let file = self.labels.read_columns(&booster, &columns, &self.data, &mut self.dialect)?;
        let width =
            if self.constant_width { IntervalWidth::Constant } else { IntervalWidth::Adaptive };
        let calibrated = match booster.classes() {
            Some(_) => booster.calibrate_set(&file.data),
            None => booster.evaluator().calibrate_interval(&file.data, width),
        };
        let calibrated = calibrated.map_err(|error| file.locate(error))?;
        signals::save_uninterrupted(&self.output, || calibrated.save(&self.output))
    }
}
