//! Which of a block's rows are in which node.

use std::ops::Range;

use boskage_math::{CACHE_LINE, Kernel, Lanes, prefetch_far};
use boskage_model::Side;
use boskage_train::backend::{NodeId, Partition};
use boskage_train::binning::{BYTE_BINS, Bin, Binning};
use boskage_train::split::BinTest;

use crate::bin_matrix::{BinMatrix, ColumnCells, Home};

#[derive(Default)]
pub(crate) struct RowPartition {
    /// The selected rows, and then the idle ones.
    root: Vec<u16>,
    selected_at_root: usize,
    /// A copy of `root` for each tree, in which each node's rows lie together.
    trees: Vec<Vec<u16>>,
    nodes: Vec<NodeRows>,
}

#[derive(Default)]
pub(crate) struct Scratch {
    spill: Vec<u16>,
    /// A bit for each row that goes left.
    masks: Vec<u32>,
    /// All 0, except while a sparse column is spread out over it.
    marks: Vec<u8>,
    /// The addresses of the next column, which is fetched while this one is tested.
    ahead: Range<usize>,
}

impl Scratch {
    fn make_room(&mut self, rows: usize) {
        if self.spill.len() < rows {
            (self.spill, self.masks, self.marks) =
                (vec![0; rows], vec![0; rows / 8], vec![0; rows]);
        }
    }
}

/// Carries out partitions in one block, and counts the selected rows that go left in each.
pub(crate) struct Divide<'a> {
    pub row_partition: &'a mut RowPartition,
    pub bin_matrix: &'a BinMatrix,
    pub block: usize,
    pub sieves: &'a [Sieve],
    pub scratch: &'a mut Scratch,
}

impl Kernel for Divide<'_> {
    type Output = Vec<u64>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Vec<u64> {
        self.scratch.make_room(self.row_partition.root.len());
        let Self { row_partition, bin_matrix, block, sieves, scratch } = self;
        let (mut counts, first_child) = (vec![0; sieves.len()], row_partition.nodes.len());
        row_partition.nodes.resize(first_child + 2 * sieves.len(), NodeRows::default());
        let mut by_home = sieves.chunk_by(|a, b| a.home == b.home).peekable();
        while let Some(sieves) = by_home.next() {
            let column = bin_matrix.column(block, sieves[0].home);
            scratch.ahead = by_home.peek().map_or(0..0, |next| {
                let rows: usize = next.iter().map(|it| row_partition.selected(it.node).len()).sum();
                match bin_matrix.column(block, next[0].home) {
                    ColumnCells::Bytes(bins) if rows > bins.len() / CACHE_LINE / 2 => {
                        bins.as_ptr().addr()..bins.as_ptr().addr() + bins.len()
                    }
                    _ => 0..0,
                }
            });
            for sieve in sieves {
                let children = row_partition.divide::<V>(column, sieve, scratch);
                row_partition.nodes[first_child + 2 * sieve.place..][..2]
                    .copy_from_slice(&children);
                counts[sieve.place] = children[0].selected.range().len() as u64;
            }
        }
        counts
    }
}

/// Sets the root's rows apart from those that have no weight.
pub(crate) struct Select<'a> {
    pub row_partition: &'a mut RowPartition,
    pub rows: usize,
    pub weights: Option<&'a [f64]>,
    pub scratch: &'a mut Scratch,
}

impl Kernel for Select<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Self {
            row_partition: RowPartition { root, selected_at_root, .. },
            rows,
            weights,
            scratch,
        } = self;
        root.clear();
        root.extend(0..rows as u16);
        scratch.make_room(rows);
        *selected_at_root = match weights {
            Some(weights) => sift::<V>(root, scratch, |row| (weights[row] > 0.0).into()),
            None => rows,
        };
    }
}

#[derive(Clone, Copy, Default)]
struct NodeRows {
    tree: u16,
    selected: Span,
    idle: Span,
}

#[derive(Clone, Copy, Default)]
struct Span(u16, u16);

impl Span {
    fn range(self) -> Range<usize> {
        self.0.into()..self.1.into()
    }
}

/// A partition, with its rule as a table.
pub(crate) struct Sieve {
    /// Among the partitions.
    place: usize,
    node: NodeId,
    home: Home,
    /// 1 for each value in the column's home that does, else 0.
    goes_left: Vec<u8>,
    zero_bin: Bin,
}

impl Sieve {
    /// Those that read the same memory come together.
    pub(crate) fn for_all(
        partitions: &[Partition],
        binning: &Binning,
        bin_matrix: &BinMatrix,
    ) -> Vec<Self> {
        let sieve = |(place, &Partition { node, ref rule, .. }): (usize, &Partition)| {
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
            if let Some(bins) = bin_matrix.bins_of_codes(rule.column) {
                goes_left = bins.iter().map(|&bin| goes_left[usize::from(bin)]).collect();
                goes_left.resize(BYTE_BINS, 0);
            }
            Self {
                place,
                node,
                home: bin_matrix.home(rule.column),
                goes_left,
                zero_bin: column.zero_bin,
            }
        };
        let mut sieves = Vec::from_iter(partitions.iter().enumerate().map(sieve));
        sieves.sort_unstable_by_key(|sieve| sieve.home);
        sieves
    }
}

