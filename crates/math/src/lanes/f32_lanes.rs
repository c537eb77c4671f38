//! A vector of eight `f32`s, for bounds and estimates. Its results differ between processors, so no
//! model may depend on them.

use std::array::from_fn;
use std::ops::{Add, Mul, Sub};

use crate::real::operator;

/// The order in which [`F32Lanes::halves`] returns its lanes, which is the one that a single
/// shuffle gives. The permutation is its own inverse.
pub const HALVES_ORDER: [usize; 8] = [0, 1, 4, 5, 2, 3, 6, 7];
/// The maximum relative error of [`F32Lanes::rough_reciprocal`].
pub const RECIPROCAL_ERROR: f64 = 1.5 / 4096.0;

pub trait F32Lanes: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    fn new(values: [f32; 8]) -> Self;
    fn to_array(self) -> [f32; 8];
    /// The upper and the lower 32 bits, as signed numbers, in [`HALVES_ORDER`].
    fn halves(integers: [i64; 8]) -> (Self, Self);
    /// `1 / self`, within [`RECIPROCAL_ERROR`].
    fn rough_reciprocal(self) -> Self;
    /// `self - a * b`, rounded once or twice.
    fn less_product(self, a: Self, b: Self) -> Self;
    /// The larger of the two. A NaN in `other` is ignored.
    fn max(self, other: Self) -> Self;
    /// `self` in the lanes where `low <= high`, and 0 in the others.
    fn where_at_most(self, low: Self, high: Self) -> Self;
}

/// Plain loops, which compilers vectorise on any processor.
#[derive(Clone, Copy)]
pub struct Portable([f32; 8]);

operator!(Portable, Add::add, |a, b| Self(from_fn(|lane| a.0[lane] + b.0[lane])));
operator!(Portable, Sub::sub, |a, b| Self(from_fn(|lane| a.0[lane] - b.0[lane])));
operator!(Portable, Mul::mul, |a, b| Self(from_fn(|lane| a.0[lane] * b.0[lane])));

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
        let half =
            |shift| Self(from_fn(|lane| (integers[HALVES_ORDER[lane]] >> shift) as i32 as f32));
        (half(32), half(0))
    }

    #[inline(always)]
    fn rough_reciprocal(self) -> Self {
        Self(from_fn(|lane| self.0[lane].recip()))
    }

    #[inline(always)]
    fn less_product(self, a: Self, b: Self) -> Self {
        self - a * b
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(from_fn(
            |lane| if other.0[lane] > self.0[lane] { other.0[lane] } else { self.0[lane] },
        ))
    }

    #[inline(always)]
    fn where_at_most(self, low: Self, high: Self) -> Self {
        Self(from_fn(|lane| if low.0[lane] <= high.0[lane] { self.0[lane] } else { 0.0 }))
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
    fn vectors_equal_the_portable_loops_within_the_stated_error() {
        for (simd, seed) in
            Simd::available().flat_map(|simd| (0..999).map(move |seed| (simd, seed)))
        {
            let integers = from_fn(|lane| RandomKey::new(seed).draw(lane as u64) as i64);
            let vector = simd.run(EveryOperation(integers));
            let plain = EveryOperation(integers).run::<f64>();
            assert_eq!(vector[1..], plain[1..]);
            for (vector, plain) in vector[0].into_iter().zip(plain[0]) {
                assert!(f64::from(vector / plain - 1.0).abs() <= RECIPROCAL_ERROR);
            }
        }
    }
}
