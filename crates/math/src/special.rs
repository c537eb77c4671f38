//! Special functions for the likelihoods of the normal and Poisson distributions.

use crate::elementary::polynomial;
use crate::{Real, ln};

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
