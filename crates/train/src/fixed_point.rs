//! Gradients as integers. Each row's are rounded once for a tree, and every later sum is exact.

use std::ops::{Add, AddAssign, Sub};

use boskage_math::{Real, ldexp};
use boskage_runtime::{Result, ensure};
use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::params::Precision;

/// A typical row's rounded value is two to this power, or up to twice that.
const TYPICAL_BITS: i64 = 14;
/// No sum of rounded values exceeds two to this power.
const TOTAL_BITS: i64 = 62;

/// How one output's derivatives were rounded, and their totals.
#[derive(Clone, Copy)]
pub(crate) struct QuantizedOutput {
    pub scale: Scale,
    pub stats: GradientStats,
}

/// The rounded gradients and hessians of some rows. The hessian is 0 only if there are no rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct GradientPair {
    pub gradient: i64,
    pub hessian: i64,
}

impl GradientPair {
    #[inline(always)]
    pub fn to_real(self) -> (f64, f64) {
        (self.gradient as f64, self.hessian as f64)
    }
}

/// Wraps, because values that were rounded by a mistaken [`Scale`] are summed before it shows.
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

/// A row's weight as `multiplicity` copies of `unit`, so that a whole weight equals repeating the
/// row to the last bit.
#[derive(Clone, Copy, Debug)]
pub struct Weight<R> {
    /// A whole number up to 255. It is 0 only for weight 0.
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

/// How many rows one of this weight counts as.
#[inline]
pub fn multiplicity(weight: f64) -> u64 {
    Weight::of(weight).multiplicity as u64
}

/// The weighted derivatives of one copy of a row.
#[derive(Clone, Copy, Debug)]
pub struct Derivatives<R> {
    pub gradient: R,
    pub hessian: R,
    /// The row's say in what is typical, a whole number. Rows that the model is sure of have tiny
    /// gradients, and must not claim the bits that the others need.
    importance: R,
}

impl<R: Real> Derivatives<R> {
    #[inline(always)]
    pub fn new((gradient, hessian): (R, R), weight: Weight<R>) -> Self {
        let (zero, counts) = (R::from(0.0), R::from(0.0).below(weight.multiplicity));
        let importance =
            ((hessian.clamp_max(1.0) * 4096.0).round_ties_even() + 1.0) * weight.multiplicity;
        Self {
            gradient: R::select(counts, gradient * weight.unit, zero),
            hessian: R::select(counts, hessian * weight.unit, zero),
            importance: R::select(counts, importance, zero),
        }
    }

    /// What `value`, the gradient or the hessian, adds to its [`Magnitude`]: a weight and an
    /// exponent. Zero has no size, and so no weight.
    #[inline(always)]
    pub fn magnitude(self, value: R) -> (R, R) {
        (
            R::select(R::from(0.0).below(value.abs()), self.importance, R::from(0.0)),
            value.exponent(),
        )
    }

    /// Whole numbers, for the factors of a [`Scale`]. The row adds each `multiplicity` times.
    #[inline(always)]
    pub fn rounded(self, factors: (R, R)) -> (R, R) {
        (
            (self.gradient * factors.0).round_ties_even(),
            (self.hessian * factors.1).round_ties_even().clamp_min(1.0),
        )
    }
}

/// How large some values are: their weighted geometric mean, which an outlier barely moves, and
/// their largest. Both are kept as binary exponents, which merge exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Magnitude {
    pub weight: i64,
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

    fn scale(self, count_bits: i64, precision: Precision) -> i32 {
        let Some(typical) = self.weighted_exponents.checked_div_euclid(self.weight) else {
            return 0;
        };
        let most_that_fit = TOTAL_BITS - count_bits - (self.max_exponent + 1);
        let wanted = if precision == Precision::Full { i64::MAX } else { TYPICAL_BITS - typical };
        wanted.min(most_that_fit).clamp(-1022, 1023) as i32
    }
}

/// What one pass over the rows learns of one output's derivatives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct GradientStats {
    pub gradient: Magnitude,
    pub hessian: Magnitude,
    /// This and the next hold only if the pass used the right [`Scale`].
    pub totals: GradientPair,
    pub smallest_hessian: i64,
}

impl GradientStats {
    pub const NONE: Self = Self {
        gradient: Magnitude::NONE,
        hessian: Magnitude::NONE,
        totals: GradientPair { gradient: 0, hessian: 0 },
        smallest_hessian: i64::MAX,
    };

    /// The summaries of all the parts together, output by output.
    pub fn merge_all(
        outputs: usize,
        parts: impl IntoIterator<Item = impl AsRef<[Self]>>,
    ) -> Vec<Self> {
        let mut merged = vec![Self::NONE; outputs];
        for part in parts {
            merged.iter_mut().zip(part.as_ref()).for_each(|(all, more)| all.merge(more));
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

/// The multiplicities of the rows in a round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct RowCount {
    pub rows: u64,
    pub copies: u64,
    pub max_copies: u64,
}

impl RowCount {
    #[inline]
    pub fn merged(self, other: Self) -> Self {
        let max_copies = self.max_copies.max(other.max_copies);
        Self { rows: self.rows + other.rows, copies: self.copies + other.copies, max_copies }
    }
}

/// The powers of two that one tree's gradients and hessians are multiplied by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scale {
    pub gradient: i32,
    pub hessian: i32,
    /// Whether a row's values may need more than 31 bits. Only their storage depends on it.
    pub wide: bool,
}

impl Scale {
    pub fn choose(stats: &GradientStats, count: RowCount, precision: Precision) -> Result<Self> {
        let (gradient, hessian) = (stats.gradient, stats.hessian);
        ensure!(
            gradient.max_exponent.max(hessian.max_exponent) < 1024,
            Data,
            "the gradients have overflowed; lower learning_rate, or scale the labels and weights down"
        );
        let bits = |count: u64| i64::from(count.next_power_of_two().ilog2());
        let [g, h] = [gradient, hessian].map(|size| size.scale(bits(count.copies), precision));
        let top = (gradient.max_exponent + i64::from(g)).max(hessian.max_exponent + i64::from(h));
        Ok(Self { gradient: g, hessian: h, wide: top + 1 + bits(count.max_copies) > 30 })
    }

    #[inline]
    pub fn factors(self) -> (f64, f64) {
        (ldexp(1.0, self.gradient), ldexp(1.0, self.hessian))
    }

    /// The power of two that takes a leaf value to the units of rounded sums.
    pub fn value_exponent(self) -> i32 {
        self.gradient - self.hessian
    }

    /// The power of two that takes a gain to the units of rounded sums.
    pub fn gain_exponent(self) -> i32 {
        2 * self.gradient - self.hessian
    }
}
