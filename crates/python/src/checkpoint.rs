//! A checkpoint's file, which is written where the loop over rounds runs.

use std::num::NonZero;
use std::path::PathBuf;

use boskage::{Checkpoint, CheckpointNotice};
use boskage_model::Fingerprint;
use pyo3::prelude::*;

use crate::booster::PyBooster;
use crate::errors::OrRaise;

#[pyclass(name = "Checkpoint", module = "boskage._native")]
pub(crate) struct PyCheckpoint(Checkpoint);

#[pymethods]
impl PyCheckpoint {
    #[new]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        every: Option<NonZero<usize>>,
        resume: bool,
    ) -> PyResult<Self> {
        let open = if resume { Checkpoint::resume } else { Checkpoint::new };
        let checkpoint = py.detach(|| open(path)).or_raise()?;
        Ok(Self(every.into_iter().fold(checkpoint, Checkpoint::every)))
    }

    /// The name and the content of the file that there is to resume.
    fn saved(&self) -> Option<(&str, Vec<u8>)> {
        self.0.saved().map(|it| (&it.name[..], it.model.to_checkpoint(it.fingerprint)))
    }

    fn is_due(&self, rounds: usize) -> bool {
        self.0.is_due(rounds)
    }

    /// What the user should hear, and whether that is a failure.
    #[pyo3(signature = (booster, fingerprint, *, is_last))]
    fn write(
        &mut self,
        py: Python<'_>,
        booster: &PyBooster,
        fingerprint: Option<&[u8]>,
        is_last: bool,
    ) -> PyResult<Option<(String, bool)>> {
        let fingerprint = fingerprint.map(Fingerprint::from_bytes).transpose().or_raise()?;
        let write = if is_last { Checkpoint::write_last } else { Checkpoint::write };
        let notice = py.detach(|| write(&mut self.0, booster.0.model(), fingerprint));
        Ok(notice.map(|it| (it.to_string(), matches!(it, CheckpointNotice::Failed(_)))))
    }
}
