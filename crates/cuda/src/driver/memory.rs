//! Memory on the device, and pinned memory on the host to reach it through.

use std::marker::PhantomData;
use std::sync::Arc;

use boskage_runtime::{PerThread, Result, ThreadPool};
use cudarc::driver::{result as cuda, sys};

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
        const MIN_BYTES: usize = 1 << 16;
        if len > self.len {
            let roomy = len.max(2 * self.len).max(MIN_BYTES / size_of::<T>());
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

/// Host memory that the GPU reads at the bus's full speed. It is never freed.
#[derive(Clone, Copy)]
pub(super) struct Pages {
    start: Handle<*mut u8>,
    on_device: u64,
    len: usize,
}

/// A loan of such memory. Pinning is slow, so the GPU keeps what comes back.
pub(super) struct Pinned {
    gpu: Arc<Gpu>,
    pages: Pages,
}

impl Pinned {
    pub(super) fn new(gpu: &Arc<Gpu>, min_bytes: usize) -> Result<Self> {
        let len = min_bytes.next_power_of_two().max(Staging::BYTES);
        let spare = {
            let mut spare = gpu.spare_pinned.lock().unwrap();
            spare.iter().position(|pages| pages.len == len).map(|at| spare.swap_remove(at))
        };
        // SAFETY: the allocation is `len` long, and is mapped into the device's addresses.
        let pin = || unsafe {
            let (start, mut on_device) =
                (cuda::malloc_host(len, sys::CU_MEMHOSTALLOC_DEVICEMAP)?, 0);
            start.cast::<u8>().write_bytes(0, len);
            sys::cuMemHostGetDevicePointer_v2(&raw mut on_device, start, 0).result()?;
            Ok(Pages { start: Handle(start.cast()), on_device, len })
        };
        Ok(Self { gpu: Arc::clone(gpu), pages: spare.map_or_else(|| gpu.call(pin), Ok)? })
    }

    pub(super) fn len(&self) -> usize {
        self.pages.len
    }

    pub(super) fn at(&self, offset: usize) -> *mut u8 {
        self.pages.start.0.wrapping_add(offset)
    }

    pub(super) fn on_device(&self) -> Ptr<u8> {
        Ptr::at(self.pages.on_device)
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        self.gpu.spare_pinned.lock().unwrap().push(self.pages);
    }
}

/// One thread's way to move much data to or from the device.
pub(crate) struct Staging {
    stream: Stream,
    pinned: Pinned,
}

impl Staging {
    pub(crate) const BYTES: usize = 1 << 19;

    /// Has `fill` write each piece, which is sent to its place with its size in bytes, and waits
    /// until all have arrived.
    pub(crate) fn send_all<T: Send>(
        route: (&Arc<Gpu>, &ThreadPool),
        pieces: impl IntoIterator<Item = (Ptr<u8>, usize, T)>,
        fill: impl Fn(T, &mut [u64]) + Sync,
    ) -> Result<()> {
        Self::for_each(route, pieces, |(to, bytes, piece), stream, pinned| {
            let mut oversized =
                vec![0; if bytes > Self::BYTES { usize::div_ceil(bytes, 8) } else { 0 }];
            let words = if oversized.is_empty() { pinned } else { &mut oversized };
            fill(piece, words);
            stream.write(to, &bytemuck::cast_slice(words)[..bytes])?;
            stream.synchronize()
        })
    }

    /// Sends bytes as they are.
    pub(crate) fn copy(route: (&Arc<Gpu>, &ThreadPool), to: Ptr<u8>, bytes: &[u8]) -> Result<()> {
        let pieces = (0..).step_by(Self::BYTES).zip(bytes.chunks(Self::BYTES));
        Self::send_all(
            route,
            pieces.map(|(at, piece)| (to.plus(at), piece.len(), piece)),
            |piece, words| {
                bytemuck::cast_slice_mut(words)[..piece.len()].copy_from_slice(piece);
            },
        )
    }

    /// [`Stream::read_into`] on all threads. Most of its time goes to the first touch of `values`.
    pub(crate) fn receive(
        (stream, thread_pool): (&Stream, &ThreadPool),
        from: Ptr<f64>,
        values: &mut [f64],
    ) -> Result<()> {
        const PIECE: usize = Staging::BYTES / size_of::<f64>();
        if values.len() <= PIECE {
            return stream.read_into(from, values);
        }
        stream.synchronize()?;
        let pieces = (0..).step_by(PIECE).zip(values.chunks_mut(PIECE));
        Self::for_each((stream.gpu(), thread_pool), pieces, |(at, piece), stream, pinned| {
            let pinned = bytemuck::cast_slice_mut(&mut pinned[..piece.len()]);
            stream.read_into(from.plus(at), pinned).map(|()| piece.copy_from_slice(pinned))
        })
    }

    /// Lends each thread a stream and pinned memory. A `task` leaves no copy under way.
    fn for_each<T: Send>(
        (gpu, thread_pool): (&Arc<Gpu>, &ThreadPool),
        pieces: impl IntoIterator<Item = T>,
        task: impl Fn(T, &Stream, &mut [u64]) -> Result<()> + Sync,
    ) -> Result<()> {
        let staging = PerThread::<Option<Self>>::new(thread_pool);
        let run = |piece| {
            let mut staging = staging.local();
            let Self { stream, pinned } = match &mut *staging {
                Some(staging) => staging,
                vacant => {
                    vacant.insert(Self { stream: Stream::new(gpu)?, pinned: Pinned::new(gpu, 0)? })
                }
            };
            // SAFETY: the memory is initialised, on loan to this thread alone, and no copy is under way.
            let words =
                unsafe { std::slice::from_raw_parts_mut(pinned.at(0).cast(), Self::BYTES / 8) };
            task(piece, stream, words)
        };
        thread_pool.try_map(pieces, run).map(drop)
    }
}
