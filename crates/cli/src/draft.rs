//! Output files that leave no hidden draft behind when Ctrl-C or `SIGTERM` ends the command.
//!
//! The command still ends by that signal, as a shell expects.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use boskage::{Error, Result};
use boskage_runtime::OutputFile;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

const POLLING_INTERVAL: Duration = Duration::from_millis(20);

/// Has `write` fill the file at `path`. It also learns whether that is a terminal.
///
/// A signal removes the draft at once, even while `write` is waiting for input.
pub(crate) fn stream_to(
    path: &Path,
    write: impl FnOnce(&mut dyn Write, bool) -> Result<()>,
) -> Result<()> {
    if is_stream(path) {
        let mut file = File::create(path).map_err(|cause| Error::io("write", path, cause))?;
        let is_terminal = file.is_terminal();
        return write(&mut file, is_terminal);
    }
    let signals = HeldSignals::new();
    let draft = SharedDraft(Mutex::new(Some(OutputFile::create(path)?)));
    let (stop, stopped) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let (signals, draft) = (&signals, &draft);
        scope.spawn(move || {
            while stopped.recv_timeout(POLLING_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                draft.end_on(signals);
            }
        });
        // Dropping it stops the thread, after a panic too.
        let _stop = stop;
        write(&mut &*draft, false)
    })?;
    // Ctrl-C also ends a program that feeds this one, and its rows must not pass for all of them.
    draft.end_on(&signals);
    let finished = draft.lock().take();
    finished.map_or(Ok(()), OutputFile::commit)
}

/// Runs `save`, which writes the file at `path` in one short go. A signal waits for it.
///
/// It must be the command's last step, and not be used with [`crate::interruption`].
pub(crate) fn finishing(path: &Path, save: impl FnOnce() -> Result<()>) -> Result<()> {
    let _signals = (!is_stream(path)).then(HeldSignals::new);
    save()
}

/// A pipe or a device has no draft, and may keep a writer waiting for ever.
fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|existing| !existing.is_file())
}

/// While this lives, the signals are only noted. Dropping it obeys one that has come.
struct HeldSignals {
    received: Arc<AtomicUsize>,
    is_released: Arc<AtomicBool>,
}

impl HeldSignals {
    fn new() -> Self {
        let held = Self { received: Arc::default(), is_released: Arc::default() };
        for signal in [SIGINT, SIGTERM] {
            // If this fails, the signal keeps its usual effect.
            _ = flag::register_conditional_default(signal, Arc::clone(&held.is_released)).and_then(
                |_| flag::register_usize(signal, Arc::clone(&held.received), signal as usize),
            );
        }
        held
    }

    fn has_come(&self) -> bool {
        self.received.load(SeqCst) != 0
    }

    fn obey(&self) {
        if self.has_come() {
            _ = low_level::emulate_default_handler(self.received.load(SeqCst) as i32);
        }
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        self.is_released.store(true, SeqCst);
        self.obey();
    }
}

/// A draft that one thread writes and another may remove.
struct SharedDraft(Mutex<Option<OutputFile>>);

impl SharedDraft {
    fn lock(&self) -> MutexGuard<'_, Option<OutputFile>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// If a signal has come, removes the draft and ends the process.
    fn end_on(&self, signals: &HeldSignals) {
        if signals.has_come() {
            let mut draft = self.lock();
            *draft = None;
            signals.obey();
        }
    }
}

impl Write for &SharedDraft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.lock().as_mut().map_or(Ok(0), |draft| draft.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.lock().as_mut().map_or(Ok(()), Write::flush)
    }
}
