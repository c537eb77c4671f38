//! LambdaMART (Burges 2010) on the CPU: the vectorised loop over one query's pairs. `pair` has the
//! formulas.
//!
//! As in LightGBM, a pair counts only if one of its rows is among the top ranks, and no pairs are
//! sampled.

use boskage_math::{Kernel, Lanes};
use boskage_runtime::{Result, ThreadPool};

use super::RankSettings;
use super::pair::{LambdaWeight, PairDivisor, QueryScale, RankedRow, map_term, split_exp};
use super::relevance::{discounts, divide_by_max, ideal_dcg};
use crate::sort::bucket_sort::{Entry, Sorter};

/// The parts of a pairwise loss that are the same in every round.
#[derive(Debug)]
pub struct Pairs {
    pub lambda_weight: LambdaWeight,
    /// A pair counts if one of its rows ranks among this many.
    pub top: usize,
    /// These two are as in [`RankSettings`].
    pub normalize: bool,
    pub normalize_scores: bool,
    /// One for each rank of the longest query.
    pub discounts: Vec<f64>,
    /// One for each query.
    pub scales: Vec<QueryScale>,
}

impl Pairs {
    /// It starts with no queries. A `top` of 0 stands for all ranks.
    pub(super) fn new(
        lambda_weight: LambdaWeight,
        RankSettings { top, normalize, normalize_scores, .. }: RankSettings,
        longest_query: usize,
    ) -> Self {
        /// Each `1 / rank` is rounded to a multiple of `1 / GRID`, so that sums of them are exact.
        const GRID: f64 = (1u64 << 48) as f64;
        let discounts = match lambda_weight {
            LambdaWeight::Ndcg | LambdaWeight::Uniform => discounts(longest_query),
            LambdaWeight::Map => {
                (1..=longest_query).map(|rank| (GRID / rank as f64).round() / GRID).collect()
            }
        };
        let top = if top == 0 { longest_query } else { top.min(longest_query) };
        Self { lambda_weight, top, normalize, normalize_scores, discounts, scales: Vec::new() }
    }

    /// The scale of a query. NDCG's `gains` are scaled to at most 1, as [`QueryScale`] assumes.
    pub(super) fn scale_query(&self, gains: &mut [f64]) -> QueryScale {
        let top = self.top.min(gains.len());
        let ideal = match self.lambda_weight {
            LambdaWeight::Ndcg => {
                divide_by_max(gains);
                ideal_dcg(&mut gains.to_vec(), &self.discounts[..top])
            }
            LambdaWeight::Map => gains.iter().sum(),
            LambdaWeight::Uniform => 1.0,
        };
        QueryScale::new(self.lambda_weight, ideal, gains.len(), top)
    }
}

/// Memory that a thread reuses from one query to the next.
#[derive(Default)]
pub(super) struct Scratch {
    sorter: Sorter,
    columns: Vec<f64>,
}

/// Computes the `derivatives` of one query's rows from their `margins` and `gains`.
pub(super) struct QueryLambdas<'a> {
    pub pairs: &'a Pairs,
    pub query: usize,
    pub margins: &'a [f64],
    pub gains: &'a [f64],
    pub derivatives: &'a mut [(f64, f64)],
    pub scratch: &'a mut Scratch,
    pub thread_pool: &'a ThreadPool,
}

impl Kernel for QueryLambdas<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn run<V: Lanes>(self) -> Result<()> {
        // Passing a constant compiles a loop for each weight, with no branch on it inside.
        match self.pairs.lambda_weight {
            LambdaWeight::Ndcg => self.run_with::<V>(LambdaWeight::Ndcg),
            LambdaWeight::Map => self.run_with::<V>(LambdaWeight::Map),
            LambdaWeight::Uniform => self.run_with::<V>(LambdaWeight::Uniform),
        }
    }
}

