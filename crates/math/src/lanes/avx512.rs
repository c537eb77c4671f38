//! Eight lanes, with AVX-512.

use std::arch::x86_64::*;

use super::x86::{intrinsic, vector_types};
use super::{I64Lanes, Kernel, Lanes, U32Lanes};
use crate::Real;
use crate::real::operator;

pub(super) fn is_available() -> bool {
    super::avx2::is_available()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl")
}

#[target_feature(enable = "avx512f,avx512dq,avx512bw,avx512vl,fma,bmi2,popcnt")]
pub(super) fn run<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<F64x8>()
}

vector_types! {
    F64x8(__m512d) {
        _mm512_set1_pd, _mm512_add_pd, _mm512_sub_pd, _mm512_mul_pd, _mm512_div_pd, _mm512_xor_pd
    }
    I64x8(__m512i) { _mm512_set1_epi64, _mm512_add_epi64, _mm512_sub_epi64 }
}

impl Real for F64x8 {
    type Mask = __mmask8;

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(intrinsic!(_mm512_fmadd_pd(self.0, factor.0, addend.0)))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(intrinsic!(_mm512_abs_pd(self.0)))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(intrinsic!(_mm512_sqrt_pd(self.0)))
    }

    #[inline(always)]
    fn round_ties_even(self) -> Self {
        Self(intrinsic!(_mm512_roundscale_pd::<{ _MM_FROUND_NO_EXC }>(self.0)))
    }

    #[inline(always)]
    fn exponent(self) -> Self {
        let field = intrinsic!(_mm512_srli_epi64::<52>(_mm512_castpd_si512(self.abs().0)));
        I64x8(field).to_real() - 1023.0
    }

    #[inline(always)]
    fn power_of_two(self) -> Self {
        Self(intrinsic!(_mm512_scalef_pd(_mm512_set1_pd(1.0), self.0)))
    }

    #[inline(always)]
    fn below(self, other: Self) -> __mmask8 {
        intrinsic!(_mm512_cmp_pd_mask::<_CMP_LT_OQ>(self.0, other.0))
    }

    #[inline(always)]
    fn at_most(self, other: Self) -> __mmask8 {
        intrinsic!(_mm512_cmp_pd_mask::<_CMP_LE_OQ>(self.0, other.0))
    }

    #[inline(always)]
    fn equals(self, other: Self) -> __mmask8 {
        intrinsic!(_mm512_cmp_pd_mask::<_CMP_EQ_OQ>(self.0, other.0))
    }

    // These instructions return their second operand unless the first is strictly beyond it.
    #[inline(always)]
    fn clamp_min(self, floor: impl Into<Self>) -> Self {
        let floor = floor.into();
        Self(intrinsic!(_mm512_max_pd(floor.0, self.0)))
    }

    #[inline(always)]
    fn clamp_max(self, ceiling: impl Into<Self>) -> Self {
        let ceiling = ceiling.into();
        Self(intrinsic!(_mm512_min_pd(ceiling.0, self.0)))
    }

    #[inline(always)]
    fn select(mask: __mmask8, if_true: Self, if_false: Self) -> Self {
        Self(intrinsic!(_mm512_mask_blend_pd(mask, if_false.0, if_true.0)))
    }
}

impl Lanes for F64x8 {
    const WIDTH: usize = 8;
    type I64 = I64x8;
    type F32 = super::x86::F32x8;
    type U32 = U32x16;

    #[inline(always)]
    fn load(values: &[f64]) -> Self {
        Self(intrinsic!(_mm512_loadu_pd(values[..8].as_ptr())))
    }

    #[inline(always)]
    fn store(self, values: &mut [f64]) {
        intrinsic!(_mm512_storeu_pd(values[..8].as_mut_ptr(), self.0));
    }

    #[inline(always)]
    fn compress(items: [u16; 8], mask: u8) -> [u16; 8] {
        super::x86::compress(items, mask)
    }

    #[inline(always)]
    fn lanes_with_any_of(integers: [i64; 8], bits: i64) -> u8 {
        intrinsic!(_mm512_test_epi64_mask(bytemuck::cast(integers), _mm512_set1_epi64(bits)))
    }

    #[inline(always)]
    fn any(mask: __mmask8) -> bool {
        mask != 0
    }
}

