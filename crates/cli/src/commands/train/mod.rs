//! `boskage train`.

mod rounds;

use std::path::PathBuf;

use boskage::bindings::auto::{self, InferredObjective, ValidationNote};
use boskage::bindings::{Parameter, Settings};
use boskage::{Booster, Checkpoint, Dataset, Error, Params, Result, Trainer, Training};
use boskage_collective::SingleProcess;
use boskage_data::{Categories, ColumnKind, Levels, Schema};
use boskage_read::file::ColumnSelection;
use boskage_runtime::{ensure, short_list};
use clap::Args;

use self::rounds::{CheckpointFlags, RoundLoop};
use super::note_on_binary_margin;
use crate::input::{
    DialectFlags, LabelFlags, LabelShape, LabelledFile, ParameterFlags, column_names, label_kind,
};
use crate::output::console::{self, counted};
use crate::output::paths;

/// Train a model on a table
#[derive(Args)]
pub(crate) struct Train {
    /// A CSV, Parquet or LibSVM file, a Parquet folder, a workbook, a dataset from bin, or - for standard input
    data: PathBuf,
    /// Where to save the model
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// A validation file; may be repeated, and the last one decides early stopping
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
    parameters: ParameterFlags,
}

impl Train {
    pub(crate) fn run(mut self) -> Result<()> {
        self.check_flags()?;
        let checkpoint = self.checkpoints.open()?;
        if let Some(saved) = checkpoint.as_ref().and_then(Checkpoint::saved) {
            let rounds = counted(saved.model.rounds(), "round");
            self.note(format!("Resuming {}, which has {rounds}", saved.name));
        }
        let init_model = self.init_model.as_ref().map(Booster::load).transpose()?;
        let init_model = init_model.as_ref();
        let (mut file, valid_files) = self.read_files(init_model)?;

        let params = self.complete_params(&file, init_model)?;
        if init_model.is_none() {
            let objective = Settings::new(&params)?.objective;
            let relabelled = auto::with_binary_classes(&file.data, objective);
            if let Some(data) = relabelled.map_err(|error| file.locate(error))? {
                file.data = data;
            }
        }
        let new_trainer = |params| {
            let mut trainer = Trainer::new(params, &file.data);
            if let Some(booster) = init_model {
                trainer = trainer.init_model(booster);
            }
            trainer
        };
        let chosen = match &checkpoint {
            Some(checkpoint) => new_trainer(&params).checkpoint(checkpoint).choose_params(),
            None => new_trainer(&params).choose_params(),
        };
        let chosen = chosen.map_err(|error| file.locate(error))?;
        self.note_choices(&params, &chosen);
        let validation = ValidationNote::new(&params, &chosen, false)?;
        if !validation.is_random {
            self.note(validation.text);
        }

        let mut trainer = new_trainer(&chosen);
        for valid in &valid_files {
            trainer = trainer.evaluate(&valid.name, &valid.data);
        }
        let round_loop = RoundLoop {
            checkpoint,
            output: &self.output,
            dialect: &self.dialect,
            is_quiet: self.quiet,
        };
        let training = round_loop
            .train_and_save(trainer)
            .map_err(|error| locate_in_any(error, &file, &valid_files))?;
        self.report(&training)
    }

    /// Merges in the configuration file, and finds the mistakes that need no data to be read.
    fn check_flags(&mut self) -> Result<()> {
        if let Some(config) = &self.config {
            self.parameters.add_defaults_from(config)?;
        }
        self.parameters.check()?;
        self.quiet |= self.parameters.is_quiet()?;
        for output in self.checkpoints.checkpoint.iter().chain([&self.output]) {
            let inputs = self.valid.iter().chain(&self.config).chain([&self.data]);
            paths::check_model_output(output, inputs)?;
        }
        Ok(())
    }

    /// Reads the training file, and then the validation files with the same columns and kinds.
    fn read_files(
        &mut self,
        init_model: Option<&Booster>,
    ) -> Result<(LabelledFile, Vec<LabelledFile>)> {
        if let Some(booster) = init_model {
            self.labels.columns.check_offsets(booster)?;
        }
        self.labels.has_unbinned_files = self.valid.iter().any(|path| !Dataset::is_saved_in(path));
        let model_label_kind = init_model.map(label_kind);
        let selection = ColumnSelection {
            schema: init_model.map(Booster::schema),
            extends_schema: true,
            label_kind: model_label_kind.as_ref(),
            categorical: &column_names(&self.categorical),
            ..ColumnSelection::default()
        };
        let file = self.labels.read(&self.data, &self.dialect.dialect(init_model), selection)?;
        self.dialect.adopt_conventions_of(&file, init_model)?;
        if self.labels.has_unbinned_files && file.is_binned {
            let name = &file.name;
            self.note(format!("{name} is binned, so flags for columns apply only to --valid"));
        }

        let table = file.data.table();
        let schema = match selection.schema {
            Some(schema) => schema.extended(table, |found, known| Ok(merge(found, known))),
            None => Schema::of(table, |found| Ok(merge(found, &Levels::default()))),
        };
        let schema = schema.map_err(|error| file.locate(error))?;
        self.note(format!("Read {}: {}", file.name, summarize(table.rows(), &schema)));

        let file_label_kind = match file.first_labels().as_categories() {
            Some(classes) => ColumnKind::Category(merge(classes, &Levels::default())),
            None => ColumnKind::Number,
        };
        let like_training = ColumnSelection {
            schema: Some(&schema),
            extends_schema: false,
            label_kind: selection.label_kind.or(Some(&file_label_kind)),
            ..selection
        };
        let dialect = self.dialect.dialect(init_model);
        let mut valid_files = Vec::new();
        for path in &self.valid {
            let valid = self.labels.read(path, &dialect, like_training)?;
            ensure!(
                file.shape == LabelShape::Targets || valid.shape != LabelShape::Targets,
                Parameter,
                "{} holds survival times; pass --event or --bounds for {} too",
                file.name,
                valid.name
            );
            valid_files.push(valid);
        }
        Ok((file, valid_files))
    }

