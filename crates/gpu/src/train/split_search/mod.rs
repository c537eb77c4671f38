//! Finds the best split of each node in a batch, from its histograms.
//!
//! The kernels must give the answer of the trainer's plain `ColumnSearch`, down to the order of ties.
//!
//! | File | Step |
//! |---|---|
//! | `column_scan.cuh` | Histogram subtraction, and the score of a split |
//! | `thresholds.cuh` | The best threshold of a numeric column |
//! | `categories.cuh` | The best set of categories of a categorical column |
//! | `split_search.cu` | The kernels that run those for the host's grower, and pick each node's best column |

use std::sync::Arc;

use boskage_math::trace::{Symbol, device_function};
use boskage_model::Side;
use boskage_runtime::Result;
use boskage_train::Problem;
use boskage_train::backend::HistogramTask;
use boskage_train::binning::{Binning, ColumnId};
use boskage_train::fixed_point::GradientPair;
use boskage_train::split::gain::{GainFormula, GainParams};
use boskage_train::split::penalties::ScorePenalty;
use boskage_train::split::{BinTest, Candidate, CategoryPenalties, NodeStats, Rule};

use super::bin_matrix::{BinMatrix, Column};
use super::histograms::Histograms;
use super::row_partition::SplitRule;
use super::{gradients, selection};
use crate::driver::{Buffer, Grid, Mailbox, Program, Stream};
use crate::repr::{Ptr, impl_repr, shared_structs};
use crate::source::{Source, struct_symbols};

impl_repr! {
    GainParams { lambda, alpha, min_hessian, lower, upper, node_value, smoothing }
    CategoryPenalties { lambda, smoothing, min_hessian, min_child_hessian }
    ScorePenalty { factor, shift }
    NodeStats { total, gain, categories, score_factor, hessian_factor }
}

shared_structs! {
    /// The search at one node.
    struct NodeRequest {
        /// One for each output of the tree.
        histograms: Ptr<GradientPair>,
        /// Null; or `histograms` are still the parent's, and these must be subtracted first.
        sibling: Ptr<GradientPair>,
        /// Null, or the rows in each cell, as hessians.
        counts: Ptr<GradientPair>,
        /// Null, or a bit for each column that may be split on.
        allowed_columns: Ptr<u32>,
        rows: u64,
        outputs: Ptr<NodeStats>,
        extra_trees_key: u64,
        /// Whether anything reads `histograms` after the thresholds have been scanned.
        is_read_later: u32,
        /// 0, or how many bins the only threshold that may be tried sends left.
        forced_bins: u32,
    }

    /// A split's score, and its children's mean hessians, summed over some of a tree's outputs.
    struct PartialScore { score: f64, left_hessian: f64, right_hessian: f64 }

    /// The best split of a column, or of a node. Its score is minus infinity if there is none.
    struct BestSplit {
        score: f64,
        /// Unused in a tree with several outputs.
        left: GradientPair,
        rule: SplitRule,
        has_missing: u32,
    }

    /// What all the searches of a batch share.
    struct Search {
        columns: Ptr<Column>,
        monotone_directions: Ptr<f64>,
        requests: Ptr<NodeRequest>,
        /// Null, or a bit for each column that any node of the tree may be split on.
        tree_columns: Ptr<u32>,
        /// By request, and then by column.
        best_by_column: Ptr<BestSplit>,
        /// The ids of the categorical columns, in increasing order.
        categorical_ids: Ptr<u32>,
        /// By request, and then by categorical column: two lists of `max_categories` bins, for the ends
        /// of their order. The best set ends up in the first.
        category_lists: Ptr<u16>,
        /// For trees with several outputs. By request, by cell, and by the side of missing values.
        partial_scores: Ptr<PartialScore>,
        min_rows: u64,
        min_mean_hessian: f64,
        histogram_cells: u32,
        tree_width: u32,
        extra_trees: u32,
        column_count: u32,
        categorical_count: u32,
        max_cat_to_onehot: u32,
        max_categories: u32,
    }

    struct ScanThresholds { search: Search }

    struct ScanCategories { search: Search }

    /// The last three are replies, with a part for each request.
    struct PickBest {
        search: Search,
        /// By request: null, or one for each column. It is null itself if no request has any.
        penalties: Ptr<Ptr<ScorePenalty>>,
        best: Ptr<BestSplit>,
        /// `max_categories` bins each, if there are categorical columns.
        categories: Ptr<u16>,
        /// `tree_width` pairs each, if that is above 1.
        left_sums: Ptr<GradientPair>,
    }
}

