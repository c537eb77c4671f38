//! The search for splits in histograms.

use std::sync::Arc;

use boskage_model::Side;
use boskage_runtime::Result;
use boskage_train::Problem;
use boskage_train::backend::{Capacity, HistogramTask};
use boskage_train::binning::ColumnId;
use boskage_train::fixed_point::GradientPair;
use boskage_train::split::{self, BinTest, Candidate, Rule};

use super::bin_matrix::BinMatrix;
use super::histograms::Histograms;
use crate::driver::{Buffer, Grid, Mailbox, Stream};
use crate::program::{Leaves, Program};
use crate::repr::{Ptr, shared_structs};

shared_structs! {
    struct GainParams { lambda: f64, alpha: f64, min_hessian: f64, lower: f64, upper: f64, node_value: f64, smoothing: f64 }

    struct Output {
        total: GradientPair,
        gain: GainParams,
        category_lambda: f64,
        category_smoothing: f64,
        category_min_hessian: f64,
        score_factor: f64,
        hessian_factor: f64,
    }

    /// A split's score, and its children's mean hessians, over some of a tree's outputs.
    struct Tally { score: f64, left: f64, right: f64 }

    struct SplitRequest {
        histogram: Ptr<GradientPair>,
        /// Null, or a histogram to subtract from `histogram` first.
        sibling: Ptr<GradientPair>,
        /// Null, or the rows in each cell, as hessians.
        counts: Ptr<GradientPair>,
        /// Null, or a bit for each column that may be split on.
        allowed: Ptr<u32>,
        rows: u64,
        outputs: Ptr<Output>,
        extra_trees_key: u64,
        /// Whether anything reads `histogram` after its thresholds are scanned.
        is_read_later: u32,
    }

    /// The best split of a column, or of a node. Its score is minus infinity if there is none.
    struct Found {
        score: f64,
        /// Unused in a tree with several outputs.
        left: GradientPair,
        column: u32,
        /// The last bin that goes left; or, for a categorical column, how many are listed.
        extent: u32,
        missing_goes_left: u32,
        has_missing: u32,
    }

    struct Search {
        columns: Ptr<super::bin_matrix::Column>,
        directions: Ptr<f64>,
        requests: Ptr<SplitRequest>,
        /// For each query, one for each column.
        found: Ptr<Found>,
        categorical: Ptr<u32>,
        /// For each query and categorical column, room for two lists of bins; the winner comes first.
        lists: Ptr<u16>,
        /// For trees with several outputs: two for each query and cell.
        tallies: Ptr<Tally>,
        min_rows: u64,
        min_mean_hessian: f64,
        cells: u32,
        width: u32,
        extra_trees: u32,
        column_count: u32,
        categorical_count: u32,
        max_cat_to_onehot: u32,
        max_listed: u32,
    }

    struct ScanThresholds { search: Search }

    struct ScanCategories { search: Search }

    struct PickBest { search: Search, best: Ptr<Found>, best_lists: Ptr<u16>, best_lefts: Ptr<GradientPair> }
}

pub(crate) struct Searcher {
    directions: Buffer<f64>,
    categorical: Buffer<u32>,
    categorical_count: usize,
    tallies: Buffer<Tally>,
    found: Buffer<Found>,
    lists: Buffer<u16>,
}

impl Searcher {
    pub(crate) fn new(stream: &Stream, problem: &Problem<'_>, capacity: Capacity) -> Result<Self> {
        let (gpu, binning) = (stream.gpu(), &problem.data.binning);
        let categorical: Vec<u32> = binning
            .ids()
            .filter(|&id| binning.column(id).is_categorical())
            .map(|id| id.0)
            .collect();
        let requests = 2 * capacity.trees * capacity.splits;
        Ok(Self {
            directions: Buffer::holding(stream, &problem.trees.split_config.monotone_directions)?,
            categorical: Buffer::holding(stream, &categorical)?,
            categorical_count: categorical.len(),
            tallies: Buffer::empty(gpu),
            found: Buffer::new(gpu, requests * binning.columns.len())?,
            lists: Buffer::empty(gpu),
        })
    }

