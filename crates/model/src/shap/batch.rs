//! Divides a model into programs, and those into batches that fit in memory.
//!
//! Credits are accumulated at three levels: a program's *sums* are added to its batch's *totals*,
//! and those to the *cells* of the result. The division depends only on the model and the
//! background, so every device rounds in the same way, even if it runs all programs at once.

use std::ops::Range;

use boskage_runtime::{Result, ThreadPool, chunk_ranges};

use super::compiler::Compiler;
use super::{ShapRequest, TreeShapProgram};
use crate::{ColumnBlock, SplitTest, Tree};

/// Trees are added to a program until it may have this many forks.
const FORKS_PER_PROGRAM: usize = 512;
const FORKS_PER_BATCH: usize = 1 << 20;
/// A background is cut into pieces, so that one tree makes at most this many forks for each.
const MAX_FORKS_PER_PIECE: usize = 1 << 17;

/// The trees that one program is to cover, for one output.
#[derive(Default)]
pub(super) struct ProgramSpec<'a> {
    output: usize,
    /// Each tree with its piece of the background's rows.
    trees: Vec<(&'a Tree, Range<usize>)>,
    max_forks: usize,
}

pub struct ShapBatch {
    pub programs: Vec<TreeShapProgram>,
    /// For each total, its position in a row of the result.
    pub cells: Vec<usize>,
}

/// The programs of each batch.
pub(super) fn schedule<'a>(shap: &ShapRequest<'a>) -> Vec<Vec<ProgramSpec<'a>>> {
    let options = shap.request.options;
    let background_rows = shap.background.as_ref().map_or(1, |background| background.rows);
    let empty = |output| ProgramSpec { output, ..ProgramSpec::default() };
    // Each output has one program that is still being filled.
    let mut open = Vec::from_iter((0..options.model.outputs()).map(empty));
    let mut full = Vec::new();
    for tree in &options.model.trees[..options.trees] {
        let forks = max_forks_per_row(tree);
        for spec in &mut open[tree.output..][..tree.width()] {
            for rows in chunk_ranges(0..background_rows, MAX_FORKS_PER_PIECE.div_ceil(forks)) {
                spec.max_forks += forks * rows.len();
                spec.trees.push((tree, rows));
                if spec.max_forks >= FORKS_PER_PROGRAM {
                    full.push(std::mem::replace(spec, empty(spec.output)));
                }
            }
        }
    }
    let (mut batches, mut forks) = (Vec::new(), FORKS_PER_BATCH);
    for spec in full.into_iter().chain(open).filter(|spec| !spec.trees.is_empty()) {
        if forks >= FORKS_PER_BATCH {
            batches.push(Vec::new());
            forks = 0;
        }
        forks += spec.max_forks;
        batches.last_mut().expect("one was pushed").push(spec);
    }
    batches
}

/// The forks that a tree makes for one background row. A large set of categories counts as the
/// number of forks that take as much memory.
fn max_forks_per_row(tree: &Tree) -> usize {
    let for_sets = tree.splits().filter_map(|split| match &split.test {
        SplitTest::OneOf(codes) => codes.last().map(|&code| code as usize / 1024),
        SplitTest::AtMost(_) => None,
    });
    let for_terms = tree.linears().map(|linear| 2 * linear.terms.len());
    tree.leaves() + for_sets.sum::<usize>() + for_terms.sum::<usize>()
}

impl ShapBatch {
    pub(super) fn compile(
        shap: &ShapRequest<'_>,
        specs: Vec<ProgramSpec<'_>>,
        thread_pool: &ThreadPool,
    ) -> Result<Self> {
        let compiled = thread_pool.map(specs, |spec| {
            let mut compiler = Compiler::new(shap, spec.output);
            spec.trees.into_iter().for_each(|(tree, rows)| compiler.add(tree, rows));
            compiler.finish()
        })?;
        let mut cells = Vec::from_iter(compiled.iter().flat_map(|(_, cells)| cells).copied());
        cells.sort_unstable();
        cells.dedup();
        let total = |&cell: &usize| cells.partition_point(|&other| other < cell);
        let link = |(program, cells): (TreeShapProgram, Vec<usize>)| TreeShapProgram {
            totals: cells.iter().map(total).collect(),
            ..program
        };
        Ok(Self { programs: compiled.into_iter().map(link).collect(), cells })
    }

    /// The stack space that a row needs in any of the programs: two numbers for each branch, two
    /// for each branch and point, and one for each point.
    pub fn stack_numbers(&self) -> usize {
        let numbers = |program: &TreeShapProgram| {
            2 * program.branches * (1 + program.points) + program.points
        };
        self.programs.iter().map(numbers).max().unwrap_or(0)
    }

    /// Adds the `totals` of some rows to those rows of the `result`, each of which has `width`
    /// values.
    pub fn add(&self, totals: ColumnBlock<'_>, result: &mut [f64], width: usize) {
        for (row_index, row) in result.chunks_mut(width).enumerate() {
            let row_totals = totals.values[row_index..].iter().step_by(totals.stride);
            for (&cell, total) in self.cells.iter().zip(row_totals) {
                row[cell] += total;
            }
        }
    }
}
