//! Exact weighted sums over the rows of all shards, for the few passes that precede training, such as
//! finding the intercept.

use std::ops::Range;

use boskage_collective::Collective;
use boskage_math::{ExactSum, Kernel, Lanes, MAX_WIDTH, Simd};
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

    /// The same, for some of the rows.
    #[inline(always)]
    pub(crate) fn iter_range(
        self,
        rows: Range<usize>,
    ) -> impl Iterator<Item = (Row<'a>, Weight<f64>)> {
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

    /// A faster [`sum`](Self::sum), for when every row has a term in each of a few sums. `terms_of` is
    /// called for rows of weight 0 too, and its result ignored.
    pub(crate) fn sum_each<const SUMS: usize>(
        self,
        terms_of: impl Fn(Row<'_>) -> [f64; SUMS] + Sync,
    ) -> Result<[ExactSum; SUMS]> {
        let (simd, terms_of) = (Simd::best(), &terms_of);
        let chunks = chunk_ranges(0..self.targets.rows, ROWS_PER_TASK);
        let sums_by_chunk = self
            .thread_pool
            .map(chunks, |chunk| simd.run(SumEach { rows: self, chunk, terms_of }))?;
        let mut totals = ExactSum::merge_all(SUMS, &sums_by_chunk);
        self.collective.sum_exactly(&mut totals)?;
        Ok(std::array::from_fn(|index| totals[index].clone()))
    }

    pub(crate) fn total_weight(self) -> Result<ExactSum> {
        self.sum_each(|_| [1.0]).map(|[total]| total)
    }

    /// The weighted mean of a `term` of each row.
    pub(crate) fn mean(self, term: impl Fn(Row<'_>) -> f64 + Sync) -> Result<f64> {
        let [sum, weight] = self.sum_each(
            #[inline(always)]
            |row| [term(row), 1.0],
        )?;
        Ok(sum.ratio(&weight))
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
            let [gradient, hessian] = self.sum_each(
                #[inline(always)]
                |row| loss.derivatives([row.label, row.second], intercept + row.offset()).into(),
            )?;
            search.update(gradient.value(), hessian.value());
        }
        Ok(search.point())
    }
}

/// One chunk of [`WeightedRows::sum_each`]. It collects a strip of terms, and adds them in vectors.
struct SumEach<'a, F> {
    rows: WeightedRows<'a>,
    chunk: Range<usize>,
    terms_of: &'a F,
}

impl<const SUMS: usize, F: Fn(Row<'_>) -> [f64; SUMS]> Kernel for SumEach<'_, F> {
    type Output = Vec<ExactSum>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Vec<ExactSum> {
        const STRIP_ROWS: usize = 256;
        let WeightedRows { targets, offsets, outputs, output, .. } = self.rows;
        let [labels, second_labels] = targets.labels_of(output);
        let mut sums = vec![ExactSum::default(); SUMS];
        let (mut terms, mut times) = ([[0.0; STRIP_ROWS]; SUMS], [1.0; STRIP_ROWS]);
        for strip in chunk_ranges(self.chunk, STRIP_ROWS) {
            let strip_labels = labels[strip.clone()].iter().zip(&second_labels[strip.clone()]);
            for (at, (&label, &second)) in strip_labels.enumerate().take(STRIP_ROWS) {
                let index = strip.start + at;
                let offsets = offsets.map_or(&[][..], |offsets| &offsets[index * outputs..]);
                let of_row = (self.terms_of)(Row { index, label, second, offsets, output });
                (0..SUMS).for_each(|sum| terms[sum][at] = of_row[sum]);
            }
            for (at, &weight) in
                targets.weights().map_or(&[][..], |all| &all[strip.clone()]).iter().enumerate()
            {
                let Weight { multiplicity, unit } = Weight::of(weight);
                times[at] = multiplicity;
                // The terms of a row of weight 0 may be NaN.
                for terms in &mut terms {
                    terms[at] = if weight > 0.0 { terms[at] * unit } else { 0.0 };
                }
            }
            let padded = strip.len().next_multiple_of(MAX_WIDTH);
            for (sum, terms) in sums.iter_mut().zip(&mut terms) {
                terms[strip.len()..padded].fill(0.0);
                sum.add_all::<V>(&mut terms[..padded], &times);
            }
        }
        sums
    }
}
