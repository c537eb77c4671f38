//! Sorting and selection, for the losses and metrics that depend on the order of the rows: ranking,
//! survival, quantiles, and areas under curves.
//!
//! Every shard of a fit makes the same calls. No result depends on the threads, the instruction set,
//! or how the rows are divided among shards, as long as each query lies within one shard.

pub(crate) mod bucket_sort;
pub mod ordered_pairs;
pub(crate) mod prefix_sums;
pub mod quantiles;
pub mod weight_scale;

use boskage_collective::ShardContext;
use boskage_math::{ExactSum, Simd};
use boskage_runtime::{Error, Result, ThreadPool, chunk_ranges, error};

use crate::fixed_point::Weight;

pub(crate) const ROWS_PER_TASK: usize = 1 << 15;

/// The weights of one shard's rows, with the threads and the collective that process them.
#[derive(Clone, Copy)]
pub struct Shard<'a> {
    /// `None` if every row has the weight 1.
    pub weights: Option<&'a [f64]>,
    pub context: &'a ShardContext,
    pub thread_pool: &'a ThreadPool,
}

impl Shard<'_> {
    /// A row of weight 0 must be skipped entirely, because its label may be invalid.
    #[inline(always)]
    pub(crate) fn has_weight(self, row: usize) -> bool {
        self.weights.is_none_or(|weights| weights[row] > 0.0)
    }

    /// Those of the shard's first `rows` that have weight.
    pub(crate) fn rows_with_weight(self, rows: usize) -> Vec<u32> {
        (0..rows as u32).filter(|&row| self.has_weight(row as usize)).collect()
    }

    #[inline(always)]
    pub(crate) fn weight(self, row: usize) -> Weight<f64> {
        match self.weights {
            Some(weights) => Weight::of(weights[row]),
            None => Weight::ONE,
        }
    }

    /// A parallel fold over the indices `0..count`. Each chunk of [`ROWS_PER_TASK`] indices has its own
    /// state, which starts as the default. Returns the chunks' states in order.
    pub(crate) fn fold_chunks<T: Default + Send>(
        self,
        count: usize,
        step: impl Fn(&mut T, usize) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let simd = Simd::best();
        self.thread_pool.try_map(chunk_ranges(0..count, ROWS_PER_TASK), |chunk| {
            simd.inline(
                #[inline(always)]
                || {
                    let mut state = T::default();
                    for index in chunk {
                        step(&mut state, index)?;
                    }
                    Ok(state)
                },
            )
        })
    }

    /// The sum of every shard's `parts`.
    pub(crate) fn total(self, parts: &[ExactSum]) -> Result<ExactSum> {
        let mut total = ExactSum::default();
        parts.iter().for_each(|part| total.merge(part));
        self.context.collective.sum_exactly(std::slice::from_mut(&mut total))?;
        Ok(total)
    }

    /// Puts `(gradient, hessian)` pairs that were computed in another order back in row order. A row
    /// gets `derivatives[index_of_row[row]]`, or zeros if that index is out of bounds.
    pub(crate) fn scatter(
        self,
        derivatives: &[(f64, f64)],
        index_of_row: &[u32],
        gradients: &mut [f64],
        hessians: &mut [f64],
    ) -> Result<()> {
        let chunks = gradients
            .chunks_mut(ROWS_PER_TASK)
            .zip(hessians.chunks_mut(ROWS_PER_TASK))
            .zip(index_of_row.chunks(ROWS_PER_TASK));
        self.thread_pool.map(chunks, |((gradients, hessians), indices)| {
            for ((gradient, hessian), &index) in gradients.iter_mut().zip(hessians).zip(indices) {
                (*gradient, *hessian) =
                    derivatives.get(index as usize).copied().unwrap_or_default();
            }
        })?;
        Ok(())
    }
}

/// Refuses a score that is NaN, which cannot be sorted.
#[inline(always)]
pub(crate) fn checked_score(score: f64, row: usize) -> Result<f64> {
    if score.is_nan() { Err(overflowed_score(row)) } else { Ok(score) }
}

/// The error for a row whose score is NaN.
#[cold]
pub fn overflowed_score(row: usize) -> Error {
    error!(Row(row), "the score has overflowed; lower learning_rate")
}
