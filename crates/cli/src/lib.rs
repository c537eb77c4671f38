//! The `boskage` command, as a function that both the binary and the Python package call.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use boskage::{Booster, Column, Dataset, Error, Objective, Params, Result, Table, Trainer};
use boskage_runtime::error;
use clap::Parser;

/// Gradient-boosted decision trees.
#[derive(Parser)]
#[command(name = "boskage", version)]
enum Command {
    /// Train a model on a CSV file.
    Train {
        data: PathBuf,
        #[arg(long)]
        target: String,
        #[arg(long)]
        output: PathBuf,
    },
    /// Write a model's predictions as CSV.
    Predict { model: PathBuf, data: PathBuf },
}

/// Runs the command line `args`, which begin with the program's name, and gives its exit status.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let outcome = match Command::try_parse_from(args) {
        Ok(Command::Train { data, target, output }) => train(&data, &target, &output),
        Ok(Command::Predict { model, data }) => predict(&model, &data),
        Err(usage) => return usage.print().map_or(1, |()| usage.exit_code() as u8),
    };
    outcome.inspect_err(|error| eprintln!("error: {error}")).is_err().into()
}

fn read(path: &Path) -> Result<(Vec<String>, Vec<Column<'static>>)> {
    let failed = |cause: csv::Error| Error::io("read", path, cause.into());
    let mut reader = csv::Reader::from_path(path).map_err(failed)?;
    let names: Vec<String> = reader.headers().map_err(failed)?.iter().map(Into::into).collect();
    let rows: Vec<_> = reader.records().collect::<Result<_, _>>().map_err(failed)?;
    let column = |at: usize| {
        let cells = rows.iter().map(|row| Some(&row[at]).filter(|cell| !cell.is_empty()));
        let numbers: Result<Vec<f64>, _> =
            cells.clone().map(|cell| cell.map_or(Ok(f64::NAN), str::parse)).collect();
        numbers.map_or_else(|_| Column::categories(cells), Column::numbers)
    };
    let columns = (0..names.len()).map(column).collect();
    Ok((names, columns))
}

fn train(data: &Path, target: &str, output: &Path) -> Result<()> {
    let (mut names, mut columns) = read(data)?;
    let at = names.iter().position(|name| name == target);
    let at = at.ok_or_else(|| error!(Data, "there is no column {target:?}"))?;
    names.remove(at);
    let labels = columns.remove(at);
    let objective = labels.as_categories().map_or(Objective::SquaredError, |_| Objective::Softmax);
    let data = Dataset::new(Table::from_columns(columns)?.with_names(names)?, labels)?;
    Trainer::new(&Params::new().objective(objective), &data).run()?.save(output)
}

fn predict(model: &Path, data: &Path) -> Result<()> {
    let (names, columns) = read(data)?;
    let table = Table::from_columns(columns)?.with_names(names)?;
    let mut writer = csv::Writer::from_writer(io::stdout());
    for row in Booster::load(model)?.predict(&table)?.rows() {
        let written = writer.write_record(row.iter().map(f64::to_string));
        written.map_err(|cause| error!(Io, "cannot write the predictions: {cause}"))?;
    }
    Ok(())
}
