//! `boskage train`.

use std::path::PathBuf;

use boskage::{Booster, Checkpoint, Dataset, Error, Params, Result, Trainer, Training, Value};
use boskage_data::{Categories, ColumnKind, Levels, Schema};
use boskage_model::Model;
use boskage_read::file::ColumnSelection;
use boskage_runtime::{ensure, short_list};
use boskage_train::{Parameter, Settings};
use clap::Args;

use crate::console::{self, counted};
use crate::labelled_file::{LabelShape, LabelledFile};
use crate::labels::{LabelFlags, label_kind};
use crate::outputs::remark_on_margins;
use crate::parameters::Given;
use crate::reading::{DialectFlags, column_names};
use crate::rounds::{CheckpointFlags, Rounds};
use crate::{destination, objective};

/// The share of the rows that early stopping holds out, if it is given no others.
const HELD_OUT: f64 = 0.1;

/// Train a model on a table
#[derive(Args)]
pub(crate) struct Train {
    /// A CSV, Parquet or LibSVM file, a Parquet folder, a workbook, a dataset from bin, or - for standard input
    data: PathBuf,
    /// Where to save the model
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// A file to measure the model on; may be repeated, and the last decides early stopping
    #[arg(long, value_name = "FILE")]
    valid: Vec<PathBuf>,
    /// A TOML file of parameters, which flags override
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A model to add --n-estimators more rounds to; its other parameters become the defaults
    #[arg(long, value_name = "FILE")]
    init_model: Option<PathBuf>,
    #[command(flatten)]
    checkpoints: CheckpointFlags,
    /// Show no notes and no progress bar
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    labels: LabelFlags,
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
        if let Some(config) = &self.config {
            self.parameters.fall_back_on(config)?;
        }
        self.parameters.check()?;
        self.quiet |= self.parameters.is_quiet()?;
        for path in self.checkpoints.checkpoint.iter().chain([&self.output]) {
            destination::check_for_model(
                path,
                self.valid.iter().chain(&self.config).chain([&self.data]),
            )?;
        }
        let checkpoint = self.checkpoints.open()?;
        if let Some(saved) = checkpoint.as_ref().and_then(Checkpoint::saved) {
            let rounds = counted(saved.model.rounds(), "round");
            self.note(format!("Resuming {}, which has {rounds}", saved.name));
        }
        let earlier = self.init_model.as_ref().map(Booster::load).transpose()?;
        let earlier_model = earlier.as_ref().map(Booster::model);
        let (mut file, valid) = self.read(earlier_model)?;
        let params = self.settle_params(&mut file, earlier_model)?;

