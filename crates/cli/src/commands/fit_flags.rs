//! What `train` and `cv` share: their flags, the reading of the table, and the choice of the parameters.

use std::path::PathBuf;

use boskage::bindings::auto::{self, InferredObjective, ValidationNote};
use boskage::bindings::{Parameter, Settings};
use boskage::{Booster, Choices, Dataset, Params, PilotRound, Result, Trainer, Value};
use boskage_collective::SingleProcess;
use boskage_data::{Categories, ColumnKind, Levels, Schema};
use boskage_read::file::ColumnSelection;
use boskage_runtime::{ensure, short_list};
use clap::Args;

use crate::input::{
    DialectFlags, LabelFlags, LabelShape, LabelledFile, ParameterFlags, column_names, label_kind,
};
use crate::output::console::{self, counted};
use crate::output::progress;

#[derive(Args)]
pub(super) struct FitFlags {
    /// A CSV, Parquet or LibSVM file, a Parquet folder, a workbook, a dataset from bin, or - for standard input
    pub data: PathBuf,
    /// A TOML file of parameters, which flags override
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Show no notes and no progress bar
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    labels: LabelFlags,
    /// Columns whose values are categories, even if they look like numbers
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    categorical: Vec<String>,
    #[command(flatten)]
    pub dialect: DialectFlags,
    #[command(flatten)]
    parameters: ParameterFlags,
}

impl FitFlags {
    /// Merges in the configuration file, and finds the mistakes that need no data to be read.
    pub(super) fn check(&mut self) -> Result<()> {
        if let Some(config) = &self.config {
            self.parameters.add_defaults_from(config)?;
        }
        self.parameters.check()?;
        self.quiet |= self.parameters.is_quiet()?;
        Ok(())
    }

    /// Reads the training file, and then the validation files with the same columns and kinds.
    pub(super) fn read_files(
        &mut self,
        valid: &[PathBuf],
        init_model: Option<&Booster>,
    ) -> Result<(LabelledFile, Vec<LabelledFile>)> {
        if let Some(booster) = init_model {
            self.labels.columns.check_offsets(booster)?;
        }
        self.labels.has_unbinned_files = valid.iter().any(|path| !Dataset::is_saved_in(path));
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
        for path in valid {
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

    /// The user's parameters, plus those of any initial model, and the objective. The `file`'s labels
    /// become that objective's classes.
    pub(super) fn params_for(
        &self,
        file: &mut LabelledFile,
        init_model: Option<&Booster>,
        has_validation_set: bool,
    ) -> Result<Params> {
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
        if init_model.is_none() {
            let relabelled =
                auto::with_binary_classes(&file.data, Settings::new(&params)?.objective);
            if let Some(data) = relabelled.map_err(|error| file.locate(error))? {
                file.data = data;
            }
        }
        Ok(params)
    }

    /// Lets a `trainer` with the `given` parameters choose the others, and tells the user what it chose.
    pub(super) fn choose<'a>(
        &self,
        trainer: Trainer<'_, 'a>,
        given: &Params,
    ) -> Result<Choices<'a>> {
        let line = progress::status_line(self.quiet);
        let shown = line.clone();
        let choices = trainer
            .on_pilot_round(move |PilotRound { run, rounds, score, .. }| {
                let (metric, value) = (&score.metric, score.value);
                shown.set_message(format!(
                    "Choosing the parameters: run {run}, round {rounds}  {metric} {value:.5}"
                ));
                Ok(())
            })
            .choose();
        line.finish_and_clear();
        let choices = choices?;

        self.note_choices(given, choices.params());
        let validation = ValidationNote::new(given, choices.params(), false)?;
        if !validation.is_random {
            self.note(validation.text);
        }
        Ok(choices)
    }

    fn note_choices(&self, given: &Params, chosen: &Params) {
        let names = Parameter::all().iter().map(|parameter| parameter.name);
        let choices: Vec<String> = names
            .filter(|name| given.get(name).is_none())
            .filter_map(|name| {
                Some(match (name, chosen.get(name)?) {
                    ("members", Value::List(members)) => {
                        format!("a blend of {}", counted(members.len(), "model"))
                    }
                    (_, value) => format!("{name}={value}"),
                })
            })
            .collect();
        if !choices.is_empty() {
            self.note(format!("Chose {}", choices.join(", ")));
        }
    }

    pub(super) fn note(&self, line: String) {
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
