//! Portable SIMD: vector types behind traits, and run-time dispatch to the best instruction set.
//!
//! A [`Kernel`] is generic over [`Lanes`], and [`Simd::run`] picks the implementation. To add an
//! instruction set, write a module like `avx2` and give it a variant of `InstructionSet`.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod f32_lanes;
#[cfg(target_arch = "aarch64")]
mod neon;
mod pair;
mod scalar;
mod u32_lanes;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::{Add, Sub};

pub use self::f32_lanes::{F32Lanes, HALVES_ORDER, RECIPROCAL_ERROR};
pub use self::pair::Pair;
pub use self::u32_lanes::U32Lanes;
use crate::Real;

/// The maximum width of any [`Lanes`]. Every width divides it.
pub const MAX_WIDTH: usize = 8;

/// For each mask, the byte shuffle that moves the 16-bit items it selects to the front.
const COMPRESS_SHUFFLES: &[[[u8; 2]; 8]; 256] = &{
    let (mut table, mut mask) = ([[[0; 2]; 8]; 256], 0);
    while mask < table.len() {
        let (mut rest, mut index) = (mask, 0);
        while rest != 0 {
            let first_byte = 2 * rest.trailing_zeros() as u8;
            table[mask][index] = [first_byte, first_byte + 1];
            (rest, index) = (rest & (rest - 1), index + 1);
        }
        mask += 1;
    }
    table
};

/// A vector of `WIDTH` `f64`s, which also names the other vector types of its instruction set.
pub trait Lanes: Real {
    const WIDTH: usize;
    type I64: I64Lanes<Self>;
    type F32: F32Lanes;
    type U32: U32Lanes;

    /// The first `WIDTH` values. Panics if there are fewer.
    fn load(values: &[f64]) -> Self;
    /// Overwrites the first `WIDTH` values. Panics if there are fewer.
    fn store(self, values: &mut [f64]);
    /// Whether the mask is true in any lane.
    fn any(mask: Self::Mask) -> bool;

    /// Moves the items whose bits are set in `mask` to the front, in order. The rest is
    /// unspecified.
    #[inline(always)]
    fn compress(items: [u16; 8], mask: u8) -> [u16; 8] {
        COMPRESS_SHUFFLES[usize::from(mask)].map(|bytes| items[usize::from(bytes[0] / 2) % 8])
    }

    /// A mask for [`compress`](Self::compress), of the `integers` that have any of these `bits`.
    #[inline(always)]
    fn lanes_with_any_of(integers: [i64; 8], bits: i64) -> u8 {
        (0..8).fold(0, |mask, lane| mask | u8::from(integers[lane] & bits != 0) << lane)
    }

    /// Like [`load`](Self::load), with zeros where the slice falls short.
    #[inline(always)]
    fn load_padded(values: &[f64]) -> Self {
        if values.len() >= Self::WIDTH {
            return Self::load(values);
        }
        let mut padded = [0.0; MAX_WIDTH];
        padded[..values.len()].copy_from_slice(values);
        Self::load(&padded)
    }

    /// The lanes, followed by zeros.
    #[inline(always)]
    fn to_array(self) -> [f64; MAX_WIDTH] {
        let mut values = [0.0; MAX_WIDTH];
        self.store(&mut values);
        values
    }
}

/// A vector of as many `i64`s as `V` has lanes. Sums wrap.
pub trait I64Lanes<V: Real>: Copy + From<i64> + Add<Output = Self> + Sub<Output = Self> {
    /// The first `WIDTH` values. Panics if there are fewer.
    fn load(values: &[i64]) -> Self;
    /// Overwrites the first `WIDTH` values. Panics if there are fewer.
    fn store(self, values: &mut [i64]);
    /// The signed upper and the unsigned lower 32 bits.
    fn halves(self) -> (V, V);
    /// The inverse of [`halves`](Self::halves). Values out of range give unspecified integers.
    fn from_halves(upper: V, lower: V) -> Self;

    /// The nearest `f64`s.
    #[inline(always)]
    fn to_real(self) -> V {
        let (upper, lower) = self.halves();
        upper.mul_add(V::from(4_294_967_296.0), lower)
    }
}

/// A loop that is compiled once for each kind of [`Lanes`].
pub trait Kernel {
    type Output;

    /// Mark this, and all that it calls on a `V`, `#[inline(always)]`: only inlined code is
    /// compiled with the vector instructions.
    fn run<V: Lanes>(self) -> Self::Output;
}

/// A set of vector instructions that this processor has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd(InstructionSet);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum InstructionSet {
    Scalar,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

impl Simd {
    /// Every set that this processor has, from plain scalar code up.
    pub fn available() -> impl Iterator<Item = Self> {
        let sets = [
            Some(InstructionSet::Scalar),
            #[cfg(target_arch = "x86_64")]
            avx2::is_available().then_some(InstructionSet::Avx2),
            #[cfg(target_arch = "x86_64")]
            avx512::is_available().then_some(InstructionSet::Avx512),
            #[cfg(target_arch = "aarch64")]
            Some(InstructionSet::Neon),
        ];
        sets.into_iter().flatten().map(Self)
    }

