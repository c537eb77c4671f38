//! The number trait that formulas are written over.

use std::ops::{Add, BitAnd, Div, Mul, Neg, Sub};

/// An `f64`, several of them, or the source code that computes one.
///
/// Every operation is one that IEEE 754 defines to the last bit, and there is no way to branch,
/// so all implementations agree.
pub trait Real:
    Copy
    + From<f64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
{
    /// The outcome of a comparison. Any comparison with NaN is false.
    type Mask: Copy + BitAnd<Output = Self::Mask>;

    /// `self * factor + addend`, rounded once.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    /// The nearest whole number.
    fn round_ties_even(self) -> Self;
    /// The binary exponent: -1023 for zero and subnormals, 1024 for infinities and NaN.
    fn exponent(self) -> Self;
    /// `2^self`, where `self` is a whole number from -1022 to 1023.
    fn power_of_two(self) -> Self;

    /// `self < other`.
    fn below(self, other: Self) -> Self::Mask;
    /// `self <= other`.
    fn at_most(self, other: Self) -> Self::Mask;
    /// `self == other`.
    fn equals(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self;

    /// `max(self, floor)`, except that a NaN in `self` stays. `f64::max` would drop it.
    #[inline(always)]
    fn clamp_min(self, floor: impl Into<Self>) -> Self {
        let floor = floor.into();
        Self::select(self.below(floor), floor, self)
    }

    /// `min(self, ceiling)`, except that a NaN in `self` stays.
    #[inline(always)]
    fn clamp_max(self, ceiling: impl Into<Self>) -> Self {
        let ceiling = ceiling.into();
        Self::select(ceiling.below(self), ceiling, self)
    }

    /// 1 where the mask is true, else 0.
    #[inline(always)]
    fn indicator(mask: Self::Mask) -> Self {
        Self::select(mask, Self::from(1.0), Self::from(0.0))
    }
}

impl Real for f64 {
    type Mask = bool;

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        f64::mul_add(self, factor, addend)
    }

    #[inline(always)]
    fn abs(self) -> Self {
        f64::abs(self)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        f64::sqrt(self)
    }

    #[inline(always)]
    fn round_ties_even(self) -> Self {
        f64::round_ties_even(self)
    }

    #[inline(always)]
    fn exponent(self) -> Self {
        f64::from((self.to_bits() >> 52 & 0x7ff) as i32 - 1023)
    }

    #[inline(always)]
    fn power_of_two(self) -> Self {
        f64::from_bits(((self as i64 + 1023) as u64) << 52)
    }

    #[inline(always)]
    fn below(self, other: Self) -> bool {
        self < other
    }

    #[inline(always)]
    fn at_most(self, other: Self) -> bool {
        self <= other
    }

    #[inline(always)]
    fn equals(self, other: Self) -> bool {
        self == other
    }

    #[inline(always)]
    fn select(mask: bool, if_true: Self, if_false: Self) -> Self {
        if mask { if_true } else { if_false }
    }
}

/// Implements a binary operator on `$type` with the given body.
macro_rules! operator {
    ($type:ty, $trait:ident::$method:ident, |$a:ident, $b:ident| $body:expr) => {
        impl std::ops::$trait for $type {
            type Output = Self;
            #[inline(always)]
            fn $method(self, $b: Self) -> Self {
                let $a = self;
                $body
            }
        }
    };
}

/// Lets a constant stand on the right of `+`, `-` and `*`.
macro_rules! constant_operands {
    ($type:ty) => {
        $crate::real::constant_operands!($type: Add::add, Sub::sub, Mul::mul);
    };
    ($type:ty: $($trait:ident::$method:ident),+) => {$(
        impl std::ops::$trait<f64> for $type {
            type Output = Self;
            #[inline(always)]
            fn $method(self, constant: f64) -> Self {
                std::ops::$trait::$method(self, Self::from(constant))
            }
        }
    )+};
}

pub(crate) use {constant_operands, operator};
