//! Decodes the columns of one Parquet file.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::Field;
use boskage_data::{Column, ColumnKind};
use boskage_runtime::Result;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::file::reader::ChunkReader;

use super::cell_text::format_cells;
use super::footer::{Footer, StoredColumn};
use super::{call_library, parquet_error};
use crate::arrow;
use crate::file::BatchSize;
use crate::file::input::{Input, read_error};
use crate::file::plan::ReadAs;

const MAX_ROWS_PER_CHUNK: usize = 1 << 16;

/// A file whose footer has been read.
pub(super) struct ParquetFile {
    content: Content,
    pub(super) footer: Footer,
}

enum Content {
    File(File),
    /// The footer is at the end, so a pipe or a gzipped file is first read into memory.
    Memory(Bytes),
}

impl ParquetFile {
    pub(super) fn open(input: Input) -> Result<Self> {
        match input.into_file() {
            Ok(file) => Ok(Self { footer: Footer::read(&file)?, content: Content::File(file) }),
            Err(input) => {
                let mut bytes = Vec::new();
                input.into_reader()?.read_to_end(&mut bytes).map_err(read_error)?;
                let bytes = Bytes::from(bytes);
                Ok(Self { footer: Footer::read(&bytes)?, content: Content::Memory(bytes) })
            }
        }
    }

    /// Starts decoding the columns at these positions, which must be in increasing order.
    pub(super) fn decode(self, decoded: Vec<usize>, batch_size: BatchSize) -> Result<Decoder> {
        let rows = batch_size.rows(decoded.len()).min(MAX_ROWS_PER_CHUNK);
        let chunks = match self.content {
            Content::File(file) => chunks(file, &self.footer, &decoded, rows),
            Content::Memory(bytes) => chunks(bytes, &self.footer, &decoded, rows),
        }?;
        Ok(Decoder { chunks, decoded, footer: self.footer, rows_read: 0 })
    }
}

fn chunks(
    content: impl ChunkReader + 'static,
    footer: &Footer,
    decoded: &[usize],
    rows: usize,
) -> Result<ParquetRecordBatchReader> {
    let builder =
        ParquetRecordBatchReaderBuilder::new_with_metadata(content, footer.metadata.clone());
    let projection = ProjectionMask::roots(builder.parquet_schema(), decoded.iter().copied());
    call_library(|| builder.with_projection(projection).with_batch_size(rows).build())
}

/// A file that is being read.
pub(super) struct Decoder {
    chunks: ParquetRecordBatchReader,
    /// The file's positions of the columns that the chunks hold, in increasing order.
    decoded: Vec<usize>,
    footer: Footer,
    rows_read: usize,
}

impl Decoder {
    /// The next rows: one chunk, or all of them. There are none at the end of the file.
    pub(super) fn next(&mut self, batch_size: BatchSize) -> Result<Vec<RecordBatch>> {
        let count = if batch_size == BatchSize::Whole { usize::MAX } else { 1 };
        let chunks: Vec<RecordBatch> = call_library(|| self.chunks.by_ref().take(count).collect())?;
        self.rows_read += chunks.iter().map(RecordBatch::num_rows).sum::<usize>();
        let (read, counted) = (self.rows_read, self.footer.rows);
        if chunks.len() < count && read != counted {
            return Err(parquet_error(format_args!("it counts {counted} rows, but holds {read}")));
        }
        Ok(chunks)
    }

    /// The values of the file's column at `position`.
    pub(super) fn column(
        &self,
        chunks: &[RecordBatch],
        position: usize,
        read_as: &ReadAs,
    ) -> Result<Column<'static>> {
        let (stored, arrays) = self.arrays(chunks, position);
        if stored.is_in_utc && matches!(read_as, ReadAs::Known(ColumnKind::Instant)) {
            let with_zone = |array: &ArrayRef| -> Option<ArrayRef> {
                let times = array.as_primitive_opt::<TimestampMicrosecondType>()?;
                Some(Arc::new(times.clone().with_timezone_utc()))
            };
            let zoned: Option<Vec<_>> = arrays.iter().map(with_zone).collect();
            if let Some(zoned @ [first, ..]) = zoned.as_deref() {
                return arrow::column(&Field::new("", first.data_type().clone(), true), zoned);
            }
        }
        let column = arrow::column(&stored.field, &arrays)?;
        // Times cannot be categories, so a categorical of times stays times.
        let categories = stored.is_categorical.then(|| column.to_categories().ok()).flatten();
        Ok(categories.map_or(column, Column::from))
    }

    /// The cells of the file's column at `position`, as text.
    pub(super) fn cells(&self, chunks: &[RecordBatch], position: usize) -> Result<Vec<String>> {
        let (stored, arrays) = self.arrays(chunks, position);
        let cells = arrays.iter().map(|array| format_cells(&stored.field, array));
        Ok(cells.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn arrays(&self, chunks: &[RecordBatch], position: usize) -> (&StoredColumn, Vec<ArrayRef>) {
        let index = self.decoded.partition_point(|&decoded| decoded < position);
        let arrays = chunks.iter().map(|chunk| chunk.column(index).clone());
        (&self.footer.columns[position], arrays.collect())
    }
}
