//! Special functions for likelihoods and distribution functions.

use crate::elementary::polynomial;
use crate::{Real, exp, ln};

/// `ln √(2π)`.
pub const LN_SQRT_TAU: f64 = 0.918_938_533_204_672_8;

/// Mills' ratio `(1 - Φ(z)) / φ(z)` of the standard normal distribution, for `z ≥ 0`.
#[inline(always)]
pub fn mills_ratio<R: Real>(z: R) -> R {
    // A polynomial in `(z - 5) / (z + 5)` that interpolates `(z + 5) * ratio` at the Chebyshev
    // nodes.
    #[rustfmt::skip]
    const COEFFICIENTS: [f64; 22] = [
        1.9280810471531566, -1.6678665951889602, 1.241547061574112, -0.785911075546513,
        0.41364471572283257, -0.17325473408858127, 0.052125502566804774, -0.00750328279751953,
        -0.001999963221976319, 0.001365858972460602, -0.00014882715858108018,
        -0.0001247347706242904, 4.1797125108612746e-05, 9.972185047784481e-06,
        -6.911540871716396e-06, -8.312058543802341e-07, 1.0518405364537404e-06,
        9.084093631967981e-08, -1.4317350442869585e-07, -1.3040741682711164e-08,
        1.2401133980442927e-08, 1.3515990755087705e-09,
    ];
    let reciprocal = R::from(1.0) / (z + 5.0);
    polynomial((z - 5.0) * reciprocal, COEFFICIENTS) * reciprocal
}

/// `ln Γ(x + 1)` for `x ≥ 0`, to about 13 decimals.
#[inline(always)]
pub fn ln_factorial<R: Real>(x: R) -> R {
    // Stirling's series is accurate from 12 on. For a smaller `x`, use `x! = (x + 12)! / ((x + 1)
    // (x + 2) ... (x + 12))`.
    const STIRLING_SERIES: [f64; 4] = [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0];
    let is_small = x.below(R::from(12.0));
    let mut product = R::from(1.0);
    for step in 1..=12 {
        product = product * (x.clamp_max(12.0) + f64::from(step));
    }
    let n = R::select(is_small, x + 12.0, x);
    let reciprocal = R::from(1.0) / n;
    let stirling = (n + 0.5) * ln(n) - n + LN_SQRT_TAU;
    stirling + reciprocal * polynomial(reciprocal * reciprocal, STIRLING_SERIES)
        - ln(R::select(is_small, product, R::from(1.0)))
}

/// `ln Γ(x)` for `x > 0`.
#[inline(always)]
pub fn ln_gamma<R: Real>(x: R) -> R {
    ln_factorial(x) - ln(x)
}

/// `ψ(x)`, the derivative of [`ln_gamma`], to about 11 decimals.
#[inline(always)]
pub fn digamma<R: Real>(x: R) -> R {
    // The asymptotic series is accurate from 6 on, and `ψ(x) = ψ(x + 1) - 1 / x`.
    const SERIES: [f64; 6] =
        [1.0 / 12.0, -1.0 / 120.0, 1.0 / 252.0, -1.0 / 240.0, 1.0 / 132.0, -691.0 / 32760.0];
    let (one, mut reciprocals) = (R::from(1.0), R::from(0.0));
    for step in 0..6 {
        reciprocals = reciprocals + one / (x + f64::from(step));
    }
    let reciprocal = one / (x + 6.0);
    let square = reciprocal * reciprocal;
    ln(x + 6.0) - reciprocal * 0.5 - square * polynomial(square, SERIES) - reciprocals
}

/// `φ(z)`, the density of the standard normal distribution.
pub fn normal_density(z: f64) -> f64 {
    exp(-0.5 * z * z - LN_SQRT_TAU)
}

/// `Φ(z)`, which keeps its precision far below 0.
pub fn normal_cdf(z: f64) -> f64 {
    let tail = normal_density(z) * mills_ratio(z.abs().min(1e3));
    if z < 0.0 { tail } else { 1.0 - tail }
}

/// `ln B(a, b)`.
pub fn ln_beta(a: f64, b: f64) -> f64 {
    ln_gamma(a) + ln_gamma(b) - ln_gamma(a + b)
}

