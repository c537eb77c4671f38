//! The kernel that grows trees: its structs, its source and its memory.

use boskage_math::trace::{Symbol, device_function};
use boskage_math::{RandomKey, Real};
use boskage_model::Side;
use boskage_runtime::Result;
use boskage_train::fixed_point::GradientPair;
use boskage_train::split::NodeStats;
use boskage_train::split::gain::{GainFormula, GainParams};
use boskage_train::tree::formulas::{self, Bounds, DefaultDirection, Regularization, RootSums};
use boskage_train::{GrowPolicy, Problem};

use super::Shape;
use crate::driver::{Buffer, Grid, Program, Stream};
use crate::repr::{Ptr, Repr, impl_repr, shared_structs};
use crate::source::{Source, struct_symbols};
use crate::train::bin_matrix::Bins;
use crate::train::gradients::{RoundedPairs, SettledGradients};
use crate::train::histograms::{self, Build, HistogramKernels, SHARED_BYTES};
use crate::train::row_partition::{self, NodeSplit, RowPartition, SplitRule};
use crate::train::split_search::{self, Search, SearchKernels, SplitSearcher, gain_symbols};

/// No index, or no limit.
const NONE: u32 = u32::MAX;
/// In place of a bin in [`GrowTrees::default_directions`].
const TO_HEAVIER_CHILD: u32 = NONE - 1;
/// Clearing and flushing a block's sums takes about as long as adding this many rows to them.
const FLUSH_ROWS: usize = 1024;
/// Two gains and three indices.
const FRONTIER_BYTES_PER_NODE: usize = 28;

/// As the trainer's node has it, with [`Committed`](Self::Committed) for a split that the tree keeps.
#[derive(Clone, Copy, Debug)]
pub(super) enum State {
    Leaf,
    Open,
    Split,
    Committed,
}

/// What a team spends its time on: the constant for each phase, and its name in a benchmark.
const PHASES: [(&str, &str); 5] = [
    ("PHASE_ROOT_HISTOGRAM", "RootHistogram"),
    ("PHASE_OTHER_HISTOGRAMS", "OtherHistograms"),
    ("PHASE_SEARCHES", "Searches"),
    ("PHASE_QUEUE", "Queue"),
    ("PHASE_PARTITIONS", "Partitions"),
];

impl_repr! {
    Regularization { reg_lambda, reg_alpha, min_child_weight, max_delta_step, path_smooth, cat_l2, cat_smooth, min_data_per_group }
}

