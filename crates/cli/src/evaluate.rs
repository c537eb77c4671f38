//! `boskage evaluate`.

use std::path::PathBuf;

use boskage::{Booster, Level, Metric, Result};
use boskage_data::Kind;
use boskage_model::Model;
use boskage_read::file::Selection;
use clap::Args;

use crate::console;
use crate::reading::{ColumnFlags, DialectFlags, LabelFlags, LabelledFile, column_names};

/// Measure a model on a table whose target is known
#[derive(Args)]
pub(crate) struct Evaluate {
    /// A model that train saved
    model: PathBuf,
    /// A CSV, TSV, Parquet or LibSVM file, or - for standard input
    data: PathBuf,
    /// What to measure [default: all that suit the model]
    #[arg(long, value_name = "METRICS", value_delimiter = ',')]
    metric: Vec<Metric>,
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    columns: ColumnFlags,
    #[command(flatten)]
    dialect: DialectFlags,
}

impl Evaluate {
    pub(crate) fn run(self) -> Result<()> {
        let booster = Booster::load(&self.model)?;
        let model = booster.model();
        let selection = Selection {
            schema: Some(&model.schema),
            label_kind: Some(&label_kind(model)),
            offsets: &column_names(&self.columns.offset),
            ignored: &column_names(&self.columns.ignore),
            ..self.labels.selection()
        };
        self.columns.check_offsets(model)?;
        let file = LabelledFile::read(&self.data, &self.dialect.dialect(), &selection)?;
        let scores = booster.evaluate(&file.dataset()?, &self.metric);
        for (metric, value) in scores.map_err(|error| file.blame(error))? {
            console::print(format_args!("{metric}\t{value:?}"))?;
        }
        Ok(())
    }
}

/// Classes that an `f64` holds exactly are read as numbers, so that `+1` is the class 1.
fn label_kind(model: &Model) -> Kind {
    const EXACT_BELOW: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let is_exact = |class: &Level| class.as_number().is_some_and(|n| n.abs() < EXACT_BELOW);
    match &model.classes {
        Some(classes) if !classes.iter().all(is_exact) => Kind::Category(classes.clone()),
        _ => Kind::Number,
    }
}
