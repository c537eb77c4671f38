//! Which rows are in which node. Their order within a node is arbitrary: no sum depends on it.

use std::ops::Range;

use boskage_model::Side;
use boskage_runtime::Result;
use boskage_train::Problem;
use boskage_train::backend::{Draft, NodeId, Partition, Root};
use boskage_train::fixed_point::RowCount;
use boskage_train::sampling::Sample;
use boskage_train::split::BinTest;

use super::cells::Bins;
use super::gradients::Sizes;
use super::selection::{Run, Selection};
use crate::driver::{Buffer, Grid, Stream};
use crate::prediction::Margins;
use crate::program::Program;
use crate::repr::{Ptr, shared_structs};

pub(crate) const ROWS_PER_THREAD: usize = 8;
const ROWS_PER_BLOCK: usize = ROWS_PER_THREAD * Grid::THREADS;

shared_structs! {
    /// Some rows that lie together, and the first of the blocks that work on them.
    struct Span { rows: Ptr<u32>, count: u32, first_block: u32 }

    /// How many rows have been placed from the front, and how many from the back.
    struct Placed { front: u32, back: u32 }

    /// For the rows of one size class: the greatest draw that is picked, and the factor on a weight.
    struct Odds { limit: u64, factor: f64 }

    /// Writes the weights of `selection`.
    struct Thin { sizes: Sizes, odds: Ptr<Odds>, selection: Selection }

    struct SelectRows { selection: Selection, root: Span, placed: Ptr<Placed>, count: Ptr<RowCount> }

    struct Division {
        span: Span,
        spill: Ptr<u32>,
        /// The bins that go left, if the column is categorical.
        listed: Ptr<u16>,
        /// How many are listed; or else the last bin that goes left.
        extent: u32,
        column: u32,
        missing_goes_left: u32,
        placed: Placed,
    }

    struct DivideRows { bins: Bins, divisions: Ptr<Division>, count: u32 }

    struct TakeSpill { divisions: Ptr<Division>, count: u32 }

    struct Leaf { span: Span, margins: Ptr<f64>, value: f64 }

    struct AddLeaves { leaves: Ptr<Leaf>, count: u32 }
}

#[derive(Clone)]
pub(crate) struct NodeRows {
    /// The first of its tree's.
    pub output: usize,
    selected: Range<usize>,
    idle: Range<usize>,
}