impl I64Lanes<F64x8> for I64x8 {
    #[inline(always)]
    fn load(values: &[i64]) -> Self {
        Self(intrinsic!(_mm512_loadu_epi64(values[..8].as_ptr())))
    }

    #[inline(always)]
    fn store(self, values: &mut [i64]) {
        intrinsic!(_mm512_storeu_epi64(values[..8].as_mut_ptr(), self.0));
    }

    #[inline(always)]
    fn halves(self) -> (F64x8, F64x8) {
        let upper = intrinsic!(_mm512_srai_epi64::<32>(self.0));
        let lower = intrinsic!(_mm512_and_si512(self.0, _mm512_set1_epi64(0xffff_ffff)));
        (Self(upper).to_real(), Self(lower).to_real())
    }

    #[inline(always)]
    fn from_halves(upper: F64x8, lower: F64x8) -> Self {
        let upper = intrinsic!(_mm512_slli_epi64::<32>(_mm512_cvtpd_epi64(upper.0)));
        Self(intrinsic!(_mm512_or_si512(upper, _mm512_cvtpd_epi64(lower.0))))
    }

    #[inline(always)]
    fn to_real(self) -> F64x8 {
        F64x8(intrinsic!(_mm512_cvtepi64_pd(self.0)))
    }
}

#[derive(Clone, Copy)]
struct U32x16(__m512i);

operator!(U32x16, BitAnd::bitand, |a, b| Self(intrinsic!(_mm512_and_si512(a.0, b.0))));
operator!(U32x16, BitOr::bitor, |a, b| Self(intrinsic!(_mm512_or_si512(a.0, b.0))));
operator!(U32x16, BitXor::bitxor, |a, b| Self(intrinsic!(_mm512_xor_si512(a.0, b.0))));

impl U32x16 {
    #[inline(always)]
    fn add_where(self, amount: u32, lanes: __mmask16) -> Self {
        Self(intrinsic!(_mm512_mask_add_epi32(
            self.0,
            lanes,
            self.0,
            _mm512_set1_epi32(amount as i32)
        )))
    }
}

impl U32Lanes for U32x16 {
    #[inline(always)]
    fn new(words: [u32; 16]) -> Self {
        Self(bytemuck::cast(words))
    }

    #[inline(always)]
    fn to_array(self) -> [u32; 16] {
        bytemuck::cast(self.0)
    }

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        Self(intrinsic!(_mm512_sllv_epi32(self.0, _mm512_set1_epi32(bits as i32))))
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        Self(intrinsic!(_mm512_srlv_epi32(self.0, _mm512_set1_epi32(bits as i32))))
    }

    #[inline(always)]
    fn add_where_above_f32(self, amount: u32, values: &[f32; 16], limit: f32) -> Self {
        let [values, limits] = bytemuck::cast([*values, [limit; 16]]);
        self.add_where(amount, intrinsic!(_mm512_cmp_ps_mask::<_CMP_NLE_UQ>(values, limits)))
    }

    #[inline(always)]
    fn add_where_above_f64(self, amount: u32, values: &[f64; 16], limit: f64) -> Self {
        let ([low, high], limit): ([__m512d; 2], _) = (bytemuck::cast(*values), F64x8::from(limit));
        let low = intrinsic!(_mm512_cmp_pd_mask::<_CMP_NLE_UQ>(low, limit.0));
        let high = intrinsic!(_mm512_cmp_pd_mask::<_CMP_NLE_UQ>(high, limit.0));
        self.add_where(amount, intrinsic!(_mm512_kunpackb(high.into(), low.into())))
    }

    #[inline(always)]
    fn count_below_f32(limits: [&[f32; 16]; 8], values: &[f32; 8]) -> [u32; 8] {
        let mut counts = [0; 8];
        for lane in 0..8 {
            let [limits, value] = bytemuck::cast([*limits[lane], [values[lane]; 16]]);
            counts[lane] = intrinsic!(_mm512_cmp_ps_mask::<_CMP_LT_OQ>(limits, value)).count_ones();
        }
        counts
    }

    #[inline(always)]
    fn count_below_f64(limits: [&[f64; 16]; 8], values: &[f64; 8]) -> [u32; 8] {
        let mut counts = [0; 8];
        for lane in 0..8 {
            for limits in limits[lane].chunks_exact(8) {
                counts[lane] += F64x8::load(limits).below(values[lane].into()).count_ones();
            }
        }
        counts
    }
}
