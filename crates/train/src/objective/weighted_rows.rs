//! Exact weighted sums over every shard's rows, for the few passes that precede training.

use boskage_collective::Collective;
use boskage_math::{ExactSum, Simd};
use boskage_runtime::{Result, ThreadPool, chunk_ranges};

use super::Targets;
use super::line_search::Descent;
use super::losses::Differentiable;
use crate::fixed_point::Weight;

/// Some rows, as one of a model's outputs sees them.
#[derive(Clone, Copy)]
pub(crate) struct WeightedRows<'a> {
    pub targets: &'a Targets,
    /// One for each row and output, row after row.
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
    pub second: f64,
    /// Those of all outputs, or none.
    pub offsets: &'a [f64],
    output: usize,
}

impl Row<'_> {
    #[inline(always)]
    pub(crate) fn offset(self) -> f64 {
        self.offsets.get(self.output).copied().unwrap_or(0.0)
    }
}

/// Running sums, and the weight of the row at hand.
pub(crate) struct Adder {
    sums: Vec<ExactSum>,
    weight: Weight<f64>,
}

impl Adder {
    #[inline(always)]
    pub(crate) fn add(&mut self, sum: usize, term: f64) {
        self.sums[sum].add(term * self.weight.unit, self.weight.multiplicity as u8);
    }
}

impl<'a> WeightedRows<'a> {
    pub(crate) fn of_output(self, output: usize) -> Self {
        Self { output, ..self }
    }

    /// Those of `rows` that have any weight.
    #[inline(always)]
    fn among(self, rows: std::ops::Range<usize>) -> impl Iterator<Item = (Row<'a>, Weight<f64>)> {
        let ([labels, seconds], weights) =
            (self.targets.labels_of(self.output), self.targets.weights());
        rows.filter(move |&index| weights.is_none_or(|all| all[index] > 0.0)).map(
            #[inline(always)]
            move |index| {
                let offsets = self.offsets.map_or(&[][..], |all| &all[index * self.outputs..]);
                let (label, second, output) = (labels[index], seconds[index], self.output);
                let weight = weights.map_or(Weight::ONE, |all| Weight::of(all[index]));
                (Row { index, label, second, offsets, output }, weight)
            },
        )
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = (Row<'a>, Weight<f64>)> {
        self.among(0..self.targets.rows)
    }

    /// `count` sums, to which `terms` adds for each row.
    pub(crate) fn sum(
        self,
        count: usize,
        terms: impl Fn(Row<'_>, &mut Adder) + Sync,
    ) -> Result<Vec<ExactSum>> {
        let simd = Simd::best();
        let parts = self.thread_pool.map(chunk_ranges(0..self.targets.rows, 1 << 15), |rows| {
            let mut adder = Adder { sums: vec![ExactSum::default(); count], weight: Weight::ONE };
            simd.inline(
                #[inline(always)]
                || {
                    for (row, weight) in self.among(rows) {
                        adder.weight = weight;
                        terms(row, &mut adder);
                    }
                },
            );
            adder.sums
        })?;
        let mut totals = ExactSum::merge_all(count, &parts);
        self.collective.sum_exactly(&mut totals)?;
        Ok(totals)
    }

    pub(crate) fn total_weight(self) -> Result<ExactSum> {
        Ok(self.sum(1, |_, sums| sums.add(0, 1.0))?.swap_remove(0))
    }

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

    /// The mean of `label - offset`.
    pub(crate) fn mean_residual(self) -> Result<f64> {
        self.mean(|row| row.label - row.offset())
    }

    /// The intercept at which the gradients of `loss` cancel; or `start`, if there is none.
    pub(crate) fn minimize(self, loss: impl Differentiable<f64> + Sync, start: f64) -> Result<f64> {
        let mut descent = Descent::new(start);
        while let Some(at) = descent.next() {
            let sums = self.sum(
                2,
                #[inline(always)]
                |row, sums| {
                    let (gradient, hessian) =
                        loss.derivatives([row.label, row.second], at + row.offset());
                    sums.add(0, gradient);
                    sums.add(1, hessian);
                },
            )?;
            descent.observe(sums[0].value(), sums[1].value());
        }
        Ok(descent.finish())
    }
}