    /// The user's parameters, plus those of any initial model, the objective and the hold-out.
    fn complete_params(&self, file: &LabelledFile, init_model: Option<&Booster>) -> Result<Params> {
        let has_validation_set = !self.valid.is_empty();
        let mut params = self.parameters.for_data(file.data.table(), file.first_labels())?;
        if let Some(booster) = init_model {
            params = booster.inherited_into(&params, has_validation_set)?;
        }
        if params.get("objective").is_none() {
            let InferredObjective { objective, reason } =
                auto::infer_objective(&params, &file.data, file.shape.hint(), &SingleProcess)
                    .map_err(|error| file.locate(error))?;
            self.note(format!("Objective: {objective}, because {reason}"));
            params = params.objective(objective);
        }
        if let Some(fraction) = auto::hold_out_fraction(&params, has_validation_set)?
            && params.get("validation_fraction").is_none()
        {
            self.note(format!("Early stopping holds out {}% of the rows", 100.0 * fraction));
            params = params.validation_fraction(fraction);
        }
        if let Some(booster) = init_model
            && let Some(fraction) = params.get("validation_fraction")
            && !booster.params().any(|param| param == ("validation_fraction", fraction))
        {
            console::warn(
                "--init-model may have learned from the rows that are held out; pass --valid with others",
            );
        }
        Ok(params)
    }

    fn note_choices(&self, given: &Params, chosen: &Params) {
        let names = Parameter::all().iter().map(|parameter| parameter.name);
        let choices: Vec<String> = names
            .filter(|name| given.get(name).is_none())
            .filter_map(|name| Some(format!("{name}={}", chosen.get(name)?)))
            .collect();
        if !choices.is_empty() {
            self.note(format!("Chose {}", choices.join(", ")));
        }
    }

    /// Prints the metrics at the best round, which is the one that predictions use.
    fn report(&self, training: &Training<'_>) -> Result<()> {
        if let Some(note) = note_on_binary_margin(&training.booster()) {
            self.note(note);
        }
        let (rounds, best) = (training.rounds(), training.best_rounds());
        let mut saved = format!("Saved {} to {}", counted(rounds, "round"), self.output.display());
        if best < rounds {
            saved += &format!("; it predicts with the first {best}");
        }
        self.note(saved);
        for series in training.history() {
            if let Some(value) = series.values().iter().nth_back(rounds - best) {
                console::print(format_args!("{}\t{}\t{value:?}", series.set(), series.metric()))?;
            }
        }
        Ok(())
    }

    fn note(&self, line: String) {
        if !self.quiet {
            console::note(line);
        }
    }
}

/// The categories that were `found` in a column, together with those that are already `known`.
fn merge(found: &Categories, known: &Levels) -> Levels {
    found.levels().iter().chain(known.iter()).cloned().collect()
}

/// Lists the columns that are not numbers, so that the user notices one that was read wrongly.
fn summarize(rows: usize, schema: &Schema) -> String {
    use ColumnKind::{Category, Duration, Instant, LocalTime, Text};
    let kinds = schema.kinds();
    let mut summary = format!("{} and {}", counted(rows, "row"), counted(kinds.len(), "feature"));
    for kind in [Category(Levels::default()), Text, Instant, LocalTime, Duration] {
        let description = kind.description();
        let features =
            (0..kinds.len()).filter(|&feature| kinds[feature].description() == description);
        let names = short_list(features.map(|feature| match schema.names() {
            Some(names) => format!("{:?}", names[feature]),
            None => feature.to_string(),
        }));
        if !names.is_empty() {
            summary += &format!("; {description} in {names}");
        }
    }
    summary
}

/// Locates an error in the validation file whose set it names, or else in the training file.
fn locate_in_any(mut error: Error, training: &LabelledFile, valid: &[LabelledFile]) -> Error {
    let file = valid.iter().find(|file| error.take_set(&file.name)).unwrap_or(training);
    file.locate(error)
}
