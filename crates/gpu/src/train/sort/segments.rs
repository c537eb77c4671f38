//! Consecutive parts of an array that are sorted apart. An index in the whole array is a *position*.

use boskage_runtime::Result;

use crate::driver::{Buffer, Grid, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

shared_structs! {
    /// Segment `i` has the positions from `starts[i]` up to `starts[i + 1]`. There are `len` in all.
    struct Segments { starts: Ptr<u32>, count: u32, len: u32 }
}

/// [`Segments`], with their memory.
pub(crate) struct SegmentTable {
    pub segments: Segments,
    pub longest: usize,
    _starts: Buffer<u32>,
}

impl SegmentTable {
    /// `starts` begins with 0, and ends with the length of the array.
    pub(crate) fn new(stream: &Stream, starts: &[u32]) -> Result<Self> {
        let (buffer, count) = (Buffer::from_slice(stream, starts)?, starts.len() - 1);
        Ok(Self {
            segments: Segments { starts: buffer.ptr(), count: count as u32, len: starts[count] },
            longest: starts.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0) as usize,
            _starts: buffer,
        })
    }

    pub(crate) fn positions(&self) -> usize {
        self.segments.len as usize
    }

    /// A thread for each position.
    pub(crate) fn grid(&self) -> Grid {
        Grid::of_threads(self.positions())
    }
}

/// Defines `segment_at` and `report_if_nan`, and adds the [order keys](super::write_order_keys).
pub(crate) fn write_header(source: &mut Source) {
    super::write_order_keys(source);
    declare_structs(source);
    source.code(include_str!("segments.cuh"));
}

/// The first row that was passed to `report_if_nan` with a NaN, given the word that it wrote to.
pub(crate) fn first_row_with_nan(word: i64) -> Option<usize> {
    (word > 0).then(|| (i64::from(u32::MAX) - word) as usize)
}
