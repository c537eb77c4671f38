//! `boskage train`.

use std::path::PathBuf;

use boskage::{Booster, Error, Evaluation, Params, Result, Trainer};
use boskage_data::{Categories, Kind, Levels, Schema};
use boskage_read::file::{Dialect, Selection};
use boskage_runtime::short_list;
use clap::Args;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::console::{self, counted};
use crate::destination;
use crate::objective::Task;
use crate::parameters::Given;
use crate::reading::{ColumnFlags, DialectFlags, LabelFlags, LabelledFile, column_names};

/// Train a model on a table
#[derive(Args)]
pub(crate) struct Train {
    /// A CSV, TSV, Parquet or LibSVM file, or - for standard input
    data: PathBuf,
    /// Where to save the model
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// A file to measure the model on; may be repeated
    #[arg(long, value_name = "FILE")]
    valid: Vec<PathBuf>,
    /// A TOML file of parameters, which flags override
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Show no notes and no progress bar
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    columns: ColumnFlags,
    /// Columns whose values are categories, even if they look like numbers
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    categorical: Vec<String>,
    #[command(flatten)]
    dialect: DialectFlags,
    #[command(flatten)]
    parameters: Given,
}

impl Train {
    pub(crate) fn run(mut self) -> Result<()> {
        self.parameters.check()?;
        if let Some(config) = &self.config {
            self.parameters.fall_back_on(config)?;
        }
        destination::check(
            &self.output,
            self.valid.iter().chain(&self.config).chain([&self.data]),
        )?;
        let is_quiet = self.quiet || self.parameters.check()?.verbose <= 0;
        let note = |line: String| (!is_quiet).then(|| console::note(line));

        let dialect = Dialect::from(self.dialect);
        let selection = Selection {
            offsets: &column_names(&self.columns.offset),
            ignored: &column_names(&self.columns.ignore),
            categorical: &column_names(&self.categorical),
            ..self.labels.selection()
        };
        let mut training = LabelledFile::read(&self.data, &dialect, &selection)?;
        let schema = Schema::of(&training.table, |categories| Ok(levels(categories)))?;
        note(format!("Read {}: {}", training.name, summary(training.table.rows(), &schema)));

        let label_kind = training.labels.as_categories().map(levels).map(Kind::Category);
        let like_training = Selection {
            schema: Some(&schema),
            label_kind: Some(label_kind.as_ref().unwrap_or(&Kind::Number)),
            ..selection
        };
        let valid =
            self.valid.iter().map(|path| LabelledFile::read(path, &dialect, &like_training));
        let valid: Vec<LabelledFile> = valid.collect::<Result<_>>()?;

        let params = self.parameters.for_data(&training.table, &training.labels)?;
        let task =
            Task::new(params, training.labels.clone()).map_err(|error| training.blame(error))?;
        training.labels = task.labels;
        if let Some(choice) = task.choice {
            note(format!("Objective: {choice}"));
        }

        let booster = fit(&task.params, &training, &valid, &progress_bar(is_quiet))?;
        booster.save(&self.output)?;
        note(format!("Saved {} to {}", counted(booster.rounds(), "round"), self.output.display()));
        latest(booster.history()).try_for_each(|(evaluation, value)| {
            console::print(format_args!("{}\t{}\t{value:?}", evaluation.set(), evaluation.metric()))
        })
    }
}

fn levels(categories: &Categories) -> Levels {
    categories.levels().iter().cloned().collect()
}

/// Names the columns that are not numbers, so that one that was misjudged stands out.
fn summary(rows: usize, schema: &Schema) -> String {
    let kinds = schema.kinds();
    let mut summary = format!("{} and {}", counted(rows, "row"), counted(kinds.len(), "feature"));
    for kind in [Kind::Category(Levels::default()), Kind::Instant, Kind::Duration] {
        let description = kind.description();
        let features = (0..kinds.len()).filter(|&at| kinds[at].description() == description);
        let names = short_list(features.map(|at| match schema.names() {
            Some(names) => format!("{:?}", names[at]),
            None => at.to_string(),
        }));
        if !names.is_empty() {
            summary += &format!("; {description} in {names}");
        }
    }
    summary
}

/// It draws only on a terminal.
fn progress_bar(is_quiet: bool) -> ProgressBar {
    let target = if is_quiet { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} rounds, {eta} left  {wide_msg}");
    ProgressBar::with_draw_target(None, target).with_style(style.expect("the template is valid"))
}

fn fit(
    params: &Params,
    training: &LabelledFile,
    valid: &[LabelledFile],
    bar: &ProgressBar,
) -> Result<Booster> {
    let data = training.dataset()?;
    let sets: Vec<_> = valid.iter().map(LabelledFile::dataset).collect::<Result<_>>()?;
    let trainer = Trainer::new(params, &data);
    let trainer =
        valid.iter().zip(&sets).fold(trainer, |it, (file, set)| it.evaluate(&file.name, set));
    let outcome = trainer.start().and_then(|mut training| {
        bar.set_length(training.planned_rounds() as u64);
        while training.step()? {
            let metrics = latest(training.history())
                .map(|(evaluation, value)| format!("{} {value:.5}", evaluation.metric()));
            bar.set_message(short_list(metrics));
            bar.set_position(training.rounds() as u64);
        }
        Ok(training.booster())
    });
    bar.finish_and_clear();
    outcome.map_err(|error| {
        let (kind, message) = (error.kind(), error.to_string());
        let in_valid = valid.iter().find_map(|file| {
            let cause = message.strip_prefix(&format!("set {:?}: ", file.name))?;
            Some(file.blame(Error::new(kind, cause)))
        });
        in_valid.unwrap_or_else(|| training.blame(error))
    })
}

fn latest(history: &[Evaluation]) -> impl Iterator<Item = (&Evaluation, f64)> {
    history.iter().filter_map(|evaluation| Some((evaluation, *evaluation.values().last()?)))
}