shared_structs! {
    /// All its sums, gains and values are in the tree's fixed-point units.
    #[repr(align(16))]
    struct Node as "alignas(16)" {
        total: GradientPair,
        value: f64,
        /// The bounds on its children's values.
        lower: f64,
        upper: f64,
        key: u64,
        /// A bit for each interaction group that contains every column on its path.
        groups: u64,
        /// These three are its best split, unless it is a leaf.
        gain: f64,
        left: GradientPair,
        rule: SplitRule,
        /// A [`State`].
        state: u32,
        parent: u32,
        /// The right child is the next node.
        left_child: u32,
        depth: u32,
        /// Where its histogram is kept, if anywhere.
        slot: u32,
        /// Its part of the list of rows.
        start: u32,
        rows: u32,
        /// Its place in the order that breaks ties, once its parent's split is committed.
        serial_number: u32,
    }

    /// A round's trees, with room for `max_nodes` in each. A node's children come after it.
    struct Trees {
        nodes: Ptr<Node>,
        /// For each node, room for the `max_categories` bins that go left.
        categories: Ptr<u16>,
        node_counts: Ptr<u32>,
        count: u32,
        max_nodes: u32,
        max_categories: u32,
    }

    /// How far a team is with its tree.
    struct Growth {
        root: NodeStats,
        min_gain: f64,
        pairs: RoundedPairs,
        max_row_hessian: u64,
        /// The number of builds in its upper half, and their units of work in its lower. So one atomic addition
        /// gives a build both its places.
        builds: u64,
        has_small_pairs: u32,
        /// Whether the tree is finished once the batch has been split.
        is_last_batch: u32,
        node_count: u32,
        /// The lengths of the arrays in the [`Workspace`].
        open_count: u32,
        free_count: u32,
        split_count: u32,
        clear_count: u32,
        request_count: u32,
        /// The work of the splits.
        chunk_count: u32,
        /// The rest is for the `Frontier`. Only its entries below `level_end` may have their turn.
        splits_left: u32,
        entry_count: u32,
        level_end: u32,
    }

    /// One split of a batch.
    struct Job {
        node: u32,
        /// For the smaller child's histogram, or for row counts.
        new_slot: u32,
        /// For the larger child's. It is a new one too if the node's histogram was not kept.
        parent_slot: u32,
        has_parent_histogram: u32,
        /// See [`Build::overwrites`].
        overwrites: u32,
    }

    /// `start` is the count of `arrivals` at which the last launch ended.
    struct Barrier { arrivals: u32, start: u32 }

    /// One team's memory.
    struct Workspace {
        barrier: Ptr<Barrier>,
        growth: Ptr<Growth>,
        /// Two lists of all the rows.
        row_lists: Ptr<u32>,
        slots: Ptr<GradientPair>,
        free_slots: Ptr<u32>,
        slots_to_clear: Ptr<u32>,
        open_nodes: Ptr<u32>,
        frontier: Ptr<u64>,
        /// These two have an entry for each split of the batch.
        splits: Ptr<NodeSplit>,
        jobs: Ptr<Job>,
        builds: Ptr<Build>,
        /// These two have an entry for each of the [`Search::requests`].
        request_nodes: Ptr<u32>,
        request_stats: Ptr<NodeStats>,
        column_sets: Ptr<u32>,
    }

    /// See [`Shape`].
    struct Limits {
        max_depth: u32,
        min_estimated_rows: u32,
        max_splits: u32,
        is_depthwise: u32,
        spare_splits: u32,
        slots: u32,
        keeps_leaf_rows: u32,
    }

    struct ColumnSampling {
        by_tree: f64,
        by_level: f64,
        by_node: f64,
        /// Null, or a bit for each interaction group that a column is in.
        groups_by_column: Ptr<u64>,
        words_per_set: u32,
        is_restricted: u32,
        varies_by_node: u32,
    }

    struct GrowTrees {
        bins: Bins,
        /// Its arrays for the requests are the first team's, as is the `workspace`.
        search: Search,
        workspace: Workspace,
        workspace_bytes: u64,
        trees: Trees,
        limits: Limits,
        columns: ColumnSampling,
        regularization: Regularization,
        min_split_gain: f64,
        /// For each column: missing values go left if this bin does, at a node that has none.
        default_directions: Ptr<u32>,
        root_rows: Ptr<u32>,
        /// By tree.
        gradients: Ptr<SettledGradients>,
        columns_key: u64,
        /// For each of the [`PHASES`].
        phase_cycles: Ptr<u64>,
        teams: u32,
        passes: u32,
        has_only_tiles: u32,
    }
}

