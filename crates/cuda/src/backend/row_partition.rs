//! Which rows are in which node. Their order within a node is arbitrary: no sum depends on it.

use std::ops::Range;

use boskage_model::Side;
use boskage_runtime::Result;
use boskage_train::Problem;
use boskage_train::backend::sampling::Sample;
use boskage_train::backend::{GrownTree, NodeId, Partition, Root};
use boskage_train::fixed_point::RowCount;
use boskage_train::split::BinTest;

use super::bin_matrix::Bins;
use super::gradients::Sizes;
use super::selection::{Run, Selection};
use crate::driver::{Buffer, Grid, Mailbox, Stream};
use crate::forest::Margins;
use crate::program::Program;
use crate::repr::{Ptr, shared_structs};

pub(crate) const ROWS_PER_THREAD: usize = 8;
const ROWS_PER_BLOCK: usize = ROWS_PER_THREAD * Grid::THREADS;

shared_structs! {
    /// Some rows that lie together, and the first of the blocks that work on them.
    struct Span { rows: Ptr<u32>, count: u32, first_block: u32 }

    /// For the rows of one size class: the greatest draw that is picked, and the factor on a weight.
    struct Odds { limit: u64, factor: f64 }

    /// Writes the weights of `selection`.
    struct Thin { sizes: Sizes, odds: Ptr<Odds>, selection: Selection }

    /// `placed` counts the rows that were written from the front, and above those from the back.
    struct SelectRows { selection: Selection, root: Span, placed: Ptr<u64>, count: Ptr<RowCount> }

    struct Division {
        span: Span,
        out: Ptr<u32>,
        /// On the host: gets the number that go left.
        left_rows: Ptr<u32>,
        placed: u64,
        /// The bins that go left, if the column is categorical.
        listed: Ptr<u16>,
        /// How many are listed; or else the last bin that goes left.
        extent: u32,
        column: u32,
        missing_goes_left: u32,
    }

    struct DivideRows { bins: Bins, divisions: Ptr<Division>, count: u32 }

    struct Move { span: Span, out: Ptr<u32> }

    struct MoveRows { moves: Ptr<Move>, count: u32 }

    struct Leaf { span: Span, margins: Ptr<f64>, value: f64 }

    struct AddLeaves { leaves: Ptr<Leaf>, count: u32 }
}

#[derive(Clone)]
struct NodeRows {
    /// The first of its tree's.
    output: usize,
    /// The list that holds its rows.
    list: Ptr<u32>,
    /// The two that its tree's nodes take turns with. The next to be written comes last.
    lists: [Ptr<u32>; 2],
    /// Where in a list its selected rows are, and its idle ones.
    parts: [Range<usize>; 2],
    /// The first of those that it was last divided into.
    child: Option<usize>,
}

pub(crate) struct RowPartition {
    rows: usize,
    selection: Selection,
    selected_at_root: usize,
    /// The selected rows, and then the idle ones.
    root: Buffer<u32>,
    /// Two for each tree. A node's rows are divided from one into the other.
    lists: Buffer<u32>,
    nodes: Vec<NodeRows>,
    is_alone: bool,
    trees: usize,
    max_copies: u64,
    _runs: Buffer<Run>,
    odds: Buffer<Odds>,
    thinned_weights: Buffer<f64>,
    placed: Buffer<u64>,
    count: Buffer<RowCount>,
}

/// Numbers the blocks of a launch over several spans.
#[derive(Default)]
pub(crate) struct Blocks(pub usize);

impl Blocks {
    pub(crate) fn span(&mut self, rows: Ptr<u32>, count: usize, rows_per_block: usize) -> Span {
        let first_block = self.0 as u32;
        self.0 += count.div_ceil(rows_per_block);
        Span { rows, count: count as u32, first_block }
    }
}

impl RowPartition {
    pub(crate) fn new(stream: &Stream, problem: &Problem<'_>, trees: usize) -> Result<Self> {
        let (gpu, rows) = (stream.gpu(), problem.data.training().features.rows());
        let run = |(rows, number): &(Range<usize>, u64)| Run {
            first_row: rows.start as u64,
            first_number: *number,
        };
        let runs: Vec<Run> = problem.context.shard.row_numbers.runs().iter().map(run).collect();
        let device_runs = Buffer::holding(stream, &runs)?;
        let run_count = runs.len() as u64;
        Ok(Self {
            rows,
            selection: Selection {
                weights: Ptr::NULL,
                runs: device_runs.ptr(),
                run_count,
                key: 0,
                limit: u64::MAX,
            },
            selected_at_root: 0,
            root: Buffer::new(gpu, rows)?,
            lists: Buffer::new(gpu, 2 * rows * trees)?,
            is_alone: problem.context.collective().size() == 1,
            trees: 0,
            max_copies: 0,
            nodes: Vec::new(),
            _runs: device_runs,
            odds: Buffer::empty(gpu),
            thinned_weights: Buffer::empty(gpu),
            placed: Buffer::empty(gpu),
            count: Buffer::empty(gpu),
        })
    }

