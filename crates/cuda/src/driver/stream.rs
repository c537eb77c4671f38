//! A queue of copies and kernels, which the GPU runs in order.

use std::sync::Arc;

use boskage_collective::Collective;
use boskage_runtime::Result;
use cudarc::driver::{result as cuda, sys};

use super::{Gpu, Handle};
use crate::program::Program;
use crate::repr::{Arguments, Ptr, Repr};

/// The shape of a launch.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub blocks: (usize, usize),
    pub threads: usize,
    /// If it is more than usual, it is the same at every launch of a kernel.
    pub shared_bytes: usize,
}

impl Grid {
    /// The size of a block, unless its kernel says otherwise.
    pub(crate) const THREADS: usize = 256;
    /// The threads that run in step.
    pub(crate) const WARP: usize = 32;
    /// What every GPU gives a block without being asked.
    pub(crate) const USUAL_SHARED_BYTES: usize = 48 << 10;

    pub(crate) fn of_blocks(blocks: usize) -> Self {
        Self { blocks: (blocks, 1), threads: Self::THREADS, shared_bytes: 0 }
    }

    /// A thread for each item.
    pub(crate) fn of_threads(items: usize) -> Self {
        Self::of_blocks(items.div_ceil(Self::THREADS))
    }

    /// The same for each of up to 65,535 layers.
    pub(crate) fn by(self, layers: usize) -> Self {
        Self { blocks: (self.blocks.0, layers), ..self }
    }

    /// For a kernel whose threads loop over the items.
    pub(crate) fn at_most(self, blocks: usize) -> Self {
        Self { blocks: (self.blocks.0.min(blocks), self.blocks.1), ..self }
    }
}

pub(crate) struct Stream {
    gpu: Arc<Gpu>,
    handle: Handle<sys::CUstream>,
}

impl Stream {
    pub(crate) fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let handle = gpu.call(|| cuda::stream::create(cuda::stream::StreamKind::NonBlocking))?;
        Ok(Self { gpu: Arc::clone(gpu), handle: Handle(handle) })
    }

    pub(crate) fn gpu(&self) -> &Arc<Gpu> {
        &self.gpu
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream lives until `self` is dropped.
        self.gpu.call(|| unsafe { cuda::stream::synchronize(self.handle.0) })
    }

    /// Ordinary memory is copied out before this returns; pinned memory must wait for the stream.
    pub(crate) fn write<T: Repr>(&self, to: Ptr<T>, values: &[T]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        // SAFETY: the driver checks the destination against its allocations.
        self.gpu.call(|| unsafe { cuda::memcpy_htod_async(to.address(), values, self.handle.0) })
    }

    pub(crate) fn read_into<T: Repr>(&self, from: Ptr<T>, values: &mut [T]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        // SAFETY: any bits make a `T`, and the copy is over before `values` is released.
        self.gpu.call(|| unsafe {
            cuda::memcpy_dtoh_async(values, from.address(), self.handle.0)?;
            cuda::stream::synchronize(self.handle.0)
        })
    }

    /// Waits for the stream's work.
    pub(crate) fn read<T: Repr>(&self, from: Ptr<T>, len: usize) -> Result<Vec<T>> {
        // SAFETY: any bits make a `T`.
        let mut values = vec![unsafe { std::mem::zeroed() }; len];
        self.read_into(from, &mut values).map(|()| values)
    }

    /// Replaces `len` words with their sums over all shards.
    pub(crate) fn sum_across(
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

    pub(crate) fn launch<A: Arguments>(
        &self,
        program: Program,
        grid: Grid,
        mut arguments: A,
    ) -> Result<()> {
        if grid.blocks.0 == 0 || grid.blocks.1 == 0 {
            return Ok(());
        }
        let kernel = self.gpu.kernel(program, A::KERNEL, grid.shared_bytes)?;
        let (blocks, threads) =
            ((grid.blocks.0 as u32, grid.blocks.1 as u32, 1), (grid.threads as u32, 1, 1));
        let mut parameters = [(&raw mut arguments).cast()];
        // SAFETY: the kernel's one parameter is an `A`, which the driver copies at once. Kernels
        // are given device addresses only.
        self.gpu.call(|| unsafe {
            cuda::launch_kernel(
                kernel,
                blocks,
                threads,
                grid.shared_bytes as u32,
                self.handle.0,
                &mut parameters,
            )
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: nothing uses the handle after this, and the driver lets queued work finish.
        let _ = self.gpu.call(|| unsafe { cuda::stream::destroy(self.handle.0) });
    }
}
