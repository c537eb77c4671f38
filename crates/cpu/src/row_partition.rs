//! Which of a block's rows are in which node: XGBoost's row partitioner, LightGBM's data partition.
//!
//! Each tree has a list of the block's rows, in which every node's rows are contiguous. Splitting a
//! node is a stable partition of its range, as in a step of quicksort. Unlike the peers we keep one
//! list for each block, so row indices take 16 bits and the threads' results need no merging.

use std::ops::Range;

use boskage_math::{CACHE_LINE, Kernel, Lanes, prefetch_far};
use boskage_model::Side;
use boskage_train::backend::{NodeId, Partition};
use boskage_train::binning::{BYTE_BINS, Bin, Binning};
use boskage_train::split::BinTest;

use crate::bin_matrix::{BinMatrix, BlockColumn, ColumnLocation};

#[derive(Default)]
pub(crate) struct RowPartition {
    /// All the block's rows: the selected ones, and then the idle ones.
    root: Vec<u16>,
    selected_at_root: usize,
    /// The list of each tree that is growing. It starts as a copy of `root`.
    lists: Vec<Vec<u16>>,
    /// By [`NodeId`].
    nodes: Vec<NodeRows>,
}

/// Where a node's rows are in its tree's list.
#[derive(Clone, Copy, Default)]
struct NodeRows {
    tree: u16,
    selected: Span,
    idle: Span,
}

/// A range that is small and `Copy`.
#[derive(Clone, Copy, Default)]
struct Span {
    start: u16,
    end: u16,
}

impl Span {
    fn range(self) -> Range<usize> {
        self.start.into()..self.end.into()
    }
}

/// One thread's buffers.
#[derive(Default)]
pub(crate) struct Scratch {
    /// The rows that go right, until they are copied back.
    right_rows: Vec<u16>,
    /// For each eight rows, a bit for each that goes left.
    masks: Vec<u32>,
    /// All 0 between uses. While a sparse column is tested, 1 for each row that does not go the
    /// way of the column's zeros.
    exceptions: Vec<u8>,
    /// The addresses of the next column that have yet to be prefetched.
    prefetch: Range<usize>,
}

impl Scratch {
    pub(crate) fn reserve(&mut self, rows: usize) {
        if self.right_rows.len() < rows {
            self.right_rows = vec![0; rows];
            self.masks = vec![0; rows / 8];
            self.exceptions = vec![0; rows];
        }
    }
}

/// A [`Partition`] whose rule has become a lookup table, so that every kind of rule costs one load.
pub(crate) struct SplitTable {
    /// Its index in the batch of partitions.
    index: usize,
    node: NodeId,
    location: ColumnLocation,
    /// 1 or 0 for each value that `location` can hold: a bin, or a bundle's code.
    goes_left: Vec<u8>,
    zero_bin: Bin,
}

impl SplitTable {
    /// The tables of a batch, sorted so that those which read the same memory are neighbours.
    pub(crate) fn for_batch(
        partitions: &[Partition],
        binning: &Binning,
        bin_matrix: &BinMatrix,
    ) -> Vec<Self> {
        let table = |(index, Partition { node, rule, .. }): (usize, &Partition)| {
            let column = binning.column(rule.column);
            let mut goes_left = vec![0; (column.value_bins() + 1).max(BYTE_BINS)];
            match &rule.test {
                BinTest::AtMost(last) => goes_left[..=usize::from(*last)].fill(1),
                BinTest::OneOf(bins) => {
                    bins.iter().for_each(|&bin| goes_left[usize::from(bin)] = 1)
                }
            }
            goes_left[usize::from(column.missing_bin())] =
                u8::from(rule.missing == Some(Side::Left));
            if let Some(bin_of_code) = bin_matrix.bin_of_code(rule.column) {
                goes_left = bin_of_code.iter().map(|&bin| goes_left[usize::from(bin)]).collect();
                goes_left.resize(BYTE_BINS, 0);
            }
            let location = bin_matrix.location(rule.column);
            Self { index, node: *node, location, goes_left, zero_bin: column.zero_bin }
        };
        let mut tables = Vec::from_iter(partitions.iter().enumerate().map(table));
        tables.sort_unstable_by_key(|table| table.location);
        tables
    }
}

/// Sorts a block's rows into the selected and the idle, for the roots of the next trees.
pub(crate) struct SelectRootRows<'a> {
    pub partition: &'a mut RowPartition,
    pub rows: usize,
    /// 1 or 0 for each row. `None` selects all.
    pub is_selected: Option<&'a [u8]>,
    pub scratch: &'a mut Scratch,
}

