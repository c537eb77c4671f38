//! The loop over rounds, with its progress bar and checkpoints. If a fit is interrupted, fails or
//! cannot be saved, its finished rounds are still saved somewhere.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use boskage::bindings::{Fingerprint, SavePoint};
use boskage::{Booster, Checkpoint, Error, ErrorKind, Result, Trainer, Training};
use boskage_read::file::bare_flag;
use boskage_runtime::bail;
use clap::Args;

use crate::input::DialectFlags;
use crate::output::console::{self, counted};
use crate::output::progress::RoundsBar;

#[derive(Args)]
pub(crate) struct CheckpointFlags {
    /// Where to save the model during training, and on Ctrl-C
    #[arg(long, value_name = "FILE")]
    pub(crate) checkpoint: Option<PathBuf>,
    /// The number of rounds between checkpoints [default: 100, or more if saving would slow training]
    #[arg(long, value_name = "ROUNDS", requires = "checkpoint")]
    checkpoint_every: Option<NonZero<usize>>,
    /// Resume from the checkpoint if it exists, and train only the rounds that are left
    #[arg(long, requires = "checkpoint")]
    resume: bool,
}

impl CheckpointFlags {
    pub(crate) fn open(&self) -> Result<Option<Checkpoint>> {
        let Some(path) = &self.checkpoint else { return Ok(None) };
        let mut checkpoint =
            if self.resume { Checkpoint::resume(path)? } else { Checkpoint::new(path)? };
        if let Some(rounds) = self.checkpoint_every {
            checkpoint = checkpoint.every(rounds);
        }
        Ok(Some(checkpoint))
    }
}

pub(crate) struct RoundLoop<'r> {
    pub(crate) checkpoint: Option<Checkpoint>,
    /// What is saved if the members of a blend cannot all be trained.
    pub(crate) blend_of_folds: Option<Booster>,
    pub(crate) output: &'r Path,
    pub(crate) dialect: &'r DialectFlags,
    pub(crate) metadata: &'r [(String, String)],
    pub(crate) is_quiet: bool,
}

impl RoundLoop<'_> {
    pub(crate) fn train_and_save<'a>(
        mut self,
        trainer: Trainer<'_, 'a>,
        is_interrupted: impl Fn() -> bool + Clone + Send + Sync + 'static,
    ) -> Result<Training<'a>> {
        let Some(blend) = self.blend_of_folds.take() else {
            return self.train_or_rescue(trainer, is_interrupted);
        };
        let start_and_finish = || {
            let mut training = trainer.interrupt_when(is_interrupted.clone()).start()?;
            self.finish(&mut training, is_interrupted)?;
            Ok(training)
        };
        start_and_finish().inspect_err(|_| match self.save_anywhere(&blend, None) {
            Some(path) => {
                console::note(format_args!("Saved the best blend so far to {}", path.display()))
            }
            None => console::warn("the best blend so far could not be saved anywhere"),
        })
    }

    fn train_or_rescue<'a>(
        mut self,
        trainer: Trainer<'_, 'a>,
        is_interrupted: impl Fn() -> bool + Clone + Send + Sync + 'static,
    ) -> Result<Training<'a>> {
        let trainer = trainer.interrupt_when(is_interrupted.clone());
        let mut training = match &self.checkpoint {
            Some(checkpoint) => trainer.checkpoint(checkpoint).start()?,
            None => trainer.start()?,
        };
        let rounds_at_start = training.rounds();
        match self.finish(&mut training, is_interrupted) {
            Ok(()) => Ok(training),
            Err(error) if training.rounds() == rounds_at_start => Err(error),
            Err(error) if console::is_broken_pipe(&error) => Err(error),
            Err(error) => Err(self.rescue(&training, error)),
        }
    }

    /// Runs the rounds, and saves the model.
    fn finish(
        &mut self,
        training: &mut Training<'_>,
        is_interrupted: impl Fn() -> bool,
    ) -> Result<()> {
        training.warnings().iter().for_each(|warning| console::warn(warning));
        let bar = RoundsBar::new(training, self.is_quiet);
        while training.step()? {
            bar.advance(training);
            if let Some(checkpoint) = &mut self.checkpoint
                && checkpoint.is_due(training.rounds())
            {
                let booster = self.dialect.record_in(&training.booster())?;
                let fingerprint = training.fingerprint();
                let notice =
                    checkpoint.save_booster(&booster, fingerprint, SavePoint::Intermediate);
                if let Some(notice) = notice {
                    bar.warn(&notice.to_string());
                }
            }
            if is_interrupted() && training.rounds() < training.planned_rounds() {
                bail!(Interrupted, "interrupted");
            }
        }
        self.dialect
            .record_in(&training.booster())?
            .with_metadata(self.metadata.to_vec())
            .save(self.output)
    }

    /// Saves the finished rounds of a fit that `error` has ended, and returns the error to report.
    fn rescue(&mut self, training: &Training<'_>, error: Error) -> Error {
        let Some(path) = self.save_anywhere(&training.booster(), training.fingerprint()) else {
            console::warn("the finished rounds could not be saved anywhere");
            return error;
        };
        let (rounds, path) = (counted(training.rounds(), "round"), path.display().to_string());
        if error.kind() != ErrorKind::Interrupted {
            console::note(format_args!("Saved {rounds} to {path}"));
            return error;
        }
        let rounds_left = training.planned_rounds() - training.rounds();
        let flags = format!("{} --n-estimators {rounds_left}", bare_flag("init-model", &path));
        let message = format!("interrupted, with {rounds} saved; to continue, pass {flags}");
        Error::new(ErrorKind::Interrupted, message)
    }

    /// Tries the checkpoint, and then a free name in the output's folder, in the working directory
    /// and in the temporary directory. Returns the path that worked.
    fn save_anywhere(
        &mut self,
        booster: &Booster,
        fingerprint: Option<Fingerprint>,
    ) -> Option<PathBuf> {
        let booster = self.dialect.record_in(booster).ok()?;
        if let Some(checkpoint) = &mut self.checkpoint {
            let notice = checkpoint.save_booster(&booster, fingerprint, SavePoint::Final);
            if let Some(notice) = notice {
                console::warn(&notice.to_string());
            }
            if !checkpoint.last_save_failed() {
                return Some(checkpoint.path().into());
            }
        }
        let is_device =
            self.output.starts_with("/dev") || (self.output.exists() && !self.output.is_file());
        let output = if is_device { Path::new("model") } else { self.output };
        let name = Path::new(output.file_name()?);
        let candidates = [output.into(), name.into(), std::env::temp_dir().join(name)];
        candidates.iter().map(|path| partial_name(path)).find(|path| booster.save(path).is_ok())
    }
}

/// `model.partial-1.bsk` for `model.bsk`, or the next number that is free.
fn partial_name(output: &Path) -> PathBuf {
    let mut names = (1..).map(|number| output.with_extension(format!("partial-{number}.bsk")));
    names.find(|name| !name.exists()).expect("there are endless names")
}