        let data = file.dataset()?;
        let sets: Vec<_> = valid.iter().map(LabelledFile::dataset).collect::<Result<_>>()?;
        let trainer = |params| match &earlier {
            Some(booster) => Trainer::new(params, &data).init_model(booster),
            None => Trainer::new(params, &data),
        };
        let chooser = checkpoint.iter().fold(trainer(&params), Trainer::checkpoint);
        let chosen = chooser.choose_params().map_err(|error| file.blame(error))?;
        self.note_choices(&params, &chosen);
        let named = valid.iter().zip(&sets);
        let trainer = named.fold(trainer(&chosen), |it, (file, set)| it.evaluate(&file.name, set));
        let rounds = Rounds {
            checkpoint,
            output: &self.output,
            dialect: &self.dialect,
            is_quiet: self.quiet,
        };
        let training = rounds.run(trainer).map_err(|error| blame(error, &file, &valid))?;
        remark_on_margins(training.booster().model())
            .into_iter()
            .for_each(|remark| self.note(remark));
        self.report(&training)
    }

    fn note(&self, line: String) {
        if !self.quiet {
            console::note(line);
        }
    }

    fn note_choices(&self, given: &Params, chosen: &Params) {
        let unset = Parameter::all().iter().map(|it| it.name).filter(|it| given.get(it).is_none());
        let choices =
            Vec::from_iter(unset.filter_map(|it| Some(format!("{it}={}", chosen.get(it)?))));
        if !choices.is_empty() {
            self.note(format!("Chose {}", choices.join(", ")));
        }
    }

    /// The training file, and then the others in the same way.
    fn read(&mut self, earlier: Option<&Model>) -> Result<(LabelledFile, Vec<LabelledFile>)> {
        if let Some(model) = earlier {
            self.labels.columns.check_offsets(model)?;
        }
        self.labels.serve_others = self.valid.iter().any(|path| !Dataset::is_saved_in(path));
        let known_labels = earlier.map(label_kind);
        let selection = ColumnSelection {
            schema: earlier.map(|model| &model.schema),
            extends_schema: true,
            label_kind: known_labels.as_ref(),
            categorical: &column_names(&self.categorical),
            ..ColumnSelection::default()
        };
        let file = self.labels.read(&self.data, &self.dialect.dialect(earlier), selection)?;
        file.hand_on_conventions(&mut self.dialect, earlier)?;
        if self.labels.serve_others && Dataset::is_saved_in(&self.data) {
            self.note(format!(
                "{} is binned, so flags for columns apply only to --valid",
                file.name
            ));
        }
        let schema = match selection.schema {
            Some(schema) => schema.extended(&file.table, |new, known| Ok(levels(new, known))),
            None => Schema::of(&file.table, |new| Ok(levels(new, &Levels::default()))),
        };
        let schema = schema.map_err(|error| file.blame(error))?;
        self.note(format!("Read {}: {}", file.name, summary(file.table.rows(), &schema)));

        let classes = file.labels[0].as_categories().map(|all| levels(all, &Levels::default()));
        let found_labels = classes.map_or(ColumnKind::Number, ColumnKind::Category);
        let like_training = ColumnSelection {
            schema: Some(&schema),
            extends_schema: false,
            label_kind: selection.label_kind.or(Some(&found_labels)),
            ..selection
        };
        let dialect = self.dialect.dialect(earlier);
        let valid = self.valid.iter().map(|path| {
            let valid = self.labels.read(path, &dialect, like_training)?;
            ensure!(
                file.shape == LabelShape::Targets || valid.shape != LabelShape::Targets,
                Parameter,
                "{} holds survival times; pass --event or --bounds for {} too",
                file.name,
                valid.name
            );
            Ok(valid)
        });
        let valid = valid.collect::<Result<_>>()?;
        Ok((file, valid))
    }

    /// Adds what the user has left to the earlier model or to the data.
    fn settle_params(&self, file: &mut LabelledFile, earlier: Option<&Model>) -> Result<Params> {
        let mut params = self.parameters.for_data(&file.table, &file.labels[0])?;
        let inherited = earlier.map_or(&[][..], |model| &model.params);
        if let Some(model) = earlier {
            params = params.inherit_from(model, !self.valid.is_empty())?;
        }
        if params.get("objective").is_none() {
            let (objective, reason) =
                objective::choose(&params, file).map_err(|error| file.blame(error))?;
            self.note(format!("Objective: {objective}, because {reason}"));
            params = params.objective(objective);
        }
        let settings = Settings::new(&params)?;
        if earlier.is_none() {
            objective::keep_two_classes(settings.objective, &mut file.labels)
                .map_err(|error| file.blame(error))?;
        }
        let lacks_rows = self.valid.is_empty() && settings.validation_fraction.is_none();
        if settings.early_stopping_rounds > 0 && lacks_rows {
            self.note(format!("Early stopping holds out {}% of the rows", 100.0 * HELD_OUT));
            params = params.validation_fraction(HELD_OUT);
        }
        let is_inherited =
            |share: &Value| inherited.contains(&("validation_fraction".into(), share.clone()));
        if earlier.is_some()
            && params.get("validation_fraction").is_some_and(|it| !is_inherited(it))
        {
            console::warn(
                "--init-model may have learned from the rows that are held out; pass --valid with others",
            );
        }
        Ok(params)
    }

    /// The metrics are those of the rounds that predict.
    fn report(&self, training: &Training<'_>) -> Result<()> {
        let (rounds, best) = (training.rounds(), training.best_rounds());
        let in_use = if best < rounds {
            format!("; it predicts with the first {best}")
        } else {
            String::new()
        };
        self.note(format!(
            "Saved {} to {}{in_use}",
            counted(rounds, "round"),
            self.output.display()
        ));
        for series in training.history() {
            if let Some(value) = series.values().iter().nth_back(rounds - best) {
                console::print(format_args!("{}\t{}\t{value:?}", series.set(), series.metric()))?;
            }
        }
        Ok(())
    }
}

fn levels(new: &Categories, known: &Levels) -> Levels {
    new.levels().iter().chain(known.iter()).cloned().collect()
}

/// Names the columns that are not numbers, so that one that was misjudged stands out.
fn summary(rows: usize, schema: &Schema) -> String {
    let kinds = schema.kinds();
    let mut summary = format!("{} and {}", counted(rows, "row"), counted(kinds.len(), "feature"));
    for kind in [
        ColumnKind::Category(Levels::default()),
        ColumnKind::Instant,
        ColumnKind::LocalTime,
        ColumnKind::Duration,
    ] {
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

/// Restates an error of the library with the file that it is about.
fn blame(mut error: Error, training: &LabelledFile, valid: &[LabelledFile]) -> Error {
    valid.iter().find(|file| error.take_set(&file.name)).unwrap_or(training).blame(error)
}