impl Kernel for SelectRootRows<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Self { partition, rows, is_selected, scratch } = self;
        let root = &mut partition.root;
        root.clear();
        root.extend(0..rows as u16);
        scratch.reserve(rows);
        partition.selected_at_root = match is_selected {
            Some(is_selected) => stable_partition::<V>(root, scratch, move |row| is_selected[row]),
            None => rows,
        };
    }
}

/// Splits a batch of nodes in one block. Returns how many selected rows went left at each.
pub(crate) struct SplitNodes<'a> {
    pub partition: &'a mut RowPartition,
    pub bin_matrix: &'a BinMatrix,
    pub block: usize,
    pub tables: &'a [SplitTable],
    pub scratch: &'a mut Scratch,
}

impl Kernel for SplitNodes<'_> {
    type Output = Vec<u64>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Vec<u64> {
        let Self { partition, bin_matrix, block, tables, scratch } = self;
        scratch.reserve(partition.root.len());
        let first_child = partition.nodes.len();
        partition.nodes.resize(first_child + 2 * tables.len(), NodeRows::default());
        let mut left_counts = vec![0; tables.len()];
        let mut by_column = tables.chunk_by(|a, b| a.location == b.location).peekable();
        while let Some(tables) = by_column.next() {
            let column = bin_matrix.column(block, tables[0].location);
            scratch.prefetch = by_column.peek().map_or(0..0, |next| {
                partition.worth_prefetching(bin_matrix.column(block, next[0].location), next)
            });
            for table in tables {
                let children @ [left, _] = partition.split::<V>(column, table, scratch);
                partition.nodes[first_child + 2 * table.index..][..2].copy_from_slice(&children);
                left_counts[table.index] = left.selected.range().len() as u64;
            }
        }
        left_counts
    }
}

impl RowPartition {
    /// Starts some trees. The root of tree `i` is node `i`.
    pub(crate) fn begin_trees(&mut self, trees: usize) {
        self.lists.resize_with(trees, Vec::new);
        self.lists.iter_mut().for_each(|list| list.clone_from(&self.root));
        let selected = Span { start: 0, end: self.selected_at_root as u16 };
        let idle = Span { start: selected.end, end: self.root.len() as u16 };
        self.nodes.clear();
        self.nodes.extend((0..trees as u16).map(|tree| NodeRows { tree, selected, idle }));
    }

    /// A node's selected rows, counted from the block's first row.
    #[inline]
    pub(crate) fn selected(&self, node: NodeId) -> &[u16] {
        let node = self.nodes[node.0];
        &self.lists[usize::from(node.tree)][node.selected.range()]
    }

    pub(crate) fn idle(&self, node: NodeId) -> &[u16] {
        let node = self.nodes[node.0];
        &self.lists[usize::from(node.tree)][node.idle.range()]
    }

    /// The addresses of `column`, if these splits read enough rows to touch many of its cache lines.
    #[inline]
    fn worth_prefetching(&self, column: BlockColumn<'_>, tables: &[SplitTable]) -> Range<usize> {
        let rows: usize = tables.iter().map(|table| self.selected(table.node).len()).sum();
        match column {
            BlockColumn::Bytes(bins) if rows > bins.len() / CACHE_LINE / 2 => {
                bins.as_ptr().addr()..bins.as_ptr().addr() + bins.len()
            }
            _ => 0..0,
        }
    }

    /// Reorders a node's rows, and returns its left and right child.
    #[inline(always)]
    fn split<V: Lanes>(
        &mut self,
        column: BlockColumn<'_>,
        table: &SplitTable,
        scratch: &mut Scratch,
    ) -> [NodeRows; 2] {
        let (node, goes_left) = (table.node, &table.goes_left[..]);
        match column {
            BlockColumn::Bytes(bins) => {
                let goes_left = &goes_left[..BYTE_BINS];
                assert_eq!(bins.len(), self.root.len());
                // SAFETY: every row in a list is below `root.len()`, which is the length of `bins`.
                let bin_of = move |row: usize| unsafe { *bins.get_unchecked(row) };
                self.split_by::<V>(node, scratch, move |row| goes_left[usize::from(bin_of(row))])
            }
            BlockColumn::Wide(bins) => {
                assert_eq!(bins.len(), self.root.len());
                // SAFETY: as above.
                let bin_of = move |row: usize| unsafe { *bins.get_unchecked(row) };
                self.split_by::<V>(node, scratch, move |row| goes_left[usize::from(bin_of(row))])
            }
            BlockColumn::InTile { words, stride, shift, mask } => {
                let bin_of = move |row: usize| (words[row * stride] >> shift & mask) as usize;
                self.split_by::<V>(node, scratch, move |row| goes_left[bin_of(row)])
            }
            BlockColumn::Sparse(entries) => {
                let zeros_go_left = goes_left[usize::from(table.zero_bin)];
                let mut exceptions = std::mem::take(&mut scratch.exceptions);
                for &(row, bin) in entries {
                    exceptions[usize::from(row)] = goes_left[usize::from(bin)] ^ zeros_go_left;
                }
                let children =
                    self.split_by::<V>(node, scratch, |row| exceptions[row] ^ zeros_go_left);
                entries.iter().for_each(|&(row, _)| exceptions[usize::from(row)] = 0);
                scratch.exceptions = exceptions;
                children
            }
        }
    }

