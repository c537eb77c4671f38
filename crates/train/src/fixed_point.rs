//! Quantized gradients: each row's gradient and hessian are rounded to integers once for each tree.
//!
//! Integer sums are exact, so their order does not matter. That is why the model does not depend on the
//! number of threads, the instruction set, the device, or how the rows are divided among shards.
//!
//! Shi et al. 2022 quantize to a few bits with stochastic rounding, for speed. Our aim is
//! reproducibility, so we round to the nearest integer and keep about 15 bits for a typical row:
//!
//! 1. A pass over the rows measures the [`Magnitude`] of the gradients and of the hessians.
//! 2. [`Scale::choose`] derives a power of two for each from that.
//! 3. A row contributes `multiplicity * round(derivative * unit * 2^scale)`; see [`Weight`].
//!
//! A back end does steps 1 and 3 in one pass with a guessed scale, which is repeated if step 2 then
//! gives a different one.

use std::ops::{Add, AddAssign, Sub};

use boskage_math::{Real, ldexp};
use boskage_runtime::{Result, ensure};
use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::params::Precision;

/// A typical row's quantized value lies between `2^TYPICAL_BITS` and twice that.
pub const TYPICAL_BITS: i64 = 14;
/// No sum of quantized values exceeds `2^TOTAL_BITS`.
pub const TOTAL_BITS: i64 = 62;
/// A row's quantized values are stored in 32 bits if none can exceed `2^NARROW_BITS`.
pub const NARROW_BITS: i64 = 30;

/// The scale at which one output's derivatives were quantized, and their statistics at that scale.
#[derive(Clone, Copy)]
pub struct QuantizedOutput {
    pub scale: Scale,
    pub stats: GradientStats,
}

/// The sums of the quantized gradients and hessians of some rows. The hessian sum is 0 only if there
/// are no rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct GradientPair {
    pub gradient: i64,
    pub hessian: i64,
}

impl GradientPair {
    /// Returns `(gradient, hessian)`, still in quantized units.
    #[inline(always)]
    pub fn to_real(self) -> (f64, f64) {
        (self.gradient as f64, self.hessian as f64)
    }
}

/// Addition wraps, because a pass with a wrongly guessed [`Scale`] may overflow. Its sums are discarded.
impl Add for GradientPair {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let gradient = self.gradient.wrapping_add(other.gradient);
        Self { gradient, hessian: self.hessian.wrapping_add(other.hessian) }
    }
}

impl AddAssign for GradientPair {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for GradientPair {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { gradient: self.gradient - other.gradient, hessian: self.hessian - other.hessian }
    }
}

/// A row's weight, factored as `multiplicity * unit`. The row counts as `multiplicity` copies, each of
/// weight `unit`, so an integer weight up to 255 gives exactly the same sums as repeating the row.
#[derive(Clone, Copy, Debug)]
pub struct Weight<R> {
    /// `clamp(round(weight), 1, 255)`, or 0 for the weight 0.
    pub multiplicity: R,
    pub unit: R,
}

impl Weight<f64> {
    pub(crate) const ONE: Self = Self { multiplicity: 1.0, unit: 1.0 };
}

impl<R: Real> Weight<R> {
    #[inline(always)]
    pub fn of(weight: R) -> Self {
        let copies = weight.round_ties_even().clamp_min(1.0).clamp_max(255.0);
        let multiplicity = R::select(R::from(0.0).below(weight), copies, R::from(0.0));
        Self { multiplicity, unit: weight / copies }
    }
}

/// The number of copies that a row of this weight counts as.
#[inline]
pub fn multiplicity(weight: f64) -> u64 {
    Weight::of(weight).multiplicity as u64
}

/// The weighted gradient and hessian of one copy of a row, before they are quantized.
#[derive(Clone, Copy, Debug)]
pub struct Derivatives<R> {
    pub gradient: R,
    pub hessian: R,
    /// The row's weight in the mean of a [`Magnitude`]: an integer that grows with its hessian. Rows
    /// that the model is already sure of have tiny gradients and hessians. If they counted equally,
    /// the scale would spend on them the bits that the other rows need.
    importance: R,
}

impl<R: Real> Derivatives<R> {
    /// Applies the `weight` to what a loss returns. A row of weight 0 gets zeros even if that is NaN.
    #[inline(always)]
    pub fn new((gradient, hessian): (R, R), weight: Weight<R>) -> Self {
        let zero = R::from(0.0);
        let has_weight = R::from(0.0).below(weight.multiplicity);
        let row = Self::unweighted((gradient, hessian));
        Self {
            gradient: R::select(has_weight, row.gradient * weight.unit, zero),
            hessian: R::select(has_weight, row.hessian * weight.unit, zero),
            importance: R::select(has_weight, row.importance * weight.multiplicity, zero),
        }
    }

    /// For a row of weight 1.
    #[inline(always)]
    pub fn unweighted((gradient, hessian): (R, R)) -> Self {
        let importance = (hessian.clamp_max(1.0) * 4096.0).round_ties_even() + 1.0;
        Self { gradient, hessian, importance }
    }

    /// The `(weight, exponent)` that `value`, this row's gradient or hessian, adds to a [`Magnitude`].
    /// Zero has no meaningful exponent, so it gets the weight 0.
    #[inline(always)]
    pub fn magnitude(self, value: R) -> (R, R) {
        let is_nonzero = R::from(0.0).below(value.abs());
        (R::select(is_nonzero, self.importance, R::from(0.0)), value.exponent())
    }

