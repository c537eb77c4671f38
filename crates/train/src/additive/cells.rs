//! The cells of a column: the sets of its bins in which its effect is constant.

use std::ops::Range;

use boskage_runtime::Result;
use bytemuck::{Pod, Zeroable};

use crate::binning::{Bin, BinFinder, BinnedColumn};
use crate::fixed_point::multiplicity;
use crate::setup::Problem;
use crate::tree::formulas::DefaultDirection;

/// With a leaf for missing values, a tree of this many runs has depth 6.
const MAX_RUNS: i64 = 63;

/// The training rows in a bin or a cell, over all shards.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Count {
    rows: i64,
    /// The sum of their multiplicities.
    pub copies: i64,
}

impl Count {
    fn plus(self, other: &Self) -> Self {
        Self { rows: self.rows + other.rows, copies: self.copies + other.copies }
    }

    fn total(counts: &[Self]) -> Self {
        counts.iter().fold(Self::default(), Self::plus)
    }
}

/// Each bin of a categorical column is a cell. A numeric column's cells are runs of bins, and then one
/// for missing values if there are enough of those.
pub(super) struct Cells<'c> {
    pub column: &'c BinnedColumn,
    /// Empty for a categorical column.
    pub runs: Vec<Range<usize>>,
    pub missing_cell: usize,
    pub counts: Vec<Count>,
    /// The cell of each of this shard's training rows.
    pub of_rows: Vec<Bin>,
}

impl<'c> Cells<'c> {
    /// `rows` are those that have weight.
    pub(super) fn new(
        column: &'c BinnedColumn,
        rows: &[usize],
        problem: &Problem<'_>,
    ) -> Result<Self> {
        let values = problem.data.training().features.column(column.feature)?;
        let mut of_rows = vec![0; rows.len()];
        let values = Vec::from_iter(rows.iter().map(|&row| values[row]));
        BinFinder::new(column).find(&values, &mut of_rows);

        let (missing_bin, weights) = (column.value_bins(), problem.data.targets.weights());
        let mut by_bin = vec![Count::default(); missing_bin + 1];
        for (&row, &bin) in rows.iter().zip(&of_rows) {
            let copies = weights.map_or(1, |weights| multiplicity(weights[row])) as i64;
            by_bin[usize::from(bin)] = by_bin[usize::from(bin)].plus(&Count { rows: 1, copies });
        }
        problem.context.collective().all_reduce_sum(bytemuck::cast_slice_mut(&mut by_bin))?;
        if column.is_categorical() {
            let (runs, missing_cell) = (Vec::new(), missing_bin);
            return Ok(Self { column, runs, missing_cell, counts: by_bin, of_rows });
        }

        let min_rows = problem.settings.min_child_samples.max(1);
        let runs = equal_runs(&by_bin[..missing_bin], min_rows);
        let mut counts = Vec::from_iter(runs.iter().map(|run| Count::total(&by_bin[run.clone()])));
        let run_of = |bin: usize| runs.partition_point(|run| run.end <= bin);
        let missing_cell = match DefaultDirection::new(&problem.settings, column) {
            _ if by_bin[missing_bin].rows >= min_rows as i64 => runs.len(),
            DefaultDirection::HeavierChild => median_position(&counts),
            DefaultDirection::WithBin(bin) => run_of(bin.into()),
            DefaultDirection::Right => runs.len() - 1,
        };
        counts.resize(counts.len().max(missing_cell + 1), Count::default());
        counts[missing_cell] = counts[missing_cell].plus(&by_bin[missing_bin]);

        let cell_of_bin = Vec::from_iter((0..missing_bin).map(run_of).chain([missing_cell]));
        of_rows.iter_mut().for_each(|bin| *bin = cell_of_bin[usize::from(*bin)] as Bin);
        Ok(Self { column, runs, missing_cell, counts, of_rows })
    }

    /// A typical value of a run of a numeric column that has at least three bins.
    pub(super) fn value_of(&self, run: &Range<usize>) -> f64 {
        let (edges, bin) = (&self.column.edges, (run.start + run.end - 1) / 2);
        // The outer bins are unbounded, so they are taken to be as wide as their neighbours.
        let inner = bin.clamp(1, edges.len() - 1);
        let (lower, upper) = (edges[inner - 1], edges[inner]);
        lower + (upper - lower) * (0.5 + bin as f64 - inner as f64)
    }
}

/// Cuts a list into at most [`MAX_RUNS`] runs of similar size. Each has `min_rows`, unless it is the only
/// one.
pub(super) fn equal_runs(counts: &[Count], min_rows: usize) -> Vec<Range<usize>> {
    let total = Count::total(counts);
    let (mut runs, mut start) = (Vec::new(), 0);
    let (mut before_run, mut so_far) = (Count::default(), Count::default());
    let quantile = |count: Count| count.copies * MAX_RUNS / total.copies.max(1);
    for (index, count) in counts.iter().enumerate() {
        so_far = so_far.plus(count);
        let fewer_rows = (so_far.rows - before_run.rows).min(total.rows - so_far.rows);
        // A heavy item, such as the zeros of a sparse column, does not swallow the light ones before it.
        let with_next = counts.get(index + 1).map_or(so_far, |next| so_far.plus(next));
        let is_due =
            quantile(so_far) > quantile(before_run) || quantile(with_next) > quantile(so_far) + 1;
        if is_due && fewer_rows >= min_rows as i64 {
            runs.push(start..index + 1);
            (start, before_run) = (index + 1, so_far);
        }
    }
    runs.push(start..counts.len());
    runs
}

fn median_position(counts: &[Count]) -> usize {
    let (total, mut so_far) = (Count::total(counts).copies, 0);
    let passes_half = |count: &Count| {
        so_far += count.copies;
        2 * so_far >= total
    };
    counts.iter().position(passes_half).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use boskage_math::RandomKey;

    use super::*;

    #[test]
    fn runs_cover_the_list_and_keep_their_limits() {
        for seed in 0..200 {
            let key = RandomKey::new(seed);
            let count = |index| {
                let doublings = key.child(1).draw(index) % (1 + seed % 12);
                let rows = ((key.draw(index) % 20) << doublings) as i64;
                Count { rows, copies: rows }
            };
            let counts = Vec::from_iter((0..1 + seed * 2).map(count));
            let runs = equal_runs(&counts, 25);

            assert!(runs.len() as i64 <= MAX_RUNS);
            assert!(runs.iter().cloned().flatten().eq(0..counts.len()));
            let has_rows = |run: &Range<usize>| Count::total(&counts[run.clone()]).rows >= 25;
            assert!(runs.len() == 1 || runs.iter().all(has_rows));
        }
    }
}
