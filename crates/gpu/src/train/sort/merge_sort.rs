//! A stable merge sort of each segment of an array.
//!
//! Each key has a thread, which finds its place in the merged run by a binary search in each of the other
//! runs. Neighbouring threads search for neighbouring keys, and so read nearly the same memory.

use std::sync::Arc;

use boskage_runtime::Result;

use super::segments::{self, SegmentTable, Segments};
use crate::driver::{Buffer, Gpu, Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

/// The first runs are sorted by comparing all their pairs.
const FIRST_RUN_LEN: usize = 64;
/// How many runs each pass merges into one.
const WAYS: usize = 4;

shared_structs! {
    /// Sorted keys, each with the position that it came from.
    struct Order { keys: Ptr<u64>, positions: Ptr<u32> }

    /// Makes the keys that put the highest of `scores[rows[position]]` first.
    struct FindScoreKeys { rows: Ptr<u32>, scores: Ptr<f64>, keys: Ptr<u64>, len: u32, first_nan: Ptr<i64> }

    struct SortRuns { segments: Segments, keys: Ptr<u64>, to: Order }

    /// `run_len` is a power of two.
    struct MergeRuns { segments: Segments, from: Order, to: Order, run_len: u64 }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SortKernels;

impl Program for SortKernels {
    fn write_source(self, source: &mut Source) {
        segments::write_header(source);
        declare_structs(source);
        source.constant("FIRST_RUN_LEN", format_args!("{FIRST_RUN_LEN}u"));
        source.constant("WAYS", WAYS);
        source.code(include_str!("merge_sort.cu"));
    }
}

/// The result of a sort. It lasts until the next.
#[derive(Clone, Copy)]
pub(crate) struct Sorted {
    pub order: Order,
    /// A word for each position, which the caller may use.
    pub spare: Ptr<u64>,
}

pub(crate) struct Sorter {
    /// Each pass reads one and writes the other.
    orders: [(Buffer<u64>, Buffer<u32>); 2],
}

impl Sorter {
    pub(crate) fn new(gpu: &Arc<Gpu>, max_len: usize) -> Result<Self> {
        let order =
            || -> Result<_> { Ok((Buffer::new(gpu, max_len)?, Buffer::new(gpu, max_len)?)) };
        Ok(Self { orders: [order()?, order()?] })
    }

    /// Where to write the keys for [`sort`](Self::sort).
    pub(crate) fn keys(&self) -> Ptr<u64> {
        self.orders[1].0.ptr()
    }

    /// Queues a sort by increasing key.
    pub(crate) fn sort(&self, stream: &Stream, table: &SegmentTable) -> Result<Sorted> {
        let (segments, grid) = (table.segments, table.grid());
        let [mut from, mut to] = (self.orders.each_ref())
            .map(|(keys, positions)| Order { keys: keys.ptr(), positions: positions.ptr() });
        stream.launch(SortKernels, grid, SortRuns { segments, keys: self.keys(), to: from })?;
        let mut run_len = FIRST_RUN_LEN;
        while run_len < table.longest {
            stream.launch(
                SortKernels,
                grid,
                MergeRuns { segments, from, to, run_len: run_len as u64 },
            )?;
            std::mem::swap(&mut from, &mut to);
            run_len *= WAYS;
        }
        Ok(Sorted { order: from, spare: to.keys })
    }

    /// Queues a sort of `rows` by decreasing score. `first_nan` is null, or is for
    /// [`first_row_with_nan`](segments::first_row_with_nan).
    pub(crate) fn sort_rows(
        &self,
        stream: &Stream,
        table: &SegmentTable,
        rows: Ptr<u32>,
        scores: Ptr<f64>,
        first_nan: Ptr<i64>,
    ) -> Result<Sorted> {
        let find =
            FindScoreKeys { rows, scores, keys: self.keys(), len: table.segments.len, first_nan };
        stream.launch(SortKernels, table.grid(), find)?;
        self.sort(stream, table)
    }
}
