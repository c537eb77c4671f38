//! Which of a block's rows are in which node.

use std::ops::Range;

use boskage_model::Side;

use super::cells::ColumnCells;
use crate::backend::NodeId;
use crate::binning::{BYTE_BINS, Bin, Binning};
use crate::split::{BinTest, Rule};

#[derive(Default)]
pub(super) struct RowSets {
    /// The selected rows, and then the idle ones.
    root: Vec<u16>,
    selected_at_root: usize,
    /// A copy of `root` for each tree, in which each node's rows lie together.
    trees: Vec<Vec<u16>>,
    nodes: Vec<NodeRows>,
    spill: Vec<u16>,
    /// All 0, except while a sparse column is spread out over it.
    marks: Vec<u8>,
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

/// A rule as a table with 1 for each bin that goes left.
pub(super) struct Sieve {
    goes_left: Vec<u8>,
    zero_bin: Bin,
}

impl Sieve {
    pub(super) fn new(rule: &Rule, binning: &Binning) -> Self {
        let column = binning.column(rule.column);
        let mut goes_left = vec![0; (column.value_bins() + 1).max(BYTE_BINS)];
        match &rule.test {
            BinTest::AtMost(last) => goes_left[..=usize::from(*last)].fill(1),
            BinTest::OneOf(bins) => bins.iter().for_each(|&bin| goes_left[usize::from(bin)] = 1),
        }
        goes_left[usize::from(column.missing_bin())] = u8::from(rule.missing == Some(Side::Left));
        Self { goes_left, zero_bin: column.zero_bin }
    }
}

impl RowSets {
    pub(super) fn select(&mut self, rows: usize, weights: Option<&[f64]>) {
        self.root.clear();
        self.root.extend(0..rows as u16);
        self.spill.resize(rows, 0);
        self.selected_at_root = weights.map_or(rows, |weights| {
            sift(&mut self.root, &mut self.spill, |row| usize::from(weights[row] > 0.0))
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

    /// Makes the next two nodes from the rows of `node`. Returns how many selected ones went left.
    pub(super) fn divide(&mut self, node: NodeId, column: ColumnCells<'_>, sieve: &Sieve) -> u64 {
        let table = &sieve.goes_left[..];
        match column {
            ColumnCells::Bytes(bins) => {
                let table = &table[..BYTE_BINS];
                self.divide_by(node, |row| table[usize::from(bins[row])].into())
            }
            ColumnCells::Words(bins) => {
                self.divide_by(node, |row| table[usize::from(bins[row])].into())
            }
            ColumnCells::Sparse(entries) => {
                let usual = table[usize::from(sieve.zero_bin)];
                let mut marks = std::mem::take(&mut self.marks);
                marks.resize(self.root.len(), 0);
                for &(row, bin) in entries {
                    marks[usize::from(row)] = table[usize::from(bin)] ^ usual;
                }
                let left = self.divide_by(node, |row| (marks[row] ^ usual).into());
                entries.iter().for_each(|&(row, _)| marks[usize::from(row)] = 0);
                self.marks = marks;
                left
            }
        }
    }

    fn divide_by(&mut self, node: NodeId, goes_left: impl Fn(usize) -> usize) -> u64 {
        let NodeRows { tree, selected, idle } = self.nodes[node.0];
        let rows = &mut self.trees[usize::from(tree)];
        let [selected, idle] = [selected, idle].map(|span| {
            let middle = span.0 + sift(&mut rows[span.range()], &mut self.spill, &goes_left) as u16;
            [Span(span.0, middle), Span(middle, span.1)]
        });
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
fn sift(rows: &mut [u16], spill: &mut [u16], goes_left: impl Fn(usize) -> usize) -> usize {
    let spill = &mut spill[..rows.len()];
    let mut left = 0;
    for at in 0..rows.len() {
        let row = rows[at];
        // SAFETY: `left` rises by at most 1 in a step, so it and `at - left` are at most `at`.
        unsafe {
            *rows.get_unchecked_mut(left) = row;
            *spill.get_unchecked_mut(at - left) = row;
        }
        left += goes_left(row.into()) & 1;
    }
    let right = &mut rows[left..];
    right.copy_from_slice(&spill[..right.len()]);
    left
}
