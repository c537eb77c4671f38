//! Four lanes in two registers, with NEON. ARM's cores have several vector units, which one register would leave idle.

use std::arch::aarch64::*;
use std::array::from_fn;

use bytemuck::cast;

use super::{F32Lanes, I64Lanes, Lanes, U32Lanes};
use crate::Real;
use crate::real::{constant_operands, operator};

/// Calls intrinsics that touch no memory.
macro_rules! intrinsic {
    ($call:expr) => {
        // SAFETY: every 64-bit ARM processor that has an operating system has NEON.
        unsafe { $call }
    };
}

/// Applies an intrinsic to each register of some vectors.
macro_rules! each {
    ($intrinsic:expr, $($vector:expr),+) => {
        from_fn(#[inline(always)] |register| intrinsic!($intrinsic($($vector.0[register]),+)))
    };
}

#[derive(Clone, Copy)]
pub(super) struct F64x4([float64x2_t; 2]);

#[derive(Clone, Copy)]
pub(super) struct Mask([uint64x2_t; 2]);

operator!(Mask, BitAnd::bitand, |a, b| Self(each!(vandq_u64, a, b)));
operator!(F64x4, Add::add, |a, b| Self(each!(vaddq_f64, a, b)));
operator!(F64x4, Sub::sub, |a, b| Self(each!(vsubq_f64, a, b)));
operator!(F64x4, Mul::mul, |a, b| Self(each!(vmulq_f64, a, b)));
operator!(F64x4, Div::div, |a, b| Self(each!(vdivq_f64, a, b)));
constant_operands!(F64x4);

impl From<f64> for F64x4 {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self(cast([value; 4]))
    }
}

impl std::ops::Neg for F64x4 {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self(each!(vnegq_f64, self))
    }
}

// NEON's own minimum and maximum order the two zeros, so the clamps keep their definitions by `select`.
impl Real for F64x4 {
    type Mask = Mask;

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(each!(vfmaq_f64, addend, self, factor))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(each!(vabsq_f64, self))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(each!(vsqrtq_f64, self))
    }

    #[inline(always)]
    fn round_ties_even(self) -> Self {
        Self(each!(vrndnq_f64, self))
    }

    #[inline(always)]
    fn exponent(self) -> Self {
        let bits = I64x4(cast(self.abs().0));
        (I64x4(each!(vshrq_n_s64::<52>, bits)) - I64x4::from(1023)).to_real()
    }

    #[inline(always)]
    fn power_of_two(self) -> Self {
        let biased = I64x4(each!(vcvtq_s64_f64, self)) + I64x4::from(1023);
        Self(cast(I64x4(each!(vshlq_n_s64::<52>, biased)).0))
    }

    #[inline(always)]
    fn below(self, other: Self) -> Mask {
        Mask(each!(vcltq_f64, self, other))
    }

    #[inline(always)]
    fn at_most(self, other: Self) -> Mask {
        Mask(each!(vcleq_f64, self, other))
    }

    #[inline(always)]
    fn equals(self, other: Self) -> Mask {
        Mask(each!(vceqq_f64, self, other))
    }

    #[inline(always)]
    fn select(mask: Mask, if_true: Self, if_false: Self) -> Self {
        Self(each!(vbslq_f64, mask, if_true, if_false))
    }
}

impl Lanes for F64x4 {
    const WIDTH: usize = 4;
    type I64 = I64x4;
    type F32 = F32x8;
    type U32 = U32x16;

