//! Long calls release the GIL, and still let Python's signal handlers run, Ctrl-C's among them.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use boskage_runtime::{error, has_room_for_threads};
use pyo3::prelude::*;

use crate::errors::OrRaise;

/// Keeps the exception that a signal handler or a user's function raised, until the call that it
/// stopped returns.
#[derive(Clone, Default)]
pub(crate) struct Signals(Arc<Mutex<Option<PyErr>>>);

impl Signals {
    /// For `interrupt_when`.
    pub(crate) fn check(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let signals = self.clone();
        move || signals.run(|py| py.check_signals()).is_err()
    }

    /// Runs Python code from within a long call, which an exception interrupts.
    pub(crate) fn run<T>(
        &self,
        code: impl FnOnce(Python<'_>) -> PyResult<T>,
    ) -> boskage::Result<T> {
        Python::attach(code).map_err(|exception| {
            *self.0.lock().unwrap() = Some(exception);
            error!(Interrupted, "interrupted")
        })
    }

    pub(crate) fn settle<T>(&self, outcome: boskage::Result<T>) -> PyResult<T> {
        let raised = self.0.lock().unwrap().take();
        raised.map_or_else(|| outcome.or_raise(), Err)
    }
}

/// Does `work` on about this many `cells`, which cannot be stopped. If it is long, it runs on a
/// thread of its own, which an interrupted caller leaves to finish alone.
pub(crate) fn abandonable<T: Send + 'static>(
    py: Python<'_>,
    cells: usize,
    work: impl FnOnce() -> boskage::Result<T> + Send + 'static,
) -> PyResult<T> {
    const QUICK_CELLS: usize = 1 << 20;
    if cells < QUICK_CELLS || !has_room_for_threads(1, 0) {
        return py.detach(work).or_raise();
    }
    let (sender, receiver) = channel();
    let worker = std::thread::Builder::new().spawn(move || drop(sender.send(work())))?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Ok(outcome) => return outcome.or_raise(),
                Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())?,
                Err(RecvTimeoutError::Disconnected) => {
                    std::panic::resume_unwind(worker.join().unwrap_err())
                }
            }
        }
    })
}
