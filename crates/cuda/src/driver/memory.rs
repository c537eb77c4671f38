//! Memory on the device, and pinned memory on the host to reach it through.

use std::marker::PhantomData;
use std::sync::Arc;

use boskage_runtime::Result;
use cudarc::driver::result as cuda;

use super::{Gpu, Handle, Stream};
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
        // SAFETY: the memory is freed once, on drop.
        let allocated = gpu.call(|| unsafe { cuda::malloc_sync(bytes) });
        let address = allocated
            .map_err(|error| error.within(format!("allocating {} MiB", bytes.div_ceil(1 << 20))))?;
        Ok(Self { gpu: Arc::clone(gpu), address, len, elements: PhantomData })
    }

    pub(crate) fn holding(stream: &Stream, values: &[T]) -> Result<Self> {
        let buffer = Self::new(stream.gpu(), values.len())?;
        stream.write(buffer.ptr(), values).map(|()| buffer)
    }

    /// Null if the buffer is empty.
    pub(crate) fn ptr(&self) -> Ptr<T> {
        Ptr::at(self.address)
    }

    /// Makes room for `len` elements. If that takes new memory, the content is lost.
    pub(crate) fn reserve(&mut self, len: usize) -> Result<Ptr<T>> {
        const LEAST_BYTES: usize = 1 << 16;
        if len > self.len {
            let roomy = len.max(2 * self.len).max(LEAST_BYTES / size_of::<T>());
            *self = Self::empty(&self.gpu);
            *self = Self::new(&self.gpu, roomy)?;
        }
        Ok(self.ptr())
    }

    /// Replaces the content, once the stream's earlier work is done with it.
    pub(crate) fn refill(&mut self, stream: &Stream, values: &[T]) -> Result<Ptr<T>> {
        stream.write(self.reserve(values.len())?, values).map(|()| self.ptr())
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.address != 0 {
            // SAFETY: the buffer owns the memory, and the driver waits for work that uses it.
            let _ = self.gpu.call(|| unsafe { cuda::free_sync(self.address) });
        }
    }
}

/// Host memory that the GPU reads at the bus's full speed.
pub(super) struct Pinned(Handle<*mut u64>);

/// A loan of pinned memory. Pinning is slow, so the GPU keeps what comes back.
pub(crate) struct Staging {
    stream: Stream,
    memory: Handle<*mut u64>,
}

impl Staging {
    pub(crate) const BYTES: usize = 2 << 20;

    pub(crate) fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let stream = Stream::new(gpu)?;
        let spare = gpu.spare_staging.lock().unwrap().pop();
        let memory = match spare {
            Some(Pinned(memory)) => memory,
            // SAFETY: the allocation is `BYTES` long, and is never freed.
            None => gpu.call(|| unsafe {
                let memory = cuda::malloc_host(Self::BYTES, 0)?;
                memory.cast::<u8>().write_bytes(0, Self::BYTES);
                Ok(Handle(memory.cast()))
            })?,
        };
        Ok(Self { stream, memory })
    }

    /// Sends the first `bytes` of what `fill` writes, and waits until they have arrived.
    pub(crate) fn send(
        &mut self,
        to: Ptr<u8>,
        bytes: usize,
        fill: impl FnOnce(&mut [u64]),
    ) -> Result<()> {
        let mut oversized = vec![0; if bytes > Self::BYTES { bytes.div_ceil(8) } else { 0 }];
        // SAFETY: the memory is initialised, on loan to `self` alone, and no copy is under way.
        let pinned = unsafe { std::slice::from_raw_parts_mut(self.memory.0, Self::BYTES / 8) };
        let words = if oversized.is_empty() { pinned } else { &mut oversized };
        fill(words);
        self.stream.write(to, &bytemuck::cast_slice(words)[..bytes])?;
        self.stream.synchronize()
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.stream.gpu().spare_staging.lock().unwrap().push(Pinned(self.memory));
    }
}
