//! Eight `f32`s, for estimates. Processors differ in the results, so no model may depend on them.

use std::array::from_fn;
use std::ops::{Add, Mul, Sub};

use crate::real::operator;

/// The order in which one shuffle takes integers apart. It is its own inverse.
pub const HALVES_ORDER: [usize; 8] = [0, 1, 4, 5, 2, 3, 6, 7];
/// As a share of the result.
pub const RECIPROCAL_ERROR: f64 = 1.5 / 4096.0;

pub trait F32Lanes: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    fn new(values: [f32; 8]) -> Self;
    fn to_array(self) -> [f32; 8];
    /// The upper and the lower 32 bits, as signed numbers, in [`HALVES_ORDER`].
    fn halves(integers: [i64; 8]) -> (Self, Self);
    /// Within [`RECIPROCAL_ERROR`].
    fn rough_reciprocal(self) -> Self;
    /// `self - a * b`, rounded once or twice.
    fn less_product(self, a: Self, b: Self) -> Self;
    /// A NaN in `other` is passed over.
    fn max(self, other: Self) -> Self;
    /// 0 in the other lanes.
    fn where_at_most(self, low: Self, high: Self) -> Self;
}

/// Compilers make vectors of these loops on any processor.
#[derive(Clone, Copy)]
pub struct Portable([f32; 8]);

operator!(Portable, Add::add, |a, b| Self(from_fn(|at| a.0[at] + b.0[at])));
operator!(Portable, Sub::sub, |a, b| Self(from_fn(|at| a.0[at] - b.0[at])));
operator!(Portable, Mul::mul, |a, b| Self(from_fn(|at| a.0[at] * b.0[at])));

impl F32Lanes for Portable {
    #[inline(always)]
    fn new(values: [f32; 8]) -> Self {
        Self(values)
    }

    #[inline(always)]
    fn to_array(self) -> [f32; 8] {
        self.0
    }

    #[inline(always)]
    fn halves(integers: [i64; 8]) -> (Self, Self) {
        let half = |shift| Self(from_fn(|at| (integers[HALVES_ORDER[at]] >> shift) as i32 as f32));
        (half(32), half(0))
    }

    #[inline(always)]
    fn rough_reciprocal(self) -> Self {
        Self(from_fn(|at| self.0[at].recip()))
    }

    #[inline(always)]
    fn less_product(self, a: Self, b: Self) -> Self {
        self - a * b
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(from_fn(|at| if other.0[at] > self.0[at] { other.0[at] } else { self.0[at] }))
    }

    #[inline(always)]
    fn where_at_most(self, low: Self, high: Self) -> Self {
        Self(from_fn(|at| if low.0[at] <= high.0[at] { self.0[at] } else { 0.0 }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Kernel, Lanes, RandomKey, Simd};

    struct EveryOperation([i64; 8]);

    impl Kernel for EveryOperation {
        type Output = [[f32; 8]; 5];

        fn run<V: Lanes>(self) -> Self::Output {
            let ((a, b), two) = (V::F32::halves(self.0), V::F32::new([2.0; 8]));
            let mixed = ((a + b) * (a - b)).max(b).where_at_most(a, b);
            [b.rough_reciprocal(), a, b, mixed, a.less_product(two, b)].map(F32Lanes::to_array)
        }
    }

    #[test]
    fn vectors_equal_the_portable_loops_but_for_the_stated_error() {
        for (simd, seed) in Simd::available().flat_map(|it| (0..999).map(move |seed| (it, seed))) {
            let integers = from_fn(|at| RandomKey::new(seed).draw(at as u64) as i64);
            let ours = simd.run(EveryOperation(integers));
            let plain = EveryOperation(integers).run::<f64>();
            assert_eq!(ours[1..], plain[1..]);
            for (ours, plain) in ours[0].into_iter().zip(plain[0]) {
                assert!(f64::from(ours / plain - 1.0).abs() <= RECIPROCAL_ERROR);
            }
        }
    }
}
