//! Sums of floating-point numbers with no rounding, so that their order cannot matter.
//!
//! This is a superaccumulator, also called a Kulisch accumulator: one fixed-point number that spans
//! the whole range of `f64`. Its base-2³² digits, the *limbs*, each sit in an `i64`, so carries can
//! wait.

use crate::{Lanes, Real, ldexp};

/// Enough for the 2,098 bit positions of an `f64`, with room for carries above them.
const LIMBS: usize = 70;
/// The position of the smallest subnormal's bit. With this offset, typical terms, from 2⁻²² to 2¹⁰,
/// all touch the same limbs.
const FIRST_BIT: u32 = 4;

/// A fixed-point number wide enough for any sum of `f64`s.
///
/// It is a list of integers, and two sums merge by adding their lists. So threads, GPUs and the
/// workers of a cluster can all contribute. It can take 2³¹ terms between calls of
/// [`carry`](Self::carry).
#[derive(Clone, Debug)]
pub struct ExactSum {
    /// The limbs, least significant first, and then a count of the terms that were not finite.
    words: [i64; Self::WORDS],
}

impl Default for ExactSum {
    fn default() -> Self {
        Self { words: [0; Self::WORDS] }
    }
}

impl ExactSum {
    pub const WORDS: usize = LIMBS + 1;
    pub const FIRST_BIT: u32 = FIRST_BIT;

    pub fn from_words(words: [i64; Self::WORDS]) -> Self {
        Self { words }
    }

    /// Adds `term × times`, without rounding the product.
    #[inline]
    pub fn add(&mut self, term: f64, times: u8) {
        let bits = term.to_bits();
        let biased_exponent = (bits >> 52 & 0x7ff) as u32;
        if biased_exponent == 0x7ff {
            self.words[LIMBS] += i64::from(times.min(1));
            return;
        }
        let mantissa = bits & ((1 << 52) - 1) | u64::from(biased_exponent != 0) << 52;
        let position = biased_exponent.max(1) - 1 + FIRST_BIT;
        let shifted = u128::from(mantissa * u64::from(times)) << (position % 32);
        let sign = 1 - 2 * (bits >> 63) as i64;
        for (digit, limb) in self.words[(position / 32) as usize..][..3].iter_mut().enumerate() {
            *limb += sign * i64::from((shifted >> (32 * digit)) as u32);
        }
    }

    /// [`add`](Self::add) for a few hundred terms at once, in vector lanes. The `terms` are whole
    /// vectors, and are overwritten. `times` are whole numbers up to 255, and 0 only for a term of 0.
    ///
    /// Each pass rounds the terms to a grid that is coarse enough for their floating-point sum to be
    /// exact, and leaves the rounding errors to the next pass (Rump, Ogita and Oishi 2008). Two passes
    /// are usually enough.
    #[inline(always)]
    pub fn add_all<V: Lanes>(&mut self, terms: &mut [f64], times: &[f64]) {
        const MAX_PASSES: usize = 4;
        /// Within these exponents, nothing below can overflow or become subnormal.
        const MAX_EXPONENT: f64 = 900.0;
        let mut magnitudes = V::from(0.0);
        for (terms, times) in terms.chunks_exact(V::WIDTH).zip(times.chunks_exact(V::WIDTH)) {
            magnitudes = magnitudes + V::load(terms).abs() * V::load(times);
        }
        for _ in 0..MAX_PASSES {
            let bound: f64 = magnitudes.to_array().iter().sum();
            if bound == 0.0 {
                return;
            }
            if bound.exponent().abs() > MAX_EXPONENT {
                break;
            }
            // Adding this rounds a term to a multiple of its last place, which is 2⁻⁵⁰ of the bound.
            let shifter = V::from(6.0 * bound.exponent().power_of_two());
            let mut sums = V::from(0.0);
            magnitudes = V::from(0.0);
            let vectors = terms.chunks_exact_mut(V::WIDTH).zip(times.chunks_exact(V::WIDTH));
            for (terms, times) in vectors {
                let (term, times) = (V::load(terms), V::load(times));
                let rounded = (term + shifter) - shifter;
                (term - rounded).store(terms);
                sums = sums + rounded * times;
                magnitudes = magnitudes + (term - rounded).abs() * times;
            }
            self.add(sums.to_array().iter().sum(), 1);
        }
        terms.iter().zip(times).for_each(|(&term, &times)| self.add(term, times as u8));
    }

    pub fn merge(&mut self, other: &Self) {
        self.words.iter_mut().zip(&other.words).for_each(|(word, addend)| *word += addend);
        self.carry();
    }

    /// Merges `parts`, each of which is a list of `count` sums, into one such list.
    pub fn merge_all(count: usize, parts: &[Vec<Self>]) -> Vec<Self> {
        let mut totals = vec![Self::default(); count];
        for part in parts {
            totals.iter_mut().zip(part).for_each(|(total, addend)| total.merge(addend));
        }
        totals
    }

    /// Brings every limb but the last into [0, 2^32), without changing the value.
    pub fn carry(&mut self) {
        for limb in 0..LIMBS - 1 {
            self.words[limb + 1] += self.words[limb] >> 32;
            self.words[limb] &= 0xffff_ffff;
        }
    }