impl Search {
    /// The length of a request's part of the [`category_lists`](Self::category_lists).
    pub(super) fn category_bins_per_request(&self) -> usize {
        2 * self.categorical_count as usize * self.max_categories as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct SearchKernels {
    pub formula: GainFormula,
    /// Whether a tree has several outputs.
    pub has_vector_leaves: bool,
}

impl Program for SearchKernels {
    fn write_source(self, source: &mut Source) {
        write_header(source, self);
        source.code(&device_function(
            "double penalized(ScorePenalty penalty, double score)",
            || {
                let penalty = struct_symbols!("penalty", ScorePenalty { factor, shift });
                [("return", penalty.apply(Symbol::read("score")))]
            },
        ));
        source.code(include_str!("split_search.cu"));
    }
}

/// Defines `scan_thresholds` and `scan_categories`, and adds the headers that they need.
pub(super) fn write_header(source: &mut Source, kernels: SearchKernels) {
    selection::write_header(source);
    gradients::write_header(source);
    declare_structs(source);
    source.constant("HAS_VECTOR_LEAVES", kernels.has_vector_leaves);
    let signature = "double split_score(const GainParams& gain, GradientPair left, \
                     GradientPair right, double direction)";
    source.code(&device_function(signature, || {
        let left = (Symbol::read("left.gradient"), Symbol::read("left.hessian"));
        let right = (Symbol::read("right.gradient"), Symbol::read("right.hessian"));
        [(
            "return",
            gain_symbols().split_score(kernels.formula, left, right, Symbol::read("direction")),
        )]
    }));
    source.code(include_str!("column_scan.cuh"));
    source.code(include_str!("thresholds.cuh"));
    source.code(include_str!("categories.cuh"));
}

/// The parameter `gain` of the function that is being traced.
pub(super) fn gain_symbols() -> GainParams<Symbol> {
    struct_symbols!(
        "gain",
        GainParams { lambda, alpha, min_hessian, lower, upper, node_value, smoothing }
    )
}

/// The most categories that a split can list, which is 0 if no column is categorical.
pub(super) fn max_categories(problem: &Problem<'_>) -> usize {
    let categorical = problem.data.binning.columns.iter().filter(|column| column.is_categorical());
    let half_of_bins = categorical.map(|column| column.bins().div_ceil(2)).max();
    half_of_bins.unwrap_or(0).min(problem.trees.split_config.max_cat_threshold)
}

/// The device memory that searching one node takes, beyond its histograms.
pub(super) fn bytes_per_node(problem: &Problem<'_>, histogram_cells: usize) -> usize {
    let columns = &problem.data.binning.columns;
    let categorical = columns.iter().filter(|column| column.is_categorical()).count();
    let partial_scores = if problem.trees.width > 1 { 2 * histogram_cells } else { 0 };
    columns.len() * size_of::<BestSplit>()
        + 2 * categorical * max_categories(problem) * size_of::<u16>()
        + partial_scores * size_of::<PartialScore>()
}

pub(super) struct SplitSearcher {
    kernels: SearchKernels,
    /// All but the pointers that change from batch to batch.
    pub search: Search,
    binning: Arc<Binning>,
    max_nodes: usize,
    best_by_column: Buffer<BestSplit>,
    category_lists: Buffer<u16>,
    partial_scores: Buffer<PartialScore>,
    _buffers: (Buffer<f64>, Buffer<u32>),
}

impl SplitSearcher {
    /// For batches of up to `max_nodes`.
    pub(super) fn new(
        stream: &Stream,
        problem: &Problem<'_>,
        bin_matrix: &BinMatrix,
        max_nodes: usize,
    ) -> Result<Self> {
        let (binning, config) = (&problem.data.binning, &problem.trees.split_config);
        let categorical = binning.ids().filter(|&id| binning.column(id).is_categorical());
        let categorical = Vec::from_iter(categorical.map(|id| id.0));
        let categorical_ids = Buffer::from_slice(stream, &categorical)?;
        let monotone_directions = Buffer::from_slice(stream, &config.monotone_directions)?;
        Ok(Self {
            kernels: SearchKernels {
                formula: config.formula,
                has_vector_leaves: problem.trees.width > 1,
            },
            search: Search {
                columns: bin_matrix.bins.columns,
                monotone_directions: monotone_directions.ptr(),
                requests: Ptr::NULL,
                tree_columns: Ptr::NULL,
                best_by_column: Ptr::NULL,
                categorical_ids: categorical_ids.ptr(),
                category_lists: Ptr::NULL,
                partial_scores: Ptr::NULL,
                min_rows: config.min_rows,
                min_mean_hessian: config.min_mean_hessian,
                histogram_cells: bin_matrix.histogram_cells as u32,
                tree_width: problem.trees.width as u32,
                extra_trees: problem.settings.extra_trees.into(),
                column_count: binning.columns.len() as u32,
                categorical_count: categorical.len() as u32,
                max_cat_to_onehot: config.max_cat_to_onehot as u32,
                max_categories: max_categories(problem) as u32,
            },
            binning: Arc::clone(binning),
            max_nodes,
            best_by_column: Buffer::empty(stream.gpu()),
            category_lists: Buffer::empty(stream.gpu()),
            partial_scores: Buffer::empty(stream.gpu()),
            _buffers: (monotone_directions, categorical_ids),
        })
    }

    /// Returns the best split of each node, in the order of [`HistogramTask::nodes`].
    ///
    /// `build` must queue the work that fills the histograms. It is called once the mailbox has been
    /// sent, so that its messages and the search's travel in one copy.
    pub(super) fn search(
        &mut self,
        stream: &Stream,
        mailbox: &mut Mailbox,
        histograms: &Histograms,
        tasks: &[HistogramTask],
        build: impl FnOnce() -> Result<()>,
    ) -> Result<Vec<Option<Candidate>>> {
        let requests = describe_requests(mailbox, histograms, tasks)?;
        let nodes = requests.len();
        let (columns, categorical) =
            (self.search.column_count as usize, self.search.categorical_count as usize);
        // The lengths of each node's part of the two optional replies.
        let list_len = self.search.max_categories as usize;
        let sums_len =
            if self.kernels.has_vector_leaves { self.search.tree_width as usize } else { 0 };
        let partial_scores =
            if self.kernels.has_vector_leaves { 2 * nodes * histograms.cells } else { 0 };
        let search = Search {
            requests: mailbox.put(&requests)?,
            best_by_column: self.best_by_column.reserve(self.max_nodes * columns)?,
            category_lists: self
                .category_lists
                .reserve(nodes * self.search.category_bins_per_request())?,
            partial_scores: self.partial_scores.reserve(partial_scores)?,
            ..self.search
        };
        let penalties = describe_penalties(mailbox, tasks)?;
        let best = mailbox.reserve_reply(nodes)?;
        let categories = mailbox.reserve_reply(nodes * list_len)?;
        let left_sums = mailbox.reserve_reply(nodes * sums_len)?;
        mailbox.send(stream)?;

        build()?;
        let warp_per_column = Grid::of_threads(columns * Grid::WARP).with_layers(nodes);
        stream.launch(self.kernels, warp_per_column, ScanThresholds { search })?;
        let block_per_column = Grid::of_blocks(categorical).with_layers(nodes);
        stream.launch(self.kernels, block_per_column, ScanCategories { search })?;
        let pick = PickBest {
            search,
            penalties,
            best: best.ptr,
            categories: categories.ptr,
            left_sums: left_sums.ptr,
        };
        stream.launch(self.kernels, Grid::of_blocks(nodes), pick)?;

        let replies = mailbox.wait(stream)?;
        let (categories, left_sums) = (replies.read(categories), replies.read(left_sums));
        let mut candidates = replies.read(best).into_iter().enumerate().map(|(index, best)| {
            let left = match sums_len {
                0 => std::slice::from_ref(&best.left),
                _ => &left_sums[index * sums_len..][..sums_len],
            };
            (best.score > f64::NEG_INFINITY).then(|| Candidate {
                score: best.score,
                rule: self.rule(best, &categories[index * list_len..]),
                left: left.into(),
            })
        });
        let all_nodes = tasks.iter().flat_map(HistogramTask::nodes);
        Ok(all_nodes.map(|node| node.request.as_ref().and_then(|_| candidates.next()?)).collect())
    }

    fn rule(&self, best: BestSplit, categories: &[u16]) -> Rule {
        let id = ColumnId(best.rule.column);
        let (column, has_missing) = (self.binning.column(id), best.has_missing != 0);
        if column.is_categorical() {
            let left_bins = categories[..best.rule.count_or_last_bin as usize].to_vec();
            return Rule::categorical(id, left_bins, has_missing.then(|| column.missing_bin()));
        }
        let side = if best.rule.missing_goes_left != 0 { Side::Left } else { Side::Right };
        let test = BinTest::AtMost(best.rule.count_or_last_bin as u16);
        Rule { column: id, test, missing: has_missing.then_some(side) }
    }
}

/// Describes the nodes that have a request, and puts what they point to in the mailbox. A derived node
/// always has one, so its subtraction is never skipped.
fn describe_requests(
    mailbox: &mut Mailbox,
    histograms: &Histograms,
    tasks: &[HistogramTask],
) -> Result<Vec<NodeRequest>> {
    let all_requests = tasks.iter().flat_map(HistogramTask::nodes).flat_map(|node| &node.request);
    let all_outputs = Vec::from_iter(all_requests.flat_map(|request| &request.outputs).copied());
    let mut outputs = mailbox.put(&all_outputs)?;

    let mut requests = Vec::with_capacity(2 * tasks.len());
    // Consecutive nodes often share their set of columns, which is then sent once.
    let mut last_columns = None;
    for task in tasks {
        let siblings = [Ptr::NULL, histograms.at(task.built.slot)];
        for (node, sibling) in task.nodes().zip(siblings) {
            let Some(request) = &node.request else { continue };
            let allowed_columns = match (&request.columns, last_columns) {
                (None, _) => Ptr::NULL,
                (Some(columns), Some((last, on_device))) if Arc::ptr_eq(columns, last) => on_device,
                (Some(columns), _) => {
                    let on_device = mailbox.put(columns.words())?;
                    last_columns = Some((columns, on_device));
                    on_device
                }
            };
            requests.push(NodeRequest {
                histograms: histograms.at(node.slot),
                sibling,
                counts: task.counts.map_or(Ptr::NULL, |slot| histograms.at(slot)),
                allowed_columns,
                rows: request.rows,
                outputs: outputs.take(request.outputs.len()),
                extra_trees_key: request.extra_trees_key.map_or(0, |key| key.bits()),
                is_read_later: (node.keep || request.outputs.len() > 1).into(),
                forced_bins: request.forced_bin.map_or(0, |bin| u32::from(bin) + 1),
            });
        }
    }
    Ok(requests)
}

/// Puts the requests' penalties in the mailbox, for [`PickBest`].
fn describe_penalties(
    mailbox: &mut Mailbox,
    tasks: &[HistogramTask],
) -> Result<Ptr<Ptr<ScorePenalty>>> {
    let requests = || tasks.iter().flat_map(HistogramTask::nodes).flat_map(|node| &node.request);
    if requests().all(|request| request.penalties.is_empty()) {
        return Ok(Ptr::NULL);
    }
    let by_request = requests().map(|request| match &request.penalties[..] {
        [] => Ok(Ptr::NULL),
        penalties => mailbox.put(penalties),
    });
    let by_request: Vec<_> = by_request.collect::<Result<_>>()?;
    mailbox.put(&by_request)
}