    /// The widest set that this processor has.
    pub fn best() -> Self {
        Self::available().last().unwrap_or(Self(InstructionSet::Scalar))
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            InstructionSet::Scalar => "portable",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => "AVX2",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => "AVX-512",
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => "NEON",
        }
    }

    #[inline]
    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        match self.0 {
            InstructionSet::Scalar => kernel.run::<f64>(),
            // SAFETY: `available` makes this variant only where the processor has it.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { avx2::run(kernel) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { avx512::run(kernel) },
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => kernel.run::<neon::F64x4>(),
        }
    }

    /// [`run`](Self::run), in a function of its own. Within a large kernel, the compiler may keep the
    /// variables of a tight loop in memory; this gives the loop all the registers.
    #[inline(never)]
    pub fn run_apart<K: Kernel>(self, kernel: K) -> K::Output {
        self.run(kernel)
    }

    /// Runs scalar `code` with this instruction set enabled, as far as the code is inlined. Without
    /// it, each fused multiply-add and each rounding is a library call.
    #[inline]
    pub fn inline<T>(self, code: impl FnOnce() -> T) -> T {
        struct Inlined<F>(F);
        impl<T, F: FnOnce() -> T> Kernel for Inlined<F> {
            type Output = T;
            #[inline(always)]
            fn run<V: Lanes>(self) -> T {
                self.0()
            }
        }
        self.run(Inlined(code))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{RandomKey, exp, ldexp, ln, sigmoid};

    struct EveryOperation<'a>(&'a [f64], &'a [i64]);

    impl Kernel for EveryOperation<'_> {
        type Output = Vec<[u64; 15]>;

        #[inline(always)]
        fn run<V: Lanes>(self) -> Self::Output {
            let mut rows = Vec::new();
            for (reals, integers) in self.0.chunks(V::WIDTH).zip(self.1.chunks(V::WIDTH)) {
                let (x, n) = (V::load(reals), V::I64::load(integers));
                let (upper, lower) = (n + n - V::I64::from(5)).halves();
                let results = [
                    exp(x),
                    ln(x.abs().clamp_min(1e-300).clamp_max(1e300)),
                    (-x).round_ties_even(),
                    x.exponent(),
                    V::indicator(x.at_most(V::from(0.5)) & x.equals(x.round_ties_even())),
                    V::indicator(x.below(V::from(0.5))),
                    upper,
                    lower,
                    n.to_real(),
                    V::I64::from_halves(upper, lower).to_real(),
                    x.clamp_min(0.0),
                    x.clamp_max(-0.0),
                    V::from(1.0).clamp_min(x * 0.0).clamp_max(x * 0.0),
                    sigmoid(Pair(x, upper)).0.0,
                    ln(Pair(upper, x).abs().sqrt().clamp_min(1.0).clamp_max(1e300)).1,
                ]
                .map(V::to_array);
                rows.extend((0..V::WIDTH).map(|lane| results.map(|lanes| lanes[lane].to_bits())));
            }
            rows
        }
    }

    struct Compress(u8);

    impl Kernel for Compress {
        type Output = [u16; 8];

        fn run<V: Lanes>(self) -> [u16; 8] {
            let integers = std::array::from_fn(|lane| i64::from(self.0 >> lane) << 40 | 1);
            let mask = V::lanes_with_any_of(integers, 1 << 40);
            V::compress(std::array::from_fn(|index| 1000 * index as u16), mask)
        }
    }

    #[test]
    fn compressing_keeps_the_selected_items_in_order() {
        for (simd, mask) in
            Simd::available().flat_map(|simd| (0..=255).map(move |mask| (simd, mask)))
        {
            let selected = Vec::from_iter(
                (0..8).filter(|index| mask >> index & 1 == 1).map(|index| 1000 * index),
            );
            assert_eq!(simd.run(Compress(mask))[..selected.len()], selected);
        }
    }

    #[test]
    fn every_width_gives_the_bits_of_scalar_code() {
        let key = RandomKey::new(3);
        let integers: Vec<i64> = (0..4000).map(|i| key.draw(i) as i64 >> (i % 64)).collect();
        let mut reals: Vec<f64> = integers.iter().map(|&n| ldexp(n as f64, -20)).collect();
        reals[..8].copy_from_slice(&[0.0, -0.0, 0.5, 2.5, -1.5, 5e-324, f64::MAX, f64::INFINITY]);
        let scalar = EveryOperation(&reals, &integers).run::<f64>();
        assert!(scalar.iter().zip(&integers).all(|(row, &n)| row[8] == (n as f64).to_bits()));
        let mut rows = scalar.iter().zip(&reals);
        assert!(rows.all(|(row, &x)| row[13] == sigmoid(x).0.to_bits()));
        for simd in Simd::available() {
            assert!(simd.run(EveryOperation(&reals, &integers)) == scalar, "{simd:?}");
        }
    }
}
