//! Checkpoint files: when they are written, and what happens to a file that is already there.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use boskage_model::{Fingerprint, Model};
use boskage_runtime::OutputFile;
use boskage_train::{SavedCheckpoint, hash_rounds};

use crate::files::{ensure_writable, is_stream};
use crate::{Error, Result, Training};

/// The last bytes of a model file. They identify its content without reading it all.
type Checksum = [u8; 4];

/// A file that holds the model so far, from which an interrupted fit can resume.
///
/// The file has a fingerprint of the fit's rows, labels and parameters, so no other fit resumes from
/// it. Nor does another fit overwrite it: it is first copied to a free name such as `run.1.bsk`.
///
/// ```
/// # use boskage::{Checkpoint, Dataset, Params, Table, Trainer};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("run.bsk");
/// # let data = Dataset::new(Table::from_rows([1, 2, 3, 4], 1)?, [1.0, 1.0, 5.0, 5.0])?;
/// let params = Params::new().n_estimators(250);
/// for rounds_found in [0, 200] {
///     let mut checkpoint = Checkpoint::resume(&path)?;
///     let mut training = Trainer::new(&params, &data).checkpoint(&checkpoint).start()?;
///     assert_eq!(training.rounds(), rounds_found);
///     while training.step()? {
///         if let Some(notice) = checkpoint.save_if_due(&training) {
///             eprintln!("{notice}");
///         }
///     }
/// }
/// # Ok::<(), boskage::Error>(())
/// ```
#[derive(Debug)]
pub struct Checkpoint {
    path: PathBuf,
    pub(crate) schedule: Schedule,
    /// What the file held when it was opened for resuming.
    pub(crate) saved: Option<SavedCheckpoint>,
    /// The file's checksum when this fit last wrote or resumed it.
    own_checksum: Option<Checksum>,
    pub(crate) last_save_failed: bool,
}

/// Something to tell the user about a [`Checkpoint`]. None of these is a reason to stop training.
#[derive(Debug)]
#[non_exhaustive]
pub enum CheckpointNotice {
    /// The file could not be written. Further failures are not reported until a write succeeds.
    Failed(Error),
    /// The file held the rounds of another fit, so it was copied before it was replaced.
    Copied {
        /// The checkpoint's file.
        from: PathBuf,
        /// The copy of its old content.
        to: PathBuf,
    },
    /// Another fit is writing to the file, so this fit has switched to another name.
    Moved {
        /// The file that the other fit uses.
        from: PathBuf,
        /// The checkpoint's file from now on.
        to: PathBuf,
    },
}

impl fmt::Display for CheckpointNotice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(cause) => write!(f, "the checkpoint was not saved: {cause}"),
            Self::Copied { from, to } => {
                let (from, to) = (from.display(), to.display());
                write!(f, "{from} held rounds of another fit; they are now in {to}")
            }
            Self::Moved { from, to } => {
                let (from, to) = (from.display(), to.display());
                write!(f, "another fit has written to {from}, so this one saves to {to}")
            }
        }
    }
}

/// The point of a fit at which a checkpoint is saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SavePoint {
    /// More rounds may follow. A file that has more rounds of the same fit is left alone.
    Intermediate,
    /// The file must hold this very model afterwards.
    Final,
}

impl Checkpoint {
    /// A checkpoint for a fit that starts from the beginning. It fails at once if `path` cannot be
    /// written.
    pub fn new(path: impl AsRef<Path>) -> Result<Self> {
        ensure_writable(path.as_ref())?;
        Ok(Self {
            path: path.as_ref().into(),
            schedule: Schedule::default(),
            saved: None,
            own_checksum: None,
            last_save_failed: false,
        })
    }

    /// A checkpoint for a fit that resumes from the file if it exists, and trains only the rounds
    /// that are left.
    pub fn resume(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut checkpoint = Self::new(path)?;
        // An empty file only reserves the name.
        if let Some(bytes) = read_if_file(path)?.filter(|bytes| !bytes.is_empty()) {
            checkpoint.saved = Some(SavedCheckpoint::read(path.display().to_string(), &bytes)?);
            checkpoint.own_checksum = bytes.last_chunk().copied();
        }
        Ok(checkpoint)
    }

