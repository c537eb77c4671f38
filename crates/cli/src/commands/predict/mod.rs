//! `boskage predict`.

mod additions;

use boskage::bindings::{PredictionKind, best_class};
use boskage::{Booster, Output, Result};
use boskage_runtime::ensure;
use clap::{Args, ValueEnum};

use self::additions::AdditionFlags;
use super::note_on_binary_margin;
use super::row_stream::RowStream;
use crate::output::{CsvWriter, console};

/// Write a model's predictions for a table, as CSV
#[derive(Args)]
pub(crate) struct Predict {
    /// What to write for each row
    #[arg(long, value_enum, default_value_t = ResultKind::Value)]
    kind: ResultKind,
    #[command(flatten)]
    additions: AdditionFlags,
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
        for name in self.additions.column_names(&booster)? {
            ensure!(
                !names.contains(&name),
                Parameter,
                "the column {name} would be written twice; ask for it once"
            );
            names.push(name);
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
        let explainer = booster
            .explainer()
            .rounds(rounds)
            .device(stream.run_on.device)
            .n_jobs(stream.run_on.n_jobs.into());
        let (classes, mut numbers_per_row) =
            (booster.class_names(), names.len().max(booster.outputs()));
        if self.additions.has_reasons() {
            note_on_binary_margin(&booster).into_iter().for_each(console::note);
            numbers_per_row += booster.outputs() * booster.features();
        }
        stream.for_each_batch(&booster, &names, numbers_per_row, |batch, csv| {
            let (mut predictor, mut explainer) = (predictor.clone(), explainer.clone());
            if let Some(offsets) = &batch.offsets {
                (predictor, explainer) = (predictor.offsets(offsets), explainer.offsets(offsets));
            }
            let predictions = predictor.predict(&batch.table)?;
            let additions =
                self.additions.compute(&booster, (&predictor, &explainer), &batch.table)?;
            for (row, numbers) in predictions.rows().enumerate() {
                batch.copies.iter().try_for_each(|column| csv.text(&column[row]))?;
                layout.write_row(numbers, &classes, csv)?;
                additions.write_row(row, csv)?;
                csv.end_line()?;
            }
            Ok(())
        })
    }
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
