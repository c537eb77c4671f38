//! Which of a block's rows are in which node.

use std::ops::Range;

use boskage_math::{Kernel, Lanes};
use boskage_model::Side;

use super::cells::{Cells, ColumnCells};
use crate::backend::{NodeId, Partition};
use crate::binning::{BYTE_BINS, Bin, Binning, ColumnId};
use crate::split::BinTest;

#[derive(Default)]
pub(super) struct RowSets {
    /// The selected rows, and then the idle ones.
    root: Vec<u16>,
    selected_at_root: usize,
    /// A copy of `root` for each tree, in which each node's rows lie together.
    trees: Vec<Vec<u16>>,
    nodes: Vec<NodeRows>,
}

#[derive(Default)]
pub(super) struct Scratch {
    spill: Vec<u16>,
    /// A bit for each row that goes left.
    masks: Vec<u8>,
    /// All 0, except while a sparse column is spread out over it.
    marks: Vec<u8>,
}

impl Scratch {
    fn make_room(&mut self, rows: usize) {
        if self.spill.len() < rows {
            *self = Self { spill: vec![0; rows], masks: vec![0; rows / 8], marks: vec![0; rows] };
        }
    }
}

/// Carries out partitions in one block, and counts the selected rows that go left in each.
pub(super) struct Divide<'a> {
    pub row_sets: &'a mut RowSets,
    pub cells: &'a Cells,
    pub block: usize,
    pub sieves: &'a [Sieve],
    pub scratch: &'a mut Scratch,
}

impl Kernel for Divide<'_> {
    type Output = Vec<u64>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Vec<u64> {
        self.scratch.make_room(self.row_sets.root.len());
        let mut counts = Vec::with_capacity(self.sieves.len());
        for sieve in self.sieves {
            let column = self.cells.column(self.block, sieve.column);
            counts.push(self.row_sets.divide::<V>(column, sieve, self.scratch));
        }
        counts
    }
}

#[derive(Clone, Copy)]
struct NodeRows {
    tree: u16,
    selected: Span,
    idle: Span,
}

#[derive(Clone, Copy)]
struct Span(u16, u16);

impl Span {
    fn range(self) -> Range<usize> {
        self.0.into()..self.1.into()
    }
}

/// A partition, with its rule as a table.
pub(super) struct Sieve {
    node: NodeId,
    column: ColumnId,
    /// 1 for each bin that does, else 0.
    goes_left: Vec<u8>,
    zero_bin: Bin,
}

impl Sieve {
    pub(super) fn new(Partition { node, rule, .. }: &Partition, binning: &Binning) -> Self {
        let column = binning.column(rule.column);
        let mut goes_left = vec![0; (column.value_bins() + 1).max(BYTE_BINS)];
        match &rule.test {
            BinTest::AtMost(last) => goes_left[..=usize::from(*last)].fill(1),
            BinTest::OneOf(bins) => bins.iter().for_each(|&bin| goes_left[usize::from(bin)] = 1),
        }
        goes_left[usize::from(column.missing_bin())] = u8::from(rule.missing == Some(Side::Left));
        Self { node: *node, column: rule.column, goes_left, zero_bin: column.zero_bin }
    }
}

impl RowSets {
    pub(super) fn select(&mut self, rows: usize, weights: Option<&[f64]>, scratch: &mut Scratch) {
        self.root.clear();
        self.root.extend(0..rows as u16);
        scratch.make_room(rows);
        self.selected_at_root = weights.map_or(rows, |weights| {
            sift::<f64>(&mut self.root, scratch, |row| (weights[row] > 0.0).into())
        });
    }

    pub(super) fn plant(&mut self, trees: usize) {
        self.trees.resize_with(trees, Vec::new);
        self.trees.iter_mut().for_each(|rows| rows.clone_from(&self.root));
        let (middle, end) = (self.selected_at_root as u16, self.root.len() as u16);
        let root = |tree| NodeRows { tree, selected: Span(0, middle), idle: Span(middle, end) };
        self.nodes.clear();
        self.nodes.extend((0..trees as u16).map(root));
    }

