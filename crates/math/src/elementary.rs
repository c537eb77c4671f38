//! `exp`, `ln` and the functions built on them.
//!
//! Each platform's own differ in their last bits, so these replace them. They use the usual method:
//! reduce the argument by a power of two, and evaluate a series on what remains.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use crate::Real;

/// `ln 2 - LN_2`: the error of the rounded constant.
const LN_2_ERROR: f64 = 2.319_046_813_846_299_6e-17;

/// `e^x`, within two units in the last place.
///
/// `x` is first limited to [-708, 709], so the result is positive and finite.
#[inline(always)]
pub fn exp<R: Real>(x: R) -> R {
    let (excess, power) = exp_parts(x);
    (excess + 1.0) * power
}

/// `exp(x) - 1`, which keeps its precision near 0.
#[inline(always)]
pub fn exp_m1<R: Real>(x: R) -> R {
    let (excess, power) = exp_parts(x);
    excess.mul_add(power, power - 1.0)
}

/// `(excess, power)` such that `exp(x) = (1 + excess) * power`. With `x = k ln 2 + r`, the power is
/// `2^k` and the excess is `exp(r) - 1`.
#[inline(always)]
fn exp_parts<R: Real>(x: R) -> (R, R) {
    // `1/2!, 1/3!, ...`, so that `exp(r) - 1 = r + r² * polynomial(r)`.
    const TAYLOR: [f64; 12] = {
        let (mut terms, mut factorial, mut i) = ([0.0; 12], 1.0, 0);
        while i < terms.len() {
            factorial *= (i + 2) as f64;
            terms[i] = 1.0 / factorial;
            i += 1;
        }
        terms
    };
    let x = x.clamp_min(-708.0).clamp_max(709.0);
    let k = (x * LOG2_E).round_ties_even();
    let r = k.mul_add(R::from(-LN_2_ERROR), k.mul_add(R::from(-LN_2), x));
    let excess = (r * r).mul_add(polynomial(r, TAYLOR), r);
    (excess, k.power_of_two())
}

/// The natural logarithm of an `x` from 1e-307 to 1e307, within two units in the last place.
#[inline(always)]
pub fn ln<R: Real>(x: R) -> R {
    // With `x = 2^k m` and `m` near 1, `ln x = k ln 2 + ln m`. And `ln m = 2 atanh s = 2s + 2s³/3 +
    // 2s⁵/5 + ...`, where `s = (m - 1) / (m + 1)`.
    const ATANH: [f64; 10] = {
        let (mut terms, mut i) = ([0.0; 10], 0);
        while i < terms.len() {
            terms[i] = 2.0 / (2 * i + 3) as f64;
            i += 1;
        }
        terms
    };
    let k = (x * SQRT_2).exponent();
    let mantissa = x * (-k).power_of_two();
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let tail = (s * s * s).mul_add(polynomial(s * s, ATANH), k * LN_2_ERROR);
    k.mul_add(R::from(LN_2), s.mul_add(R::from(2.0), tail))
}

/// `ln(1 + x)`, which keeps its precision near 0.
#[inline(always)]
pub fn ln_1p<R: Real>(x: R) -> R {
    let sum = x + 1.0;
    // The second term corrects for the rounding of `sum`.
    ln(sum) + (x - (sum - 1.0)) / sum
}

/// `ln(1 + exp(x))`.
#[inline(always)]
pub fn softplus<R: Real>(x: R) -> R {
    x.clamp_min(0.0) + ln_1p(exp(-x.abs()))
}

/// `(p, 1 - p)` for `p = 1 / (1 + exp(-x))`, each to full relative precision.
#[inline(always)]
pub fn sigmoid<R: Real>(x: R) -> (R, R) {
    let odds = exp(-x.abs());
    let larger = R::from(1.0) / (odds + 1.0);
    let smaller = odds * larger;
    let negative = x.below(R::from(0.0));
    (R::select(negative, smaller, larger), R::select(negative, larger, smaller))
}

/// `x * 2^exponent`, which is exact unless the result leaves the range of `f64`.
pub fn ldexp(mut x: f64, mut exponent: i32) -> f64 {
    while exponent != 0 {
        let step = exponent.clamp(-1000, 1000);
        x *= f64::from(step).power_of_two();
        exponent -= step;
    }
    x
}

/// `Σ coefficients[i] * x^i` by Horner's rule. Even and odd terms form two independent chains,
/// which halves the latency. `N` must be even.
#[inline(always)]
pub(crate) fn polynomial<R: Real, const N: usize>(x: R, coefficients: [f64; N]) -> R {
    let square = x * x;
    let (mut even, mut odd) = (R::from(coefficients[N - 2]), R::from(coefficients[N - 1]));
    for pair in (0..N / 2 - 1).rev() {
        even = even.mul_add(square, R::from(coefficients[2 * pair]));
        odd = odd.mul_add(square, R::from(coefficients[2 * pair + 1]));
    }
    odd.mul_add(x, even)
}

#[cfg(test)]
#[expect(clippy::disallowed_methods, reason = "the platform's functions are the oracle")]
mod tests {
    use super::*;

    fn ulps_apart(a: f64, b: f64) -> u64 {
        a.to_bits().abs_diff(b.to_bits())
    }

    #[test]
    fn exp_and_ln_are_accurate_over_their_whole_range() {
        for step in -100_000..100_000 {
            for x in [f64::from(step) * 7.0e-3, f64::from(step) * 1.3e-5] {
                assert!(ulps_apart(exp(x), x.exp()) <= 2, "exp({x})");
                assert!(ulps_apart(ln(x.exp()), x.exp().ln()) <= 2, "ln(exp({x}))");
                assert!(ulps_apart(exp_m1(x), x.exp_m1()) <= 4, "exp_m1({x})");
                assert!(ulps_apart(softplus(x), x.exp().ln_1p()) <= 4, "softplus({x})");
            }
        }
        assert_eq!((exp(0.0), ln(1.0)), (1.0, 0.0));
    }

    #[test]
    fn exp_saturates_and_keeps_nan() {
        assert!(exp(f64::NEG_INFINITY) > 0.0 && exp(f64::INFINITY).is_finite());
        assert!(exp(f64::NAN).is_nan());
    }

    #[test]
    fn the_small_side_of_a_sigmoid_keeps_its_precision() {
        assert_eq!(sigmoid(0.0), (0.5, 0.5));
        assert!(ulps_apart(sigmoid(100.0).1, (-100.0f64).exp()) <= 2);
        assert_eq!(sigmoid(-100.0), (sigmoid(100.0).1, 1.0));
    }

    #[test]
    fn scaling_spans_the_whole_range() {
        assert_eq!(ldexp(3.0, -2), 0.75);
        assert_eq!(ldexp(f64::MIN_POSITIVE, 2044), 1.0 / f64::MIN_POSITIVE);
    }
}