impl RowPartition {
    pub(crate) fn begin_trees(&mut self, trees: usize) {
        self.trees.resize_with(trees, Vec::new);
        self.trees.iter_mut().for_each(|rows| rows.clone_from(&self.root));
        let (middle, end) = (self.selected_at_root as u16, self.root.len() as u16);
        let root = |tree| NodeRows { tree, selected: Span(0, middle), idle: Span(middle, end) };
        self.nodes.clear();
        self.nodes.extend((0..trees as u16).map(root));
    }

    #[inline]
    pub(crate) fn selected(&self, node: NodeId) -> &[u16] {
        let node = self.nodes[node.0];
        &self.trees[usize::from(node.tree)][node.selected.range()]
    }

    pub(crate) fn idle(&self, node: NodeId) -> &[u16] {
        let node = self.nodes[node.0];
        &self.trees[usize::from(node.tree)][node.idle.range()]
    }

    /// Makes two nodes from the rows of one.
    #[inline(always)]
    fn divide<V: Lanes>(
        &mut self,
        column: ColumnCells<'_>,
        sieve: &Sieve,
        scratch: &mut Scratch,
    ) -> [NodeRows; 2] {
        let (node, table) = (sieve.node, &sieve.goes_left[..]);
        match column {
            ColumnCells::Bytes(bins) => {
                let table = &table[..BYTE_BINS];
                assert_eq!(bins.len(), self.root.len());
                // SAFETY: a node's rows are among the root's, which are those below its length.
                let bin_of = move |row: usize| unsafe { *bins.get_unchecked(row) };
                self.divide_by::<V>(node, scratch, move |row| table[usize::from(bin_of(row))])
            }
            ColumnCells::Words(bins) => {
                self.divide_by::<V>(node, scratch, |row| table[usize::from(bins[row])])
            }
            ColumnCells::Field { words, stride, shift, mask } => {
                let bin_of = |row: usize| (words[row * stride] >> shift & mask) as usize;
                self.divide_by::<V>(node, scratch, |row| table[bin_of(row)])
            }
            ColumnCells::Sparse(entries) => {
                let usual = table[usize::from(sieve.zero_bin)];
                let mut marks = std::mem::take(&mut scratch.marks);
                for &(row, bin) in entries {
                    marks[usize::from(row)] = table[usize::from(bin)] ^ usual;
                }
                let children = self.divide_by::<V>(node, scratch, |row| marks[row] ^ usual);
                entries.iter().for_each(|&(row, _)| marks[usize::from(row)] = 0);
                scratch.marks = marks;
                children
            }
        }
    }

    #[inline(always)]
    fn divide_by<V: Lanes>(
        &mut self,
        node: NodeId,
        scratch: &mut Scratch,
        goes_left: impl Fn(usize) -> u8,
    ) -> [NodeRows; 2] {
        let NodeRows { tree, selected, idle } = self.nodes[node.0];
        let rows = &mut self.trees[usize::from(tree)];
        let mut parts = [[selected; 2], [idle; 2]];
        for [left, right] in parts.iter_mut().filter(|[span, _]| span.0 < span.1) {
            left.1 = left.0 + sift::<V>(&mut rows[left.range()], scratch, &goes_left) as u16;
            right.0 = left.1;
        }
        let [selected, idle] = parts;
        [0, 1].map(|side| NodeRows { tree, selected: selected[side], idle: idle[side] })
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
    const LINES_AHEAD: usize = 4;
    // The tests come first and alone, so that many of their loads are under way at once.
    let (eights, rest) = rows.as_chunks::<8>();
    let masks = &mut scratch.masks[..eights.len()];
    let mut ahead = scratch.ahead.clone();
    for (mask, rows) in masks.iter_mut().zip(eights) {
        if !ahead.is_empty() {
            (0..LINES_AHEAD).for_each(|line| prefetch_far(ahead.start + line * CACHE_LINE));
            ahead.start += LINES_AHEAD * CACHE_LINE;
        }
        *mask = rows.iter().rev().fold(0, |mask, &row| 2 * mask + u32::from(goes_left(row.into())));
    }
    scratch.ahead = ahead;
    let (spill, mut left) = (&mut scratch.spill[..rows.len()], 0);
    let last_few = rows.len() - rest.len()..rows.len();
    for (at, &mask) in masks.iter().enumerate().map(|(index, mask)| (8 * index, mask)) {
        // SAFETY: `left <= at`, and both slices have eight items from `at` on.
        unsafe {
            let eight = rows.as_ptr().add(at).cast::<[u16; 8]>().read();
            rows.as_mut_ptr().add(left).cast::<[u16; 8]>().write(V::compress(eight, mask as u8));
            spill
                .as_mut_ptr()
                .add(at - left)
                .cast::<[u16; 8]>()
                .write(V::compress(eight, !mask as u8));
        }
        left += (mask as u8).count_ones() as usize;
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
