//! Lets Ctrl-C interrupt long calls.
//!
//! A long call releases the GIL, and Python runs its signal handlers only when it is asked to. Work
//! that has a stop check asks through [`Signals`]. Work that has none runs through [`abandonable`].

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use boskage_runtime::{error, has_room_for_threads};
use pyo3::prelude::*;

use crate::errors::OrRaise;

/// Holds the exception that a signal handler or a user's function has raised during a long call,
/// until that call returns.
#[derive(Clone, Default)]
pub(crate) struct Signals(Arc<Mutex<Option<PyErr>>>);

impl Signals {
    /// A stop check for `interrupt_when`, which runs Python's pending signal handlers.
    pub(crate) fn check(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let signals = self.clone();
        move || signals.run(|py| py.check_signals()).is_err()
    }

    /// Runs Python code from within a long call. An exception interrupts the call.
    pub(crate) fn run<T>(
        &self,
        code: impl FnOnce(Python<'_>) -> PyResult<T>,
    ) -> boskage::Result<T> {
        Python::attach(code).map_err(|exception| {
            *self.0.lock().unwrap() = Some(exception);
            error!(Interrupted, "interrupted")
        })
    }

    /// The result of the long call: the exception that interrupted it, if any, or else its `outcome`.
    pub(crate) fn settle<T>(&self, outcome: boskage::Result<T>) -> PyResult<T> {
        self.take().map_or_else(|| outcome.or_raise(), Err)
    }

    /// The exception that has interrupted the call, if any.
    pub(crate) fn take(&self) -> Option<PyErr> {
        self.0.lock().unwrap().take()
    }
}

/// Does `work` that cannot be stopped, and that costs about as much as reading this many `cells`.
///
/// Long work gets a thread of its own. If the caller is interrupted, it returns at once and leaves
/// that thread to finish.
pub(crate) fn abandonable<T: Send + 'static>(
    py: Python<'_>,
    cells: usize,
    work: impl FnOnce() -> boskage::Result<T> + Send + 'static,
) -> PyResult<T> {
    const MIN_CELLS_FOR_THREAD: usize = 1 << 20;
    const POLLING_INTERVAL: Duration = Duration::from_millis(50);
    if cells < MIN_CELLS_FOR_THREAD || !has_room_for_threads(1, 0) {
        return py.detach(work).or_raise();
    }
    let (sender, receiver) = channel();
    let thread = std::thread::Builder::new().spawn(move || drop(sender.send(work())))?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(POLLING_INTERVAL) {
                Ok(outcome) => return outcome.or_raise(),
                Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())?,
                Err(RecvTimeoutError::Disconnected) => {
                    std::panic::resume_unwind(thread.join().unwrap_err())
                }
            }
        }
    })
}
