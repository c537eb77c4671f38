//! Matrices that another library keeps on a GPU.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use boskage_data::{Column, DeviceLayout, DeviceMatrix, Dtype, Owner};
use boskage_runtime::{Result, ensure};

use crate::driver::{Buffer, Gpu, Grid, Stream};
use crate::program::Program;
use crate::repr::{Ptr, shared_structs};
use crate::resident::Source;

shared_structs! {
    /// Copies some rows of one column, as `f64`s or, for 64-bit integers, as they are.
    struct GatherRows {
        source: Source,
        rows: Ptr<u64>,
        count: u64,
        out: Ptr<u64>,
    }
}

pub struct ForeignMatrix {
    gpu: Arc<Gpu>,
    layout: DeviceLayout,
    _owner: Owner<'static>,
}

impl ForeignMatrix {
    /// Waits for the work that is queued on the matrix's GPU. `layout.device` is found out here.
    ///
    /// # Safety
    ///
    /// While `owner` lives, every cell that `layout` describes must be readable and stay unchanged.
    pub unsafe fn new(layout: DeviceLayout, owner: Owner<'static>) -> Result<Self> {
        let steps = [layout.address as i64, layout.row_stride, layout.column_stride];
        ensure!(
            steps.iter().all(|step| step % layout.dtype.size() as i64 == 0),
            Data,
            "the array on the GPU is not aligned to its element size; pass a copy of it"
        );
        // An empty array has no memory.
        let gpu = if layout.address == 0 { Gpu::open(0) } else { Gpu::holding(layout.address) }?;
        gpu.synchronize()?;
        Ok(Self { layout: DeviceLayout { device: gpu.number, ..layout }, gpu, _owner: owner })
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

    fn download(&self, rows: &[usize], columns: Range<usize>) -> Result<Vec<Column<'static>>> {
        let DeviceLayout { address, dtype, row_stride, column_stride, .. } = self.layout;
        let stream = Stream::new(&self.gpu)?;
        let row_list =
            Buffer::holding(&stream, &Vec::from_iter(rows.iter().map(|&row| row as u64)))?;
        let out = Buffer::<u64>::new(&self.gpu, rows.len())?;
        let column = |column: usize| {
            let address = address.wrapping_add_signed(column as i64 * column_stride);
            let source = Source { address, row_stride, chunk_stride: 0, dtype: dtype as u32 };
            let gather = GatherRows {
                source,
                rows: row_list.ptr(),
                count: rows.len() as u64,
                out: out.ptr(),
            };
            stream.launch(Program::Walk, Grid::of_threads(rows.len()), gather)?;
            let words = stream.read(out.ptr(), rows.len())?;
            Ok(match dtype {
                Dtype::U64 => Column::numbers(words),
                Dtype::I64 => Column::numbers(bytemuck::cast_vec::<u64, i64>(words)),
                Dtype::Bool => Column::numbers(Vec::from_iter(words.iter().map(|&bits| bits != 0))),
                _ => Column::numbers(bytemuck::cast_vec::<u64, f64>(words)),
            })
        };
        columns.map(column).collect()
    }
}