    #[inline(always)]
    fn load(values: &[f64]) -> Self {
        Self(bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[..4])))
    }

    #[inline(always)]
    fn store(self, values: &mut [f64]) {
        values[..4].copy_from_slice(&cast::<_, [f64; 4]>(self.0));
    }

    #[inline(always)]
    fn any(Mask([low, high]): Mask) -> bool {
        intrinsic!(vmaxvq_u32(cast(vorrq_u64(low, high)))) != 0
    }

    #[inline(always)]
    fn compress(items: [u16; 8], mask: u8) -> [u16; 8] {
        cast(intrinsic!(vqtbl1q_u8(cast(items), cast(super::COMPRESS_SHUFFLES[usize::from(mask)]))))
    }

    #[inline(always)]
    fn lanes_with_any_of(integers: [i64; 8], bits: i64) -> u8 {
        let ([a, b, c, d], bits): ([int64x2_t; 4], int64x2_t) = (cast(integers), cast([bits; 2]));
        intrinsic!({
            let low = narrowed([vtstq_s64(a, bits), vtstq_s64(b, bits)]);
            let high = narrowed([vtstq_s64(c, bits), vtstq_s64(d, bits)]);
            let masks = vuzp1q_u16(cast(low), cast(high));
            vaddvq_u16(vandq_u16(masks, cast([1_u16, 2, 4, 8, 16, 32, 64, 128]))) as u8
        })
    }
}

/// Four masks of 64 bits as masks of 32.
#[inline(always)]
fn narrowed([low, high]: [uint64x2_t; 2]) -> uint32x4_t {
    intrinsic!(vuzp1q_u32(cast(low), cast(high)))
}

#[derive(Clone, Copy)]
pub(super) struct I64x4([int64x2_t; 2]);

operator!(I64x4, Add::add, |a, b| Self(each!(vaddq_s64, a, b)));
operator!(I64x4, Sub::sub, |a, b| Self(each!(vsubq_s64, a, b)));

impl From<i64> for I64x4 {
    #[inline(always)]
    fn from(value: i64) -> Self {
        Self(cast([value; 4]))
    }
}

impl I64Lanes<F64x4> for I64x4 {
    #[inline(always)]
    fn load(values: &[i64]) -> Self {
        Self(bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[..4])))
    }

    #[inline(always)]
    fn store(self, values: &mut [i64]) {
        values[..4].copy_from_slice(&cast::<_, [i64; 4]>(self.0));
    }

    #[inline(always)]
    fn halves(self) -> (F64x4, F64x4) {
        let lower = Self(each!(vandq_s64, self, Self::from(0xffff_ffff)));
        (Self(each!(vshrq_n_s64::<32>, self)).to_real(), lower.to_real())
    }

    #[inline(always)]
    fn from_halves(upper: F64x4, lower: F64x4) -> Self {
        let (upper, lower) = (Self(each!(vcvtq_s64_f64, upper)), Self(each!(vcvtq_s64_f64, lower)));
        Self(each!(vsliq_n_s64::<32>, lower, upper))
    }

    #[inline(always)]
    fn to_real(self) -> F64x4 {
        F64x4(each!(vcvtq_f64_s64, self))
    }
}

#[derive(Clone, Copy)]
pub(super) struct F32x8([float32x4_t; 2]);

operator!(F32x8, Add::add, |a, b| Self(each!(vaddq_f32, a, b)));
operator!(F32x8, Sub::sub, |a, b| Self(each!(vsubq_f32, a, b)));
operator!(F32x8, Mul::mul, |a, b| Self(each!(vmulq_f32, a, b)));

impl F32Lanes for F32x8 {
    #[inline(always)]
    fn new(values: [f32; 8]) -> Self {
        Self(cast(values))
    }

    #[inline(always)]
    fn to_array(self) -> [f32; 8] {
        cast(self.0)
    }

    #[inline(always)]
    fn halves(integers: [i64; 8]) -> (Self, Self) {
        let [a, b, c, d]: [int32x4_t; 4] = cast(integers);
        intrinsic!((
            Self([vcvtq_f32_s32(vuzp2q_s32(a, c)), vcvtq_f32_s32(vuzp2q_s32(b, d))]),
            Self([vcvtq_f32_s32(vuzp1q_s32(a, c)), vcvtq_f32_s32(vuzp1q_s32(b, d))]),
        ))
    }

    /// The estimate has only 8 bits, and one step of Newton's method doubles them.
    #[inline(always)]
    fn rough_reciprocal(self) -> Self {
        let estimate = Self(each!(vrecpeq_f32, self));
        estimate * Self(each!(vrecpsq_f32, self, estimate))
    }

    #[inline(always)]
    fn less_product(self, a: Self, b: Self) -> Self {
        Self(each!(vfmsq_f32, self, a, b))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(each!(vmaxnmq_f32, self, other))
    }

