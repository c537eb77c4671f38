//! A queue of copies and kernels, which the GPU runs in order.

use std::ptr::null_mut;
use std::sync::Arc;

use boskage_collective::Collective;
use boskage_runtime::Result;

use super::api::{Functions, NON_BLOCKING_STREAM, StreamHandle};
use super::{Gpu, Program};
use crate::repr::{KernelArguments, Ptr, Repr};

/// The shape of a launch.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    /// The blocks in each layer: the range of `blockIdx.x`.
    pub blocks: usize,
    /// The range of `blockIdx.y`.
    pub layers: usize,
    /// The threads in each block.
    pub threads: usize,
    /// Dynamic shared memory for each block, up to [`Gpu::max_shared_bytes`].
    pub shared_bytes: usize,
}

impl Grid {
    /// The threads in a block, unless its kernel says otherwise.
    pub(crate) const THREADS: usize = 256;
    /// The lanes that work together. See the prelude for GPUs that run more at once.
    pub(crate) const WARP: usize = 32;
    pub(crate) const MAX_LAYERS: usize = 65_535;
    /// The shared memory that every GPU allows a block without being asked.
    pub(crate) const DEFAULT_SHARED_BYTES: usize = 48 << 10;

    pub(crate) fn of_blocks(blocks: usize) -> Self {
        Self { blocks, layers: 1, threads: Self::THREADS, shared_bytes: 0 }
    }

    /// Enough blocks to give each of so many items a thread.
    pub(crate) fn of_threads(items: usize) -> Self {
        Self::of_blocks(items.div_ceil(Self::THREADS))
    }

    pub(crate) fn with_layers(self, layers: usize) -> Self {
        Self { layers, ..self }
    }

    /// For a kernel with a grid-stride loop, in which each thread takes several items.
    pub(crate) fn with_max_blocks(self, blocks: usize) -> Self {
        Self { blocks: self.blocks.min(blocks), ..self }
    }
}

pub(crate) struct Stream {
    gpu: Arc<Gpu>,
    pub(super) handle: StreamHandle,
}

impl Stream {
    pub(crate) fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let reused = gpu.free_streams.lock().unwrap().pop();
        let create = || {
            // SAFETY: the pointer is to a handle.
            gpu.ask(|driver, stream| unsafe { (driver.create_stream)(stream, NON_BLOCKING_STREAM) })
        };
        let handle = reused.map_or_else(create, Ok)?;
        Ok(Self { gpu: Arc::clone(gpu), handle })
    }

    pub(crate) fn gpu(&self) -> &Arc<Gpu> {
        &self.gpu
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream lives until `self` is dropped.
        self.gpu.call(|driver| unsafe { (driver.synchronize_stream)(self.handle) })
    }

    /// Queues a copy to the device. Ordinary memory may be reused as soon as this returns, but pinned
    /// memory only once the stream has been synchronised.
    pub(crate) fn write<T: Repr>(&self, to: Ptr<T>, values: &[T]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let (from, bytes) = (values.as_ptr().cast_mut().cast(), size_of_val(values));
        // SAFETY: the driver only reads the values, and checks the destination against its allocations.
        self.gpu.call(|driver| unsafe { (driver.upload)(to.address(), from, bytes, self.handle) })
    }

    /// Queues the clearing of `len` elements.
    pub(crate) fn zero<T: Repr>(&self, start: Ptr<T>, len: usize) -> Result<()> {
        if len == 0 {
            return Ok(());
        }
        let bytes = len * size_of::<T>();
        // SAFETY: the driver checks the range against its allocations.
        self.gpu.call(|driver| unsafe { (driver.fill)(start.address(), 0, bytes, self.handle) })
    }

    /// Queues a copy from the device.
    ///
    /// # Safety
    ///
    /// `values` must stay allocated, and unused, until the stream has made the copy.
    pub(super) unsafe fn queue_read<T: Repr>(&self, from: Ptr<T>, values: &mut [T]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let (to, bytes) = (values.as_mut_ptr().cast(), size_of_val(values));
        // SAFETY: any bits make a `T`, and the caller keeps `values` for the copy.
        self.gpu.call(|driver| unsafe { (driver.download)(to, from.address(), bytes, self.handle) })
    }

    /// Waits for the queued work, and copies from the device.
    pub(crate) fn read_into<T: Repr>(&self, from: Ptr<T>, values: &mut [T]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        // SAFETY: the copy is over before `values` is released.
        unsafe { self.queue_read(from, values) }?;
        self.synchronize()
    }

    /// As [`read_into`](Self::read_into), into a new vector.
    pub(crate) fn read<T: Repr>(&self, from: Ptr<T>, len: usize) -> Result<Vec<T>> {
        // SAFETY: any bits make a `T`.
        let mut values = vec![unsafe { std::mem::zeroed() }; len];
        self.read_into(from, &mut values)?;
        Ok(values)
    }

    /// Replaces `len` words on the device with their sums over all shards, by way of the host.
    pub(crate) fn all_reduce_sum(
        &self,
        collective: &dyn Collective,
        words: Ptr<i64>,
        len: usize,
    ) -> Result<()> {
        if collective.size() == 1 {
            return Ok(());
        }
        let mut sums = self.read(words, len)?;
        collective.all_reduce_sum(&mut sums)?;
        self.write(words, &sums)
    }

    /// Queues the kernel of `program` that is named after `A`. An empty grid launches nothing.
    pub(crate) fn launch<A: KernelArguments>(
        &self,
        program: impl Program,
        grid: Grid,
        arguments: A,
    ) -> Result<()> {
        self.launch_as(Launch::Plain, program, grid, arguments)
    }

    /// The same for a kernel whose blocks wait for each other. They all run at once, so there must be
    /// no more of them than the GPU can hold.
    pub(crate) fn launch_cooperative<A: KernelArguments>(
        &self,
        program: impl Program,
        grid: Grid,
        arguments: A,
    ) -> Result<()> {
        self.launch_as(Launch::Cooperative, program, grid, arguments)
    }

    fn launch_as<A: KernelArguments>(
        &self,
        launch: Launch,
        program: impl Program,
        grid: Grid,
        mut arguments: A,
    ) -> Result<()> {
        if grid.blocks == 0 || grid.layers == 0 {
            return Ok(());
        }
        let kernel = self.gpu.kernel(program, A::KERNEL, grid.shared_bytes)?;
        let [blocks, layers, threads, shared_bytes] =
            [grid.blocks, grid.layers, grid.threads, grid.shared_bytes].map(|count| count as u32);
        let mut parameter = (&raw mut arguments).cast();
        let (stream, list) = (self.handle, &raw mut parameter);
        // SAFETY: the kernel's one parameter is an `A`, which the driver copies at once. Kernels
        // are given device addresses only.
        self.gpu.call(|Functions { launch: plain, launch_cooperative: cooperative, .. }| unsafe {
            match launch {
                Launch::Plain => plain(
                    kernel,
                    blocks,
                    layers,
                    1,
                    threads,
                    1,
                    1,
                    shared_bytes,
                    stream,
                    list,
                    null_mut(),
                ),
                Launch::Cooperative => cooperative(
                    kernel,
                    blocks,
                    layers,
                    1,
                    threads,
                    1,
                    1,
                    shared_bytes,
                    stream,
                    list,
                ),
            }
        })
    }
}

enum Launch {
    Plain,
    Cooperative,
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.synchronize().is_ok() {
            self.gpu.free_streams.lock().unwrap().push(self.handle);
        }
    }
}
