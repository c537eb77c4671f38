//! The loop over one query's pairs.

use boskage_math::{Kernel, Lanes};
use boskage_runtime::{Result, ThreadPool};

use super::pair::{LambdaWeight, PairDivisor, QueryScale, RankedRow, map_term, split_exp};
use super::relevance::{discounts, ideal, make_relative};
use crate::sort::bucket_sort::{Entry, Sorter};

/// The parts of a pairwise loss that no round changes.
#[derive(Debug)]
pub struct Pairs {
    pub lambda_weight: LambdaWeight,
    /// A pair counts if one of it ranks among this many.
    pub top: usize,
    pub normalize: bool,
    /// For each rank.
    pub discounts: Vec<f64>,
    /// For each query.
    pub units: Vec<QueryScale>,
}

impl Pairs {
    /// With no queries yet. None will have more rows than `longest`.
    pub(crate) fn new(
        lambda_weight: LambdaWeight,
        top: usize,
        normalize: bool,
        longest: usize,
    ) -> Self {
        /// Reciprocals that are multiples of one over this have exact sums.
        const FINE: f64 = (1u64 << 48) as f64;
        let discounts = match lambda_weight {
            LambdaWeight::Ndcg | LambdaWeight::Uniform => discounts(longest),
            LambdaWeight::Map => {
                (1..=longest).map(|rank| (FINE / rank as f64).round() / FINE).collect()
            }
        };
        let top = if top == 0 { longest } else { top.min(longest) };
        Self { lambda_weight, top, normalize, discounts, units: Vec::new() }
    }

    /// Adds a query, and brings its gains to the scale that stakes are in.
    pub(crate) fn push(&mut self, gains: &mut [f64]) {
        let top = self.top.min(gains.len());
        let ideal = match self.lambda_weight {
            LambdaWeight::Ndcg => {
                make_relative(gains);
                ideal(&mut gains.to_vec(), &self.discounts[..top])
            }
            LambdaWeight::Map => gains.iter().sum(),
            LambdaWeight::Uniform => 1.0,
        };
        self.units.push(QueryScale::new(self.lambda_weight, ideal, gains.len(), top));
    }
}

#[derive(Default)]
pub(crate) struct Scratch {
    sorter: Sorter,
    columns: Vec<f64>,
}

pub(crate) struct ComputeGradients<'a> {
    pub pairs: &'a Pairs,
    pub query: usize,
    pub margins: &'a [f64],
    pub gains: &'a [f64],
    pub derivatives: &'a mut [(f64, f64)],
    pub scratch: &'a mut Scratch,
    pub thread_pool: &'a ThreadPool,
}

impl Kernel for ComputeGradients<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Result<()> {
        // Each stake gets a loop of its own.
        match self.pairs.lambda_weight {
            LambdaWeight::Ndcg => self.run_with::<V>(LambdaWeight::Ndcg),
            LambdaWeight::Map => self.run_with::<V>(LambdaWeight::Map),
            LambdaWeight::Uniform => self.run_with::<V>(LambdaWeight::Uniform),
        }
    }
}

impl ComputeGradients<'_> {
    #[inline(always)]
    fn run_with<V: Lanes>(self, lambda_weight: LambdaWeight) -> Result<()> {
        const RANKS_BETWEEN_CHECKS: usize = 256;
        let Self { pairs, query, margins, gains, derivatives, scratch, thread_pool } = self;
        let entries = margins.iter().enumerate().map(|(at, margin)| Entry::of_index(-margin, at));
        let order = scratch.sorter.sort(entries);
        let (rows, units) = (order.len(), pairs.units[query]);
        let width = rows.next_multiple_of(V::WIDTH);
        scratch.columns.clear();
        scratch.columns.resize(8 * width, 0.0);
        let mut columns = scratch.columns.chunks_exact_mut(width);
        let [margin, mantissa, exponent, gain, discount, map_terms, gradients, hessians] =
            std::array::from_fn(|_| columns.next().unwrap_or_default());

        for (rank, entry) in order.iter().enumerate() {
            (margin[rank], gain[rank]) = (-entry.key, gains[entry.index()]);
        }
        discount[..rows].copy_from_slice(&pairs.discounts[..rows]);
        // No row ranks above the padding, so that is in no pair.
        discount[rows..].fill(2.0);
        for at in (0..width).step_by(V::WIDTH) {
            let parts = split_exp(V::load(&margin[at..]));
            parts.0.store(&mut mantissa[at..]);
            parts.1.store(&mut exponent[at..]);
        }
        if lambda_weight == LambdaWeight::Map {
            let mut above = (0.0, 0.0);
            for rank in 0..rows {
                map_terms[rank] = map_term(discount[rank], above.0, above.1);
                above = (above.0 + gain[rank], above.1 + gain[rank] * discount[rank]);
            }
        }

        let spread = if pairs.normalize { margin[0] - margin[rows - 1] } else { 0.0 };
        let divisor = PairDivisor::new(V::from(units.resolution), V::from(spread));
        let columns = [&*margin, mantissa, exponent, gain, discount, map_terms];
        let mut lambda_sum = 0;
        for rank in 0..pairs.top.min(rows - 1) {
            let upper = ranked(
                columns,
                #[inline(always)]
                |column| V::from(column[rank]),
            );
            let [mut gradient, mut hessian, mut size] = [V::from(0.0); 3];
            // Vectors keep their places, so that a load can take what the last rank stored.
            for at in ((rank + 1) / V::WIDTH..width / V::WIDTH).map(|vector| vector * V::WIDTH) {
                let lower = ranked(
                    columns,
                    #[inline(always)]
                    |column| V::load(&column[at..]),
                );
                let pair = lambda_weight.derivatives(upper, lower, divisor);
                (V::load(&gradients[at..]) + pair.0).store(&mut gradients[at..]);
                (V::load(&hessians[at..]) + pair.1).store(&mut hessians[at..]);
                (gradient, hessian, size) =
                    (gradient + pair.0, hessian + pair.1, size + pair.0.abs());
            }
            gradients[rank] -= sum(gradient);
            hessians[rank] += sum(hessian);
            lambda_sum += sum(size) as i64;
            if (rank + 1) % RANKS_BETWEEN_CHECKS == 0 {
                thread_pool.check_interrupt()?;
            }
        }

        let factor = units.factor(if pairs.normalize { lambda_sum as f64 } else { 0.0 });
        for (rank, entry) in order.iter().enumerate() {
            derivatives[entry.index()] = (gradients[rank] * factor, hessians[rank] * factor);
        }
        Ok(())
    }
}

#[inline(always)]
fn ranked<V>(columns: [&[f64]; 6], read: impl Fn(&[f64]) -> V) -> RankedRow<V> {
    let [margin, mantissa, exponent, gain, discount, map_term] = columns;
    RankedRow {
        margin: read(margin),
        mantissa: read(mantissa),
        exponent: read(exponent),
        gain: read(gain),
        discount: read(discount),
        map_term: read(map_term),
    }
}

/// Of whole numbers, so that their order cannot matter.
#[inline(always)]
fn sum<V: Lanes>(lanes: V) -> f64 {
    lanes.to_array()[..V::WIDTH].iter().sum()
}
