//! Sorting and selection over all shards, for the losses and metrics that depend on the order of the
//! rows: ranking, survival, quantiles, and areas under curves.
//!
//! Every shard of a fit makes the same calls. No result depends on the threads, the instruction set,
//! or how the rows are divided among shards, as long as each query lies within one shard.

pub(crate) mod bucket_sort;
pub(crate) mod prefix_sums;
pub mod quantiles;
pub(crate) mod weight_scale;

use boskage_collective::ShardContext;
use boskage_math::Simd;
use boskage_runtime::{Result, ThreadPool, chunk_ranges, ensure};

use crate::fixed_point::Weight;

pub(crate) const ROWS_PER_TASK: usize = 1 << 15;

/// One shard's rows. Those of weight 0 take no part in anything, whatever their labels.
#[derive(Clone, Copy)]
pub struct Shard<'a> {
    pub weights: Option<&'a [f64]>,
    pub context: &'a ShardContext,
    pub thread_pool: &'a ThreadPool,
}

impl Shard<'_> {
    #[inline(always)]
    pub(crate) fn has_weight(self, row: usize) -> bool {
        self.weights.is_none_or(|weights| weights[row] > 0.0)
    }

    #[inline(always)]
    pub(crate) fn weight(self, row: usize) -> Weight<f64> {
        match self.weights {
            Some(weights) => Weight::of(weights[row]),
            None => Weight::ONE,
        }
    }

    /// Calls `step` for each index below `count`, and returns the state of each span of them.
    pub(crate) fn fold_chunks<T: Default + Send>(
        self,
        count: usize,
        step: impl Fn(&mut T, usize) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let simd = Simd::best();
        self.thread_pool.try_map(chunk_ranges(0..count, ROWS_PER_TASK), |span| {
            simd.inline(
                #[inline(always)]
                || {
                    let mut state = T::default();
                    for index in span {
                        step(&mut state, index)?;
                    }
                    Ok(state)
                },
            )
        })
    }

    /// Gives each row the `derivatives` at its place among them, or else zeros.
    pub(crate) fn scatter(
        self,
        derivatives: &[(f64, f64)],
        places: &[u32],
        gradients: &mut [f64],
        hessians: &mut [f64],
    ) -> Result<()> {
        let chunk_ranges =
            gradients.chunks_mut(ROWS_PER_TASK).zip(hessians.chunks_mut(ROWS_PER_TASK));
        self.thread_pool.map(
            chunk_ranges.zip(places.chunks(ROWS_PER_TASK)),
            |((gradients, hessians), places)| {
                for ((gradient, hessian), &place) in gradients.iter_mut().zip(hessians).zip(places)
                {
                    (*gradient, *hessian) =
                        derivatives.get(place as usize).copied().unwrap_or_default();
                }
            },
        )?;
        Ok(())
    }
}

/// Refuses a score that has no place in any order.
#[inline(always)]
pub(crate) fn checked_score(score: f64, row: usize) -> Result<f64> {
    ensure!(!score.is_nan(), Row(row), "the score has overflowed; lower learning_rate");
    Ok(score)
}