    /// Sets the number of rounds between saves. The default is 100, but after round 1,000 a save is
    /// skipped if saving would take more than 5% of the time.
    #[must_use]
    pub fn every(mut self, rounds: NonZero<usize>) -> Self {
        self.schedule.every = Some(rounds);
        self
    }

    /// The file that the checkpoint is written to.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Saves the model so far, if a save is due after the round that has just ended.
    pub fn save_if_due(&mut self, training: &Training<'_>) -> Option<CheckpointNotice> {
        if !self.schedule.is_due(training.rounds()) {
            return None;
        }
        self.write(&training.booster().model, training.fingerprint, SavePoint::Intermediate)
    }

    /// Saves the model so far, even if the file has more rounds of this fit. Call it when the fit
    /// ends.
    pub fn save(&mut self, training: &Training<'_>) -> Option<CheckpointNotice> {
        self.write(&training.booster().model, training.fingerprint, SavePoint::Final)
    }

    pub(crate) fn write(
        &mut self,
        model: &Model,
        fingerprint: Option<Fingerprint>,
        point: SavePoint,
    ) -> Option<CheckpointNotice> {
        let started = Instant::now();
        let outcome = self.try_write(model, fingerprint, point);
        self.schedule.last_save = Some(SaveTime { ended: Instant::now(), took: started.elapsed() });
        let failed_before = mem::replace(&mut self.last_save_failed, outcome.is_err());
        outcome.unwrap_or_else(|cause| (!failed_before).then_some(CheckpointNotice::Failed(cause)))
    }

    fn try_write(
        &mut self,
        model: &Model,
        fingerprint: Option<Fingerprint>,
        point: SavePoint,
    ) -> Result<Option<CheckpointNotice>> {
        let bytes_to_keep = match self.existing_file(model, fingerprint)? {
            ExistingFile::Replaceable => None,
            ExistingFile::Ahead { rounds, .. } if point == SavePoint::Intermediate => {
                self.schedule.not_before = rounds;
                return Ok(None);
            }
            ExistingFile::Ahead { bytes, .. } | ExistingFile::OtherFit { bytes } => Some(bytes),
        };
        let (bytes, from) = (model.to_checkpoint(fingerprint), self.path.clone());
        let notice = match bytes_to_keep {
            None => None,
            // Another fit has replaced this one's file. If the two took turns at it, every save
            // would leave a copy behind.
            Some(_) if self.own_checksum.is_some() => {
                self.path = write_numbered(&from, &bytes)?;
                self.own_checksum = bytes.last_chunk().copied();
                return Ok(Some(CheckpointNotice::Moved { from, to: self.path.clone() }));
            }
            Some(old_bytes) => {
                let to = write_numbered(&from, &old_bytes)?;
                // If the write below fails, the old file must not be copied a second time.
                self.own_checksum = old_bytes.last_chunk().copied();
                Some(CheckpointNotice::Copied { from, to })
            }
        };
        OutputFile::create(&self.path)?.finish_with(&bytes)?;
        self.own_checksum = bytes.last_chunk().copied();
        Ok(notice)
    }

    fn existing_file(
        &self,
        model: &Model,
        fingerprint: Option<Fingerprint>,
    ) -> Result<ExistingFile> {
        let is_unchanged = |own| read_checksum(&self.path).is_ok_and(|found| found == own);
        if is_stream(&self.path) || self.own_checksum.is_some_and(is_unchanged) {
            return Ok(ExistingFile::Replaceable);
        }
        let Some(bytes) = read_if_file(&self.path)?.filter(|bytes| Model::has_magic(bytes)) else {
            return Ok(ExistingFile::Replaceable);
        };
        // A model that cannot be read may come from a later release.
        let Ok((old, old_fingerprint)) = Model::from_checkpoint(&bytes) else {
            return Ok(ExistingFile::OtherFit { bytes });
        };
        let common_rounds = old.rounds().min(model.rounds());
        let start_alike = hash_rounds(&old, common_rounds) == hash_rounds(model, common_rounds);
        let is_prefix = start_alike && old.rounds() == common_rounds;
        let is_init_model =
            fingerprint.is_some_and(|fit| fit.init_model == hash_rounds(&old, old.rounds()));
        Ok(if is_prefix || is_init_model {
            ExistingFile::Replaceable
        } else if start_alike && fingerprint.is_some() && old_fingerprint == fingerprint {
            ExistingFile::Ahead { rounds: old.rounds(), bytes }
        } else {
            ExistingFile::OtherFit { bytes }
        })
    }
}

