//! The rows of data below the header, in batches.

use boskage_runtime::{Result, ensure};

use super::records::{Record, Records};
use crate::file::BatchSize;

/// The records below the header, without the blank ones. Each has a cell for every name.
pub(super) struct Rows<'r> {
    records: Box<dyn Records + 'r>,
    width: usize,
    first_empty_row: EmptyRow,
}

/// The line of the first row of empty cells. If data follows it, it may be a row in which every
/// value is missing, so skipping it earns a warning.
enum EmptyRow {
    None,
    Seen(u64),
    FollowedByData(u64),
    Reported,
}

impl<'r> Rows<'r> {
    pub(super) fn new(records: Box<dyn Records + 'r>, width: usize) -> Self {
        Self { records, width, first_empty_row: EmptyRow::None }
    }

    /// Visits the rows of the next batch, and returns whether the file has ended.
    pub(super) fn visit(
        &mut self,
        batch_size: BatchSize,
        mut visit: impl FnMut(Record<'_>) -> Result<()>,
    ) -> Result<bool> {
        let (mut rows, mut bytes, width) = (0, 0, self.width);
        while rows < batch_size.rows(width) && bytes < batch_size.bytes() {
            let Some(record) = self.records.next()? else { return Ok(true) };
            let is_blank = record.is_blank() && !(width == 1 && record.is_one_empty_cell());
            match (is_blank, &self.first_empty_row) {
                (true, EmptyRow::None) if record.width() >= width => {
                    self.first_empty_row = EmptyRow::Seen(record.line)
                }
                (false, &EmptyRow::Seen(line)) => {
                    self.first_empty_row = EmptyRow::FollowedByData(line)
                }
                _ => {}
            }
            if is_blank {
                continue;
            }
            let is_surplus_empty =
                (width..record.width()).all(|position| record.cell(position).is_empty());
            ensure!(
                record.width() >= width && is_surplus_empty,
                Data,
                "the header has {width} cells, but line {} has {}; mend or delete the line, or \
                 check --delimiter and --header-line",
                record.line,
                record.width()
            );
            visit(record)?;
            rows += 1;
            bytes += record.bytes();
        }
        Ok(false)
    }

    /// The line of the first row of empty cells that data followed. It is returned only once.
    pub(super) fn take_first_empty_row(&mut self) -> Option<u64> {
        let EmptyRow::FollowedByData(line) = self.first_empty_row else { return None };
        self.first_empty_row = EmptyRow::Reported;
        Some(line)
    }
}
