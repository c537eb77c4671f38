//! Matrices that another library, such as CuPy or PyTorch, keeps on a GPU.

use std::fmt;
use std::sync::Arc;

use boskage_data::{Array, DeviceLayout, DeviceMatrix, Dtype, Owner};
use boskage_runtime::{Result, ensure};
use boskage_train::GpuId;

use super::features::{self, FeatureLayout};
use crate::driver::{Buffer, Gpu, Grid, Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

shared_structs! {
    /// `words` holds row numbers, and each is replaced by the column's value in that row: the bits of
    /// an `f64`, or a 64-bit integer as it is.
    struct GatherRows { column: FeatureLayout, words: Ptr<u64>, count: u64 }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct GatherKernel;

impl Program for GatherKernel {
    fn write_source(self, source: &mut Source) {
        features::write_header(source);
        declare_structs(source);
        source.code(include_str!("foreign.cu"));
    }
}

/// Another library's matrix, to train on or to predict for.
pub struct ForeignMatrix {
    gpu: Arc<Gpu>,
    layout: DeviceLayout,
    _owner: Owner<'static>,
}

impl ForeignMatrix {
    /// Waits for the work that is queued on the matrix's GPU. `layout.device` is ignored: the driver
    /// knows which GPU holds the address.
    ///
    /// # Safety
    ///
    /// While `owner` lives, every cell that `layout` describes must be readable, and must stay
    /// unchanged unless the matrix becomes a [`ForeignRoom`].
    pub unsafe fn new(layout: DeviceLayout, owner: Owner<'static>) -> Result<Self> {
        let offsets = [layout.address as i64, layout.row_stride, layout.column_stride];
        ensure!(
            offsets.iter().all(|offset| offset % layout.dtype.size() as i64 == 0),
            Data,
            "the array on the GPU is not aligned to its element size; pass a copy of it"
        );
        // An empty array has no memory.
        let gpu = if layout.address == 0 {
            Gpu::open(GpuId::cuda(0))
        } else {
            Gpu::of_address(layout.address)
        }?;
        gpu.synchronize()?;
        Ok(Self { layout: DeviceLayout { device: gpu.id.number, ..layout }, gpu, _owner: owner })
    }
}

/// Another library's matrix that is lent to receive predictions.
pub struct ForeignRoom(ForeignMatrix);

impl ForeignRoom {
    /// # Safety
    ///
    /// Its cells must be writable, and nothing else may use them while this lives.
    pub unsafe fn new(matrix: ForeignMatrix) -> Self {
        Self(matrix)
    }

    /// The number of the GPU that it is on.
    pub fn device(&self) -> usize {
        self.0.gpu.id.number
    }

    /// Checks that it can take `rows × width` predictions from `gpu`, and returns where to write them.
    pub(crate) fn destination(&mut self, gpu: &Gpu, rows: usize, width: usize) -> Result<Ptr<f64>> {
        let layout = self.0.layout;
        let shape = (layout.rows, layout.columns);
        ensure!(
            shape == (rows, width),
            Data,
            "out has the shape {shape:?}, but the answer has {rows} row(s) of {width}"
        );
        if rows * width == 0 {
            return Ok(Ptr::NULL);
        }
        let (theirs, ours) = (self.0.gpu.id, gpu.id);
        ensure!(theirs == ours, Device, "out is on {theirs}, but the device is {ours}");
        let size = size_of::<f64>() as i64;
        let is_contiguous = (width == 1 || layout.column_stride == size)
            && (rows == 1 || layout.row_stride == size * width as i64);
        ensure!(
            layout.dtype == Dtype::F64 && is_contiguous,
            Data,
            "out must hold float64 values, row after row with no gaps"
        );
        Ok(Ptr::at(layout.address))
    }
}

impl fmt::Debug for ForeignMatrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.layout.fmt(f)
    }
}

impl DeviceMatrix for ForeignMatrix {
    fn layout(&self) -> DeviceLayout {
        self.layout
    }

    fn download(&self, rows: &[usize], column: usize) -> Result<Array<'static>> {
        let DeviceLayout { address, dtype, row_stride, column_stride, .. } = self.layout;
        let address = address.wrapping_add_signed(column as i64 * column_stride);
        let column = FeatureLayout { address, row_stride, chunk_stride: 0, dtype: dtype as u32 };
        let stream = Stream::new(&self.gpu)?;
        let buffer =
            Buffer::from_slice(&stream, &Vec::from_iter(rows.iter().map(|&row| row as u64)))?;
        let gather = GatherRows { column, words: buffer.ptr(), count: rows.len() as u64 };
        stream.launch(GatherKernel, Grid::of_threads(rows.len()), gather)?;
        let words = stream.read(buffer.ptr(), rows.len())?;
        Ok(match dtype {
            Dtype::U64 => Array::new(words),
            Dtype::I64 => Array::new(bytemuck::cast_vec::<u64, i64>(words)),
            Dtype::Bool => Array::new(Vec::from_iter(words.iter().map(|&bits| bits != 0))),
            _ => Array::new(bytemuck::cast_vec::<u64, f64>(words)),
        })
    }
}