/// The regularised incomplete beta function `I_x(a, b)`, where `x = part / (part + rest)`. In that form,
/// an `x` near 1 loses no precision.
pub fn incomplete_beta(a: f64, b: f64, [part, rest]: [f64; 2]) -> f64 {
    const MAX_TERMS: u32 = 100_000;
    const TINY: f64 = 1e-300;
    let (x, complement) = (1.0 / (1.0 + rest / part), 1.0 / (1.0 + part / rest));
    if x < TINY || complement < TINY {
        return x.round();
    }
    // The continued fraction converges quickly on one side of the mean.
    let is_mirrored = x * (b + 1.0) > complement * (a + 1.0);
    let (a, b, x, complement) =
        if is_mirrored { (b, a, complement, x) } else { (a, b, x, complement) };

    // DLMF 8.17.22, evaluated by Lentz's method.
    let away_from_zero = |value: f64| if value.abs() < TINY { TINY } else { value };
    let (mut fraction, mut c, mut d) = (1.0, 1.0, 0.0);
    for term in 1..MAX_TERMS {
        let (m, n) = (f64::from(term / 2), a + f64::from(term));
        let numerator = if term % 2 == 0 { m * (b - m) } else { -(a + m) * (a + b + m) };
        let coefficient = numerator * x / ((n - 1.0) * n);
        c = away_from_zero(1.0 + coefficient / c);
        d = 1.0 / away_from_zero(1.0 + coefficient * d);
        fraction *= c * d;
        if term % 2 == 1 && (c * d - 1.0).abs() < 1e-15 {
            break;
        }
    }
    let value = exp(a * ln(x) + b * ln(complement) - ln_beta(a, b)) / (a * fraction);
    (if is_mirrored { 1.0 - value } else { value }).clamp(0.0, 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mills_ratio_has_its_tabulated_values() {
        let known = [
            (0.0, 1.253_314_137_315_500_3),
            (1.0, 0.655_679_542_418_798_5),
            (3.0, 0.304_590_298_710_103_3),
            (10.0, 0.099_028_596_471_731_92),
            (1000.0, 0.000_999_999_000_003),
        ];
        for (z, ratio) in known {
            assert!((mills_ratio::<f64>(z) / ratio - 1.0).abs() < 1e-14, "at {z}");
        }
    }

    #[test]
    fn digamma_is_the_slope_of_ln_gamma() {
        const EULER: f64 = 0.577_215_664_901_532_9;
        assert!((digamma(1.0) + EULER).abs() < 1e-11);
        for x in [0.01_f64, 0.5, 3.0, 40.0, 1e4] {
            let step = 1e-4 * x;
            let slope = (ln_gamma(x + step) - ln_gamma(x - step)) / (2.0 * step);
            assert!((digamma(x) / slope - 1.0).abs() < 1e-7, "at {x}");
        }
    }

    #[test]
    fn the_incomplete_beta_function_sums_binomial_probabilities() {
        for (trials, p) in [(1, 0.3), (7, 0.5), (40, 0.02), (900, 0.6)] {
            let (n, mut at_least) = (f64::from(trials), 0.0);
            for k in (1..=trials).rev().map(f64::from) {
                let ways = ln_factorial(n) - ln_factorial(k) - ln_factorial(n - k);
                at_least += exp(ways + k * ln(p) + (n - k) * ln(1.0 - p));
                let found = incomplete_beta(k, n - k + 1.0, [p, 1.0 - p]);
                assert!((found - at_least).abs() < 1e-10, "{k} of {n}");
            }
        }
        assert_eq!([[0.0, 1.0], [1.0, 0.0]].map(|x| incomplete_beta(2.0, 0.5, x)), [0.0, 1.0]);
    }

    #[test]
    fn ln_factorial_is_the_sum_of_logarithms() {
        let mut sum = 0.0;
        for n in 0..100 {
            sum += ln(f64::from(n.max(1)));
            assert!((ln_factorial(f64::from(n)) - sum).abs() < 1e-12, "at {n}");
        }
        let half = ln(std::f64::consts::PI.sqrt() / 2.0);
        assert!((ln_factorial(0.5) - half).abs() < 1e-12);
    }
}