    /// `build` queues the work that fills the histograms, once the mailbox has been sent.
    pub(crate) fn scan(
        &mut self,
        (stream, mailbox): (&Stream, &mut Mailbox),
        problem: &Problem<'_>,
        (cells, histograms): (&BinMatrix, &Histograms),
        tasks: &[HistogramTask],
        build: impl FnOnce() -> Result<()>,
    ) -> Result<Vec<Option<Candidate>>> {
        let (split_config, columns) =
            (&problem.trees.split_config, problem.data.binning.columns.len());
        let (requests, width) = (describe(mailbox, histograms, tasks)?, problem.trees.width);
        let leaves = if width > 1 { Leaves::Vector } else { Leaves::Scalar };
        let vector_requests = if width > 1 { requests.len() } else { 0 };
        let listed = if self.categorical_count > 0 {
            requests.len() * split_config.max_cat_threshold
        } else {
            0
        };
        let search = Search {
            columns: cells.bins.columns,
            directions: self.directions.ptr(),
            requests: mailbox.put(&requests)?,
            found: self.found.ptr(),
            categorical: self.categorical.ptr(),
            lists: self.lists.reserve(2 * listed * self.categorical_count)?,
            tallies: self.tallies.reserve(2 * vector_requests * cells.histogram_cells)?,
            min_rows: split_config.min_rows,
            min_mean_hessian: split_config.min_mean_hessian,
            cells: cells.histogram_cells as u32,
            width: width as u32,
            extra_trees: problem.settings.extra_trees.into(),
            column_count: columns as u32,
            categorical_count: self.categorical_count as u32,
            max_cat_to_onehot: split_config.max_cat_to_onehot as u32,
            max_listed: split_config.max_cat_threshold as u32,
        };
        let (best, lists) = (mailbox.expect(requests.len())?, mailbox.expect(listed)?);
        let lefts = mailbox.expect(vector_requests * width)?;
        let pick =
            PickBest { search, best: best.ptr, best_lists: lists.ptr, best_lefts: lefts.ptr };
        mailbox.send(stream)?;
        build()?;
        let program = Program::Search(split_config.formula, leaves);
        stream.launch(
            program,
            Grid::of_threads(columns * Grid::WARP).by(requests.len()),
            ScanThresholds { search },
        )?;
        stream.launch(
            program,
            Grid::of_blocks(self.categorical_count).by(requests.len()),
            ScanCategories { search },
        )?;
        stream.launch(program, Grid::of_blocks(requests.len()), pick)?;

        let delivery = mailbox.wait(stream)?;
        let (best, lists, lefts) =
            (delivery.open(best), delivery.open(lists), delivery.open(lefts));
        let mut answers = best.into_iter().enumerate().map(|(index, found)| {
            let list = lists.get(index * split_config.max_cat_threshold..).unwrap_or_default();
            let left = lefts
                .get(index * width..(index + 1) * width)
                .unwrap_or(std::slice::from_ref(&found.left));
            let rule = || rule(problem, found, list);
            (found.score > f64::NEG_INFINITY).then(|| Candidate {
                score: found.score,
                rule: rule(),
                left: left.into(),
            })
        });
        Ok(tasks
            .iter()
            .flat_map(HistogramTask::nodes)
            .map(|visit| visit.request.as_ref().and_then(|_| answers.next()?))
            .collect())
    }
}

/// The visits that have a query. A derived one always has.
fn describe(
    mailbox: &mut Mailbox,
    histograms: &Histograms,
    tasks: &[HistogramTask],
) -> Result<Vec<SplitRequest>> {
    let asked =
        || tasks.iter().flat_map(HistogramTask::nodes).filter_map(|visit| visit.request.as_ref());
    let outputs = asked().flat_map(|request| &request.outputs).map(Output::from);
    let mut next_outputs = mailbox.put(&Vec::from_iter(outputs))?;

    let (mut requests, mut last_set) = (Vec::with_capacity(2 * tasks.len()), None);
    for task in tasks {
        let siblings = [Ptr::NULL, histograms.at(task.built.slot)];
        for (visit, sibling) in task.nodes().zip(siblings) {
            let Some(split::SplitRequest { outputs, rows, columns, extra_trees_key }) =
                &visit.request
            else {
                continue;
            };
            let allowed = match (columns, last_set) {
                (None, _) => Ptr::NULL,
                (Some(set), Some((last, sent))) if Arc::ptr_eq(set, last) => sent,
                (Some(set), _) => last_set.insert((set, mailbox.put(set.words())?)).1,
            };
            requests.push(SplitRequest {
                histogram: histograms.at(visit.slot),
                sibling,
                counts: task.counts.map_or(Ptr::NULL, |slot| histograms.at(slot)),
                allowed,
                rows: *rows,
                outputs: next_outputs.take(outputs.len()),
                extra_trees_key: extra_trees_key.map_or(0, |key| key.bits()),
                is_read_later: (visit.keep || outputs.len() > 1).into(),
            });
        }
    }
    Ok(requests)
}

impl From<&split::NodeStats> for Output {
    fn from(
        &split::NodeStats { total, gain, categories, score_factor, hessian_factor }: &split::NodeStats,
    ) -> Self {
        let boskage_train::split::gain::GainParams {
            lambda,
            alpha,
            min_hessian,
            lower,
            upper,
            node_value,
            smoothing,
        } = gain;
        Self {
            total,
            gain: GainParams { lambda, alpha, min_hessian, lower, upper, node_value, smoothing },
            category_lambda: categories.lambda,
            category_smoothing: categories.smoothing,
            category_min_hessian: categories.min_hessian,
            score_factor,
            hessian_factor,
        }
    }
}

fn rule(problem: &Problem<'_>, found: Found, list: &[u16]) -> Rule {
    let (id, has_missing) = (ColumnId(found.column), found.has_missing != 0);
    let column = problem.data.binning.column(id);
    if column.is_categorical() {
        Rule::categorical(
            id,
            list[..found.extent as usize].to_vec(),
            has_missing.then(|| column.missing_bin()),
        )
    } else {
        let side = if found.missing_goes_left != 0 { Side::Left } else { Side::Right };
        Rule {
            column: id,
            test: BinTest::AtMost(found.extent as u16),
            missing: has_missing.then_some(side),
        }
    }
}
