//! Checkpoints: when they are written, and what becomes of a file that is in their way.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use boskage_model::{Fingerprint, Model};
use boskage_runtime::OutputFile;
use boskage_train::{Saved, hash_rounds};

use crate::{Error, Result, Training};

const DEFAULT_ROUNDS: usize = 100;
/// Each checkpoint holds all the rounds so far, so their cost would grow with the square of the
/// rounds. Beyond this many, the default schedule leaves some out.
const ROUNDS_ALWAYS_SAVED: usize = 1000;
/// It then trains for at least this many times as long as the last checkpoint took.
const TRAINING_PER_SAVING: u32 = 20;

/// A file that holds the model so far, from which a fit that was cut short can go on.
///
/// It knows the rows, labels and parameters of its fit, and no other fit resumes it. Nor does another
/// fit destroy it: it is first copied to a free name such as `run.1.bsk`.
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
    every: Option<NonZero<usize>>,
    saved: Option<Saved>,
    /// The checksum that ends the file, as this fit last wrote or resumed it.
    own_checksum: Option<Checksum>,
    /// The rounds of an earlier run of this same fit, which the file still holds.
    rounds_ahead: usize,
    /// When the last attempt to save ended, and how long it took.
    last_attempt: Option<(Instant, Duration)>,
    is_failing: bool,
}

type Checksum = [u8; 4];

/// What the user should hear about a [`Checkpoint`]. None of it is a reason to stop training.
#[derive(Debug)]
#[non_exhaustive]
pub enum CheckpointNotice {
    /// It could not be written. Further failures are not told until one write has succeeded.
    Failed(Error),
    /// The file held rounds of another fit, and those were copied before it was replaced.
    Copied {
        /// The checkpoint's file.
        from: PathBuf,
        /// Where its old content is now.
        to: PathBuf,
    },
    /// Another fit is writing to the file, so this one has taken another name.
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

/// What is at a checkpoint's path.
enum Occupant {
    /// Nothing, or no model, or only rounds that the fit has too.
    Replaceable,
    /// So many rounds of the same fit, which has fewer so far.
    Ahead(usize, Vec<u8>),
    Foreign(Vec<u8>),
}

impl Checkpoint {
    /// For a fit that starts afresh. It fails at once if `path` cannot be written.
    pub fn new(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if !is_stream(path) {
            OutputFile::create(path)?;
        }
        Ok(Self {
            path: path.into(),
            every: None,
            saved: None,
            own_checksum: None,
            rounds_ahead: 0,
            last_attempt: None,
            is_failing: false,
        })
    }

    /// For a fit that goes on from the file if it exists, and adds only the rounds that are left.
    pub fn resume(path: impl AsRef<Path>) -> Result<Self> {
        let (mut checkpoint, path) = (Self::new(&path)?, path.as_ref());
        // An empty file only reserves the name.
        if let Some(bytes) = content(path)?.filter(|bytes| !bytes.is_empty()) {
            checkpoint.saved = Some(Saved::read(path.display().to_string(), &bytes)?);
            checkpoint.own_checksum = bytes.last_chunk().copied();
        }
        Ok(checkpoint)
    }

    /// Saves after every so many `rounds`. By default that is 100, but beyond 1,000 rounds only as
    /// often as keeps saving to a twentieth of the time.
    #[must_use]
    pub fn every(self, rounds: NonZero<usize>) -> Self {
        Self { every: Some(rounds), ..self }
    }

    /// The file that it writes to.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Saves the model so far, if the round that has just ended is one to save after.
    pub fn save_if_due(&mut self, training: &Training<'_>) -> Option<CheckpointNotice> {
        if !self.is_due(training.rounds()) {
            return None;
        }
        self.write(training.booster().model(), training.fingerprint())
    }

    /// Saves the model so far, whatever the file holds, as at the end of a fit.
    pub fn save(&mut self, training: &Training<'_>) -> Option<CheckpointNotice> {
        self.write_last(training.booster().model(), training.fingerprint())
    }
}

/// For interfaces that train in other processes, or add to the model before they save it.
#[doc(hidden)]
impl Checkpoint {
    pub fn saved(&self) -> Option<&Saved> {
        self.saved.as_ref()
    }

    /// Whether the last attempt to save failed.
    pub fn is_failing(&self) -> bool {
        self.is_failing
    }

    pub fn is_due(&self, rounds: usize) -> bool {
        let is_affordable = |(ended, took): (Instant, Duration)| {
            rounds <= ROUNDS_ALWAYS_SAVED || ended.elapsed() >= TRAINING_PER_SAVING * took
        };
        rounds >= self.rounds_ahead
            && match self.every {
                Some(every) => rounds % every == 0,
                None => {
                    rounds.is_multiple_of(DEFAULT_ROUNDS)
                        && self.last_attempt.is_none_or(is_affordable)
                }
            }
    }

