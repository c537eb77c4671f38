//! Some damaged files make the Parquet and workbook libraries panic instead of returning an error.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread would now be turned into an error. A program's panic hook can ask
/// this, so that it does not print such a panic as well.
pub fn is_catching_panics() -> bool {
    IS_CATCHING.get()
}

/// The result of `call`, or the message of its panic. After a panic, whatever `call` borrowed may
/// only be dropped.
pub(super) fn catch<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    IS_CATCHING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    IS_CATCHING.set(false);
    outcome.map_err(|payload| match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref().copied().unwrap_or("it is damaged").to_owned(),
    })
}
