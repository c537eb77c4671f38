//! `boskage evaluate`.

use std::path::PathBuf;

use boskage::{Booster, Metric, Result};
use clap::Args;

use crate::input::{DialectFlags, LabelFlags};
use crate::output::console;

/// Compute a model's metrics on a table whose target is known
#[derive(Args)]
pub(crate) struct Evaluate {
    /// A model file of Boskage, XGBoost or LightGBM
    model: PathBuf,
    /// A CSV, Parquet or LibSVM file, a Parquet folder, a workbook, or - for standard input
    data: PathBuf,
    /// The metrics, such as auc,ndcg@10 [default: the usual ones for the model's objective]
    #[arg(long, value_name = "METRICS", value_delimiter = ',')]
    metric: Vec<Metric>,
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    dialect: DialectFlags,
}

impl Evaluate {
    pub(crate) fn run(mut self) -> Result<()> {
        let booster = Booster::load(&self.model)?;
        let file = self.labels.read_for_model(&booster, &self.data, &mut self.dialect)?;
        let values = booster.evaluate(&file.data, &self.metric);
        for (metric, value) in values.map_err(|error| file.locate(error))? {
            console::print(format_args!("{metric}\t{value:?}"))?;
        }
        Ok(())
    }
}
