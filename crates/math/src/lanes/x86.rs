//! What the AVX2 and AVX-512 vectors have in common, given the names of their intrinsics.

use std::arch::x86_64::*;

use super::F32Lanes;
use crate::real::operator;

/// Defines a vector of `f64`s and one of `i64`s, with their operators and conversions from scalars.
macro_rules! vector_types {
    (
        $reals:ident($real_register:ty) { $splat:ident, $add:ident, $sub:ident, $mul:ident, $div:ident, $xor:ident }
        $integers:ident($integer_register:ty) { $splat_integer:ident, $add_integer:ident, $sub_integer:ident }
    ) => {
        #[derive(Clone, Copy)]
        struct $reals($real_register);

        #[derive(Clone, Copy)]
        struct $integers($integer_register);

        impl From<f64> for $reals {
            #[inline(always)]
            fn from(value: f64) -> Self {
                Self(intrinsic!($splat(value)))
            }
        }

        impl From<i64> for $integers {
            #[inline(always)]
            fn from(value: i64) -> Self {
                Self(intrinsic!($splat_integer(value)))
            }
        }

        impl std::ops::Neg for $reals {
            type Output = Self;
            #[inline(always)]
            fn neg(self) -> Self {
                Self(intrinsic!($xor(self.0, $splat(-0.0))))
            }
        }

        operator!($reals, Add::add, |a, b| Self(intrinsic!($add(a.0, b.0))));
        operator!($reals, Sub::sub, |a, b| Self(intrinsic!($sub(a.0, b.0))));
        operator!($reals, Mul::mul, |a, b| Self(intrinsic!($mul(a.0, b.0))));
        operator!($reals, Div::div, |a, b| Self(intrinsic!($div(a.0, b.0))));
        operator!($integers, Add::add, |a, b| Self(intrinsic!($add_integer(a.0, b.0))));
        operator!($integers, Sub::sub, |a, b| Self(intrinsic!($sub_integer(a.0, b.0))));
        $crate::real::constant_operands!($reals);
    };
}

/// Calls intrinsics from a method of one of the vector types.
macro_rules! intrinsic {
    ($call:expr) => {
        // SAFETY: other code reaches these types and functions only through the `Lanes` that a `run`
        // hands out, and that is called only on a processor that has its instructions. Pointers
        // come from slices that were cut to the vector's width.
        unsafe { $call }
    };
}

/// [`Lanes::compress`](super::Lanes::compress) in one shuffle.
#[inline(always)]
pub(super) fn compress(items: [u16; 8], mask: u8) -> [u16; 8] {
    let order = bytemuck::cast(super::COMPRESS_SHUFFLES[usize::from(mask)]);
    bytemuck::cast(intrinsic!(_mm_shuffle_epi8(bytemuck::cast(items), order)))
}

#[derive(Clone, Copy)]
pub(super) struct F32x8(__m256);

operator!(F32x8, Add::add, |a, b| Self(intrinsic!(_mm256_add_ps(a.0, b.0))));
operator!(F32x8, Sub::sub, |a, b| Self(intrinsic!(_mm256_sub_ps(a.0, b.0))));
operator!(F32x8, Mul::mul, |a, b| Self(intrinsic!(_mm256_mul_ps(a.0, b.0))));

impl F32Lanes for F32x8 {
    #[inline(always)]
    fn new(values: [f32; 8]) -> Self {
        Self(bytemuck::cast(values))
    }

    #[inline(always)]
    fn to_array(self) -> [f32; 8] {
        bytemuck::cast(self.0)
    }

    #[inline(always)]
    fn halves(integers: [i64; 8]) -> (Self, Self) {
        let [a, b]: [__m256; 2] = bytemuck::cast(integers);
        let upper = intrinsic!(_mm256_castps_si256(_mm256_shuffle_ps::<0b11_01_11_01>(a, b)));
        let lower = intrinsic!(_mm256_castps_si256(_mm256_shuffle_ps::<0b10_00_10_00>(a, b)));
        intrinsic!((Self(_mm256_cvtepi32_ps(upper)), Self(_mm256_cvtepi32_ps(lower))))
    }

    #[inline(always)]
    fn rough_reciprocal(self) -> Self {
        Self(intrinsic!(_mm256_rcp_ps(self.0)))
    }

    #[inline(always)]
    fn less_product(self, a: Self, b: Self) -> Self {
        Self(intrinsic!(_mm256_fnmadd_ps(a.0, b.0, self.0)))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(intrinsic!(_mm256_max_ps(other.0, self.0)))
    }

    #[inline(always)]
    fn where_at_most(self, low: Self, high: Self) -> Self {
        Self(intrinsic!(_mm256_and_ps(self.0, _mm256_cmp_ps::<_CMP_LE_OQ>(low.0, high.0))))
    }
}

pub(super) use {intrinsic, vector_types};
