//! Training as it runs: the progress bar, checkpoints, and what becomes of the rounds of a fit that
//! is interrupted, fails, or cannot be saved.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use boskage::{Checkpoint, Error, ErrorKind, Result, Trainer, Training};
use boskage_read::file::bare_flag;
use boskage_runtime::{bail, short_list};
use clap::Args;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::console::{self, counted};
use crate::interruption;
use crate::reading::DialectFlags;

#[derive(Args)]
pub(crate) struct CheckpointFlags {
    /// Where to save the model so far, now and then and on Ctrl-C
    #[arg(long, value_name = "FILE")]
    pub(crate) checkpoint: Option<PathBuf>,
    /// The number of rounds between checkpoints [default: 100, or more where saving would slow training]
    #[arg(long, value_name = "ROUNDS", requires = "checkpoint")]
    checkpoint_every: Option<NonZero<usize>>,
    /// Go on from the checkpoint if it exists, and add only the rounds that are left
    #[arg(long, requires = "checkpoint")]
    resume: bool,
}

impl CheckpointFlags {
    pub(crate) fn open(&self) -> Result<Option<Checkpoint>> {
        let Some(path) = &self.checkpoint else { return Ok(None) };
        let checkpoint =
            if self.resume { Checkpoint::resume(path) } else { Checkpoint::new(path) }?;
        Ok(Some(self.checkpoint_every.into_iter().fold(checkpoint, Checkpoint::every)))
    }
}

pub(crate) struct Rounds<'r> {
    pub(crate) checkpoint: Option<Checkpoint>,
    pub(crate) output: &'r Path,
    pub(crate) dialect: &'r DialectFlags,
    pub(crate) is_quiet: bool,
}

impl Rounds<'_> {
    /// Trains to the end, and saves the model to the output.
    pub(crate) fn run<'a>(mut self, mut trainer: Trainer<'_, 'a>) -> Result<Training<'a>> {
        let is_interrupted = interruption::catch();
        trainer = trainer.interrupt_when(is_interrupted.clone());
        let mut training = match &self.checkpoint {
            Some(checkpoint) => trainer.checkpoint(checkpoint).start(),
            None => trainer.start(),
        }?;
        training.warnings().iter().for_each(|warning| console::warn(warning));
        let (bar, first_round) = (self.progress_bar(&training), training.rounds());
        let mut steps = || {
            while training.step()? {
                let latest = training.history().iter().filter_map(|series| {
                    Some(format!("{} {:.5}", series.metric(), series.values().last()?))
                });
                bar.set_message(short_list(latest));
                bar.inc(1);
                if let Some(checkpoint) = &mut self.checkpoint
                    && checkpoint.is_due(training.rounds())
                {
                    let booster = self.dialect.recorded_in(&training.booster())?;
                    if let Some(notice) = checkpoint.write(booster.model(), training.fingerprint())
                    {
                        bar.suspend(|| console::warn(&notice.to_string()));
                    }
                }
                if is_interrupted() && training.rounds() < training.planned_rounds() {
                    bail!(Interrupted, "interrupted");
                }
            }
            Ok(())
        };
        let outcome: Result<()> = steps();
        bar.finish_and_clear();
        match outcome.and_then(|()| self.dialect.save(&training.booster(), self.output)) {
            Ok(()) => Ok(training),
            Err(error) if training.rounds() == first_round || has_lost_its_reader(&error) => {
                Err(error)
            }
            Err(error) => Err(self.rescue(&training, error)),
        }
    }

    /// It draws only on a terminal.
    fn progress_bar(&self, training: &Training<'_>) -> ProgressBar {
        let target =
            if self.is_quiet { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let style =
            ProgressStyle::with_template("{bar:30} {pos}/{len} rounds, {eta} left  {wide_msg}");
        let rounds = (training.planned_rounds() - training.rounds()) as u64;
        ProgressBar::with_draw_target(Some(rounds), target)
            .with_style(style.expect("the template is valid"))
    }

    /// Saves the finished rounds of a fit that `error` has ended, and says where.
    fn rescue(&mut self, training: &Training<'_>, error: Error) -> Error {
        let Some(path) = self.save_somewhere(training) else {
            console::warn("the finished rounds could not be saved anywhere");
            return error;
        };
        let (rounds, path) = (counted(training.rounds(), "round"), path.display().to_string());
        let left = training.planned_rounds() - training.rounds();
        if error.kind() == ErrorKind::Interrupted {
            let init_model = bare_flag("init-model", &path);
            let way_on = format!("to go on, pass {init_model} --n-estimators {left}");
            return Error::new(error.kind(), format!("interrupted, with {rounds} saved; {way_on}"));
        }
        console::note(format_args!("Saved {rounds} to {path}"));
        error
    }

    /// To the checkpoint or else, under a name that is free, to the first folder that will take it.
    fn save_somewhere(&mut self, training: &Training<'_>) -> Option<PathBuf> {
        let booster = self.dialect.recorded_in(&training.booster()).ok()?;
        if let Some(checkpoint) = &mut self.checkpoint {
            if let Some(notice) = checkpoint.write_last(booster.model(), training.fingerprint()) {
                console::warn(&notice.to_string());
            }
            if !checkpoint.is_failing() {
                return Some(checkpoint.path().into());
            }
        }
        let is_stream =
            self.output.starts_with("/dev") || (self.output.exists() && !self.output.is_file());
        let output = if is_stream { Path::new("model") } else { self.output };
        let name = Path::new(output.file_name()?);
        let locations = [output.into(), name.into(), std::env::temp_dir().join(name)];
        locations.iter().map(|it| unused_name(it)).find(|path| booster.save(path).is_ok())
    }
}

/// `model.partial-1.bsk` for `model.bsk`, or the next number that is free.
fn unused_name(output: &Path) -> PathBuf {
    let mut names = (1..).map(|number| output.with_extension(format!("partial-{number}.bsk")));
    names.find(|name| !name.exists()).expect("the names never end")
}

/// The output is a pipe whose reader has all that it wants.
fn has_lost_its_reader(error: &Error) -> bool {
    error.io_error().is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe)
}
