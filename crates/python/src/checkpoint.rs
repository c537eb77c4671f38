//! A checkpoint's file. It belongs to the process that runs the loop over rounds, which on a cluster
//! is the driver and not a worker.

use std::num::NonZero;
use std::path::PathBuf;

use boskage::bindings::{Fingerprint, SavePoint, SavedCheckpoint};
use boskage::{Checkpoint, CheckpointNotice};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::booster::PyBooster;
use crate::errors::OrRaise;

/// The name and the content of a checkpoint to resume from, as [`PyCheckpoint::saved`] returns them.
#[derive(FromPyObject)]
pub(crate) struct SavedFile(String, PyBackedBytes);

impl SavedFile {
    pub(crate) fn read(self) -> boskage::Result<SavedCheckpoint> {
        SavedCheckpoint::read(self.0, &self.1)
    }
}

#[pyclass(name = "Checkpoint", module = "boskage._native")]
pub(crate) struct PyCheckpoint(Checkpoint);

#[pymethods]
impl PyCheckpoint {
    #[new]
    #[pyo3(signature = (path, every, *, resume))]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        every: Option<NonZero<usize>>,
        resume: bool,
    ) -> PyResult<Self> {
        let open = if resume { Checkpoint::resume } else { Checkpoint::new };
        let mut checkpoint = py.detach(|| open(path)).or_raise()?;
        if let Some(rounds) = every {
            checkpoint = checkpoint.every(rounds);
        }
        Ok(Self(checkpoint))
    }

    /// The name and the content of the file, if there is one to resume from.
    fn saved(&self) -> Option<(&str, Vec<u8>)> {
        let saved = self.0.saved()?;
        Some((&saved.name, saved.model.to_checkpoint(saved.fingerprint)))
    }

    fn is_due(&self, rounds: usize) -> bool {
        self.0.is_due(rounds)
    }

    /// Returns any notice for the user, and whether it reports a failure.
    #[pyo3(signature = (booster, fingerprint, *, is_final))]
    fn save(
        &mut self,
        py: Python<'_>,
        booster: &PyBooster,
        fingerprint: Option<&[u8]>,
        is_final: bool,
    ) -> PyResult<Option<(String, bool)>> {
        let fingerprint = fingerprint.map(Fingerprint::from_bytes).transpose().or_raise()?;
        let point = if is_final { SavePoint::Final } else { SavePoint::Intermediate };
        let notice = py.detach(|| self.0.save_booster(&booster.0, fingerprint, point));
        Ok(notice.map(|notice| (notice.to_string(), matches!(notice, CheckpointNotice::Failed(_)))))
    }
}
