//! Gauss-Legendre quadrature on [0, 1]. It uses only arithmetic that gives the same bits
//! everywhere.

use std::f64::consts::PI;

/// `count` points, each with its weight. They are exact for polynomials of degree below `2 * count`.
pub(super) fn gauss_legendre(count: usize) -> Vec<(f64, f64)> {
    const NEWTON_STEPS: usize = 6;
    let point = |index: usize| {
        // The points are the roots of a Legendre polynomial, found by Newton's method.
        let mut root = -rough_cosine(PI * (index as f64 + 0.75) / (count as f64 + 0.5));
        for _ in 0..NEWTON_STEPS {
            let (value, slope) = legendre(count, root);
            root -= value / slope;
        }
        let (_, slope) = legendre(count, root);
        ((1.0 + root) / 2.0, 1.0 / ((1.0 - root) * (1.0 + root) * slope * slope))
    };
    (0..count).map(point).collect()
}

/// The value and the slope of a Legendre polynomial, by Bonnet's recurrence.
fn legendre(degree: usize, x: f64) -> (f64, f64) {
    let (mut before, mut value) = (1.0, x);
    for n in (1..degree).map(|n| n as f64) {
        (before, value) = (value, ((2.0 * n + 1.0) * x * value - n * before) / (n + 1.0));
    }
    (value, degree as f64 * (before - x * value) / ((1.0 - x) * (1.0 + x)))
}

/// The cosine by its Taylor series, for angles up to π.
fn rough_cosine(angle: f64) -> f64 {
    (1..=14).rev().fold(1.0, |rest, n| 1.0 - rest * angle * angle / f64::from(2 * n * (2 * n - 1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_power_below_twice_the_count_is_integrated_exactly() {
        for count in (1..20).chain([64, 500]) {
            let mut terms = gauss_legendre(count);
            for power in 0..2 * count {
                let integral: f64 = terms.iter().map(|&(_, term)| term).sum();
                assert!((integral - 1.0 / (power + 1) as f64).abs() < 1e-14, "{count}, {power}");
                terms.iter_mut().for_each(|(point, term)| *term *= *point);
            }
        }
    }
}
