//! Results that the host reads while the stream goes on with later work.

use std::marker::PhantomData;
use std::sync::Arc;

use boskage_runtime::Result;

use super::memory::Pinned;
use super::{Event, Gpu, Stream};
use crate::repr::{Ptr, Repr};

/// An array in pinned host memory. Kernels or a copy write it, the host [marks](Self::mark) that place
/// in the stream, and later [reads](Self::read) it.
pub(crate) struct Readback<T> {
    host: Pinned,
    len: usize,
    written: Event,
    elements: PhantomData<T>,
}

impl<T: Repr> Readback<T> {
    pub(crate) fn new(gpu: &Arc<Gpu>, len: usize) -> Result<Self> {
        let host = Pinned::new(gpu, len * size_of::<T>())?;
        Ok(Self { host, len, written: Event::new(gpu)?, elements: PhantomData })
    }

    /// Where kernels write. They must not use atomics on it.
    pub(crate) fn ptr(&mut self) -> Ptr<T> {
        self.host.device_ptr(0).cast()
    }

    /// Call it after queuing all the work that writes the array.
    pub(crate) fn mark(&mut self, stream: &Stream) -> Result<()> {
        self.written.record(stream)
    }

    /// Queues a copy of the whole array from the device, and marks its end.
    pub(crate) fn copy_from(&mut self, stream: &Stream, from: Ptr<T>) -> Result<()> {
        // SAFETY: the memory is initialised and never freed, and `read` waits for the copy.
        unsafe {
            let values = std::slice::from_raw_parts_mut(self.host.host_ptr(0).cast(), self.len);
            stream.queue_read(from, values)?;
        }
        self.mark(stream)
    }

    /// Waits for the last mark.
    pub(crate) fn read(&self) -> Result<&[T]> {
        self.written.wait()?;
        // SAFETY: the memory is initialised, any bits make a `T`, and its writers have finished.
        Ok(unsafe { std::slice::from_raw_parts(self.host.host_ptr(0).cast(), self.len) })
    }
}

impl<T> Drop for Readback<T> {
    /// The pinned memory is lent out again, so no queued work may be left to write it.
    fn drop(&mut self) {
        let _ = self.written.wait();
    }
}
