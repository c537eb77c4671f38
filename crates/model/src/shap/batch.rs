//! Cuts a model into tours, and those into batches that fit in memory.
//!
//! A tour's sums are added to its batch's totals, and those to the answer. The cuts depend on the
//! model and the background alone, so every device rounds alike and may run all tours at once.

use std::ops::Range;

use boskage_runtime::{Result, ThreadPool, chunk_ranges};

use super::compiler::Planner;
use super::{ShapRequest, TreeShapProgram};
use crate::{SplitTest, Tree};

/// Trees join a tour until it may have this many forks.
const FORKS_IN_TOUR: usize = 512;
const FORKS_IN_BATCH: usize = 1 << 20;
/// A background is cut up so that one tree makes no more forks than this for each piece.
const FORKS_IN_PIECE: usize = 1 << 17;

/// What one tour is to cover.
#[derive(Default)]
pub(super) struct Part<'a> {
    output: usize,
    /// Each with some rows of the background.
    trees: Vec<(&'a Tree, Range<usize>)>,
    most_forks: usize,
}

pub struct ShapBatch {
    pub programs: Vec<TreeShapProgram>,
    /// For each total, its place in a row of the answer.
    pub cells: Vec<usize>,
}

/// The parts of each batch.
pub(super) fn schedule<'a>(explanation: &ShapRequest<'a>) -> Vec<Vec<Part<'a>>> {
    let model = explanation.request.options.model;
    let rows = explanation.background.as_ref().map_or(1, |background| background.rows);
    let empty = |output| Part { output, ..Part::default() };
    let (mut parts, mut open) = (Vec::new(), Vec::from_iter((0..model.outputs()).map(empty)));
    for tree in &model.trees[..explanation.request.options.trees] {
        let forks = forks_in(tree);
        for part in &mut open[tree.output..][..tree.width()] {
            for rows in chunk_ranges(0..rows, FORKS_IN_PIECE.div_ceil(forks)) {
                part.most_forks += forks * rows.len();
                part.trees.push((tree, rows));
                if part.most_forks >= FORKS_IN_TOUR {
                    parts.push(std::mem::replace(part, empty(part.output)));
                }
            }
        }
    }
    let (mut batches, mut forks) = (Vec::new(), FORKS_IN_BATCH);
    for part in parts.into_iter().chain(open).filter(|part| !part.trees.is_empty()) {
        if forks >= FORKS_IN_BATCH {
            batches.push(Vec::new());
            forks = 0;
        }
        forks += part.most_forks;
        batches.last_mut().expect("one was pushed").push(part);
    }
    batches
}

/// For one row of the background. A large set of categories counts as the forks of its size.
fn forks_in(tree: &Tree) -> usize {
    let sets = tree.splits().filter_map(|split| match &split.test {
        SplitTest::OneOf(codes) => codes.last().map(|&code| code as usize / 1024),
        SplitTest::AtMost(_) => None,
    });
    tree.leaves() + sets.chain(tree.linears().map(|linear| 2 * linear.terms.len())).sum::<usize>()
}

impl ShapBatch {
    pub(super) fn plan(
        explanation: &ShapRequest<'_>,
        parts: Vec<Part<'_>>,
        thread_pool: &ThreadPool,
    ) -> Result<Self> {
        let planned = thread_pool.map(parts, |part| {
            let mut planner = Planner::new(explanation, part.output);
            part.trees.into_iter().for_each(|(tree, rows)| planner.add(tree, rows));
            planner.finish()
        })?;
        let mut cells = Vec::from_iter(planned.iter().flat_map(|(_, cells)| cells).copied());
        cells.sort_unstable();
        cells.dedup();
        let total = |&cell: &usize| cells.partition_point(|&other| other < cell);
        let linked = |(program, cells): (TreeShapProgram, Vec<usize>)| TreeShapProgram {
            totals: cells.iter().map(total).collect(),
            ..program
        };
        Ok(Self { programs: planned.into_iter().map(linked).collect(), cells })
    }

    /// How many numbers a row needs on the way through any of the tours: two for each branch, two
    /// for each branch and point, and one for each point.
    pub fn stack_numbers(&self) -> usize {
        let numbers = |program: &TreeShapProgram| {
            2 * program.branches * (1 + program.points) + program.points
        };
        self.programs.iter().map(numbers).max().unwrap_or(0)
    }

    /// Adds total `k` of row `i`, which is `totals[k * stride + i]`, to rows of the `answer`.
    pub fn add(&self, (totals, stride): (&[f64], usize), answer: &mut [f64], width: usize) {
        for (i, row) in answer.chunks_mut(width).enumerate() {
            for (&cell, total) in self.cells.iter().zip(totals[i..].iter().step_by(stride)) {
                row[cell] += total;
            }
        }
    }
}