pub(crate) struct RowSets {
    rows: usize,
    selection: Selection,
    selected_at_root: usize,
    /// The selected rows, and then the idle ones.
    root: Buffer<u32>,
    /// A copy of `root` for each tree, in which each node's rows lie together.
    trees: Buffer<u32>,
    spill: Buffer<u32>,
    nodes: Vec<NodeRows>,
    _runs: Buffer<Run>,
    odds: Buffer<Odds>,
    thinned_weights: Buffer<f64>,
    placed: Buffer<Placed>,
    count: Buffer<RowCount>,
    divisions: Buffer<Division>,
    listed: Buffer<u16>,
    leaves: Buffer<Leaf>,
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

impl RowSets {
    pub(crate) fn new(stream: &Stream, problem: &Problem<'_>, trees: usize) -> Result<Self> {
        let (gpu, rows) = (stream.gpu(), problem.training().features.rows());
        let run = |(rows, number): &(Range<usize>, u64)| Run {
            first_row: rows.start as u64,
            first_number: *number,
        };
        let runs: Vec<Run> = problem.member.row_numbers.runs().iter().map(run).collect();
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
            trees: Buffer::new(gpu, rows * trees)?,
            spill: Buffer::new(gpu, rows * trees)?,
            nodes: Vec::new(),
            _runs: device_runs,
            odds: Buffer::empty(gpu),
            thinned_weights: Buffer::empty(gpu),
            placed: Buffer::empty(gpu),
            count: Buffer::empty(gpu),
            divisions: Buffer::empty(gpu),
            listed: Buffer::empty(gpu),
            leaves: Buffer::empty(gpu),
        })
    }

    pub(crate) fn selection(&self) -> Selection {
        self.selection
    }

    /// A node's output, and where its selected rows are and how many.
    pub(crate) fn selected(&self, node: NodeId) -> (usize, Ptr<u32>, usize) {
        let node = &self.nodes[node.0];
        (node.output, self.trees.ptr().plus(node.selected.start), node.selected.len())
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
            Sample::BySize(chances) => {
                let odds =
                    chances.iter().map(|&(chance, factor)| Odds { limit: chance.limit, factor });
                let odds = self.odds.refill(stream, &Vec::from_iter(odds))?;
                let weights = self.thinned_weights.reserve(self.rows)?;
                let selection = Selection { weights, key: chances[0].0.key.bits(), ..all };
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
            placed: self.placed.refill(stream, &[Placed { front: 0, back: 0 }])?,
            count: self.count.refill(stream, &[RowCount::default()])?,
        };
        stream.launch(Program::Rows, Grid::of_blocks(blocks.0), select)?;
        let count = stream.read(select.count, 1)?[0];
        self.selected_at_root = count.rows as usize;
        Ok(count)
    }

    pub(crate) fn plant(&mut self, stream: &Stream, roots: &[Root]) -> Result<()> {
        self.nodes.clear();
        for (tree, &Root { output, .. }) in roots.iter().enumerate() {
            let (start, middle) = (tree * self.rows, tree * self.rows + self.selected_at_root);
            stream.copy(self.root.ptr(), self.trees.ptr().plus(start), self.rows)?;
            self.nodes.push(NodeRows {
                output,
                selected: start..middle,
                idle: middle..start + self.rows,
            });
        }
        Ok(())
    }

    pub(crate) fn divide(
        &mut self,
        stream: &Stream,
        bins: Bins,
        partitions: &[Partition],
    ) -> Result<Vec<u64>> {
        let lists = partitions.iter().flat_map(|partition| match &partition.rule.test {
            BinTest::OneOf(listed) => &listed[..],
            BinTest::AtMost(_) => &[],
        });
        let mut next_list = self.listed.refill(stream, &Vec::from_iter(lists.copied()))?;

        let (mut divisions, mut blocks) = (Vec::new(), Blocks::default());
        for Partition { node, rule, .. } in partitions {
            let listed = next_list;
            let extent = match &rule.test {
                BinTest::AtMost(last) => u32::from(*last),
                BinTest::OneOf(bins) => {
                    next_list = next_list.plus(bins.len());
                    bins.len() as u32
                }
            };
            let node = &self.nodes[node.0];
            divisions.extend([&node.selected, &node.idle].map(|rows| Division {
                span: blocks.span(self.trees.ptr().plus(rows.start), rows.len(), ROWS_PER_BLOCK),
                spill: self.spill.ptr().plus(rows.start),
                listed,
                extent,
                column: rule.column.0,
                missing_goes_left: (rule.missing == Some(Side::Left)).into(),
                placed: Placed { front: 0, back: 0 },
            }));
        }
        let (count, grid) = (divisions.len() as u32, Grid::of_blocks(blocks.0));
        let on_device = self.divisions.refill(stream, &divisions)?;
        stream.launch(Program::Rows, grid, DivideRows { bins, divisions: on_device, count })?;
        stream.launch(Program::Rows, grid, TakeSpill { divisions: on_device, count })?;
        stream.read_into(on_device, &mut divisions)?;

        let mut left_rows = Vec::with_capacity(partitions.len());
        for (partition, done) in partitions.iter().zip(divisions.chunks(2)) {
            let NodeRows { output, selected, idle } = self.nodes[partition.node.0].clone();
            let middles = [
                selected.start + done[0].placed.front as usize,
                idle.start + done[1].placed.front as usize,
            ];
            self.nodes.push(NodeRows {
                output,
                selected: selected.start..middles[0],
                idle: idle.start..middles[1],
            });
            self.nodes.push(NodeRows {
                output,
                selected: middles[0]..selected.end,
                idle: middles[1]..idle.end,
            });
            left_rows.push(done[0].placed.front.into());
        }
        Ok(left_rows)
    }

    pub(crate) fn add_leaves(
        &mut self,
        stream: &Stream,
        margins: Margins,
        drafts: &[Draft],
    ) -> Result<()> {
        let (mut leaves, mut blocks) = (Vec::new(), Blocks::default());
        for (draft, leaf) in
            drafts.iter().flat_map(|draft| draft.leaves().map(move |leaf| (draft, leaf)))
        {
            let (NodeRows { selected, idle, .. }, value) =
                (&self.nodes[leaf.node.0], draft.tree.values[leaf.place]);
            leaves.extend([selected, idle].into_iter().filter(|rows| !rows.is_empty()).map(
                |rows| Leaf {
                    span: blocks.span(
                        self.trees.ptr().plus(rows.start),
                        rows.len(),
                        ROWS_PER_BLOCK,
                    ),
                    margins: margins.of_output(leaf.output),
                    value,
                },
            ));
        }
        let add =
            AddLeaves { leaves: self.leaves.refill(stream, &leaves)?, count: leaves.len() as u32 };
        stream.launch(Program::Rows, Grid::of_blocks(blocks.0), add)
    }
}
