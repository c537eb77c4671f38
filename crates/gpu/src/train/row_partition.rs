//! Which rows are in which node: XGBoost's row partitioner, LightGBM's data partition.
//!
//! Each tree has two lists of row numbers. A node's rows are a contiguous range of one list, and
//! splitting the node writes them to the same range of the other: left rows from the front, and right
//! rows from the back. The order within a node is arbitrary, because no sum depends on it.
//!
//! The grower that is at work keeps the ranges, on the host or on the device. Splitting a child
//! overwrites its parent's copy of the rows, so a node that was split and then pruned has its rows in
//! several *pieces*, spread over both lists.

use std::ops::Range;

use boskage_model::Side;
use boskage_runtime::Result;
use boskage_train::backend::{GrownTree, NodeId, Partition, Root};
use boskage_train::fixed_point::RowCount;
use boskage_train::split::BinTest;

use super::bin_matrix::{self, Bins};
use super::formula::write_split_weight;
use super::row_span::{self, BlockAllocator, RowList, RowSpan};
use super::selection::{self, Selection};
use crate::device_data::margins::Margins;
use crate::driver::{Buffer, Grid, Mailbox, Program, Stream};
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

const ROWS_PER_LANE: usize = 16;
const ROWS_PER_BLOCK: usize = ROWS_PER_LANE * Grid::THREADS;

shared_structs! {
    /// All zeros before [`SelectRows`].
    struct SelectedRows { count: RowCount, cursors: u64 }

    /// Fills `root` with all the rows, the selected ones first, and counts those.
    struct SelectRows { selection: Selection, root: RowSpan, selected: Ptr<SelectedRows> }

    struct SplitRule {
        column: u32,
        /// The number of categories that go left; or, for a numeric column, the last bin that does.
        count_or_last_bin: u32,
        missing_goes_left: u32,
    }

    /// Splits either the selected or the idle rows of one node.
    struct NodeSplit {
        span: RowSpan,
        out: Ptr<u32>,
        /// For the host's grower, a reply: how many rows went left.
        left_rows: Ptr<u32>,
        /// Starts at 0. See `scatter_chunk`.
        cursors: u64,
        /// For a categorical column, the bins that go left.
        categories: Ptr<u16>,
        rule: SplitRule,
    }

    struct SplitNodes { bins: Bins, splits: Ptr<NodeSplit>, count: u32 }

    struct RowMove { span: RowSpan, out: Ptr<u32> }

    struct MoveRows { moves: Ptr<RowMove>, count: u32 }

    struct LeafUpdate { span: RowSpan, margins: Ptr<f64>, value: f64 }

    struct AddLeaves { updates: Ptr<LeafUpdate>, count: u32 }
}