    #[inline]
    pub(super) fn selected(&self, node: NodeId) -> &[u16] {
        let node = self.nodes[node.0];
        &self.trees[usize::from(node.tree)][node.selected.range()]
    }

    pub(super) fn idle(&self, node: NodeId) -> &[u16] {
        let node = self.nodes[node.0];
        &self.trees[usize::from(node.tree)][node.idle.range()]
    }

    /// Makes the next two nodes from the rows of one. Returns how many selected ones went left.
    #[inline(always)]
    fn divide<V: Lanes>(
        &mut self,
        column: ColumnCells<'_>,
        sieve: &Sieve,
        scratch: &mut Scratch,
    ) -> u64 {
        let (node, table) = (sieve.node, &sieve.goes_left[..]);
        match column {
            ColumnCells::Bytes(bins) => {
                let table = &table[..BYTE_BINS];
                self.divide_by::<V>(node, scratch, |row| table[usize::from(bins[row])])
            }
            ColumnCells::Words(bins) => {
                self.divide_by::<V>(node, scratch, |row| table[usize::from(bins[row])])
            }
            ColumnCells::Sparse(entries) => {
                let usual = table[usize::from(sieve.zero_bin)];
                let mut marks = std::mem::take(&mut scratch.marks);
                for &(row, bin) in entries {
                    marks[usize::from(row)] = table[usize::from(bin)] ^ usual;
                }
                let left = self.divide_by::<V>(node, scratch, |row| marks[row] ^ usual);
                entries.iter().for_each(|&(row, _)| marks[usize::from(row)] = 0);
                scratch.marks = marks;
                left
            }
        }
    }

    #[inline(always)]
    fn divide_by<V: Lanes>(
        &mut self,
        node: NodeId,
        scratch: &mut Scratch,
        goes_left: impl Fn(usize) -> u8,
    ) -> u64 {
        let NodeRows { tree, selected, idle } = self.nodes[node.0];
        let rows = &mut self.trees[usize::from(tree)];
        let mut parts = [[selected; 2], [idle; 2]];
        for [left, right] in parts.iter_mut().filter(|[span, _]| span.0 < span.1) {
            left.1 = left.0 + sift::<V>(&mut rows[left.range()], scratch, &goes_left) as u16;
            right.0 = left.1;
        }
        let [selected, idle] = parts;
        self.nodes.extend([0, 1].map(|side| NodeRows {
            tree,
            selected: selected[side],
            idle: idle[side],
        }));
        selected[0].range().len() as u64
    }
}

/// Moves the rows for which `goes_left` is 1 to the front, keeping the order on both sides, and
/// counts them. It has no branch to mispredict.
#[inline(always)]
fn sift<V: Lanes>(
    rows: &mut [u16],
    scratch: &mut Scratch,
    goes_left: impl Fn(usize) -> u8,
) -> usize {
    // The tests come first and alone, so that many of their loads are under way at once.
    let (eights, rest) = rows.as_chunks::<8>();
    let masks = &mut scratch.masks[..eights.len()];
    for (mask, rows) in masks.iter_mut().zip(eights) {
        *mask = (0..8).fold(0, |mask, at| mask | goes_left(rows[at].into()) << at);
    }
    let (spill, mut left) = (&mut scratch.spill[..rows.len()], 0);
    let last_few = rows.len() - rest.len()..rows.len();
    for (at, &mask) in (0..).step_by(8).zip(&*masks) {
        let eight = rows[at..at + 8].try_into().unwrap_or([0; 8]);
        rows[left..left + 8].copy_from_slice(&V::compress(eight, mask));
        spill[at - left..at - left + 8].copy_from_slice(&V::compress(eight, !mask));
        left += mask.count_ones() as usize;
    }
    for at in last_few {
        let row = rows[at];
        (rows[left], spill[at - left]) = (row, row);
        left += usize::from(goes_left(row.into()));
    }
    let right = &mut rows[left..];
    right.copy_from_slice(&spill[..right.len()]);
    left
}
