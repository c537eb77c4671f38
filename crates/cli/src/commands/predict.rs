//! `boskage predict`.

use boskage::bindings::{PredictionKind, best_class};
use boskage::{Booster, Output, Predictions, Result};
use boskage_runtime::ensure;
use clap::{Args, ValueEnum};

use super::row_stream::RowStream;
use crate::output::CsvWriter;

/// Write a model's predictions for a table, as CSV
#[derive(Args)]
pub(crate) struct Predict {
    /// What to write for each row
    #[arg(long, value_enum, default_value_t = ResultKind::Value)]
    kind: ResultKind,
    /// Also write intervals that contain the label with this probability, such as 0.9; the model must
    /// be calibrated
    #[arg(long, value_name = "PROBABILITY", conflicts_with_all = ["kind", "rounds"])]
    coverage: Option<f64>,
    /// For a classifier, add no more trees to a row once its best class leads by more than this margin
    #[arg(long, value_name = "MARGIN")]
    early_stop_margin: Option<f64>,
    /// The rounds between two checks of that margin
    #[arg(long, value_name = "N", default_value_t = 10, requires = "early_stop_margin")]
    early_stop_freq: usize,
    #[command(flatten)]
    stream: RowStream,
}

#[derive(Clone, Copy, ValueEnum)]
enum ResultKind {
    /// The prediction; for a classifier, the class and the probabilities
    Value,
    /// The raw score, before the link function
    Margin,
    /// For each tree, the index of the leaf that the row reaches
    Leaf,
}

impl Predict {
    pub(crate) fn run(self) -> Result<()> {
        let stream = &self.stream;
        let booster = stream.load_model(None)?;
        let rounds = stream.rounds(&booster)?;
        let layout = match self.kind {
            ResultKind::Value => Layout::Values(booster.prediction_kind()),
            ResultKind::Margin => Layout::Margins,
            ResultKind::Leaf => Layout::Leaves { trees: rounds * booster.model().trees_per_round },
        };
        if layout.output() != Output::Leaf {
            stream.columns.check_offsets(&booster)?;
        }
        let mut names = layout.column_names(&booster);
        if self.coverage.is_some() {
            ensure!(
                booster.is_calibrated(),
                Parameter,
                "--coverage needs a model whose intervals are calibrated; save one after \
                 calibrate_interval, in Python or Rust"
            );
            names.extend(interval_names(&booster));
        }
        ensure!(!names.is_empty(), Parameter, "the model has no trees, and so no leaves");

        let mut predictor = booster
            .predictor()
            .output(layout.output())
            .rounds(rounds)
            .device(stream.run_on.device)
            .n_jobs(stream.run_on.n_jobs.into());
        if let Some(margin) = self.early_stop_margin {
            predictor = predictor.early_stop(margin, self.early_stop_freq);
        }
        let classes = booster.class_names();
        let numbers_per_row = names.len().max(booster.outputs());
        stream.for_each_batch(&booster, &names, numbers_per_row, |batch, csv| {
            let predictions = match &batch.offsets {
                Some(offsets) => predictor.clone().offsets(offsets).predict(&batch.table),
                None => predictor.predict(&batch.table),
            }?;
            let intervals = self.coverage.map(|coverage| booster.intervals(&predictions, coverage));
            let intervals = intervals.transpose()?;
            let mut bounds = intervals.iter().flat_map(Predictions::rows);
            for (row, numbers) in predictions.rows().enumerate() {
                batch.copies.iter().try_for_each(|column| csv.text(&column[row]))?;
                layout.write_row(numbers, &classes, csv)?;
                csv.numbers(bounds.next().unwrap_or_default())?;
                csv.end_line()?;
            }
            Ok(())
        })
    }
}

fn interval_names(booster: &Booster) -> Vec<String> {
    if booster.targets() == 1 {
        return vec!["lower".into(), "upper".into()];
    }
    let bounds = |target| [format!("lower_{target}"), format!("upper_{target}")];
    booster.output_names().into_iter().flat_map(bounds).collect()
}

/// The columns that are written for each row.
#[derive(Clone, Copy)]
enum Layout {
    /// What the model predicts. For a classifier, the most likely class comes first.
    Values(PredictionKind),
    Margins,
    Leaves {
        trees: usize,
    },
}

impl Layout {
    /// The output that the columns are computed from.
    fn output(self) -> Output {
        match self {
            Self::Values(PredictionKind::Numbers | PredictionKind::Probabilities) => Output::Value,
            Self::Values(PredictionKind::Margins | PredictionKind::Class) | Self::Margins => {
                Output::Margin
            }
            Self::Leaves { .. } => Output::Leaf,
        }
    }

    fn column_names(self, booster: &Booster) -> Vec<String> {
        let after_class = match self {
            Self::Values(PredictionKind::Numbers) => return booster.prediction_names(),
            Self::Margins => return booster.column_names("margin"),
            Self::Leaves { trees } => {
                return (0..trees).map(|tree| format!("tree_{tree}")).collect();
            }
            Self::Values(PredictionKind::Probabilities) => {
                booster.class_names().iter().map(|class| format!("probability_{class}")).collect()
            }
            Self::Values(PredictionKind::Margins) => booster.column_names("margin"),
            Self::Values(PredictionKind::Class) => Vec::new(),
        };
        [vec!["prediction".to_owned()], after_class].concat()
    }

    fn write_row(self, numbers: &[f64], classes: &[String], csv: &mut CsvWriter<'_>) -> Result<()> {
        let kind = match self {
            Self::Values(PredictionKind::Numbers) | Self::Margins => return csv.numbers(numbers),
            Self::Leaves { .. } => {
                return numbers.iter().try_for_each(|leaf| csv.text(&leaf.to_string()));
            }
            Self::Values(kind) => kind,
        };
        // A binary model's single number is about its second class.
        let (class, numbers) = match (kind, numbers) {
            (PredictionKind::Probabilities, &[p]) => (usize::from(p > 0.5), &[1.0 - p, p][..]),
            (_, &[margin]) => (usize::from(margin > 0.0), numbers),
            _ => (best_class(numbers) as usize, numbers),
        };
        csv.text(&classes[class])?;
        if kind == PredictionKind::Class { Ok(()) } else { csv.numbers(numbers) }
    }
}
