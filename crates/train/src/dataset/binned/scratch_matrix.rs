//! A row-major matrix of numbers that grows in a temporary file.

use boskage_data::{Array, Column, ColumnKind, Dtype, Features};
use boskage_runtime::{Result, ScratchFile, chunk_ranges};

/// To save space, rows are stored as `f32` for as long as that is exact, and as `f64` from then on.
pub(super) struct ScratchMatrix {
    file: ScratchFile,
    f32_rows: usize,
    f64_rows: usize,
}

impl ScratchMatrix {
    pub(super) fn new() -> Result<Self> {
        Ok(Self { file: ScratchFile::new()?, f32_rows: 0, f64_rows: 0 })
    }

    pub(super) fn rows(&self) -> usize {
        self.f32_rows + self.f64_rows
    }

    /// Appends all rows of `features`. Every call must bring the same number of features.
    pub(super) fn append(&mut self, features: &Features<'_>) -> Result<()> {
        let reader = features.reader(0..features.count());
        let (block_rows, width) = (reader.block_rows(), reader.width());
        let mut column_major = vec![0.0; block_rows * width];
        for block in chunk_ranges(0..features.rows(), block_rows) {
            reader.read::<f64>(block.clone(), &mut column_major, block_rows);
            let mut row_major = Vec::with_capacity(block.len() * width);
            for row in 0..block.len() {
                row_major.extend(column_major[row..].iter().step_by(block_rows).copied());
            }
            let fits_f32 = |&value: &f64| f64::from(value as f32) == value || value.is_nan();
            if self.f64_rows == 0 && row_major.iter().all(fits_f32) {
                let narrowed = Vec::from_iter(row_major.iter().map(|&value| value as f32));
                self.file.append(bytemuck::cast_slice(&narrowed))?;
                self.f32_rows += block.len();
            } else {
                self.file.append(bytemuck::cast_slice(&row_major))?;
                self.f64_rows += block.len();
            }
        }
        Ok(())
    }

    /// Maps the file into memory, and returns a view of each column. `kinds` says which ones hold times.
    pub(super) fn into_columns(self, kinds: &[ColumnKind]) -> Result<Vec<Column<'static>>> {
        let (bytes, width) = (Array::new(self.file.into_mapping()?), kinds.len());
        let f64_start = self.f32_rows * width * size_of::<f32>();
        let column = |(index, kind): (usize, &ColumnKind)| {
            let view = |dtype: Dtype, start: usize, rows: usize| {
                bytes.within(dtype, start + index * dtype.size(), width * dtype.size(), rows).into()
            };
            let chunks = vec![
                view(Dtype::F32, 0, self.f32_rows),
                view(Dtype::F64, f64_start, self.f64_rows),
            ];
            Column::of_kind(kind, chunks)
        };
        Ok(kinds.iter().enumerate().map(column).collect())
    }
}
