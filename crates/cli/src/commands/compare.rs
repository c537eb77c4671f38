//! `boskage compare`.

use std::path::{Path, PathBuf};

use boskage::bindings::is_stream;
use boskage::{Booster, Metric, Result};
use boskage_runtime::ensure;
use clap::Args;

use crate::input::{DialectFlags, LabelFlags};
use crate::output::console;

/// Set models side by side on a table, with 95% intervals on their differences from the first
#[derive(Args)]
pub(crate) struct Compare {
    /// Two or more model files of Boskage, XGBoost or LightGBM; the first is the baseline
    #[arg(required = true, num_args = 2..)]
    models: Vec<PathBuf>,
    /// A CSV, Parquet or LibSVM file, a Parquet folder, or a workbook
    data: PathBuf,
    /// The metrics, such as auc,ndcg@10 [default: the usual ones for the baseline's objective]
    #[arg(long, value_name = "METRICS", value_delimiter = ',')]
    metric: Vec<Metric>,
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    dialect: DialectFlags,
}

impl Compare {
    pub(crate) fn run(self) -> Result<()> {
        ensure!(
            self.data != Path::new("-") && !is_stream(&self.data),
            Parameter,
            "each model reads the table in its own way, so it must be a file and not a pipe"
        );
        let read = |path: &PathBuf| {
            let booster = Booster::load(path)?;
            let file =
                self.labels.read_for_model(&booster, &self.data, &mut self.dialect.clone())?;
            Result::Ok((booster, file))
        };
        let (baseline, file) = read(&self.models[0])?;
        let mut lines =
            vec!["model\tmetric\tbaseline\tvalue\tdifference\tlower\tupper\tverdict".to_owned()];
        for path in &self.models[1..] {
            let (other, other_file) = read(path)?;
            let comparisons =
                baseline.evaluator().compare(&file.data, (&other, &other_file.data), &self.metric);
            for found in comparisons.map_err(|error| file.locate(error).within(path.display()))? {
                let numbers = [
                    found.baseline,
                    found.value,
                    found.difference(),
                    found.interval[0],
                    found.interval[1],
                ];
                let numbers = numbers.map(|number| format!("{:?}", number as f32)).join("\t");
                let verdict = found
                    .is_better()
                    .map_or("unclear", |is_better| if is_better { "better" } else { "worse" });
                lines.push(format!("{}\t{}\t{numbers}\t{verdict}", path.display(), found.metric));
            }
        }
        lines.iter().try_for_each(console::print)
    }
}
