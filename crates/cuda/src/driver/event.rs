//! A place in a stream, which the host can wait for without waiting for the work behind it.

use std::sync::Arc;

use boskage_runtime::Result;
use cudarc::driver::{result as cuda, sys};

use super::{Gpu, Handle, Stream};

pub(crate) struct Event {
    gpu: Arc<Gpu>,
    handle: Handle<sys::CUevent>,
}

impl Event {
    pub(crate) fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let flags = sys::CUevent_flags::CU_EVENT_DISABLE_TIMING;
        Ok(Self { gpu: Arc::clone(gpu), handle: Handle(gpu.call(|| cuda::event::create(flags))?) })
    }

    /// Moves the event to the end of what `stream` has queued.
    pub(crate) fn record(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles live until their owners are dropped.
        self.gpu.call(|| unsafe { cuda::event::record(self.handle.0, stream.handle.0) })
    }

    /// Waits for the work before the event. Returns at once if it was never recorded.
    pub(crate) fn wait(&self) -> Result<()> {
        // SAFETY: the event lives until `self` is dropped.
        self.gpu.call(|| unsafe { cuda::event::synchronize(self.handle.0) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: nothing uses the handle after this, and the driver lets queued work finish.
        let _ = self.gpu.call(|| unsafe { cuda::event::destroy(self.handle.0) });
    }
}