    /// The quantized `(gradient, hessian)` for the given [`Scale::factors`]. The hessian is at least 1,
    /// so that no row can vanish from a histogram.
    #[inline(always)]
    pub fn rounded(self, (gradient_factor, hessian_factor): (R, R)) -> (R, R) {
        (
            (self.gradient * gradient_factor).round_ties_even(),
            (self.hessian * hessian_factor).round_ties_even().clamp_min(1.0),
        )
    }
}

/// The typical and the maximum size of some values, as binary exponents, which merge exactly.
///
/// The typical exponent is `weighted_exponents / weight`. That is the logarithm of a weighted geometric
/// mean, which an outlier barely moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Magnitude {
    /// The sum of the values' weights.
    pub weight: i64,
    /// The sum of `weight * exponent` over the values.
    pub weighted_exponents: i64,
    pub max_exponent: i64,
}

impl Magnitude {
    const NONE: Self = Self { weight: 0, weighted_exponents: 0, max_exponent: -1023 };

    #[inline]
    fn merge(&mut self, other: Self) {
        self.weight = self.weight.wrapping_add(other.weight);
        self.weighted_exponents = self.weighted_exponents.wrapping_add(other.weighted_exponents);
        self.max_exponent = self.max_exponent.max(other.max_exponent);
    }

    /// The power of two to multiply the values by, if at most `2^count_bits` of them are summed.
    fn scale_exponent(self, count_bits: i64, precision: Precision) -> i32 {
        let Some(typical_exponent) = self.weighted_exponents.checked_div_euclid(self.weight) else {
            return 0; // All the values are zero.
        };
        // Every value is below `2^(max_exponent + 1)`.
        let max_that_fits = TOTAL_BITS - count_bits - (self.max_exponent + 1);
        let exponent = match precision {
            Precision::Auto => max_that_fits.min(TYPICAL_BITS - typical_exponent),
            Precision::Full => max_that_fits,
        };
        // The factor itself must be a normal `f64`.
        exponent.clamp(-1022, 1023) as i32
    }
}

/// What one pass over the rows finds out about one output's gradients and hessians.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct GradientStats {
    pub gradient: Magnitude,
    pub hessian: Magnitude,
    /// The sums of the quantized values. They are valid only if the pass used the right [`Scale`].
    pub totals: GradientPair,
    /// The minimum quantized hessian of one copy of a row, under the same condition.
    pub smallest_hessian: i64,
}

impl GradientStats {
    /// The statistics of no rows.
    pub const NONE: Self = Self {
        gradient: Magnitude::NONE,
        hessian: Magnitude::NONE,
        totals: GradientPair { gradient: 0, hessian: 0 },
        smallest_hessian: i64::MAX,
    };

    /// Merges the statistics of disjoint sets of rows. Each part has one entry for each output.
    pub fn merge_all(
        outputs: usize,
        parts: impl IntoIterator<Item = impl AsRef<[Self]>>,
    ) -> Vec<Self> {
        let mut merged = vec![Self::NONE; outputs];
        for part in parts {
            for (total, stats) in merged.iter_mut().zip(part.as_ref()) {
                total.merge(stats);
            }
        }
        merged
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.gradient.merge(other.gradient);
        self.hessian.merge(other.hessian);
        self.totals += other.totals;
        self.smallest_hessian = self.smallest_hessian.min(other.smallest_hessian);
    }
}

/// The size of the sample of rows that a tree is trained on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct RowCount {
    pub rows: u64,
    /// The sum of the rows' multiplicities; see [`Weight`].
    pub copies: u64,
    /// The maximum multiplicity.
    pub max_copies: u64,
}

impl RowCount {
    #[inline]
    pub fn merged(self, other: Self) -> Self {
        let max_copies = self.max_copies.max(other.max_copies);
        Self { rows: self.rows + other.rows, copies: self.copies + other.copies, max_copies }
    }
}

/// Gradients are multiplied by `2^gradient` and hessians by `2^hessian` before they are rounded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scale {
    pub gradient: i32,
    pub hessian: i32,
    /// Whether a row's quantized values may not fit in an `i32`. Only their storage depends on it.
    pub wide: bool,
}

impl Scale {
    /// The scale that gives a typical row the `precision` asked for, as far as no sum can overflow.
    pub fn choose(stats: &GradientStats, count: RowCount, precision: Precision) -> Result<Self> {
        // Infinities and NaN have the exponent 1024.
        ensure!(
            stats.gradient.max_exponent.max(stats.hessian.max_exponent) < 1024,
            Data,
            "the gradients have overflowed; lower learning_rate, or scale the labels and weights down"
        );
        let ceil_log2 = |count: u64| i64::from(count.next_power_of_two().ilog2());
        let gradient = stats.gradient.scale_exponent(ceil_log2(count.copies), precision);
        let hessian = stats.hessian.scale_exponent(ceil_log2(count.copies), precision);

        let max_scaled_exponent = i64::max(
            stats.gradient.max_exponent + i64::from(gradient),
            stats.hessian.max_exponent + i64::from(hessian),
        );
        let bits_per_row = max_scaled_exponent + 1 + ceil_log2(count.max_copies);
        Ok(Self { gradient, hessian, wide: bits_per_row > NARROW_BITS })
    }

    /// Returns `(2^gradient, 2^hessian)`.
    #[inline]
    pub fn factors(self) -> (f64, f64) {
        (ldexp(1.0, self.gradient), ldexp(1.0, self.hessian))
    }

    /// A leaf value `-G / H` of quantized sums is `2^value_exponent` times the true one.
    pub fn value_exponent(self) -> i32 {
        self.gradient - self.hessian
    }

    /// A gain `G^2 / H` of quantized sums is `2^gain_exponent` times the true one.
    pub fn gain_exponent(self) -> i32 {
        2 * self.gradient - self.hessian
    }
}