    pub(crate) fn selection(&self) -> Selection {
        self.selection
    }

    /// The highest multiplicity of a selected row.
    pub(crate) fn max_copies(&self) -> u64 {
        self.max_copies
    }

    /// A node's output, and where its selected rows are and how many. Once its children have been
    /// divided in turn, that holds only after [`settle`](Self::settle).
    pub(crate) fn selected(&self, node: NodeId) -> (usize, Ptr<u32>, usize) {
        let NodeRows { output, list, parts: [selected, _], .. } = &self.nodes[node.0];
        (*output, list.plus(selected.start), selected.len())
    }

    pub(crate) fn select(
        &mut self,
        stream: &Stream,
        sizes: Sizes,
        sample: &Sample,
    ) -> Result<RowCount> {
        let all = Selection { weights: sizes.weights, limit: u64::MAX, ..self.selection };
        self.selection = match sample {
            Sample::All => all,
            Sample::Uniform(chance) => {
                Selection { key: chance.key.bits(), limit: chance.limit, ..all }
            }
            Sample::GradientBased(probabilities) => {
                let odds = probabilities
                    .iter()
                    .map(|&(chance, factor)| Odds { limit: chance.limit, factor });
                let odds = self.odds.refill(stream, &Vec::from_iter(odds))?;
                let weights = self.thinned_weights.reserve(self.rows)?;
                let selection = Selection { weights, key: probabilities[0].0.key.bits(), ..all };
                stream.launch(
                    Program::Sampling,
                    Grid::of_threads(self.rows),
                    Thin { sizes, odds, selection },
                )?;
                selection
            }
        };
        let mut blocks = Blocks::default();
        let select = SelectRows {
            selection: self.selection,
            root: blocks.span(self.root.ptr(), self.rows, ROWS_PER_BLOCK),
            placed: self.placed.refill(stream, &[0])?,
            count: self.count.refill(stream, &[RowCount::default()])?,
        };
        stream.launch(Program::Rows, Grid::of_blocks(blocks.0), select)?;
        let count = stream.read(select.count, 1)?[0];
        (self.selected_at_root, self.max_copies) = (count.rows as usize, count.max_copies);
        Ok(count)
    }

    pub(crate) fn begin_trees(&mut self, roots: &[Root]) {
        let root = |(tree, root): (usize, &Root)| NodeRows {
            output: root.output,
            list: self.root.ptr(),
            lists: [0, 1].map(|which| self.lists.ptr().plus((2 * tree + which) * self.rows)),
            parts: [0..self.selected_at_root, self.selected_at_root..self.rows],
            child: None,
        };
        (self.nodes, self.trees) = (roots.iter().enumerate().map(root).collect(), roots.len());
    }

    pub(crate) fn divide(
        &mut self,
        (stream, mailbox): (&Stream, &mut Mailbox),
        bins: Bins,
        partitions: &[Partition],
    ) -> Result<Vec<u64>> {
        let counts = mailbox.expect::<u32>(2 * partitions.len())?;
        let (mut divisions, mut blocks) = (Vec::with_capacity(partitions.len()), Blocks::default());
        // Nodes that read the same column then find it in cache.
        let mut by_column = Vec::from_iter(partitions.iter().enumerate());
        by_column.sort_unstable_by_key(|(_, partition)| partition.rule.column);
        for (index, Partition { node, rule, .. }) in by_column {
            let (listed, extent) = match &rule.test {
                BinTest::AtMost(last) => (Ptr::NULL, u32::from(*last)),
                BinTest::OneOf(bins) => (mailbox.put(bins)?, bins.len() as u32),
            };
            let NodeRows { list, lists, parts, .. } = &self.nodes[node.0];
            for (part, rows) in parts.iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
                divisions.push(Division {
                    span: blocks.span(list.plus(rows.start), rows.len(), ROWS_PER_BLOCK),
                    out: lists[1].plus(rows.start),
                    left_rows: counts.ptr.plus(2 * index + part),
                    placed: 0,
                    listed,
                    extent,
                    column: rule.column.0,
                    missing_goes_left: (rule.missing == Some(Side::Left)).into(),
                });
            }
        }
        let (count, divisions) = (divisions.len() as u32, mailbox.put(&divisions)?);
        mailbox.send(stream)?;
        stream.launch(
            Program::Rows,
            Grid::of_blocks(blocks.0),
            DivideRows { bins, divisions, count },
        )?;
        // The host need not wait for what it knows already.
        let known = partitions.iter().map(|it| Some([it.left_rows? as u32, 0]));
        let are_all_here = self.is_alone && self.selected_at_root == self.rows;
        let counts: Vec<[u32; 2]> = match known.collect::<Option<_>>().filter(|_| are_all_here) {
            Some(known) => known,
            None => mailbox.wait(stream)?.open(counts).as_chunks().0.to_vec(),
        };