    /// It leaves the file alone if that holds more rounds of the same fit.
    pub fn write(&mut self, model: &Model, fit: Option<Fingerprint>) -> Option<CheckpointNotice> {
        self.attempt(|this| match this.occupant(model, fit)? {
            Occupant::Ahead(rounds, _) => {
                this.rounds_ahead = rounds;
                Ok(None)
            }
            occupant => this.replace(occupant, model, fit),
        })
    }

    /// Afterwards the file holds this very model.
    pub fn write_last(
        &mut self,
        model: &Model,
        fit: Option<Fingerprint>,
    ) -> Option<CheckpointNotice> {
        self.attempt(|this| this.replace(this.occupant(model, fit)?, model, fit))
    }
}

impl Checkpoint {
    fn attempt(
        &mut self,
        save: impl FnOnce(&mut Self) -> Result<Option<CheckpointNotice>>,
    ) -> Option<CheckpointNotice> {
        let started = Instant::now();
        let outcome = save(self);
        self.last_attempt = Some((Instant::now(), started.elapsed()));
        let was_failing = std::mem::replace(&mut self.is_failing, outcome.is_err());
        outcome.unwrap_or_else(|cause| (!was_failing).then_some(CheckpointNotice::Failed(cause)))
    }

    fn occupant(&self, model: &Model, fit: Option<Fingerprint>) -> Result<Occupant> {
        if is_stream(&self.path)
            || self
                .own_checksum
                .is_some_and(|own| checksum_of(&self.path).is_ok_and(|it| it == own))
        {
            return Ok(Occupant::Replaceable);
        }
        let Some(bytes) = content(&self.path)?.filter(|bytes| Model::has_magic(bytes)) else {
            return Ok(Occupant::Replaceable);
        };
        // What cannot be read may be of a later release.
        let Ok((old, old_fit)) = Model::from_checkpoint(&bytes) else {
            return Ok(Occupant::Foreign(bytes));
        };
        let shared = old.rounds().min(model.rounds());
        let start_alike = hash_rounds(&old, shared) == hash_rounds(model, shared);
        let is_init_model = fit.is_some_and(|it| it.init_model == hash_rounds(&old, old.rounds()));
        Ok(if is_init_model || (start_alike && old.rounds() == shared) {
            Occupant::Replaceable
        } else if start_alike && fit.is_some() && old_fit == fit {
            Occupant::Ahead(old.rounds(), bytes)
        } else {
            Occupant::Foreign(bytes)
        })
    }

    fn replace(
        &mut self,
        occupant: Occupant,
        model: &Model,
        fit: Option<Fingerprint>,
    ) -> Result<Option<CheckpointNotice>> {
        let (bytes, from) = (model.to_checkpoint(fit), self.path.clone());
        let notice = match occupant {
            Occupant::Replaceable => None,
            // If fits that run side by side took the file in turns, each save would leave a copy.
            _ if self.own_checksum.is_some() => {
                self.path = write_beside(&from, &bytes)?;
                self.own_checksum = bytes.last_chunk().copied();
                return Ok(Some(CheckpointNotice::Moved { from, to: self.path.clone() }));
            }
            Occupant::Ahead(_, old) | Occupant::Foreign(old) => {
                let to = write_beside(&from, &old)?;
                // So that it is not copied again, should the next step fail.
                self.own_checksum = old.last_chunk().copied();
                Some(CheckpointNotice::Copied { from, to })
            }
        };
        OutputFile::create(&self.path)?.finish_with(&bytes)?;
        self.own_checksum = bytes.last_chunk().copied();
        Ok(notice)
    }
}

/// A pipe or a device. To open one and close it again would tell its reader that it has ended.
fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|it| !it.is_file() && !it.is_dir())
}

fn content(path: &Path) -> Result<Option<Vec<u8>>> {
    let bytes = path.is_file().then(|| fs::read(path));
    bytes.transpose().map_err(|cause| Error::io("read", path, cause))
}

fn checksum_of(path: &Path) -> io::Result<Checksum> {
    let (mut file, mut checksum) = (File::open(path)?, Checksum::default());
    file.seek(SeekFrom::End(-(checksum.len() as i64)))?;
    file.read_exact(&mut checksum).map(|()| checksum)
}

/// Writes `run.1.bsk` for `run.bsk`, or the next number that is free, and gives its path.
fn write_beside(path: &Path, bytes: &[u8]) -> Result<PathBuf> {
    let extension = path.extension().unwrap_or("bsk".as_ref()).to_string_lossy();
    let mut names = (1..).map(|number| path.with_extension(format!("{number}.{extension}")));
    // Creating the file claims the name, even against another process.
    let claim = |name: PathBuf| match File::create_new(&name) {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => None,
        Err(cause) => Some(Err(Error::io("write", &name, cause))),
        Ok(_) => Some(Ok(name)),
    };
    let name = names.find_map(claim).expect("the names never end")?;
    if let Ok(old) = fs::metadata(path) {
        // A private file's copy is private too, on a file system that has permissions.
        _ = fs::set_permissions(&name, old.permissions());
    }
    let written = OutputFile::create(&name).and_then(|file| file.finish_with(bytes));
    written.inspect_err(|_| _ = fs::remove_file(&name)).map(|()| name)
}
