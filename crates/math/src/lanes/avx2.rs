//! Four lanes, with AVX2 and FMA.

use std::arch::x86_64::*;

use super::x86::{intrinsic, vector_types};
use super::{I64Lanes, Kernel, Lanes, U32Lanes};
use crate::Real;
use crate::real::operator;

/// `1.5 * 2^52`. Adding it to a small whole number leaves that number in the low bits of the sum.
/// AVX2 has no other way to convert between `f64` and `i64`.
const MAGIC: f64 = (3u64 << 51) as f64;

pub(super) fn is_available() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx2,fma,bmi2,popcnt")]
pub(super) fn run<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<F64x4>()
}

vector_types! {
    F64x4(__m256d) {
        _mm256_set1_pd, _mm256_add_pd, _mm256_sub_pd, _mm256_mul_pd, _mm256_div_pd, _mm256_xor_pd
    }
    I64x4(__m256i) { _mm256_set1_epi64x, _mm256_add_epi64, _mm256_sub_epi64 }
}

#[derive(Clone, Copy)]
struct Mask(__m256d);

operator!(Mask, BitAnd::bitand, |a, b| Self(intrinsic!(_mm256_and_pd(a.0, b.0))));

/// The lower 32 bits of each lane as an unsigned number, minus `bias`.
#[inline(always)]
fn from_low_bits(bits: __m256i, bias: f64) -> F64x4 {
    let magic = intrinsic!(_mm256_castpd_si256(_mm256_set1_pd(MAGIC)));
    let shifted = intrinsic!(_mm256_blend_epi32::<0b1010_1010>(bits, magic));
    F64x4(intrinsic!(_mm256_castsi256_pd(shifted))) - (MAGIC + bias)
}

/// Each whole number as an integer in the low bits of its lane.
#[inline(always)]
fn to_low_bits(whole: F64x4) -> __m256i {
    intrinsic!(_mm256_castpd_si256((whole + MAGIC).0))
}

impl Real for F64x4 {
    type Mask = Mask;

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(intrinsic!(_mm256_fmadd_pd(self.0, factor.0, addend.0)))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(intrinsic!(_mm256_andnot_pd(_mm256_set1_pd(-0.0), self.0)))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(intrinsic!(_mm256_sqrt_pd(self.0)))
    }

    #[inline(always)]
    fn round_ties_even(self) -> Self {
        Self(intrinsic!(_mm256_round_pd::<{ _MM_FROUND_NO_EXC }>(self.0)))
    }

    #[inline(always)]
    fn exponent(self) -> Self {
        from_low_bits(
            intrinsic!(_mm256_srli_epi64::<52>(_mm256_castpd_si256(self.abs().0))),
            1023.0,
        )
    }

    #[inline(always)]
    fn power_of_two(self) -> Self {
        Self(intrinsic!(_mm256_castsi256_pd(_mm256_slli_epi64::<52>(to_low_bits(self + 1023.0)))))
    }

    #[inline(always)]
    fn below(self, other: Self) -> Mask {
        Mask(intrinsic!(_mm256_cmp_pd::<_CMP_LT_OQ>(self.0, other.0)))
    }

    #[inline(always)]
    fn at_most(self, other: Self) -> Mask {
        Mask(intrinsic!(_mm256_cmp_pd::<_CMP_LE_OQ>(self.0, other.0)))
    }

    #[inline(always)]
    fn equals(self, other: Self) -> Mask {
        Mask(intrinsic!(_mm256_cmp_pd::<_CMP_EQ_OQ>(self.0, other.0)))
    }

    // These instructions return their second operand unless the first is strictly beyond it.
    #[inline(always)]
    fn clamp_min(self, floor: impl Into<Self>) -> Self {
        let floor = floor.into();
        Self(intrinsic!(_mm256_max_pd(floor.0, self.0)))
    }

    #[inline(always)]
    fn clamp_max(self, ceiling: impl Into<Self>) -> Self {
        let ceiling = ceiling.into();
        Self(intrinsic!(_mm256_min_pd(ceiling.0, self.0)))
    }

    #[inline(always)]
    fn select(mask: Mask, if_true: Self, if_false: Self) -> Self {
        Self(intrinsic!(_mm256_blendv_pd(if_false.0, if_true.0, mask.0)))
    }
}

impl Lanes for F64x4 {
    const WIDTH: usize = 4;
    type I64 = I64x4;
    type F32 = super::x86::F32x8;
    type U32 = U32x16;

    #[inline(always)]
    fn load(values: &[f64]) -> Self {
        Self(intrinsic!(_mm256_loadu_pd(values[..4].as_ptr())))
    }

    #[inline(always)]
    fn store(self, values: &mut [f64]) {
        intrinsic!(_mm256_storeu_pd(values[..4].as_mut_ptr(), self.0));
    }

    #[inline(always)]
    fn compress(items: [u16; 8], mask: u8) -> [u16; 8] {
        super::x86::compress(items, mask)
    }

    #[inline(always)]
    fn lanes_with_any_of(integers: [i64; 8], bits: i64) -> u8 {
        let [low, high]: [__m256i; 2] = bytemuck::cast(integers);
        let without = intrinsic!({
            let (bits, zero) = (_mm256_set1_epi64x(bits), _mm256_setzero_si256());
            let low = _mm256_castsi256_pd(_mm256_cmpeq_epi64(_mm256_and_si256(low, bits), zero));
            let high = _mm256_castsi256_pd(_mm256_cmpeq_epi64(_mm256_and_si256(high, bits), zero));
            _mm256_movemask_pd(low) | _mm256_movemask_pd(high) << 4
        });
        !without as u8
    }

    #[inline(always)]
    fn any(mask: Mask) -> bool {
        intrinsic!(_mm256_movemask_pd(mask.0)) != 0
    }
}

