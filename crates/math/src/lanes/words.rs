//! Sixteen 32-bit words, for work on single bits.

use std::array::from_fn;
use std::ops::{BitAnd, BitOr, BitXor};

use crate::real::operator;

pub trait U32Lanes:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    /// Whether [`look_up`](Self::look_up) is as quick as arithmetic.
    const HAS_PERMUTES: bool = true;

    fn new(words: [u32; 16]) -> Self;
    fn to_array(self) -> [u32; 16];
    /// For each word, the entry that its lowest three bits pick.
    fn look_up(self, table: &[f32; 8]) -> [f32; 16];
    /// Sets the `bits` in each word whose value is above its limit, or is NaN.
    fn mark_singles(self, bits: u32, values: &[f32; 16], limits: [f32; 16]) -> Self;
    /// The same for `f64`s and one limit.
    fn mark_doubles(self, bits: u32, values: &[f64; 16], limit: f64) -> Self;
}

/// Compilers make vectors of these loops on any processor.
#[derive(Clone, Copy)]
pub struct Portable([u32; 16]);

operator!(Portable, BitAnd::bitand, |a, b| Self(from_fn(|at| a.0[at] & b.0[at])));
operator!(Portable, BitOr::bitor, |a, b| Self(from_fn(|at| a.0[at] | b.0[at])));
operator!(Portable, BitXor::bitxor, |a, b| Self(from_fn(|at| a.0[at] ^ b.0[at])));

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
        from_fn(|at| table[self.0[at] as usize % 8])
    }

    #[inline(always)]
    fn mark_singles(self, bits: u32, values: &[f32; 16], limits: [f32; 16]) -> Self {
        self | Self(from_fn(|at| if values[at] <= limits[at] { 0 } else { bits }))
    }

    #[inline(always)]
    fn mark_doubles(self, bits: u32, values: &[f64; 16], limit: f64) -> Self {
        self | Self(from_fn(|at| if values[at] <= limit { 0 } else { bits }))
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
            let draw = |child| from_fn(|at| self.0.child(child).draw(at as u64) as u32);
            let [a, b, c] = [0, 1, 2].map(|child| V::U32::new(draw(child)));
            let values = draw(3).map(|n| [f32::NAN, -1.0, 0.5, 2.0][n as usize % 4]);
            let (doubles, limits) =
                (values.map(f64::from), b.look_up(&from_fn(|at| at as f32 / 2.0 - 1.5)));
            [a & b | b ^ c, a.mark_singles(6, &values, limits), a.mark_doubles(9, &doubles, 0.5)]
                .map(U32Lanes::to_array)
        }
    }

    #[test]
    fn vectors_equal_the_portable_loops() {
        for (simd, key) in
            Simd::available().flat_map(|it| (0..99).map(move |n| (it, RandomKey::new(n))))
        {
            assert_eq!(simd.run(EveryOperation(key)), EveryOperation(key).run::<f64>());
        }
    }
}