/// Defines the constants of [`State`], in capitals.
pub(super) fn write_states(source: &mut Source) {
    for state in [State::Leaf, State::Open, State::Split, State::Committed] {
        source.constant(&format!("{state:?}").to_uppercase(), format_args!("{}u", state as u32));
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct GrowerKernel {
    pub formula: GainFormula,
    pub has_categories: bool,
}

impl Program for GrowerKernel {
    const THREADS: usize = HistogramKernels::THREADS;
    const IS_PERSISTENT: bool = true;

    fn write_source(self, source: &mut Source) {
        histograms::write_header(source);
        row_partition::write_header(source);
        split_search::write_header(
            source,
            SearchKernels { formula: self.formula, has_vector_leaves: false },
        );
        declare_structs(source);
        write_states(source);
        for (index, (constant, _)) in PHASES.into_iter().enumerate() {
            source.constant(constant, index);
        }
        for (name, value) in [
            ("TO_HEAVIER_CHILD", TO_HEAVIER_CHILD as usize),
            ("FLUSH_UNITS", FLUSH_ROWS / Grid::WARP),
            ("FRONTIER_BYTES_PER_NODE", FRONTIER_BYTES_PER_NODE),
            ("SHARED_BYTES", SHARED_BYTES),
        ] {
            source.constant(name, format_args!("{value}u"));
        }
        for (name, stream) in [
            ("LEFT_STREAM", Side::Left as u64),
            ("RIGHT_STREAM", Side::Right as u64),
            ("TREE_STREAM", formulas::TREE_STREAM),
            ("LEVEL_STREAM", formulas::LEVEL_STREAM),
            ("NODE_STREAM", formulas::NODE_STREAM),
            ("EXTRA_TREES_STREAM", formulas::EXTRA_TREES_STREAM),
        ] {
            source.constant(name, format_args!("{stream}ULL"));
        }
        source.constant("HAS_CATEGORIES", self.has_categories);
        write_formulas(source);
        source.code(include_str!("team.cuh"));
        source.code(include_str!("tree.cuh"));
        source.code(include_str!("column_sampler.cuh"));
        source.code(include_str!("queue.cuh"));
        source.code(include_str!("split.cuh"));
        source.code(include_str!("plan.cuh"));
        source.code(include_str!("grow_trees.cu"));
    }
}

/// Defines `set_root`, `set_values`, `hessian_of_estimated_rows` and `accepted_gain`.
fn write_formulas(source: &mut Source) {
    let sums = |pair: &str| {
        ["gradient", "hessian"].map(|half| Symbol::read(&format!("{pair}.{half}"))).into()
    };
    let signature = "void set_root(const GrowTrees& args, const SettledGradients& settled, \
                     i64 hessian_of_min_rows, Growth& growth)";
    source.code(&device_function(signature, || {
        let regularization = struct_symbols!(
            "args.regularization",
            Regularization {
                reg_lambda,
                reg_alpha,
                min_child_weight,
                max_delta_step,
                path_smooth,
                cat_l2,
                cat_smooth,
                min_data_per_group
            }
        );
        let [gradient, hessian] = ["gradient", "hessian"]
            .map(|half| Symbol::read(&format!("settled.output.{half}_factor")).exponent());
        let (gain, categories) = regularization.at_root(RootSums {
            total: sums("settled.output.stats.totals"),
            exponents: (gradient, hessian),
            copies: Symbol::read("settled.count.copies"),
            hessian_of_min_rows: Symbol::read("hessian_of_min_rows"),
        });
        let min_gain = formulas::times_power_of_two(
            Symbol::read("args.min_split_gain"),
            gradient * 2.0 - hessian,
        );
        [
            ("growth.root.gain.lambda =", gain.lambda),
            ("growth.root.gain.alpha =", gain.alpha),
            ("growth.root.gain.min_hessian =", gain.min_hessian),
            ("growth.root.gain.lower =", gain.lower),
            ("growth.root.gain.upper =", gain.upper),
            ("growth.root.gain.node_value =", gain.node_value),
            ("growth.root.gain.smoothing =", gain.smoothing),
            ("growth.root.categories.lambda =", categories.lambda),
            ("growth.root.categories.smoothing =", categories.smoothing),
            ("growth.root.categories.min_hessian =", categories.min_hessian),
            ("growth.root.categories.min_child_hessian =", categories.min_child_hessian),
            ("growth.min_gain =", min_gain),
        ]
    }));

    let signature =
        "void set_values(const GainParams& gain, double direction, Node& left, Node& right)";
    source.code(&device_function(signature, || {
        let gain @ GainParams { lower, upper, .. } = gain_symbols();
        let values = ["left.total", "right.total"].map(|total| gain.leaf_value(sums(total)));
        let [left, right] = Bounds { lower, upper }.of_children(values, Symbol::read("direction"));
        [
            ("left.value =", values[0]),
            ("left.lower =", left.lower),
            ("left.upper =", left.upper),
            ("right.value =", values[1]),
            ("right.lower =", right.lower),
            ("right.upper =", right.upper),
        ]
    }));

    let signature =
        "double hessian_of_estimated_rows(double min_rows, double hessian, double rows)";
    source.code(&device_function(signature, || {
        let [min_rows, hessian, rows] = ["min_rows", "hessian", "rows"].map(Symbol::read);
        [("return", formulas::hessian_of_estimated_rows(min_rows, hessian, rows))]
    }));

    let signature = "double accepted_gain(const GainParams& gain, GradientPair total, double score, double min_gain)";
    source.code(&device_function(signature, || {
        let (gain, [score, min_gain]) = (gain_symbols(), ["score", "min_gain"].map(Symbol::read));
        [(
            "return",
            formulas::accepted_gain(
                score,
                gain.leaf_score(sums("total"), gain.node_value),
                min_gain,
            ),
        )]
    }));
}

/// Hands out consecutive parts of one allocation.
struct Arena(Ptr<u8>);

impl Arena {
    /// No two parts share a cache line.
    fn take<T: Repr>(&mut self, len: usize) -> Ptr<T> {
        self.0.take((len * size_of::<T>()).next_multiple_of(256)).cast()
    }

    /// Takes one team's arrays, and points the `search` at its own.
    fn workspace(
        &mut self,
        shape: Shape,
        bins: Bins,
        search: &mut Search,
        columns: ColumnSampling,
    ) -> Workspace {
        let Shape { slots, max_nodes, .. } = shape;
        // A split takes two slots, and leads to at most two requests.
        let (splits, requests) = (slots / 2, slots);
        search.requests = self.take(requests);
        search.best_by_column = self.take(requests * search.column_count as usize);
        search.category_lists = self.take(requests * search.category_bins_per_request());
        let frontier_bytes = shape.max_splits.map_or(0, |_| max_nodes * FRONTIER_BYTES_PER_NODE);
        let column_sets = if columns.varies_by_node != 0 { 1 + requests } else { 1 };
        Workspace {
            barrier: self.take(1),
            growth: self.take(1),
            row_lists: self.take(2 * bins.rows as usize),
            slots: self.take(slots * search.histogram_cells as usize),
            free_slots: self.take(slots),
            slots_to_clear: self.take(slots),
            open_nodes: self.take(max_nodes.div_ceil(2)),
            frontier: self.take::<u8>(frontier_bytes).cast(),
            splits: self.take(splits),
            jobs: self.take(splits),
            // A wide scale takes two for each histogram.
            builds: self.take(2 * requests),
            request_nodes: self.take(requests),
            request_stats: self.take(requests),
            column_sets: self.take(column_sets * columns.words_per_set as usize),
        }
    }
}

/// The teams, ready to be launched. It owns the memory that its `arguments` point to.
pub(super) struct Teams {
    pub arguments: GrowTrees,
    kernel: GrowerKernel,
    blocks: usize,
    _trees: (Buffer<Node>, Buffer<u16>, Buffer<u32>),
    _buffers: (Buffer<u8>, Buffer<u64>, Buffer<u32>, Buffer<u64>),
}

impl Teams {
    pub(super) fn new(
        stream: &Stream,
        problem: &Problem<'_>,
        shape: Shape,
        bins: Bins,
        searcher: &SplitSearcher,
        partition: &RowPartition,
    ) -> Result<Self> {
        let (gpu, settings, binning) = (stream.gpu(), &problem.settings, &problem.data.binning);
        let groups_by_column = Buffer::from_slice(stream, &groups_by_column(problem))?;
        let columns = column_sampling(problem, groups_by_column.ptr());
        let default_direction = |column| match DefaultDirection::new(settings, column) {
            DefaultDirection::HeavierChild => TO_HEAVIER_CHILD,
            DefaultDirection::WithBin(bin) => bin.into(),
            DefaultDirection::Right => NONE,
        };
        let default_directions = Vec::from_iter(binning.columns.iter().map(default_direction));
        let default_directions = Buffer::from_slice(stream, &default_directions)?;

        // The layout is made twice, first only to measure it.
        let (mut search, mut measured) = (searcher.search, Arena(Ptr::NULL));
        measured.workspace(shape, bins, &mut search, columns);
        let workspace_bytes = measured.0.address() as usize;
        let workspaces = Buffer::new(gpu, shape.teams * workspace_bytes)?;
        let workspace = Arena(workspaces.ptr()).workspace(shape, bins, &mut search, columns);
        for team in 0..shape.teams {
            stream.zero(
                workspace.barrier.cast::<u8>().plus(team * workspace_bytes),
                size_of::<Barrier>(),
            )?;
        }

        let (count, Shape { max_nodes, max_categories, .. }) = (problem.outputs(), shape);
        let nodes = Buffer::new(gpu, count * max_nodes)?;
        let categories = Buffer::new(gpu, count * max_nodes * max_categories)?;
        let node_counts = Buffer::new(gpu, count)?;
        let phase_cycles = Buffer::from_slice(stream, &PHASES.map(|_| 0))?;
        let arguments = GrowTrees {
            bins,
            search,
            workspace,
            workspace_bytes: workspace_bytes as u64,
            trees: Trees {
                nodes: nodes.ptr(),
                categories: categories.ptr(),
                node_counts: node_counts.ptr(),
                count: count as u32,
                max_nodes: max_nodes as u32,
                max_categories: max_categories as u32,
            },
            limits: Limits {
                max_depth: if settings.max_depth == 0 { NONE } else { settings.max_depth as u32 },
                min_estimated_rows: settings.min_child_estimated_samples as u32,
                max_splits: shape.max_splits.map_or(NONE, |splits| splits as u32),
                is_depthwise: (settings.grow_policy == GrowPolicy::Depthwise).into(),
                spare_splits: shape.spare_splits as u32,
                slots: shape.slots as u32,
                keeps_leaf_rows: shape.keeps_leaf_rows.into(),
            },
            columns,
            regularization: Regularization::new(settings, 1),
            min_split_gain: settings.min_split_gain,
            default_directions: default_directions.ptr(),
            root_rows: partition.root_list(),
            gradients: Ptr::NULL,
            columns_key: 0,
            phase_cycles: phase_cycles.ptr(),
            teams: shape.teams as u32,
            passes: bins.passes() as u32,
            has_only_tiles: bins.has_only_tiles().into(),
        };
        Ok(Self {
            arguments,
            kernel: GrowerKernel {
                formula: problem.trees.split_config.formula,
                has_categories: max_categories > 0,
            },
            blocks: shape.blocks,
            _trees: (nodes, categories, node_counts),
            _buffers: (workspaces, groups_by_column, default_directions, phase_cycles),
        })
    }

    pub(super) fn launch(
        &self,
        stream: &Stream,
        gradients: Ptr<SettledGradients>,
        columns_key: RandomKey,
    ) -> Result<()> {
        let grid = Grid {
            threads: GrowerKernel::THREADS,
            shared_bytes: SHARED_BYTES,
            ..Grid::of_blocks(self.blocks)
        };
        let arguments = GrowTrees { gradients, columns_key: columns_key.bits(), ..self.arguments };
        stream.launch_cooperative(self.kernel, grid, arguments)
    }

    pub(super) fn row_lists(&self, team: usize) -> [Ptr<u32>; 2] {
        let GrowTrees { workspace, workspace_bytes, bins, .. } = self.arguments;
        let first = workspace.row_lists.cast::<u8>().plus(team * workspace_bytes as usize).cast();
        [first, first.plus(bins.rows as usize)]
    }

    pub(super) fn phase_seconds(&self, stream: &Stream) -> Result<Vec<(&'static str, f64)>> {
        let cycles = stream.read(self.arguments.phase_cycles, PHASES.len())?;
        let hertz = stream.gpu().clock_hertz;
        Ok(PHASES
            .iter()
            .zip(cycles)
            .map(|(&(_, name), cycles)| (name, cycles as f64 / hertz))
            .collect())
    }
}

/// Empty if there are no interaction constraints.
fn groups_by_column(problem: &Problem<'_>) -> Vec<u64> {
    let groups = problem.trees.interaction_groups();
    let bits_of =
        |id| groups.iter().rev().fold(0, |bits, group| bits << 1 | u64::from(group.contains(id)));
    problem.data.binning.ids().filter(|_| !groups.is_empty()).map(bits_of).collect()
}

fn column_sampling(problem: &Problem<'_>, groups_by_column: Ptr<u64>) -> ColumnSampling {
    let settings = &problem.settings;
    let (by_tree, by_level, by_node) =
        (settings.colsample_bytree, settings.colsample_bylevel, settings.colsample_bynode);
    let varies_by_node = by_level < 1.0 || by_node < 1.0 || !groups_by_column.is_null();
    ColumnSampling {
        by_tree,
        by_level,
        by_node,
        groups_by_column,
        // A warp writes a bit for each of its lanes.
        words_per_set: (problem.data.binning.columns.len().next_multiple_of(Grid::WARP) / 32)
            as u32,
        is_restricted: (varies_by_node || by_tree < 1.0).into(),
        varies_by_node: varies_by_node.into(),
    }
}
