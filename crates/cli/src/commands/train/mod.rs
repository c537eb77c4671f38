//! `boskage train`.

mod rounds;

use std::cell::LazyCell;
use std::path::PathBuf;

use boskage::bindings::auto;
use boskage::{Booster, Checkpoint, CvScore, Error, Params, Result, Trainer, Training};
use clap::Args;

use self::rounds::{CheckpointFlags, RoundLoop};
use super::fit_flags::FitFlags;
use super::metadata::MetadataFlags;
use super::note_on_binary_margin;
use crate::input::LabelledFile;
use crate::output::console::{self, counted};
use crate::output::{paths, signals};

/// Train a model on a table
#[derive(Args)]
pub(crate) struct Train {
    /// Where to save the model
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// A validation file; may be repeated, and the last one decides early stopping
    #[arg(long, value_name = "FILE")]
    valid: Vec<PathBuf>,
    /// A model to add --n-estimators more rounds to; its other parameters become the defaults
    #[arg(long, value_name = "FILE")]
    init_model: Option<PathBuf>,
    #[command(flatten)]
    checkpoints: CheckpointFlags,
    #[command(flatten)]
    notes: MetadataFlags,
    #[command(flatten)]
    fit: FitFlags,
}

impl Train {
    pub(crate) fn run(mut self) -> Result<()> {
        self.check_flags()?;
        let checkpoint = self.checkpoints.open()?;
        if let Some(saved) = checkpoint.as_ref().and_then(Checkpoint::saved) {
            let rounds = counted(saved.model.rounds(), "round");
            self.fit.note(format!("Resuming {}, which has {rounds}", saved.name));
        }
        let init_model = self.init_model.as_ref().map(Booster::load).transpose()?;
        let init_model = init_model.as_ref();
        let (mut file, valid_files) = self.fit.read_files(&self.valid, init_model)?;

        let params = self.fit.params_for(&mut file, init_model, !self.valid.is_empty())?;
        let params = self.with_hold_out(params, init_model)?;
        let new_trainer = |params| {
            let mut trainer = Trainer::new(params, &file.data);
            if let Some(booster) = init_model {
                trainer = trainer.init_model(booster);
            }
            trainer
        };
        if !valid_files.is_empty() {
            params.refuse_in_blend("a validation set")?;
        }
        let mut chooser = match &checkpoint {
            Some(checkpoint) => new_trainer(&params).checkpoint(checkpoint),
            None => new_trainer(&params),
        };
        // Only the search for a blend has anything to save if it is interrupted.
        let is_interrupted = LazyCell::new(signals::catch_interrupts);
        if params.cause_of_blend()?.is_some() {
            chooser = chooser.interrupt_when(is_interrupted.clone());
        }
        let choices = self.fit.choose(chooser, &params).map_err(|error| file.locate(error))?;
        let (chosen, cv_score) = (choices.params().clone(), choices.cv_score().cloned());
        let blend_of_folds = choices.blend_of_folds()?;
        // The pilot's folds take memory that the fit may need.
        drop(choices);

        let mut trainer = new_trainer(&chosen);
        for valid in &valid_files {
            trainer = trainer.evaluate(&valid.name, &valid.data);
        }
        let round_loop = RoundLoop {
            checkpoint,
            blend_of_folds,
            output: &self.output,
            dialect: &self.fit.dialect,
            metadata: &self.notes.metadata,
            is_quiet: self.fit.quiet,
        };
        let training = round_loop
            .train_and_save(trainer, is_interrupted.clone())
            .map_err(|error| locate_in_any(error, &file, &valid_files))?;
        self.report(&training, cv_score)
    }

    fn check_flags(&mut self) -> Result<()> {
        self.fit.check()?;
        for output in self.checkpoints.checkpoint.iter().chain([&self.output]) {
            let inputs = self.valid.iter().chain(&self.fit.config).chain([&self.fit.data]);
            paths::check_model_output(output, inputs)?;
        }
        Ok(())
    }

    /// Holds out rows if early stopping has no others to watch.
    fn with_hold_out(&self, mut params: Params, init_model: Option<&Booster>) -> Result<Params> {
        if let Some(fraction) = auto::hold_out_fraction(&params, !self.valid.is_empty())?
            && params.get("validation_fraction").is_none()
        {
            self.fit.note(format!("Early stopping holds out {}% of the rows", 100.0 * fraction));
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

    /// Prints the metrics at the best round, which is the one that predictions use.
    fn report(&self, training: &Training<'_>, cv_score: Option<CvScore>) -> Result<()> {
        if let Some(note) = note_on_binary_margin(&training.booster()) {
            self.fit.note(note);
        }
        if let Some(CvScore { metric, value, .. }) = cv_score {
            self.fit.note(format!("Cross-validated {metric}: {:?}", value as f32));
        }
        let (rounds, best) = (training.rounds(), training.best_rounds());
        let mut saved = format!("Saved {} to {}", counted(rounds, "round"), self.output.display());
        if best < rounds {
            saved += &format!("; it predicts with the first {best}");
        }
        self.fit.note(saved);
        for series in training.history() {
            if let Some(value) = series.values().iter().nth_back(rounds - best) {
                console::print(format_args!("{}\t{}\t{value:?}", series.set(), series.metric()))?;
            }
        }
        Ok(())
    }
}

/// Locates an error in the validation file whose set it names, or else in the training file.
fn locate_in_any(mut error: Error, training: &LabelledFile, valid: &[LabelledFile]) -> Error {
    let file = valid.iter().find(|file| error.take_set(&file.name)).unwrap_or(training);
    file.locate(error)
}
