//! Exact weighted sums over the rows of all shards, for the few passes that precede training, such as
//! finding the intercept.

use std::ops::Range;

use boskage_collective::Collective;
use boskage_math::{ExactSum, Simd};
use boskage_runtime::{Result, ThreadPool, chunk_ranges};

use super::Targets;
use super::line_search::LineSearch;
use super::losses::Differentiable;
use crate::fixed_point::Weight;
use crate::sort::ROWS_PER_TASK;

/// A shard's rows, as one of a model's outputs sees them. Rows of weight 0 are skipped.
#[derive(Clone, Copy)]
pub(crate) struct WeightedRows<'a> {
    pub targets: &'a Targets,
    /// The margins that the rows start from, row-major, with `outputs` for each row.
    pub offsets: Option<&'a [f64]>,
    pub outputs: usize,
    pub output: usize,
    pub thread_pool: &'a ThreadPool,
    pub collective: &'a (dyn Collective + 'static),
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub index: usize,
    pub label: f64,
    /// The second label: an upper bound or an exposure, and otherwise the label again.
    pub second: f64,
    /// Begins with this row's offset for each output. It is empty if there are no offsets.
    pub offsets: &'a [f64],
    output: usize,
}

impl Row<'_> {
    /// The offset of this output.
    #[inline(always)]
    pub(crate) fn offset(self) -> f64 {
        self.offsets.get(self.output).copied().unwrap_or(0.0)
    }
}

/// Running sums, which apply the current row's weight to whatever is added.
pub(crate) struct WeightedSums {
    sums: Vec<ExactSum>,
    weight: Weight<f64>,
}

impl WeightedSums {
    #[inline(always)]
    pub(crate) fn add(&mut self, index: usize, term: f64) {
        self.sums[index].add(term * self.weight.unit, self.weight.multiplicity as u8);
    }
}

impl<'a> WeightedRows<'a> {
    pub(crate) fn of_output(self, output: usize) -> Self {
        Self { output, ..self }
    }

    /// This shard's rows, each with its weight.
    pub(crate) fn iter(self) -> impl Iterator<Item = (Row<'a>, Weight<f64>)> {
        self.iter_range(0..self.targets.rows)
    }

    #[inline(always)]
    fn iter_range(self, rows: Range<usize>) -> impl Iterator<Item = (Row<'a>, Weight<f64>)> {
        let Self { targets, offsets, outputs, output, .. } = self;
        let [labels, second_labels] = targets.labels_of(output);
        let weights = targets.weights();
        rows.filter(move |&index| weights.is_none_or(|weights| weights[index] > 0.0)).map(
            #[inline(always)]
            move |index| {
                let offsets = offsets.map_or(&[][..], |offsets| &offsets[index * outputs..]);
                let (label, second) = (labels[index], second_labels[index]);
                let weight = weights.map_or(Weight::ONE, |weights| Weight::of(weights[index]));
                (Row { index, label, second, offsets, output }, weight)
            },
        )
    }

    /// Computes `count` sums over all shards. `add_terms` adds one row's unweighted terms to them.
    pub(crate) fn sum(
        self,
        count: usize,
        add_terms: impl Fn(Row<'_>, &mut WeightedSums) + Sync,
    ) -> Result<Vec<ExactSum>> {
        let simd = Simd::best();
        let chunks = chunk_ranges(0..self.targets.rows, ROWS_PER_TASK);
        let sums_by_chunk = self.thread_pool.map(chunks, |rows| {
            let mut running =
                WeightedSums { sums: vec![ExactSum::default(); count], weight: Weight::ONE };
            simd.inline(
                #[inline(always)]
                || {
                    for (row, weight) in self.iter_range(rows) {
                        running.weight = weight;
                        add_terms(row, &mut running);
                    }
                },
            );
            running.sums
        })?;
        let mut totals = ExactSum::merge_all(count, &sums_by_chunk);
        self.collective.sum_exactly(&mut totals)?;
        Ok(totals)
    }

    pub(crate) fn total_weight(self) -> Result<ExactSum> {
        Ok(self.sum(1, |_, sums| sums.add(0, 1.0))?.swap_remove(0))
    }

    /// The weighted mean of a `term` of each row.
    pub(crate) fn mean(self, term: impl Fn(Row<'_>) -> f64 + Sync) -> Result<f64> {
        let sums = self.sum(
            2,
            #[inline(always)]
            |row, sums| {
                sums.add(0, term(row));
                sums.add(1, 1.0);
            },
        )?;
        Ok(sums[0].ratio(&sums[1]))
    }

    /// The weighted mean of `label - offset`.
    pub(crate) fn mean_residual(self) -> Result<f64> {
        self.mean(|row| row.label - row.offset())
    }

    /// The intercept at which the gradients of `loss` sum to 0, or `start` if there is none.
    pub(crate) fn minimize(self, loss: impl Differentiable<f64> + Sync, start: f64) -> Result<f64> {
        let mut search = LineSearch::new(start);
        while !search.is_done() {
            let intercept = search.point();
            let sums = self.sum(
                2,
                #[inline(always)]
                |row, sums| {
                    let (gradient, hessian) =
                        loss.derivatives([row.label, row.second], intercept + row.offset());
                    sums.add(0, gradient);
                    sums.add(1, hessian);
                },
            )?;
            search.update(sums[0].value(), sums[1].value());
        }
        Ok(search.point())
    }
}
