//! The small messages of one step, which travel together: a copy costs as much as a launch.

use std::marker::PhantomData;
use std::sync::Arc;

use boskage_runtime::Result;

use super::memory::Pinned;
use super::{Buffer, Gpu, Stream};
use crate::repr::{Ptr, Repr};

/// No type on the device needs more.
const ALIGNMENT: usize = 16;

/// Messages are put in pinned memory and sent in one copy. Kernels write replies straight to it.
pub(crate) struct Mailbox {
    gpu: Arc<Gpu>,
    outgoing: Vec<Tray>,
    incoming: Vec<Tray>,
}

struct Tray {
    host: Pinned,
    /// Empty for replies.
    device: Buffer<u8>,
    sent: usize,
    used: usize,
}

/// Room for a kernel to write to.
pub(crate) struct Reply<T> {
    pub ptr: Ptr<T>,
    start: *const u8,
    len: usize,
    items: PhantomData<T>,
}

/// Shows that the stream has finished, until the mailbox is used again.
pub(crate) struct Delivery<'a>(PhantomData<&'a mut Mailbox>);

impl Mailbox {
    pub(crate) fn new(gpu: &Arc<Gpu>) -> Self {
        Self { gpu: Arc::clone(gpu), outgoing: Vec::new(), incoming: Vec::new() }
    }

    /// Where the values will be, from the next [`send`](Self::send) to the next [`wait`](Self::wait).
    pub(crate) fn put<T: Repr>(&mut self, values: &[T]) -> Result<Ptr<T>> {
        if values.is_empty() {
            return Ok(Ptr::NULL);
        }
        let (tray, start) = Tray::find_room(&mut self.outgoing, &self.gpu, size_of_val(values))?;
        let on_device = tray.device.reserve(tray.host.len())?.plus(start);
        // SAFETY: the tray has room at `start`, which is aligned, and no copy is reading it.
        unsafe {
            tray.host.at(start).cast::<T>().copy_from_nonoverlapping(values.as_ptr(), values.len())
        };
        Ok(Ptr::at(on_device.address()))
    }

    pub(crate) fn send(&mut self, stream: &Stream) -> Result<()> {
        for Tray { host, device, sent, used } in &mut self.outgoing {
            // SAFETY: the range is in the tray, and stays as it is until the stream has been waited for.
            let bytes = unsafe { std::slice::from_raw_parts(host.at(*sent), *used - *sent) };
            stream.write(device.ptr().plus(*sent), bytes)?;
            *sent = *used;
        }
        Ok(())
    }

    pub(crate) fn expect<T: Repr>(&mut self, len: usize) -> Result<Reply<T>> {
        let (tray, start) = Tray::find_room(&mut self.incoming, &self.gpu, len * size_of::<T>())?;
        let ptr = Ptr::at(tray.host.on_device().plus(start).address());
        Ok(Reply { ptr, start: tray.host.at(start), len, items: PhantomData })
    }

    pub(crate) fn wait(&mut self, stream: &Stream) -> Result<Delivery<'_>> {
        stream.synchronize()?;
        for tray in self.outgoing.iter_mut().chain(&mut self.incoming) {
            (tray.sent, tray.used) = (0, 0);
        }
        Ok(Delivery(PhantomData))
    }
}

impl Delivery<'_> {
    pub(crate) fn open<T: Repr>(&self, reply: Reply<T>) -> Vec<T> {
        // SAFETY: pinned memory is initialised and never freed, and any bits make a `T`.
        unsafe { std::slice::from_raw_parts(reply.start.cast(), reply.len) }.to_vec()
    }
}

impl Tray {
    /// A tray, and where in it the `bytes` are set aside.
    fn find_room<'t>(
        trays: &'t mut Vec<Self>,
        gpu: &Arc<Gpu>,
        bytes: usize,
    ) -> Result<(&'t mut Self, usize)> {
        let bytes = bytes.next_multiple_of(ALIGNMENT);
        let index = trays.iter().position(|tray| tray.used + bytes <= tray.host.len());
        let index = index.unwrap_or(trays.len());
        if index == trays.len() {
            let (host, device) = (Pinned::new(gpu, bytes)?, Buffer::empty(gpu));
            trays.push(Self { host, device, sent: 0, used: 0 });
        }
        let tray = &mut trays[index];
        let start = tray.used;
        tray.used += bytes;
        Ok((tray, start))
    }
}

impl Drop for Mailbox {
    /// Others will use the pinned memory next, so nothing may be left to read or write it.
    fn drop(&mut self) {
        if self.outgoing.iter().chain(&self.incoming).any(|tray| tray.used > 0) {
            let _ = self.gpu.synchronize();
        }
    }
}
