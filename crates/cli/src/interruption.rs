//! Ctrl-C, and the system's request to end, as a flag.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::console;

/// From now on, those signals only make the result say yes. A second Ctrl-C ends the process.
pub(crate) fn catch() -> impl Fn() -> bool + Clone + Send + Sync {
    let raised = Arc::new(AtomicBool::new(false));
    let caught = flag::register_conditional_default(SIGINT, Arc::clone(&raised))
        .and_then(|_| flag::register(SIGINT, Arc::clone(&raised)))
        .and_then(|_| flag::register(SIGTERM, Arc::clone(&raised)));
    if let Err(cause) = caught {
        console::warn(&format!("Ctrl-C will not save the finished rounds: {cause}"));
    }
    move || raised.load(Ordering::Relaxed)
}
