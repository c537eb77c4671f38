//! A vector of sixteen `u32`s, for bitsets of 512 bits.

use std::array::from_fn;
use std::ops::{BitAnd, BitOr, BitXor};

use crate::real::operator;

pub trait U32Lanes:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    /// Whether [`look_up`](Self::look_up) is a permute instruction, and so as fast as arithmetic.
    const HAS_PERMUTES: bool = true;

    fn new(words: [u32; 16]) -> Self;
    fn to_array(self) -> [u32; 16];
    /// For each word, the entry that its lowest three bits pick.
    fn look_up(self, table: &[f32; 8]) -> [f32; 16];
    /// Sets the `bits` in each word whose value is above its limit, or is NaN.
    fn set_bits_above_f32(self, bits: u32, values: &[f32; 16], limits: [f32; 16]) -> Self;
    /// Sets the `bits` in each word whose value is above the one `limit`, or is NaN.
    fn set_bits_above_f64(self, bits: u32, values: &[f64; 16], limit: f64) -> Self;
}

/// Plain loops, which compilers vectorise on any processor.
#[derive(Clone, Copy)]
pub struct Portable([u32; 16]);

operator!(Portable, BitAnd::bitand, |a, b| Self(from_fn(|lane| a.0[lane] & b.0[lane])));
operator!(Portable, BitOr::bitor, |a, b| Self(from_fn(|lane| a.0[lane] | b.0[lane])));
operator!(Portable, BitXor::bitxor, |a, b| Self(from_fn(|lane| a.0[lane] ^ b.0[lane])));

impl U32Lanes for Portable {
    const HAS_PERMUTES: bool = false;

    #[inline(always)]
    fn new(words: [u32; 16]) -> Self {
        Self(words)
    }

    #[inline(always)]
    fn to_array(self) -> [u32; 16] {
        self.0
    }

    #[inline(always)]
    fn look_up(self, table: &[f32; 8]) -> [f32; 16] {
        from_fn(|lane| table[self.0[lane] as usize % 8])
    }

    #[inline(always)]
    fn set_bits_above_f32(self, bits: u32, values: &[f32; 16], limits: [f32; 16]) -> Self {
        self | Self(from_fn(|lane| if values[lane] <= limits[lane] { 0 } else { bits }))
    }

    #[inline(always)]
    fn set_bits_above_f64(self, bits: u32, values: &[f64; 16], limit: f64) -> Self {
        self | Self(from_fn(|lane| if values[lane] <= limit { 0 } else { bits }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Kernel, Lanes, RandomKey, Simd};

    struct EveryOperation(RandomKey);

    impl Kernel for EveryOperation {
        type Output = [[u32; 16]; 3];

        fn run<V: Lanes>(self) -> Self::Output {
            let draw = |child| from_fn(|lane| self.0.child(child).draw(lane as u64) as u32);
            let [a, b, c] = [0, 1, 2].map(|child| V::U32::new(draw(child)));
            let values = draw(3).map(|n| [f32::NAN, -1.0, 0.5, 2.0][n as usize % 4]);
            let (doubles, limits) =
                (values.map(f64::from), b.look_up(&from_fn(|lane| lane as f32 / 2.0 - 1.5)));
            [
                a & b | b ^ c,
                a.set_bits_above_f32(6, &values, limits),
                a.set_bits_above_f64(9, &doubles, 0.5),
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
