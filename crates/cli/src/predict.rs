//! `boskage predict`.

use boskage::{Output, Predictions, Result};
use boskage_runtime::ensure;
use clap::{Args, ValueEnum};

use crate::outputs::{class_names, interval_names};
use crate::query::Query;
use crate::results::Layout;

/// Write a model's predictions for a table, as CSV
#[derive(Args)]
pub(crate) struct Predict {
    /// What to write for each row
    #[arg(long, value_enum, default_value_t = ResultKind::Value)]
    kind: ResultKind,
    /// Also write intervals that hold the label with this chance, such as 0.9; the model must be
    /// calibrated
    #[arg(long, value_name = "SHARE", conflicts_with_all = ["kind", "rounds"])]
    coverage: Option<f64>,
    #[command(flatten)]
    query: Query,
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
        let query = &self.query;
        let (booster, rounds) = query.load(None)?;
        let model = booster.model();
        let layout = match self.kind {
            ResultKind::Value => Layout::of_values(model),
            ResultKind::Margin => Layout::Margins,
            ResultKind::Leaf => Layout::Leaves(rounds * model.trees_per_round),
        };
        if layout.output() != Output::Leaf {
            query.columns.check_offsets(model)?;
        }
        let (mut names, classes) = (layout.names(model), class_names(model));
        if self.coverage.is_some() {
            ensure!(
                booster.is_calibrated(),
                Parameter,
                "--coverage needs a model whose intervals are calibrated; save one after \
                 calibrate_interval, in Python or Rust"
            );
            names.extend(interval_names(model));
        }
        ensure!(!names.is_empty(), Parameter, "the model has no trees, and so no leaves");

        let predictor = booster.predictor().output(layout.output()).rounds(rounds);
        let predictor = predictor.device(query.machine.device).n_jobs(query.machine.n_jobs.into());
        query.answer(model, &names, names.len().max(model.outputs()), |batch, sheet| {
            let mut predictor = predictor.clone();
            if let Some(offsets) = &batch.offsets {
                predictor = predictor.offsets(offsets);
            }
            let predictions = predictor.predict(&batch.table)?;
            let intervals = self
                .coverage
                .map(|coverage| booster.intervals(&predictions, coverage))
                .transpose()?;
            let mut intervals = intervals.iter().flat_map(Predictions::rows);
            for (row, numbers) in predictions.rows().enumerate() {
                batch.copies.iter().try_for_each(|cells| sheet.text(&cells[row]))?;
                layout.write(numbers, &classes, sheet)?;
                sheet.numbers(intervals.next().unwrap_or_default())?;
                sheet.end_line()?;
            }
            Ok(())
        })
    }
}
