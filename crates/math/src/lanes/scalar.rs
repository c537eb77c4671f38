//! One lane: the portable implementation, which tests compare the vector ones with.

use super::{I64Lanes, Lanes};
use crate::real::operator;

#[derive(Clone, Copy)]
pub struct I64x1(i64);

impl Lanes for f64 {
    const WIDTH: usize = 1;
    type I64 = I64x1;
    type F32 = super::f32_lanes::Portable;
    type U32 = super::u32_lanes::Portable;

    #[inline(always)]
    fn load(values: &[f64]) -> Self {
        values[0]
    }

    #[inline(always)]
    fn store(self, values: &mut [f64]) {
        values[0] = self;
    }

    #[inline(always)]
    fn any(mask: bool) -> bool {
        mask
    }
}

impl From<i64> for I64x1 {
    #[inline(always)]
    fn from(value: i64) -> Self {
        Self(value)
    }
}

operator!(I64x1, Add::add, |a, b| Self(a.0.wrapping_add(b.0)));
operator!(I64x1, Sub::sub, |a, b| Self(a.0.wrapping_sub(b.0)));

impl I64Lanes<f64> for I64x1 {
    #[inline(always)]
    fn load(values: &[i64]) -> Self {
        Self(values[0])
    }

    #[inline(always)]
    fn store(self, values: &mut [i64]) {
        values[0] = self.0;
    }

    #[inline(always)]
    fn halves(self) -> (f64, f64) {
        (f64::from((self.0 >> 32) as i32), f64::from(self.0 as u32))
    }

    #[inline(always)]
    fn from_halves(upper: f64, lower: f64) -> Self {
        Self((upper as i64) << 32 | lower as i64)
    }
}