impl QueryLambdas<'_> {
    #[inline(always)]
    fn run_with<V: Lanes>(self, lambda_weight: LambdaWeight) -> Result<()> {
        const RANKS_PER_INTERRUPT_CHECK: usize = 256;
        let Self { pairs, query, margins, gains, derivatives, scratch, thread_pool } = self;
        let entries = margins.iter().enumerate().map(|(row, margin)| Entry::of_index(-margin, row));
        let order = scratch.sorter.sort(entries);
        let (rows, scale) = (order.len(), pairs.scales[query]);

        // Lay the rows out by rank, with a column for each field, padded to whole vectors.
        let padded_rows = rows.next_multiple_of(V::WIDTH);
        scratch.columns.clear();
        scratch.columns.resize(8 * padded_rows, 0.0);
        let mut columns = scratch.columns.chunks_exact_mut(padded_rows);
        let [margin, mantissa, exponent, gain, discount, map_terms, gradients, hessians] =
            std::array::from_fn(|_| columns.next().unwrap_or_default());
        for (rank, entry) in order.iter().enumerate() {
            margin[rank] = -entry.key;
            gain[rank] = gains[entry.index()];
        }
        discount[..rows].copy_from_slice(&pairs.discounts[..rows]);
        // With a higher discount than any rank's, the padding is the lower row of no pair.
        discount[rows..].fill(2.0);
        for start in (0..padded_rows).step_by(V::WIDTH) {
            let (mantissas, exponents) = split_exp(V::load(&margin[start..]));
            mantissas.store(&mut mantissa[start..]);
            exponents.store(&mut exponent[start..]);
        }
        if lambda_weight == LambdaWeight::Map {
            let (mut relevant_above, mut discounts_above) = (0.0, 0.0);
            for rank in 0..rows {
                map_terms[rank] = map_term(discount[rank], relevant_above, discounts_above);
                relevant_above += gain[rank];
                discounts_above += gain[rank] * discount[rank];
            }
        }

        // Pair each of the top ranks with all the ranks below it, a vector of those at a time.
        let spread = if pairs.normalize_scores { margin[0] - margin[rows - 1] } else { 0.0 };
        let divisor = PairDivisor::new(V::from(scale.resolution), V::from(spread));
        let columns = [&*margin, mantissa, exponent, gain, discount, map_terms];
        let mut lambda_sum = 0;
        for rank in 0..pairs.top.min(rows - 1) {
            let upper = read_row(
                columns,
                #[inline(always)]
                |column| V::from(column[rank]),
            );
            let [mut gradient_sums, mut hessian_sums, mut lambda_sums] = [V::from(0.0); 3];
            // Vectors start at multiples of the width, so that each load matches a store of the
            // previous rank, and the processor can forward it.
            let vectors = (rank + 1) / V::WIDTH..padded_rows / V::WIDTH;
            for start in vectors.map(|vector| vector * V::WIDTH) {
                let lower = read_row(
                    columns,
                    #[inline(always)]
                    |column| V::load(&column[start..]),
                );
                let (gradient, hessian) = lambda_weight.derivatives(upper, lower, divisor);
                (V::load(&gradients[start..]) + gradient).store(&mut gradients[start..]);
                (V::load(&hessians[start..]) + hessian).store(&mut hessians[start..]);
                gradient_sums = gradient_sums + gradient;
                hessian_sums = hessian_sums + hessian;
                lambda_sums = lambda_sums + gradient.abs();
            }
            gradients[rank] -= sum_lanes(gradient_sums);
            hessians[rank] += sum_lanes(hessian_sums);
            lambda_sum += sum_lanes(lambda_sums) as i64;
            if (rank + 1) % RANKS_PER_INTERRUPT_CHECK == 0 {
                thread_pool.check_interrupt()?;
            }
        }

        let factor = scale.factor(if pairs.normalize { lambda_sum as f64 } else { 0.0 });
        for (rank, entry) in order.iter().enumerate() {
            derivatives[entry.index()] = (gradients[rank] * factor, hessians[rank] * factor);
        }
        Ok(())
    }
}

#[inline(always)]
fn read_row<V>(columns: [&[f64]; 6], read: impl Fn(&[f64]) -> V) -> RankedRow<V> {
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

/// The lanes hold integers, so the sum is the same at any vector width.
#[inline(always)]
fn sum_lanes<V: Lanes>(lanes: V) -> f64 {
    lanes.to_array()[..V::WIDTH].iter().sum()
}