    #[inline(always)]
    fn split_by<V: Lanes>(
        &mut self,
        node: NodeId,
        scratch: &mut Scratch,
        goes_left: impl Fn(usize) -> u8 + Copy,
    ) -> [NodeRows; 2] {
        let NodeRows { tree, selected, idle } = self.nodes[node.0];
        let list = &mut self.lists[usize::from(tree)];
        // Each child's span starts as its parent's, and is then cut at the boundary.
        let mut spans = [[selected; 2], [idle; 2]];
        for [left, right] in spans.iter_mut().filter(|[span, _]| span.start < span.end) {
            let left_rows = stable_partition::<V>(&mut list[left.range()], scratch, goes_left);
            left.end = left.start + left_rows as u16;
            right.start = left.end;
        }
        let [selected, idle] = spans;
        [0, 1].map(|side| NodeRows { tree, selected: selected[side], idle: idle[side] })
    }
}

/// Moves the rows for which `goes_left` is 1 to the front, keeps the order on both sides, and returns
/// their number. It has no branch on the data, which would be mispredicted half of the time.
#[inline(always)]
pub(crate) fn stable_partition<V: Lanes>(
    rows: &mut [u16],
    scratch: &mut Scratch,
    goes_left: impl Fn(usize) -> u8 + Copy,
) -> usize {
    let (eights, remainder) = rows.as_chunks::<8>();
    let masks = &mut scratch.masks[..eights.len()];
    if !eights.is_empty() {
        test_rows(eights, masks, &mut scratch.prefetch, goes_left);
    }

    // Of the rows before `at`, `left` have gone left and `at - left` right. Each step writes whole
    // vectors to both sides, and later steps overwrite the surplus.
    let right_rows = &mut scratch.right_rows[..rows.len()];
    let tail = rows.len() - remainder.len()..rows.len();
    let mut left = 0;
    for (at, &mask) in masks.iter().enumerate().map(|(index, mask)| (8 * index, mask)) {
        // SAFETY: `left <= at`, and both slices have eight items from `at` on.
        unsafe {
            let eight = rows.as_ptr().add(at).cast::<[u16; 8]>().read();
            let to_left = rows.as_mut_ptr().add(left).cast::<[u16; 8]>();
            to_left.write(V::compress(eight, mask as u8));
            let to_right = right_rows.as_mut_ptr().add(at - left).cast::<[u16; 8]>();
            to_right.write(V::compress(eight, !mask as u8));
        }
        left += (mask as u8).count_ones() as usize;
    }
    for at in tail {
        let row = rows[at];
        (rows[left], right_rows[at - left]) = (row, row);
        left += usize::from(goes_left(row.into()));
    }
    let right = &mut rows[left..];
    right.copy_from_slice(&right_rows[..right.len()]);
    left
}

/// Sets a bit in `masks` for each row that goes left. All the tests come first, in a loop of their own, so
/// that many loads are in flight at once. It is not inlined, so that it keeps its pointers in registers.
#[inline(never)]
fn test_rows(
    eights: &[[u16; 8]],
    masks: &mut [u32],
    next_column: &mut Range<usize>,
    goes_left: impl Fn(usize) -> u8,
) {
    /// Cache lines of the next column to prefetch for each eight rows.
    const PREFETCH_LINES: usize = 4;
    for (mask, rows) in masks.iter_mut().zip(eights) {
        if next_column.start < next_column.end {
            (0..PREFETCH_LINES)
                .for_each(|line| prefetch_far(next_column.start + line * CACHE_LINE));
            next_column.start += PREFETCH_LINES * CACHE_LINE;
        }
        *mask = rows.iter().rev().fold(0, |mask, &row| 2 * mask + u32::from(goes_left(row.into())));
    }
}
