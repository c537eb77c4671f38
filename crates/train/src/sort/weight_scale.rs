//! Quantizes row weights to integers, so that their sums are exact in any order.

use boskage_math::{Real, ldexp};
use boskage_runtime::Result;
use serde::{Deserialize, Serialize};

use super::Shard;
use crate::fixed_point::Weight;

/// The factor `2^exponent` that weights are multiplied by before they are rounded. It is the greatest
/// one under which their sum over all shards is sure to fit in 62 bits.
#[derive(Clone, Copy, Debug)]
pub struct WeightScale {
    pub(crate) exponent: i32,
    pub factor: f64,
    reciprocal: f64,
}

/// Some weights add up to at most `max_unit * copies`.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct SumBound {
    max_unit: f64,
    copies: u64,
}

impl SumBound {
    #[inline(always)]
    fn merged(self, other: Self) -> Self {
        Self {
            max_unit: self.max_unit.clamp_min(other.max_unit),
            copies: self.copies + other.copies,
        }
    }
}

impl WeightScale {
    /// The scale for `weight(0), ..., weight(count - 1)`, together with the other shards' weights.
    pub(crate) fn for_weights(
        count: usize,
        weight: impl Fn(usize) -> Weight<f64> + Sync,
        shard: Shard,
    ) -> Result<Self> {
        let by_chunk = shard.fold_chunks(
            count,
            #[inline(always)]
            |bound: &mut SumBound, index| {
                let Weight { multiplicity, unit } = weight(index);
                *bound = bound.merged(SumBound { max_unit: unit, copies: multiplicity as u64 });
                Ok(())
            },
        )?;
        let merge =
            |bounds: Vec<SumBound>| bounds.into_iter().fold(SumBound::default(), SumBound::merged);
        let SumBound { max_unit, copies } = merge(shard.context.collective.share(merge(by_chunk))?);

        let copy_bits = copies.next_power_of_two().ilog2() as i32;
        let unit_bits = max_unit.exponent() as i32 + 1;
        let exponent = (62 - copy_bits - unit_bits).min(1023);
        Ok(Self { exponent, factor: ldexp(1.0, exponent), reciprocal: ldexp(1.0, -exponent) })
    }

    /// Rounds one copy and then multiplies, so an integer weight equals repeating the row.
    #[inline(always)]
    pub(crate) fn quantize(self, weight: Weight<f64>) -> i64 {
        (weight.unit * self.factor + 0.5) as i64 * weight.multiplicity as i64
    }

    /// The real weight that a quantized weight, or a sum of them, stands for.
    #[inline(always)]
    pub(crate) fn dequantize(self, quantized: i64) -> f64 {
        quantized as f64 * self.reciprocal
    }
}
