//! What Ctrl-C and `SIGTERM` do while output is being produced.
//!
//! An output is written to a temporary file, which is renamed when it is complete. A signal must not
//! leave that file behind, and must still end the process, as a shell expects. Training is the
//! exception: it catches the signals, to save its finished rounds.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use boskage::bindings::is_stream;
use boskage::{Error, Result};
use boskage_runtime::OutputFile;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

use super::console;

const POLLING_INTERVAL: Duration = Duration::from_millis(20);

/// From now on, a signal only makes the returned function return `true`. A second Ctrl-C ends the
/// process. It cannot be combined with the other functions of this module.
pub(crate) fn catch_interrupts() -> impl Fn() -> bool + Clone + Send + Sync {
    let is_interrupted = Arc::new(AtomicBool::new(false));
    let registered = flag::register_conditional_default(SIGINT, Arc::clone(&is_interrupted))
        .and_then(|_| flag::register(SIGINT, Arc::clone(&is_interrupted)))
        .and_then(|_| flag::register(SIGTERM, Arc::clone(&is_interrupted)));
    if let Err(cause) = registered {
        console::warn(&format!("Ctrl-C will not save the finished rounds: {cause}"));
    }
    move || is_interrupted.load(SeqCst)
}

/// Calls `write(sink, is_terminal)` to fill the file at `path`, which is replaced whole or not at all.
///
/// A signal removes the temporary file at once, even while `write` is waiting for input.
pub(crate) fn write_whole_file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write, bool) -> Result<()>,
) -> Result<()> {
    if is_stream(path) {
        let mut stream = File::create(path).map_err(|cause| Error::io("write", path, cause))?;
        let is_terminal = stream.is_terminal();
        return write(&mut stream, is_terminal);
    }
    let signals = DeferredSignals::new();
    let file = SharedOutput(Mutex::new(Some(OutputFile::create(path)?)));
    let (keep_watching, watch_ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let (signals, file) = (&signals, &file);
        scope.spawn(move || {
            while watch_ended.recv_timeout(POLLING_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                file.exit_if_signalled(signals);
            }
        });
        // Dropping the sender ends the watching thread, even after a panic.
        let _keep_watching = keep_watching;
        write(&mut &*file, false)
    })?;
    // Ctrl-C also ends a program that pipes rows to this one. Those must not pass for all the rows.
    file.exit_if_signalled(&signals);
    let complete = file.lock().take();
    complete.map_or(Ok(()), OutputFile::commit)
}

/// Calls `save`, which quickly writes the file at `path`. A signal takes effect only afterwards, so
/// this must be the command's last step.
pub(crate) fn save_uninterrupted(path: &Path, save: impl FnOnce() -> Result<()>) -> Result<()> {
    // A pipe has no temporary file, and may block a writer for ever.
    let _signals = (!is_stream(path)).then(DeferredSignals::new);
    save()
}

/// While this is alive, signals are only recorded. Dropping it delivers any that has arrived.
struct DeferredSignals {
    /// The number of the signal, or 0.
    received: Arc<AtomicUsize>,
    is_dropped: Arc<AtomicBool>,
}

impl DeferredSignals {
    fn new() -> Self {
        let deferred = Self { received: Arc::default(), is_dropped: Arc::default() };
        for signal in [SIGINT, SIGTERM] {
            // If registering fails, the signal keeps its usual effect.
            if flag::register_conditional_default(signal, Arc::clone(&deferred.is_dropped)).is_ok()
            {
                _ = flag::register_usize(signal, Arc::clone(&deferred.received), signal as usize);
            }
        }
        deferred
    }

    fn has_arrived(&self) -> bool {
        self.received.load(SeqCst) != 0
    }

    /// Ends the process if a signal has arrived.
    fn deliver(&self) {
        if self.has_arrived() {
            _ = low_level::emulate_default_handler(self.received.load(SeqCst) as i32);
        }
    }
}

impl Drop for DeferredSignals {
    fn drop(&mut self) {
        self.is_dropped.store(true, SeqCst);
        self.deliver();
    }
}

/// An unfinished output that one thread writes and another may remove.
struct SharedOutput(Mutex<Option<OutputFile>>);

impl SharedOutput {
    fn lock(&self) -> MutexGuard<'_, Option<OutputFile>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// If a signal has arrived, removes the temporary file and ends the process.
    fn exit_if_signalled(&self, signals: &DeferredSignals) {
        if signals.has_arrived() {
            let mut file = self.lock();
            *file = None;
            signals.deliver();
        }
    }
}

impl Write for &SharedOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.lock().as_mut().map_or(Ok(0), |file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.lock().as_mut().map_or(Ok(()), Write::flush)
    }
}