    #[inline(always)]
    fn where_at_most(self, low: Self, high: Self) -> Self {
        let keep =
            |value, low, high| cast(intrinsic!(vandq_u32(cast(value), vcleq_f32(low, high))));
        Self(from_fn(|register| keep(self.0[register], low.0[register], high.0[register])))
    }
}

#[derive(Clone, Copy)]
pub(super) struct U32x16([uint32x4_t; 4]);

operator!(U32x16, BitAnd::bitand, |a, b| Self(each!(vandq_u32, a, b)));
operator!(U32x16, BitOr::bitor, |a, b| Self(each!(vorrq_u32, a, b)));
operator!(U32x16, BitXor::bitxor, |a, b| Self(each!(veorq_u32, a, b)));

impl U32x16 {
    /// A negative number of `bits` shifts to the right.
    #[inline(always)]
    fn shift(self, bits: i32) -> Self {
        Self(from_fn(|register| intrinsic!(vshlq_u32(self.0[register], cast([bits; 4])))))
    }

    #[inline(always)]
    fn add_unless(self, amount: u32, masks: Self) -> Self {
        let amounts = Self(each!(vbicq_u32, Self::new([amount; 16]), masks));
        Self(each!(vaddq_u32, self, amounts))
    }

    /// Lane by lane, the sum of its registers.
    #[inline(always)]
    fn folded(self) -> uint32x4_t {
        let [a, b, c, d] = self.0;
        intrinsic!(vaddq_u32(vaddq_u32(a, b), vaddq_u32(c, d)))
    }
}

/// The negated sum of each register's lanes. A true mask is -1.
#[inline(always)]
fn negated_sums([a, b, c, d, e, f, g, h]: [uint32x4_t; 8]) -> [u32; 8] {
    cast(intrinsic!([
        vnegq_s32(cast(vpaddq_u32(vpaddq_u32(a, b), vpaddq_u32(c, d)))),
        vnegq_s32(cast(vpaddq_u32(vpaddq_u32(e, f), vpaddq_u32(g, h)))),
    ]))
}

impl U32Lanes for U32x16 {
    #[inline(always)]
    fn new(words: [u32; 16]) -> Self {
        Self(cast(words))
    }

    #[inline(always)]
    fn to_array(self) -> [u32; 16] {
        cast(self.0)
    }

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        self.shift(bits as i32)
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        self.shift(-(bits as i32))
    }

    #[inline(always)]
    fn add_where_above_f32(self, amount: u32, values: &[f32; 16], limit: f32) -> Self {
        let values: [float32x4_t; 4] = cast(*values);
        self.add_unless(
            amount,
            Self(from_fn(|at| intrinsic!(vcleq_f32(values[at], cast([limit; 4]))))),
        )
    }

    #[inline(always)]
    fn add_where_above_f64(self, amount: u32, values: &[f64; 16], limit: f64) -> Self {
        let at_most = |register: usize| {
            narrowed(F64x4::load(&values[4 * register..]).at_most(limit.into()).0)
        };
        self.add_unless(amount, Self(from_fn(at_most)))
    }

    #[inline(always)]
    fn count_below_f32(limits: [&[f32; 16]; 8], values: &[f32; 8]) -> [u32; 8] {
        let mut masks = [cast([0_u32; 4]); 8];
        for lane in 0..8 {
            let (limits, value): ([float32x4_t; 4], _) =
                (cast(*limits[lane]), cast([values[lane]; 4]));
            masks[lane] =
                Self(from_fn(|register| intrinsic!(vcltq_f32(limits[register], value)))).folded();
        }
        negated_sums(masks)
    }

    #[inline(always)]
    fn count_below_f64(limits: [&[f64; 16]; 8], values: &[f64; 8]) -> [u32; 8] {
        let mut masks = [cast([0_u32; 4]); 8];
        for lane in 0..8 {
            let below = |register: usize| {
                narrowed(F64x4::load(&limits[lane][4 * register..]).below(values[lane].into()).0)
            };
            masks[lane] = Self(from_fn(below)).folded();
        }
        negated_sums(masks)
    }
}
