//! Memory on the device, and pinned (page-locked) memory on the host.

use std::marker::PhantomData;
use std::sync::Arc;

use boskage_runtime::Result;

use super::freed_memory::Allocation;
use super::{Gpu, Stream};
use crate::repr::{Ptr, Repr};

/// An array on the device. Its content is undefined until it is written.
pub(crate) struct Buffer<T> {
    gpu: Arc<Gpu>,
    address: u64,
    len: usize,
    elements: PhantomData<T>,
}

impl<T: Repr> Buffer<T> {
    pub(crate) fn empty(gpu: &Arc<Gpu>) -> Self {
        Self { gpu: Arc::clone(gpu), address: 0, len: 0, elements: PhantomData }
    }

    pub(crate) fn new(gpu: &Arc<Gpu>, len: usize) -> Result<Self> {
        let bytes = len * size_of::<T>();
        if bytes == 0 {
            return Ok(Self::empty(gpu));
        }
        let address = gpu.allocate(bytes)?;
        Ok(Self { gpu: Arc::clone(gpu), address, len, elements: PhantomData })
    }

    pub(crate) fn from_slice(stream: &Stream, values: &[T]) -> Result<Self> {
        let buffer = Self::new(stream.gpu(), values.len())?;
        stream.write(buffer.ptr(), values)?;
        Ok(buffer)
    }

    /// Null if the buffer is empty.
    pub(crate) fn ptr(&self) -> Ptr<T> {
        Ptr::at(self.address)
    }

    /// Makes room for `len` elements. If that takes new memory, the content is lost.
    pub(crate) fn reserve(&mut self, len: usize) -> Result<Ptr<T>> {
        const MIN_BYTES: usize = 1 << 16;
        if len > self.len {
            let capacity = len.max(2 * self.len).max(MIN_BYTES / size_of::<T>());
            // Free the old memory first, since there may not be room for both.
            *self = Self::empty(&self.gpu);
            *self = Self::new(&self.gpu, capacity)?;
        }
        Ok(self.ptr())
    }

    /// Replaces the content, once the stream's earlier work is done with it.
    pub(crate) fn refill(&mut self, stream: &Stream, values: &[T]) -> Result<Ptr<T>> {
        stream.write(self.reserve(values.len())?, values)?;
        Ok(self.ptr())
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.address != 0 {
            self.gpu
                .release(Allocation { address: self.address, bytes: self.len * size_of::<T>() });
        }
    }
}

impl Gpu {
    fn allocate(&self, bytes: usize) -> Result<u64> {
        let in_the_way = {
            let mut freed = self.freed_memory.lock().unwrap();
            match freed.take(bytes) {
                Some(address) => return Ok(address),
                None => freed.make_way_for(bytes),
            }
        };
        self.free(in_the_way);
        // SAFETY: the memory is only ever used through device addresses.
        self.ask(|driver, address| unsafe { (driver.allocate)(address, bytes) })
            .map_err(|error| error.within(format!("allocating {} MiB", bytes.div_ceil(1 << 20))))
    }

    /// Waits for any work that may still use the memory, as the driver does before it frees some.
    fn release(&self, allocation: Allocation) {
        if self.synchronize().is_ok() {
            let surplus = self.freed_memory.lock().unwrap().keep(allocation);
            self.free(surplus);
        }
    }

    fn free(&self, allocations: Vec<Allocation>) {
        for Allocation { address, .. } in allocations {
            // SAFETY: no buffer owns the memory, and no queued work uses it.
            let _ = self.call(|driver| unsafe { (driver.free)(address) });
        }
    }
}

/// Host memory that the GPU can reach directly, at the full speed of the bus. It is never freed.
#[derive(Clone, Copy)]
pub(super) struct PinnedPages {
    start: *mut u8,
    device_address: u64,
    len: usize,
}

// SAFETY: the pages belong to no thread, and only their borrower touches them.
unsafe impl Send for PinnedPages {}
// SAFETY: as above.
unsafe impl Sync for PinnedPages {}

/// A loan of [`PinnedPages`]. Pinning is slow, so the [`Gpu`] keeps them for the next borrower.
pub(super) struct Pinned {
    gpu: Arc<Gpu>,
    pages: PinnedPages,
}

impl Pinned {
    const MIN_BYTES: usize = 1 << 16;

    pub(super) fn new(gpu: &Arc<Gpu>, min_bytes: usize) -> Result<Self> {
        let len = min_bytes.next_power_of_two().max(Self::MIN_BYTES);
        let reused = {
            let mut free = gpu.free_pinned.lock().unwrap();
            free.iter().position(|pages| pages.len == len).map(|index| free.swap_remove(index))
        };
        let pages = match reused {
            Some(pages) => pages,
            // SAFETY: the allocation has `len` bytes, and is mapped into the device's address space.
            None => unsafe {
                let flags = gpu.driver.platform.pinned_flags();
                let start = gpu.ask(|driver, start| (driver.allocate_pinned)(start, len, flags))?;
                start.cast::<u8>().write_bytes(0, len);
                let device_address =
                    gpu.ask(|driver, address| (driver.address_of_pinned)(address, start, 0))?;
                PinnedPages { start: start.cast(), device_address, len }
            },
        };
        Ok(Self { gpu: Arc::clone(gpu), pages })
    }

    pub(super) fn len(&self) -> usize {
        self.pages.len
    }

    pub(super) fn host_ptr(&self, offset: usize) -> *mut u8 {
        self.pages.start.wrapping_add(offset)
    }

    /// The same byte, as kernels address it.
    pub(super) fn device_ptr(&self, offset: usize) -> Ptr<u8> {
        Ptr::at(self.pages.device_address).plus(offset)
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        self.gpu.free_pinned.lock().unwrap().push(self.pages);
    }
}
