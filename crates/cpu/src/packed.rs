//! A gradient and a hessian in one 64-bit integer, so that one addition adds both.
//!
//! The gradient is the upper half and the hessian the lower. Hessians are never negative, so a sum
//! of packed pairs is the packed sum as long as each half stays below 2^31 in magnitude.

use boskage_train::fixed_point::GradientPair;

pub(crate) const HESSIAN_MASK: i64 = 0xffff_ffff;

#[inline(always)]
pub(crate) fn pack(pair: GradientPair) -> i64 {
    (pair.gradient << 32).wrapping_add(pair.hessian)
}

#[inline(always)]
pub(crate) fn unpack(packed: i64) -> GradientPair {
    GradientPair { gradient: packed >> 32, hessian: packed & HESSIAN_MASK }
}
