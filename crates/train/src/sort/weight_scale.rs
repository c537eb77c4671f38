//! Weights as integers, so that their sums are exact.

use boskage_math::{Real, ldexp};
use boskage_runtime::Result;

use super::Shard;
use crate::fixed_point::Weight;

/// The power of two that some weights are multiplied by: the greatest under which their sum over
/// all shards is sure to fit 62 bits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WeightScale {
    pub exponent: i32,
    factor: f64,
}

impl WeightScale {
    /// For the weights at the indices below `count`.
    pub(crate) fn for_weights(
        count: usize,
        weight: impl Fn(usize) -> Weight<f64> + Sync,
        shard: Shard,
    ) -> Result<Self> {
        let merge = |a: (f64, u64), b: (f64, u64)| (a.0.clamp_min(b.0), a.1 + b.1);
        let spans = shard.fold_chunks(
            count,
            #[inline(always)]
            |leaf_ranges, index| {
                let Weight { multiplicity, unit } = weight(index);
                *leaf_ranges = merge(*leaf_ranges, (unit, multiplicity as u64));
                Ok(())
            },
        )?;
        let shards = shard.context.collective.share(spans.into_iter().fold((0.0, 0), merge))?;
        let (top, copies) = shards.into_iter().fold((0.0, 0), merge);
        let copy_bits = copies.next_power_of_two().ilog2() as i32;
        let exponent = (61 - copy_bits - top.exponent() as i32).min(1023);
        Ok(Self { exponent, factor: ldexp(1.0, exponent) })
    }

    /// A whole weight gives exactly what its copies would.
    #[inline(always)]
    pub(crate) fn quantize(self, weight: Weight<f64>) -> i64 {
        (weight.unit * self.factor + 0.5) as i64 * weight.multiplicity as i64
    }

    /// The weight that `whole` stands for.
    #[inline(always)]
    pub(crate) fn dequantize(self, whole: i64) -> f64 {
        whole as f64 / self.factor
    }
}