impl I64Lanes<F64x4> for I64x4 {
    #[inline(always)]
    fn load(values: &[i64]) -> Self {
        Self(intrinsic!(_mm256_loadu_si256(values[..4].as_ptr().cast())))
    }

    #[inline(always)]
    fn store(self, values: &mut [i64]) {
        intrinsic!(_mm256_storeu_si256(values[..4].as_mut_ptr().cast(), self.0));
    }

    #[inline(always)]
    fn halves(self) -> (F64x4, F64x4) {
        let unsigned = self + Self::from(i64::MIN);
        let upper = intrinsic!(_mm256_srli_epi64::<32>(unsigned.0));
        (from_low_bits(upper, 2_147_483_648.0), from_low_bits(self.0, 0.0))
    }

    #[inline(always)]
    fn from_halves(upper: F64x4, lower: F64x4) -> Self {
        let upper = intrinsic!(_mm256_slli_epi64::<32>(to_low_bits(upper)));
        Self(intrinsic!(_mm256_blend_epi32::<0b1010_1010>(to_low_bits(lower), upper)))
    }
}

#[derive(Clone, Copy)]
struct U32x16([__m256i; 2]);

macro_rules! on_halves {
    ($intrinsic:expr, $a:expr, $b:expr) => {
        U32x16(bytemuck::cast(intrinsic!([$intrinsic($a[0], $b[0]), $intrinsic($a[1], $b[1])])))
    };
}

operator!(U32x16, BitAnd::bitand, |a, b| on_halves!(_mm256_and_si256, a.0, b.0));
operator!(U32x16, BitOr::bitor, |a, b| on_halves!(_mm256_or_si256, a.0, b.0));
operator!(U32x16, BitXor::bitxor, |a, b| on_halves!(_mm256_xor_si256, a.0, b.0));

/// A 32-bit mask for each of eight `f64`s: whether it is above the `limit`, or NaN.
#[inline(always)]
fn above_or_nan([low, high]: [__m256d; 2], limit: f64) -> __m256i {
    intrinsic!({
        let low = _mm256_castpd_ps(_mm256_cmp_pd::<_CMP_NLE_UQ>(low, _mm256_set1_pd(limit)));
        let high = _mm256_castpd_ps(_mm256_cmp_pd::<_CMP_NLE_UQ>(high, _mm256_set1_pd(limit)));
        let narrowed = _mm256_castps_pd(_mm256_shuffle_ps::<0b10_00_10_00>(low, high));
        _mm256_castpd_si256(_mm256_permute4x64_pd::<0b11_01_10_00>(narrowed))
    })
}

/// The negated sum of each vector's eight small integers.
#[inline(always)]
fn negated_sums([a, b, c, d, e, f, g, h]: [__m256i; 8]) -> [u32; 8] {
    bytemuck::cast(intrinsic!({
        // Each 32-bit lane gets the four bytes of one half of a vector.
        let low = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
        let high = _mm256_packs_epi16(_mm256_packs_epi32(e, f), _mm256_packs_epi32(g, h));
        let crossed = _mm256_permute2x128_si256::<0x21>(low, high);
        let bytes = _mm256_add_epi8(crossed, _mm256_blend_epi32::<0xf0>(low, high));
        let pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(1), bytes);
        _mm256_madd_epi16(pairs, _mm256_set1_epi16(-1))
    }))
}

impl U32x16 {
    #[inline(always)]
    fn add_where(self, amount: u32, masks: Self) -> Self {
        on_halves!(_mm256_add_epi32, self.0, (masks & Self::new([amount; 16])).0)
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
        on_halves!(_mm256_sllv_epi32, self.0, Self::new([bits; 16]).0)
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        on_halves!(_mm256_srlv_epi32, self.0, Self::new([bits; 16]).0)
    }

    #[inline(always)]
    fn add_where_above_f32(self, amount: u32, values: &[f32; 16], limit: f32) -> Self {
        let [values, limits]: [[__m256; 2]; 2] = bytemuck::cast([*values, [limit; 16]]);
        self.add_where(amount, on_halves!(_mm256_cmp_ps::<_CMP_NLE_UQ>, values, limits))
    }

    #[inline(always)]
    fn add_where_above_f64(self, amount: u32, values: &[f64; 16], limit: f64) -> Self {
        let [low, high] = bytemuck::cast(*values);
        self.add_where(amount, Self([above_or_nan(low, limit), above_or_nan(high, limit)]))
    }

    #[inline(always)]
    fn count_below_f32(limits: [&[f32; 16]; 8], values: &[f32; 8]) -> [u32; 8] {
        let mut masks = [intrinsic!(_mm256_setzero_si256()); 8];
        for lane in 0..8 {
            let [limits, value]: [[__m256; 2]; 2] =
                bytemuck::cast([*limits[lane], [values[lane]; 16]]);
            let [low, high] = on_halves!(_mm256_cmp_ps::<_CMP_GT_OQ>, value, limits).0;
            masks[lane] = intrinsic!(_mm256_add_epi32(low, high));
        }
        negated_sums(masks)
    }

    #[inline(always)]
    fn count_below_f64(limits: [&[f64; 16]; 8], values: &[f64; 8]) -> [u32; 8] {
        let mut masks = [intrinsic!(_mm256_setzero_si256()); 8];
        for lane in 0..8 {
            for limits in limits[lane].chunks_exact(4) {
                let below = F64x4::load(limits).below(values[lane].into());
                masks[lane] = intrinsic!(_mm256_add_epi32(masks[lane], bytemuck::cast(below.0)));
            }
        }
        // A 64-bit mask has counted twice.
        negated_sums(masks).map(|count| count / 2)
    }
}