    pub fn words_mut(&mut self) -> &mut [i64; Self::WORDS] {
        &mut self.words
    }

    /// The sum, rounded to nearest; NaN if any term was not finite.
    pub fn value(&self) -> f64 {
        let (mantissa, exponent) = self.scientific();
        ldexp(mantissa, exponent)
    }

    /// `self / divisor`, even where either alone is beyond the range of `f64`.
    pub fn ratio(&self, divisor: &Self) -> f64 {
        let (numerator, numerator_exponent) = self.scientific();
        let (denominator, denominator_exponent) = divisor.scientific();
        ldexp(numerator / denominator, numerator_exponent - denominator_exponent)
    }

    /// `(mantissa, exponent)` such that the sum is `mantissa * 2^exponent`, rounded to nearest.
    fn scientific(&self) -> (f64, i32) {
        if self.words[LIMBS] != 0 {
            return (f64::NAN, 0);
        }
        let mut sum = self.clone();
        sum.carry();
        let negative = sum.words[LIMBS - 1] < 0;
        if negative {
            sum.words.iter_mut().for_each(|word| *word = -*word);
            sum.carry();
        }
        // Convert the three leading limbs.
        let highest = sum.words.iter().rposition(|&limb| limb != 0).unwrap_or(0);
        let lowest = highest.saturating_sub(2);
        let (rest, leading) = sum.words[..lowest + 3].split_at(lowest);
        let leading = leading.iter().rev().fold(0, |high, &limb| high << 32 | limb as u128);
        // Those hold at least 65 bits, so the rest can only break a tie. One sticky bit stands for it.
        let magnitude = (leading | u128::from(rest.iter().any(|&limb| limb != 0))) as f64;
        let exponent = 32 * lowest as i32 - FIRST_BIT as i32 - 1074;
        (if negative { -magnitude } else { magnitude }, exponent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Kernel, RandomKey, Simd};

    fn sum(terms: &[f64]) -> ExactSum {
        let mut sum = ExactSum::default();
        terms.iter().for_each(|&term| sum.add(term, 1));
        sum
    }

    #[test]
    fn nothing_is_lost_beside_a_huge_term() {
        assert_eq!(sum(&[1e300, 5e-324, -1e300]).value(), 5e-324);
        assert_eq!(sum(&[f64::MAX, f64::MAX, -0.1, -f64::MAX, -f64::MAX]).value(), -0.1);
        assert_eq!(sum(&[]).value(), 0.0);
    }

    #[test]
    fn two_terms_round_as_the_processor_does() {
        let key = RandomKey::new(1);
        for i in 0..20_000 {
            let [a, b] = [2 * i, 2 * i + 1]
                .map(|n| ldexp(key.draw(n) as i64 as f64, (key.draw(!n) % 140) as i32 - 130));
            assert_eq!(sum(&[a, b]).value(), a + b);
        }
    }

    #[test]
    fn a_multiple_equals_repetition_and_parts_merge() {
        let mut multiple = sum(&[0.7]);
        multiple.add(0.1, 255);
        let mut repeated = sum(&[0.1; 255]);
        repeated.merge(&sum(&[0.7]));
        multiple.carry();
        assert_eq!(multiple.words, repeated.words);
    }

    #[test]
    fn adding_in_vectors_equals_adding_one_by_one() {
        struct AddAll<'a>(Vec<f64>, &'a [f64]);

        impl Kernel for AddAll<'_> {
            type Output = ExactSum;

            fn run<V: Lanes>(mut self) -> ExactSum {
                let mut sum = ExactSum::default();
                sum.add_all::<V>(&mut self.0, self.1);
                sum
            }
        }

        for seed in 0..600 {
            let key = RandomKey::new(seed);
            let lowest = [-1130, -1000, -70, 830, 955][seed as usize % 5];
            let spread = [1, 5, 40, 200][seed as usize % 4];
            let term =
                |n| ldexp(key.draw(n) as i64 as f64, lowest + (key.draw(!n) % spread) as i32);
            let count = 8 * (1 + seed % 31);
            let mut terms = Vec::from_iter((0..count).map(term));
            match seed % 7 {
                0 => terms[3] = f64::NAN,
                1 | 2 => terms.iter_mut().for_each(|term| *term = term.abs()),
                _ => {}
            }
            let max_times = if seed % 3 == 0 { 1 } else { 255 };
            let times = Vec::from_iter((0..count).map(|n| (1 + key.draw(n) % max_times) as f64));

            let mut expected = ExactSum::default();
            terms.iter().zip(&times).for_each(|(&term, &times)| expected.add(term, times as u8));
            expected.carry();
            for simd in Simd::available() {
                let mut actual = simd.run(AddAll(terms.clone(), &times));
                actual.carry();
                assert_eq!(actual.words, expected.words, "seed {seed}, {simd:?}");
            }
        }
    }

    #[test]
    fn a_ratio_survives_overflow_and_an_infinite_term_shows() {
        assert_eq!(sum(&[f64::MAX; 4]).ratio(&sum(&[4.0])), f64::MAX);
        assert!(sum(&[1.0, f64::INFINITY]).value().is_nan());
    }
}
