//! `boskage drift`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use boskage::{Booster, Result};
use boskage_read::file::{ColumnSelection, DataFile};
use clap::Args;

use super::Finding;
use crate::input::{ColumnFlags, DialectFlags, column_names, locate};
use crate::output::{CsvWriter, console};

/// Write which columns of a table have moved since training, as CSV; the exit status is 3 if any has
#[derive(Args)]
pub(crate) struct Drift {
    /// A model file of Boskage
    model: PathBuf,
    /// A CSV, Parquet or LibSVM file, a Parquet folder, a workbook, or - for standard input
    data: PathBuf,
    /// The population stability index above which a column counts as drifted, unless that may be chance
    #[arg(long, value_name = "INDEX", default_value_t = boskage::Drift::DEFAULT_THRESHOLD)]
    threshold: f64,
    #[command(flatten)]
    columns: ColumnFlags,
    #[command(flatten)]
    dialect: DialectFlags,
}

impl Drift {
    pub(crate) fn run(self) -> Result<Finding> {
        let booster = Booster::load(&self.model)?;
        let selection = ColumnSelection {
            schema: Some(booster.schema()),
            needed: Some(&booster.monitored_features()),
            offsets: &column_names(&self.columns.offset),
            ignored: &column_names(&self.columns.ignore),
            ..ColumnSelection::default()
        };
        let dialect = self.dialect.dialect(Some(&booster));
        let file = DataFile::open(&self.data, &dialect, console::warn)?;
        let name = file.name().to_owned();
        let batch = file.read(&selection)?;
        let predictor = match &batch.offsets {
            Some(offsets) => booster.predictor().offsets(offsets),
            None => booster.predictor(),
        };
        let drift = predictor.drift(&batch.table, self.threshold);
        let drift = drift.map_err(|error| locate(error, &name, &batch.locations))?;

        // A reader that has seen enough must not hide the finding.
        match write_columns(&drift) {
            Err(error) if !console::is_broken_pipe(&error) => return Err(error),
            _ => note_summary(&drift, &booster),
        }
        Ok(if drift.is_found() { Finding::Drift } else { Finding::Nothing })
    }
}

fn write_columns(drift: &boskage::Drift) -> Result<()> {
    let (mut sink, header) =
        (io::stdout().lock(), ["column", "distance", "effect", "drifted"].map(String::from));
    let is_terminal = sink.is_terminal();
    let mut csv = CsvWriter::new(&mut sink, Path::new(console::STANDARD_OUTPUT), header.into())
        .for_terminal(is_terminal);
    for found in &drift.columns {
        csv.column(&found.column)?;
        match found.distance {
            Some(distance) => csv.numbers(&[distance])?,
            None => csv.text("")?,
        }
        csv.numbers(&[found.effect])?;
        csv.text(&found.drifted.to_string())?;
        csv.end_line()?;
    }
    csv.flush()
}

fn note_summary(drift: &boskage::Drift, booster: &Booster) {
    let drifted = drift.columns.iter().filter(|column| column.drifted).count();
    console::note(format_args!(
        "Drifted: {drifted} of {}",
        console::counted(drift.columns.len(), "column")
    ));
    for (name, found) in booster.output_names().iter().zip(&drift.predictions) {
        let of = if drift.predictions.len() > 1 { format!(" for {name}") } else { String::new() };
        let [before, now, distance] =
            [found.mean_before, found.mean, found.distance].map(|number| number as f32);
        console::note(match found.drifted {
            true => format!(
                "The predictions{of} have drifted by {distance:?}: their mean is {now:?}, and would be {before:?}"
            ),
            false => format!("The predictions{of} have not drifted: their mean is {now:?}"),
        });
    }
}