        let mut left_rows = Vec::with_capacity(partitions.len());
        for (partition, counts) in partitions.iter().zip(counts) {
            let NodeRows { output, lists: [spare, list], parts: [selected, idle], .. } =
                self.nodes[partition.node.0].clone();
            // An empty part has no block to count it.
            let middle = |rows: &Range<usize>, left| rows.end.min(rows.start + left as usize);
            let middles = [middle(&selected, counts[0]), middle(&idle, counts[1])];
            let child = |parts| NodeRows { output, list, lists: [list, spare], parts, child: None };
            self.nodes[partition.node.0].child = Some(self.nodes.len());
            self.nodes.push(child([selected.start..middles[0], idle.start..middles[1]]));
            self.nodes.push(child([middles[0]..selected.end, middles[1]..idle.end]));
            left_rows.push((middles[0] - selected.start) as u64);
        }
        Ok(left_rows)
    }

    /// Calls `visit(list, range)` for each stretch of rows in `node`, which may have been divided.
    fn stretches(&self, node: usize, mut visit: impl FnMut(Ptr<u32>, &Range<usize>)) {
        let (mut next, mut waiting) = (Some(node), Vec::new());
        while let Some(NodeRows { list, parts, child, .. }) = next.map(|at| &self.nodes[at]) {
            match *child {
                Some(left) => waiting.extend([left, left + 1]),
                None => parts.iter().filter(|it| !it.is_empty()).for_each(|it| visit(*list, it)),
            }
            next = waiting.pop();
        }
    }

    /// Ends the growth of the trees: brings each one's rows into one list.
    pub(crate) fn settle(&mut self, (stream, mailbox): (&Stream, &mut Mailbox)) -> Result<()> {
        let (mut moves, mut blocks) = (Vec::new(), Blocks::default());
        let home_of =
            |node: &NodeRows| std::cmp::min_by_key(node.lists[0], node.lists[1], |it| it.address());
        for (root, home) in self.nodes[..self.trees].iter().map(home_of).enumerate() {
            self.stretches(root, |list, rows| {
                if list.address() != home.address() {
                    let span = blocks.span(list.plus(rows.start), rows.len(), ROWS_PER_BLOCK);
                    moves.push(Move { span, out: home.plus(rows.start) });
                }
            });
        }
        self.nodes.iter_mut().for_each(|node| node.list = home_of(node));
        let (count, moves) = (moves.len() as u32, mailbox.put(&moves)?);
        mailbox.send(stream)?;
        stream.launch(Program::Rows, Grid::of_blocks(blocks.0), MoveRows { moves, count })
    }

    pub(crate) fn add_leaves(
        &mut self,
        (stream, mailbox): (&Stream, &mut Mailbox),
        margins: Margins,
        grown_trees: &[GrownTree],
    ) -> Result<()> {
        let (mut leaves, mut blocks) = (Vec::new(), Blocks::default());
        for (grown, leaf) in
            grown_trees.iter().flat_map(|it| it.leaves().map(move |leaf| (it, leaf)))
        {
            let (margins, value) =
                (margins.of_output(leaf.output), grown.tree.values[leaf.value_index]);
            self.stretches(leaf.node.0, |list, rows| {
                let span = blocks.span(list.plus(rows.start), rows.len(), ROWS_PER_BLOCK);
                leaves.push(Leaf { span, margins, value });
            });
        }
        let (count, leaves) = (leaves.len() as u32, mailbox.put(&leaves)?);
        mailbox.send(stream)?;
        stream.launch(Program::Rows, Grid::of_blocks(blocks.0), AddLeaves { leaves, count })
    }
}
