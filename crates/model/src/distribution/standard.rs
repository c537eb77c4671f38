//! The symmetric distributions with location 0 and scale 1.

use std::f64::consts::FRAC_2_SQRT_PI;

use boskage_math::{exp, incomplete_beta, ln_1p, ln_beta, normal_cdf, normal_density};

/// Farther from the location than this many scales, a square could overflow.
const MAX_Z: f64 = 1e150;

#[derive(Clone, Copy)]
pub(super) enum Standard {
    Normal,
    /// With so many degrees of freedom.
    StudentT(f64),
}

impl Standard {
    pub(super) fn cdf(self, z: f64) -> f64 {
        let Self::StudentT(df) = self else { return normal_cdf(z) };
        let tail = 0.5 * incomplete_beta(0.5 * df, 0.5, [df, z * z]);
        if z < 0.0 { tail } else { 1.0 - tail }
    }

    pub(super) fn quantile(self, level: f64) -> f64 {
        if level == 0.5 {
            return 0.0;
        }
        // Positive floats sort as their bits do, so this bisection ends at two neighbours.
        let (tail, mut inside, mut beyond) = (level.min(1.0 - level), 0, MAX_Z.to_bits());
        while beyond - inside > 1 {
            let middle = u64::midpoint(inside, beyond);
            if self.cdf(-f64::from_bits(middle)) > tail { inside = middle } else { beyond = middle }
        }
        f64::from_bits(beyond).copysign(level - 0.5)
    }

    /// For a label that lies `error` from the location of a distribution with this `scale`.
    pub(super) fn crps(self, error: f64, scale: f64) -> f64 {
        let z = (error / scale).clamp(-MAX_Z, MAX_Z);
        let of_scale = match self {
            Self::Normal => 2.0 * normal_density(z) - 0.5 * FRAC_2_SQRT_PI,
            Self::StudentT(df) => {
                let (decay, beta) = (-0.5 * (df - 1.0) * ln_1p(z * z / df), ln_beta(0.5, 0.5 * df));
                let shape = exp(decay - beta) - exp(ln_beta(0.5, df - 0.5) - 2.0 * beta);
                2.0 * df.sqrt() / (df - 1.0) * shape
            }
        };
        error * (2.0 * self.cdf(z) - 1.0) + scale * of_scale
    }
}
