//! A vector of sixteen `u32`s, for bitsets of 512 bits.

use std::array::from_fn;
use std::ops::{BitAnd, BitOr, BitXor};

use crate::real::operator;

pub trait U32Lanes:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    fn new(words: [u32; 16]) -> Self;
    fn to_array(self) -> [u32; 16];
    /// Shifts each word, by fewer than 32 bits.
    fn shift_left(self, bits: u32) -> Self;
    fn shift_right(self, bits: u32) -> Self;
    /// Adds `amount`, with wrapping, to each word whose value is above the `limit`, or is NaN.
    fn add_where_above_f32(self, amount: u32, values: &[f32; 16], limit: f32) -> Self;
    fn add_where_above_f64(self, amount: u32, values: &[f64; 16], limit: f64) -> Self;
    /// For each of the `values`, how many of its own `limits` are below it. None is below NaN.
    fn count_below_f32(limits: [&[f32; 16]; 8], values: &[f32; 8]) -> [u32; 8];
    fn count_below_f64(limits: [&[f64; 16]; 8], values: &[f64; 8]) -> [u32; 8];
}

/// Plain loops, which compilers vectorise on any processor.
#[derive(Clone, Copy)]
pub struct Portable([u32; 16]);

operator!(Portable, BitAnd::bitand, |a, b| Self(from_fn(|lane| a.0[lane] & b.0[lane])));
operator!(Portable, BitOr::bitor, |a, b| Self(from_fn(|lane| a.0[lane] | b.0[lane])));
operator!(Portable, BitXor::bitxor, |a, b| Self(from_fn(|lane| a.0[lane] ^ b.0[lane])));

impl U32Lanes for Portable {
    #[inline(always)]
    fn new(words: [u32; 16]) -> Self {
        Self(words)
    }

    #[inline(always)]
    fn to_array(self) -> [u32; 16] {
        self.0
    }

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        Self(from_fn(|lane| self.0[lane] << bits))
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        Self(from_fn(|lane| self.0[lane] >> bits))
    }

    #[inline(always)]
    fn add_where_above_f32(self, amount: u32, values: &[f32; 16], limit: f32) -> Self {
        Self(from_fn(|lane| {
            self.0[lane].wrapping_add(if values[lane] <= limit { 0 } else { amount })
        }))
    }

    #[inline(always)]
    fn add_where_above_f64(self, amount: u32, values: &[f64; 16], limit: f64) -> Self {
        Self(from_fn(|lane| {
            self.0[lane].wrapping_add(if values[lane] <= limit { 0 } else { amount })
        }))
    }

    #[inline(always)]
    fn count_below_f32(limits: [&[f32; 16]; 8], values: &[f32; 8]) -> [u32; 8] {
        count_below(limits, values)
    }

    #[inline(always)]
    fn count_below_f64(limits: [&[f64; 16]; 8], values: &[f64; 8]) -> [u32; 8] {
        count_below(limits, values)
    }
}

#[inline(always)]
fn count_below<F: PartialOrd>(limits: [&[F; 16]; 8], values: &[F; 8]) -> [u32; 8] {
    let mut counts = [0; 8];
    for lane in 0..8 {
        for limit in limits[lane] {
            counts[lane] += u32::from(*limit < values[lane]);
        }
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Kernel, Lanes, RandomKey, Simd};

    struct EveryOperation(RandomKey);

    impl Kernel for EveryOperation {
        type Output = [[u32; 16]; 4];

        fn run<V: Lanes>(self) -> Self::Output {
            let draw = |child| from_fn(|lane| self.0.child(child).draw(lane as u64) as u32);
            let [a, b, c] = [0, 1, 2].map(|child| V::U32::new(draw(child)));
            let numbers = |child| draw(child).map(|n| [f32::NAN, -1.0, 0.5, 2.0][n as usize % 4]);
            let (values, limits): (_, [_; 8]) =
                (numbers(3), from_fn(|lane| numbers(4 + lane as u64)));
            let (doubles, double_limits) =
                (values.map(f64::from), limits.map(|row| row.map(f64::from)));
            let counts = [
                V::U32::count_below_f32(limits.each_ref(), &from_fn(|lane| values[lane])),
                V::U32::count_below_f64(double_limits.each_ref(), &from_fn(|lane| doubles[lane])),
            ];
            [
                a.shift_left(3) & b | b.shift_right(5) ^ c,
                a.add_where_above_f32(6, &values, 0.5),
                a.add_where_above_f64(9, &doubles, 0.5),
                V::U32::new(bytemuck::cast(counts)),
            ]
            .map(U32Lanes::to_array)
        }
    }

    #[test]
    fn vectors_equal_the_portable_loops() {
        for (simd, key) in
            Simd::available().flat_map(|simd| (0..99).map(move |n| (simd, RandomKey::new(n))))
        {
            assert_eq!(simd.run(EveryOperation(key)), EveryOperation(key).run::<f64>());
        }
    }
}
