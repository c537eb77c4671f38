//! What the AVX2 and AVX-512 vectors have in common, given the names of their intrinsics.

/// Defines `Reals` and `Wholes`, with their operators and conversions from scalars.
macro_rules! vector_types {
    (
        Reals($reals:ty) { $splat:ident, $add:ident, $sub:ident, $mul:ident, $div:ident, $xor:ident }
        Wholes($wholes:ty) { $splat_whole:ident, $add_whole:ident, $sub_whole:ident }
    ) => {
        #[derive(Clone, Copy)]
        struct Reals($reals);

        #[derive(Clone, Copy)]
        struct Wholes($wholes);

        impl From<f64> for Reals {
            #[inline(always)]
            fn from(value: f64) -> Self {
                Self(intrinsic!($splat(value)))
            }
        }

        impl From<i64> for Wholes {
            #[inline(always)]
            fn from(value: i64) -> Self {
                Self(intrinsic!($splat_whole(value)))
            }
        }

        impl std::ops::Neg for Reals {
            type Output = Self;
            #[inline(always)]
            fn neg(self) -> Self {
                Self(intrinsic!($xor(self.0, $splat(-0.0))))
            }
        }

        operator!(Reals, Add::add, |a, b| Self(intrinsic!($add(a.0, b.0))));
        operator!(Reals, Sub::sub, |a, b| Self(intrinsic!($sub(a.0, b.0))));
        operator!(Reals, Mul::mul, |a, b| Self(intrinsic!($mul(a.0, b.0))));
        operator!(Reals, Div::div, |a, b| Self(intrinsic!($div(a.0, b.0))));
        operator!(Wholes, Add::add, |a, b| Self(intrinsic!($add_whole(a.0, b.0))));
        operator!(Wholes, Sub::sub, |a, b| Self(intrinsic!($sub_whole(a.0, b.0))));
        $crate::real::constant_operands!(Reals);
    };
}

/// Calls intrinsics from a method of one of the vector types.
macro_rules! intrinsic {
    ($call:expr) => {
        // SAFETY: a vector type is private to its module, where only `run` hands it out, and `run`
        // is called only on a processor that has its instructions. Pointers come from slices that
        // were cut to the vector's width.
        unsafe { $call }
    };
}

/// [`Lanes::compress`](super::Lanes::compress) in one shuffle.
#[inline(always)]
pub(super) fn compress(items: [u16; 8], mask: u8) -> [u16; 8] {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_shuffle_epi8};
    let order = super::SET_BITS[usize::from(mask)].as_ptr().cast();
    intrinsic!(std::mem::transmute(_mm_shuffle_epi8(
        _mm_loadu_si128(items.as_ptr().cast()),
        _mm_loadu_si128(order)
    )))
}

pub(super) use {intrinsic, vector_types};
