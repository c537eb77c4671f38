//! A place in a stream, which the host can wait for without waiting for the work behind it.

use std::sync::Arc;

use boskage_runtime::Result;

use super::api::{EVENT_WITHOUT_TIMING, EventHandle};
use super::{Gpu, Stream};

pub(crate) struct Event {
    gpu: Arc<Gpu>,
    handle: EventHandle,
}

impl Event {
    pub(crate) fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        // SAFETY: the pointer is to a handle.
        let handle =
            gpu.ask(|driver, event| unsafe { (driver.create_event)(event, EVENT_WITHOUT_TIMING) })?;
        Ok(Self { gpu: Arc::clone(gpu), handle })
    }

    /// Moves the event to the end of what `stream` has queued.
    pub(crate) fn record(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles live until their owners are dropped.
        self.gpu.call(|driver| unsafe { (driver.record_event)(self.handle, stream.handle) })
    }

    /// Waits for the work before the event. Returns at once if it was never recorded.
    pub(crate) fn wait(&self) -> Result<()> {
        // SAFETY: the event lives until `self` is dropped.
        self.gpu.call(|driver| unsafe { (driver.synchronize_event)(self.handle) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: nothing uses the handle after this, and the driver lets queued work finish.
        let _ = self.gpu.call(|driver| unsafe { (driver.destroy_event)(self.handle) });
    }
}