/// Defines `split_chunk`, and adds the headers that it needs.
pub(super) fn write_header(source: &mut Source) {
    row_span::write_header(source);
    bin_matrix::write_header(source);
    declare_structs(source);
    source.constant("ROWS_PER_LANE", format_args!("{ROWS_PER_LANE}u"));
    source.code(include_str!("row_partition.cuh"));
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct PartitionKernels;

impl Program for PartitionKernels {
    fn write_source(self, source: &mut Source) {
        write_header(source);
        selection::write_header(source);
        write_split_weight(source);
        source.code(include_str!("row_partition.cu"));
    }
}

/// Where a node of a tree that the device has grown has its selected rows.
pub(super) struct GrownNode {
    pub depth: usize,
    pub rows: Range<usize>,
    pub left_child: Option<usize>,
}

struct Tree {
    root: NodeId,
    first_output: usize,
    lists: [Ptr<u32>; 2],
}

#[derive(Clone)]
struct Node {
    tree: usize,
    /// The list that holds its rows: one of its tree's, or for a root the list that all trees share.
    list: Ptr<u32>,
    selected: Range<usize>,
    idle: Range<usize>,
    /// The left child of its latest split. The right child is the next node.
    left_child: Option<usize>,
}

impl Node {
    fn rows(&self, range: &Range<usize>) -> RowList {
        RowList { start: self.list.plus(range.start), len: range.len() }
    }
}

pub(super) struct RowPartition {
    rows: usize,
    is_only_shard: bool,
    /// Of the current sample.
    count: RowCount,
    /// The selected rows, and then the idle ones.
    root_list: Buffer<u32>,
    /// Room for two lists for each tree that the host grows.
    tree_lists: Buffer<u32>,
    trees: Vec<Tree>,
    /// By [`NodeId`].
    nodes: Vec<Node>,
    selected: Buffer<SelectedRows>,
}

impl RowPartition {
    /// For a shard of `rows` that is one of `shards`.
    pub(super) fn new(stream: &Stream, rows: usize, shards: usize) -> Result<Self> {
        let gpu = stream.gpu();
        Ok(Self {
            rows,
            is_only_shard: shards == 1,
            count: RowCount::default(),
            root_list: Buffer::new(gpu, rows)?,
            tree_lists: Buffer::empty(gpu),
            trees: Vec::new(),
            nodes: Vec::new(),
            selected: Buffer::empty(gpu),
        })
    }

    /// Of the sample from the last [`select`](Self::select).
    pub(super) fn count(&self) -> RowCount {
        self.count
    }

    pub(super) fn root_list(&self) -> Ptr<u32> {
        self.root_list.ptr()
    }

    /// The first output of the node's tree.
    pub(super) fn first_output(&self, node: NodeId) -> usize {
        self.trees[self.nodes[node.0].tree].first_output
    }

    /// A node's selected rows. Once one of its children has been split, they are valid again only
    /// after [`consolidate`](Self::consolidate).
    pub(super) fn selected(&self, node: NodeId) -> RowList {
        let node = &self.nodes[node.0];
        node.rows(&node.selected)
    }

    /// Sorts the rows into the selected and the idle, for the roots of the next trees.
    pub(super) fn select(&mut self, stream: &Stream, selection: Selection) -> Result<RowCount> {
        let selected = self.selected.reserve(1)?;
        self.queue_selection(stream, selection, selected)?;
        self.count = stream.read(selected, 1)?[0].count;
        Ok(self.count)
    }

    /// The same, but it leaves the count on the device.
    pub(super) fn queue_selection(
        &self,
        stream: &Stream,
        selection: Selection,
        selected: Ptr<SelectedRows>,
    ) -> Result<()> {
        let mut blocks = BlockAllocator::new(ROWS_PER_BLOCK);
        let root = blocks.span(RowList { start: self.root_list.ptr(), len: self.rows });
        stream.zero(selected, 1)?;
        stream.launch(PartitionKernels, blocks.grid(), SelectRows { selection, root, selected })
    }

    pub(super) fn clear_trees(&mut self) {
        self.trees.clear();
        self.nodes.clear();
    }

    /// Adds a tree that the device has grown in these `lists`. Its nodes take the next ids.
    pub(super) fn adopt_tree(
        &mut self,
        output: usize,
        lists: [Ptr<u32>; 2],
        nodes: Vec<GrownNode>,
    ) {
        let (tree, root_list) = (self.trees.len(), self.root_list.ptr());
        self.trees.push(Tree { root: NodeId(self.nodes.len()), first_output: output, lists });
        self.nodes.extend(nodes.into_iter().map(|GrownNode { depth, rows, left_child }| {
            let list = if depth == 0 { root_list } else { lists[depth % 2] };
            Node { tree, list, selected: rows, idle: 0..0, left_child }
        }));
    }

    pub(super) fn begin_trees(&mut self, roots: &[Root]) -> Result<()> {
        let mut free_lists = self.tree_lists.reserve(2 * self.rows * roots.len())?;
        let tree = |(index, root): (usize, &Root)| Tree {
            root: NodeId(index),
            first_output: root.output,
            lists: [(); 2].map(|()| free_lists.take(self.rows)),
        };
        self.trees = roots.iter().enumerate().map(tree).collect();
        let selected = self.count.rows as usize;
        let root = |tree| Node {
            tree,
            list: self.root_list.ptr(),
            selected: 0..selected,
            idle: selected..self.rows,
            left_child: None,
        };
        self.nodes = (0..roots.len()).map(root).collect();
        Ok(())
    }

    /// The list that splitting `node` writes to.
    fn list_of_children(&self, node: &Node) -> Ptr<u32> {
        let [first, second] = self.trees[node.tree].lists;
        if node.list.address() == second.address() { first } else { second }
    }

    /// Splits a batch of nodes, and returns how many selected rows went left at each.
    pub(super) fn split(
        &mut self,
        stream: &Stream,
        mailbox: &mut Mailbox,
        bins: Bins,
        partitions: &[Partition],
    ) -> Result<Vec<u64>> {
        // For each partition: how many of its selected rows went left, and how many of its idle ones.
        let reply = mailbox.reserve_reply::<u32>(2 * partitions.len())?;
        let mut splits = Vec::with_capacity(partitions.len());
        let mut blocks = BlockAllocator::new(ROWS_PER_BLOCK);
        // In this order, nodes that read the same column find it in cache.
        let mut by_column = Vec::from_iter(partitions.iter().enumerate());
        by_column.sort_unstable_by_key(|(_, partition)| partition.rule.column);
        for (index, Partition { node, rule, .. }) in by_column {
            let (categories, count_or_last_bin) = match &rule.test {
                BinTest::AtMost(last) => (Ptr::NULL, u32::from(*last)),
                BinTest::OneOf(bins) => (mailbox.put(bins)?, bins.len() as u32),
            };
            let node = &self.nodes[node.0];
            for (part, range) in [&node.selected, &node.idle].into_iter().enumerate() {
                if !range.is_empty() {
                    splits.push(NodeSplit {
                        span: blocks.span(node.rows(range)),
                        out: self.list_of_children(node).plus(range.start),
                        left_rows: reply.ptr.plus(2 * index + part),
                        cursors: 0,
                        categories,
                        rule: SplitRule {
                            column: rule.column.0,
                            count_or_last_bin,
                            missing_goes_left: (rule.missing == Some(Side::Left)).into(),
                        },
                    });
                }
            }
        }
        let (count, splits) = (splits.len() as u32, mailbox.put(&splits)?);
        mailbox.send(stream)?;
        stream.launch(PartitionKernels, blocks.grid(), SplitNodes { bins, splits, count })?;

        let left_counts = match self.left_counts_if_known(partitions) {
            Some(known) => known,
            None => mailbox.wait(stream)?.read(reply).as_chunks().0.to_vec(),
        };
        let by_partition = partitions.iter().zip(left_counts);
        Ok(by_partition
            .map(|(partition, counts)| self.add_children(partition.node, counts))
            .collect())
    }

    /// Saves a round trip where the trainer knows how many rows go left. Its counts are of the selected
    /// rows of all shards, so they serve only if those are all the rows here.
    fn left_counts_if_known(&self, partitions: &[Partition]) -> Option<Vec<[u32; 2]>> {
        if !self.is_only_shard || self.count.rows != self.rows as u64 {
            return None;
        }
        partitions.iter().map(|partition| Some([partition.left_rows? as u32, 0])).collect()
    }

    /// Records a node's split, and returns the number of selected rows on the left.
    fn add_children(&mut self, parent: NodeId, [selected_left, idle_left]: [u32; 2]) -> u64 {
        let list = self.list_of_children(&self.nodes[parent.0]);
        let Node { tree, selected, idle, .. } = self.nodes[parent.0].clone();
        // No block has written the count of an empty range, so it is arbitrary and must be clamped.
        let cut = |range: Range<usize>, left: u32| {
            let middle = range.end.min(range.start + left as usize);
            [range.start..middle, middle..range.end]
        };
        let (selected, idle) = (cut(selected, selected_left), cut(idle, idle_left));
        let left_rows = selected[0].len() as u64;
        self.nodes[parent.0].left_child = Some(self.nodes.len());
        for (selected, idle) in selected.into_iter().zip(idle) {
            self.nodes.push(Node { tree, list, selected, idle, left_child: None });
        }
        left_rows
    }

    /// Calls `visit(holder, range)` for each piece of a node's rows: the non-empty ranges of those of
    /// its descendants that were never split.
    fn for_each_piece(&self, node: NodeId, mut visit: impl FnMut(&Node, &Range<usize>)) {
        let mut next = Some(node.0);
        let mut pending = Vec::new();
        while let Some(index) = next {
            let node = &self.nodes[index];
            match node.left_child {
                Some(left) => pending.extend([left, left + 1]),
                None => [&node.selected, &node.idle]
                    .into_iter()
                    .filter(|range| !range.is_empty())
                    .for_each(|range| visit(node, range)),
            }
            next = pending.pop();
        }
    }

    /// Moves all of each tree's rows into its first list, so that every node's rows are contiguous
    /// again. No node may be split afterwards.
    pub(super) fn consolidate(&mut self, stream: &Stream, mailbox: &mut Mailbox) -> Result<()> {
        let mut moves = Vec::new();
        let mut blocks = BlockAllocator::new(ROWS_PER_BLOCK);
        for &Tree { root, lists: [first, _], .. } in &self.trees {
            self.for_each_piece(root, |holder, range| {
                if holder.list.address() != first.address() {
                    moves.push(RowMove {
                        span: blocks.span(holder.rows(range)),
                        out: first.plus(range.start),
                    });
                }
            });
        }
        for node in &mut self.nodes {
            node.list = self.trees[node.tree].lists[0];
        }
        let (count, moves) = (moves.len() as u32, mailbox.put(&moves)?);
        mailbox.send(stream)?;
        stream.launch(PartitionKernels, blocks.grid(), MoveRows { moves, count })
    }

    /// Adds each leaf's constant to the margins of its rows.
    pub(super) fn add_leaves(
        &self,
        stream: &Stream,
        mailbox: &mut Mailbox,
        margins: Margins,
        grown_trees: &[GrownTree],
    ) -> Result<()> {
        let mut updates = Vec::new();
        let mut blocks = BlockAllocator::new(ROWS_PER_BLOCK);
        for grown in grown_trees {
            for leaf in grown.leaves() {
                let (margins, value) =
                    (margins.of_output(leaf.output), grown.tree.values[leaf.value_index]);
                self.for_each_piece(leaf.node, |holder, range| {
                    updates.push(LeafUpdate {
                        span: blocks.span(holder.rows(range)),
                        margins,
                        value,
                    });
                });
            }
        }
        let (count, updates) = (updates.len() as u32, mailbox.put(&updates)?);
        mailbox.send(stream)?;
        stream.launch(PartitionKernels, blocks.grid(), AddLeaves { updates, count })
    }
}
