//! Decides whether a problem's trees can grow on the device, and with what teams and memory. That affects the
//! speed, and never the model.

use boskage_train::Problem;
use boskage_train::backend::Capacity;

use super::kernel::Node;
use crate::train::bin_matrix::BinMatrix;
use crate::train::split_search;

/// Beyond this `max_leaves`, one warp takes too long to commit the splits in order.
const MAX_ORDERED_LEAVES: usize = 2048;
/// The host gets a copy of a round's trees, in pinned memory.
const MAX_TREE_BYTES: usize = 64 << 20;
/// Speculative splits may outnumber the committed ones by this factor.
const SPLITS_PER_LEAF: usize = 3;

// Costs are in the time that a block takes to add one row of a tile to a histogram, about 2 ns.
/// The barriers and the planning of one batch.
const BATCH_COST: usize = 10_000;
/// Building, subtracting and scanning two cells, apart from their rows.
const CELL_COST: usize = 1;

/// A block is worth its place at the barriers if it gets this many rows of a tile, or this many columns to scan.
const ROWS_PER_BLOCK: usize = 512;
const COLUMNS_PER_BLOCK: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(super) blocks: usize,
    pub(super) teams: usize,
    /// For each team's histograms.
    pub(super) slots: usize,
    /// Of one tree, with those of discarded splits.
    pub(super) max_nodes: usize,
    /// In one split. It is 0 if no column is categorical.
    pub(super) max_categories: usize,
    /// `None` if `max_leaves` cannot stop a tree.
    pub(super) max_splits: Option<usize>,
    /// See [`Capacity::spare_splits`].
    pub(super) spare_splits: usize,
    /// Whether each tree needs its own team, whose row lists outlast it.
    pub(super) keeps_leaf_rows: bool,
}

impl Shape {
    /// `None` leaves the trees to the host's grower. This one takes no more memory than that would with its
    /// `capacity`.
    pub(crate) fn choose(
        problem: &Problem<'_>,
        bin_matrix: &BinMatrix,
        capacity: Capacity,
        multiprocessors: usize,
    ) -> Option<Self> {
        let (settings, rows, trees) =
            (&problem.settings, problem.data.targets.rows, problem.outputs());
        let columns = problem.data.binning.columns.len();
        let is_supported = problem.context.collective().size() == 1
            && problem.trees.width == 1
            && !settings.needs_host_grower()
            && problem.trees.interaction_groups().len() <= u64::BITS as usize
            && columns > 0
            && rows > 0;

        let mut leaves = (rows / problem.trees.split_config.min_rows as usize).max(2);
        if settings.max_depth > 0 {
            leaves = leaves.min(1 << settings.max_depth.min(31));
        }
        let max_splits =
            (1..leaves).contains(&settings.max_leaves).then(|| settings.max_leaves - 1);
        let (leaves, max_nodes, useful_slots) = match max_splits {
            Some(splits) => (splits + 1, 2 * SPLITS_PER_LEAF * splits + 1, 2 * (splits + 1)),
            None => (leaves, 2 * leaves - 1, leaves),
        };
        let max_categories = split_search::max_categories(problem);
        let node_bytes = size_of::<Node>() + max_categories * size_of::<u16>();
        let is_small_enough = max_splits.is_none_or(|splits| splits < MAX_ORDERED_LEAVES)
            && (trees * node_bytes).saturating_mul(max_nodes) <= MAX_TREE_BYTES;
        if !is_supported || !is_small_enough {
            return None;
        }

        let root_cost = rows * bin_matrix.bins.passes();
        let useful_blocks =
            (root_cost / ROWS_PER_BLOCK).max(leaves / 2 * columns / COLUMNS_PER_BLOCK).max(1);
        let blocks = multiprocessors.min(useful_blocks.saturating_mul(trees));
        // The trees grow in waves, and the smallest team takes longest.
        let split_cost = 4 * root_cost / leaves + CELL_COST * bin_matrix.histogram_cells;
        let round_cost = |&teams: &usize| {
            trees.div_ceil(teams)
                * (leaves * split_cost / (blocks / teams) + leaves.ilog2() as usize * BATCH_COST)
        };
        let keeps_leaf_rows = problem.leaves_need_rows();
        let min_teams = if keeps_leaf_rows { trees } else { 1 };
        let teams = (min_teams..=capacity.trees.min(blocks)).min_by_key(round_cost)?;
        // Some of the memory for histograms goes to the nodes and the teams' other arrays instead.
        let slots = capacity.slots() / teams;
        Some(Self {
            blocks,
            teams,
            slots: (slots - slots / 8).min(useful_slots),
            max_nodes,
            max_categories,
            max_splits,
            spare_splits: BATCH_COST * (blocks / teams) / (2 * split_cost),
            keeps_leaf_rows,
        })
    }
}
