//! Two vectors that go through a formula in step.
//!
//! A formula such as `exp` is one long chain of dependent instructions, and a processor looks too few
//! instructions ahead to overlap many such chains. Interleaving them in the code keeps its units busy.

use std::ops::{Add, BitAnd, Div, Mul, Neg, Sub};

use crate::Real;

#[derive(Clone, Copy)]
pub struct Pair<R>(pub R, pub R);

impl<R: Real> From<f64> for Pair<R> {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self(R::from(value), R::from(value))
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident),+) => {$(
        impl<R: $trait<Output = R>> $trait for Pair<R> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0), self.1.$method(other.1))
            }
        }
    )+};
}

macro_rules! constant_operands {
    ($($trait:ident::$method:ident),+) => {$(
        impl<R: $trait<f64, Output = R>> $trait<f64> for Pair<R> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, constant: f64) -> Self {
                Self(self.0.$method(constant), self.1.$method(constant))
            }
        }
    )+};
}

operators!(Add::add, Sub::sub, Mul::mul, Div::div, BitAnd::bitand);
constant_operands!(Add::add, Sub::sub, Mul::mul);

impl<R: Real> Neg for Pair<R> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

/// Each entry reads `method(other operands) -> result`, and applies the method to both halves.
macro_rules! on_both {
    ($($method:ident($($operand:ident),*) -> $result:ty;)+) => {$(
        #[inline(always)]
        fn $method(self, $($operand: Self),*) -> $result {
            Pair(self.0.$method($($operand.0),*), self.1.$method($($operand.1),*))
        }
    )+};
}

impl<R: Real> Real for Pair<R> {
    type Mask = Pair<R::Mask>;

    on_both! {
        mul_add(factor, addend) -> Self;
        abs() -> Self;
        sqrt() -> Self;
        round_ties_even() -> Self;
        exponent() -> Self;
        power_of_two() -> Self;
        below(other) -> Self::Mask;
        at_most(other) -> Self::Mask;
        equals(other) -> Self::Mask;
    }

    #[inline(always)]
    fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self {
        Self(R::select(mask.0, if_true.0, if_false.0), R::select(mask.1, if_true.1, if_false.1))
    }

    #[inline(always)]
    fn clamp_min(self, floor: impl Into<Self>) -> Self {
        let floor = floor.into();
        Self(self.0.clamp_min(floor.0), self.1.clamp_min(floor.1))
    }

    #[inline(always)]
    fn clamp_max(self, ceiling: impl Into<Self>) -> Self {
        let ceiling = ceiling.into();
        Self(self.0.clamp_max(ceiling.0), self.1.clamp_max(ceiling.1))
    }
}
