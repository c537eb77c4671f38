//! Batches the small messages between host and device, because each copy costs as much as a launch.
//!
//! A round trip goes like this:
//!
//! 1. [`Mailbox::put`] each array that the kernels read, and [`Mailbox::reserve_reply`] each that they
//!    write.
//! 2. [`Mailbox::send`] the former in one copy, and launch the kernels. They write their replies
//!    straight to pinned host memory, so those need no copy.
//! 3. [`Mailbox::wait`], and [read](Replies::read) the replies. That empties the mailbox.

use std::marker::PhantomData;
use std::sync::Arc;

use boskage_runtime::Result;

use super::memory::Pinned;
use super::{Buffer, Gpu, Stream};
use crate::repr::{Ptr, Repr};

/// No type on the device needs more.
const ALIGNMENT: usize = 16;
const MIN_ARENA_BYTES: usize = 1 << 19;

pub(crate) struct Mailbox {
    gpu: Arc<Gpu>,
    outgoing: Vec<Arena>,
    incoming: Vec<Arena>,
}

/// Pinned memory that is handed out from its start.
struct Arena {
    host: Pinned,
    /// The copy of `host` on the device. It stays empty in an arena of replies.
    device: Buffer<u8>,
    sent_bytes: usize,
    used_bytes: usize,
}

/// An array for a kernel to write to.
pub(crate) struct Reply<T> {
    pub ptr: Ptr<T>,
    host_ptr: *const u8,
    len: usize,
}

/// Proof that the stream has finished. It borrows the mailbox, so no reply can be overwritten.
pub(crate) struct Replies<'a>(PhantomData<&'a mut Mailbox>);

impl Mailbox {
    pub(crate) fn new(gpu: &Arc<Gpu>) -> Self {
        Self { gpu: Arc::clone(gpu), outgoing: Vec::new(), incoming: Vec::new() }
    }

    /// Returns where `values` will be on the device, from the next [`send`](Self::send) until the next
    /// [`wait`](Self::wait).
    pub(crate) fn put<T: Repr>(&mut self, values: &[T]) -> Result<Ptr<T>> {
        if values.is_empty() {
            return Ok(Ptr::NULL);
        }
        let (arena, offset) = allocate(&mut self.outgoing, &self.gpu, size_of_val(values))?;
        let on_device = arena.device.reserve(arena.host.len())?.plus(offset);
        let on_host = arena.host.host_ptr(offset).cast::<T>();
        // SAFETY: the arena has room at `offset`, which is aligned, and no copy is reading that part.
        unsafe { on_host.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        Ok(on_device.cast())
    }

    /// Queues a copy of all that has been put since the last call.
    pub(crate) fn send(&mut self, stream: &Stream) -> Result<()> {
        for Arena { host, device, sent_bytes, used_bytes } in &mut self.outgoing {
            let unsent = *used_bytes - *sent_bytes;
            // SAFETY: the range is in the arena, and nothing writes to it before the next `wait`.
            let bytes = unsafe { std::slice::from_raw_parts(host.host_ptr(*sent_bytes), unsent) };
            stream.write(device.ptr().plus(*sent_bytes), bytes)?;
            *sent_bytes = *used_bytes;
        }
        Ok(())
    }

    pub(crate) fn reserve_reply<T: Repr>(&mut self, len: usize) -> Result<Reply<T>> {
        let (arena, offset) = allocate(&mut self.incoming, &self.gpu, len * size_of::<T>())?;
        Ok(Reply {
            ptr: arena.host.device_ptr(offset).cast(),
            host_ptr: arena.host.host_ptr(offset),
            len,
        })
    }

    /// Waits for the stream, after which all the mailbox's memory is free again.
    pub(crate) fn wait(&mut self, stream: &Stream) -> Result<Replies<'_>> {
        stream.synchronize()?;
        for arena in self.outgoing.iter_mut().chain(&mut self.incoming) {
            (arena.sent_bytes, arena.used_bytes) = (0, 0);
        }
        Ok(Replies(PhantomData))
    }
}

impl Replies<'_> {
    pub(crate) fn read<T: Repr>(&self, reply: Reply<T>) -> Vec<T> {
        // SAFETY: pinned memory is initialised and never freed, and any bits make a `T`.
        unsafe { std::slice::from_raw_parts(reply.host_ptr.cast(), reply.len) }.to_vec()
    }
}

/// Sets aside `bytes` in the first arena that has room, or in a new one. Returns it, and the offset.
fn allocate<'a>(
    arenas: &'a mut Vec<Arena>,
    gpu: &Arc<Gpu>,
    bytes: usize,
) -> Result<(&'a mut Arena, usize)> {
    let bytes = bytes.next_multiple_of(ALIGNMENT);
    let has_room = |arena: &Arena| arena.used_bytes + bytes <= arena.host.len();
    let index = arenas.iter().position(has_room).unwrap_or(arenas.len());
    if index == arenas.len() {
        let (host, device) = (Pinned::new(gpu, bytes.max(MIN_ARENA_BYTES))?, Buffer::empty(gpu));
        arenas.push(Arena { host, device, sent_bytes: 0, used_bytes: 0 });
    }
    let arena = &mut arenas[index];
    let offset = arena.used_bytes;
    arena.used_bytes += bytes;
    Ok((arena, offset))
}

impl Drop for Mailbox {
    /// The pinned memory is lent out again, so no queued work may be left to read or write it.
    fn drop(&mut self) {
        if self.outgoing.iter().chain(&self.incoming).any(|arena| arena.used_bytes > 0) {
            let _ = self.gpu.synchronize();
        }
    }
}