/// What is at a checkpoint's path just before a save.
enum ExistingFile {
    /// Nothing, something other than a model, or only rounds that the fit has too.
    Replaceable,
    /// An earlier run of the same fit, with more rounds than this run has so far.
    Ahead {
        rounds: usize,
        bytes: Vec<u8>,
    },
    OtherFit {
        bytes: Vec<u8>,
    },
}

/// Decides after which rounds to save.
#[derive(Debug, Default)]
pub(crate) struct Schedule {
    every: Option<NonZero<usize>>,
    /// The number of rounds that the file already has from an earlier run of the same fit.
    not_before: usize,
    last_save: Option<SaveTime>,
}

#[derive(Clone, Copy, Debug)]
struct SaveTime {
    ended: Instant,
    took: Duration,
}

impl Schedule {
    const DEFAULT_EVERY: usize = 100;
    /// Every checkpoint holds all rounds so far, so the total cost of saving is quadratic in the
    /// rounds. After this many, the default schedule starts to skip saves.
    const MAX_UNTHROTTLED_ROUNDS: usize = 1000;
    /// It then trains for at least this many times as long as the last save took.
    const MIN_TRAINING_PER_SAVE: u32 = 20;

    pub(crate) fn is_due(&self, rounds: usize) -> bool {
        if rounds < self.not_before {
            return false;
        }
        if let Some(every) = self.every {
            return rounds % every == 0;
        }
        let has_trained_enough =
            |save: SaveTime| save.ended.elapsed() >= Self::MIN_TRAINING_PER_SAVE * save.took;
        rounds.is_multiple_of(Self::DEFAULT_EVERY)
            && (rounds <= Self::MAX_UNTHROTTLED_ROUNDS
                || self.last_save.is_none_or(has_trained_enough))
    }
}

fn read_if_file(path: &Path) -> Result<Option<Vec<u8>>> {
    let bytes = path.is_file().then(|| fs::read(path));
    bytes.transpose().map_err(|cause| Error::io("read", path, cause))
}

fn read_checksum(path: &Path) -> io::Result<Checksum> {
    let mut file = File::open(path)?;
    let mut checksum = Checksum::default();
    file.seek(SeekFrom::End(-(checksum.len() as i64)))?;
    file.read_exact(&mut checksum)?;
    Ok(checksum)
}

/// Writes `bytes` beside `path`, to `run.1.bsk` for `run.bsk` or else to the next free number, and
/// returns that path.
fn write_numbered(path: &Path, bytes: &[u8]) -> Result<PathBuf> {
    let extension = path.extension().unwrap_or("bsk".as_ref()).to_string_lossy();
    let mut number = 1;
    let numbered = loop {
        let candidate = path.with_extension(format!("{number}.{extension}"));
        // Creating the file claims the name, even against another process.
        match File::create_new(&candidate) {
            Ok(_) => break candidate,
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => number += 1,
            Err(cause) => return Err(Error::io("write", &candidate, cause)),
        }
    };
    if let Ok(original) = fs::metadata(path) {
        // The copy of a private file is private too. Not every file system has permissions.
        _ = fs::set_permissions(&numbered, original.permissions());
    }
    OutputFile::create(&numbered)
        .and_then(|file| file.finish_with(bytes))
        .inspect_err(|_| _ = fs::remove_file(&numbered))?;
    Ok(numbered)
}
