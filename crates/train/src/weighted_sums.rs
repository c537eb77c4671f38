//! Exact weighted sums over every shard's rows, for the few passes that precede training.

use boskage_math::{ExactSum, Simd};
use boskage_runtime::{Result, Workers, spans};

use crate::Collective;
use crate::fixed_point::Weight;

pub(crate) struct WeightedRows<'a> {
    pub labels: &'a [f64],
    pub weights: Option<&'a [f64]>,
    pub offsets: Option<&'a [f64]>,
    pub outputs: usize,
    pub workers: &'a Workers,
    pub collective: &'a (dyn Collective + 'static),
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub label: f64,
    offsets: Option<&'a [f64]>,
}

impl Row<'_> {
    #[inline(always)]
    pub(crate) fn offset(self, output: usize) -> f64 {
        self.offsets.map_or(0.0, |offsets| offsets[output])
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

impl WeightedRows<'_> {
    pub(crate) fn has_offsets(&self) -> bool {
        self.offsets.is_some()
    }

    /// `count` sums, to which `terms` adds for each row.
    pub(crate) fn sum(
        &self,
        count: usize,
        terms: impl Fn(Row<'_>, &mut Adder) + Sync,
    ) -> Result<Vec<ExactSum>> {
        let simd = Simd::best();
        let parts = self.workers.map(spans(0..self.labels.len(), 1 << 16), |rows| {
            let mut adder =
                Adder { sums: vec![ExactSum::default(); count], weight: Weight::of(1.0) };
            simd.inline(
                #[inline(always)]
                || {
                    for row in rows {
                        if let Some(weights) = self.weights {
                            adder.weight = Weight::of(weights[row]);
                        }
                        let offsets = self.offsets.map(|all| &all[row * self.outputs..]);
                        terms(Row { label: self.labels[row], offsets }, &mut adder);
                    }
                },
            );
            adder.sums
        })?;
        let mut totals = ExactSum::merge_all(count, &parts);
        self.collective.sum_exactly(&mut totals)?;
        Ok(totals)
    }

    pub(crate) fn total_weight(&self) -> Result<ExactSum> {
        Ok(self.sum(1, |_, sums| sums.add(0, 1.0))?.swap_remove(0))
    }

    /// The minimum of a convex loss of one number, from each row's gradient and hessian there.
    ///
    /// Newton's method, with steps kept within a growing reach and then within a bracket.
    pub(crate) fn minimize(
        &self,
        start: f64,
        derivatives: impl Fn(Row<'_>, f64) -> (f64, f64) + Sync,
    ) -> Result<f64> {
        const MOST_PASSES: usize = 200;
        let (mut at, mut reach) = (start, 2.0);
        let (mut below, mut above) = (f64::NEG_INFINITY, f64::INFINITY);
        for _ in 0..MOST_PASSES {
            let sums = self.sum(
                2,
                #[inline(always)]
                |row, sums| {
                    let (gradient, hessian) = derivatives(row, at);
                    sums.add(0, gradient);
                    sums.add(1, hessian);
                },
            )?;
            let step = -sums[0].ratio(&sums[1]);
            if step.abs() <= 1e-12 * at.abs().max(1.0) {
                break;
            }
            *(if step > 0.0 { &mut below } else { &mut above }) = at;
            let next = at + step.clamp(-reach, reach);
            at = if below < next && next < above { next } else { below.midpoint(above) };
            reach *= 2.0;
        }
        Ok(at)
    }
}
